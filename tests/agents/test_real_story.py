"""A lead and three workers of other kinds, from their start to their pruning. Nothing sleeps."""

import json
import os
import re
import shlex
import signal

import pytest
from support.manual import example
from support.world import eventually

pytestmark = pytest.mark.agents

WORKERS = {"w1": "codex", "w2": "pi", "w3": "opencode"}
ONCE = ("Yes", "Allow once", "Trust")


def running(command, reply):
    return f"MOCK:RUNESC={command.encode().hex()} MOCK:SAY={reply}"


def report(name, *options):
    text = f"report of {name} MOCK:SAY=Noted"
    return shlex.join(["surrogate", "type", "--queue", "--key", "report", *options, "lead", text])


class Team:
    """The person approves what the lead asks to run. The lead does everything else."""

    def __init__(self, rig):
        self.rig, self._calls = rig, 0

    def approve(self, result):
        choice = next(c for c in result["dialog"]["choices"] if c["label"].startswith(ONCE))
        return (
            "answer",
            result["session"],
            str(choice["number"]),
            "--dialog",
            result["dialog"]["id"],
        )

    def lead_asks(self, *words):
        """The lead is at its dialog for this call. This gives the function that approves it."""
        self._calls += 1
        out = self.rig.path / f"call-{self._calls}.json"
        line = f"{shlex.join(['surrogate', '--json', *words])} >{out}; :"
        asked = self.rig.surrogate("--json", "type", "--wait", "lead", running(line, "Done"))
        assert asked.code == 7, asked

        def approve():
            self.rig.ok(*self.approve(asked.json))
            self.rig.ok("wait", "-t", "80", "lead")
            return json.loads(out.read_text())

        return approve

    def lead(self, *words):
        return self.lead_asks(*words)()


def test_the_short_story_of_the_manual(rig_on_each_host, agent):
    rig = rig_on_each_host
    (rig.home / "shop-w1").mkdir()
    story = example("docs/teams.md", "A short story").replace("-- claude", f"-- {agent}")
    done = rig.call(*rig.inside, "sh", "-ec", story, timeout=240)
    assert done.code == 0 and "Mock reply" in done.out and "pruned" in done.out, done
    assert sum("Fix the cart" in text for request in rig.heard() for text in request) == 1


def test_a_team_that_is_left_alone(rig):
    rig.make_repository(*(f"demo-{name}" for name in WORKERS))
    team, alias = Team(rig), rig.started("claude", "lead")["alias"]

    # The lead starts three workers in worktrees, and gives each a task.
    asked = {}
    for name, agent in WORKERS.items():
        folder = str(rig.home / f"demo-{name}")
        program = str(rig.bin / agent)
        assert team.lead(
            "new", "--name", name, "--cwd", folder, "--tag", "team=demo", "-t", "70", "--", program
        )["ok"]
        # The second worker's call is killed as it waits, and then repeated.
        task = report(name) if name != "w2" else f"{report(name, '--wait')}; {report(name)}"
        asked[name] = team.lead("type", "--message", "--wait", name, running(task, f"Sent-{name}"))
        assert asked[name]["status"] == "awaiting-approval"
    assert rig.ok("who", "--project", "demo")["count"] == 4

    # They report while the lead is at a dialog.
    team.lead_asks("who")
    for count, name in enumerate(WORKERS, 1):
        rig.ok(*team.approve(asked[name]))
        eventually(lambda: rig.ok("queue", "lead")["count"] == count, 60)  # noqa: B023
        if name == "w2":
            (wait,) = eventually(lambda: [*rig.state.glob("waits/*.json")])
            os.kill(json.loads(wait.read_text())["pid"], signal.SIGKILL)
        assert rig.ok("wait", "-t", "60", name)["reply"] == f"Sent-{name}"
    assert any("earlier call had this key" in result for result in rig.tool_results())
    assert [row["session"] for row in rig.ok("who", "--needs-person")["sessions"]] == ["lead"]

    # The lead is killed at that dialog, and its restart gets the reports.
    rig.program_of("lead").kill()
    assert rig.ok("restart", "-t", "80", "lead")["alias"] == alias
    assert rig.ok("wait", "-t", "80", "lead")["reply"] == "Noted"
    said = rig.ok("read", "--conversation", "-n", "200", "lead")["messages"]
    heard = " ".join(message["text"] for message in said if message["role"] == "user")
    assert re.findall(r"report of (w\d)", heard) == [*WORKERS]

    # One turn fails and is asked again. The restarted lead still answers its worker's dialog.
    assert team.lead("type", "--wait", "w1", "MOCK:FAIL=400")["error"]["code"] == "turn-failed"
    again = team.lead("type", "--wait", "w1", "MOCK:TOOL=marker MOCK:SAY=Mended")
    assert team.lead(*team.approve(again))["ok"]
    assert team.lead("wait", "w1")["reply"] == "Mended"
    assert (rig.home / "demo-w1/marker").exists()

    # One turn is cancelled, and the lead ends its team.
    assert team.lead("type", "w3", "MOCK:SLOW=300")["ok"]
    assert team.lead("cancel", "w3")["interrupted"]
    assert team.lead("prune-sessions", "--tag", "team=demo")["count"] == 3
    assert not rig.couriers() and rig.ok("who", "--needs-person")["count"] == 0

    story = rig.surrogate("audit").out
    for name in WORKERS:
        parties = f"{name} → {alias} (lead)"
        line = rf"{re.escape(parties)}  type \(queued at .*\) \[confirmed\]  report of {name}"
        assert len(re.findall(line, story)) == 1
    for line in (
        r"lead → \S+ \(w1\)  answer \[confirmed\]  Yes, proceed.*: .*touch marker",
        r"lead → \S+ \(w3\)  cancel \[confirmed\]",
        rf"outside → {alias} \(lead\)  restart \[done\]  \S+ --resume ",
    ):
        assert re.search(line, story), line
    assert rig.ok("audit", "verify")["problem_count"] == 0
