"""How a call that went wrong is logged and reported. An error tells the truth about delivery."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from surrogate.audit import entry as audit
from surrogate.detect import state
from surrogate.gateway import recording
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import shell
from surrogate.gateway.guards.call import Call
from surrogate.model.actions import Trait
from surrogate.model.errors import Ended, Error, Refused, Unconfirmed, command
from surrogate.model.results.session import Attempt, Receipt
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.system import failures, polling


def dry_run_receipt(call: Call, verdict: str) -> Receipt:
    sent = b"".join(stroke.bracketed() for stroke in call.strokes).decode()
    seen = call.seen.fields()
    receipt = Receipt(**seen, id=None, delivery=Delivery.NONE, dry_run=True, verdict=verdict)
    # The caller may be in a sandbox, and must not read a file through surrogate.
    if call.request.file:
        return receipt._replace(bytes=None, length=len(call.request.text))
    return receipt._replace(bytes=sent)


def log_refusal(call: Call, refusal: Error, has_session: bool) -> None:
    """For a call that got no further than the lock, the first look or the guards."""
    if has_session and not call.seen.program.pid and refusal.code != "unresponsive":
        # Whether the text may be logged depends on what the session shows.
        with suppress(Error), polling.cancelled_by(None):
            call = call._replace(seen=state.observe(call.seen.session))
            call = call._replace(nobody_reads=shell.would_type_ahead(call))
    if call.request.dry_run:
        refusal._known = Attempt._of(dry_run_receipt(call, "deny"))
        return
    record_id = None
    try:
        recording.write(call, audit.DENY, refusal.code, message=refusal.message)
        record_id = call.id
    except Error as failure:
        refusal.message += f" (not logged: {failure.message})"
    refusal._known = Attempt(**call.seen.fields(), id=record_id, delivery=Delivery.NONE)


def log_failure_and_raise(channel: Channel, error: BaseException) -> NoReturn:
    """For a call that is in the log as an attempt."""
    call, failure = channel.call, failures.of(channel.call.settings, error)
    if channel.delivery == Delivery.NONE:
        channel.forget()
        if failure.code == "unresponsive" and call.action.has(Trait.STARTS, Trait.KILLS):
            failure.message += "; it may still happen when the host wakes, so look before repeating"
    elif channel.delivery != Delivery.REJECTED:
        failure = _after_typing(channel, failure)
    decision = audit.DENY if isinstance(failure, Refused) else audit.FAIL
    outcome = {"message": failure.message, "delivery": channel.delivery}
    with suppress(Error):
        recording.write(call, decision, failure.code, channel.echoed, **outcome)
    failure._known = Attempt._of(channel.receipt(), warnings=())
    _raise(failure, error)


@contextmanager
def keeping_receipt(settings: Settings, receipt: Receipt) -> Iterator[None]:
    """For the wait after an action. No failure in there undoes the action, so the error says so."""
    try:
        yield
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        failure = failures.of(settings, error)
        kept = ("session", "alias", "host", "id", "delivery", "repeated")
        failure._known = Attempt(**{k: v for k, v in vars(receipt).items() if k in kept})
        failure.message += f"; only the wait failed, so do not repeat the call (id={receipt.id})"
        failure.next = failure.next or (command("wait", receipt.alias),)
        _raise(failure, error)


def _raise(failure: Error, error: BaseException) -> NoReturn:
    """The cause is kept, so that the Client can tell a Ctrl-C from a failure."""
    raise failure from (error.__cause__ if failure is error else error)


def _after_typing(channel: Channel, error: Error) -> Error:
    """Once a byte is out, no error may read as "nothing was typed"."""
    channel.delivery, call = Delivery.UNCONFIRMED, channel.call
    next_commands = [call.command("read")]
    if call.seen.profile and not call.action.has(Trait.ANSWERS, Trait.STOPS_TURN, Trait.BY_HAND):
        next_commands += [call.command("submit"), call.command("clear")]
    elif channel.seen.half_typed and not call.seen.profile:
        channel.remember({"unsubmitted": call.seen.program.pid})  # The guards then allow C-u.
        next_commands.append(call.command("send", "C-u"))
    message = f"typed, but not seen to be submitted: {error.message}; do not type it again"
    if call.action.has(Trait.STOPS_TURN):
        message = f"the key was pressed, but the turn was not seen to stop: {error.message}"
    elif call.action.has(Trait.BY_HAND):
        message = f"some of the keys may have been sent: {error.message}"
    if isinstance(error, Ended):
        error.message, error.next = message, tuple(next_commands)
        return error
    if not isinstance(error, Refused):
        return Unconfirmed("unconfirmed", message, next_commands)
    if call.action.sends_raw_keys:
        sent, planned = len(channel.written), len(call.data)
        message = f"only the first {sent} of the keys' {planned} bytes were sent: {error.message}"
    return Unconfirmed(error.code, message, next_commands)
