"""Nothing ends in silence: lost sessions, cut-off turns, and messages that died unread."""

import json
import shutil
import subprocess

import psutil
import pytest
from support.dashboard import Dashboard
from support.served import Served
from support.world import SHELLS, eventually

pytestmark = pytest.mark.slow

TASK = "the long task MOCK:SLOW=300"


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def lose(world, *names):
    """End these sessions as a crash of their host would, and wait until nothing of them runs."""
    roots = [psutil.Process(world.pid_of(name)) for name in names]
    doomed = [each for root in roots for each in (root, *root.children(recursive=True))]
    if world.host == "tmux":
        world.tmux("kill-server")
    else:
        for name in names:
            world.end(name)
    eventually(lambda: all(map(has_ended, doomed)))
    eventually(lambda: world.call("surrogate", "list").out.strip() == "")


def at_work(world, name="w1", *words, **options):
    """An agent that has answered one task and is in the turn of another, and that task's id."""
    agent = world.new_agent(name, **options)
    world.ok("type", "--wait", name, "MOCK:SAY=earlier")
    return agent, world.ok("type", *words, name, TASK)["id"]


def kill(agent):
    process = psutil.Process(agent.pid)
    process.kill()
    eventually(lambda: has_ended(process))


def needs(world):
    rows = world.ok("who", "--needs-person")["sessions"]
    return [(row["session"], need["kind"], need["id"]) for row in rows for need in row["needs"]]


def test_sessions_that_went_with_their_host_are_named_as_lost(host):
    host.new_agent("lead")
    _, task = at_work(host, options=("--tag", "team=a"))
    host.new_agent("w2", options=("--tag", "team=a")).open_dialog()
    host.ok("type", "--queue", "w2", "report")
    host.new_agent("pruned")
    host.ok("prune-sessions", "pruned")
    lose(host, "lead", "w1", "w2")

    for verb in ("who", "list", "live", "prime"):
        assert "3 sessions were lost" in host.surrogate(verb).err
    lost = host.ok("who", "--lost")
    assert [row["session"] for row in lost["sessions"]] == ["w2", "w1", "lead"]
    assert lost["next"] == ["surrogate restart --lost --continue"]
    team = host.ok("who", "--lost", "--tag", "team=a")
    aliases = " ".join(row["alias"] for row in team["sessions"])
    assert team["count"] == 2 and team["next"] == [f"surrogate restart {aliases} --continue"]
    assert sorted(needs(host)) == [("w1", "lost", task), ("w2", "lost", None)]
    waited = host.surrogate("wait", "w1")
    assert waited.code == 6 and "cut off" in waited.err

    host.ok("restart", "w1")
    host.ok("prune-sessions", "lead", "w2")
    assert "warnings" not in host.ok("who") and host.ok("who", "--lost")["count"] == 0


def test_a_turn_that_was_cut_off_is_told_until_the_next_message(world):
    agent, task = at_work(world, "w1", "--key", "k")
    repeat = "type", "--key", "k", "--wait", "w1", TASK
    waiting = world.spawn("surrogate", *repeat, stderr=subprocess.PIPE)
    kill(agent)
    assert "cut off" in waiting.communicate()[1] and waiting.returncode == 6
    assert needs(world) == [("w1", "cut-off", task)]
    assert world.ok("sweep", "--older-than", "0", "--yes")["count"] == 0

    world.ok("restart", "w1")
    assert needs(world) == [("w1", "cut-off", task)]
    (row,) = world.ok("who")["sessions"]
    assert row["snippet"] == f"its turn was cut off: {TASK}"
    for words in (("wait", "w1"), repeat):
        done = world.surrogate("--json", *words)
        assert (done.code, done.json.get("reply")) == (8, None)
        assert "cut off" in done.json["error"]["message"]

    assert world.ok("type", "--wait", "w1", "MOCK:SAY=later")["reply"] == "later"
    assert needs(world) == [] and not [*world.state.glob("history/cut-off/*")]
    assert world.ok("wait", "w1")["reply"] == "later"
    assert world.surrogate(*repeat).code == 8


def test_an_agent_that_dies_in_a_persons_shell_needs_a_person_until_dismissed(world):
    script, agent = world.launcher("shell")
    world.shell()
    world.press("shell", f"{script}\r")
    eventually(lambda: world.ok("read", "shell")["ui_hint"] == "agent")
    task = world.ok("type", "shell", TASK)["id"]
    kill(agent)
    assert needs(world) == [("shell", "cut-off", task)]
    lose(world, "shell")
    assert needs(world) == [("shell", "cut-off", task)]
    assert world.ok("who", "--lost")["count"] == 0
    world.ok("queue", "--cancel", task)
    assert needs(world) == []


@pytest.mark.parametrize("then", [("prune-sessions", "w1"), ("queue",)])
def test_a_message_that_died_unread_is_rejected_with_no_restart(world, then):
    agent, task = at_work(world)
    unread = world.ok("type", "w1", "steer")["id"]
    unsettled = shutil.copytree(world.state / "history", world.path / "unsettled")
    kill(agent)
    racing = [world.spawn("surrogate", "who", stdout=subprocess.DEVNULL) for _ in range(2)]
    result = world.ok(*then)
    assert [each.wait() for each in racing] == [0, 0]
    if then == ("queue",):  # So the history is left by a call that is killed before it writes.
        shutil.copytree(unsettled, world.state / "history", dirs_exist_ok=True)
        assert ("w1", "cut-off", task) in needs(world)
    else:
        assert any(unread in warning for warning in result["warnings"])
    deliveries = [world.ok("audit", "show", each)["delivery"] for each in (task, unread)]
    assert deliveries == ["confirmed", "rejected"]
    assert [record["id"] for record in world.records() if record.get("undelivered")] == [unread]
    assert ("w1", "undelivered", unread) in needs(world)


def test_a_message_that_may_have_been_read_is_never_rejected(world):
    agent = world.agent()
    world.ok("type", "--wait", "agent", "one")
    (transcript,) = world.home.glob(".claude/projects/*/*.jsonl")
    before = transcript.read_bytes()
    words = "type", "--key", "k", "--wait", "agent", "two"
    second = world.ok(*words)["id"]
    transcript.write_bytes(before)  # As after a rewind, or a power cut.
    kill(agent)
    assert world.surrogate(*words).code == 5
    (note,) = world.ok("queue")["undelivered"]
    assert (note["id"], note["reason"]) == (second, "uncertain")


@pytest.mark.linux_only
def test_after_a_reboot_no_message_is_rejected_since_a_transcript_may_lack_its_end(world):
    at_work(world)
    joined = world.ok("type", "w1", "and deploy")["id"]
    (file,) = world.state.glob("history/*.json")
    past = json.loads(file.read_text())
    past["agents"][0]["process"] = "another-boot/1.00"
    file.write_text(json.dumps(past))
    lose(world, "w1")
    assert [(n["id"], n["reason"]) for n in world.ok("queue")["undelivered"]] == [
        (joined, "uncertain")
    ]


def test_the_first_report_after_a_power_cut_has_a_loss_though_files_are_empty(world):
    _, task = at_work(world)
    lose(world, "w1")
    (file,) = world.state.glob("history/*.json")
    file.write_text("")
    (part,) = world.ok("report")["sessions"]
    assert [(need["kind"], need["id"]) for need in part["needs"]] == [("lost", task)]


def test_an_emptied_transcript_is_unknown_and_not_a_night_of_no_turns(world):
    world.new_agent("w1")
    world.ok("type", "--wait", "w1", "one")
    assert world.ok("report")["sessions"][0]["turns"]["answered"] == 1
    (transcript,) = world.home.glob(".claude/projects/*/*.jsonl")
    transcript.write_bytes(bytes(transcript.stat().st_size))
    (part,) = world.ok("report")["sessions"]
    assert part["turns"] is None and "emptied" in part["unknown"]["turns"]


def test_a_restart_says_when_a_waiting_message_goes_before_the_cut_off_task(world):
    agent, _ = at_work(world)
    world.ok("type", "--queue", "--follow-up", "w1", "afterwards")
    kill(agent)
    (warning,) = [each for each in world.ok("restart", "w1")["warnings"] if "cut off" in each]
    assert "send its task again: the long task" in warning


def test_no_other_agent_can_replace_a_message_that_waits_to_continue(world):
    other, (agent, _) = world.new_agent("other"), at_work(world)
    world.ok("pause", "w1")
    kill(agent)
    waiting = world.ok("restart", "--continue", "w1")["continue_id"]
    world.press("w1", "/clear")
    world.shows("w1", "/clear")
    world.press("w1", "\r")
    eventually(lambda: "/clear" not in world.screen("w1"))
    other.call("restart", "--continue", "w1")
    assert [message["id"] for message in world.ok("queue")["messages"]] == [waiting]


def test_a_shell_comes_back_with_word_of_the_agent_that_was_cut_off_in_it(world):
    script, _ = world.launcher("sh1")
    world.ok("new", "--name", "sh1", "--", *SHELLS["bash"])
    world.ok("type", "sh1", script)
    world.shows("sh1", "──")
    world.ok("type", "sh1", TASK)
    world.shows("sh1", "esc to interrupt")
    lose(world, "sh1")
    (back,) = world.ok("restart", "--lost", "--continue")["sessions"]
    assert any("resume its conversation there" in each for each in back["warnings"])
    assert world.ok("restart", "--lost", "--continue")["count"] == 0
    assert [kind for _, kind, _ in needs(world)] == ["cut-off"]


def test_a_prune_by_another_leaves_the_need_and_one_by_the_sender_does_not(world):
    lead, other = world.new_agent("lead"), world.new_agent("other")
    tasks = {}
    for name in ("w1", "w2"):
        world.new_agent(name, by=lead)
        tasks[name] = lead.call("type", name, TASK)["id"]
    world.ok("restart", "--force", "w1")
    assert "dismisses it" in world.ok("prune-sessions", "w1")["warnings"][0]
    assert "cut off" in lead.call("prune-sessions", "w2")["warnings"][0]
    assert needs(world) == [("w1", "cut-off", tasks["w1"])]
    assert world.ok("who", "--lost")["count"] == 0
    assert other.call("queue", "--cancel", tasks["w1"])["error"]["code"] == "not-yours"
    assert lead.call("queue", "--cancel", tasks["w1"])["ok"] and needs(world) == []


def test_a_sweep_leaves_a_lost_session_that_needs_a_person_but_not_for_ever(world):
    world.new_agent("idle")
    _, task = at_work(world)
    lose(world, "idle", "w1")
    for _ in range(2):  # The first finds that they have gone.
        world.ok("sweep", "--older-than", "0", "--yes")
    assert [row["session"] for row in world.ok("who", "--lost")["sessions"]] == ["w1"]
    assert needs(world) == [("w1", "lost", task)]
    (flag,) = world.state.glob("history/cut-off/*")
    past = json.loads((file := world.state / f"history/{flag.name}.json").read_text())
    past["cut_off"]["found"] -= 8 * 24 * 3600
    file.write_text(json.dumps(past))
    assert needs(world) == [] and not flag.exists()


def test_watch_the_page_and_another_machine_show_a_loss(world, make_world, serve_ssh):
    serve_ssh(near := make_world(), "far", world)
    _, task = at_work(world, options=("--tag", "team=a"))
    world.new_agent("w2", options=("--tag", "team=a"))
    world.new_agent("w3")
    watch, page = Dashboard(world), Served(world).sign_in()
    watch.shows("3 sessions")
    lose(world, "w1", "w2", "w3")
    watch.shows("1 needs a person", "3 sessions were lost", "lost: its turn was cut off")
    card = page.card("w1", lambda card: [need["kind"] for need in card["needs"]] == ["lost"])
    assert card["restartable"] and card["needs"][0]["id"] == task
    lost = near.ok("who", "--lost", "--tag", "team=a", "--machine", "far")
    assert [row["session"] for row in lost["sessions"]] == ["w1@far", "w2@far"]
    (way,) = lost["next"]
    assert set(way.split()[2:]) == {*(row["alias"] for row in lost["sessions"]), "--continue"}

    world.ok("restart", "w1")
    watch.shows("cut-off: its turn was cut off")
    page.card("w1", lambda card: [need["kind"] for need in card["needs"]] == ["cut-off"])
    assert page.act("withdraw", message=task)["ok"]
    page.card("w1", lambda card: not card["needs"])


def test_a_caller_that_cannot_see_the_processes_writes_no_end(world):
    apart = shutil.which("unshare") or "unshare", "-Urpf", "--mount-proc"
    if not shutil.which("unshare") or world.call(*apart, "true").code:
        pytest.skip("needs a pid namespace")
    at_work(world)
    world.ok("type", "w1", "steer")
    before = {file: file.read_bytes() for file in world.state.glob("history/*.json")}
    assert json.loads(world.call(*apart, "surrogate", "--json", "queue").out)["undelivered"] == []
    assert before and before == {file: file.read_bytes() for file in before}

    lose(world, "w1")  # So it is in a container that has been started again.
    lost = "surrogate", "--json", "who", "--lost"
    eventually(lambda: json.loads(world.call(*apart, *lost).out)["count"] == 1)
