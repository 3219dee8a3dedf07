"""`wait --every` returns once all have ended or need something, with a result for each."""

import json
import shlex

import pytest
from support.world import eventually

pytestmark = pytest.mark.slow


def by_name(result):
    return {row["session"]: row for row in result["sessions"]}


def waits(world):
    return [json.loads(file.read_text()) for file in world.state.glob("waits/*.json")]


def until_file(world, name):
    """A message whose turn lasts until the file with this name is made."""
    script = f"until [ -e {world.path / name} ]; do sleep 0.05; done"
    return f"MOCK:RUN={script.encode().hex()} MOCK:SAY={name}"


def test_each_has_its_result_and_a_timeout_keeps_what_is_known(host):
    for name in ("done", "slow", "failing", "asking"):
        agent = host.agent(name)
    agent.open_dialog()
    host.shell()
    host.ok("type", "done", "MOCK:SAY=yes")
    host.ok("type", "slow", until_file(host, "one"))
    host.ok("type", "slow", "--queue", "--follow-up", "MOCK:SAY=two")
    host.ok("type", "failing", "MOCK:FAIL=400")
    host.surrogate("run", "shell", "(exit 3)")
    assert host.surrogate("wait", "--every", "done", "failing", "done").code == 8
    names = ("done", "slow", "failing", "asking", "shell")
    late = host.surrogate("--json", "wait", "--every", "-t", "3", *names)
    rows = by_name(late.json)
    assert (late.code, [*rows]) == (3, [*names])
    assert (rows["done"]["reply"], rows["shell"]["exit_code"]) == ("yes", 3)
    assert [rows[name]["error"]["code"] for name in names[1:4]] == [
        *("timeout", "turn-failed", "awaiting-approval")
    ]
    (host.path / "one").touch()
    assert by_name(host.ok(*shlex.split(late.json["next"][-1])[1:]))["slow"]["reply"] == "two"
    shown = host.surrogate("wait", "--every", *names)
    assert shown.code == 7 and shown.out.startswith("done: idle\n  yes\nslow: idle\n  two\n")
    assert f"--dialog {rows['asking']['dialog']['id']}" in shown.err


def test_a_dialog_that_is_answered_meanwhile_is_no_result(world):
    lead, _, _ = map(world.agent, ("lead", "asking", "slow"))
    world.ok("type", "slow", until_file(world, "one"))
    world.surrogate("type", "--wait", "asking", "MOCK:TOOL=marker MOCK:SLOW=1")
    dialog = eventually(lambda: world.ok("read", "asking").get("dialog"))
    world.ok("type", "--queue", "asking", until_file(world, "two"))
    result = lead.begin_call("wait", "--every", "-t", "600", "asking", "slow")
    eventually(lambda: [len(wait["awaited"]) for wait in waits(world)] == [1])
    world.ok("answer", "asking", "no", "--dialog", dialog["id"])
    eventually(lambda: [len(wait["awaited"]) for wait in waits(world)] == [2])
    for name in ("one", "two"):
        (world.path / name).touch()
    done = result()
    assert (done["exit"], [row["reply"] for row in done["sessions"]]) == (0, ["two", "one"])


def test_a_message_or_a_circle_ends_it_with_all_that_is_known(world):
    lead, done, slow = (
        world.new_agent(n, options=("--tag", "t=a")) for n in ("lead", "done", "slow")
    )
    world.ok("type", "--wait", "done", "MOCK:SAY=yes")
    assert world.ok("wait", "--tag", "t=a")["session"] in ("lead", "done", "slow")
    world.ok("type", "slow", until_file(world, "one"))
    result = lead.begin_call("wait", "--every", "--tag", "t=a", "--or-message", "-t", "600")
    eventually(lambda: [len(wait["awaited"]) for wait in waits(world)] == [1])
    # The lead waits only for the other, so this closes no circle.
    assert done.call("wait", "-t", "1.5", "lead")["exit"] == 3
    sent = world.ok("type", "lead", "stop")
    woken = result()
    assert (woken["exit"], woken["message_id"]) == (7, sent["id"])
    assert [row.get("reply") or row["status"] for row in woken["sessions"]] == ["yes", "running"]
    assert woken["next"][-1].endswith(" --or-message")

    (world.path / "one").touch()
    world.ok("wait", "--every", "lead", "slow")
    slow.begin_call("wait", "-t", "600", "lead", "never shown")
    eventually(lambda: waits(world))
    closing = lead.call("wait", "--every", "--tag", "t=a")
    assert (closing["exit"], closing["error"]["code"], closing["count"]) == (7, "mutual-wait", 2)
