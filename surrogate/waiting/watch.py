"""The results that any wait can end with, each with the commands to try next."""

from surrogate.detect import prompts
from surrogate.detect.observation import Observation
from surrogate.journal import markers
from surrogate.model.errors import command
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.screen import unwrapped
from surrogate.model.states import Status

# A prompt must stand this long to count. A program that was just answered, or that reads its
# terminal only in passing, shows one for a moment.
ASKING_FOR = 0.12
UNDRAWN_DIALOG_FOR = 2.5  # A state file can say "waiting" before or after the screen does.
TAIL_ROWS = 5  # A timeout's result shows so many last rows.


def asking(seen: Observation) -> Outcome:
    """The result for a session that needs an answer."""
    alias, result = seen.session.alias, Outcome(**seen.fields())
    question, next_command = _question(seen), command("handoff", alias)
    if seen.dialog:
        message = f"{alias} {seen.dialog.described}"
        next_command = command("answer", alias, "cancel") if seen.dialog.is_panel else next_command
    elif seen.status == Status.AWAITING_SECRET:
        message = f"{alias} is asking for a secret, which only a person may type"
    elif prompts.is_pager(seen.screen):
        message, next_command = f"{alias} shows a pager", command("send", alias, "q")
    else:
        message = f"{alias} is waiting for input{question and f': {question}'}"
        next_command = command("help", "type")
    result = result if seen.dialog else result._replace(prompt=question)
    return result._failed(
        Exit.WAITING, seen.status.value, message, command("read", alias), next_command
    )


def ended(seen: Observation, what: str = "") -> Outcome:
    """The result for a session that has ended. `what` goes before its alias in the message."""
    alias = seen.session.alias
    status = "" if seen.exit_code is None else f" with status {seen.exit_code}"
    next_command = command("read", alias) if any(seen.screen.rows) else command("list")
    result = Outcome(**seen.fields(), exit_code=seen.exit_code)._replace(status=Status.ENDED)
    return result._failed(Exit.ENDED, "ended", f"{what}{alias} has ended{status}", next_command)


def timed_out(seen: Observation, timeout: float, awaited: str) -> Outcome:
    """The result for a session that did not do what was `awaited` in time."""
    alias = seen.session.alias
    has_cause = seen.status == Status.UNKNOWN and seen.status_rule
    why = f", since {seen.status_rule}" if has_cause else ""
    message = f"{alias} did not {awaited} in {timeout:g} s; it is {seen.status}{why}"
    result = Outcome(**seen.fields(), tail=_last_rows(seen)[-TAIL_ROWS:])
    next_commands = command("wait", alias), command("read", alias)
    return result._failed(Exit.TIMEOUT, "timeout", message, *next_commands)


def _question(seen: Observation) -> str:
    """The last row, as what the program asks. The line that `run` typed is no question."""
    last = "".join(seen.screen.last_rows(1)).strip()
    return last if markers.without_markers([last]) else ""


def _last_rows(seen: Observation) -> list[str]:
    screen = seen.screen
    lines = unwrapped([*screen.scrollback, *screen.rows], screen.width)
    has_markers = any("[run " in line for line in lines)
    return [*filter(None, markers.without_markers(lines) if has_markers else screen.rows)]
