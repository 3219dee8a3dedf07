"""The one path of every action that changes a session.

resolve → lock → observe → judge → record → look again and write → confirm → record
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import entry as audit
from surrogate.gateway import guards, locking, recording
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import target
from surrogate.gateway.guards.call import TYPING, Call, Request
from surrogate.hosts import naming
from surrogate.model.errors import (
    Ended,
    Error,
    Refused,
    Unconfirmed,
    command,
)
from surrogate.model.result import Result
from surrogate.model.screen import Screen
from surrogate.model.session import Session, Stroke
from surrogate.model.states import Delivery, Status
from surrogate.observe import rights, state
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.system import failures, polling

Plan = Callable[[Call], Sequence[Stroke]]  # the bytes to send, given what is seen
Deliver = Callable[[Channel], Result]
Patience = Callable[[Call], float]  # how long to wait for a better moment than this one

STARTUP_PATIENCE = 30.0
REDRAW_PATIENCE = 1.0


def for_agents_box(call: Call) -> float:
    seen = call.seen
    drawn = seen.dialog.choices if seen.dialog else seen.box
    if not seen.profile or drawn or call.action not in TYPING:
        return 0.0
    return STARTUP_PATIENCE if seen.status == Status.STARTING else REDRAW_PATIENCE


def act(
    request: Request,
    deliver: Deliver,
    plan: Plan = lambda _: (),
    patience: Patience = for_agents_box,
    sessions: Sequence[Session] | None = None,
) -> Result:
    options = this_process.settings().typing
    sessions = hosts.sessions(this_process.settings()) if sessions is None else sessions
    unseen = Observation(naming.resolve(request.target, sessions), Screen())
    call = Call(
        audit.new_id(), request, rights.actor(this_process.context(), sessions), unseen, {}, options
    )
    with ExitStack() as lock:
        try:
            call = lock.enter_context(_locked(call, patience))
            call = call._replace(strokes=tuple(plan(call)))
        except Error as refusal:  # It gave up on the lock, on a better moment or on the host.
            _record_refusal(_with_a_look(call, refusal), refusal)
            raise
        return carry_out(call, deliver)


def carry_out(call: Call, deliver: Deliver) -> Result:
    try:
        permit = guards.judge(call)
        polling.check_cancelled()
    except Error as refusal:
        _record_refusal(call, refusal)
        raise
    if call.request.dry_run:
        fields = {**call.seen.fields(), **_dry_run_fields(call)}
        return Result(f"would send {fields['bytes']!r} to {call.alias}", fields)
    recording.write(call, audit.ATTEMPT)
    channel = Channel(call, permit)
    try:
        result = polling.uncancelled(lambda: deliver(channel))
    except (Exception, KeyboardInterrupt) as error:
        raise _failed(channel, failures.of(this_process.settings(), error)) from None
    warnings = [*call.settings.warnings, *result.warnings]
    try:
        done = call._replace(seen=call.seen._replace(session=channel.seen.session))
        recording.write(done, audit.ALLOW, echoed=channel.echoed, delivery=channel.delivery)
    except Error as failure:  # it is done, and must not be done again for a lost record
        warnings.append(failure.message)
    return result._replace(warnings=warnings).adding(**channel.fields())


@contextmanager
def keeping_receipt(done: Mapping[str, Any]) -> Iterator[None]:
    """For the wait after an action, whose fields are `done`. No failure there undoes the action."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        failure = failures.of(this_process.settings(), error)
        kept = ("session", "alias", "host", "id", "delivery")
        failure.fields.update({key: done[key] for key in kept if key in done})
        failure.message += f"; only the wait failed, so do not repeat the call (id={done['id']})"
        failure.next = failure.next or [command("wait", done["alias"])]
        raise failure from None


@contextmanager
def _locked(call: Call, patience: Patience) -> Iterator[Call]:
    """The call with a look taken under the lock. Waiting for a better moment holds no lock."""
    session, waited = call.seen.session, polling.Steady()

    def look() -> Call:
        return call._replace(seen=state.observe(session), memory=memory.load(session))

    def is_time(now: Call) -> bool:
        hopeless = now.seen.status == Status.ENDED or target.is_callers_own(now)
        worth = 0.0 if hopeless else patience(now)
        return waited.seconds(worth) >= worth

    while True:
        with locking.held(session) as lock:
            if is_time(now := look()):
                yield now._replace(lock=lock)
                return
        polling.until(lambda: is_time(look()) or None, math.inf)


def _with_a_look(call: Call, refusal: Error) -> Call:
    """Whether the text may be logged depends on what the session shows."""
    if not call.seen.program.pid and refusal.code != "unresponsive":
        with suppress(Error):
            return call._replace(seen=polling.uncancelled(lambda: state.observe(call.seen.session)))
    return call


def _record_refusal(call: Call, refusal: Error) -> None:
    refusal.fields.update(call.seen.fields(), id=None, delivery=Delivery.NONE)
    if call.request.dry_run:
        refusal.fields.update(_dry_run_fields(call), verdict="deny")
        return
    try:
        recording.write(call, audit.DENY, refusal.code, message=refusal.message)
        refusal.fields["id"] = call.id
    except Error as failure:
        refusal.message += f" (not logged: {failure.message})"


def _failed(channel: Channel, failure: Error) -> Error:
    """Log the end of an action that was on record as an attempt."""
    if channel.delivery == Delivery.NONE:
        channel.forget()
        if failure.code == "unresponsive" and channel.call.action in ("new", "prune"):
            failure.message += "; it may still happen when the host wakes, so look before repeating"
    else:
        failure = _after_typing(channel, failure)
    decision = audit.DENY if isinstance(failure, Refused) else audit.FAIL
    outcome = {"message": failure.message, "delivery": channel.delivery}
    with suppress(Error):
        recording.write(channel.call, decision, failure.code, channel.echoed, **outcome)
    failure.fields.update(channel.fields())
    return failure


def _dry_run_fields(call: Call) -> dict[str, object]:
    sent = b"".join(stroke.bracketed() for stroke in call.strokes)
    return {
        "dry_run": True,
        "verdict": "allow",
        "bytes": sent.decode(),
        "id": None,
        "delivery": Delivery.NONE,
    }


def _after_typing(channel: Channel, error: Error) -> Error:
    """Once a byte is out, no error may read as "nothing was typed"."""
    channel.delivery, call = Delivery.UNCONFIRMED, channel.call
    ways = [call.command("read")]
    if call.seen.profile and call.action != "answer":
        ways += [call.command("submit"), call.command("clear")]
    elif channel.seen.half_typed and not call.seen.profile:
        ways.append(call.command("send", "C-u"))
    code = error.code if isinstance(error, Refused | Ended) else Delivery.UNCONFIRMED
    message = f"typed, but not seen to be submitted: {error.message}; do not type it again"
    if call.action == "send" and isinstance(error, Refused):
        sent, planned = len(channel.written), len(call.data)
        message = f"only the first {sent} of the keys' {planned} bytes were sent: {error.message}"
    if isinstance(error, Ended):
        error.message, error.next = message, ways
        return error
    return Unconfirmed(code, message, ways)
