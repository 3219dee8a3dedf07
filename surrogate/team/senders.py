"""Tells from the audit log and the transcripts who has done what to a session."""

from collections.abc import Iterator

from surrogate import history
from surrogate.audit import entry as audit
from surrogate.audit import log, timeline
from surrogate.history import turns
from surrogate.history.turns import PastTurn
from surrogate.identity.caller import ITSELF
from surrogate.identity.rights import AGENT
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.caller import Via
from surrogate.model.settings import Settings
from surrogate.store import launch_specs, session_state
from surrogate.system.json_io import Record


class Party:
    """A session with its restarts, and the agent in it, as the log's records name them."""

    def __init__(self, settings: Settings, origin: str) -> None:
        self._settings = settings
        past, spec = history.load(settings, origin), launch_specs.load(settings, origin)
        runs = [run["session"] for run in past["runs"]] if past else []
        runs += [spec["session"]] if spec else []
        self.keys = {origin, *(run["key"] for run in runs)}
        self._aliases = {run["alias"] for run in runs}

    def made(self, record: Record) -> bool:
        """Whether the record is of its call, from its own session or from a shell of its own."""
        by_key = {record.get("actor_key"), record.get("from_agent")} & self.keys
        return bool(by_key) or record.get("for_agent") in self._aliases

    def sent(self, message: str) -> bool:
        """Whether it sent this message, which is given as its agent got it."""
        return any(map(self.made, _records_of(self._settings, message)[:1]))

    def actions_on(self, keys: set[str], since: float, *actions: Action) -> Iterator[Record]:
        """The records of those of its actions on these sessions that were done, the last first.

        A queued message counts when it is queued, and not when a courier types it.
        """
        refused = set()
        for record in log.since(self._settings, since):
            if record.get("target_key") not in keys or record.get("action") not in actions:
                continue
            if record.get("decision") in (audit.DENY, audit.FAIL):
                refused.add(record.get("id"))
            is_first = record.get("decision") in (audit.ATTEMPT, audit.QUEUED)
            is_own = record.get("via") != Via.QUEUE and self.made(record)
            if is_first and is_own and record.get("id") not in refused:
                yield record


def is_by_agent(settings: Settings, message: str) -> bool:
    """Whether an agent sent this message. A person's has no bookends."""
    if not text.bookend_id(message):
        return False
    records = _records_of(settings, message)
    return not records or records[0].get("actor_kind") == AGENT


def is_by_surrogate(message: str) -> bool:
    return message.lstrip().startswith(f"{text.OPENING}{ITSELF} ")


def turns_since(settings: Settings, origin: str, since: float) -> list[PastTurn]:
    """The session's turns that went on at that time or later, the last first."""
    past = history.load(settings, origin)
    found = turns.newest_first(past, since) if past else ()
    return sorted(found, key=lambda turn: -turn.began)


def last_from_outside(settings: Settings, origin: str, since: float) -> float:
    """When a person or a script last gave this session or a lead above it a turn, or 0."""
    last, above = 0.0, set()
    while origin and origin not in above:
        above.add(origin)
        for turn in turns_since(settings, origin, since):
            said = (each for each in turn.messages if not is_by_surrogate(each))
            if not all(is_by_agent(settings, each) for each in said):
                last = max(last, turn.began)
                break
        lead = session_state.lead(launch_specs.latest_state(settings, origin))
        origin = lead["origin"] if lead else ""
    return last


def _records_of(settings: Settings, message: str) -> list[Record]:
    record_id = text.bookend_id(message)
    return timeline.find(settings, record_id) if record_id else []
