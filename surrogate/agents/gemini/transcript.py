"""Gemini CLI's transcripts, which it calls chats. They have no record for the end of a turn."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from surrogate.agents import transcript_events
from surrogate.agents.gemini import config
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.transcript_events import (
    ABORT,
    ASSISTANT,
    BEGIN,
    DECLINED,
    DROP,
    PLAN,
    REST,
    USER,
    Event,
    ToolCall,
    ToolResult,
    ToolStep,
    Usage,
)
from surrogate.system.json_io import Record, lines_of, parsed

_DENIED = "Reason: User denied execution."
_PROPOSES = "exit_plan_mode"
_OWN_NOTES = (
    *("<session_context>", "<state_snapshot>", "<hook_context>"),
    *("[System: You ", "System: Potential loop detected", "I ran the following shell command:"),
)
# Gemini CLI puts these into its model's mouth.
_OWN_REPLIES = (
    "[The previous response was interrupted before it completed.]",
    "Binary content received. Proceeding with analysis.",
)
_NAMED = re.compile(rb'{"id":"([\w-]+)"')
_BLOCKED = "Agent execution blocked: "
_BLOCKED_WITHIN = 3  # The warning of a blocked reply is among so many records before the retry.
_PROMPT_START = 20  # So many first characters of a prompt stay when a file is added to it.


def _files(agent: AgentProcess) -> Iterator[Path]:
    """The main conversations' chats. A subagent's lies one folder further down."""
    return config.home_of_process(agent).glob("tmp/*/chats/session-*.jsonl")


def _records(path: Path) -> Iterator[Record]:
    """The messages, last first, without the prompt by which a user's hook makes a turn go on."""
    messages, earlier = _last_versions(path), deque[Record]()
    while (record := earlier.popleft() if earlier else next(messages, None)) is not None:
        if "displayContent" in record and _replaces_prompt(record):
            earlier += islice(messages, _BLOCKED_WITHIN - len(earlier))
            if any(map(_warns_of_block, earlier)):
                continue
        yield record


def _replaces_prompt(record: Record) -> bool:
    """Whether the model got other words than the screen shows."""
    with suppress(AttributeError, KeyError, TypeError):
        shown = _text(record["displayContent"])[:_PROMPT_START]
        return record["type"] == "user" and not (shown and shown in _text(record["content"]))
    return False


def _warns_of_block(record: Record) -> bool:
    return record.get("type") == "warning" and str(record.get("content")).startswith(_BLOCKED)


def _last_versions(path: Path) -> Iterator[Record]:
    """The last version of each message, last first. Each change appends a message anew."""
    known, plans, is_before_patch = transcript_events.Recent(), set[str](), False
    for line in lines_of(path):
        # Half of the lines are of these two kinds, and are not worth parsing.
        if line.startswith(b'{"$set"'):
            is_before_patch = False
            continue
        if (named := _NAMED.match(line)) and named[1].decode() in known:
            continue
        if not (record := parsed(line)):
            continue
        if "$patch" in record or "$set" in record:
            is_before_patch = "$patch" in record
        # A compaction appends copies of the messages that it keeps, and then a patch.
        is_copy = is_before_patch and isinstance(record.get("content"), list)
        if not is_copy and known.is_new(str(record.get("id"))):
            if "toolCalls" in record:
                with suppress(AttributeError, KeyError, TypeError):
                    _add_plans(record, path, plans)
            yield record


def _add_plans(record: Record, path: Path, later: set[str]) -> None:
    """Give each call that proposes a plan its text. A file holds only that of its latest call."""
    for call in record.get("toolCalls", ()):
        if call["name"] != _PROPOSES:
            continue
        name = Path(call["args"]["plan_filename"]).name
        file = path.parents[1] / _id(path) / "plans" / name
        # Its user may have chosen another folder, which only a call that has ended names.
        if named := re.fullmatch(
            r"Requesting plan approval for: (/.*)", call.get("description", "")
        ):
            file = Path(named[1])
        call[PLAN] = "" if name in later else transcript_events.plan_in(file)
        later.add(name)


def _text(content: str | list[Record]) -> str:
    parts = [content] if isinstance(content, str) else (part.get("text", "") for part in content)
    return "".join(parts).strip()


def _events(record: Record) -> Iterator[Event]:
    kind, said = record["type"], _text(record["content"])
    if kind == "user" and said and not said.startswith(_OWN_NOTES):
        # A message joins a turn only beside the results of its calls, if its user has allowed that.
        is_steering = any("functionResponse" in part for part in record["content"])
        yield from [Event(USER, said)] if is_steering else [Event(BEGIN), Event(USER, said)]
    elif kind == "gemini" and said not in _OWN_REPLIES:
        calls = [
            transcript_events.tool_call(c["name"], c["args"]) for c in record.get("toolCalls", ())
        ]
        plans = [call.get(PLAN) for call in record.get("toolCalls", ())]
        yield from (Event(ASSISTANT, each) for each in (said, *plans) if each)
        yield from calls or [Event(REST)]
    elif kind == "error" and said.startswith("[API Error"):  # A slash command can fail too.
        yield transcript_events.failure(record, said)
    elif kind == "warning" and said.startswith("Agent execution"):
        yield Event(DROP)
    elif kind == "info" and said == "Request cancelled.":
        yield Event(ABORT)


def _tool_steps(record: Record) -> Iterator[ToolStep]:
    for call in record["toolCalls"]:
        given = transcript_events.by_name(call["args"])
        yield ToolCall(call["id"], call["name"], given, details={PLAN: call.get(PLAN)})
        if call["status"] not in ("scheduled", "validating", "awaiting_approval"):
            is_declined = call["status"] == "cancelled" and _DENIED in str(call.get("result"))
            yield ToolResult(call["id"], DECLINED if is_declined else "")


def _usage(record: Record) -> Iterator[Usage]:
    """Gemini's `input` includes what was cached, and its `output` leaves out the thoughts."""
    if tokens := record.get("tokens"):
        fresh = tokens["input"] - tokens["cached"] + tokens.get("tool", 0)
        output = tokens["output"] + tokens.get("thoughts", 0)
        yield Usage(record["id"], record.get("model", ""), fresh, output, tokens["cached"])


def _subagent_transcripts(path: Path, since: float) -> Iterator[Path]:
    """The chats of its subagents, and of theirs. All lie in a folder that is named for its id."""
    name = Path(_id(path)).name
    chats = (path.parent / name).glob("*.jsonl") if name else ()
    return (chat for chat in chats if transcript_events.file_version(chat)[0] >= since)


def _id(path: Path) -> str:
    """The conversation's id, from its first record. The file's name has only the start of it."""
    return str(transcript_events.first_record(path).get("sessionId", ""))


FORMAT = TranscriptFormat(
    _files,
    _records,
    _events,
    transcript_events.file_version,
    id=_id,
    tool_steps=_tool_steps,
    has_decisions=True,
    usage=_usage,
    uncounted=("compactions", "summaries", "routing", "checks", "web tools"),
    subagent_transcripts=_subagent_transcripts,
)
