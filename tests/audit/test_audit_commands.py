"""The log as the command line writes and reads it."""

import json
import os
import select
import signal
import time

import pytest
from support.core import NOWHERE, context, here, recent_lines
from support.world import eventually

from surrogate.audit import log, timeline
from surrogate.audit.entry import Entry
from surrogate.model.session import Session

API = Session(NOWHERE, "tmux", "api", "%1", "tmux-1", alias="calm-fox")
WEB = Session(NOWHERE, "zmx", "web", "web", "zmx-2", alias="brisk-otter")
HOSTILE = "a\x1b]0;title\x07\x1b[2J\r\nb\x9b\u202e\u2066\u2028[bold]c[/bold]"
SPELLED = r"a\x1b]0;title\x07\x1b[2J\r\nb\x9b\u202e\u2066\u2028[bold]c[/bold]"


@pytest.fixture(autouse=True)
def same_log(world, monkeypatch):
    """What the test itself logs goes to its world's log."""
    monkeypatch.setenv("SURROGATE_AUDIT_FILE", str(world.log))


def logged(record_id, action="type", target=API, actor=WEB, text="hello", **outcome):
    entry = Entry(context(), record_id, action, target, actor, text)
    entry.write("attempt")
    entry.write("allow", **outcome)


def ids(world, *options):
    return [action["id"] for action in world.ok("audit", *options)["actions"]]


def test_each_action_is_one_line(world):
    world.shell()
    alias = world.ok("alias", "shell")["alias"]
    typed = world.ok("type", "shell", "true")["id"]
    world.surrogate("run", "shell", "(exit 3)")
    world.refused("send", "shell", "C-c")
    Entry(context(), "killed", "type", API, WEB, "lost").write("attempt")
    lines = world.surrogate("audit").out.splitlines()
    assert [line[35:] for line in lines] == [
        f"outside → {alias} (shell)  type [sent]  true",
        f"outside → {alias} (shell)  run [exit 3]  (exit 3)",
        f"outside → {alias} (shell)  send [refused: reserved-key]  C-c",
        "web → calm-fox (api)  type [no outcome]  lost",
    ]
    assert typed in lines[0]
    assert world.ok("audit", "verify")["records"] == len(world.records())


def test_filters_combine(world):
    log.append(
        here(), {"ts": log.timestamp(time.time() - 7200), "id": "old", "decision": "attempt"}
    )
    logged("a")
    logged("b", "prune", WEB, None)
    Entry(context(), "c", "type", WEB, API).write("deny", "draft")
    assert ids(world) == ids(world, "--since", "3h") == ["old", "a", "b", "c"]
    assert ids(world, "--since", "1h") == ["a", "b", "c"]
    assert ids(world, "--actor", "brisk-otter") == ids(world, "--actor", "zmx:web") == ["a"]
    assert ids(world, "--actor", "outside", "--since", "1h") == ["b"]
    assert ids(world, "--target", "web") == ["b", "c"]
    assert ids(world, "--target", "web", "--action", "sweep") == ["b"]
    assert ids(world, "--denied") == ["c"]
    assert ids(world, "--target", "we") == []


def test_without_a_time_only_the_newest_are_shown(world):
    for number in range(timeline.NEWEST + 1):
        logged(str(number))
    assert ids(world)[0] == "1"
    assert "--since" in world.surrogate("audit").err
    assert ids(world, "--since", "1h")[0] == "0"


@pytest.mark.parametrize(
    "words", [["--since", "soon"], ["show"], ["--denied", "verify"], ["verify", "--head", "x"]]
)
def test_bad_usage_is_one_line(world, words):
    done = world.surrogate("audit", *words)
    assert (done.code, done.out, done.err.count("surrogate: error:")) == (2, "", 1)


def test_logged_text_stays_text(world):
    logged("a", target=API._replace(name=HOSTILE), text=HOSTILE)
    assert world.surrogate("audit").out.count(SPELLED) == 2
    assert world.surrogate("audit", "show", "a").out.count(SPELLED) == 2
    assert recent_lines(1)[0].endswith(SPELLED)
    assert world.ok("audit", "show", "a")["detail"] == HOSTILE


def test_no_secret_reaches_the_log(world):
    secret = "gh" + "p_" + "a1B2" * 9
    world.recorder("target", "line")
    world.ok("type", "target", f"use {secret}", env={"SURROGATE_REASON": f"TOKEN={secret}"})
    assert secret not in world.log.read_text()
    assert world.records()[0]["detail"] == "use [REDACTED]"
    assert world.log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("kind", ["fifo", "link", "folder", "device", "under a file"])
def test_without_a_regular_file_nothing_is_typed(world, kind):
    target, place, other = world.recorder(), world.path / "place", world.path / "other"
    other.touch()
    make = {"fifo": os.mkfifo, "link": lambda path: path.symlink_to(other), "folder": os.mkdir}
    if kind in make:
        make[kind](place)
    env = {"SURROGATE_AUDIT_FILE": str(place)}
    if kind not in make:
        env["SURROGATE_AUDIT_FILE"] = os.devnull if kind == "device" else f"{other}/log"
    done = world.surrogate("--json", "type", "target", "hello", env=env)
    assert (done.code, done.error, done.json["delivery"]) == (1, "audit", "none")
    assert other.read_bytes() == b""
    target.expect_nothing()


def test_reading_a_fifo_is_an_error_and_no_empty_log(world):
    os.mkfifo(world.log)
    assert world.surrogate("--json", "audit", "verify").error == "audit"


def test_on_a_full_disk_nothing_is_typed_and_no_line_is_torn(world):
    target = world.recorder()
    logged("a")
    before = world.log.read_bytes()
    limited = (
        "import os, resource, sys;"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 50},) * 2);"
        "os.execvp('surrogate', sys.argv[1:])"
    )
    done = world.call("python3", "-Bc", limited, "surrogate", "--json", "type", "target", "hello")
    assert (done.code, done.error, done.json["delivery"]) == (1, "audit", "none")
    assert world.log.read_bytes() == before
    target.expect_nothing()


def test_verify_fails_aloud_and_draws_a_bar_only_on_a_terminal(world):
    logged("a")
    assert world.surrogate("audit", "verify").err == ""
    person = world.person("surrogate", "audit", "verify")
    person.sees("intact: 2 records")
    assert b"verifying" in person.output
    world.log.write_text(world.log.read_text().replace("hello", "jello", 1))
    done = world.surrogate("audit", "verify", "--json")
    assert (done.code, done.error, done.json["problems"][0]["line"]) == (1, "tampered", 1)


def test_follow_streams_across_rotation(world, monkeypatch):
    monkeypatch.setattr(log, "ROTATE_AT", 1000)
    logged("earlier")
    follower = world.spawn("surrogate", "audit", "--follow", "--json", "--target", "api")
    received = bytearray()

    def printed():
        if select.select([follower.stdout], [], [], 0)[0]:
            received.extend(os.read(follower.stdout.fileno(), 65536))
        actions = map(json.loads, received.split(b"\n")[:-1])
        return [(action["id"], action["outcome"]) for action in actions]

    eventually(printed)
    for number in range(6):
        logged(str(number), delivery="sent")
        logged("other", target=WEB)
    Entry(context(), "slow", "type", API, WEB).write("attempt")
    eventually(lambda: ("slow", "no outcome") in printed())
    Entry(context(), "slow", "type", API, WEB).write("fail", "unconfirmed")
    eventually(lambda: len(printed()) >= 9)
    assert printed() == [
        ("earlier", "done"),
        *((str(number), "sent") for number in range(6)),
        ("slow", "no outcome"),
        ("slow", "failed: unconfirmed"),
    ]
    assert len(log.archives(here())) > 3
    follower.send_signal(signal.SIGINT)
    assert follower.wait(15) in (130, -signal.SIGINT)
    follower.stdout.close()


def test_a_forged_id_is_unknown(world):
    logged("a", text='"id":"forged"')
    done = world.surrogate("audit", "show", "forged", "--json")
    assert (done.code, done.error) == (1, "not-found")


def test_show_says_whether_the_transcript_has_the_message(world):
    def has(record_id):
        return world.ok("audit", "show", record_id)["in_transcript"]

    agent = world.agent()
    sent = world.ok("type", "--wait", "agent", "hello")["id"]
    shown = world.surrogate("audit", "show", sent).out
    assert all(part in shown for part in ("outside", "(agent)", "confirmed", "yes:", "hello"))
    staged = world.ok("type", "--stage", "agent", "later")["id"]
    refused = world.surrogate("--json", "type", "agent", "more").json["id"]
    assert (has(sent), has(staged), has(refused)) == (True, False, False)
    world.ok("clear", "agent")
    assert has(staged) is False
    agent.kill()
    assert has(sent) is True
    for transcript in world.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    assert "cannot tell" in world.surrogate("audit", "show", sent).out


def test_show_cannot_tell_for_an_agent_with_no_known_transcript(world):
    world.agent("agent", "--style", "boxed", program="boxed")
    sent = world.ok("type", "agent", "hello")["id"]
    assert world.ok("audit", "show", sent)["in_transcript"] is None


def test_an_answer_reads_as_its_label_and_the_command(world):
    world.agent()
    dialog = world.surrogate("--json", "type", "--wait", "agent", "MOCK:TOOL=marker").json["dialog"]
    world.ok("answer", "agent", "1", "--dialog", dialog["id"])
    assert world.surrogate("audit").out.endswith("answer [confirmed]  Yes: touch marker\n")
    assert world.ok("audit")["actions"][-1]["detail"] == "1"
