"""Reads the history of a world's one session."""

import json

from surrogate.audit import timeline
from surrogate.history import conversations, dialogs


def dialogs_of(world):
    files = [*world.state.glob("history/*.json")]
    if not files:
        return []
    past = json.loads(files[0].read_text())
    logged, _ = timeline.select(timeline.Query(), reversed(world.records()), None)
    decisions = dialogs.Decisions(past, 0.0)
    for span in conversations.spans(past):
        list(decisions.noting(span, span.records()))
    return dialogs.oldest_first(past, logged, 0.0, decisions)
