"""Brings what an agent has told its hook into the history of its session.

The hook cannot afford to find the session, so it leaves that to a process of its own.
"""

from surrogate import history, hosts
from surrogate.detect import hooked, state
from surrogate.detect.observation import Observation
from surrogate.history import noting
from surrogate.hook import records
from surrogate.hook.records import Named
from surrogate.identity import caller
from surrogate.model.caller import Context
from surrogate.store import session_state
from surrogate.system import polling, processes

# Only its name on the screen ties a daemon's conversation to a session, and that comes late.
SHOWS_WITHIN = 15.0


def follow(context: Context, folder: str) -> None:
    """Note the conversations that this folder of the hook's names."""
    named = records.named(folder)
    if not named or _is_taken_in(context, named) or processes.identity(named.pid) != named.process:
        return
    thread = known.conversation if (known := records.state(folder)) else ""
    as_agent = context.caller._replace(pid=named.pid, thread=thread, claimed_sessions=())

    def is_settled() -> bool | None:
        place = caller.identify(as_agent, hosts.sessions(context.settings))
        for seen in map(state.observe, place.own):
            if seen.profile and (own := _if_its_own(seen, folder, named.pid)):
                noting.note_look(own, session_state.load(own.session))
                return True
        return None if place.daemon_of and place.own else True

    polling.until(is_settled, SHOWS_WITHIN)


def _is_taken_in(context: Context, named: Named) -> bool:
    """Feed the history that has this agent already. That needs no look, so it may have died."""
    if not (origin := history.origin_running(context.settings, named.pid, named.process)):
        return False
    if processes.still_runs(named.pid, 0.0, named.process):
        history.note_alive(context.settings, origin, named.pid, named.process)
    with history.editing(context.settings, origin) as past:
        its = [each for each in past["agents"] if each["hints"]["pid"] == named.pid]
        its = [each for each in its if each["process"] == named.process]
        for agent in its:
            noting.take_in_named(agent)
    return bool(its)


def _if_its_own(seen: Observation, folder: str, pid: int) -> Observation | None:
    """The look, if its agent is this process or shows the conversation of this folder."""
    assert seen.profile
    if seen.program.pid == pid:
        return seen
    hook = hooked.record_of(seen, seen.profile)
    return seen._replace(hook=hook) if hook and hook.folder == folder else None
