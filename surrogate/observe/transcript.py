"""One conversation's transcript, read from its end so that its length does not matter."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from surrogate.agents import folders, transcript_events
from surrogate.agents.parts import TranscriptFormat
from surrogate.agents.transcript_events import Event
from surrogate.model import sign_in_links, text
from surrogate.observe import turns
from surrogate.observe.turns import Turn
from surrogate.store.session_state import Message
from surrogate.system.json_io import Record

CLOCK_SLACK = 5.0

Timed = tuple[float, Event]


class Transcript(NamedTuple):
    format: str
    path: Path

    def newest_first(self, since: float = 0.0) -> Iterator[Event]:
        """What was said and done. A message that the agent rejected is no part of that."""
        events = (event for _, event in self._timed_events(since))
        for event in events:
            if event.kind == transcript_events.REJECT:
                next(events, None)
            elif event.kind not in transcript_events.OF_SUBAGENTS:
                yield event

    def turn_of(self, message: Message) -> Turn | None:
        """The turn that took up this message, or None if none has yet."""
        if digest := message.get("digest"):  # An earlier message may have had the same words.
            return self._turn(lambda said: text.digest_of_words(said) == digest, message["sent"])
        since = message["sent"] - CLOCK_SLACK
        return self._turn(lambda said: text.carries(said, message["id"]), since)

    def last_turn(self, since: float = 0.0) -> Turn | None:
        return self._turn(lambda said: True, since)

    def has_message(self, texts: Sequence[str], since: float) -> bool:
        wanted = {text.squeezed(each) for each in texts} | {text.squeezed("".join(texts))}
        return bool(texts) and self._turn(lambda s: text.squeezed(s) in wanted, since) is not None

    def since(self, when: float) -> list[Timed]:
        """The events from then on, oldest first, each with the time of its record."""
        return self._with_subagents([*self._timed_events(when)][::-1], when)

    def last_message_time(self) -> float:
        times = (at for at, event in self._timed_events(0) if event.kind == transcript_events.USER)
        return next(times, float("inf"))

    def last_words(self) -> str | None:
        """The latest thing that the agent said, even in mid-turn. That may be an error."""
        said = (
            e.text
            for e in self.newest_first()
            if e.kind in (transcript_events.ASSISTANT, transcript_events.FAIL)
        )
        return next(said, None)

    def began_before(self, when: float) -> bool:
        times = map(transcript_events.time_of, format_named(self.format).records(self.path))
        return any(time < when for time in times)

    def version(self) -> tuple[float, int]:
        return format_named(self.format).version(self.path)

    def _turn(self, is_its_message: Callable[[str], bool], since: float) -> Turn | None:
        later: list[Timed] = []
        for at, event in self._timed_events(since):
            is_rejected = bool(later) and later[-1][1].kind == transcript_events.REJECT
            if event.kind == transcript_events.USER and is_its_message(event.text):
                return turns.after_message(e for _, e in self._with_subagents(later[::-1], at))
            if is_rejected:  # Another message's rejection is no part of this turn.
                later.pop()
            else:
                later.append((at, event))
        return None

    def _with_subagents(self, own: list[Timed], since: float) -> list[Timed]:
        """Add what only the subagents' own records tell. It takes a tool call to start one."""
        if not any(event.kind == transcript_events.TOOL for _, event in own):
            return own
        theirs = sorted(format_named(self.format).subagent_events(self.path, since))
        masked = ((at, Event(kind, sign_in_links.masked(said))) for at, (kind, said) in theirs)
        return [*heapq.merge(own, masked, key=lambda timed: timed[0])]

    def _timed_events(self, since: float) -> Iterator[Timed]:
        for record in format_named(self.format).records(self.path):
            if found := events(self.format, record):
                if (at := transcript_events.time_of(record)) < since:
                    return
                yield from ((at, event) for event in reversed(found))


def events(format: str, record: Record) -> list[Event]:
    translate = format_named(format).events
    try:
        return [Event(kind, sign_in_links.masked(said)) for kind, said in translate(record)]
    except (AttributeError, KeyError, TypeError):
        return []  # The record is of another type, or a newer agent has changed its shape.


def format_named(name: str) -> TranscriptFormat:
    format = folders.transcript_format(name)
    assert format, f"a profile names the transcript {name!r}, but that folder has no transcript.py"
    return format
