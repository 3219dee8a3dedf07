"""Where an agent's records and its screen disagree, as they may after a release changes either."""

import re
import time

from surrogate.model.states import Status
from surrogate.observe import agent, conversation
from surrogate.observe.observation import Observation
from surrogate.observe.turns import Turn
from surrogate.store import session_state

RECORDS_WITHIN = 3.0  # An idle agent has recorded a message after this many seconds.


def of(seen: Observation) -> tuple[str | None, list[str]]:
    """What the agent's records say, and a sentence for each disagreement."""
    assert seen.profile
    reported, message = seen.reported, session_state.load(seen.session).get("message")
    shown = conversation.on_show(seen, message)
    turn = shown.last_turn() if shown else None
    facts = [f"its state file says {reported}"] if reported else []
    facts += [f"its transcript says that the last turn {_how(turn)}"] if turn else []

    screen, found = _screen_says(seen), []
    # A panel counts as waiting in a state file, and a draft hides the words for working.
    is_plain = not (seen.dialog and not seen.dialog.asks) and not (seen.box and seen.box.text)
    if reported and reported != screen and is_plain:
        found.append(f"its state file says {reported}, but its screen says {screen}")
    if (
        turn
        and not turn.may_resume
        and screen == (Status.RUNNING if turn.finished else Status.IDLE)
    ):
        found.append(f"{facts[-1]}, but its screen says {screen}")
    if message and message["agent"] == seen.program.pid and seen.profile.transcript:
        is_due = seen.status == Status.IDLE and time.time() - message["sent"] > RECORDS_WITHIN
        if is_due and not conversation.holding(seen, message):
            found.append("no transcript has the last message, though it left the box")
    return "; ".join(facts) or None, [f"records and screen disagree: {each}" for each in found]


def _screen_says(seen: Observation) -> Status:
    assert seen.profile
    if seen.dialog and (seen.dialog.choices or not seen.box):
        return Status.AWAITING_APPROVAL
    if agent.working_rows(seen) or re.search(seen.profile.working_title, seen.screen.title):
        return Status.RUNNING
    return Status.IDLE if seen.box else Status.UNKNOWN


def _how(turn: Turn) -> str:
    if not turn.finished:
        return "has not ended"
    return "failed" if turn.failure else "was interrupted" if turn.aborted else "was answered"
