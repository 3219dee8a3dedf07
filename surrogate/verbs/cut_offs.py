"""A turn that was cut off, from when `ends.settle` finds it until somebody has dealt with it.

It stands until the agent's next turn, a dismissal, or a prune by a person or by its sender. Like
the note of an undelivered message, it lasts a week at most.
"""

from contextlib import suppress

from surrogate import history
from surrogate.audit import timeline
from surrogate.detect import conversation
from surrogate.detect.observation import Observation
from surrogate.gateway.guards.call import Call
from surrogate.history import CutOff, History, conversations, turns, tying
from surrogate.identity.rights import PERSON, SCRIPT
from surrogate.model import text
from surrogate.model.errors import Error, command
from surrogate.model.settings import Settings
from surrogate.model.states import TurnOutcome
from surrogate.store import session_state
from surrogate.verbs import ends


def standing(settings: Settings, origin: str, seen: Observation | None = None) -> CutOff | None:
    """The session's cut-off turn, if it has one. This forgets one that no longer holds.

    Give a look at a session that is listed, since a person may have begun its next turn.
    """
    if not history.is_indexed(settings, history.CUT_OFF, origin):
        return None
    if seen and seen.profile:
        conversations.note_shown(seen, session_state.load(seen.session))
    if not ((past := history.load(settings, origin)) and (turn := past["cut_off"])):
        return None
    if "ended" not in past["agents"][-1]:
        tying.complete(settings, past)
    fate = ends.fate(past, turn)
    if fate not in (TurnOutcome.CUT_OFF, TurnOutcome.UNDER_WAY):
        with suppress(OSError, Error):
            forget(settings, origin, turn)
    return turn if fate == TurnOutcome.CUT_OFF else None


def was_cut_off(settings: Settings, origin: str, message_id: str, sent: float) -> bool:
    """Whether the turn that this message began or joined was cut off, whatever has followed."""
    past = history.load(settings, origin)
    for turn in turns.newest_first(past, sent) if past else ():
        if message_id in map(text.bookend_id, turn.messages):
            return turn.outcome == TurnOutcome.CUT_OFF
    return False


def described(turn: CutOff) -> str:
    return f"its turn was cut off: {turn['said']}" if turn["said"] else "its turn was cut off"


def id_of(turn: CutOff) -> str:
    """The id of its message. A turn that surrogate did not begin gets one, to be dismissed by."""
    return turn["id"] or f"{int(turn['began'] * 1000):012x}"


def with_id(settings: Settings, wanted: str) -> History | None:
    known = (history.load(settings, each) for each in history.origins(settings, history.CUT_OFF))
    return next((p for p in known if p and p["cut_off"] and id_of(p["cut_off"]) == wanted), None)


def sender(settings: Settings, turn: CutOff) -> str:
    """The id of the agent that sent its message, or else that sender's kind. "" if unknown."""
    records = timeline.find(settings, turn["id"]) if turn["id"] else []
    action = timeline.folded(records) if records else None
    return (action.from_agent or action.actor_kind or "") if action else ""


def forget(settings: Settings, origin: str, turn: CutOff) -> None:
    with history.editing(settings, origin) as past:
        if past["cut_off"] == turn:  # Otherwise a later one has been cut off meanwhile.
            past["cut_off"] = None


def at_prune(call: Call) -> list[str]:
    """Warn of a pruned session's cut-off turn, and forget that if the right caller hears so."""
    settings, actor = call.settings, call.actor
    if not (turn := standing(settings, call.origin)):
        return []
    told = f"{call.title} is pruned, and {described(turn)}"
    known = sender(settings, turn)
    is_sender = actor.is_agent(known) or actor.kind == known == SCRIPT
    if not turn["id"]:  # It began with the command's own prompt, or at the keyboard.
        is_sender = actor.started(call.state.get("launch")) and _is_first_prompt(call, turn)
    if (actor.kind == PERSON or is_sender) and not call.request.unattended:
        with suppress(OSError, Error):
            forget(settings, call.origin, turn)
            return [told]
    dismissal = command("queue", "--cancel", id_of(turn))
    return [f"{told}; that needs a person until `{dismissal}` dismisses it"]


def _is_first_prompt(call: Call, turn: CutOff) -> bool:
    words = conversation.arguments_of(call.seen.session, call.state)
    return any(ends.start_of(word) == turn["said"] for word in words)
