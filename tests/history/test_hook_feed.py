"""The hook gives a history to an agent that surrogate has never started or typed to."""

import os
from contextlib import suppress

import psutil
import pytest
from support.histories import conversations_of, history_of
from support.world import eventually

from surrogate import history
from surrogate.agents import homes
from surrogate.history import Agent, noting
from surrogate.hook import notices, recording, records
from surrogate.model.settings import Settings
from surrogate.system import processes


@pytest.mark.slow
def test_a_hooked_agent_has_a_history_with_each_of_its_conversations(host):
    host.hooked_agent("w1")
    first = eventually(lambda: conversations_of(host, "w1"))
    host.press("w1", "/clear")
    host.shows("w1", "/clear")
    host.press("w1", "\r")
    eventually(lambda: conversations_of(host, "w1")[:-1] == first)
    (agent,) = history_of(host, "w1")["agents"]
    assert agent["hooked"] and agent["named"]["transcript"] == agent["conversations"][-1]
    assert not host.records()


class Hooked:
    """This process as an agent: what it tells its hook, and its entry in a history."""

    def __init__(self, home):
        self.pid = pid = os.getpid()
        hints = {**homes.transcript_hints(pid, "pi", ()), "variables": {"HOME": str(home)}}
        self.entry = Agent(
            key="k",
            hints=hints,
            process=processes.identity(pid),
            started=0.0,
            hooked=False,
            conversations=[],
        )
        self.folder = os.path.join(records.root(hints["variables"]), f"pi-{pid}")

    def tell(self, event, name, **more):
        notice = notices.Notice(event, self.pid, self.pid, name, f"/{name}", **more)
        return recording.record(self.folder, notice)

    def taken_in(self):
        noting.take_in_named(self.entry)
        return "".join(self.entry["conversations"])


@pytest.fixture
def hooked(tmp_path):
    return Hooked(tmp_path)


def test_quick_conversations_keep_their_order_also_after_the_agent_has_quit(hooked):
    for name in "abca":
        assert hooked.tell(notices.START, name)
        hooked.tell(notices.QUIT, name)
    assert hooked.taken_in() == "/b/c/a" and hooked.entry["hooked"]


def test_what_is_taken_in_twice_does_not_displace_what_a_look_has_found_since(hooked):
    hooked.tell(notices.START, "a")
    hooked.taken_in()
    noting.add_conversation(hooked.entry, "/shown")
    assert hooked.taken_in() == "/a/shown"


def test_turns_and_calls_in_one_conversation_are_no_news(hooked):
    hooked.tell(notices.START, "a")
    events = notices.PROMPT, notices.CALL, notices.RESULT, notices.END
    assert not any(hooked.tell(event, "a", call_id="1", tool="Bash") for event in events)


def test_another_process_with_the_pid_inherits_nothing(hooked):
    hooked.tell(notices.START, "a")
    hooked.entry["process"] = "another"
    assert hooked.taken_in() == "" and not hooked.entry["hooked"]


def test_after_a_lost_notice_no_conversation_counts_as_the_last(hooked):
    hooked.tell(notices.START, "a")
    hooked.taken_in()
    recording.record_loss(hooked.folder, notices.START)
    assert hooked.taken_in() == "/a" and "named" not in hooked.entry


def test_a_damaged_note_is_passed_over_and_replaced(hooked):
    hooked.tell(notices.START, "a")
    records.write(records.named_file(hooked.folder), records.Named("p", 1, [[None], 3]))
    assert hooked.taken_in() == ""
    hooked.tell(notices.START, "b")
    assert hooked.taken_in() == "/b"


@pytest.mark.slow
def test_an_agent_that_is_killed_right_after_a_clear_has_that_conversation_too(world):
    agent = world.hooked_agent("w1")
    first, process = eventually(lambda: conversations_of(world, "w1")), world.program_of("w1")
    (folder,) = world.state.glob("hooks/*")
    # While its lock is held, the hook's own process cannot bring the history up to date.
    with history.editing(Settings(world.env, world.home, None), history_of(world, "w1")["origin"]):
        world.press("w1", "/clear")
        world.shows("w1", "/clear")
        world.press("w1", "\r")
        eventually(lambda: len(records.named(str(folder)).conversations) == 2)
        for each in (process, *world.running(lambda argv: "history_feeder" in " ".join(argv))):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    eventually(lambda: world.ok("who") and "ended" in history_of(world, "w1")["agents"][0])
    assert agent.submitted() == ["/clear"] and len({*conversations_of(world, "w1")} - {*first}) == 1
