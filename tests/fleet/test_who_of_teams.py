"""What `who` and `prime` tell of branches, turns and teams, and `who --summary`."""

import os
import subprocess

import pytest
from support.world import eventually

from surrogate.system import git_head

SECRET = "ghp_" + "a1B2" * 9
# `git init --ref-format=reftable -b main` wrote this table.
REFTABLE = bytes.fromhex(
    "52454654010010000000000000000001000000000000000172000038002348454144000f726566732f686561"
    "64732f6d61696e00001c00015245465401001000000000000000000100000000000000010000000000000000"
    "0000000000000000000000000000000000000000000000000000000000000000b6bff78a"
)


def git(folder, *words):
    own = ("-c", "user.name=A", "-c", "user.email=a@example.com", "-C", folder)
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *own, *words], env=env, capture_output=True).returncode == 0


def rows(world, *words):
    return {row["session"]: row for row in world.ok("who", *words)["sessions"]}


@pytest.mark.parametrize("options", [(), ("--ref-format=reftable",)])
def test_the_branch_is_read_as_git_leaves_it(tmp_path, options):
    if not git(tmp_path, "init", *options, "-b", "main", "api"):
        pytest.skip("this git has no reftables")
    api, tree = tmp_path / "api", tmp_path / "tree"
    assert git_head.branch(api) == "main"
    assert git(api, "commit", "--allow-empty", "-m", "First")
    assert git(api, "worktree", "add", "-b", "fix/é", tree) and git(api, "tag", "later")
    assert (git_head.branch(api), git_head.branch(tree)) == ("main", "fix/é")
    assert git(tree, "switch", "--detach")
    assert git_head.branch(tree) is None


def test_a_damaged_reftable_or_a_pipe_gives_no_branch(tmp_path):
    (stack := tmp_path / ".git/reftable").mkdir(parents=True)
    (head := tmp_path / ".git/HEAD").write_text("ref: refs/heads/.invalid\n")
    (stack / "tables.list").write_text("only.ref\n")

    def read(table):
        (stack / "only.ref").write_bytes(table)
        return git_head.branch(tmp_path)

    assert read(REFTABLE) == "main"
    assert {read(REFTABLE[:length]) for length in range(len(REFTABLE))} == {None, "main"}
    assert read(REFTABLE[:28] + b"\xff" * 100) is None
    head.unlink()
    os.mkfifo(head)
    assert git_head.branch(tmp_path) is None


@pytest.mark.slow
def test_who_tells_the_branch_the_turn_and_the_present_call(world):
    for name in ("main", "fix"):
        assert git(world.home, "init", "-b", name, name)
    world.shell(cwd=world.home / "main")
    world.agent(cwd=world.home / "fix")
    keys = "branch", "owner", "turn_seconds", "doing"
    assert [rows(world)["agent"][key] for key in keys] == ["fix", None, None, None]
    world.ok("type", "--wait", "agent", "an earlier turn")
    command = f"deploy --token {SECRET} {'and more ' * 40}"
    world.ok("type", "agent", f"MOCK:ASK={command.encode().hex()}")
    row = eventually(lambda: (row := rows(world)["agent"])["turn_seconds"] and row)
    assert row["doing"].startswith("Bash: deploy --token [REDACTED]") and len(row["doing"]) <= 120
    assert row["turn_seconds"] <= row["age_seconds"] + 1
    assert {"TURN", "BRANCH"} <= {*world.surrogate("who").out.split()}


@pytest.mark.slow
def test_who_and_prime_know_the_team_across_a_rename_and_a_restart(world):
    lead = world.new_agent("lead")
    worker = world.new_agent("worker", by=lead)
    assert lead.call("new", "--name", "tests")["ok"]
    world.ok("restart", "--force", "--fresh", "lead")
    world.ok("rename", "lead", "chief")
    assert [rows(world)[name]["owner"] for name in ("worker", "lead")] == ["chief", None]
    assert "OWNER" in world.surrogate("who").out
    mine = lead.call("prime")
    assert mine["lead"] is None
    assert {w["session"]: w["reports"] for w in mine["workers"]} == {"worker": True, "tests": False}
    theirs = worker.call("prime")
    assert (theirs["lead"]["alias"], theirs["lead"]["reports"]) == ("chief", True)
    assert (
        "Your lead is chief. It is not told"
        in world.ok("run", "tests", "surrogate prime")["output"]
    )
    world.ok("type", "--wait", "chief", f"MOCK:RUN={b'surrogate prime'.hex()}")
    said = lead.events("ran")[-1]["out"]
    assert "Your workers: worker.\n" in said and "so you can end your turn" in said
    assert "so `wait` for them: tests." in said


@pytest.mark.slow
def test_the_summary_is_one_line_that_tmux_shows_as_it_is(world):
    assert world.surrogate("who", "--summary").out == "0 working, 0 idle\n"
    world.agent("asks").open_dialog()
    world.ok("new", "--name", "tagged", "--tag", "team=a")
    world.start("job", "sleep", "600")
    line = "1 working, 1 idle, 1 needs a person"
    eventually(lambda: world.surrogate("who", "--summary").out == f"{line}\n")
    counts = {"working": 0, "idle": 1, "needs_person": 0, "unknown": 0, "silent_hosts": 0}
    assert world.ok("who", "--summary", "--tag", "team=a")["summary"] == counts
    assert world.surrogate("--json", "who", "--summary", "--lost").code == 2
    world.tmux("set", "-g", "status-right-length", "80")
    world.tmux("set", "-g", "status-right", "#(surrogate who --summary)")
    world.attach("tagged").sees(line, 60)


@pytest.mark.slow
def test_the_summary_adds_up_machines_and_counts_those_that_do_not_answer(world, build, far):
    world.shell(), far.agent().open_dialog()
    both = ("who", "--summary", "--machine", "all")
    assert world.surrogate(*both).out == "0 working, 1 idle, 1 needs a person\n"
    build.stop()
    assert world.surrogate(*both).out == "0 working, 1 idle, 1 host does not answer\n"
    alone = world.surrogate("who", "--summary", "--machine", "build")
    assert (alone.code, alone.out) == (1, "sessions unknown\n")
