"""Tells whether a worker's owner could deal with what it needs, by asking the guards.

The answer decides what the owner is told to do, and whether a person's notice waits for it. Nothing
is typed or logged here, and the guards judge again when the owner acts.
"""

import re
from collections.abc import Iterator

from surrogate.detect.observation import Observation
from surrogate.gateway import box_keys, guards
from surrogate.gateway.guards.call import Call, Request
from surrogate.identity.caller import Place
from surrogate.identity.rights import AGENT, Actor
from surrogate.model.actions import Action
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Cancelled, Error
from surrogate.model.session import Session, Stroke
from surrogate.model.states import Asks, NeedKind
from surrogate.store import session_state
from surrogate.store.session_state import Agent

# What an owner would do about each need but a dialog. It is told of no other kind.
_REMEDIES: dict[str, Action] = {
    NeedKind.TURN_FAILED: Action.TYPE,
    NeedKind.STALLED: Action.CANCEL,
}


def objection(context: Context, owner: Session, worker: Observation, kind: str) -> str | None:
    """Why the owner may not deal with the worker's need of this kind, or None if it may.

    To decline a dialog does not count, since that is open to all, and leaves the work undone.
    """
    if kind == NeedKind.DIALOG:
        causes = [_refusal(context, owner, worker, each) for each in _answers(worker)]
        return next(iter(causes), "no choice can be read") if all(causes) else None
    if action := _REMEDIES.get(kind):
        request = Request(action, worker.session.alias, agents_only=True)
        return _refusal(context, owner, worker, request)
    return "only a person can deal with that"


def _answers(worker: Observation) -> Iterator[Request]:
    """A request for each choice that would let the worker go on."""
    dialog, profile = worker.dialog, worker.profile
    if not (dialog and profile):
        return
    page, alias = dialog.page, worker.session.alias
    decline = page.layout.decline if page else profile.decline
    for choice in dialog.choices:
        if (page and page.asks == Asks.QUESTION) or not re.fullmatch(decline, choice.label):
            number = str(choice.number)
            yield Request(Action.ANSWER, alias, number, dialog_id=dialog.id, choice=number)


def _refusal(context: Context, owner: Session, worker: Observation, request: Request) -> str | None:
    stored = session_state.load(worker.session)
    call = Call("", context, request, _actor_in(owner), worker, stored)
    try:
        if request.action == Action.CANCEL and worker.profile:
            call = call._replace(strokes=tuple(map(Stroke, box_keys.bound(worker).cancel)))
        guards.obstacle(call, is_starting=False)
    except Cancelled:
        raise
    except Error as refusal:
        return refusal.message
    return None


def _actor_in(session: Session) -> Actor:
    """The rights with which the agent in this session would call."""
    formerly = session_state.formerly(session_state.load(session).get("launch"))
    key, place = session.key, Place(session, "ancestry", (session,))
    agent = Agent(owner=key, name=session.alias, session=key, leads=[], formerly=formerly)
    return Actor(place, AGENT, Via.CLI, key, place.own, agent, formerly=tuple(formerly))
