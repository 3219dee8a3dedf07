"""Ends a message whose delivery broke off, or whose courier was killed. It never pastes again."""

import time
from contextlib import suppress
from pathlib import Path

from surrogate import queue, store
from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.detect import conversation, staged
from surrogate.gateway import delivery, gate
from surrogate.gateway.box_keys import ENTER
from surrogate.gateway.delivery import IN_DOUBT, Step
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
from surrogate.verbs.submit import clear, submit

UNCERTAIN = "its delivery was cut short; some or all of it may have been typed"


def settle(pending: PendingMessage) -> bool:
    """Bring the message to an end, and leave the box free. False if that has to wait."""
    is_late = time.time() >= pending.message["expires"]
    try:
        return _settle(pending, is_late)
    except Error:
        if not is_late:
            raise
    pending.give_up("uncertain", UNCERTAIN, IN_DOUBT)
    return True


def set_aside(settings: Settings, file: Path) -> None:
    """End a damaged message. Its sender's log is unknown, but is the courier's own as a rule."""
    known = delivery.of_queue_file(is_taken=file.suffix != queue.WAITING)
    cause = "its file was damaged, and is set aside"
    timeline.end_undelivered(settings, queue.id_of(file), "damaged", cause, known)
    store.move_aside(settings, file)


def _settle(pending: PendingMessage, is_late: bool) -> bool:
    logged = delivery.logged_action(pending.settings, pending.id)
    if logged and (logged.decision == audit.ALLOW or logged.undelivered):
        if logged.undelivered:
            pending.tell_person(logged.reason, logged.message or "")
        pending.remove()
        return True
    is_listed = pending.find_target()
    # A killed courier's last write holds the lock to its end.
    with gate.session_lock(pending.target):
        call = pending.look(is_listed)
    if logged and logged.decision == audit.QUEUED and _ran_all_along(pending, call):
        queue.put_back(pending.file)
        return True
    if _must_wait(call) and not is_late:
        return False
    if logged and logged.delivery == Delivery.REJECTED:
        _take_out(pending, call)
        cause = logged.message or "it was rejected"
        pending.give_up("turn-failed", cause, delivery.of_record(logged.to_dict()))
    elif _has_arrived(pending, call) or (not is_late and _is_submitted_now(pending, call)):
        pending.log(audit.ALLOW, delivery=delivery.step(IN_DOUBT, Step.FOUND))
        pending.remove()
    else:
        _take_out(pending, pending.look(is_listed))
        pending.give_up("uncertain", UNCERTAIN, IN_DOUBT)
    return True


def _ran_all_along(pending: PendingMessage, call: Call) -> bool:
    """Whether no power cut can have lost the record of an attempt. No session outlives one."""
    taken = pending.file.with_suffix(queue.TAKEN).stat().st_ctime
    if call.seen.status == Status.ENDED:
        return False
    is_same = session_state.is_alive(pending.message["target"])
    return is_same or processes.still_runs(pending.target.pid, taken)


def _is_staged(call: Call) -> bool:
    ours = call.state.get("staged")
    return bool(ours and ours["id"] == call.id and call.seen.profile)


def _must_wait(call: Call) -> bool:
    """Whether its text must stay where it is for now: under a pause, in a turn or behind a dialog.

    Some agents show their box again, with the text in it, once a dialog has been answered.
    """
    try:
        policy.paused(call)
        if not call.seen.dialog and staged.is_ours(call.seen, call.state.get("staged")):
            last_look.stroke_in_turn(call._replace(stroke=ENTER))
    except Refused:
        return _is_staged(call)
    is_cut = staged.may_hide(call.seen, call.state.get("staged"))
    return _is_staged(call) and call.seen.box is None and not is_cut


def _has_arrived(pending: PendingMessage, call: Call) -> bool:
    sent = Message(id=pending.id, agent=call.seen.program.pid, sent=pending.message["queued"])
    if pending.actor.at_page and not text.looks_like_command(pending.message["text"]):
        sent["digest"] = text.digest_of_words(text.without_bookends(pending.message["text"]))
        sent["sent"] = pending.file.with_suffix(queue.TAKEN).stat().st_ctime
    found = conversation.holding(call.seen, sent)
    turn = found and found.turn_of(sent)
    return bool(turn and not turn.rejected)


def _is_submitted_now(pending: PendingMessage, call: Call) -> bool:
    """Try to submit the message. `submit` presses Enter only on this very text, and if whole."""
    ours = call.state.get("staged")
    if not (_is_staged(call) and ours and ours["is_message"] and staged.is_ours(call.seen, ours)):
        return False
    with suppress(Error):
        pressed = submit(pending.context, pending.target.key, pending.actor, pending.id)
        return pressed.delivery != Delivery.NONE
    return False


def _take_out(pending: PendingMessage, call: Call) -> None:
    """Clear the message's text from the box, where it would hold up every later one."""
    ours, seen = call.state.get("staged"), call.seen
    if _is_staged(call) and (staged.may_clear(seen, ours) or staged.may_hide(seen, ours)):
        with suppress(Error):
            clear(pending.context, pending.target.key, pending.actor, pending.id)
