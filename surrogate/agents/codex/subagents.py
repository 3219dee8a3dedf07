"""Codex's subagents. Each is a thread with a rollout of its own.

Once Codex has ended its own turn, it looks idle, and no report of a subagent makes it go on. So
only the subagent's rollout tells when it has stopped, and what it found.
"""

import fcntl
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.agents import records
from surrogate.agents.codex import home, rollouts
from surrogate.agents.records import DELEGATE, LEFT_REPORT, Event
from surrogate.system import processes
from surrogate.system.json_io import Record

LOCK_SLACK = 1.0  # A file's time and a record's time may disagree by this many seconds.

_BEGINS, _ENDS = "task_started", ("task_complete", "turn_aborted")


def delegating(pid: int) -> Iterator[Path]:
    """The rollouts of the threads for which a subagent is at work."""
    folder = home.of_process(pid)
    locks = folder / "thread-writer-locks"
    paths = {rollouts.thread_of(path): path for path in rollouts.in_home(folder)}
    if locks.is_dir():
        loaded = [lock for lock in locks.glob("*.lock") if lock.stem in paths]
        abouts = {lock: rollouts.about(paths[lock.stem]) for lock in loaded}
        served = [
            about
            for lock, about in abouts.items()
            if _served_by(about) and _is_being_written(paths[lock.stem], lock)
        ]
    else:  # Without locks, only a subagent that an earlier process left can be ruled out.
        started = processes.started(pid)
        recent = (path for path in paths.values() if records.file_version(path)[0] >= started)
        served = [rollouts.about(path) for path in recent if _turn_began(path) is not None]
    yield from (paths[thread] for each in served for thread in _served_by(each) if thread in paths)


def events(path: Path, since: float) -> Iterator[tuple[float, Event]]:
    """When the subagents of this rollout's thread began and ended their turns, from `since` on."""
    served = rollouts.thread_of(path)
    for other in rollouts.in_home(path.parents[4]):
        if records.file_version(other)[0] < since - LOCK_SLACK:
            continue
        about, thread = rollouts.about(other), rollouts.thread_of(other)
        for mark in _turn_marks(other) if served in _served_by(about) else ():
            if (at := records.time_of(mark)) < since:
                break
            payload = rollouts.payload(mark)
            if payload["type"] == _BEGINS:
                yield at, Event(DELEGATE, thread)
            else:
                yield at, Event(LEFT_REPORT, f"{thread} {_report(payload)}")


def _report(end: Record) -> str:
    if isinstance(error := end.get("error"), dict):
        return f"Its subagent failed: {error.get('message')}"
    if end["type"] == "turn_aborted":
        return "Its subagent was stopped."
    return f"Its subagent reported: {end.get('last_agent_message') or 'nothing'}"


def _served_by(about: Record) -> list[str]:
    """The thread that started this one, and the one that a person sees. A main thread has none."""
    parent = about.get("parent_thread_id")
    return [str(parent), str(about.get("session_id"))] if parent else []


def _turn_marks(path: Path) -> Iterator[Record]:
    found = records.from_json_lines(path)
    return (each for each in found if rollouts.payload(each).get("type") in (_BEGINS, *_ENDS))


def _turn_began(path: Path) -> float | None:
    """None if its last turn has ended. A thread with no turn yet is about to begin its first."""
    last = next(_turn_marks(path), None)
    if last is None:
        return records.file_version(path)[0]
    return records.time_of(last) if rollouts.payload(last)["type"] == _BEGINS else None


def _is_being_written(path: Path, lock: Path) -> bool:
    """Whether the thread is in a turn, and the process that began that turn still runs it.

    A daemon that is killed records no end. It loses its lock, and the next makes a new one.
    """
    if (began := _turn_began(path)) is None:
        return False
    with suppress(FileNotFoundError), lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return lock.stat().st_mtime < began + LOCK_SLACK
    return False
