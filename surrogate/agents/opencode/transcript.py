"""opencode's transcripts, which it calls sessions. They are rows of one SQLite database.

A transcript's path is the database's, with the session's id as one more part.
"""

import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from surrogate.agents import homes, transcript_events
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.transcript_events import (
    ABORT,
    ABORT_OR_DEATH,
    ASSISTANT,
    BEGIN,
    DELEGATE,
    PLAN,
    REPORT,
    REST,
    RETRY,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
    Usage,
)
from surrogate.system import processes
from surrogate.system.json_io import Record, lines_backward, parsed

RECENT = 50  # An agent's conversation is looked for among so many that were last used.
STARTS_WITHIN = 60.0  # A subagent whose model has not been asked by then has failed to start.

_DECLINED = (
    "The user rejected permission to use this specific tool call.",
    "The user dismissed this question",
)
_RAN_BY_HAND = "The following tool was executed by the user"
_LASTING = ("ProviderAuthError", "ContextOverflowError")
_PROPOSES = "plan_exit"
_NOT_ITS_SCHEMA = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_NOTADB)
_SESSIONS = "SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_updated DESC LIMIT ?"
_CHILDREN = "SELECT id, parent_id FROM session WHERE parent_id IS NOT NULL AND time_updated >= ?"
_SUBAGENTS = """
    WITH RECURSIVE theirs(id) AS (
        SELECT id FROM session WHERE parent_id = ?
        UNION SELECT session.id FROM session JOIN theirs ON session.parent_id = theirs.id
    )
    SELECT CAST(id AS TEXT) FROM theirs
    WHERE EXISTS (SELECT 1 FROM message WHERE session_id = theirs.id AND time_updated >= ?)
"""
_CREATED = "SELECT ifnull(time_created / 1000.0, 0) FROM session WHERE id = ?"
_PLAN_FILE = "SELECT time_created || '-' || slug || '.md' FROM session WHERE id = ?"
# SQLite lets any column hold any type, so these two queries convert what they give.
_MESSAGES = """
    SELECT message.id, message.time_created + 0,
        CAST(ifnull(message.data, '') AS BLOB), CAST(part.data AS BLOB)
    FROM message LEFT JOIN part ON part.message_id = message.id WHERE message.session_id = ?
    ORDER BY message.time_created DESC, message.id DESC, part.id
"""
# A turn changes only the last few messages, so the others need not be read.
_VERSION = """
    SELECT max(max(last.time_updated + 0, ifnull(part.time_updated + 0, 0))), count(*)
    FROM (SELECT * FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 8) AS last
    LEFT JOIN part ON part.message_id = last.id
"""


def _rows(database: Path, query: str, *values: object, strict: bool = False) -> Iterator[Any]:
    """Run a query. A database that is missing, or has another schema, gives no rows.

    Nor does one that is locked or cannot be read, unless `strict` makes that an OSError.
    """
    try:
        with closing(_connection(database)) as connection:
            yield from connection.execute(query, values)
    except sqlite3.Error as error:
        is_foreign = getattr(error, "sqlite_errorcode", None) in _NOT_ITS_SCHEMA
        if strict and not is_foreign and database.exists():
            raise OSError(f"{database}: {error}") from error


def _connection(database: Path) -> sqlite3.Connection:
    """A connection that has begun to read. The log's index comes and goes with opencode."""
    for pause in (0.001, 0.01, 0.1):
        connection = _opened(database)
        try:
            connection.execute("BEGIN").execute("PRAGMA schema_version")
            return connection
        except sqlite3.Error as error:
            connection.close()
            if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise
        time.sleep(pause)
    return _opened(database)


def _opened(database: Path) -> sqlite3.Connection:
    """Open the database in a way that never keeps opencode from it.

    A plain reader that comes first rebuilds the index of the write-ahead log, under a lock. An
    opencode that starts at that moment does not wait, but exits with "database is locked".
    """
    has_log = False
    with suppress(OSError):
        has_log = os.path.exists(f"{database}-shm") or os.path.getsize(f"{database}-wal") > 0
    how = "readonly_shm" if has_log else "immutable"  # With no log, nobody has it open.
    return sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro&{how}=1", uri=True)


def _databases(agent: AgentProcess, strict: bool = False) -> Iterable[Path]:
    folder = homes.of_process(agent, "XDG_DATA_HOME", ".local/share") / "opencode"
    if chosen := homes.variables(agent).get("OPENCODE_DB"):
        return [folder / chosen]
    pattern = "opencode*.db"  # A build that is no release has its channel's name in there.
    return homes.strict_glob(folder, pattern) if strict else folder.glob(pattern)


def _files(agent: AgentProcess) -> Iterator[Path]:
    for database in _databases(agent):
        yield from (database / name for (name,) in _rows(database, _SESSIONS, RECENT))


def _version(path: Path, strict: bool = False) -> tuple[float, int]:
    changed_ms, count = next(_rows(path.parent, _VERSION, path.name, strict=strict), (0, 0))
    return (changed_ms or 0) / 1000, count


def _records(path: Path) -> Iterator[Record]:
    """The messages, newest first. One that was queued in a turn that then stopped is `dropped`.

    A reply has the time of its start. So one that ends a turn gets a second record, for its `end`.
    """
    later: list[Record] = []
    is_last = True  # The model was not asked again, unless for a later message.
    for record in _messages(path):
        if record.get("role") == "user":
            later.append(record)
            is_last = True
            continue
        stopped = _time(record, "completed") if later and _has_stopped_turn(record) else 0
        yield from ({**each, "dropped": 0 < _time(each, "created") <= stopped} for each in later)
        if record.get("error") or (_time(record, "completed") and _ends_turn(record, is_last)):
            ended = _timestamp(_time(record, "completed")) or record["timestamp"]
            yield {"end": record, "parts": [], "timestamp": ended}
        yield record
        later, is_last = [], False
    yield from later


def _time(record: Record, name: str) -> float:
    value = homes.as_table(record, "time").get(name)
    return value if isinstance(value, int | float) else 0


def _timestamp(milliseconds: float | None) -> str | None:
    with suppress(OSError, OverflowError, ValueError):
        return (
            datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat() if milliseconds else None
        )
    return None


def _ends_turn(reply: Record, is_last: bool) -> bool:
    """Whether a whole reply ends a turn. Its user can have a turn go on after a declined call."""
    has_calls = any(part.get("type") == "tool" for part in reply["parts"])
    return not has_calls or (is_last and _has_stopped_turn(reply))


def _has_stopped_turn(reply: Record) -> bool:
    """Whether the reply failed or was cancelled, or one of its calls was declined."""
    errors = (homes.as_table(part, "state").get("error") for part in reply["parts"])
    return bool(reply.get("error")) or any(error in _DECLINED for error in errors)


def _messages(path: Path, strict: bool = False) -> Iterator[Record]:
    rows, has_plan = _rows(path.parent, _MESSAGES, path.name, strict=strict), False
    for (name, created, message), joined in groupby(rows, lambda row: row[:3]):
        parts = [part for *_, data in joined if data and (part := parsed(data))]
        record = parsed(message) or {}
        record.update(id=name, parts=parts, timestamp=_timestamp(created))
        # The plan's file holds only the text of the latest call that proposes it.
        if not has_plan and (has_plan := any(part.get("tool") == _PROPOSES for part in parts)):
            record["plan"] = _plan(path, str(homes.as_table(record, "path").get("root", "/")))
        yield record


def _plan(path: Path, checkout: str) -> str:
    """The session's plan. Its file is in the checkout or, outside of one, beside the database."""
    (name,) = next(_rows(path.parent, _PLAN_FILE, path.name), ("",))
    folder = path.parents[1] if checkout == "/" else Path(checkout, ".opencode")
    return transcript_events.plan_in(folder / "plans" / str(name))


def _events(record: Record) -> Iterator[Event]:
    if "end" in record:
        yield _end_of(record)
        return
    parts = [part for part in record["parts"] if not part.get("synthetic")]
    said = transcript_events.text_of(parts)
    if record["role"] == "user":
        notes = (part.get("text", "") for part in record["parts"] if part.get("synthetic"))
        reports = (re.match(r'<task id="(\w+)" state="(?!running)', note) for note in notes)
        yield from (Event(REPORT, report[1]) for report in reports if report)
        yield from [Event(BEGIN)] if any(map(_is_command, record["parts"])) else []
        yield from [Event(USER, said)] if said else []
        yield from [Event(ABORT)] if said and record.get("dropped") else []
        return
    tools = [part for part in parts if part["type"] == "tool"]
    if not record.get("summary"):  # A compaction's summary is no reply.
        # The model is at work, though it may have stopped before, as for a compaction.
        yield from [] if "completed" in record["time"] else [Event(RETRY)]
        yield from [Event(ASSISTANT, said)] if said else []
        yield from [Event(ASSISTANT, record["plan"])] if record.get("plan") else []
        for tool in tools:
            yield transcript_events.tool_call(tool["tool"], tool["state"]["input"])
    for facts in (tool["state"].get("metadata") or {} for tool in tools if tool["tool"] == "task"):
        yield from [Event(DELEGATE, facts["sessionId"])] if facts.get("background") else []


def _is_command(part: Record) -> bool:
    """Whether a person has run a shell command or a compaction, which is no part of a turn."""
    is_shell = part.get("synthetic") and part.get("text") == _RAN_BY_HAND
    return bool(is_shell) or (part["type"] == "compaction" and not part.get("auto"))


def _end_of(record: Record) -> Event:
    reply = record["end"]
    if not (error := reply.get("error")):
        return Event(ABORT if _has_stopped_turn(reply) else REST)
    if error["name"] == "MessageAbortedError":
        return ABORT_OR_DEATH
    facts = error.get("data", {})
    wait = str(homes.as_table(facts, "responseHeaders").get("retry-after"))
    return transcript_events.failure(
        record,
        facts.get("message") or error["name"],
        status=facts.get("statusCode"),
        reset=transcript_events.time_of(record) + float(wait) if wait.isdecimal() else None,
        is_passing=False if error["name"] in _LASTING else facts.get("isRetryable") or None,
    )


def _usage(record: Record) -> Iterator[Usage]:
    """Each request ends in a part of its own. Its `output` leaves out the reasoning."""
    for number, part in enumerate(record["parts"]):
        if part["type"] == "step-finish":
            tokens = part["tokens"]
            yield Usage(
                f"{record['id']}/{number}",
                record["modelID"],
                tokens["input"],
                tokens["output"] + tokens["reasoning"],
                tokens["cache"]["read"],
                tokens["cache"]["write"],
                provider=record["providerID"],
            )


def _subagent_transcripts(path: Path, since: float) -> list[Path]:
    return [
        path.parent / name for (name,) in _rows(path.parent, _SUBAGENTS, path.name, since * 1e3)
    ]


def _was_cancelled(path: Path, at: float) -> bool:
    """Whether its log has a cancel of the reply that was aborted then. A death logs none."""
    starts = (transcript_events.time_of(each) for each in _messages(path) if each.get("error"))
    began = next((start for start in starts if start <= at), at)
    wanted = f" message=cancel session.id={path.name}".encode()
    with suppress(OSError), (path.parents[1] / "log/opencode.log").open("rb") as file:
        for line in lines_backward(file):
            stamp = line.partition(b" ")[0].removeprefix(b"timestamp=").decode(errors="replace")
            if (logged := transcript_events.time_of({"timestamp": stamp})) < began:
                break
            if logged <= at and line.endswith(wanted):
                return True
    return False


def _forked(path: Path) -> float:
    """When the session was made. Only the copies in a fork are older than that."""
    return float(next(_rows(path.parent, _CREATED, path.name), (0,))[0])


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    for part in record["parts"]:
        if part["type"] == "tool":
            given = transcript_events.by_name(part["state"]["input"])
            yield ToolCall(part["callID"], part["tool"], given, details={PLAN: record.get("plan")})
            if part["state"]["status"] not in ("pending", "running"):
                yield ToolResult(part["callID"])


def _delegating(pid: int) -> Iterator[Path]:
    """The sessions that have a subagent at work. Each subagent has a session of its own.

    One that an earlier process left records no end, so only those used since the start count.
    """
    started_ms = processes.started(pid) * 1000
    for database in _databases(pid, strict=True):
        children = _rows(database, _CHILDREN, started_ms, strict=True)
        yield from (database / parent for name, parent in children if _is_at_work(database / name))


def _is_at_work(subagent: Path) -> bool:
    """Whether a subagent works. Its model's last message is completed once it has stopped."""
    last = next(_messages(subagent, strict=True), {})
    if last.get("role") == "assistant":
        return "completed" not in (last.get("time") or {})
    return time.time() - _version(subagent, strict=True)[0] < STARTS_WITHIN


FORMAT = TranscriptFormat(
    _files,
    _records,
    _events,
    _version,
    delegating=_delegating,
    tool_steps=_tool_steps,
    usage=_usage,
    uncounted=("titles",),
    forked=_forked,
    was_cancelled=_was_cancelled,
    subagent_transcripts=_subagent_transcripts,
)
