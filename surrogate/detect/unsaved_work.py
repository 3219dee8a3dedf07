"""Whether ending a session would lose work. Whatever is in doubt counts as work."""

from collections.abc import Sequence

from surrogate.agents import profiles
from surrogate.detect import foreground
from surrogate.detect.observation import Observation
from surrogate.hosts import holder
from surrogate.model.states import Kind, Status
from surrogate.system import processes
from surrogate.system.processes import Process


def why_in_use(seen: Observation, table: Sequence[Process] | None = None) -> str | None:
    """Why ending this session would lose work, or None if it would not.

    `table` is every process of the machine, for a caller that asks about many sessions.
    """
    if seen.status != Status.ENDED and (reason := _why_not_idle(seen)):
        return reason
    jobs = _jobs(seen, processes.everything() if table is None else table)
    return f"it runs {jobs[0].name}" if jobs else None


def _why_not_idle(seen: Observation) -> str | None:
    if seen.kind == Kind.UNKNOWN or seen.program.is_remote:
        return f"it runs {seen.program.name}"
    if seen.program.stopped:
        return f"{seen.program.name} is stopped"
    if seen.status != Status.IDLE:
        return "a line is half typed" if seen.half_typed else f"it is {seen.status}"
    if seen.kind == Kind.AGENT and not (seen.box and not seen.box.text.strip()):
        return "its box holds a draft"
    return None


def _jobs(seen: Observation, table: Sequence[Process]) -> list[Process]:
    """The session's processes, without those that only make up the idle session."""
    root = None if seen.session.dead else processes.get(seen.session.pid)
    if root is None:
        return []
    # A job whose parent has gone is no descendant, but it keeps the terminal.
    members = [p for p in table if root.terminal and p.terminal == root.terminal]
    members += _below(root.pid, table)
    if seen.status == Status.ENDED:
        # The process that holds an ended session open waits in a `sleep`.
        is_held = holder.exit_code(root.pid) is not None
        idle = [root, *(p for p in members if p.parent == root.pid and is_held)]
    elif seen.kind == Kind.AGENT:
        idle = [*processes.lineage(seen.program.pid), *_agents_helpers(seen.program.pid, table)]
    else:  # If an editor or a script opened this shell, that program is waiting and counts as work.
        lineage = processes.lineage(seen.program.pid)
        idle = [p for p in lineage if foreground.identify(p).is_shell or holder.launch_id(p.pid)]
    harmless = {process.pid for process in idle}
    return [process for process in (root, *members) if process.pid not in harmless]


def _agents_helpers(pid: int, table: Sequence[Process]) -> list[Process]:
    """An agent's MCP servers and daemons, but not the commands that it has left running.

    An agent takes a command off its terminal, or gives it a shell in a new process group.
    """
    agent = processes.get(pid)
    helpers = []
    for child in table:
        if agent is None or child.parent != pid:
            continue
        # A shared daemon outlives the session, with all that it runs.
        is_off_terminal = child.terminal != agent.terminal and not profiles.daemon_of(child)
        own_shell = child.group != agent.group and child.name in foreground.SHELLS
        if not (is_off_terminal or own_shell):
            helpers += [child, *_below(child.pid, table)]
    return helpers


def _below(pid: int, table: Sequence[Process]) -> list[Process]:
    children = [process for process in table if process.parent == pid]
    return children + [found for child in children for found in _below(child.pid, table)]
