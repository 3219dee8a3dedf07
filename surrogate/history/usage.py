"""Counts the tokens of a session's requests to its model, from its transcripts."""

from collections.abc import Callable, Generator, Iterable

from surrogate.agents.transcript_events import Recent, Usage, time_of
from surrogate.history.conversations import Span
from surrogate.model.states import TurnOutcome
from surrogate.system.json_io import Record

NAMED_WITHIN = 10_000  # A model that is named more requests back than this stays unknown.

_TYPES = tuple(Usage.__annotations__.values())  # A damaged record can hold any other.

Count = Callable[[Usage, float], None]


def counting(
    span: Span, records: Iterable[Record], since: float, count: Count
) -> Generator[Record, None, None]:
    """Pass these records on, and give `count` each request from `since` on once, with its time.

    So the reader of turns and this one share one reading of a transcript, which goes last first.
    """
    read, since = span.transcript.reader.usage, max(since, span.since)
    known = Recent()
    unnamed: list[tuple[Usage, float]] = []  # These wait for the record that names their model.

    def name(model: str = "", provider: str = "") -> None:
        for request, at in unnamed:
            count(request._replace(model=model, provider=provider), at)
        unnamed.clear()

    try:
        for record in records:
            try:
                found = [usage for usage in read(record) if tuple(map(type, usage)) == _TYPES]
            except (AttributeError, KeyError, TypeError):  # It is a record of another type.
                found = []
            for usage in found:
                if unnamed and (usage.model or len(unnamed) >= NAMED_WITHIN):
                    name(usage.model, usage.provider)
                if not (usage.input or usage.output or usage.cache_read or usage.cache_write):
                    continue
                if since <= (at := time_of(record)) <= span.until and known.is_new(usage.id):
                    if usage.model:
                        count(usage, at)
                    else:
                        unnamed.append((usage, at))
            yield record
    finally:
        name()


def count_subagents(span: Span, since: float, count: Count) -> None:
    """Give `count` each request of the conversation's subagents from `since` on."""
    own, since = span.transcript, max(since, span.since)
    for path in own.reader.subagent_transcripts(own.path, since):
        theirs = span._replace(transcript=own._replace(path=path))
        for _ in counting(theirs, theirs.records(), since, count):
            pass


def why_too_low(spans: Iterable[Span], outcomes: Iterable[TurnOutcome]) -> str | None:
    """What the count leaves out for these conversations, whose turns had these outcomes."""
    kinds = [*dict.fromkeys(kind for span in spans for kind in span.transcript.reader.uncounted)]
    if {*outcomes} & {TurnOutcome.INTERRUPTED, TurnOutcome.CUT_OFF}:
        kinds.append("the last request of a turn that was stopped")
    left_out = ", ".join(kinds)
    return f"a lower bound, since the agent keeps no full count for {left_out}" if kinds else None
