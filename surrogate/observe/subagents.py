"""Whether an agent has a subagent at work. It is then in its turn, however idle it looks."""

from surrogate.model.states import Status
from surrogate.observe import conversation
from surrogate.observe.observation import Observation
from surrogate.observe.transcript import format_named
from surrogate.store import session_state


def any_at_work(seen: Observation) -> bool:
    """Whether one works for the conversation on show, or for that of the last message."""
    if not (seen.profile and seen.profile.transcript):
        return False
    # Few conversations have one, and to tell which is the session's takes much longer.
    served = {*format_named(seen.profile.transcript).delegating(seen.program.pid)}
    if not served:
        return False
    message = session_state.load(seen.session).get("message")
    own = conversation.on_show(seen, message), conversation.holding(seen, message)
    return any(each.path in served for each in own if each)


def work_alone(seen: Observation) -> bool:
    """Whether the agent's own model has stopped, so that its key to cancel stops nothing."""
    if seen.status != Status.RUNNING or not any_at_work(seen):
        return False
    shown = conversation.on_show(seen, session_state.load(seen.session).get("message"))
    last = shown.last_turn() if shown else None
    return bool(last and last.finished)
