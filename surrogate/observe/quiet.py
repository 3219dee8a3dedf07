"""What a program's silence says. One look cannot tell that, so only waits use this."""

from surrogate.model.states import Kind, Status
from surrogate.observe import prompts
from surrogate.observe.observation import Observation
from surrogate.system import processes

ASKS_AFTER = 1.0  # The screen must have stood still for this many seconds.


def with_silence(seen: Observation, still: float) -> Observation:
    """A program that seems to run is asking, if it has stopped where an answer would go."""
    if still < ASKS_AFTER or seen.status != Status.RUNNING or seen.kind != Kind.UNKNOWN:
        return seen
    if not seen.screen.modes.cursor_visible or seen.terminal.unread or seen.program.busy:
        return seen
    rule = _in_line_mode(seen) if seen.terminal.line_mode else _in_raw_mode(seen)
    if rule is None or any(map(_is_at_work, processes.descendants(seen.program.pid))):
        return seen
    return seen.because(Status.AWAITING_INPUT, rule)


def _in_line_mode(seen: Observation) -> str | None:
    """Only Linux tells whether a program is reading."""
    line = seen.screen.before_cursor
    asks = prompts.invites_an_answer(line) or line.endswith("> ")
    is_possible = seen.terminal.reading is None and seen.program.name != "sleep"
    return "it is silent after a prompt" if asks and is_possible else None


def _in_raw_mode(seen: Observation) -> str | None:
    """A program makes its terminal raw to read keys. But ssh and the like do so for any work."""
    line = seen.screen.before_cursor.rstrip()
    if seen.program.is_remote:
        return None
    if seen.screen.modes.alternate:
        return "a full-screen program is silent and shows its cursor"
    is_progress = line.endswith(("..", "…")) or prompts.is_percent(line)
    return "it reads keys, and is silent in mid-line" if line and not is_progress else None


def _is_at_work(process: processes.Process) -> bool:
    return process.name == "sleep" or process.state in "RD"
