"""The hook's word brings looks, and decides nothing."""

import math
import time
from types import SimpleNamespace

import pytest
from support.stream import Events
from support.world import eventually

from surrogate.detect import hook_watch
from surrogate.detect.hook_watch import HookWatch
from surrogate.hook import records
from surrogate.hook.records import HookRecord, Mark, State
from surrogate.model.states import Status
from surrogate.system import polling

SECRET = "sk-ant-api03-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 3


class Scene:
    """A hook's folder and its watch, on a clock that only sleeping moves."""

    def __init__(self, folder):
        self.folder, self.now, self.words = str(folder), 0.0, 0
        self.status, self.watch = Status.RUNNING, HookWatch(tick=0.025)
        self.tell(in_turn=True)
        self.look()

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 1e-6)

    def tell(self, in_turn):
        self.state, self.words = State("", 1, "", "", in_turn, 0.0), self.words + 1
        records.write(records.state_file(self.folder), self.state)

    def call(self, **more):
        self.words += 1
        records.write(records.new_path(self.folder, records.MARK), Mark(tool="Bash", **more))

    def look(self):
        hook = HookRecord(self.folder, self.state)
        self.watch.after_look(
            SimpleNamespace(status=self.status, hook=hook, profile=True, is_with_grants=False)
        )

    def looks(self, seconds):
        """When the watch calls for a look in the next so many seconds."""
        began, times = self.now, []
        while polling.doze(began + seconds - self.now, self.watch.due_in, clock=self):
            times.append(self.now - began)
            self.look()
        return times


@pytest.fixture
def scene(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(hook_watch, "time", clock)
    scene = Scene(tmp_path)
    clock.monotonic = scene.monotonic
    monkeypatch.setattr(records, "version", lambda folder: scene.words)
    assert not scene.looks(60) and scene.watch.is_at_work
    return scene


def test_the_end_of_a_turn_brings_looks_until_the_screen_agrees(scene):
    scene.tell(in_turn=False)
    times = scene.looks(0.3)
    assert times[0] == 0 and 0.3 - times[-1] < 0.03 and not scene.watch.is_at_work
    scene.status = Status.IDLE
    assert len(scene.looks(60)) == 1


def test_the_looks_end_if_a_turn_goes_on_after_its_word(scene):
    scene.tell(in_turn=False)
    assert scene.looks(60)[-1] <= hook_watch.BRISK.lasts


def test_a_call_that_asks_gets_more_looks_than_one_that_may(scene):
    scene.call()
    few = scene.looks(60)
    scene.call(asked=True)
    assert 0 < len(few) < 10 < len(scene.looks(1)) and few[-1] > 1


def test_a_word_counts_though_it_left_the_time_of_the_folder_as_it_was(scene):
    scene.words += 1  # The hook has begun its draft.
    assert scene.watch.due_in()
    scene.tell(in_turn=False)
    scene.words -= 1
    assert scene.looks(0.1)


def test_no_look_is_ever_due_without_a_hook():
    watch = HookWatch(tick=0.025)
    watch.after_look(
        SimpleNamespace(status=Status.RUNNING, hook=None, profile=True, is_with_grants=False)
    )
    assert watch.due_in() == math.inf and not watch.is_at_work


def test_a_word_of_an_end_ends_no_wait_while_the_turn_goes_on(world):
    agent = world.hooked_agent()
    world.ok("type", "agent", "MOCK:SLOW=120")
    world.shows("agent", "esc to interrupt")
    (file,) = world.home.glob(f"**/hooks/claude-{agent.pid}/state.json")
    records.write(file, records.state(file.parent)._replace(in_turn=False, at=time.time()))
    assert world.surrogate("wait", "agent", "-t", "0.3").code == 3


@pytest.mark.slow
def test_what_no_hook_tells_still_ends_a_wait_and_comes_as_an_event(world):
    agent, events = world.hooked_agent(), Events(world)
    waiting = world.spawn("surrogate", "--json", "type", "--wait", "agent", "MOCK:SLOW=120")
    events.until("turn-started")
    world.press("agent", "\x1b")  # Claude Code tells no hook of an interrupt.
    assert '"interrupted":true' in waiting.communicate(timeout=30)[0]
    assert events.until("turn-ended")["interrupted"]
    waiting = world.spawn("surrogate", "type", "--wait", "agent", "MOCK:SLOW=120")
    events.until("turn-started", 2)
    eventually(lambda: not world.ok("read", "agent").get("dialog") and len(agent.messages()) == 2)
    agent.kill()
    assert waiting.wait(30) != 0 and events.until("ended")


def test_each_event_of_a_hooked_turn_comes_once_and_holds_no_secret(world):
    world.hooked_agent()
    events = Events(world)
    world.ok("type", "agent", f"MOCK:TOOL=x MOCK:SAY={f'Use {SECRET}'.encode().hex()}")
    world.ok("answer", "agent", "1", "--dialog", events.until("needs-person")["dialog"]["id"])
    assert events.until("turn-ended")["reply"] == "Use [REDACTED]"
    assert events.kinds() == ["turn-started", "needs-person", "resolved", "turn-ended"]
