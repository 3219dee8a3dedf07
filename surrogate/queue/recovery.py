"""A message whose delivery broke off, or whose courier was killed. It is never typed again."""

import time
from contextlib import suppress
from pathlib import Path

from surrogate import queue, store
from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.detect import conversation, staged
from surrogate.gateway import gate, idempotency
from surrogate.gateway.guards import last_look, policy
from surrogate.gateway.guards.call import Call
from surrogate.model import text
from surrogate.model.errors import Error, Refused
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Status
from surrogate.queue.message import PendingMessage
from surrogate.store import session_state
from surrogate.store.session_state import Message
from surrogate.system import processes
from surrogate.verbs.submit import ENTER, clear, submit

UNCERTAIN = "its delivery was cut short; some or all of it may have been typed"


def settle(parcel: PendingMessage) -> bool:
    """Bring the message to an end, and leave the box free. False if that has to wait."""
    is_late = time.time() >= parcel.message["expires"]
    try:
        return _settle(parcel, is_late)
    except Error:
        if not is_late:
            raise
    parcel.give_up("uncertain", UNCERTAIN, Delivery.UNCONFIRMED)
    return True


def set_aside(settings: Settings, file: Path) -> None:
    """For a damaged message. Its sender's log is unknown, but is the courier's own as a rule."""
    delivery = Delivery.NONE if file.suffix == queue.WAITING else Delivery.UNCONFIRMED
    cause = "its file was damaged, and is set aside"
    timeline.end_undelivered(settings, queue.id_of(file), "damaged", cause, delivery)
    store.move_aside(settings, file)


def _settle(parcel: PendingMessage, is_late: bool) -> bool:
    logged = idempotency.logged_action(parcel.settings, parcel.id)
    if logged and (logged.decision == audit.ALLOW or logged.undelivered):
        if logged.undelivered:
            parcel.tell_person(logged.reason, logged.message or "")
        parcel.remove()
        return True
    is_listed = parcel.find_target()
    with gate.session_lock(
        parcel.target
    ):  # A killed courier's last write holds the lock to its end.
        call = parcel.look(is_listed)
    if logged and logged.decision == audit.QUEUED and _ran_all_along(parcel, call):
        queue.put_back(parcel.file)
        return True
    if _must_wait(call) and not is_late:
        return False
    if logged and logged.delivery == Delivery.REJECTED:
        _take_out(parcel, call)
        parcel.give_up("turn-failed", logged.message or "it was rejected", Delivery.REJECTED)
    elif _has_arrived(parcel, call) or (not is_late and _is_submitted_now(parcel, call)):
        parcel.log(audit.ALLOW, delivery=Delivery.CONFIRMED)
        parcel.remove()
    else:
        _take_out(parcel, parcel.look(is_listed))
        parcel.give_up("uncertain", UNCERTAIN, Delivery.UNCONFIRMED)
    return True


def _ran_all_along(parcel: PendingMessage, call: Call) -> bool:
    """A power cut can lose the record of an attempt, but no session outlives one."""
    taken = parcel.file.with_suffix(queue.TAKEN).stat().st_ctime
    if call.seen.status == Status.ENDED:
        return False
    is_same = session_state.is_alive(parcel.message["target"])
    return is_same or processes.still_runs(parcel.target.pid, taken)


def _is_staged(call: Call) -> bool:
    ours = call.memory.get("staged")
    return bool(ours and ours["id"] == call.id and call.seen.profile)


def _must_wait(call: Call) -> bool:
    """Whether its text must stay where it is for now: under a pause, in a turn or behind a dialog.

    Some agents show their box again, with the text in it, once a dialog has been answered.
    """
    try:
        policy.paused(call)
        if not call.seen.dialog and staged.is_ours(call.seen, call.memory.get("staged")):
            last_look.stroke_in_turn(call, ENTER)
    except Refused:
        return _is_staged(call)
    is_cut = staged.may_hide(call.seen, call.memory.get("staged"))
    return _is_staged(call) and call.seen.box is None and not is_cut


def _has_arrived(parcel: PendingMessage, call: Call) -> bool:
    sent = Message(id=parcel.id, agent=call.seen.program.pid, sent=parcel.message["queued"])
    if parcel.actor.at_page:
        sent["digest"] = text.digest_of_words(text.without_bookends(parcel.message["text"]))
        sent["sent"] = parcel.file.with_suffix(queue.TAKEN).stat().st_ctime
    found = conversation.holding(call.seen, sent)
    turn = found and found.turn_of(sent)
    return bool(turn and not turn.rejected)


def _is_submitted_now(parcel: PendingMessage, call: Call) -> bool:
    """The guards of `submit` press Enter only on this very message, whole and with no dialog."""
    ours = call.memory.get("staged")
    if not (_is_staged(call) and ours and ours["is_message"] and staged.is_ours(call.seen, ours)):
        return False
    with suppress(Error):
        pressed = submit(parcel.context, parcel.target.key, parcel.actor, parcel.id)
        return pressed.delivery != Delivery.NONE
    return False


def _take_out(parcel: PendingMessage, call: Call) -> None:
    """Text that is left in the box would hold up every later message."""
    ours, seen = call.memory.get("staged"), call.seen
    if _is_staged(call) and (staged.may_clear(seen, ours) or staged.may_hide(seen, ours)):
        with suppress(Error):
            clear(parcel.context, parcel.target.key, parcel.actor, parcel.id)
