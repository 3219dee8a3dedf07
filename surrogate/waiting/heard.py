"""Notes what a wait has returned to a worker's owner, which then needs no message about it."""

from collections.abc import Callable
from contextlib import suppress

from surrogate.identity.rights import Actor
from surrogate.model.errors import Error
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.states import ASKING
from surrogate.store import reports, session_state, watch_list


def note(session: Session, result: Outcome, at: float, caller: Callable[[], Actor]) -> None:
    """Note the result of a wait for this session. Only a worker's costs the work of `caller`."""
    stored = session_state.load(session)
    if not ((lead := watch_list.reports_to(stored)) and (outcome := _outcome(result))):
        return
    with suppress(OSError, Error):  # Then the owner is only told twice.
        if caller().is_owner(stored):
            worker = session_state.origin(session, stored)
            reports.note_heard(session.settings, lead["origin"], worker, outcome, at)


def _outcome(result: Outcome) -> str | None:
    if result._exit == Exit.ENDED:
        return reports.ENDED
    if result.source:
        return reports.TURN
    if result._exit == Exit.WAITING and result.status in ASKING:
        return (result.dialog and result.dialog.id) or result.status
    return None
