"""`who` and `explain` tell whether an agent's hook speaks."""

from support.world import eventually


def test_hooked_is_true_false_or_unknown(world):
    world.hooked_agent("with")
    world.agent("without")
    world.shell()
    world.ok("type", "--wait", "with", "hello")
    expected = {"with": True, "without": False, "shell": None}
    assert {row["session"]: row["hooked"] for row in world.ok("who")["sessions"]} == expected
    assert {name: world.ok("explain", name)["hooked"] for name in expected} == expected
    assert "HOOKED" in world.surrogate("who").out
    assert "`surrogate setup claude`" in world.surrogate("explain", "without").out
    assert "hooked:" not in world.surrogate("explain", "shell").out
    eventually(lambda: "between turns" in world.surrogate("explain", "with").out)
    assert world.surrogate("type", "--wait", "with", "MOCK:TOOL=marker").code == 7
    assert "a turn is under way; pending: Bash" in world.surrogate("explain", "with").out
