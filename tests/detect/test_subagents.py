"""A turn with a subagent at work is not over. The records have the real agents' shapes."""

import fcntl
import json
import os
import time
from datetime import UTC, datetime

import pytest
from support.captures import captured, read, stored
from support.stream import Events
from support.world import eventually

from surrogate.agents.codex import transcript
from surrogate.agents.opencode import transcript as opencode
from surrogate.detect import agent, unsaved_work
from surrogate.detect.agent import TurnObserver, TurnState
from surrogate.detect.transcript import Transcript
from surrogate.model.states import Status
from surrogate.system import processes

LAUNCHED = {"status": "async_launched", "agentId": "a1"}


def lines(records):
    def now():
        return datetime.now(UTC).isoformat()

    return "".join(json.dumps({"timestamp": now(), **record}) + "\n" for record in records)


def user(text):
    return {"type": "user", "message": {"content": text}}


def tool_result(result):
    return {**user([{"type": "tool_result", "tool_use_id": "t"}]), "toolUseResult": result}


def report(task):
    return user(f"<task-notification>\n<task-id>{task}</task-id>\n</task-notification>")


def answer(text, pending=0):
    """Claude Code's last words in a turn, and its end with so many subagents yet to report."""
    counts = {"pendingBackgroundAgentCount": pending} if pending else {}
    end = {"type": "system", "subtype": "turn_duration", **counts}
    return [{"type": "assistant", "message": {"content": text}}, end]


def test_waits_and_events_give_the_reply_after_the_report(host):
    host.agent()
    events, go_on = Events(host), host.home / "go-on"
    os.mkfifo(go_on)
    # The fake agent stays busy until the test lets it go on, as Claude Code does for a subagent.
    text = f"MOCK:RUN={f'read line < {go_on}'.encode().hex()} MOCK:SAY=Reported"
    waiting = host.spawn("surrogate", "--json", "type", "--wait", "agent", text)
    events.until("turn-started")
    (file,) = host.home.glob(".claude/projects/*/*.jsonl")
    with file.open("a") as records:
        records.write(lines([tool_result(LAUNCHED), *answer("I will report back", pending=1)]))
        records.write(lines([user("What time is it?"), *answer("Noon", pending=1)]))
    eventually(lambda: host.ok("read", "agent", "--conversation")["text"].endswith("Noon"))
    with file.open("a") as records:
        records.write(lines([report("a1")]))
    go_on.write_text("\n")
    result = json.loads(waiting.communicate(timeout=30)[0])
    assert (result["reply"], result["interrupted"]) == ("Reported", False)
    events.until("turn-ended", 2)
    ended = {e["id"]: e["reply"] for e in events.all() if e["event"] == "turn-ended"}
    assert ended == {None: "Noon", result["id"]: "Reported"}
    assert events.kinds().count("turn-started") == 2


@pytest.mark.parametrize(
    ("records", "reply", "awaits_report"),
    [
        ([tool_result(LAUNCHED), *answer("Later", 1)], "Later", True),
        ([tool_result({"resumedAgentId": "a1"}), *answer("Later", 1)], "Later", True),
        ([tool_result({"background": True, "agentId": "a1"}), *answer("Later", 1)], "Later", True),
        ([tool_result(LAUNCHED), *answer("Later", 1), report("a1"), *answer("Now")], "Now", False),
        # Another subagent's report, or the end of a command, is not the one that it awaits.
        (
            [tool_result(LAUNCHED), *answer("Later", 2), report("b2"), *answer("Other", 1)],
            "Later",
            True,
        ),
        ([tool_result({"backgroundTaskId": "b2"}), *answer("Serving")], "Serving", False),
        (
            [*answer("An earlier turn's subagent works", 1)],
            "An earlier turn's subagent works",
            False,
        ),
        ([tool_result(LAUNCHED), *answer("None is left")], "None is left", False),
    ],
)
def test_claude_code_awaits_only_the_subagents_of_this_turn(
    tmp_path, records, reply, awaits_report
):
    (path := tmp_path / "t.jsonl").write_text(lines([user("[SURROGATE from=a id=1] go"), *records]))
    turn = Transcript("claude", path).turn_of({"id": "1", "agent": 0, "sent": 0.0})
    assert (turn.finished, turn.reply, turn.awaits_report) == (True, reply, awaits_report)


CALL = {"type": "function_call", "name": "spawn_agent", "arguments": "{}"}
STARTED = {"type": "task_started"}
SAID = {"type": "user_message", "message": "go"}
LATER = {"type": "agent_message", "message": "I will report back"}
ENDED = {"type": "task_complete", "last_agent_message": "Found it."}


class Codex:
    """A home in which the main thread has started a subagent and ended its own turn."""

    def __init__(self, home):
        self.home = home / ".codex"
        self.write("main", STARTED, SAID, CALL)

    def path(self, thread):
        return self.home / f"sessions/2026/12/31/rollout-0-0-0-0-{thread}.jsonl"

    def write(self, thread, *events, serves=None):
        path, records = self.path(thread), []
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            parent = serves and f"0-0-0-0-{serves}"
            about = {"session_id": parent, "parent_thread_id": parent}
            records = [{"type": "session_meta", "payload": about}]
        records += [
            {"type": "response_item" if event is CALL else "event_msg", "payload": event}
            for event in events
        ]
        with path.open("a") as file:
            file.write(lines(records))

    def delegate(self, *events, serves="main"):
        self.write("child", *events, serves=serves)
        self.write("main", LATER, ENDED)

    def lock(self):
        path = self.home / "thread-writer-locks/0-0-0-0-child.lock"
        path.parent.mkdir(exist_ok=True)
        fcntl.flock(file := path.open("w"), fcntl.LOCK_EX)
        return file

    def turn(self):
        return Transcript("codex", self.path("main")).last_turn()

    def look(self):
        screen = captured("codex/finished")
        screen.rows[:2] = ["go", "I will report back"]
        return read(screen, "codex")


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "environment", lambda pid: {"HOME": str(tmp_path)})
    monkeypatch.setattr(processes, "started", lambda pid: 0.0)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("events", "serves", "expected"),
    [
        ([], "main", Status.RUNNING),
        ([STARTED], "main", Status.RUNNING),
        ([STARTED, ENDED, STARTED], "main", Status.RUNNING),
        ([STARTED, ENDED], "main", Status.IDLE),
        ([STARTED, {"type": "turn_aborted"}], "main", Status.IDLE),
        ([STARTED], "another", Status.IDLE),
    ],
)
def test_codex_runs_while_its_own_subagent_does(home, events, serves, expected):
    codex = Codex(home)
    with codex.lock():
        codex.delegate(*events, serves=serves)
        seen = codex.look()
        assert seen.status == expected
        assert (TurnObserver().state(seen, {}) == TurnState.OVER) == (expected == Status.IDLE)


def test_a_subagent_may_be_that_of_a_codex_whose_conversation_is_unknown(home):
    codex = Codex(home)
    with codex.lock():
        codex.delegate(STARTED)
        assert_is_unknown(read(captured("codex/finished"), "codex"), codex.path("main"))
        assert read(captured("codex/idle-empty"), "codex").status == Status.IDLE


def test_a_subagent_of_a_daemon_that_has_died_is_not_at_work(home):
    codex = Codex(home)
    with codex.lock():
        codex.delegate(STARTED)
    assert codex.look().status == Status.IDLE and codex.turn().is_cut_short
    with codex.lock() as of_next_daemon:
        later = time.time() + 2 * transcript.LOCK_SLACK
        os.utime(of_next_daemon.name, (later, later))
        assert codex.look().status == Status.IDLE


def test_without_locks_a_subagent_of_an_earlier_process_does_not_count(home, monkeypatch):
    codex = Codex(home)
    codex.delegate(STARTED)
    assert codex.look().status == Status.RUNNING
    monkeypatch.setattr(processes, "started", lambda pid: time.time() + 1)
    assert codex.look().status == Status.IDLE


def test_a_report_that_codex_leaves_unread_ends_its_reply(home):
    codex = Codex(home)
    codex.delegate(STARTED)
    assert codex.turn().awaits_report
    codex.write("child", ENDED)
    turn = codex.turn()
    assert turn.reply == "I will report back\n\nIts subagent reported: Found it."
    assert turn.finished and not turn.awaits_report


def test_a_report_that_codex_has_read_is_no_part_of_its_reply(home):
    codex = Codex(home)
    codex.delegate(STARTED, ENDED)
    assert (codex.turn().reply, codex.turn().awaits_report) == ("I will report back", False)


@pytest.mark.parametrize(
    ("last", "seconds_ago", "is_at_work"),
    [
        ({"role": "assistant", "time": {}}, 3600, True),
        ({"role": "assistant", "time": {"completed": 1}}, 0, False),
        ({"role": "user", "time": {}}, 0, True),
        ({"role": "user", "time": {}}, 3600, False),
    ],
)
def test_opencodes_subagent_works_until_its_model_stops(home, last, seconds_ago, is_at_work):
    at = int((time.time() - seconds_ago) * 1000)
    times = {"time_created": at, "time_updated": at}
    rows = [
        {"table": "session", "id": "main", "parent_id": None, **times},
        {"table": "session", "id": "child", "parent_id": "main", **times},
        {"table": "message", "id": "m", "session_id": "child", "data": last, **times},
        {"table": "part", "id": "p", "message_id": "m", "data": {"type": "step-start"}, **times},
    ]
    main = stored(home, "opencode", rows)
    assert [*opencode.FORMAT.delegating(0)] == [main.path] * is_at_work


def make_unreadable(path):
    """A link to itself cannot be opened or listed, even by root."""
    path.rename(path.with_name("aside"))
    path.symlink_to(path.name)


def assert_is_unknown(seen, path):
    assert seen.status == Status.UNKNOWN and path.name in seen.status_rule
    assert TurnObserver().state(seen, {}) == TurnState.UNCLEAR
    assert agent.has_subagent_at_work(seen) is None
    assert unsaved_work.why_in_use(seen, []) == "it is unknown"


@pytest.mark.parametrize(
    "name",
    [
        "sessions/2026/12/31/rollout-0-0-0-0-child.jsonl",
        "sessions/2026/12",
        "thread-writer-locks/0-0-0-0-child.lock",
        "thread-writer-locks",
    ],
)
def test_a_record_of_codex_that_cannot_be_read_may_hide_a_subagent(home, name):
    codex = Codex(home)
    with codex.lock():
        codex.delegate(STARTED)
        make_unreadable(path := codex.home / name)
        assert_is_unknown(codex.look(), path)
        path.unlink()
        path.with_name("aside").rename(home / "gone")
        codex.path("child").unlink(missing_ok=True)
        assert codex.look().status == Status.IDLE


def test_an_unreadable_rollout_that_no_process_runs_holds_nothing_up(home):
    codex = Codex(home)
    with codex.lock():
        codex.delegate(STARTED)
    make_unreadable(codex.path("child"))
    assert codex.look().status == Status.IDLE


@pytest.mark.parametrize(
    ("name", "screen", "file"),
    [
        ("claude", "claude/finished", ".claude/sessions/0.json"),
        ("opencode", "opencode/finished", ".local/share/opencode/opencode.db"),
    ],
)
def test_records_that_cannot_be_read_differ_from_missing_ones(home, name, screen, file):
    assert read(captured(screen), name).status == Status.IDLE
    (path := home / file).mkdir(parents=True)
    assert_is_unknown(read(captured(screen), name), path)


@pytest.mark.parametrize("content", ["", '{"status": "bu', "[]"])
def test_a_state_file_of_claude_code_that_is_damaged_may_hide_work(home, content):
    (path := home / ".claude/sessions/0.json").parent.mkdir(parents=True)
    path.write_text(content)
    assert_is_unknown(read(captured("claude/finished"), "claude"), path)


def test_a_message_waits_while_the_records_cannot_be_read(world):
    rule, keys = "─" * 40, world.home / "keys"
    draw_box = rf"stty raw -echo; printf '{rule}\r\n\r\n{rule}\033[2;1H'"
    world.start("agent", str(world.script("opencode", f"{draw_box}; cat > {keys}; true")))
    eventually(lambda: keys.exists() and world.ok("explain", "agent")["status"] == "idle")
    (database := world.home / ".local/share/opencode/opencode.db").mkdir(parents=True)
    result = world.ok("type", "agent", "hello")
    assert (result["delivery"], result["waits_for"]) == ("queued", "turn")
    assert str(database) in world.ok("explain", "agent")["status_rule"]
    assert not keys.read_text()
    database.rmdir()
    eventually(lambda: "hello" in keys.read_text())
