"""`--tag` on `type`, `cancel`, `wait`, `pause` and `resume`: one call for all sessions with a tag.

A broadcast finds the members, and makes the ordinary call for each. So each has its own guards, id
and receipt, on whichever machine it is. The calls run side by side, and one that fails stops no
other.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from typing import TypeVar

from surrogate import hosts
from surrogate.audit import redact
from surrogate.detect import state
from surrogate.detect.observation import Observation
from surrogate.gateway import delivery, idempotency
from surrogate.identity import rights
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error, Failed, command
from surrogate.model.results import Exit, Result
from surrogate.model.results.session import (
    Member,
    Members,
    Names,
    Outcome,
    Outcomes,
    Paused,
    State,
)
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import SessionState
from surrogate.system import diagnostics, failures, polling
from surrogate.verbs.names import warn_of_lost

R = TypeVar("R", bound=Result)

PATIENCE = 20.0  # By default, a member gets this long to be ready for its first key.
AT_ONCE = 8  # By default, sshd turns logins away once 10 are under way.
TICK = 0.05


def members(context: Context, tags: Mapping[str, str], look: bool) -> Members:
    """This machine's listed sessions with these tags, oldest first. `look` tells what they run."""
    listed = hosts.sessions(context.settings)
    # Tags go by a session's key, which only its host knows.
    unknown = [f"{each.title} does not answer" for each in listed if not each.responsive]
    states = {each.key: session_state.load(each) for each in listed if each.responsive}
    tagged = [
        each
        for each in sorted(listed, key=lambda each: each.created)
        if each.responsive and redact.tags_match(tags, session_state.tags(states[each.key]))
    ]
    looks, own = [Observation(each, Screen()) for each in tagged], set[str]()
    if look:
        warn_of_lost(context.settings)
        looks = state.observe_all(tagged)
        own = {each.key for each in rights.actor(context, listed).own}
    return Members(
        sessions=[_member(s, states[s.session.key]) for s in looks if s.session.key not in own],
        unknown=[*listed.silent.values(), *unknown],
    )


def _member(seen: Observation, stored: SessionState) -> Member:
    origin = session_state.origin(seen.session, stored)
    is_agent = seen.kind == Kind.AGENT
    if seen.kind == Kind.UNKNOWN or seen.status == Status.ENDED:  # It may be starting, or hang.
        spec = launch_specs.load(seen.session.settings, origin)
        is_agent = spec["kind"] == Kind.AGENT if spec else seen.status == Status.UNKNOWN
    is_at_prompt = seen.kind == Kind.SHELL and seen.status == Status.IDLE
    return Member(
        **seen.session.fields(),
        ui_hint=seen.kind,
        status=seen.status,
        _key=seen.session.key,
        _origin=origin,
        _is_agent=is_agent,
        _has_work=not is_at_prompt or bool(stored.get("job") or stored.get("message")),
    )


def chosen(
    found: Members, tags: Mapping[str, str], what: str, fits: Callable[[Member], bool] = bool
) -> Members:
    """The members that fit. To have none is an error, and `what` names the kind that was sought."""
    kept = [each for each in found.sessions if fits(each)]
    if not kept:
        if found.unknown:
            raise Failed("unresponsive", _doubt(found), [command("doctor")])
        wanted = redact.redact(" and ".join(f"{key}={value}" for key, value in tags.items()))
        raise Failed("not-found", f"no {what} has the tag {wanted}", [command("who")])
    if others := [each._title for each in found.sessions if not fits(each)]:
        diagnostics.warn(f"left out, as no {what}: {', '.join(others)}")
    return found._replace(sessions=kept)


def _doubt(found: Members) -> str:
    return f"{'; '.join(found.unknown)}, so sessions with the tag may be missing"


def message(
    context: Context,
    find: Callable[[], Members],
    listed: Callable[[], Sequence[Session]],
    call: Callable[[Context, Member, str | None], Result],
    key: str | None,
    said: object,
    patience: float,
) -> Outcomes:
    """`type --tag`. `call` types to one member under a key, and `said` stands for the text."""
    if key is None:
        return keys(context, find(), lambda context, member: call(context, member, None), patience)
    with idempotency.in_doubt_if_used(context.settings, key):
        found, actor = find(), rights.actor(context, listed())

    def with_own_key(context: Context, member: Member) -> Result:
        origin = member._origin.removesuffix(f"@{member.machine}")
        return call(context, member, idempotency.of_member(key, origin))

    file, is_repeat = idempotency.use_for_broadcast(context.settings, actor.owners, key, said)
    done = keys(context, found, with_own_key, patience, has_key=True)
    if done.delivery != Delivery.NONE:
        return done
    if not is_repeat:
        file.unlink(missing_ok=True)
        return done
    assert done.error
    said = f"{done.error.message}; an earlier call may have reached some, so keep this key"
    done = done._replace(delivery=delivery.IN_DOUBT)
    return done._failed(Exit.UNCONFIRMED, "partial", said, *done.next)


def keys(
    context: Context,
    found: Members,
    call: Callable[[Context, Member], Result],
    patience: float = PATIENCE,
    has_key: bool = False,
) -> Outcomes:
    """Make a call that presses keys for each member. Only if none got any may it be repeated."""
    ends, stop = _each(context, found.sessions, call, patience)
    rows = [
        Outcome(**State._shared_by(member), id=None, delivery=delivery.NOTHING)._replace(
            **Outcome._shared_by(end) | Names._shared_by(member)
        )
        for member, end in zip(found.sessions, ends, strict=True)
    ]
    done = _joined(Outcomes(count=len(rows), sessions=rows), rows, found)
    overall = delivery.of_broadcast([row.delivery for row in rows], is_whole=done.ok)
    done = done._replace(delivery=overall)
    if done.error and overall != Delivery.NONE:
        reached = ", ".join(row._title for row in rows if row.delivery != Delivery.NONE)
        advice = (
            "a repeat with this --key reaches only" if has_key else "do not repeat it, but name"
        )
        said = f"{done.error.message}; count it as delivered to {reached}"
        said += f"; {advice} those that it missed"
        done = done._failed(Exit.UNCONFIRMED, "partial", said, *done.next)
    return _unless_stopped(context, done, stop)


def switch_pause(
    context: Context, found: Members, call: Callable[[Context, Member], Result], paused: bool
) -> Paused:
    """`pause --tag` or `resume --tag`. Of a member whose call has failed, `paused` is None."""
    ends, stop = _each(context, found.sessions, call, PATIENCE)
    rows = [
        Paused(**{"paused": None, "id": None, **Paused._shared_by(end), **Names._shared_by(member)})
        for member, end in zip(found.sessions, ends, strict=True)
    ]
    is_whole = not found.unknown and all(row.paused == paused for row in rows)
    done = Paused(paused=paused if is_whole else None, id=None, count=len(rows), sessions=rows)
    return _unless_stopped(context, _joined(done, rows, found), stop)


def warn_of_doubt(found: Members) -> None:
    if found.unknown:
        diagnostics.warn(_doubt(found))


def with_doubt(done: R, found: Members) -> R:
    """The result, but failed or warned if some sessions with the tag may have been missed."""
    if done.error or not found.unknown:
        warn_of_doubt(found)
        return done
    return done._failed(Exit.ERROR, "unresponsive", _doubt(found), command("doctor"))


def _joined(done: R, rows: Sequence[Outcome | Paused], found: Members) -> R:
    """The result for all, with the first failure's code and each failure's way forward."""
    if failed := [row for row in rows if row.error]:
        first, ways = failed[0].error, dict.fromkeys(way for row in failed for way in row.next)
        assert first
        message = f"it failed for {len(failed)} of {len(rows)}: {first.message}"
        done = done._failed(first._exit, first.code, message, *ways)
    return with_doubt(done, found)


def _each(
    context: Context,
    sessions: Sequence[Member],
    call: Callable[[Context, Member], Result],
    patience: float,
) -> tuple[list[Result], BaseException | None]:
    """Each member's result, and the Ctrl-C or cancellation that has come meanwhile, if any.

    That ends the calls that still wait, but never a delivery halfway.
    """
    is_over = threading.Event()
    stop: BaseException | None = None

    def work(member: Member) -> Result:
        deadline = polling.Deadline(patience)

        def check() -> None:
            if is_over.is_set():
                raise Cancelled
            if not deadline.left():
                late = Cancelled()
                late.code, late.message = "busy", f"{member._title} was not ready in {patience:g} s"
                raise late

        try:
            check()
            own = context._replace(caller=context.caller._replace(check_cancelled=check))
            return call(own, member)
        except Error as failure:
            return failure.result

    with futures.ThreadPoolExecutor(AT_ONCE) as pool:
        calls = [pool.submit(work, member) for member in sessions]
        while not all(each.done() for each in calls):
            try:
                futures.wait(calls, TICK)
                polling.check_cancelled()
            except (Cancelled, KeyboardInterrupt, SystemExit) as cause:
                is_over.set()  # A second Ctrl-C must not cost the receipts either.
                stop = stop or cause
    return [each.result() for each in calls], stop


def _unless_stopped(context: Context, done: R, stop: BaseException | None) -> R:
    """The result, or else the Ctrl-C, which then carries it. A cancellation shows in its rows."""
    if stop is None or isinstance(stop, Cancelled):
        return done
    failure = failures.of(context.settings, stop)
    failure._known = done
    if getattr(done, "delivery", delivery.NOTHING) != Delivery.NONE:
        failure.message += " after it had acted, so do not repeat the call"
        failure.next = [command("audit")]
    failures.raise_from(failure, stop)
