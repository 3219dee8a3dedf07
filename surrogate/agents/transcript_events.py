"""The events that every transcript is translated into, and helpers for the agents' readers."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from surrogate.agents import limits
from surrogate.system.json_io import Record, parsed, records_backward

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
END, ABORT = "end", "abort"  # The turn was answered, or it was interrupted.
BEGIN = "begin"  # A turn begins, so the one before is over, though no record may tell of its end.
REJECT = "reject"  # The agent did not take the message before this event. The text says why.
DROP = "drop"  # The agent may have turned away a message that it did not record.
# The model has stopped, or has failed with this text. Either ends the turn unless more follows.
REST, FAIL = "rest", "fail"
RETRY = "retry"  # The agent will try again after a failure.
# These three tell of a subagent that works in the background, and their text is its id.
DELEGATE = "delegate"  # The subagent has been given a task.
REPORT = "report"  # It has stopped, and the agent goes on. With no id, none is left at work.
LEFT_REPORT = "left-report"  # It has stopped, but wakes nobody. Its words follow the id.
OF_SUBAGENTS = (DELEGATE, REPORT, LEFT_REPORT)

APPROVED, DECLINED = "Approved", "Declined"
# A plan that no tool proposes counts as a call of this one. One in a file is a detail of this name.
PLAN = "proposed_plan"

REPEATS_WITHIN = 1000  # An agent records a message or a request again within so many, if at all.


class Event(NamedTuple):
    kind: str
    text: str = ""
    cause: limits.Cause | None = None  # Each FAIL has this.


# Some agents record the same abort when they are hung up on or terminated in mid-turn.
ABORT_OR_DEATH = Event(ABORT, "or its agent has died")


class ToolCall(NamedTuple):
    """The model has called a tool."""

    id: str
    tool: str
    input: Mapping[str, Any]
    cwd: str = ""
    details: Mapping[str, Any] = {}  # This is what is known of its dialog.
    asked: bool = False  # The agent has told its hook that it asks about it.
    transcript: str = ""  # The hook says that this file records it.

    @property
    def command(self) -> str:
        """The command among its arguments, or ""."""
        return command_in(self.input)


class ToolResult(NamedTuple):
    """The call with this id is over: it ran, failed or was declined."""

    id: str
    # Few agents record these: APPROVED or DECLINED, and whether a person or a rule decided so.
    decision: str = ""
    by_user: bool | None = None


ToolStep = ToolCall | ToolResult


class Usage(NamedTuple):
    """The tokens of one request to a model. With no tokens, it only names the model in use."""

    id: str  # An agent may record a request more than once, and this tells it from any other.
    model: str  # If this is "", the model is the one that was last named before it.
    input: int  # This leaves out what was read from the cache or written to it.
    output: int  # This includes reasoning.
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # This part of `cache_write` is kept for an hour, and costs more.
    provider: str = ""  # The agent's name for who served the model, such as "openrouter".


class Recent:
    """Tells a repeated id from a new one, in memory that does not grow with the transcript."""

    def __init__(self) -> None:
        self._known, self._in_order = set[str](), deque[str]()

    def __contains__(self, id: str) -> bool:
        return id in self._known

    def is_new(self, id: str) -> bool:
        if id in self._known:
            return False
        self._known.add(id)
        self._in_order.append(id)
        if len(self._in_order) > REPEATS_WITHIN:
            self._known.remove(self._in_order.popleft())
        return True


def first_record(path: Path) -> Record:
    """A file's first record. It is empty if that cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return parsed(file.readline()) or {}
    return {}


def from_json_lines(path: Path) -> Iterator[Record]:
    """The records of a file, last first. A missing file has none."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        yield from records_backward(file)


def file_version(path: Path) -> tuple[float, int]:
    """When the file last changed, and its size. A missing file has zeros."""
    with suppress(FileNotFoundError):
        facts = path.stat()
        return facts.st_mtime, facts.st_size
    return 0.0, 0


def time_of(record: Record) -> float:
    """When a record was written. One that does not say counts as the latest."""
    try:
        return datetime.fromisoformat(str(record.get("timestamp"))).timestamp()
    except ValueError:
        return float("inf")


def failure(record: Record, words: str, **facts: Any) -> Event:
    """The FAIL that this record tells of. `facts` are the keywords of `limits.cause`."""
    return Event(FAIL, words, limits.cause(words, time_of(record), **facts))


def assistant_events(content: Any, call_type: str, arguments: str) -> Iterator[Event]:
    """The text and tool calls of a message. A call has this type, and this key for arguments."""
    if said := text_of(content):
        yield Event(ASSISTANT, said)
    for block in [] if isinstance(content, str) else content:
        if block["type"] == call_type:
            yield tool_call(block["name"], block[arguments])


def plan_in(path: Path) -> str:
    """The text of a plan's file, or "". The model can write there, so a link is not followed."""
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            return path.read_text(errors="replace").strip()
    return ""


def text_of(content: Any) -> str:
    """The text of a message, whose content is either a string or a list of typed blocks."""
    if isinstance(content, str):
        return content.strip()
    return "\n\n".join(b["text"] for b in content if b["type"].lower() == "text").strip()


def tool_call(name: str, arguments: Any) -> Event:
    """The tool's name, and its command or else its first argument, which is a path as a rule."""
    main = command_in(arguments) or next(iter(by_name(arguments).values()), "")
    return Event(TOOL, f"{name}: {main}")


def command_in(arguments: Any) -> str:
    """The command among a call's arguments, or ""."""
    named = by_name(arguments)
    return str(named.get("command") or named.get("cmd") or "")


def by_name(arguments: Any) -> Mapping[str, Any]:
    """A call's arguments by name. Some agents store them as JSON text, or as plain text."""
    if isinstance(arguments, str):
        return parsed(arguments.encode()) or {"": arguments}
    return {**arguments}
