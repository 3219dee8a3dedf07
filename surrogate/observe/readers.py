"""Whether anything reads a session's terminal. If not, typed text waits for whatever reads next."""

from surrogate.model.states import Status
from surrogate.observe.observation import Observation
from surrogate.system import processes


def nobody_reads(seen: Observation) -> bool:
    """True only where that is known. A program that has made its terminal raw means to read it."""
    device, program = seen.terminal, seen.program
    if seen.profile or seen.status != Status.RUNNING or device.reading is not False:
        return False
    if program.hidden or not (device.line_mode or program.is_shell):
        return False
    from surrogate.system import terminal

    root = processes.get(seen.session.pid)
    everyone = [root, *processes.descendants(root.pid)] if root else []
    job = (p for p in everyone if p.terminal == program.terminal and p.group == p.foreground)
    return not any(terminal.may_be_polled(process.pid, program.terminal) for process in job)
