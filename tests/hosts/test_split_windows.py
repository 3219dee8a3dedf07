"""A pane that a person adds to a session from `new` is theirs, and is left alone."""

import pytest
from support.world import eventually


def add_pane(world, verb="split-window"):
    """This gives its id and its pid."""
    words = (verb, "-P", "-F", "#{pane_id} #{pane_pid}", "-t", "=agent:", "bash --norc")
    return world.tmux(*words).strip()


def panes(world):
    return world.tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_pid}").splitlines()


@pytest.mark.parametrize("verb", ["split-window", "new-window"])
def test_its_agent_restarts_in_its_own_pane_while_the_person_watches(world, verb):
    agent = world.new_agent()
    world.ok("type", "--wait", "agent", "hello")
    alias, theirs = world.ok("alias", "agent")["alias"], add_pane(world, verb)
    world.attach("agent")
    layout = world.tmux("list-windows", "-F", "#{window_layout} #{window_active} #{pane_id}")
    assert world.refused("restart", "--force", alias) == "attached"
    agent.name = alias  # The bare name fits both panes.
    agent.kill()
    again = world.ok("restart", "agent")
    assert again["alias"] == alias and agent.starts()[1] == f"--resume {again['conversation']}"
    assert theirs in panes(world) and world.is_attached("agent")
    assert (
        world.tmux("list-windows", "-F", "#{window_layout} #{window_active} #{pane_id}") == layout
    )
    world.ok("type", "--wait", alias, "again")
    assert agent.messages() == ["hello", "again"]


def test_a_job_gets_a_new_journal_in_the_same_pane(world):
    world.ok("new", "--name", "agent", "--wait", "--", "sh", "-c", "echo >>count; wc -l <count")
    add_pane(world)
    alias = world.ok("restart", "agent")["alias"]
    assert world.ok("wait", alias)["exit_code"] == 0
    assert world.ok("log", alias)["text"].strip() == "2"


@pytest.mark.parametrize("mark", ["new", "1"], ids=["now", "earlier release"])
def test_force_ends_only_its_own_pane(world, mark):
    agent = world.new_agent()
    world.tmux("set-option", "-t", "=agent:", "@surrogate", mark)
    theirs = add_pane(world)
    assert world.ok("restart", "--force", "agent")["session"] == "agent:1.0"
    assert len(agent.starts()) == 2 and theirs in panes(world)
    world.tmux("kill-pane", "-t", "=agent:1")
    world.ok("restart", "agent")
    assert len(agent.starts()) == 3 and theirs in panes(world)


def test_no_prune_or_sweep_takes_the_persons_pane(world):
    world.ok("new", "--name", "agent")
    theirs = add_pane(world)
    pane = theirs.split()[0]
    eventually(lambda: world.status(pane) == "idle")
    world.ok("prune-sessions", "agent")
    assert world.surrogate("--json", "prune-sessions", "agent").error == "not-found"
    world.make_quiet(pane, 1000)
    assert world.ok("sweep", "--older-than", "0s", "--yes")["count"] == 0
    assert world.ok("new", "--name", "agent")["session"] == "agent:1.0" and theirs in panes(world)
    assert world.surrogate("--json", "new", "--name", "agent").error == "name-taken"


def test_a_policy_on_the_session_still_covers_that_pane(world):
    world.ok("new", "--name", "agent")
    pane = add_pane(world).split()[0]
    eventually(lambda: world.status(pane) == "idle")
    world.write_policy('[[deny]]\ntarget = ["agent"]\n')
    assert world.refused("type", pane, "true") == "policy"
