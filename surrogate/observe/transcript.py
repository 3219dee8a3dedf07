"""An agent's own transcript: tying one to a session for certain, and reading it from the end."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from surrogate.agents import folders, records
from surrogate.agents.parts import TranscriptFormat
from surrogate.agents.records import Event
from surrogate.model import text
from surrogate.model.struct import Struct
from surrogate.observe.observation import Observation
from surrogate.store.memory import Message
from surrogate.system.jsonl import Record

CLOCK_SLACK = 5.0
TAIL_CHARS = 30  # This much of the end of the last message is looked for on the screen.


class Turn(Struct):
    finished: bool = False
    reply: str | None = None
    aborted: bool = False
    followed: bool = False  # Another turn has begun since.


class Transcript(Struct):
    format: str
    path: Path

    def newest_first(self, since: float = 0.0) -> Iterator[Event]:
        for record in _format(self.format).records(self.path):
            found = events(self.format, record)
            if found and since and _time_of(record.get("timestamp")) < since - CLOCK_SLACK:
                return
            yield from reversed(found)

    def turn_of(self, message: Message) -> Turn | None:
        """The turn that took up this message, or None if none has yet."""
        turn, later_input = Turn(), False
        for kind, said in self.newest_first(message["sent"]):
            if kind in (records.END, records.ABORT):
                turn = Turn(True, None, kind == records.ABORT, later_input)
            elif kind == records.ASSISTANT and turn.finished and turn.reply is None:
                turn = turn._replace(reply=said)
            elif kind == records.USER and text.carries(said, message["id"]):
                return turn
            later_input = later_input or kind == records.USER
        return None

    def last_reply(self) -> str | None:
        """The reply of the last turn, or None if that turn has none."""
        said = (e for e in self.newest_first() if e.kind in (records.ASSISTANT, records.USER))
        last = next(said, None)
        return last.text if last and last.kind == records.ASSISTANT else None

    def size(self) -> int:
        with suppress(FileNotFoundError):
            return self.path.stat().st_size
        return 0


def events(format: str, record: Record) -> list[Event]:
    translate = _format(format).events
    try:
        return list(translate(record))
    except (AttributeError, KeyError, TypeError):
        return []  # The record is of another type, or a newer agent has changed its shape.


def holding(format: str, agent: int, message: Message | None) -> Transcript | None:
    """The agent's transcript: the one that its state file names, or that has the message.

    Two agents can share a folder, so the newest file proves nothing.
    """
    if not format:
        return None
    if _format(format).knows_current:
        return next((Transcript(format, path) for path in _format(format).files(agent)), None)
    if not message or message["agent"] != agent:
        return None
    recent = (Transcript(format, path) for path in _written_since(format, agent, message["sent"]))
    return next((found for found in recent if found.turn_of(message)), None)


def on_show(seen: Observation, message: Message | None) -> Transcript | None:
    """The transcript of the conversation that the session shows now."""
    format = seen.profile.transcript if seen.profile else ""
    found = holding(format, seen.program.pid, message)
    if found is None or _format(format).knows_current:
        return found
    # A person may have begun another conversation since the message.
    newer = set(_written_since(format, seen.program.pid, found.path.stat().st_mtime)) - {found.path}
    last = next((event.text for event in found.newest_first() if event.text), "")
    shown = _letters(last)[-TAIL_CHARS:] in _letters("".join(seen.screen.rows))
    return found if shown or not newer else None


def _format(name: str) -> TranscriptFormat:
    format = folders.transcript_format(name)
    assert format, f"a profile names the transcript {name!r}, but that folder has no transcript.py"
    return format


def _written_since(format: str, agent: int, since: float) -> list[Path]:
    """The agent's transcripts that have changed since this time, newest first."""
    files = []
    for path in _format(format).files(agent):
        with suppress(FileNotFoundError):
            files.append((path.stat().st_mtime, path))
    return [path for changed, path in sorted(files, reverse=True) if changed >= since - 1]


def _time_of(stamp: object) -> float:
    try:
        return datetime.fromisoformat(str(stamp)).timestamp()
    except ValueError:
        return float("inf")


def _letters(said: str) -> str:
    return re.sub(r"[\W_]", "", said)
