"""A lost session is told apart from a newer one with its name and alias."""

import re

from support.world import eventually


def lose_and_replace(world):
    """A message waits for `a`, its host dies, and another `a` starts."""
    lost = world.new_agent("a")
    lost.open_dialog()
    alias = world.ok("type", "--queue", "a", "for the first")["alias"]
    world.tmux("kill-server") if world.host == "tmux" else world.end("a")
    eventually(lambda: world.surrogate("list", "--bare").out == "")
    early = eventually(lambda: re.search("`(.*)`", world.ok("queue")["messages"][0]["reason"]))[1]
    script, healthy = world.launcher("healthy")
    assert world.ok("new", "--name", "a", "--", script)["alias"] == alias
    return lost, healthy, alias, early


def test_advice_brings_the_lost_one_back_beside_the_new_one(host):
    lost, healthy, alias, early_advice = lose_and_replace(host)
    pid = host.pid_of("a")
    (waiting,) = host.ok("queue")["messages"]
    assert waiting["alias"] != alias and waiting["session"] != "a"
    assert host.ok("queue", waiting["alias"])["count"] == 1
    for verb in ("queue", "restart"):
        assert (
            f"restart {waiting['alias']}" in host.surrogate("--json", verb, "a").json["warnings"][0]
        )
    host.follow(early_advice)
    eventually(lambda: lost.messages() == ["for the first"])
    listed = {(row["session"], row["alias"]) for row in host.ok("list")["sessions"]}
    assert listed == {("a", alias), (waiting["session"], waiting["alias"])}
    assert host.pid_of("a") == pid and healthy.received() == b""


def test_a_message_that_did_not_arrive_names_the_lost_one(host):
    _, _, alias, _ = lose_and_replace(host)
    name = host.ok("queue")["messages"][0]["alias"]
    host.ok("prune-sessions", name)
    (note,) = eventually(lambda: host.ok("queue")["undelivered"])
    assert note["alias"] == name != alias and host.status("a") == "idle"
