"""A lead and three workers die with their host in mid-task, and one command brings them back."""

import contextlib
import re
import shlex
import time

import psutil
import pytest
from support.world import REAL_ZMX, eventually

from surrogate.detect.transcript import CLOCK_SLACK

pytestmark = pytest.mark.agents

NOTICE = "Your last turn was cut off"
ONCE = ("Yes", "Allow once")


def task(name):
    """Two calls, between which the model waits. Each time that the second runs, it adds a line."""
    finish = f"echo finished >> {name}.log".encode().hex()
    return (
        f"the task of {name} MOCK:TOOL={name}-begun MOCK:RUNESC={finish} MOCK:GATE=go MOCK:SAY=Done"
    )


def approve(rig, name):
    """Answer the session's dialog, if it shows one. This gives no value, for use in a wait."""
    dialog = rig.ok("read", name).get("dialog", {"choices": []})
    if choice := next((each for each in dialog["choices"] if each["label"].startswith(ONCE)), None):
        rig.surrogate("answer", name, str(choice["number"]), "--dialog", dialog["id"])


def lead_calls(rig, *calls, side_by_side=False):
    """Have the lead run these calls of surrogate, each of which must succeed."""
    (codes := rig.demo / "codes").write_text("")
    lines = [f"({shlex.join(['surrogate', *words])}; echo $? >>codes)" for words in calls]
    # In a file, a worker's words do not steer the lead's model.
    (rig.demo / "calls").write_text((" & " if side_by_side else "; ").join([*lines, "wait"]))
    before = len(rig.tool_results())
    rig.ok("type", "lead", f"MOCK:RUNESC={b'sh calls'.hex()}")
    eventually(lambda: approve(rig, "lead") or rig.tool_results()[before:], 180)
    rig.ok("wait", "-t", "80", "lead")
    assert codes.read_text().split() == ["0"] * len(calls), rig.tool_results()[before:]


def anchor_to_mock(rig):
    """Enter the namespace by the mock, which outlives the tmux server, and give its process."""

    def is_mock(process):
        with contextlib.suppress(psutil.Error):
            return str(rig.path / "mock.jsonl") in process.cmdline()

    mock = next(filter(is_mock, rig.processes()))
    rig.inside = rig.inside[0], f"--net=/proc/{mock.pid}/ns/net"
    return mock


def power_cut(rig, mock):
    """Stop all at once, so that nothing can write a last word. The model is elsewhere."""
    for stop in (psutil.Process.suspend, psutil.Process.kill):
        for process in {*rig.processes()} - {mock}:
            with contextlib.suppress(psutil.NoSuchProcess):
                stop(process)
    if {*rig.processes()} - {mock}:  # One of them had just started another.
        power_cut(rig, mock)


def hang_up(rig, programs):
    """Kill only what holds the terminals: the tmux server, or each session's zmx daemon."""
    for host in {psutil.Process(pid).parent() for pid in programs}:
        host.kill()


def root_of(rig, name):
    """The pid of the session's first process."""
    lineage = [rig.program_of(name), *rig.program_of(name).parents()]
    return next(p.pid for p in lineage if any(w.startswith("surrogate-") for w in p.cmdline()[3:4]))


def first_heard(rig, words):
    """The messages with these words that reached the model, each once, with their place in time."""
    found = {}
    for place, request in enumerate(rig.heard()):
        for said in request:
            if words in said:
                found.setdefault(re.search(r"id=(\w+)", said)[1], place)
    return found


@pytest.mark.parametrize(
    ("host", "death", "team"),
    [
        ("tmux", "power-cut", "claude codex pi opencode"),
        ("tmux", "hang-up", "pi claude codex gemini"),
        ("zmx", "power-cut", "opencode gemini claude pi"),
        ("zmx", "hang-up", "gemini opencode pi codex"),
    ],
)
def test_each_task_of_a_lost_team_is_finished_once(make_rig, host, death, team):
    if host == "zmx" and not REAL_ZMX:
        pytest.skip("there is no real zmx")
    rig = make_rig(host=host, zmx=REAL_ZMX[0] if host == "zmx" else None)
    agents = dict(zip(("lead", "w1", "w2", "w3"), team.split(), strict=True))
    mock = anchor_to_mock(rig)

    def new(name):
        options = ("--name", name, "--host", host, "--tag", "team=shop", "-t", "90")
        return ["new", *options, "--", str(rig.bin / agents[name])]

    rig.inside_ok(*new("lead"))
    calls = [new(name) for name in ("w1", "w2", "w3")]
    calls += [["type", name, task(name)] for name in ("w1", "w2", "w3")]
    calls += [["type", "--queue", "--follow-up", "w1", "afterwards MOCK:SAY=Later"]]
    lead_calls(rig, *calls[:3], side_by_side=True)
    lead_calls(rig, *calls[3:])
    results = len(rig.tool_results())
    rig.ok("type", "lead", task("lead"))
    for name in agents:
        eventually(lambda: approve(rig, name) or (rig.demo / f"{name}-begun").exists(), 90)  # noqa: B023
    eventually(lambda: len(rig.tool_results()) >= results + len(agents), 90)
    rig.ok("pause", "w2")
    before = {row["session"]: (row["alias"], row["tags"]) for row in rig.ok("list")["sessions"]}

    if death == "power-cut":
        power_cut(rig, mock)
    else:
        hang_up(rig, [root_of(rig, name) for name in agents])
    eventually(lambda: rig.ok("who", "--lost")["count"] == 4, 60)
    back = rig.inside_ok("restart", "--lost", "--continue", "-t", "100")
    rows = {row["session"]: row for row in back["sessions"]}
    assert next(iter(rows)) == "lead" and all(row["conversation"] for row in rows.values())
    assert {n: (row["alias"], row["tags"]) for n, row in rows.items()} == {
        n: before[n] for n in agents
    }
    # Codex's daemon outlives a hang-up, and goes on with the turn.
    goes_on = {name for name in agents if (agents[name], death) == ("codex", "hang-up")}
    assert {name for name, row in rows.items() if not row["continue_id"]} == goes_on
    assert rig.inside_ok("restart", "--lost", "--continue")["count"] == 0

    def finish(name):
        log = rig.demo / f"{name}.log"
        eventually(lambda: approve(rig, name) or log.exists(), 120)
        reply = rig.ok("wait", "-t", "80", name)["reply"]
        if name == "lead":  # Its last reply may be to news of its workers.
            assert "Done" in rig.surrogate("read", name, "--conversation").out.split()
        else:
            assert reply == ("Later" if name == "w1" else "Done")

    assert not [*rig.demo.glob("*.log")] and rig.refused("type", "w2", "hello") == "paused"
    (rig.path / "go").touch()
    for name in ("lead", "w1", "w3"):
        finish(name)
    assert rows["w2"]["continue_id"] not in first_heard(rig, NOTICE)
    rig.person("surrogate", "resume").sees("resumed")
    finish("w2")

    assert {(rig.demo / f"{name}.log").read_text() for name in agents} == {"finished\n"}
    notices = first_heard(rig, NOTICE)
    assert notices.keys() == {rows[name]["continue_id"] for name in agents.keys() - goes_on}
    assert all(len(first_heard(rig, f"the task of {name}")) == 1 for name in agents)
    (afterwards,) = first_heard(rig, "afterwards MOCK").values()
    assert notices[rows["w1"]["continue_id"]] < afterwards
    assert rig.ok("who", "--needs-person")["count"] == 0
    for name in ("w2", "w3"):
        eventually(lambda: first_heard(rig, f"{name} has finished the task"), 90)  # noqa: B023
    assert not first_heard(rig, "was stopped in")
    rig.ok("wait", "-t", "80", "lead")
    lead_calls(rig, ["restart", "--force", "-t", "90", "w3"])  # Only its owner may.


def test_a_lead_hears_of_a_task_that_codex_finished_while_both_were_lost(rig):
    anchor_to_mock(rig)
    rig.started("claude", "lead")
    rig.started("codex", "w1")
    rig.ok("set", "w1", "--owner", "lead")
    lead_calls(rig, ["type", "w1", "mend the cart MOCK:SLOW=15 MOCK:SAY=Mended"])
    hang_up(rig, [root_of(rig, name) for name in ("lead", "w1")])
    (rollout,) = rig.home.glob(".codex/sessions/**/*.jsonl")
    eventually(lambda: not [*rig.state.glob("watched/*.json")])  # The watcher has seen its end.
    assert "task_complete" not in rollout.read_text()
    eventually(lambda: "task_complete" in rollout.read_text(), 60)
    time.sleep(2 * CLOCK_SLACK)  # Otherwise the reply counts as one from after the restart.
    rig.inside_ok("restart", "--lost", "--continue", "-t", "90")
    assert len(eventually(lambda: first_heard(rig, "w1 has finished the task"), 30)) == 1


def test_a_first_turn_that_had_no_reply_yet_is_not_continued_into_a_void(rig, agent):
    mock = anchor_to_mock(rig)
    rig.started(agent, "w1")
    sent = rig.ok("type", "w1", "mend the cart MOCK:SLOW=300")["id"]
    eventually(lambda: first_heard(rig, "mend the cart"), 60)
    power_cut(rig, mock)
    (row,) = rig.inside_ok("restart", "--lost", "--continue", "-t", "90")["sessions"]
    if agent == "claude" and not row["continue_id"]:  # It writes its transcript a moment late.
        assert any(sent in warning for warning in row["warnings"])
        assert [each["id"] for each in rig.ok("queue")["undelivered"]] == [sent]
        return
    eventually(lambda: row["continue_id"] in first_heard(rig, NOTICE), 60)
    assert "mend the cart" in eventually((rig.path / "mock.jsonl.last-main").read_text)
