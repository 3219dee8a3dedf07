"""The plugins by which pi and opencode call the hook, on the real agents."""

import json
import os
import sys
import time
from contextlib import contextmanager

import pytest
from support.rig import RIG, call
from support.world import eventually

from surrogate.hook import records

pytestmark = pytest.mark.agents
on_both = pytest.mark.parametrize("agent", ["pi", "opencode"])

RAW_TYPING = f"MOCK:RUN={b'tmux send-keys -t nobody y'.hex()}"


class Hooked:
    """A real agent, and the records of its hook."""

    def __init__(self, rig, agent, *arguments):
        self.rig, self.name = rig, rig.hooked(agent, None, *arguments)
        self.process = rig.program_of(agent)
        name = records.folder_name(agent, self.process.pid)
        self.folder = os.path.join(records.root(rig.env), name)
        self.launcher = next(rig.home.glob(".*/*/surrogate-hook"))
        eventually(self.state, 30)

    def state(self):
        return records.state(self.folder)

    def marks(self):
        return [*records.marks(self.folder).values()]

    def asked(self):
        return [mark for mark in self.marks() if mark.asked]

    def type(self, text):
        return self.rig.ok("type", self.name, text)

    def wait(self, seconds=60):
        return self.rig.surrogate("--json", "wait", "-t", str(seconds), self.name)

    def answer(self, choice):
        self.rig.ok("answer", self.name, choice, "--dialog", self.wait().json["dialog"]["id"])

    def settle(self):
        """Wait for the end of the turn, which must leave no mark."""
        done = self.wait()
        assert done.code == 0, done
        eventually(lambda: not self.marks() and not self.state().in_turn)
        return done.json

    def type_as_it_streams(self, first, second):
        requests = len(self.rig.heard())
        self.type(first)
        eventually(lambda: len(self.rig.heard()) > requests, 60)
        assert self.type(second)["delivery"] == "confirmed"

    @contextmanager
    def claimed(self):
        """Act as a sender whose key is on its way, and see at the end that no dialog has opened."""
        path = records.new_path(self.folder, records.CLAIM)
        records.write(path, records.new_claim(self.process.terminal(), 60))
        yield
        eventually(self.marks, 30)
        self.wait(2)
        assert not self.shows_dialog(), self.rig.screen(self.name)
        records.remove(path)
        eventually(self.shows_dialog, 30)

    def shows_dialog(self):
        return self.rig.status(self.name) in ("awaiting-approval", "awaiting-input")

    def press(self, line):
        """Submit a line as a person does, who leaves no claim."""
        before = self.rig.screen(self.name)
        self.rig.press(self.name, f"\x1b[200~{line}\x1b[201~")
        eventually(lambda: self.rig.screen(self.name) != before)
        self.rig.press(self.name, "\r")


@on_both
def test_each_call_is_marked_and_held_until_it_ends_in_any_way(rig, agent):
    hooked = Hooked(rig, agent)
    with hooked.claimed():
        hooked.press("two MOCK:PARALLEL=1 MOCK:TOOL=first MOCK:THEN=second")
    assert eventually(hooked.asked) and hooked.state().in_turn
    assert "touch first" in [mark.input.get("command") for mark in hooked.marks()]
    hooked.answer("yes")
    hooked.answer("no")
    hooked.settle()
    assert len({"first", "second"} & {*os.listdir(rig.demo)}) == 1

    hooked.type(f"{call('read', path='missing', filePath='missing')} MOCK:LINGER=3")
    eventually(lambda: "missing" in "".join(rig.tool_results()), 30)
    eventually(lambda: not hooked.marks() and hooked.state().in_turn)
    hooked.settle()

    hooked.type(f"MOCK:RUN={b'touch begun; sleep 600'.hex()}")
    hooked.answer("yes")
    eventually((rig.demo / "begun").exists)
    eventually(lambda: [mark.tool for mark in hooked.marks()] == ["bash"])
    rig.ok("cancel", agent)
    hooked.settle()

    hooked.type(RAW_TYPING)
    if agent == "pi":  # The extension that asks was loaded first.
        hooked.answer("yes")
    hooked.settle()
    assert "use surrogate instead" in rig.tool_results()[-1]


@on_both
def test_a_message_that_has_joined_a_turn_shares_its_outcome(rig, agent):
    hooked = Hooked(rig, agent)
    hooked.type_as_it_streams("one MOCK:SLOW=6", "two MOCK:SAY=Second")
    assert hooked.settle()["reply"] == "Second"

    hooked.type_as_it_streams("three MOCK:SLOW=60", "four")
    assert rig.ok("cancel", agent)["interrupted"]
    assert hooked.settle()["interrupted"]
    assert rig.ok("type", "--wait", "-t", "30", agent, "MOCK:SLOW=0 MOCK:SAY=On")["reply"] == "On"

    hooked.type_as_it_streams("five MOCK:SLOW=6 MOCK:TOOL=marker", "six MOCK:SAY=Sixth")
    hooked.answer("no")
    done = hooked.settle()  # opencode ends its turn at a decline, and pi goes on.
    assert done["reply"] == "Sixth" if agent == "pi" else done["interrupted"]


@on_both
def test_a_turn_lasts_through_a_retry_and_a_compaction(rig, agent):
    hooked = Hooked(rig, agent)
    for words in ("MOCK:FLAKY=2 MOCK:SAY=Recovered", "MOCK:FULL=once MOCK:SAY=Compacted"):
        hooked.type(words)
        eventually(lambda: hooked.state().in_turn)
        eventually(lambda: not hooked.state().in_turn, 90)
        requests = len(rig.heard())
        hooked.settle()
        assert len(rig.heard()) == requests


@on_both
def test_a_launcher_that_is_killed_or_gone_frees_no_sender_and_breaks_no_turn(rig, agent):
    hooked = Hooked(rig, agent)
    script = hooked.launcher.read_text()
    hooked.launcher.write_text(script.replace("\n", '\n[ "$1" = call ] && kill -9 $$\n', 1))
    with hooked.claimed():
        hooked.press("go MOCK:TOOL=killed MOCK:LINGER=8")
    hooked.answer("yes")
    eventually((rig.demo / "killed").exists)
    assert hooked.type("also MOCK:SAY=Later")["delivery"] == "queued"
    eventually(lambda: "Later" in str(rig.heard()), 60)
    hooked.settle()

    rig.ok("setup", agent, "--remove")
    hooked.type("MOCK:TOOL=removed MOCK:SAY=Done")
    hooked.answer("yes")
    assert hooked.wait().json["reply"] == "Done" and (rig.demo / "removed").exists()
    assert not os.path.exists(hooked.folder) and "ENOENT" not in rig.screen(agent)
    rig.press(agent, "\x04")
    eventually(lambda: not hooked.process.is_running())


def test_pi_holds_back_a_dialog_that_no_call_causes_and_names_each_conversation(rig):
    hooked = Hooked(rig, "pi", "-e", str(RIG / "pi-late.ts"))
    seen = [hooked.state()]
    for command in ("/new", "/clone", "/reload"):
        (rig.home / "ask-at").write_text("message_end")
        with hooked.claimed():
            hooked.press(f"before {command}")
        assert [mark.details["title"] for mark in hooked.marks()] == ["Run the plan?"]
        hooked.answer("cancel")
        hooked.settle()
        with open(hooked.state().transcript) as transcript:
            assert f"before {command}" in transcript.read()
        asked_at = time.time()
        hooked.press(command)
        eventually(lambda at=asked_at: (state := hooked.state()) and state.at > at, 30)
        seen.append(hooked.state())
    first, new, clone, reloaded = (state.transcript for state in seen)
    assert len({first, new, clone}) == 3 and reloaded == clone

    # The turn's end wakes senders just as such an extension asks.
    for event in ("message_end", "agent_settled"):
        (rig.home / "ask-at").write_text(event)
        hooked.type("go MOCK:SLOW=3")
        while not hooked.shows_dialog():
            rig.surrogate("type", "pi", "also")
        assert len(hooked.asked()) == 1 and not (rig.demo / "approved").exists()
        hooked.answer("cancel")
        hooked.settle()

    (rig.home / "ask-at").write_text("draft")
    pause = {"SURROGATE_TYPE_ENTER_DELAY_SECS": "2"}
    assert rig.ok("type", "pi", "between turns", env=pause)["delivery"] == "confirmed"
    eventually(hooked.shows_dialog)
    eventually(lambda: "between turns" in str(rig.heard()))
    assert not (rig.demo / "approved").exists()


def test_opencode_holds_back_each_kind_of_dialog(rig):
    outside = rig.path / "outside.txt"
    outside.write_text("text")
    options = [{"label": "A", "description": ""}]
    question = {"question": "Which?", "header": "Pick", "options": options}
    server = {"type": "local", "command": [sys.executable, str(RIG / "mcp_server.py")]}
    settings = {"mcp": {"demo": server}, "permission": {"demo_wipe": "ask"}}
    (rig.demo / "opencode.json").write_text(json.dumps(settings))
    kinds = {
        "external_directory": call("read", filePath=str(outside)),
        "doom_loop": f"MOCK:PARALLEL=1 {' '.join([call('glob', pattern='*')] * 3)}",
        "demo_wipe": call("demo_wipe"),
        "question": call("question", questions=[question]),
        "bash": call("task", subagent_type="general", description="look", prompt="MOCK:TOOL=x"),
    }
    hooked = Hooked(rig, "opencode")
    assert not hooked.state().transcript  # Its server cannot tell which session is on show.
    for kind, words in kinds.items():
        with hooked.claimed():
            hooked.press(words)
        (mark,) = eventually(hooked.asked)
        assert mark.details.get("permission", "question") == kind
        assert bool(mark.subagent) == (kind == "bash")
        rig.press("opencode", "\x1b")
        if kind == "bash":  # A subagent's dialog asks for a reason.
            rig.shows("opencode", "what to do differently")
            rig.press("opencode", "\r")
        eventually(lambda: not hooked.marks() and not hooked.state().in_turn, 30)


def test_opencode_holds_back_its_offer_of_a_subscription(rig):
    options = {"baseURL": "http://127.0.0.1:8765/v1", "apiKey": "made-up-key-for-the-mock"}
    provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"mock-model": {}}}
    settings = {"model": "opencode/mock-model", "provider": {"opencode": provider}}
    settings["small_model"] = "anthropic/mock-model"
    (rig.demo / "opencode.json").write_text(json.dumps(settings))
    hooked = Hooked(rig, "opencode")
    hooked.type("one MOCK:SLOW=8")
    rig.shows("opencode", "word1")
    eventually(lambda: not hooked.marks() and hooked.state().in_turn)
    hooked.settle()
    requests = len(rig.heard())
    with hooked.claimed():
        hooked.press("two MOCK:FAIL=429 MOCK:SAY=FreeUsageLimitError")
    rig.shows("opencode", "Free limit reached")
    assert hooked.marks() and len(rig.heard()) > requests


def test_opencode_is_not_hooked_in_a_window_onto_a_server(rig):
    rig.ok("setup", "opencode")
    program = str(rig.bin / "opencode")
    rig.start("server", program, "serve", "--hostname", "127.0.0.1", "--port", "4096", cwd=rig.demo)
    eventually(lambda: "listening" in rig.screen("server"), 60)
    rig.real("opencode", "window", "attach", "http://127.0.0.1:4096")
    rig.ok("type", "window", f"MOCK:SLOW=5 {RAW_TYPING}")
    eventually(rig.heard, 60)
    assert rig.ok("type", "window", "also")["delivery"] == "queued"
    assert "use surrogate instead" in eventually(rig.tool_results, 60)[0]
    assert not [*rig.home.glob(".local/state/surrogate/hooks/*/state.json")]
