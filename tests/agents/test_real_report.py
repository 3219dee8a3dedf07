"""The report of each real agent agrees with what the mock model and the test have counted."""

import time
from collections import Counter
from signal import SIGKILL, SIGTERM

import psutil
import pytest
from agents.test_real_conversations import NEW, as_a_person
from agents.test_real_outcomes import COMPACTED
from agents.test_real_subagents import delegation
from support.world import eventually

from surrogate.history import dying
from surrogate.hook import answers

pytestmark = pytest.mark.agents

NAME = "worker"
OUTCOMES = ("answered", "failed", "interrupted", "cut_off", "under_way")
TOKENS = ("input", "output", "cache_read", "cache_write")
# The agent keeps no record of the tokens of these kinds of request. `side` is a title or the like.
# `interrupted` and `cut_off` are replies that broke off in such a turn.
UNCOUNTED = {
    "claude": {"side", "cut_off"},
    "codex": {"side", "interrupted", "cut_off"},
    "gemini": {"side", "compaction", "interrupted", "cut_off"},
    "opencode": {"side", "interrupted", "cut_off"},
    "pi": {"cut_off"},
}


class Life:
    """Takes an agent through turns of each kind, and keeps its own count of them."""

    def __init__(self, rig, agent, is_hooked):
        self.rig, self.agent = rig, agent
        self.outcomes, self.approvals, self.broken = Counter(), [], {}
        if is_hooked and agent == "codex":  # It asks its person once whether to trust the hook.
            rig.end(rig.hooked(agent, "first"))
        elif is_hooked:
            rig.ok("setup", agent)
        rig.started(agent, NAME)

    def type(self, text):
        return self.rig.surrogate("--json", "type", "--wait", "-t", "80", NAME, text)

    def answered(self, text):
        done = self.type(text)
        assert done.code == 0 and not done.json["interrupted"], (done, self.rig.screen(NAME))
        self.outcomes["answered"] += 1

    def failed(self):
        assert self.type("MOCK:FAIL=400").error == "turn-failed"
        self.outcomes["failed"] += 1

    def asks(self, marker, choice):
        """A turn with a dialog. With no choice, a person approves in the pane."""
        dialog = self.type(f"MOCK:TOOL={marker}").json["dialog"]
        if choice:
            self.rig.ok("answer", NAME, choice, "--dialog", dialog["id"])
        else:  # Only a dialog that was seen is a person's, and an agent may drop an early key.
            eventually(lambda: [*self.rig.state.glob(f"hooks/*/{answers.SHOWN}*")], 60)
            eventually(lambda: self._has_run(marker) or self.rig.press(NAME, "\r"), 60)
        eventually(lambda: self.rig.surrogate("wait", "-t", "60", NAME).code == 0, 60)
        assert self._has_run(marker) == (choice != "no")
        if choice != "no":
            self.approvals.append((f"touch {marker}", "script" if choice else "terminal"))
        is_stopped = choice == "no" and self.agent != "pi"  # pi tells its model, which goes on.
        self.outcomes["interrupted" if is_stopped else "answered"] += 1

    def _has_run(self, marker):
        return (self.rig.demo / marker).exists()

    def breaks_off(self, outcome, stop):
        """A turn that `stop` ends while the model writes."""
        task = f"task-{len(self.broken)}"
        self.rig.ok("type", NAME, f"{task} MOCK:SLOW=90")
        eventually(lambda: "word7" in self.rig.screen(NAME).partition(task)[2], 60)
        stop()
        (request,) = eventually(
            lambda: {r["n"] for r in self.rig.usage() if r["kind"] == "broken"} - {*self.broken}
        )
        self.broken[request] = outcome
        self.outcomes[outcome] += 1

    def kill(self):
        """Codex's daemon would go on with the turn, so it is killed too."""
        daemons = [each for each in set(self.rig.processes()) if "app-server" in each.cmdline()]
        for process in (self.rig.program_of(NAME), *daemons):
            process.kill()
        eventually(lambda: self.rig.status(NAME) == "ended")

    def clear(self):
        as_a_person(self.rig, NAME, NEW.get(self.agent, "/new"))
        eventually(lambda: self.rig.surrogate("--json", "wait", NAME).json.get("reply", 0) is None)

    def compact(self):
        if self.agent == "pi":  # It compacts only what lies more than 20,000 tokens back.
            for _ in range(2):
                self.answered("filler " * 15_000)
        self.answered("MOCK:FULL=now MOCK:SAY=Full")
        self.answered("MOCK:SAY=Compacted")
        files, mark = COMPACTED[self.agent]
        assert any(mark in path.read_bytes() for path in self.rig.home.glob(files))
        assert "compaction" in {request["kind"] for request in self.rig.usage()}

    def delegate(self):
        self.answered(f"{delegation(self.agent, 'MOCK:SLOW=2 MOCK:SAY=Inner')} MOCK:SAY=Outer")
        assert "MOCK:SLOW=2 MOCK:SAY=Inner" in [new[-1] for new in self.rig.heard() if new]

    def tokens(self):
        """The mock's sums, over all the requests that the agent records."""
        counted = [
            request
            for request in self.rig.usage()
            if self.broken.get(request["n"], request["kind"]) not in UNCOUNTED[self.agent]
        ]
        return {key: sum(request[key] for request in counted) for key in TOKENS}


@pytest.mark.parametrize("is_hooked", [False, True], ids=["plain", "hooked"])
def test_the_report_equals_what_was_counted(rig, agent, is_hooked):
    life = Life(rig, agent, is_hooked)
    life.answered("MOCK:SAY=First")
    life.failed()
    life.asks("approved", "1")
    life.asks("declined", "no")
    if is_hooked:
        life.asks("by-hand", None)
    life.breaks_off("interrupted", lambda: rig.ok("cancel", NAME))
    life.answered("MOCK:SLOW=0 MOCK:SAY=Second")
    life.clear()
    life.answered("MOCK:SAY=Cleared")
    if agent != "pi":  # It has no subagents.
        life.delegate()
    life.compact()
    life.breaks_off("cut_off", life.kill)
    assert rig.inside_ok("restart", "-t", "90", NAME)["conversation"]
    life.answered("MOCK:SLOW=0 MOCK:SAY=Last")

    (report,) = rig.ok("report", NAME)["sessions"]
    assert {
        "turns": {key: report["turns"][key] for key in OUTCOMES},
        "failures": [
            "The mock refuses." in each["message"] for each in report["turns"]["failures"]
        ],
        "approvals": [(each["command"], each["by"]) for each in report["approvals"] or []],
        "tokens": {key: report["tokens"][key] for key in TOKENS},
        "last_reply": report["last_reply"],
    } == {
        "turns": {key: life.outcomes[key] for key in OUTCOMES},
        "failures": [True],
        "approvals": life.approvals,
        "tokens": life.tokens(),
        "last_reply": "Last",
    }, rig.usage()
    assert "lower bound" in report["unknown"]["tokens"]


@pytest.mark.parametrize("agent", ["gemini", "opencode", "pi"])
def test_a_turn_that_dies_with_its_agent_is_cut_off_and_no_other(rig, agent):
    """pi and opencode record the same abort for Escape, a hang-up and a SIGTERM."""
    life = Life(rig, agent, is_hooked=False)

    def dies_of(stop):
        program = rig.program_of(NAME)
        stop(program)
        eventually(lambda: not program.is_running() or program.status() == psutil.STATUS_ZOMBIE)
        eventually(lambda: rig.status(NAME) in ("ended", None))
        assert rig.inside_ok("restart", "-t", "90", NAME)["conversation"]

    def signalling(signal):
        return lambda program: program.send_signal(signal)

    def hang_up():
        dies_of(lambda _: rig.end(NAME))

    def escape():
        rig.press(NAME, "\x1b")
        if agent == "opencode":
            rig.shows(NAME, "esc again")
            rig.press(NAME, "\x1b")
        assert rig.ok("wait", NAME)["interrupted"]
        if agent == "pi":  # Only a call that finds it running later can tell this from its death.
            rig.ok("wait", NAME, "--idle", str(dying.DIES_WITHIN + 1))
            rig.ok("who")
        elif agent == "opencode":  # Its log tells, but is written only once a second.
            file = rig.home / ".local/share/opencode/log/opencode.log"
            eventually(lambda: "message=cancel" in file.read_text())

    life.breaks_off("cut_off", hang_up)
    life.breaks_off("cut_off", lambda: dies_of(signalling(SIGTERM)))
    life.breaks_off("interrupted", escape)
    hang_up()
    life.breaks_off("interrupted", lambda: rig.ok("cancel", NAME))
    hang_up()
    command = "touch begun; sleep 90"
    dialog = life.type(f"MOCK:SLOW=0 MOCK:RUN={command.encode().hex()}").json["dialog"]
    rig.ok("answer", NAME, "1", "--dialog", dialog["id"])
    eventually((rig.demo / "begun").exists, 60)
    dies_of(signalling(SIGKILL))  # opencode then shows that call's spinner for ever.
    life.outcomes["cut_off"] += 1
    life.answered("MOCK:SAY=Last")
    (report,) = rig.ok("report", NAME)["sessions"]
    assert [report["turns"][key] for key in OUTCOMES] == [life.outcomes[key] for key in OUTCOMES]


def test_hooked_pi_tells_that_it_has_outlived_a_persons_escape(rig):
    life = Life(rig, "pi", is_hooked=True)

    def alive_at():
        return max(entry.stat().st_mtime for entry in rig.state.glob("history/running/*"))

    def escape():
        rig.press(NAME, "\x1b")
        pressed = time.time()
        eventually(lambda: alive_at() > pressed + dying.DIES_WITHIN, 60)

    life.breaks_off("interrupted", escape)
    program = rig.program_of(NAME)
    rig.end(NAME)
    eventually(lambda: not program.is_running() or program.status() == psutil.STATUS_ZOMBIE)
    (report,) = rig.ok("report", NAME)["sessions"]
    assert [report["turns"][key] for key in OUTCOMES] == [life.outcomes[key] for key in OUTCOMES]


def test_gemini_is_at_work_while_its_command_is_silent(rig_on_each_host):
    """After 30 s it takes its usual sign of work off the screen, and zmx gives no title."""
    life = Life(rig := rig_on_each_host, "gemini", is_hooked=False)
    dialog = life.type(f"MOCK:RUN={b'sleep 300'.hex()}").json["dialog"]
    rig.ok("answer", NAME, "1", "--dialog", dialog["id"])
    eventually(lambda: "Shell awaiting input" in rig.screen(NAME), 90)
    assert rig.surrogate("--json", "wait", "-t", "12", NAME).json["status"] == "running"
    assert rig.ok("report", NAME)["sessions"][0]["turns"]["under_way"] == 1
