"""Tells what became of an earlier call: for a repeat with a key, and for a queued message."""

from functools import partial

from surrogate import hosts, queue
from surrogate.detect import conversation, state
from surrogate.detect.observation import Observation
from surrogate.gateway import delivery, idempotency
from surrogate.gateway.delivery import Step
from surrogate.gateway.idempotency import KeyedCall
from surrogate.model.actions import Action
from surrogate.model.errors import command
from surrogate.model.results import Exit, audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.session import Outcome
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Status
from surrogate.queue import undelivered
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import Job, Message, SessionState, Watermark
from surrogate.system import polling
from surrogate.verbs import cut_offs, ends
from surrogate.waiting import completion
from surrogate.waiting.completion import WatchWithQueue
from surrogate.waiting.waiter import Waiter


def of_type(waiter: Waiter, call: KeyedCall, wait: bool, asked_for_queue: bool) -> Outcome:
    """Answer a repeated `type`, and take up its wait."""
    receipt, seen = _repeat(waiter, call)
    if receipt.error or not wait:
        return receipt
    settings = idempotency.settings_of(waiter.context.settings, call)
    waiter.context = waiter.context._replace(settings=settings)
    with delivery.carrying(settings, receipt):
        return reply_to(
            waiter, receipt, call["origin"], seen.session, asked_for_queue, call.get("mark")
        )


def of_run(waiter: Waiter, call: KeyedCall) -> Outcome:
    """Answer a repeated `run` with the end of the first call's command."""
    receipt, seen = _repeat(waiter, call)
    if receipt.error:
        return receipt
    stored = session_state.load(seen.session)
    with delivery.carrying(waiter.context.settings, receipt):
        if (job := stored.get("job")) and job["id"] == call["id"]:
            ended = completion.repeated_command_end(waiter, seen.session, stored)
            return completion.with_receipt(ended, receipt)
        logged = delivery.logged_action(
            idempotency.settings_of(waiter.context.settings, call), call["id"]
        )
        done = Job(id=call["id"], shell=0, prompt=0, started=call["began"], journaled=True)
        done |= {"finished": True, "exit_code": logged.exit_code if logged else None}
        first = session_state.as_session(seen.session.settings, call["session"])
        seen = seen if seen.session.key == first.key else _gone(first)
        return completion.with_receipt(completion.past_command_end(seen, done), receipt)


def reply_to(
    waiter: Waiter,
    receipt: Outcome,
    origin: str,
    session: Session,
    asked_for_queue: bool,
    mark: Watermark | None = None,
) -> Outcome:
    """Wait until the text has left the queue, if it is there, and then for what it brings.

    Unless it `asked_for_queue`, the sender is told of a dialog that holds the message up, since it
    may be the one who has to answer.
    """
    settings, record_id = waiter.context.settings, receipt.id
    assert record_id
    if receipt.delivery == Delivery.QUEUED:
        watch = None if asked_for_queue else WatchWithQueue(waiter.context, session)
        waited = waiter.wait([session], partial(_await_courier, waiter, session, receipt, watch))
        if waited.error:
            return completion.with_receipt(waited, receipt)
    logged = delivery.logged_action(settings, record_id)
    seen = _look(settings, origin, session)
    if receipt.delivery == Delivery.QUEUED:
        so_far = delivery.so_far(settings, record_id, queue.find) or delivery.IN_DOUBT
        receipt = receipt._replace(delivery=so_far, waits_for=None, next=())
        if (receipt := _judged(receipt, seen, logged)).error:
            return receipt
    if logged and _was_cut_off(settings, origin, logged, seen):
        return completion.with_receipt(completion.cut_off(seen), receipt)
    if seen.status == Status.ENDED:
        return completion.with_receipt(completion.ended(seen), receipt)
    if (stored := _as_after(seen, record_id, logged, mark)) is None:
        message = f"it was delivered once, but {receipt._title} has had other input since"
        return receipt._failed(Exit.ERROR, "superseded", message, command("read", receipt.alias))
    return completion.with_receipt(completion.reply(waiter, seen.session, stored), receipt)


def _was_cut_off(settings: Settings, origin: str, logged: LoggedAction, seen: Observation) -> bool:
    """Whether the agent that took a message has ended in its turn. Later turns change nothing."""
    sent = audit_log.moment(logged.ts)
    if not (sent and logged.id) or logged.agent_pid in (None, seen.program.pid):
        return False
    ends.settle_one(settings, origin)
    return cut_offs.was_cut_off(settings, origin, logged.id, sent.timestamp())


def _repeat(waiter: Waiter, call: KeyedCall) -> tuple[Outcome, Observation]:
    """The first call's receipt as of now, and a look at its session."""
    settings, so_far, logged = waiter.context.settings, Delivery(call["delivery"]), None
    seen = _look(settings, call["origin"], session_state.as_session(settings, call["session"]))
    if call["action"] == Action.TYPE:
        ends.settle(settings)  # Its agent may have ended before it read the message.
    if call["action"] == Action.TYPE or so_far == Delivery.REJECTED:
        logged = delivery.logged_action(idempotency.settings_of(settings, call), call["id"])
    if logged and undelivered.is_unread(logged.reason, logged.message):
        so_far = delivery.of_record(logged.to_dict())
    may_have_arrived = so_far == Delivery.UNCONFIRMED and call["action"] == Action.TYPE
    if may_have_arrived:
        message: Message | None = Message(id=call["id"], agent=seen.program.pid, sent=call["began"])
        if logged and logged.by_hand:
            message = conversation.logged_message(logged.to_dict(), seen.program.pid)
        if conversation.holding(seen, message):
            so_far = delivery.step(so_far, Step.FOUND)
    receipt = Outcome(**seen.fields(), id=call["id"], delivery=so_far, repeated=True)
    return _judged(receipt, seen, logged), seen


def _judged(receipt: Outcome, seen: Observation, logged: LoggedAction | None) -> Outcome:
    """The receipt, with the error that the first call had, or would have had."""
    alias, cause = receipt.alias, logged and logged.message
    receipt, next_commands = receipt._replace(status=seen.status), [command("read", alias)]
    if receipt.delivery == Delivery.NONE:
        code = logged.reason if logged else "cancelled"
        show = command("audit", "show", str(receipt.id))
        return receipt._failed(Exit.REFUSED, code, cause or "it has left the queue", show)
    if receipt.delivery == Delivery.REJECTED:
        return receipt._failed(
            Exit.TURN_FAILED, "turn-failed", cause or "it was rejected", *next_commands
        )
    if receipt.delivery != Delivery.UNCONFIRMED:
        return receipt
    next_commands += [command("submit", alias), command("clear", alias)] if seen.profile else []
    message = "it may have been typed, but was not seen to be submitted; do not type it again"
    return receipt._failed(Exit.UNCONFIRMED, "unconfirmed", message, *next_commands)


def _await_courier(
    waiter: Waiter, session: Session, receipt: Outcome, watch: WatchWithQueue | None, timeout: float
) -> Outcome:
    settings, message_id = session.settings, str(receipt.id)
    file, revival = queue.find(settings, message_id), queue.Revival(settings)

    def look() -> Outcome | None:
        nonlocal file
        stopped = watch.look() if watch else None
        if file and not any(each.stem == file.stem for each in queue.files(file.parent)):
            file = queue.find(settings, message_id)  # One that was held has joined its queue.
        if not file:
            return receipt
        revival.tick()
        return stopped if stopped and stopped.error else None

    def waiting() -> object:
        return file and queue.files(file.parent)

    if result := polling.until(look, timeout, waiting, between_looks=waiter.between_looks):
        return result
    message = f"the message still waits for {session.title} after {timeout:g} s, and stays queued"
    next_commands = command("queue", session.alias), command("wait", session.alias)
    return receipt._failed(Exit.TIMEOUT, "timeout", message, *next_commands)


def _as_after(
    seen: Observation, record_id: str, logged: LoggedAction | None, mark: Watermark | None
) -> SessionState | None:
    """The session's state, as if this input were the last. None if later input is in the way."""
    stored = session_state.load(seen.session)
    last = stored.get("message")
    if (last and last["id"] == record_id) or (mark and mark == stored.get("mark")):
        return stored
    sent = (
        audit_log.moment(logged.ts) if logged and audit_log.is_message(logged.to_dict()) else None
    )
    if not (sent and seen.profile and seen.profile.transcript):
        return None
    return SessionState(
        message=Message(id=record_id, agent=seen.program.pid, sent=sent.timestamp())
    )


def _look(settings: Settings, origin: str, known: Session) -> Observation:
    session = launch_specs.successor(origin, known.key, hosts.sessions(settings))
    return state.observe(session) if session else _gone(known)


def _gone(session: Session) -> Observation:
    return Observation(session, Screen()).because(Status.ENDED, "its host no longer has it")
