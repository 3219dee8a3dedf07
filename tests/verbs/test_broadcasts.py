"""`--tag` on `type`, `cancel`, `pause` and `resume`: each member gets a call of its own."""

import json
import os
import signal
from contextlib import contextmanager

import pytest
from compat.mcp_tools import connected
from support.world import eventually

from surrogate.gateway import delivery
from surrogate.model.states import Delivery
from surrogate.system import locks

TAG = ("--tag", "team=a")


def team(world, *names):
    return [world.new_agent(name, options=TAG) for name in names]


def rows(result, *keys):
    found = {row["session"]: tuple(row.get(key) for key in keys) for row in result["sessions"]}
    return {name: values[0] if len(keys) == 1 else values for name, values in found.items()}


def errors(result):
    return {row["session"]: row["error"]["code"] for row in result["sessions"] if "error" in row}


@contextmanager
def held(world, name):
    """Hold a session's lock, as a sender that hangs would."""
    device = os.open(world.terminal_of(name), os.O_RDONLY | os.O_NOCTTY)
    try:
        assert locks.acquire(device, 10)
        yield
    finally:
        os.close(device)


@pytest.mark.slow
def test_each_other_agent_with_the_tag_gets_one_message_and_no_shell_does(host):
    lead, idle, asking = team(host, "lead", "idle", "asking")
    stranger = host.new_agent("stranger", options=("--tag", "team=b"))
    host.ok("new", "--name", "shell", "--host", host.host, *TAG)
    asking.open_dialog()
    sent = lead.call("type", *TAG, "stranger", "status?")
    assert (sent["exit"], sent["count"], sent["delivery"]) == (0, 2, "queued")
    assert rows(sent, "delivery", "waits_for", "warnings") == {
        "idle": ("confirmed", None, None),
        "asking": ("queued", "dialog", None),
    }
    assert sent["warnings"] == ["left out, as no agent: shell"]
    assert idle.messages() == ["stranger status?"] and not stranger.messages()
    assert rows(sent, "id")["idle"] in idle.submitted()[0]
    assert [each["session"] for each in host.ok("queue")["messages"]] == ["asking"]
    assert "status?" not in host.screen("shell") and not asking.harm()


@pytest.mark.slow
def test_a_repeat_with_the_key_reaches_only_those_that_lack_the_message(world):
    first, ended = team(world, "first", "ended")
    ended.kill()
    call = ("type", *TAG, "--key", "k", "hello")
    partial = world.surrogate("--json", *call)
    assert (partial.code, partial.error, partial.json["delivery"]) == (5, "partial", "unconfirmed")
    assert rows(partial.json, "delivery") == {"first": "confirmed", "ended": "none"}
    assert errors(partial.json) == {"ended": "ended"}

    world.ok("restart", "ended")
    world.ok("restart", "--force", "first")
    world.ok("rename", "first", "other")
    (joined,) = team(world, "joined")
    assert world.surrogate("--json", *call[:-1], "another text").error == "key-reused"
    assert world.surrogate("--json", "type", "joined", *call[3:]).error == "key-reused"
    assert rows(world.ok(*call), "repeated") == {"first": True, "ended": False, "joined": False}
    assert {*rows(world.ok(*call), "repeated").values()} == {True}
    assert [each.messages() for each in (first, ended, joined)] == [["hello"]] * 3


@pytest.mark.slow
def test_only_a_broadcast_that_reached_nobody_says_none(world):
    agents = team(world, "w1", "w2")
    refused = world.surrogate("--json", "type", *TAG, "--key", "k", "a\x01b")
    assert (refused.code, refused.error, refused.json["delivery"]) == (4, "control-bytes", "none")
    (world.home / "task").write_text("from a file")
    tried = world.ok("type", *TAG, "--key", "k", "--dry-run", "--file", "task")
    assert (tried["delivery"], rows(tried, "verdict")) == ("none", {"w1": "allow", "w2": "allow"})
    shown = world.surrogate("type", *TAG, "--key", "k", "--file", "task")
    assert [line.split()[:2] for line in shown.out.splitlines()] == [
        ["confirmed", "w1"],
        ["confirmed", "w2"],
    ]
    later = world.ok("type", *TAG, "--after", "1h", "later")
    assert rows(later, "waits_for") == {"w1": "time", "w2": "time"}
    assert [each.messages() for each in agents] == [["from a file"]] * 2


@pytest.mark.slow
def test_a_session_that_hangs_holds_up_no_other(world):
    hung, sound = team(world, "hung", "sound")
    with held(world, "hung"):
        late = world.surrogate("--json", "type", *TAG, "-t", "3", "one")
        assert (late.code, errors(late.json)) == (5, {"hung": "busy"})
        call = world.spawn("surrogate", "--json", "type", *TAG, "two", stdout=-1)
        eventually(lambda: sound.messages() == ["one", "two"])
        call.send_signal(signal.SIGINT)
        stopped = json.loads(call.communicate(timeout=30)[0])
    assert (stopped["error"]["code"], stopped["delivery"]) == ("interrupted", "unconfirmed")
    assert rows(stopped, "delivery") == {"hung": "none", "sound": "confirmed"}
    assert not hung.messages() and not world.ok("queue")["count"]


@pytest.mark.slow
def test_a_host_that_does_not_answer_may_have_members(host):
    sound, _ = team(host, "sound", "hung")
    server = host.program_of("hung").parent()
    while server.terminal():
        server = server.parent()
    server.suspend()
    try:
        sent = host.surrogate("--json", "type", *TAG, "hello")
        assert host.surrogate("--json", "cancel", "--tag", "team=b").error == "unresponsive"
    finally:
        server.resume()
    # Each zmx session has a daemon of its own, and one tmux server has both.
    expected = (5, "unconfirmed", ["hello"]) if host.host == "zmx" else (1, "none", [])
    assert (sent.code, sent.json["delivery"], sound.messages()) == expected


@pytest.mark.slow
def test_cancel_and_pause_go_by_the_tag_also_through_mcp(world):
    _, idle = team(world, "busy", "idle")
    world.ok("new", "--name", "shell", "--host", "tmux", *TAG)
    world.shell("free")
    world.ok("type", "busy", "MOCK:SLOW=300")
    with connected(world) as request:

        def call(tool, **arguments):
            return request("tools/call", name=tool, arguments=arguments)["structuredContent"]

        tags = {"team": "a"}
        assert rows(call("cancel", tags=tags), "interrupted") == {"busy": True, "idle": False}
        assert call("type", tags=tags, text="MOCK:SAY=done")["delivery"] == "confirmed"
        replies = rows(call("wait", tags=tags, every=True), "reply")
        assert replies == {"busy": "done", "idle": "done"}
        assert call("pause", tags={})["error"]["code"] == "usage"
        assert rows(call("pause", tags=tags), "paused") == dict.fromkeys(
            replies | {"shell": 0}, True
        )
    assert world.refused("type", "shell", "true") == world.refused("type", "idle", "x") == "paused"
    world.ok("type", "free", "true")
    assert {*errors(world.surrogate("--json", "resume", *TAG).json).values()} == {"needs-person"}
    world.person("sh", "-c", "surrogate resume --tag team=a; sleep 60").sees("input to shell")
    world.ok("type", "idle", "again")
    assert idle.messages()[-1] == "again"


@pytest.mark.slow
def test_other_machines_are_members_and_a_silent_one_is_unknown(world, build, far):
    (here,), (there,) = team(world, "here"), team(far, "there")
    call = ("type", *TAG, "--machine", "all", "--key", "k", "MOCK:SAY=done")
    sent = world.ok(*call)
    assert rows(sent, "machine") == {"here": "laptop", "there@build": "build"}
    assert rows(sent, "id")["there@build"] in there.submitted()[0]
    assert {*rows(world.ok(*call), "repeated").values()} == {True}
    replies = world.ok("wait", "--every", *TAG, "--machine", "all")
    assert rows(replies, "reply") == {"here": "done", "there@build": "done"}

    far.ok("type", "there", "MOCK:SLOW=300")
    late = world.surrogate("--json", "wait", "--every", "-t", "2", "there@build", "here")
    assert (late.code, errors(late.json)) == (3, {"there@build": "timeout"})
    assert late.json["next"] == [f"surrogate wait --every {rows(sent, 'alias')['there@build']}"]
    assert rows(world.ok("cancel", *TAG, "--machine", "build"), "interrupted")["there@build"]

    build.shut_down()
    assert world.surrogate("--json", "cancel", *TAG, "--machine", "build").error == "unresponsive"
    missed = world.surrogate("--json", "type", *TAG, "--machine", "all", "more")
    assert (missed.code, rows(missed.json, "delivery")) == (5, {"here": "confirmed"})
    assert world.surrogate("--json", *call[:4], "build", *call[5:]).code == 5
    for verb in (["wait", "--every"], ["pause"]):
        unsure = world.surrogate("--json", *verb, *TAG, "--machine", "all")
        assert (unsure.error, unsure.json["count"]) == ("unresponsive", 1)
    assert len(here.messages()) == len(there.messages()) == 2


@pytest.mark.parametrize(
    "words",
    [
        ("type", *TAG, "--wait", "x"),
        ("type", *TAG, "--stage", "x"),
        ("type", *TAG, "--command", "/x"),
        ("type", *TAG, "one", "--dry-run", "two"),
        ("type", *TAG),
        ("type", "--machine", "all", "w1", "x"),
        ("cancel",),
        ("cancel", *TAG, "w1"),
        ("pause", *TAG, "w1"),
        ("wait",),
        ("wait", *TAG, "w1"),
        ("wait", *TAG, "--idle", "1"),
        ("wait", "--any", "--every", "w1"),
    ],
)
def test_what_cannot_go_together_is_refused(world, words):
    assert world.surrogate("--json", *words).error == "usage"
    assert not world.records()


@pytest.mark.parametrize("verb", ["type", "cancel", "wait", "pause"])
def test_no_match_is_an_error(world, verb):
    done = world.surrogate("--json", verb, *TAG, *["x"] * (verb == "type"))
    assert (done.code, done.error) == (1, "not-found") and not world.records()


@pytest.mark.parametrize("one", Delivery)
def test_a_broadcast_is_none_only_if_each_member_has_got_nothing(one):
    for is_whole in (True, False):
        overall = delivery.of_broadcast([Delivery.NONE, one], is_whole)
        assert (overall == Delivery.NONE) == (one == Delivery.NONE)


def test_a_second_name_gets_a_warning_that_names_the_option(world):
    world.recorder("w1", "echo"), world.recorder("w2", "echo")
    (warning,) = world.ok("type", "w1", "w2", "lead", "status")["warnings"]
    assert "--tag" in warning and "only for w1" in warning
    assert "warnings" not in world.ok("type", "w1", "w1", "is", "you")
    (warning,) = world.ok("wait", "--all", "w1", "w2")["warnings"]
    assert "wait --every" in warning


def test_a_named_session_has_its_name_in_receipts_errors_and_the_queue(world):
    agent = world.agent("w1")
    alias = world.ok("alias", "w1")["alias"]
    agent.open_dialog()
    for words in (["type", "w1", "x"], ["type", "--queue", "w1", "x"], ["wait", "w1"], ["queue"]):
        done = world.surrogate(*words)
        said = [line for line in (done.out + done.err).splitlines() if " surrogate " not in line]
        assert "w1" in " ".join(said) and alias not in " ".join(said), words
