"""A use of a grant: approving one request, for this once.

The request comes from the agent's hook, and never from the screen. The hook runs with its agent's
variables, which a lead can choose. So from the moment that a grant is found, all goes by its
giver's settings: the policy, DCG, the pauses and the audit log.

Both forms raise an `Error` unless they have approved. A request that no grant covers logs nothing.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from surrogate import grants
from surrogate.agents.interface import ToolRequest
from surrogate.detect.agent import TurnObserver
from surrogate.detect.observation import Observation
from surrogate.gateway.channel import Observer
from surrogate.gateway.gate import WITH_NO_LOCK, Gate
from surrogate.gateway.guards import grant as grant_guards
from surrogate.gateway.guards import policy
from surrogate.gateway.guards.answer import YES
from surrogate.gateway.guards.call import Call, Request, Use
from surrogate.grants import scope
from surrogate.identity import stored
from surrogate.identity.rights import Actor
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Error
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Answerer, Kind, Status
from surrogate.store import session_state


def is_covered(context: Context, session: Session, requests: Sequence[ToolRequest]) -> bool:
    """Whether one grant covers all of these. A pause, the policy or DCG may still refuse."""
    with suppress(Error, OSError):
        return bool(_covering(context, session, requests, lambda seen: True))
    return False


def by_reply(
    context: Context,
    session: Session,
    requests: Sequence[ToolRequest],
    is_pending: Callable[[Observation], bool],
    give: Callable[[], None],
) -> None:
    """Approve by the hook's reply, which `give` sends. `requests` has all that may be meant.

    `is_pending` tells whether the agent of a look still waits for it. No screen is in that look.
    """
    found = _covering(context, session, requests, is_pending)
    with Gate(
        found.context,
        found.request,
        [found.session],
        actor=found.actor,
        host=WITH_NO_LOCK,
        observer=Observer(_look_at_program, TurnObserver),
    ) as gate:
        gate.authorize().permit().use(Trait.APPROVES)
        give()


def by_key(
    context: Context, session: Session, dialog_id: str, requests: Sequence[ToolRequest]
) -> None:
    """Approve with the keys of `answer yes`, if this dialog is about just these requests."""
    from surrogate.verbs import answer

    def is_on_show(seen: Observation) -> bool:
        return bool(seen.dialog and {*seen.dialog.calls} == {each.id for each in requests})

    found = _covering(context, session, requests, is_on_show)
    request = found.request._replace(action=Action.ANSWER, dialog_id=dialog_id, choice=YES)
    with Gate(found.context, request, [found.session], actor=found.actor) as gate:
        answer.press(gate.authorize(answer.possible_strokes(gate.call)))


class _Found(NamedTuple):
    """An approval as the giver of a grant would ask for it."""

    context: Context
    actor: Actor
    session: Session
    request: Request


def _covering(
    own: Context,
    session: Session,
    requests: Sequence[ToolRequest],
    is_pending: Callable[[Observation], bool],
) -> _Found:
    """The use of the oldest grant that covers these requests. Raises Refused if none does."""
    refusal: Error = grant_guards.not_covered("none is in force")
    for grant in grants.in_force(own.settings):
        context, giver = stored.restored_sender(grant["giver"], own, Via.HOOK)
        if context.settings.state_dir.resolve() != own.settings.state_dir.resolve():
            continue  # The session was listed without the names that the giver's policy goes by.
        context = context._replace(caller=context.caller._replace(folder=own.caller.folder))
        actor = giver._replace(kind=Answerer.GRANT, at_page=False)
        target = session._replace(settings=context.settings).as_listed()
        use = Use(grant["id"], tuple(requests), is_pending, policy.dcg_version(context.settings))
        lines = (line for each in requests for line in (each.command, *each.edits) if line)
        request = Request(Action.APPROVE, target.alias, "\n".join(dict.fromkeys(lines)), use=use)
        seen, state = _look_at_program(target), session_state.load(target)
        try:
            grant_guards.covers(Call("", context, request, actor, seen, state))
        except Error as error:
            refusal = error
        else:
            return _Found(context, actor, target, request)
    raise refusal


def _look_at_program(session: Session) -> Observation:
    """A look that asks no host, and sees only which program has the keyboard."""
    program = scope.program_in(session)
    kind = Kind.AGENT if program.profile else Kind.UNKNOWN
    status = Status.RUNNING if program.pid else Status.ENDED
    return Observation(
        session, Screen(), program=program, kind=kind, status=status, profile=program.profile
    )
