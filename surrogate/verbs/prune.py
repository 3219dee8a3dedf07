"""Ending one session, and dropping what surrogate has stored about sessions that are gone."""

from collections.abc import Callable, Sequence

from surrogate import hosts
from surrogate.detect.observation import Observation
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.hook import recording, records
from surrogate.hosts import hangup
from surrogate.journal import redaction_backlog
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Ended, Failed, Refused, command
from surrogate.model.results.session import Receipt
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Ending, Kind, Status
from surrogate.queue import undelivered
from surrogate.store import aliases, launch_specs, session_state, xdg_folders
from surrogate.system import polling, processes
from surrogate.verbs import cut_offs, ends, lost_sessions

PASSING_CLIENT = 0.3  # For a moment, zmx counts another caller's `list` or `history` as a client.
END_TIMEOUT = 5.0

WhyKept = Callable[[Observation], str | None]


def prune(
    context: Context,
    session: Session,
    sessions: Sequence[Session],
    dry_run: bool = False,
    why_kept: WhyKept | None = None,
    is_replaced: bool = False,
) -> Receipt:
    """End the session if it still runs, and forget it.

    In a sweep, `why_kept` has the last word: under the lock, on the last look. What is stored about
    a session that `is_replaced` stays, in case its restart fails.
    """
    request = Request(Action.PRUNE, session.alias, dry_run=dry_run, unattended=why_kept is not None)
    if is_replaced:
        request = request._replace(logged="to make way for its restart")
    lost = None if session in sessions else Observation(session, Screen(), status=Status.ENDED)
    if session.clients and session.host == "zmx" and lost is None:
        settled = session._replace(clients=_listed_again(session).clients)
        sessions = [settled if each == session else each for each in sessions]
    with Gate(context, request, sessions, lost) as gate:
        if dry_run:
            return gate.dry_run()
        channel = gate.authorize()
        settings, origin = session.settings, gate.call.origin
        if lost is None:
            with ends.ending(session, origin, Ending.RESTARTED if is_replaced else Ending.PRUNED):
                _end(channel, why_kept)
        else:
            lost_sessions.check_program_ended(session)
            ends.settle_one(settings, origin)
        if not is_replaced:
            channel.warnings += cut_offs.at_prune(gate.call) + undelivered.warnings_for(session)
            launch_specs.remove(settings, origin)
            ends.note_pruned(settings, origin)
            forget(session)
        receipt = gate.finish()
        redaction_backlog.redact_ended(session.settings)
        return receipt._replace(status=Status.ENDED)


def _end(channel: Channel, why_kept: WhyKept | None) -> None:
    session = channel.seen.session
    channel.seen = channel.seen._replace(session=_listed_again(session))
    permit = channel.permit()
    if why_kept and (reason := why_kept(channel.seen)):
        message = f"{session.title} is no longer stale: {reason}"
        raise Refused("not-stale", message, command("stale"))
    job = hangup.Job(session, channel.seen.program.pid, channel.seen.program.relay)
    if session.host == "zmx" and channel.seen.kind == Kind.UNKNOWN:
        job.end_before_zmx_does()
    # A zmx session can have ended with its program, and `kill` goes by a name that is free again.
    if session.host != "zmx" or processes.get(session.pid) or _is_listed(session):
        hosts.kill(permit)
    _await_end(session)
    if session.host == "zmx":
        from surrogate.hosts.zmx import bridges

        for bridge in bridges.listed(session.settings):
            if bridge.key == session.key:
                bridges.close(bridge)
    job.end()
    channel.warnings += job.warnings()


def _is_listed(session: Session) -> bool:
    return any(listed.key == session.key for listed in hosts.listed_with(session))


def _listed_again(session: Session) -> Session:
    """The session as listed now. Someone may have attached, or a new one taken its name."""

    def look() -> Session:
        for listed in hosts.listed_with(session):
            if listed.key == session.key:
                return listed._replace(alias=session.alias)
        raise Ended(session.title)

    return polling.until(lambda: None if (now := look()).clients else now, PASSING_CLIENT) or look()


def _await_end(session: Session) -> None:
    def is_gone() -> bool | None:
        # Before zmx 0.7 the socket outlives `kill` for a moment, and is listed as unresponsive.
        named = (s for s in hosts.listed_with(session) if s.handle == session.handle)
        return None if any(s.key == session.key or not s.responsive for s in named) else True

    if not polling.until(is_gone, END_TIMEOUT):
        message = f"{session.host} was told to end {session.title}, but still lists it"
        raise Failed("host", message, next=[command("list")])


def forget(session: Session) -> None:
    _drop(session.settings, {session.key})


def forget_ended(settings: Settings, is_alive: Callable[[int], bool], listed: set[str]) -> None:
    """Forget each session that is neither listed nor alive. One out of reach is alive."""
    unlisted = {*session_state.keys(settings)} - listed
    _drop(settings, {key for key in unlisted if not is_alive(session_state.pid_in(key))})
    launch_specs.drop_old_launches(settings)


def forget_gone_agents(settings: Settings) -> None:
    """Delete what the hook has recorded of agents that no longer run."""
    for root in hook_roots(settings):
        recording.sweep(root)


def hook_roots(settings: Settings) -> list[str]:
    """The folders in which agents' hooks keep their records, as far as this caller can know."""
    places = settings, *xdg_folders.others(settings)
    return [str(place.state_dir / records.ROOT) for place in places]


def _drop(settings: Settings, keys: set[str]) -> None:
    forget_gone_agents(settings)
    aliases.drop(settings, keys)
    for key in keys:
        session_state.RECORDS.remove(session_state.file_of(settings, key))
