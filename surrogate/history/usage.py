"""Counts the tokens of a session's requests to its model, from its transcripts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from surrogate.agents.transcript_events import Usage, time_of
from surrogate.history.conversations import Span
from surrogate.system.json_io import Record

REPEATS_WITHIN = 1000  # An agent records a request again within so many requests, if at all.


def counting(
    span: Span, records: Iterable[Record], since: float, count: Callable[[Usage, float], None]
) -> Iterator[Record]:
    """Pass these records on, and give `count` each request from `since` on once, with its time.

    So the reader of turns and this one share one reading of a transcript.
    """
    read, since = span.transcript.reader.usage, max(since, span.since)
    known: dict[str, None] = {}
    for record in records:
        with suppress(AttributeError, KeyError, TypeError):  # It is a record of another type.
            for usage in read(record):
                if usage.id not in known and since <= (at := time_of(record)) <= span.until:
                    known[usage.id] = None
                    count(usage, at)
                    if len(known) > REPEATS_WITHIN:
                        del known[next(iter(known))]
        yield record


def count_subagents(span: Span, since: float, count: Callable[[Usage, float], None]) -> None:
    """Give `count` each request of the conversation's subagents from `since` on."""
    own, since = span.transcript, max(since, span.since)
    for path in own.reader.subagent_transcripts(own.path, since):
        theirs = span._replace(transcript=own._replace(path=path))
        for _ in counting(theirs, theirs.records(), since, count):
            pass
