"""`restart` of several sessions, and `--continue`: one command brings a team back."""

import contextlib
import json
import os
import shutil

import psutil
import pytest
from compat.mcp_tools import connected
from support.world import SHELLS, eventually

from surrogate.verbs import continuing

TEAM = ("--tag", "team=shop")
CUT_OFF = "Your last turn was cut off"


def power_cut(world):
    """Kill every process of the world at once, and empty its /tmp."""
    everything = world.processes()
    for stop in (psutil.Process.suspend, psutil.Process.kill):
        for process in everything:
            with contextlib.suppress(psutil.NoSuchProcess):
                stop(process)
    if world.processes():  # One of them had just started another.
        return power_cut(world)
    for folder in (f"tmux-{os.getuid()}", "zmx"):
        shutil.rmtree(world.path / folder, ignore_errors=True)


def at_work(world, name, task="the task", **options):
    agent = world.new_agent(name, **options)
    world.ok("type", name, f"{task} MOCK:SLOW=300")
    world.shows(name, "esc to interrupt")
    return agent


def notices(agent):
    return [said for said in agent.messages() if said.startswith(CUT_OFF)]


def names(rows):
    return [row["session"] for row in rows]


def codes(result):
    return {row["session"]: row["error"]["code"] for row in result["skipped"]}


def drained(world):
    eventually(lambda: not [*world.state.glob("queue/*/*")], 30)


def test_a_team_whose_host_has_died_is_named_as_lost_and_one_command_brings_it_back(host):
    lead = host.new_agent("lead", options=TEAM)
    workers = [host.new_agent(name, by=lead, options=TEAM) for name in ("w1", "w2")]
    host.ok("type", "w1", "the task MOCK:SLOW=300")
    host.shows("w1", "esc to interrupt")
    host.ok("type", "--queue", "--follow-up", "w1", "afterwards")
    before = {row["session"]: (row["alias"], row["tags"]) for row in host.ok("list")["sessions"]}
    host.tmux("kill-server") if host.host == "tmux" else power_cut(host)
    eventually(lambda: sorted(names(host.ok("who", "--lost")["sessions"])) == sorted(before))

    back = host.ok("restart", "--lost", "--continue")
    assert names(back["sessions"])[0] == "lead" and (back["count"], back["skipped"]) == (3, [])
    assert {row["session"]: (row["alias"], row["tags"]) for row in back["sessions"]} == before
    eventually(lambda: workers[0].messages()[-1] == "afterwards")
    assert workers[0].messages()[1:-1] == [continuing._GO_ON]
    assert workers[0].submitted()[1].startswith("[SURROGATE from=")
    assert "--resume" in workers[0].starts()[1] and not workers[1].messages()
    assert host.ok("restart", "--lost", "--continue")["sessions"] == []
    assert lead.call("restart", "--force", "w2")["ok"] and not notices(lead)


@pytest.mark.slow
def test_owners_start_first_and_one_failure_stops_no_other(world):
    lead = world.new_agent("lead")
    middle = world.new_agent("middle", by=lead)
    world.new_agent("last", by=middle)
    (world.home / "tree").mkdir()
    world.new_agent("homeless", options=("--cwd", "tree"))
    power_cut(world)
    (world.home / "tree").rmdir()
    assert world.surrogate("--json", "restart", "lead", "lsat").error == "not-found"
    assert world.ok("list")["count"] == 0

    done = world.surrogate("--json", "restart", "last", "homeless", "middle", "lead", "last")
    assert (done.code, done.error, codes(done.json)) == (1, "no-folder", {"homeless": "no-folder"})
    started = [
        r["session"]
        for r in world.records()
        if (r["action"], r["decision"]) == ("restart", "allow")
    ]
    assert started == names(done.json["sessions"]) == ["lead", "middle", "last"]


@pytest.mark.slow
def test_no_session_waits_for_the_start_up_of_another(world):
    for name, other in (("a", "b"), ("b", "a")):
        script, _ = world.launcher(name)
        waits = f"[ ! -e again ] || {{ touch {name}; until [ -e {other} ]; do sleep 0.05; done; }}"
        wrapper = world.script(f"with-{name}", f'{waits}; exec "$@"')
        world.ok("new", "--name", name, "--", str(wrapper), script)
        world.ok("type", "--wait", name, "hello")
    power_cut(world)
    (world.home / "again").touch()
    assert world.ok("restart", "--lost")["count"] == 2
    eventually(lambda: world.status("a") == world.status("b") == "idle")


@pytest.mark.slow
def test_a_command_that_may_not_be_safe_to_repeat_must_be_named(world):
    world.ok("new", "--name", "job", *TEAM, "--", "sh", "-c", "echo ran >>count; sleep 300")
    world.ok("new", "--name", "shell", *TEAM, "--", *SHELLS["bash"])
    world.new_agent("stranger")
    power_cut(world)
    first = world.ok("restart", *TEAM)
    assert names(first["sessions"]) == ["shell"] and codes(first) == {"job": "not-repeatable"}
    assert codes(world.ok("restart", *TEAM)) == {"job": "not-repeatable", "shell": "not-ended"}
    shown = world.surrogate("restart", "--lost")
    assert shown.code == 0 and "(tmux:stranger): idle" in shown.out
    assert f"next: {first['next'][0]}" in shown.out
    assert (world.home / "count").read_text() == "ran\n"
    world.follow(first["skipped"][0]["next"][0])
    eventually(lambda: (world.home / "count").read_text() == "ran\n" * 2)


@pytest.mark.slow
def test_a_paused_session_comes_back_paused_and_its_messages_wait(world):
    agent = at_work(world, "w1")
    world.ok("pause", "w1")
    world.ok("type", "--queue", "w1", "afterwards")
    for _ in range(2):
        power_cut(world)
        (row,) = world.ok("restart", "--lost", "--continue")["sessions"]
        assert any("still paused" in warning for warning in row["warnings"])
    assert world.refused("type", "w1", "hello") == "paused"
    waiting = world.ok("queue")["messages"]
    assert [each["waits_for"] for each in waiting] == ["paused", "earlier"]
    assert waiting[0]["id"] == row["continue_id"] and len(agent.messages()) == 1
    world.person("surrogate", "resume").sees("resumed")
    eventually(lambda: agent.messages()[1:] == [continuing._GO_ON, "afterwards"])


@pytest.mark.slow
def test_the_brakes_and_rights_hold_for_each(world):
    lead = world.new_agent("lead")
    for name in ("denied", "held", "free"):
        world.new_agent(name, by=lead, options=TEAM).kill()
    world.new_agent("strange", options=TEAM).kill()
    world.ok("new", "--name", "job", "--wait", "--", "true")
    for name in ("held", "job"):
        world.ok("pause", name)
    world.write_policy("[[deny]]\naction = 'restart'\ntarget = 'denied'")
    done = lead.call("restart", *TEAM)
    assert codes(done) == {"denied": "policy", "held": "paused", "strange": "not-yours"}
    assert done["exit"] == 4 and names(done["sessions"]) == ["free"]
    assert world.refused("restart", "--continue", "job") == "paused"
    world.ok("pause")
    assert codes(world.surrogate("--json", "restart", *TEAM).json)["strange"] == "paused"


@pytest.mark.slow
def test_a_plain_restart_warns_and_its_advice_continues_the_turn_once(world):
    agent = at_work(world, "w1")
    agent.kill()
    (warning,) = world.ok("restart", "w1")["warnings"]
    assert "was cut off" in warning and not notices(agent)
    words = warning.split("`")[1].split()
    racing = [world.spawn(words[0], "--json", *words[1:]) for _ in range(3)]
    assert all(json.loads(each.communicate(timeout=90)[0])["ok"] for each in racing)
    drained(world)
    assert world.ok(*words[1:])["continue_id"] is None
    assert len(notices(agent)) == 1 and len(agent.starts()) == 2


@pytest.mark.slow
def test_calls_that_race_start_and_continue_each_once(world):
    agents = [at_work(world, name) for name in ("a", "b")]
    power_cut(world)
    words = "surrogate", "--json", "restart", "--lost", "--continue"
    results = [
        json.loads(each.communicate(timeout=90)[0])
        for each in [world.spawn(*words) for _ in range(3)]
    ]
    assert all(each["ok"] for each in results) and sum(each["count"] for each in results) == 2
    drained(world)
    assert [(len(each.starts()), len(notices(each))) for each in agents] == [(2, 1)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("at", ["new-window", "new-session"])
def test_a_call_that_is_killed_is_finished_by_the_next_at_once(world, at):
    agents = [at_work(world, name) for name in ("a", "b")]
    power_cut(world)
    real, gate = world.call("sh", "-c", "command -v tmux").out.strip(), world.path / "go"
    hold = f"touch {gate}.asked; until [ -e {gate} ]; do sleep 0.05; done"
    world.script("tmux", f'case "$*" in *{at}*) {hold};; esac; exec {real} "$@"')
    words = "surrogate", "--json", "restart", "--lost", "--continue"
    first = world.spawn(*words)
    eventually(gate.with_suffix(".asked").exists)
    first.kill()
    first.wait()
    second, lock = world.spawn(*words), str(world.state / ".recipes.lock")
    eventually(lambda: lock in [file.path for file in psutil.Process(second.pid).open_files()])
    gate.touch()  # The first call's start goes on without it.
    result = json.loads(second.communicate(timeout=90)[0])
    assert result["ok"] and sorted(names(result["sessions"])) == ["a", "b"]
    drained(world)
    assert [(len(each.starts()), len(notices(each))) for each in agents] == [(2, 1)] * 2


@pytest.mark.slow
def test_a_new_conversation_is_given_the_task_itself(world):
    agent = at_work(world, "w1", "mend the cart")
    world.ok("pause", "w1")
    agent.kill()
    first = world.ok("restart", "--continue", "w1")["continue_id"]
    agent.kill()
    assert world.ok("restart", "--continue", "--fresh", "w1")["continue_id"] != first
    world.person("surrogate", "resume").sees("resumed")
    drained(world)
    (notice,) = notices(agent)
    assert "mend the cart" in notice and agent.submitted()[-1].count("[SURROGATE") == 1


@pytest.mark.slow
def test_nothing_is_sent_once_a_person_has_gone_on_with_the_turn(world):
    agent = at_work(world, "w1")
    world.ok("pause", "w1")
    agent.kill()
    sent = world.ok("restart", "--continue", "w1")["continue_id"]
    world.press("w1", "carry on")
    world.shows("w1", "carry on")
    world.press("w1", "\r")
    world.shows("w1", "Reply to")
    world.person("surrogate", "resume").sees("resumed")
    drained(world)
    assert not notices(agent) and world.ok("audit", "show", sent)["outcome"] == "cancelled"


@pytest.mark.slow
def test_a_policy_against_the_message_does_not_stop_the_restart(world):
    agent = at_work(world, "w1")
    power_cut(world)
    world.write_policy("[[deny]]\naction = 'type'")
    done = world.surrogate("--json", "restart", "--lost", "--continue")
    assert (done.code, done.error, done.json["count"]) == (4, "policy", 1)
    world.write_policy("")
    (row,) = world.ok("restart", "--lost", "--continue")["sessions"]
    assert row["id"] is None and eventually(lambda: notices(agent))


@pytest.mark.slow
def test_a_message_outlasts_the_downtime_unless_its_sender_set_a_time(world):
    agent = world.new_agent("w1")
    agent.open_dialog()
    world.ok("type", "--queue", "w1", "by default")
    fixed = world.ok("type", "--queue", "--expires", "1h", "w1", "fixed")["id"]
    power_cut(world)
    for file in world.state.glob("queue/*/*.json"):
        message = json.loads(file.read_text())
        file.write_text(json.dumps({**message, "expires": message["expires"] - 8 * 3600}))
    eventually(lambda: [each["id"] for each in world.ok("queue")["undelivered"]] == [fixed])
    world.ok("restart", "--lost")
    eventually(lambda: agent.messages() == ["by default"])


@pytest.mark.slow
def test_each_comes_back_on_its_own_tmux_server(world):
    elsewhere = {"TMUX": f"{world.path}/tmux-{os.getuid()}/work,0,0"}
    world.new_agent("w1")
    script, _ = world.launcher("twin")
    world.ok("new", "--name", "w1", "--", script, env=elsewhere)
    power_cut(world)
    back = world.ok("restart", "--lost")
    assert sorted(names(back["sessions"])) == ["tmux/work:w1", "w1"]


@pytest.mark.parametrize(
    "words", [(), ("a", "--lost"), ("a", *TEAM), ("a", "--machine", "b"), ("--machine", "b")]
)
@pytest.mark.slow
def test_it_takes_names_or_a_choice(world, words):
    assert world.surrogate("restart", *words).code == 2


@pytest.mark.slow
def test_a_team_on_two_machines(world, far):
    world.new_agent("lead", options=TEAM).kill()
    worker = at_work(far, "w1", options=TEAM)
    far.ok("new", "--name", "job", *TEAM, "--", "sleep", "300")
    far.tmux("kill-server")
    eventually(lambda: far.ok("who", "--lost")["count"] == 2)
    assert world.surrogate("--json", "restart", "lead", "w9@build").error == "not-found"
    assert world.status("lead") == "ended"

    back = world.ok("restart", *TEAM, "--continue", "--machine", "all")
    assert names(back["sessions"]) == ["lead", "w1@build"]
    assert codes(back) == {"job@build": "not-repeatable"}
    eventually(lambda: notices(worker))
    assert "from=outside@laptop" in worker.submitted()[-1]
    world.follow(back["next"][0])
    assert world.ok("restart", "--lost", "--machine", "build")["count"] == 0
    assert world.records()[-1]["detail"] == "nothing had to be started"
    assert world.ok("restart", "--force", "lead", "w1@build")["count"] == 2
    assert world.ok("restart", "--continue", "w1@build")["id"] is None
    assert world.ok("audit", "verify")["ok"] and len(notices(worker)) == 1


@pytest.mark.slow
def test_the_tool_and_the_client_bring_a_team_back(world):
    agents = [at_work(world, name) for name in ("a", "b")]
    power_cut(world)
    with connected(world) as request:

        def tool(**arguments):
            return request("tools/call", name="restart", arguments=arguments)["structuredContent"]

        assert tool(session=["a"])["count"] == 1 and not notices(agents[0])
        assert tool(session="a", continue_turn=True)["continue_id"]
        assert tool()["error"]["code"] == "usage"
    program = (
        "print(surrogate.Client().restart(lost=True, continue_turn=True).sessions[-1].session)"
    )
    assert world.call("python3", "-c", f"import surrogate; {program}").out == "b\n"
    drained(world)
    assert [len(notices(each)) for each in agents] == [1, 1]


@pytest.mark.slow
def test_it_resumes_what_a_look_saw_a_person_begin(world):
    agent = world.new_agent("w1")
    world.ok("type", "--wait", "w1", "before the clear")
    for said in ("/clear", "by hand"):
        world.press("w1", said)
        world.shows("w1", said)
        world.press("w1", "\r")
    world.shows("w1", "Reply to: by hand")
    (state,) = world.home.glob(".claude/sessions/*.json")
    latest = json.loads(state.read_text())["sessionId"]
    world.ok("report")
    power_cut(world)
    state.unlink()
    assert world.ok("restart", "w1")["conversation"] == latest and len(agent.starts()) == 2


@pytest.mark.slow
def test_a_busy_shell_that_is_named_with_continue_is_left_alone(world):
    world.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    world.ok("type", "shell", "sleep 300")
    world.runs("shell", "sleep")
    left = world.ok("restart", "--continue", "shell")
    assert (left["id"], left["continue_id"], left["status"]) == (None, None, "running")
