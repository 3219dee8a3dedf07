"""Ending one session, and dropping what surrogate kept about it."""

from collections.abc import Callable, Sequence

from surrogate import gateway, hosts, memory, polling
from surrogate.channel import Channel
from surrogate.guards import oversight, target
from surrogate.guards.case import Request
from surrogate.observe import state
from surrogate.observe.state import Observation
from surrogate.result import Ended, Failure, Refusal, Result, command
from surrogate.session import Session

PASSING_CLIENT = 0.3  # zmx counts another caller's `list` or `history` as a client, for a moment
END_PATIENCE = 5.0

WhyKept = Callable[[Observation], str | None]


def prune(
    session: Session,
    sessions: Sequence[Session],
    dry_run: bool = False,
    why_kept: WhyKept | None = None,
) -> Result:
    """In a sweep, `why_kept` has the last word: under the lock, on a fresh look."""

    def deliver(channel: Channel) -> Result:
        listed = channel.seen._replace(session=_listed_again(session))
        target.attached(channel.case._replace(seen=listed))
        now = channel.now()
        oversight.paused(now)
        target.not_yours_to_end(now)
        if why_kept and (reason := why_kept(now.seen)):
            message = f"{session.alias} is no longer stale: {reason}"
            raise Refusal("not-stale", message, command("stale"))
        hosts.of(session).kill(channel.permit)
        _await_end(session)
        _forget(session)
        return Result(fields={"status": state.ENDED})

    request = Request("prune", session.alias, dry_run=dry_run, unattended=why_kept is not None)
    return gateway.act(request, deliver, sessions=sessions)


def _listed_again(session: Session) -> Session:
    """Since the first listing someone may have attached, or a new session taken the name."""

    def look() -> Session:
        for listed in hosts.of(session).sessions():
            if listed.key == session.key:
                return listed._replace(alias=session.alias)
        raise Ended(session.alias)

    return polling.until(lambda: None if (now := look()).clients else now, PASSING_CLIENT) or look()


def _await_end(session: Session) -> None:
    def is_gone() -> bool | None:
        # Before zmx 0.7 the socket outlives `kill` for a moment, and is listed as unresponsive.
        named = (s for s in hosts.of(session).sessions() if s.handle == session.handle)
        return None if any(s.key == session.key or not s.responsive for s in named) else True

    if not polling.until(is_gone, END_PATIENCE):
        message = f"{session.host} was told to end {session.alias}, but still lists it"
        raise Failure("host", message, next=[command("list")])


def _forget(session: Session) -> None:
    memory.forget(session)
    if session.host == "zmx":
        from surrogate.hosts import bridges

        for bridge in bridges.listed():
            if bridge.key == session.key:
                bridges.close(bridge)
