"""`--key`: a repeat does nothing again, and gives the first call's result."""

import json
import os
import signal
import time

import pytest
from support.world import eventually


def race(world, *words, count=5):
    calls = [world.spawn("surrogate", "--json", *words) for _ in range(count)]
    results = [json.loads(call.communicate(timeout=90)[0]) for call in calls]
    assert len({result["id"] for result in results}) == 1, results
    assert sorted(result["repeated"] for result in results) == [False] + [True] * (count - 1)
    return results


def held(world):
    """A command that runs until the file that this gives is made."""
    gate = world.path / "go"
    return f"until [ -e {gate} ]; do sleep 0.05; done", gate


def test_a_repeat_gives_the_first_receipt_and_its_reply(host):
    agent = host.agent()
    first = host.ok("type", "--key", "k", "agent", "MOCK:SAY=One")
    host.ok("type", "--wait", "agent", "MOCK:SAY=Two")
    again = host.ok("type", "--key", "k", "--wait", first["alias"], "MOCK:SAY=One")
    assert (again["id"], again["delivery"], again["repeated"]) == (first["id"], "confirmed", True)
    assert again["reply"] == "One" and len(agent.submitted()) == 2


def test_a_repeat_that_cannot_look_still_tells_of_the_first_call(world, tools):
    world.agent()
    first = world.ok("type", "--key", "k", "agent", "hello")
    listed = world.path / "listed"
    fails_later = f'[ -e {listed} ] && exit 1; touch {listed}; exec {tools}/tmux "$@"'
    world.script("tmux", fails_later)
    again = world.surrogate("--json", "type", "--key", "k", "agent", "hello")
    assert again.code == 1, again
    assert (again.json["id"], again.json["delivery"]) == (first["id"], "confirmed")


def test_calls_that_race_act_once(world):
    agent, count = world.agent(), world.path / "count"
    world.shell()
    assert {
        r["reply"] for r in race(world, "type", "--key", "a", "--wait", "agent", "MOCK:SAY=Hi")
    } == {"Hi"}
    ran = race(world, "run", "--key", "b", "shell", f"echo x >>{count}; echo out; (exit 3)")
    assert {(result["output"], result["exit_code"]) for result in ran} == {("out", 3)}
    started = race(
        world, "new", "--key", "c", "--wait", "--", "sh", "-c", f"echo y >>{count}; echo up"
    )
    assert len({result["session"] for result in started}) == 1
    assert {result["output"] for result in started} == {"up"}
    assert (len(agent.submitted()), count.read_text(), world.ok("list")["count"]) == (
        1,
        "x\ny\n",
        3,
    )


def test_the_same_key_for_something_else_is_bad_input(world):
    agent = world.agent()
    world.agent("other")
    world.shell()
    world.ok("type", "--key", "k", "agent", "one")
    for words in (("type", "agent", "two"), ("type", "other", "one"), ("new", "--name", "x")):
        done = world.surrogate("--json", words[0], "--key", "k", *words[1:])
        assert (done.code, done.error) == (2, "key-reused")
    assert world.surrogate("--json", "run", "--key", "k", "shell", "one").error == "key-reused"
    for bad in ("", " ", "k" * 201):
        assert world.surrogate("type", "--key", bad, "agent", "one").code == 2
    assert agent.messages() == ["one"]


def test_a_call_that_typed_nothing_keeps_its_key(world):
    agent = world.agent()
    agent.open_dialog()
    assert world.refused("type", "--key", "k", "agent", "one") == "dialog"
    queued = world.ok("type", "--key", "k", "--queue", "agent", "two")
    again = world.ok("type", "--key", "k", "--queue", "agent", "two")
    assert (again["id"], again["delivery"], world.ok("queue")["count"]) == (
        queued["id"],
        "queued",
        1,
    )
    world.ok("queue", "--cancel", queued["id"])
    agent.decline()
    eventually(lambda: world.status("agent") == "idle")
    world.ok("type", "--key", "k", "--dry-run", "agent", "dry")
    assert not world.ok("type", "--key", "k", "agent", "three")["repeated"]
    assert agent.messages() == ["three"]


def test_a_repeat_of_a_queued_message_tells_that_it_has_gone(world):
    agent = world.agent()
    agent.open_dialog()
    words = ("type", "--key", "k", "--queue", "agent", "MOCK:SAY=Late")
    first = world.ok(*words)
    agent.decline()
    again = world.ok(*words, "--wait")
    assert (again["id"], again["delivery"], again["reply"]) == (first["id"], "confirmed", "Late")
    assert world.ok(*words)["delivery"] == "confirmed" and len(agent.submitted()) == 1


def test_keys_are_each_callers_own_and_last_a_day(world):
    agent, worker = world.agent(), world.agent("worker")
    words = ("type", "--key", "k", "agent", "one")
    assert not world.ok(*words)["repeated"] and not worker.call(*words)["repeated"]
    assert worker.call(*words)["repeated"]
    for file in world.state.glob("keys/*.json"):
        file.write_text(json.dumps({**json.loads(file.read_text()), "began": time.time() - 86_500}))
    assert not world.ok(*words)["repeated"] and agent.messages() == ["one"] * 3


def test_a_sender_that_is_killed_in_its_wait_gets_the_output_by_its_key(host):
    host.ok("new", "--name", "shell", "--host", host.host)
    hold, gate = held(host)
    words = ("run", "--key", "k", "shell", f"{hold}; echo once | tee -a count")
    first = host.spawn("surrogate", *words)
    eventually(
        lambda: [r for r in host.records() if (r["action"], r["decision"]) == ("run", "allow")]
    )
    first.kill()
    first.communicate()
    gate.touch()
    assert host.ok(*words)["output"] == "once"
    host.ok("run", "shell", "echo later")
    again = host.ok(*words)
    assert (again["output"], again["exit_code"], again["repeated"]) == ("once", 0, True)
    assert (host.home / "count").read_text() == "once\n"


def test_a_sender_that_is_killed_after_its_paste_is_told_not_to_type_again(world):
    agent = world.agent()
    words = ("type", "--key", "k", "agent", "report")
    first = world.spawn("surrogate", *words, env={"SURROGATE_TYPE_ENTER_DELAY_SECS": "30"})
    world.shows("agent", "report [/SURROGATE]")
    first.kill()
    first.communicate()
    again = world.surrogate("--json", *words)
    assert (again.code, again.json["delivery"], again.json["repeated"]) == (5, "unconfirmed", True)
    world.follow(again.json["next"][1])
    assert world.ok(*words)["delivery"] == "confirmed" and agent.received().count(b"report") == 1


def test_a_sender_that_is_killed_before_its_attempt_has_not_used_its_key(world):
    agent, asked = world.agent(), world.path / "asked"
    dcg = world.script("dcg", f"touch {asked}; exec sleep 30")
    first = world.spawn("surrogate", "type", "--key", "k", "agent", "report")
    eventually(asked.exists)
    first.kill()
    first.communicate()
    dcg.unlink()
    assert not world.ok("type", "--key", "k", "agent", "report")["repeated"]
    assert agent.messages() == ["report"]


def test_a_repeat_of_new_finds_its_session_or_says_that_it_has_gone(host):
    words = ("new", "--key", "k", "--name", "work", "--host", host.host)
    first, again = host.ok(*words), host.ok(*words)
    assert (again["id"], again["alias"], again["repeated"]) == (first["id"], first["alias"], True)
    host.ok("prune-sessions", "work")
    gone = host.surrogate("--json", *words)
    assert (gone.code, gone.json["id"], host.ok("list")["count"]) == (6, first["id"], 0)


def test_later_input_is_never_given_as_a_repeats_output(world):
    world.shell()
    words = ("type", "--key", "k", "--wait", "shell", "echo one")
    assert world.ok(*words)["output"] == world.ok(*words)["output"] == "one"
    world.ok("type", "--wait", "shell", "echo two")
    late = world.surrogate("--json", *words)
    assert (late.error, late.json["delivery"]) == (
        "superseded",
        "sent",
    ) and "output" not in late.json


def test_a_damaged_key_refuses_to_guess(world):
    agent = world.agent()
    world.ok("type", "--key", "k", "agent", "one")
    (file,) = world.state.glob("keys/*.json")
    file.write_text("{")
    repeat = world.surrogate("--json", "type", "--key", "k", "agent", "one")
    assert (repeat.error, repeat.json["delivery"]) == ("key-damaged", "unconfirmed")
    assert agent.messages() == ["one"]


def test_a_repeat_whose_file_has_gone_does_not_say_that_nothing_was_typed(world):
    agent, file = world.agent(), world.path / "task"
    file.write_text("one")
    world.ok("type", "--key", "k", "--file", str(file), "agent")
    file.unlink()
    for key, expected in (("k", (5, "unconfirmed")), ("unused", (2, "none"))):
        done = world.surrogate("--json", "type", "--key", key, "--file", str(file), "agent")
        assert (done.code, done.json["delivery"]) == expected
        assert "cannot read" in done.json["error"]["message"]
    assert agent.messages() == ["one"]


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["type", "run"])
def test_nor_does_one_whose_host_is_silent(world, verb):
    world.shell()
    world.ok(verb, "--key", "k", "shell", "true")
    server = int(world.tmux("display-message", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        repeat = world.surrogate("--json", verb, "--key", "k", "shell", "true")
    finally:
        os.kill(server, signal.SIGCONT)
    assert repeat.error == repeat.json["delivery"] == "unconfirmed"


def test_a_new_that_is_killed_while_its_host_works_starts_one_session(world):
    hold, gate = held(world)
    real, asked = world.call("sh", "-c", "command -v tmux").out.strip(), world.path / "asked"
    world.script(
        "tmux", f'case "$*" in *new-session*) touch {asked}; {hold};; esac; exec {real} "$@"'
    )
    words = (
        "new",
        "--key",
        "k",
        "--tag",
        "a=b",
        "--wait",
        "--",
        "sh",
        "-c",
        "echo once | tee -a count",
    )
    first = world.spawn("surrogate", *words)
    eventually(asked.exists)
    first.kill()
    gate.touch()
    first.communicate()
    again = world.ok(*words)
    assert (again["repeated"], again["output"]) == (True, "once")
    assert [row["tags"] for row in world.ok("list")["sessions"]] == [{"a": "b"}]
    assert (world.home / "count").read_text() == "once\n"


def test_a_session_that_took_the_name_is_another_session(world):
    world.ok("new", "--name", "shell")
    world.ok("type", "--key", "k", "shell", "true")
    world.ok("prune-sessions", "shell")
    assert world.ok("type", "--key", "k", "shell", "true")["repeated"]
    world.ok("new", "--name", "shell")
    assert world.surrogate("--json", "type", "--key", "k", "shell", "true").error == "key-reused"
