"""A session's history, as calls feed it and as it outlasts the session."""

from support.world import eventually


def test_a_history_outlasts_its_session_and_goes_on_across_a_restart(world):
    agent = world.new_agent("w1")
    world.ok("type", "--wait", "w1", "one")
    world.ok("restart", "--force", "w1")
    world.ok("type", "--wait", "w1", "two")
    eventually(lambda: len(agent.messages()) == 2)
    world.ok("prune-sessions", "w1")
    (part,) = world.ok("report")["sessions"]
    assert (part["session"], part["status"], part["turns"]["answered"]) == ("w1", "ended", 2)
