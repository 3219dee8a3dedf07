"""`restart`: the same name, alias, folder, tags, owner, conversation, queue and workers."""

import json
import shutil

import psutil
import pytest
from support.world import eventually

from surrogate.agents import arguments


def conversation_of(world, name):
    state = world.home / f".claude/sessions/{world.pid_of(name)}.json"
    return json.loads(state.read_text())["sessionId"]


def row(world, name):
    return next(each for each in world.ok("list")["sessions"] if each["session"] == name)


def test_a_killed_lead_comes_back_with_all_that_was_its_own(host):
    (host.home / "shop").mkdir()
    lead = host.new_agent("lead", "the first prompt", options=("--cwd", "shop", "--tag", "team=a"))
    worker = host.new_agent("worker", by=lead)
    assert not lead.call("type", "--key", "task", "worker", "MOCK:TOOL=x")["repeated"]
    before, conversation = row(host, "lead"), conversation_of(host, "lead")
    lead.open_dialog()
    host.ok("type", "--queue", "lead", "report")
    lead.kill()
    eventually(lambda: host.ok("queue", "lead")["messages"][0]["waits_for"] == "restart")

    again = host.ok("restart", "lead")
    assert (again["alias"], again["conversation"]) == (before["alias"], conversation)
    assert lead.starts() == ["the first prompt", f"--resume {conversation}"]
    assert all(row(host, "lead")[key] == before[key] for key in ("alias", "tags", "cwd_hint"))
    eventually(lambda: lead.messages().count("report") == 1)
    dialog = host.ok("read", "worker")["dialog"]["id"]
    assert lead.call("answer", "worker", "1", "--dialog", dialog)["ok"] and worker.events("approve")
    assert lead.call("type", "--key", "task", "worker", "MOCK:TOOL=x")["repeated"]


def test_a_session_that_its_host_has_lost_is_found_by_its_chosen_alias(host):
    agent = host.new_agent()
    host.ok("rename", "agent", "reviewer")
    host.ok("type", "--wait", "agent", "hello")
    conversation = conversation_of(host, "agent")
    for _ in range(2):
        program = host.program_of("agent")
        host.end("agent")
        eventually(lambda: not program.is_running() or program.status() == "zombie")  # noqa: B023
        eventually(lambda: host.ok("list")["count"] == 0)
        assert host.ok("restart", "reviewer")["alias"] == "reviewer"
    assert agent.starts()[1:] == [f"--resume {conversation}"] * 2


@pytest.mark.slow
def test_it_resumes_its_own_conversation_and_not_the_newest(world):
    agent, _ = world.new_agent(), world.new_agent("other")
    world.ok("type", "--wait", "agent", "before the clear")
    world.ok("send", "agent", "/clear", "Enter")
    world.ok("type", "--wait", "agent", "mine")
    mine = conversation_of(world, "agent")
    world.ok("type", "--wait", "other", "theirs")
    world.press("agent", "\x04")  # It removes its state file as it quits.
    assert world.ok("restart", "agent")["conversation"] == mine and len(agent.starts()) == 2


def test_fresh_begins_a_conversation_and_repeats_no_prompt(world):
    agent = world.new_agent("agent", "delete the old branch", "--eat-enters", "0")
    assert world.refused("restart", "agent") == "not-ended"
    first = agent.pid
    assert world.ok("restart", "--force", "--fresh", "agent")["conversation"] is None
    assert agent.starts()[1] == "--eat-enters 0" and agent.pid != first
    assert agent.submitted() == ["delete the old branch"]


def test_a_conversation_that_cannot_be_found_is_refused(world):
    agent = world.new_agent()
    world.ok("type", "--wait", "agent", "hello")
    world.press("agent", "\x04")
    for transcript in world.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    refused = world.surrogate("--json", "restart", "agent")
    assert (refused.code, refused.error) == (4, "no-conversation")
    world.follow(refused.json["next"][0])
    assert agent.starts() == ["", ""]


@pytest.mark.parametrize("line", ["cd /; {}; :", "{}"])
def test_an_agent_inside_a_shell_line_needs_fresh(world, line):
    script, agent = world.launcher("agent")
    world.ok("new", "--name", "agent", "--", "sh", "-c", line.format(script))
    world.ok("type", "--wait", "agent", "hello")
    agent.kill()
    assert world.refused("restart", "agent") == "no-conversation"
    assert "as it was" in world.ok("restart", "--fresh", "agent")["warnings"][0]


def test_an_agent_behind_a_launcher_is_resumed(world):
    script, agent = world.launcher("agent")
    world.ok("new", "--name", "agent", "--", "env", "A=claude", script, "the first prompt")
    world.ok("type", "--wait", "agent", "hello")
    agent.kill()
    conversation = world.ok("restart", "agent")["conversation"]
    assert agent.starts()[1] == f"--resume {conversation}"


def test_a_command_runs_again_word_for_word_on_its_first_path(host):
    tools, hostile = host.path / "tools", "a 'b' $(touch pwned) #{x};"
    tools.mkdir()
    host.script("job", 'echo "$1" >>count').rename(tools / "job")
    path = {"PATH": f"{tools}:{host.env['PATH']}"}
    host.ok("new", "--name", "job", "--host", host.host, "--wait", "--", "job", hostile, env=path)
    host.ok("restart", "job", cwd="/")
    assert host.ok("wait", "job")["exit_code"] == 0
    assert (host.home / "count").read_text() == f"{hostile}\n" * 2


def test_only_its_owner_or_a_script_may_restart_it(world):
    lead, stranger = world.agent("lead"), world.agent("stranger")
    worker = world.new_agent("worker", by=lead)
    assert stranger.call("restart", "--force", "worker")["error"]["code"] == "not-yours"
    assert worker.call("restart", "--force", "worker")["error"]["code"] == "self-target"
    worker.kill()
    assert stranger.call("restart", "worker")["error"]["code"] == "not-yours"
    world.ok("restart", "worker")
    assert lead.call("restart", "--force", "worker")["ok"] and len(worker.starts()) == 3


def test_a_leads_shell_stays_the_restarted_leads(world):
    lead = world.new_agent("lead")
    assert lead.call("new", "--name", "shell")["ok"]
    world.ok("restart", "--force", "lead")
    assert "self-target" in world.surrogate("run", "shell", "surrogate --json type lead hi").out


def test_a_refused_restart_ends_nothing(world):
    agent = world.new_agent()
    pid, policy = agent.pid, world.home / ".config/surrogate/policy.toml"
    policy.parent.mkdir(parents=True)
    for action in ("new", "restart", "prune"):
        policy.write_text(f"[[deny]]\naction = '{action}'")
        assert world.refused("restart", "--force", "agent") == "policy"
    policy.unlink()
    person = world.attach("agent")
    assert world.refused("restart", "--force", "agent") == "attached"
    person.leave()
    world.ok("pause", "agent")
    assert world.refused("restart", "--force", "agent") == "paused" and agent.pid == pid


def test_what_cannot_be_restarted_is_named(world):
    world.shell("own")
    assert world.surrogate("--json", "restart", "own").error == "no-recipe"
    (world.home / "tree").mkdir()
    world.ok("new", "--name", "job", "--cwd", "tree", "--wait", "--", "true")
    (world.home / "tree").rmdir()
    assert world.surrogate("--json", "restart", "job").error == "no-folder"
    world.ok("prune-sessions", "job")
    assert world.surrogate("--json", "restart", "job").error == "not-found"


def test_restarts_that_race_start_it_once(world):
    agent = world.new_agent()
    agent.kill()
    racing = [world.spawn("surrogate", "--json", "restart", "agent") for _ in range(3)]
    results = [json.loads(each.communicate(timeout=90)[0]) for each in racing]
    assert sum(result["ok"] for result in results) == 1 and len(agent.starts()) == 2


def test_pruning_a_dead_lead_ends_its_queue(world):
    agent = world.new_agent()
    agent.open_dialog()
    message = world.ok("type", "--queue", "agent", "report")["id"]
    agent.kill()
    world.ok("prune-sessions", "agent")
    eventually(lambda: not world.couriers())
    assert world.ok("audit", "show", message)["outcome"] == "refused: ended"


@pytest.mark.parametrize(
    ("agent", "words", "kept"),
    [
        ("claude", "--model|opus|fix it", "--model|opus"),
        ("claude", "--verbose|hello", "--verbose"),
        ("claude", "-c|--system-prompt|be brief|--|--go", "--system-prompt|be brief"),
        ("claude", "--resume=abc|--add-dir|a|b|-w|tree", "--add-dir|a|b"),
        ("claude", "--newer|value|--newest|fix the bug", "--newer|value|--newest"),
        ("claude", "- a list of tasks", ""),
        ("codex", "-c|a=b|resume|--last|go on|-i|x.png|y.png", "-c|a=b"),
        ("pi", "-e|ext.ts|@plan.md|do it|then this|-nt", "-e|ext.ts|-nt"),
        ("gemini", "-i|start|-y|-m|pro", "-y|-m|pro"),
        ("opencode", "../shop|--prompt=start|-s|ses_1", "../shop"),
        ("opencode", "run|fix it|-m|a/b", "-m|a/b"),
    ],
)
def test_what_is_left_of_a_command_line(agent, words, kept):
    assert "|".join(arguments.repeatable(arguments.syntax(agent), words.split("|")).words) == kept


def test_a_message_that_a_dead_agent_never_took_up_is_reported(world):
    agent = world.new_agent()
    read = world.ok("type", "agent", "MOCK:SLOW=300")["id"]
    words = ("type", "--queue", "--key", "k", "agent", "steer")
    unread = world.ok(*words)["id"]
    world.ok("type", "--queue", "--follow-up", "agent", "durable")
    agent.kill()
    warning, _ = world.ok("restart", "agent")["warnings"]  # The second is of the turn itself.
    outcomes = [world.ok("audit", "show", each)["outcome"] for each in (read, unread)]
    assert unread in warning and outcomes == ["confirmed", "failed: unread"]
    assert [message["id"] for message in world.ok("queue")["undelivered"]] == [unread]
    again = world.surrogate(*words)
    assert again.code == 8 and "send it again" in again.err
    eventually(lambda: agent.messages()[1:] == ["steer", "durable"])


def test_a_restart_that_is_killed_after_the_start_is_finished_by_the_next(world):
    agent = world.new_agent(options=("--tag", "a=b"))
    world.shell("keeps-the-server")
    alias = world.ok("alias", "agent")["alias"]
    agent.open_dialog()
    world.ok("type", "--queue", "agent", "report")
    agent.kill()
    real, gate = world.call("sh", "-c", "command -v tmux").out.strip(), world.path / "go"
    hold = f"touch {gate}.asked; until [ -e {gate} ]; do sleep 0.05; done"
    held = f'{hold}; {real} "$@"; touch {gate}.started; exit'
    world.script("tmux", f'case "$*" in *new-window*) {held};; esac; exec {real} "$@"')
    first = world.spawn("surrogate", "restart", "agent")
    eventually(gate.with_suffix(".asked").exists)
    first.kill()
    gate.touch()
    first.communicate()
    eventually(gate.with_suffix(".started").exists)  # The start goes on without its caller.
    again = world.ok("restart", "agent")
    assert (again["alias"], again["tags"], len(agent.starts())) == (alias, {"a": "b"}, 2)
    eventually(lambda: agent.messages() == ["report"])


def lose(world, name):
    """As in a reboot. The agent's state file goes too."""
    program = world.program_of(name)
    world.end(name)
    eventually(lambda: not program.is_running() or program.status() == "zombie")
    for state in world.home.glob(".claude/sessions/*"):
        state.unlink()
    eventually(lambda: world.status(name) is None)


def test_with_no_screen_and_no_state_file_only_evidence_counts(world):
    world.new_agent("by-hand")
    world.press("by-hand", "hello")
    world.shows("by-hand", "hello")
    world.press("by-hand", "\r")
    world.shows("by-hand", "Reply to")
    conversation = conversation_of(world, "by-hand")
    lose(world, "by-hand")
    shutil.rmtree(world.state / "history")
    assert world.refused("restart", "by-hand") == "no-conversation"
    world.new_agent("resumed", "--resume", conversation)
    lose(world, "resumed")
    assert world.ok("restart", "resumed")["conversation"] == conversation


def test_a_session_that_its_host_has_lost_can_be_pruned(world):
    for name in ("one", "two"):
        world.new_agent(name, options=("--tag", f"is={name}"))
        lose(world, name)
    assert world.ok("prune-sessions", "one")["count"] == 1
    assert world.ok("prune-sessions", "--tag", "is=two")["count"] == 1
    assert not [*world.state.glob("recipes/*.json"), *world.state.glob("sessions/*.json")]


def test_it_keeps_a_name_that_it_was_given_on_its_host(world):
    world.new_agent()
    world.tmux("rename-session", "-t", "=agent", "renamed")
    assert world.ok("restart", "--force", "renamed")["session"] == "renamed"


def test_a_message_that_is_queued_in_the_middle_of_a_restart_finds_its_session(world):
    agent = world.new_agent()
    world.shell("keeps-the-server")
    real, gate = world.call("sh", "-c", "command -v tmux").out.strip(), world.path / "go"
    hold = f"touch {gate}.asked; until [ -e {gate} ]; do sleep 0.05; done"
    world.script("tmux", f'case "$*" in *new-session*) {hold};; esac; exec {real} "$@"')
    restarting = world.spawn("surrogate", "restart", "--force", "agent")
    eventually(gate.with_suffix(".asked").exists)
    sender = world.spawn("surrogate", "type", "--queue", "agent", "report")
    lock = str(world.state / ".recipes.lock")
    eventually(lambda: lock in [file.path for file in psutil.Process(sender.pid).open_files()])
    gate.touch()
    for call in (restarting, sender):
        call.communicate(timeout=60)
        assert call.returncode == 0
    eventually(lambda: agent.messages() == ["report"])
