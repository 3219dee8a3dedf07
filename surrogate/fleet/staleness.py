"""Which sessions a sweep may take. Whatever is in doubt stays."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from surrogate import durations, memory, patterns
from surrogate.fleet.survey import Row, survey
from surrogate.observe import caller as callers
from surrogate.observe import foreground, prompts, state
from surrogate.observe.state import Observation
from surrogate.result import BadInput
from surrogate.screen import Screen
from surrogate.session import Session
from surrogate.system import processes
from surrogate.system.processes import Process

OLDER_THAN = "24"  # hours


class Criteria(NamedTuple):
    older_than: str
    filter: str | None  # a regular expression on name and alias
    limit: int | None

    @property
    def seconds(self) -> float:
        return durations.parse(self.older_than, durations.HOUR)


def criteria(older_than: str | None, pattern: str | None, limit: int | None) -> Criteria:
    if pattern == "":  # more likely an unset variable than a wish to match everything
        raise BadInput("--filter is empty")
    return Criteria(OLDER_THAN if older_than is None else older_than, pattern, limit)


def stale_rows(sessions: Sequence[Session], criteria: Criteria) -> list[Row]:
    """The longest quiet first."""
    seconds, wanted = criteria.seconds, patterns.compiled(criteria.filter or "", re.IGNORECASE)
    own = {session.key for session in callers.identify(sessions).own}
    others = [session for session in sessions if session.key not in own]
    named = wanted.found_in([(session.name, session.alias) for session in others])
    candidates = list(compress(others, named))
    rows, table = survey(candidates), processes.everything()
    stale = [row for row in rows if why_kept(row, seconds, table) is None]
    return sorted(stale, key=lambda row: (-row.quiet, -row.age))[: criteria.limit]


def why_kept(row: Row, seconds: float, table: Sequence[Process]) -> str | None:
    """None if the session is stale. `table` is every process of the machine."""
    session, seen = row.session, row.seen
    if not session.sweepable:
        return "it is a person's own tmux session"
    if session.clients:
        return "someone is attached"
    if not row.answered:
        return "it does not answer"
    if row.paused or memory.pause_file().exists():
        return "it is paused"
    if row.quiet < seconds:
        return f"it was active {durations.show(row.quiet)} ago"
    if seen.status != state.ENDED and (reason := _why_in_use(seen)):
        return reason
    jobs = _jobs(seen, table)
    return f"it runs {jobs[0].name}" if jobs else None


def _why_in_use(seen: Observation) -> str | None:
    if seen.kind == state.UNKNOWN or seen.program.name in foreground.RELAYS:
        return f"it runs {seen.program.name}"
    if seen.status != state.IDLE:
        return f"it is {seen.status}"
    if seen.kind == state.AGENT:
        return None if seen.box and not seen.box.text.strip() else "its box holds a draft"
    return "a line is half typed" if _has_half_typed_line(seen.screen) else None


def _has_half_typed_line(screen: Screen) -> bool:
    before = screen.before_cursor
    after = screen.rows[screen.cursor_y][screen.cursor_index :]
    if after[:2].strip():  # further off, it is a right-hand prompt
        return True
    if prompts.is_shell_prompt(before):
        return False
    # A prompt of another shape ends in a space, and has no words after a prompt's sign.
    return bool(re.search(r"\S$|[$#%>❯] +\S", before))


def _jobs(seen: Observation, table: Sequence[Process]) -> list[Process]:
    """The session's processes, less those that only make up the idle session."""
    root = None if seen.session.dead else processes.get(seen.session.pid)
    if root is None:
        return []
    # A job whose parent has gone is no descendant, but it keeps the terminal.
    members = [p for p in table if root.terminal and p.terminal == root.terminal]
    members += _below(root.pid, table)
    if seen.status == state.ENDED:  # the holder waits in a `sleep` of its own
        idle = [root, *(p for p in members if p.parent == root.pid and _is_holders_sleep(p))]
    elif seen.kind == state.AGENT:
        idle = [*processes.lineage(seen.program.pid), *_agents_helpers(seen.program.pid, table)]
    else:  # a shell that an editor or a build has opened keeps that program waiting
        lineage = processes.lineage(seen.program.pid)
        idle = [p for p in lineage if foreground.identify(p).name in foreground.SHELLS]
    harmless = {process.pid for process in idle}
    return [process for process in (root, *members) if process.pid not in harmless]


def _is_holders_sleep(process: Process) -> bool:
    return processes.argv(process.pid) == ["sleep", "2147483647"]


def _agents_helpers(pid: int, table: Sequence[Process]) -> list[Process]:
    """Its MCP servers and daemons, but not the commands that it has left running.

    An agent gives a command a terminal of its own, or a shell in a process group of its own.
    """
    agent = processes.get(pid)
    helpers = []
    for child in table:
        if agent is None or child.parent != pid:
            continue
        own_terminal = child.terminal not in ("", agent.terminal)
        own_shell = child.group != agent.group and child.name in foreground.SHELLS
        if not (own_terminal or own_shell):
            helpers += [child, *_below(child.pid, table)]
    return helpers


def _below(pid: int, table: Sequence[Process]) -> list[Process]:
    children = [process for process in table if process.parent == pid]
    return children + [found for child in children for found in _below(child.pid, table)]
