"""Work that an agent's records tell of while its screen looks idle."""

from surrogate.model.states import Status
from surrogate.observe import between_turns, subagents
from surrogate.observe.observation import Observation
from surrogate.store import session_state

SUBAGENT = "its records say that a subagent is at work"
UNBEGUN = "its records have a message that it has yet to begin on"


def of(seen: Observation) -> str | None:
    """The rule by which this agent is running, or None if it is as idle as it looks."""
    try:
        if subagents.any_at_work(seen):
            return SUBAGENT
        message = session_state.load(seen.session).get("message")
        return UNBEGUN if between_turns.has_yet_to_begin(seen, message) else None
    except OSError:
        return None  # A look must not fail because a transcript cannot be read.


def looks_idle(seen: Observation) -> bool:
    return seen.status == Status.IDLE or seen.status_rule in (SUBAGENT, UNBEGUN)
