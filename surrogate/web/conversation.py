"""A passage of a session's conversations, around any time in its history."""

import heapq
import math
from collections import deque
from collections.abc import Iterator

from surrogate import history
from surrogate.agents.transcript_events import ASSISTANT, FAIL, TOOL, USER
from surrogate.detect import transcript
from surrogate.detect.transcript import Timed, Transcript
from surrogate.history import History, conversations
from surrogate.model.settings import Settings
from surrogate.model.text import shortened
from surrogate.model.views import Passage, Said
from surrogate.verbs import read

TOOL_CHARS = 2000

_ROLES = {USER: "user", ASSISTANT: "assistant", TOOL: "tool", FAIL: "error"}


def passage(settings: Settings, name: str, at: float | None, before: int, after: int) -> Passage:
    """So many steps up to the time `at`, and so many after it. With no time, the last ones."""
    seen, shown, warnings = read.conversation_of(settings, name)
    past = history.load(settings, history.origin_of(seen.session))
    if not (past or seen.session.pid):  # This reads every history, so only a gone session gets it.
        past = history.with_run(settings, seen.session.key)
    if not (sources := _sources(shown, past)):
        return Passage(warnings=warnings)
    earlier, later = list[Timed](), deque[Timed](maxlen=after)
    has_earlier = has_later = False
    for timed in heapq.merge(*sources, key=lambda timed: timed[0], reverse=True):
        if not (timed[1].text and timed[1].kind in _ROLES):
            continue
        if at is not None and timed[0] > at and not earlier:
            has_later = len(later) == after
            later.append(timed)
        elif has_earlier := len(earlier) == before:
            break
        else:
            earlier.append(timed)
    return Passage(
        steps=[*map(_said, reversed([*later, *earlier]))],
        has_transcript=True,
        has_earlier=has_earlier,
        has_later=has_later,
        warnings=warnings,
    )


def _sources(shown: Transcript | None, past: History | None) -> list[Iterator[Timed]]:
    """The events of each of its conversations, last first.

    The one on show is given whole, unless the session had others. Then a fork would repeat those.
    """
    spans = conversations.spans(past) if past else []
    spans = [span for span in spans if conversations.exists(span.transcript)]
    others = [span for span in spans if not (shown and span.transcript.path == shown.path)]
    parts = [(each.transcript, each.records(), each.since) for each in (spans if others else [])]
    if shown and len(parts) == len(others):
        parts.append((shown, shown.reader.records(shown.path), 0.0))
    return [
        transcript.said_and_done(transcript.timed_events(found.format, records, since))
        for found, records, since in parts
    ]


def _said(timed: Timed) -> Said:
    at, (kind, said, _) = timed
    said = shortened(said, TOOL_CHARS) if kind == TOOL else said
    return Said(role=_ROLES[kind], text=said, at=at if math.isfinite(at) else 0.0)
