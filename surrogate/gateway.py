"""The one path of every action that changes a session.

resolve → lock → observe → judge → record → look again and write → confirm → record
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from surrogate import guards, hosts, locking, memory, naming, polling, recording, settings
from surrogate.audit import entry as audit
from surrogate.channel import NONE, UNCONFIRMED, Channel
from surrogate.guards import target
from surrogate.guards.case import TYPING, Case, Request
from surrogate.observe import rights, state
from surrogate.result import Ended, Exit, Failure, Refusal, Result, command
from surrogate.screen import Screen
from surrogate.session import Session, Stroke
from surrogate.system import failures

Plan = Callable[[Case], Sequence[Stroke]]  # the bytes to send, given what is seen
Deliver = Callable[[Channel], Result]
Patience = Callable[[Case], float]  # how long to wait for a better moment than this one

STARTUP_PATIENCE = 30.0
REDRAW_PATIENCE = 1.0


def for_agents_box(case: Case) -> float:
    seen = case.seen
    drawn = seen.dialog.choices if seen.dialog else seen.box
    if not seen.profile or drawn or case.action not in TYPING:
        return 0.0
    return STARTUP_PATIENCE if seen.status == state.STARTING else REDRAW_PATIENCE


def act(
    request: Request,
    deliver: Deliver,
    plan: Plan = lambda _: (),
    patience: Patience = for_agents_box,
    sessions: Sequence[Session] | None = None,
) -> Result:
    options = settings.load()
    sessions = hosts.sessions() if sessions is None else sessions
    unseen = state.Observation(naming.resolve(request.target, sessions), Screen())
    case = Case(audit.new_id(), request, rights.caller(sessions), unseen, {}, options)
    with ExitStack() as lock:
        try:
            case = lock.enter_context(_locked(case, patience))
            case = case._replace(strokes=tuple(plan(case)))
        except Failure as refusal:  # It gave up on the lock, on a better moment or on the host.
            _record_refusal(_with_a_look(case, refusal), refusal)
            raise
        return carry_out(case, deliver)


def carry_out(case: Case, deliver: Deliver) -> Result:
    try:
        permit = guards.judge(case)
        polling.check_cancelled()
    except Failure as refusal:
        _record_refusal(case, refusal)
        raise
    if case.request.dry_run:
        fields = {**case.seen.fields(), **_dry_run_fields(case)}
        return Result(f"would send {fields['bytes']!r} to {case.alias}", fields)
    recording.write(case, audit.ATTEMPT)
    channel = Channel(case, permit)
    try:
        result = polling.uncancelled(lambda: deliver(channel))
    except (Exception, KeyboardInterrupt) as error:
        raise _failed(channel, failures.of(error)) from None
    warnings = [*case.settings.warnings, *result.warnings]
    try:
        done = case._replace(seen=case.seen._replace(session=channel.seen.session))
        recording.write(done, audit.ALLOW, echoed=channel.echoed, delivery=channel.delivery)
    except Failure as failure:  # it is done, and must not be done again for a lost record
        warnings.append(failure.message)
    return result._replace(warnings=warnings).adding(**channel.fields())


@contextmanager
def keeping_receipt(done: Mapping[str, Any]) -> Iterator[None]:
    """For the wait after an action, whose fields are `done`. No failure there undoes the action."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        failure = failures.of(error)
        kept = ("session", "alias", "host", "id", "delivery")
        failure.fields.update({key: done[key] for key in kept if key in done})
        failure.message += f"; only the wait failed, so do not repeat the call (id={done['id']})"
        failure.next = failure.next or [command("wait", done["alias"])]
        raise failure from None


@contextmanager
def _locked(case: Case, patience: Patience) -> Iterator[Case]:
    """The case with a look taken under the lock. Waiting for a better moment holds no lock."""
    session, waited = case.seen.session, polling.Steady()

    def look() -> Case:
        return case._replace(seen=state.observe(session), memory=memory.load(session))

    def is_time(now: Case) -> bool:
        hopeless = now.seen.status == state.ENDED or target.is_callers_own(now)
        worth = 0.0 if hopeless else patience(now)
        return waited.seconds(worth) >= worth

    while True:
        with locking.held(session) as lock:
            if is_time(now := look()):
                yield now._replace(lock=lock)
                return
        polling.until(lambda: is_time(look()) or None, math.inf)


def _with_a_look(case: Case, refusal: Failure) -> Case:
    """Whether the text may be logged depends on what the session shows."""
    if not case.seen.program.pid and refusal.code != "unresponsive":
        with suppress(Failure):
            return case._replace(seen=polling.uncancelled(lambda: state.observe(case.seen.session)))
    return case


def _record_refusal(case: Case, refusal: Failure) -> None:
    refusal.fields.update(case.seen.fields(), id=None, delivery=NONE)
    if case.request.dry_run:
        refusal.fields.update(_dry_run_fields(case), verdict="deny")
        return
    try:
        recording.write(case, audit.DENY, refusal.code, message=refusal.message)
        refusal.fields["id"] = case.id
    except Failure as failure:
        refusal.message += f" (not logged: {failure.message})"


def _failed(channel: Channel, failure: Failure) -> Failure:
    """Log the end of an action that was on record as an attempt."""
    if channel.delivery == NONE:
        channel.forget()
        if failure.code == "unresponsive" and channel.case.action in ("new", "prune"):
            failure.message += "; it may still happen when the host wakes, so look before repeating"
    else:
        failure = _after_typing(channel, failure)
    decision = audit.DENY if isinstance(failure, Refusal) else audit.FAIL
    outcome = {"message": failure.message, "delivery": channel.delivery}
    with suppress(Failure):
        recording.write(channel.case, decision, failure.code, channel.echoed, **outcome)
    failure.fields.update(channel.fields())
    return failure


def _dry_run_fields(case: Case) -> dict[str, object]:
    sent = b"".join(stroke.bracketed() for stroke in case.strokes)
    return {
        "dry_run": True,
        "verdict": "allow",
        "bytes": sent.decode(),
        "id": None,
        "delivery": NONE,
    }


def _after_typing(channel: Channel, error: Failure) -> Failure:
    """Once a byte is out, no error may read as "nothing was typed"."""
    channel.delivery, case = UNCONFIRMED, channel.case
    ways = [case.command("read")]
    if case.seen.profile and case.action != "answer":
        ways += [case.command("submit"), case.command("clear")]
    elif channel.seen.half_typed and not case.seen.profile:
        ways.append(case.command("send", "C-u"))
    code = error.code if isinstance(error, Refusal | Ended) else UNCONFIRMED
    status = Exit.ENDED if isinstance(error, Ended) else Exit.UNCONFIRMED
    message = f"typed, but not seen to be submitted: {error.message}; do not type it again"
    if case.action == "send" and isinstance(error, Refusal):
        sent, planned = len(channel.written), len(case.data)
        message = f"only the first {sent} of the keys' {planned} bytes were sent: {error.message}"
    return Failure(code, message, status, ways)
