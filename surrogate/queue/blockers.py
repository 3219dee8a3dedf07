"""Tells what stands between a queued message and its agent."""

import time
from typing import NamedTuple

from surrogate import queue
from surrogate.detect import foreground
from surrogate.detect.agent import TurnState
from surrogate.gateway import guards
from surrogate.gateway.guards.call import Call, Request
from surrogate.model.actions import Action
from surrogate.model.errors import Refused, Undecided, command
from surrogate.model.states import Kind, Status
from surrogate.queue import Queued
from surrogate.store import launch_specs, session_state, unescaped
from surrogate.system import processes
from surrogate.waiting import turn

# A guard's refusal with one of these codes may be gone at the next look.
_PASSING = ("dialog", "draft", "paused", "changed", "secret", "input-off", "not-an-agent", "turn")
_IN_TURN = (Status.RUNNING, Status.AWAITING_APPROVAL)


class Obstacle(NamedTuple):
    code: str
    message: str


class Never(Refused):
    """The message's agent has gone for good."""


class Needless(Refused):
    """A recheck has found that the message should not go. It is withdrawn, and nobody is told."""

    def __init__(self, cause: str) -> None:
        super().__init__("cancelled", cause)


EARLIER = Obstacle("earlier", "an earlier message waits")
RETRY = Obstacle("retry", "a turn that has failed is to be retried first")


def until(moment: float) -> Obstacle:
    """The obstacle of a message that is held."""
    clock = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment))
    return Obstacle("time", f"it is held until {clock}")


def is_final(refusal: Refused) -> bool:
    """Whether this refusal ends a message that waits."""
    if isinstance(refusal, Undecided):
        return False
    return isinstance(refusal, Never) or refusal.code not in _PASSING


def request(message: Queued, target: str) -> Request:
    return Request(
        Action.TYPE,
        target,
        message["text"],
        agents_only=True,
        keep_newlines=message["keep_newlines"],
        follow_up=message["follow_up"],
        may_queue=True,
        file=unescaped(message["file"]),
    )


def obstacle(call: Call, origin: str, message: Queued) -> Obstacle | None:
    """What holds the message up, by one look. Raises Never if it can never go."""
    found = absence(call, origin, message) or of_refusal(call, guards.quick_obstacle(call))
    may_retry = not found and session_state.has_retry(call.state)
    return RETRY if may_retry and queue.is_behind_retry(call.settings, origin) else found


def of_refusal(call: Call, refusal: Refused | None) -> Obstacle | None:
    """The obstacle for a refusal that the guards say will pass, or for a follow-up's turn."""
    seen = call.seen
    if refusal is None:
        is_held_up = call.request.follow_up and turn.holds_up_follow_up(seen, call.state)
        return Obstacle("turn", f"{call.title} is in its turn") if is_held_up else None
    if seen.status == Status.STARTING or refusal.code == "not-an-agent":
        return Obstacle("starting", f"the agent in {call.title} takes no input yet")
    is_panel = refusal.code == "dialog" and seen.dialog and not seen.dialog.asks
    return Obstacle("panel" if is_panel else refusal.code, refusal.message)


def absence(call: Call, origin: str, message: Queued) -> Obstacle | None:
    """The obstacle if the message's agent lacks the keyboard, and is not about to get it."""
    seen = call.seen
    # In a restarted session, it is for whichever agent the same command has started.
    agent = message["agent"] if seen.session.key == message["target"]["key"] else 0
    if seen.status == Status.ENDED:
        return _restart_or_refusal(call, origin, "ended", f"{call.title} has ended")
    has_keyboard = any(each.pid == agent for each in processes.lineage(seen.program.pid))
    if (has_keyboard or not agent) and seen.kind != Kind.SHELL:
        return None
    if not has_keyboard and any(each.pid == seen.session.pid for each in processes.lineage(agent)):
        return Obstacle("suspended", f"the agent in {call.title} does not have the keyboard")
    cause = f"the agent that it was for has left {call.title}"
    return _restart_or_refusal(call, origin, "not-an-agent", cause)


def is_in_turn(call: Call) -> bool:
    """Whether the agent is known to work or to ask. A restless screen is no proof of that."""
    if call.seen.status == Status.IDLE:
        return bool(call.seen.profile) and call.turn in (TurnState.UNDER_WAY, TurnState.HELD)
    return bool(call.seen.profile) and call.seen.status in _IN_TURN


def is_for_present_agent(call: Call, message: Queued) -> bool:
    is_restarted = call.seen.session.key != message["target"]["key"]
    return is_restarted or message["agent"] in (0, agent_of(call))


def agent_of(call: Call) -> int:
    """The pid that stands for the agent: its outermost, since a launcher may start it anew."""
    program = call.seen.program
    if not (call.seen.profile and program.profile):
        return program.pid if call.seen.profile else 0
    outermost = program.pid
    for process in processes.lineage(program.parent):
        if foreground.identify(process).profile != program.profile:
            break
        outermost = process.pid
    return outermost


def _restart_or_refusal(call: Call, origin: str, code: str, cause: str) -> Obstacle:
    spec = launch_specs.load(call.settings, origin)
    # A command that is no agent itself may have gone on to a shell, or to another agent.
    has_moved_on = call.seen.kind != Kind.UNKNOWN and spec and spec["kind"] != Kind.AGENT
    if spec is None or spec["kind"] == Kind.SHELL or has_moved_on:
        raise Never(code, cause)
    # The alias of a session that has gone may be another's by the time that this is read.
    name = call.alias if session_state.is_alive(spec["session"]) else spec["session"]["key"]
    return Obstacle("restart", f"{cause}; `{command('restart', name)}` brings it back")
