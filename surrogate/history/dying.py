"""Tells a turn that a person interrupted from one that its agent aborted as it died.

pi and opencode record both in the same way. So the last abort of an agent that has ended counts as
its death, unless something shows that it was asked for, or that the agent lived on.
"""

from collections.abc import Iterable

from surrogate import history
from surrogate.agents.transcript_events import ABORT, ABORT_OR_DEATH, USER, time_of
from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.detect import transcript
from surrogate.detect.transcript import Transcript
from surrogate.history import Agent, History, noting
from surrogate.model.actions import Action
from surrogate.model.settings import Settings
from surrogate.system.json_io import Record

DIES_WITHIN = 3.0  # An agent is gone so many seconds after it has aborted its turn for that.


def note(
    settings: Settings, past: History, agent: Agent, found: Transcript, records: Iterable[Record]
) -> None:
    """Note if an ended agent's last abort was its death. Its records come last first."""
    later: list[float] = []  # An abort also drops the messages that were queued before it.
    for record in records:
        for event in reversed(transcript.unmasked_events(found.reader, record)):
            at = time_of(record)
            if event.kind not in (USER, ABORT) or at < agent["started"]:
                return
            if event == ABORT_OR_DEATH:
                lived = max(later, default=at) > at or _has_lived_on(settings, past, agent, at)
                if not (lived or _was_asked(settings, agent, found, at)):
                    agent["dying"] = min(later, default=at)
                return
            later.append(at)


def _was_asked(settings: Settings, agent: Agent, found: Transcript, at: float) -> bool:
    """Whether the agent's log or ours has a cancel. Ours is written once the turn has stopped."""
    its = agent["key"], Action.CANCEL, audit.ALLOW
    return found.reader.was_cancelled(found.path, at) or any(
        (record.get("target_key"), record.get("action"), record.get("decision")) == its
        and record["ts"] <= log.timestamp(agent["ended"])
        for record in log.since(settings, at)
    )


def _has_lived_on(settings: Settings, past: History, agent: Agent, at: float) -> bool:
    """Whether the agent was still there after an abort, as a call saw or as its exit tells."""
    run = noting.run_of(past, agent["key"])
    end = run and noting.own_end(settings, run)
    exited = end["at"] if end else 0.0
    return max(exited, history.last_alive(settings, past["origin"], agent)) > at + DIES_WITHIN
