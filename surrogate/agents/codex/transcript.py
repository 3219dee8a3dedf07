"""Codex's transcripts, which it calls rollouts. Each thread has one, and so has each subagent.

Once Codex has ended its own turn, it looks idle, and no report of a subagent makes it go on. So
only the subagent's rollout tells when it has stopped, and what it found.
"""

import glob
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.agents import homes, transcript_events
from surrogate.agents.codex import config
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.transcript_events import (
    ABORT,
    APPROVED,
    ASSISTANT,
    BEGIN,
    DELEGATE,
    DROP,
    END,
    LEFT_REPORT,
    PLAN,
    REPORT,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
    Usage,
)
from surrogate.system import locks, processes
from surrogate.system.json_io import Record, lines_of, parsed, records_in

LOCK_SLACK = 1.0  # A file's time and a record's time may disagree by this many seconds.

_ROLLOUTS = "*/*/*/rollout-*.jsonl"  # The folders are the year, the month and the day.
_LOCKS = "thread-writer-locks"
_HAS_BEGUN = r"Chunk ID: .*\nWall time: .*\nProcess (running|exited)"
_BULK = (
    rb'{"timestamp":"[^"]*",(?:"ordinal":\d+,)?"type":"(?:world_state|compacted|response_item",'
    rb'"payload":{"type":"(?:message|reasoning|\w+_output)|event_msg","payload":{"type":"'
    rb'item_completed",(?:"\w+":"[^"]*",)*"item":{"type":"(?:Command|Reasoning))'
)
_REQUEST = "token_usage_record"
_BEGINS, _ENDS = "task_started", ("task_complete", "turn_aborted")
_USAGE_LIMIT = "usage_limit_exceeded"  # This is also its name for having no credit left.
# Its names for the kinds of failure. Of the others, only the status or the words can tell.
_IS_PASSING = dict.fromkeys(("server_overloaded", "internal_server_error"), True)
_IS_PASSING |= dict.fromkeys(("http_connection_failed", "response_stream_connection_failed"), True)
_IS_PASSING |= dict.fromkeys(("context_window_exceeded", "unauthorized", "cyber_policy"), False)


def _files(agent: AgentProcess) -> Iterator[Path]:
    return config.home_of_process(agent).glob(f"sessions/{_ROLLOUTS}")


def _records(path: Path) -> Iterator[Record]:
    return _with_resets(transcript_events.from_json_lines(path))


def _with_resets(records: Iterator[Record]) -> Iterator[Record]:
    """Give a failure at a usage limit its `reset`, which the record just before it has."""
    for record in records:
        error = _payload(record).get("error")
        if not (isinstance(error, dict) and error.get("codex_error_info") == _USAGE_LIMIT):
            yield record
            continue
        before = next(records, {})
        with suppress(TypeError, KeyError, ValueError):
            windows = (before["payload"]["rate_limits"][name] for name in ("primary", "secondary"))
            record["reset"] = max(w["resets_at"] for w in windows if w and w["used_percent"] >= 100)
        yield from filter(None, (record, before))


def _outline(path: Path) -> Iterator[Record]:
    """The records, less the tools' outputs and the copies of messages. No person decides in any."""
    is_bulk = re.compile(_BULK).match
    has_requests = any(records_in(path, f'"type":"{_REQUEST}"'.encode()))
    kept = filter(None, (parsed(line) for line in lines_of(path) if not is_bulk(line)))
    for record in _with_resets(kept):
        if _payload(record).get("type") != "token_count":
            yield record
        elif not has_requests and (counts := homes.as_table(record, "payload", "info")):
            # An older Codex has only this. It repeats it, so the sum so far tells requests apart.
            name, usage = str(counts.get("total_token_usage")), counts.get("last_token_usage")
            yield {**record, "type": _REQUEST, "payload": {"response_id": name, "usage": usage}}


def _failure(record: Record, error: Record) -> Event:
    """A kind of failure is a name, or an object with the status under that name."""
    info = error.get("codex_error_info")
    name = next(iter(info), "") if isinstance(info, dict) else str(info)
    status = homes.as_table(error, "codex_error_info", name).get("http_status_code")
    # A workspace that is out of credit has its windows too, but its words name no time.
    reset = record.get("reset") if "try again" in error["message"].lower() else None
    return transcript_events.failure(
        record, error["message"], status=status, reset=reset, is_passing=_IS_PASSING.get(name)
    )


def _events(record: Record) -> Iterator[Event]:
    payload = record["payload"]
    kind = payload["type"]
    if record["type"] == "response_item" and kind in ("function_call", "custom_tool_call"):
        arguments = payload.get("arguments") or payload.get("input")
        yield transcript_events.tool_call(payload["name"], arguments)
    elif record["type"] != "event_msg":
        return
    elif kind == _BEGINS:
        yield Event(BEGIN)
    elif kind == "task_complete" and payload.get("error"):
        yield _failure(record, payload["error"])
        yield Event(END)
    elif kind in _ENDS:
        if kind == "task_complete" and not payload.get("last_agent_message"):
            yield Event(DROP)
        yield Event(END if kind == "task_complete" else ABORT)
    elif kind in ("user_message", "agent_message"):  # The legacy history mode writes these.
        yield Event(USER if kind == "user_message" else ASSISTANT, payload["message"].strip())
    elif kind == "item_completed" and payload["item"].get("tool") == "close_agent":
        yield from (Event(REPORT, str(each)) for each in payload["item"]["receiver_thread_ids"])
    elif kind == "item_completed" and payload["item"]["type"] == "Plan":
        yield Event(ASSISTANT, payload["item"]["text"].strip())
    elif kind == "item_completed":
        role = {"UserMessage": USER, "AgentMessage": ASSISTANT}[payload["item"]["type"]]
        yield Event(role, transcript_events.text_of(payload["item"]["content"]))


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    payload = record["payload"]
    kind = payload["type"]
    if kind in ("function_call", "custom_tool_call"):
        given = transcript_events.by_name(payload.get("arguments") or payload["input"])
        space = payload.get("namespace") or ""  # Its hook has an MCP tool under its server's name.
        server = f"{space.removesuffix('__')}__" if space.startswith("mcp__") else ""
        yield ToolCall(payload["call_id"], server + payload["name"], given)
    elif kind in ("function_call_output", "custom_tool_call_output"):
        # Its hook hears of no result while a command goes on in the background.
        has_begun = re.match(_HAS_BEGUN, str(payload.get("output")))
        yield ToolResult(payload["call_id"], APPROVED if has_begun else "")
    elif kind == "item_completed":  # This comes sooner, since outputs wait for earlier calls.
        yield ToolResult(payload["item"]["id"])


def _proposals(path: Path) -> Iterator[ToolCall]:
    """The plan of the last turn. At its end, Codex asks whether to implement it."""
    for payload in map(_payload, transcript_events.from_json_lines(path)):
        item = payload.get("item")
        if isinstance(item, dict) and item.get("type") == "Plan":
            yield ToolCall(str(item.get("id")), PLAN, {"plan": item.get("text")})
            return
        if payload.get("type") == _BEGINS:
            return


def _thread_of(path: Path) -> str:
    """The thread's id. The name ends in this UUID, which has five parts."""
    return "-".join(path.stem.split("-")[-5:])


def _session_meta(path: Path) -> Record:
    """What the first record says of the thread."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return _payload(parsed(file.readline()) or {})
    return {}


def _payload(record: Record) -> Record:
    found = record.get("payload")
    return found if isinstance(found, dict) else {}


def _delegating(pid: int) -> Iterator[Path]:
    """The rollouts of the threads for which a subagent is at work."""
    folder = config.home_of_process(pid)
    lock_folder = folder / _LOCKS
    paths = {_thread_of(path): path for path in homes.strict_glob(folder / "sessions", _ROLLOUTS)}
    loaded = [lock for lock in homes.strict_glob(lock_folder, "*.lock") if lock.stem in paths]
    if lock_folder.is_dir():
        held = {lock: _session_meta(paths[lock.stem]) for lock in loaded if _is_held(lock)}
        served = [
            about
            for lock, about in held.items()
            if _served_by(about) and _is_in_holders_turn(paths[lock.stem], lock)
        ]
    else:  # Without locks, only a subagent that an earlier process left can be ruled out.
        started = processes.started(pid)
        recent = (
            path for path in paths.values() if transcript_events.file_version(path)[0] >= started
        )
        served = [_session_meta(path) for path in recent if _turn_began(path) is not None]
    yield from (paths[thread] for each in served for thread in _served_by(each) if thread in paths)


def _subagent_events(path: Path, since: float) -> Iterator[tuple[float, Event]]:
    """When the subagents of this rollout's thread began and ended their turns, from `since` on."""
    for other in _subagent_transcripts(path, since):
        thread = _thread_of(other)
        for mark in _turn_marks(other):
            if (at := transcript_events.time_of(mark)) < since:
                break
            payload = _payload(mark)
            if payload["type"] == _BEGINS:
                yield at, Event(DELEGATE, thread)
            else:
                yield at, Event(LEFT_REPORT, f"{thread} {_report(payload)}")


def _subagent_transcripts(path: Path, since: float) -> Iterator[Path]:
    served = _thread_of(path)
    for other in path.parents[4].glob(f"sessions/{_ROLLOUTS}"):
        is_recent = transcript_events.file_version(other)[0] >= since - LOCK_SLACK
        if is_recent and served in _served_by(_session_meta(other)):
            yield other


def _goes_on(path: Path, begun_by: float) -> bool:
    home, thread = path.parents[4], _thread_of(path)
    for lock in filter(_is_held, home.glob(f"{_LOCKS}/*.lock")):
        for other in home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(lock.stem)}.jsonl"):
            is_its = other == path or thread in _served_by(_session_meta(other))
            if is_its and _is_in_holders_turn(other, lock, begun_by):
                return True
    return False


def _usage(record: Record) -> Iterator[Usage]:
    """Each request has a record of its own, also one that compacts."""
    if record["type"] == _REQUEST:
        payload = record["payload"]
        usage = payload["usage"]
        read, written = usage["cached_input_tokens"], usage.get("cache_write_input_tokens", 0)
        fresh = usage["input_tokens"] - read - written
        name = payload.get("response_id") or record["timestamp"]
        yield Usage(name, payload.get("model", ""), fresh, usage["output_tokens"], read, written)
    elif record["type"] == "turn_context":
        yield Usage("", record["payload"]["model"], 0, 0)


def _report(end: Record) -> str:
    if isinstance(error := end.get("error"), dict):
        return f"Its subagent failed: {error.get('message')}"
    if end["type"] == "turn_aborted":
        return "Its subagent was stopped."
    return f"Its subagent reported: {end.get('last_agent_message') or 'nothing'}"


def _served_by(about: Record) -> list[str]:
    """The thread that started this one, and the one that a person sees. A main thread has none."""
    parent = about.get("parent_thread_id")
    return [str(parent), str(about.get("session_id"))] if parent else []


def _turn_marks(path: Path) -> Iterator[Record]:
    return (each for each in _outline(path) if _payload(each).get("type") in (_BEGINS, *_ENDS))


def _turn_began(path: Path) -> float | None:
    """When the thread's open turn began, or None if its last turn has ended.

    A thread with no turn yet is about to begin its first.
    """
    last = next(_turn_marks(path), None)
    if last is None:
        return transcript_events.file_version(path)[0]
    return transcript_events.time_of(last) if _payload(last)["type"] == _BEGINS else None


def _is_held(lock: Path) -> bool:
    with suppress(FileNotFoundError), lock.open("rb") as file:
        return not locks.acquire(file.fileno(), shared=True)
    return False


def _is_in_holders_turn(path: Path, lock: Path, begun_by: float = math.inf) -> bool:
    """Whether the thread is in a turn that was begun by the process that holds its lock.

    A daemon that is killed records no end. It loses its lock, and the next makes a new one.
    """
    began = _turn_began(path)
    locked = transcript_events.file_version(lock)[0]
    return began is not None and began <= begun_by and 0 < locked < began + LOCK_SLACK


FORMAT = TranscriptFormat(
    _files,
    _records,
    _events,
    transcript_events.file_version,
    id=_thread_of,
    delegating=_delegating,
    subagent_events=_subagent_events,
    tool_steps=_tool_steps,
    has_decisions=True,
    proposals=_proposals,
    outline=_outline,
    goes_on=_goes_on,
    usage=_usage,
    uncounted=("titles",),
    subagent_transcripts=_subagent_transcripts,
)
