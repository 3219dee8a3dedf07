"""Ends the programs that outlive their terminal.

A host ends a session with SIGHUP, which a program can ignore, or take as an order to reload.
"""

import os
import signal
from collections.abc import Callable, Iterable, Sequence, Set
from contextlib import suppress

from surrogate.hosts import holder
from surrogate.model.errors import Failed
from surrogate.model.session import Session
from surrogate.system import polling, processes
from surrogate.system.processes import Process

# A job gets so many seconds to end after each signal.
AFTER_HUP, AFTER_TERM, AFTER_KILL = 1.0, 10.0, 2.0


class Job:
    """A session's own program and its foreground job. Make it before the terminal goes."""

    def __init__(self, session: Session, program: int, relay: int) -> None:
        """Note the processes. `program` has the keyboard, behind `relay` unless that is 0."""
        self._session, self._relay = session, relay
        root = None if session.dead else processes.get(session.pid)
        inner = processes.get(program) if relay else None
        self._groups = {root.group, root.foreground} if root else set()
        self._relayed_groups = {inner.group} if inner else set()
        terminal = root and root.terminal
        self._on_terminal = [
            p for p in processes.everything() if terminal and p.terminal == terminal
        ]

    def end_before_zmx_does(self) -> None:
        """Give the session's own program time to end. zmx kills it 0.5 s after SIGHUP."""
        if self._groups != {self._session.pid}:
            return
        pids = [each.pid for each in members_of(self._groups) if not holder.launch_id(each.pid)]
        are_ours = all(processes.user(pid) == os.getuid() for pid in pids)
        if are_ours and any(processes.signals(pid).may_survive(signal.SIGHUP) for pid in pids):
            _send(_running(pids), signal.SIGHUP)
            _end_after_hangup(lambda: _running(pids))

    def end(self) -> None:
        """End what is left after the host's SIGHUP. Raises if a process outlasts even SIGKILL."""
        survivors = _end_after_hangup(lambda: members_of(self._groups))
        # A relay that lives on, such as GNU screen, still shows its program to whoever attaches.
        if self._relayed_groups and not processes.get(self._relay):
            survivors += _end_after_hangup(lambda: members_of(self._relayed_groups))
        if survivors:
            raise still_running(f"{self._session.title} has lost its terminal", survivors)

    def warnings(self) -> list[str]:
        """Name what ran in the background, and has outlived the session."""
        left = _left_after(lambda: _running(each.pid for each in self._on_terminal), AFTER_HUP)
        said = f"background jobs of {self._session.title} were left running: {_named(left)}"
        return [said] if left else []


def members_of(groups: Set[int]) -> list[Process]:
    """The processes of these groups, but for those that were detached on purpose."""
    groups = groups - {0}  # That stands for no group, and the kernel's threads have it.
    return [p for p in processes.everything() if p.group in groups and not _is_detached(p.pid)]


def still_running(what_happened: str, survivors: Sequence[Process]) -> Failed:
    """The error for a session that has gone while its program has not."""
    pids = ",".join(str(each.pid) for each in survivors)
    message = f"{what_happened}, but {_named(survivors)} still runs; end that with `kill`"
    return Failed("survived", message, [f"ps -o user,pid,state,command -p {pids}"])


def _is_detached(pid: int) -> bool:
    """Whether it is a script's `nohup … &`, which stays in the script's process group.

    A shell without job control starts a background command with SIGINT ignored.
    """
    is_immune = {signal.SIGHUP, signal.SIGINT} <= processes.signals(pid).ignored
    return is_immune and not processes.has_terminal_stream(pid)


def _end_after_hangup(members: Callable[[], list[Process]]) -> list[Process]:
    """Send SIGTERM and then SIGKILL to whatever is left, and return the survivors."""

    def killed() -> list[Process]:
        _send(found := members(), signal.SIGKILL)  # Each look kills, since a job may still fork.
        return found

    if not (left := _left_after(members, AFTER_HUP)):
        return []
    _send(left, signal.SIGTERM)
    _send(left, signal.SIGCONT)  # A stopped process cannot act on SIGTERM.
    return _left_after(members, AFTER_TERM) and _left_after(killed, AFTER_KILL)


def _left_after(members: Callable[[], list[Process]], timeout: float) -> list[Process]:
    return [] if polling.until(lambda: None if members() else True, timeout) else members()


def _running(pids: Iterable[int]) -> list[Process]:
    return [*filter(None, map(processes.get, pids))]


def _send(members: Iterable[Process], number: int) -> None:
    for member in members:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(member.pid, number)


def _named(members: Sequence[Process]) -> str:
    return ", ".join(f"{each.name} (pid {each.pid})" for each in members)
