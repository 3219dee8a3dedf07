"""A session's history: the one account of it that `events`, notices and `report` read.

Its record holds only what nothing else keeps: starts and ends, which transcripts were its agents',
and what only a look could see. The rest is read where it already is, and so is never copied:

    turns, tokens        the agents' transcripts    turns.py, usage.py
    messages, answers    the audit log              tying.py, dialogs.py

A record is named for the session's origin, so it goes on across restarts. Most calls must not read
thousands of them, so two folders of empty files say which ones matter now:

    running/ORIGIN@PID@IDENTITY    this process is not yet known to have ended
    lost/ORIGIN, cut-off/ORIGIN    the session waits for a restart, or its turn for a message
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error, LaterFormat
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import KnownSession, TranscriptHints
from surrogate.system import diagnostics, json_io, paths, processes

KEPT_FOR = 30 * 24 * HOUR  # A history outlives its session by this long.
SWEPT_EVERY = 24 * HOUR
MOST_BYTES = 256 * 1024  # Past this, a record loses its oldest parts.
MOST_BYTES_IN_ALL = 256 * 1024 * 1024  # Past this, the oldest histories of ended sessions go.
RUNNING, LOST, CUT_OFF = "running", "lost", "cut-off"  # These are the folders of the index.


class End(TypedDict):
    how: str  # One of `Ending`.
    at: float
    is_exact: bool  # Otherwise `at` is only when it was first found to have ended.
    exit_code: int | None
    conversation: NotRequired[str]  # Its agent's last words said to resume by this id.


class Run(TypedDict):
    """One start of the session."""

    session: KnownSession
    started: float
    folder: str
    launch: NotRequired[str]  # The id of its launch, which names the file that its holder leaves.
    end: NotRequired[End]  # The end of its program. The session may stay listed after that.
    gone: NotRequired[float]  # Its host was then found to have it no longer.
    ending: NotRequired[End]  # A prune has begun to end it, and another call may see it go first.
    namespace: NotRequired[str]  # The `processes.namespace` in which its pids hold.


class NamedLast(TypedDict):
    """The last conversation that an agent has named to its hook."""

    transcript: str
    at: float


class Agent(TypedDict):
    """One process of an agent in the session."""

    key: str  # The key of the session that it ran in.
    hints: TranscriptHints
    process: str  # The `processes.identity` of its pid, or "" if that is not known.
    started: float
    hooked: bool
    conversations: list[str]  # The paths of its transcripts, in the order that it took them up.
    named: NotRequired[NamedLast]  # It is missing if the hook may have missed a later one.
    searched: NotRequired[float]  # The messages up to this time have been looked for in those.
    ended: NotRequired[float]  # It was then found to have ended.
    untied: NotRequired[float]  # No transcript was found to hold the message that it got then.
    # Each of its transcripts that was seen to exist, with the times at which another session took
    # it over and gave it back, in turn.
    lent: NotRequired[dict[str, list[float]]]
    dying: NotRequired[float]  # A turn that it aborted from then on was cut off by its death.
    rested: NotRequired[float]  # It was then seen in no turn, though its last has no recorded end.


class SeenNeed(TypedDict):
    """A time for which the session was seen to wait for an answer."""

    kind: str
    id: str | None
    detail: str  # Secrets are masked.
    since: float
    until: NotRequired[float]
    until_is_exact: NotRequired[bool]  # Otherwise `until` is only when it was found to be over.
    # Nobody had answered when its agent ended. It is false only if an answer was seen.
    outlasted_agent: NotRequired[bool]
    call: NotRequired[str]  # The tool call that a dialog is about.
    asked: NotRequired[str]  # A dialog's command, or else its question. Secrets are masked.
    approved: NotRequired[bool]  # Whether it ended in an approval, if that is known.


class CutOff(TypedDict):
    """A turn that its agent did not live to finish."""

    began: float
    id: str | None  # The id of the message that began it, if surrogate typed that.
    said: str  # The start of that message. Secrets are masked.
    found: NotRequired[float]  # Its agent was then found to have ended.


class History(TypedDict):
    origin: str
    tags: dict[str, str]
    runs: list[Run]  # Each of these lists has the oldest first. This one is never empty.
    agents: list[Agent]
    needs: list[SeenNeed]
    # Before this time parts are missing: nobody kept them, or the size limit has taken them.
    whole_since: float
    is_lost: bool
    cut_off: CutOff | None  # This stands until the agent's next turn.


_RECORDS = store.RecordKind("history", History)


def load(settings: Settings, origin: str) -> History | None:
    """The history, or None if there is none that can be read. A damaged one is set aside."""
    try:
        return _RECORDS.read(_RECORDS.file(settings, origin))
    except store.Damaged:
        with suppress(OSError, Error), editing(settings, origin, timeout=0):
            pass
    except (OSError, LaterFormat) as error:
        diagnostics.warn(str(error))
    return None


def origin_of(session: Session) -> str:
    return session_state.origin(session, session_state.load(session))


def session_of(settings: Settings, past: History) -> Session:
    """The session of its last run. One that has gone has no pid, since another may have that."""
    run = past["runs"][-1]
    known: KnownSession = {**run["session"], "pid": 0} if "gone" in run else run["session"]
    return session_state.as_session(settings, known)


def origins(settings: Settings, folder: str = "") -> set[str]:
    """The origins of all histories, or of those in a folder of the index. No file is read."""
    if folder:
        return {name.partition("@")[0] for name in _names(settings, folder)}
    return {name[:-5] for name in _names(settings, "") if name.endswith(".json")}


def newest_first(settings: Settings, since: float = 0.0) -> Iterator[History]:
    """The histories that may tell of this time or a later one, the last to change first."""
    current = {each for folder in (RUNNING, LOST, CUT_OFF) for each in origins(settings, folder)}
    dated = _dated(settings, origins(settings))
    files = (file for at, _, file in dated if at >= since or file.stem in current)
    return filter(None, (load(settings, file.stem) for file in files))


def with_run(settings: Settings, key: str, since: float = 0.0) -> History | None:
    """The history of the session that had this key, at `since` or later."""
    found = (
        past
        for past in newest_first(settings, since)
        if any(run["session"]["key"] == key for run in past["runs"])
    )
    return load(settings, key) or next(found, None)


def changed_since(settings: Settings, since: float) -> Iterator[History]:
    """The histories that were written at this time or later, the last to change first."""
    files = (file for at, _, file in _dated(settings, origins(settings)) if at >= since)
    return filter(None, (load(settings, file.stem) for file in files))


def version(settings: Settings, folder: str = "") -> object:
    """A cheap reading that changes whenever a history does, or a folder of the index."""
    return store.version(_RECORDS.folder(settings) / folder)


@contextmanager
def editing(
    settings: Settings, origin: str, timeout: float = store.LOCK_TIMEOUT
) -> Iterator[History]:
    """Lock and yield a history, and then store it. One that is new or was damaged has no runs."""
    file = _RECORDS.file(settings, origin)
    with _RECORDS.locked(file, timeout):
        past = _read_or_begin(settings, file)
        before, indexed = json_io.encoded(past), _index_of(past)
        yield past
        wanted = _index_of(past)
        # The index is added to first and taken from last, so a crash never hides a history.
        try:
            for entry in wanted:
                paths.make_folder((path := file.parent / entry).parent)
                with suppress(FileExistsError):  # Its time is that of `last_alive`.
                    path.touch(0o600, exist_ok=False)
            if past["runs"] and json_io.encoded(past) != before:
                _RECORDS.write(file, _within_limit(past), synced=bool(wanted - indexed))
        except OSError:  # An entry that stayed would keep the next call from trying again.
            _unindex(settings, origin, keep=indexed)
            raise
        _unindex(settings, origin, keep=wanted)
        if past["runs"] and "end" in (run := past["runs"][-1]) and "launch" in run:
            launch_specs.drop_exit(settings, run["launch"])


def is_running(settings: Settings, origin: str, pid: int) -> bool:
    """Whether the history already has this process. It costs no read of the record."""
    entry = _running(origin, pid, processes.identity(pid))
    return os.path.exists(f"{_RECORDS.folder(settings)}/{entry}")


def origin_running(settings: Settings, pid: int, process: str) -> str | None:
    """The origin of the history that counts this process as running. No record is read."""
    found = ((name.partition("@")[0], f"{RUNNING}/{name}") for name in _names(settings, RUNNING))
    return next((each for each, entry in found if entry == _running(each, pid, process)), None)


def is_indexed(settings: Settings, folder: str, origin: str) -> bool:
    """Whether the index has the history as `LOST` or `CUT_OFF`. It costs no read of the record."""
    return os.path.exists(f"{_RECORDS.folder(settings)}/{folder}/{origin}")


def with_ended_process(settings: Settings) -> set[str]:
    """The origins of the histories that count a process as running which no longer does."""
    found = set()
    for name in _names(settings, RUNNING):
        origin, _, rest = name.partition("@")
        pid = session_state.pid_in(rest.partition("@")[0])
        process = processes.identity(pid) if processes.get(pid) else "ended"
        if f"{RUNNING}/{name}" != _running(origin, pid, process):
            found.add(origin)
        else:
            note_alive(settings, origin, pid, process)
    return found


def note_alive(settings: Settings, origin: str, pid: int, process: str) -> None:
    """Note that a process which the history counts as running has just been seen to run."""
    with suppress(OSError):
        os.utime(f"{_RECORDS.folder(settings)}/{_running(origin, pid, process)}")


def last_alive(settings: Settings, origin: str, agent: Agent) -> float:
    """When `note_alive` was last called for the agent. It is 0 once its end is stored."""
    entry = _running(origin, agent["hints"]["pid"], agent["process"])
    with suppress(OSError):
        return os.stat(f"{_RECORDS.folder(settings)}/{entry}").st_mtime
    return 0.0


def adopted_file(settings: Settings) -> Path:
    """The file that says for which version of the launch specs each was found to have a history."""
    return settings.state_dir / "adopted"


def expire(settings: Settings) -> None:
    """Now and then, delete the histories of ended sessions that are too old or too many."""
    if not store.is_due(_RECORDS.folder(settings) / ".swept", SWEPT_EVERY):
        return
    total = 0
    for changed, size, file in _dated(settings, origins(settings) - origins(settings, RUNNING)):
        total += size
        if time.time() - changed > KEPT_FOR or total > MOST_BYTES_IN_ALL:
            with suppress(OSError, Error):
                _RECORDS.remove(file)
                if not file.exists():
                    _unindex(settings, file.stem, keep=set())


def _read_or_begin(settings: Settings, file: Path) -> History:
    whole_since = 0.0
    try:
        if known := _RECORDS.read(file):
            return known
    except store.Damaged:
        adopted_file(settings).unlink(missing_ok=True)  # So it is begun again from its launch spec.
        store.move_aside(settings, file)
        diagnostics.warn(f"{file} is damaged and was set aside; what it held is unknown")
        whole_since = time.time()
    return History(
        origin=file.stem,
        tags={},
        runs=[],
        agents=[],
        needs=[],
        whole_since=whole_since,
        is_lost=False,
        cut_off=None,
    )


def _within_limit(past: History) -> History:
    """The history, less the older half of its longest list for as long as it is too large."""
    while len(json_io.encoded(past)) > MOST_BYTES:
        lists: list[list[Any]] = [past["needs"], past["agents"], past["runs"]]
        lists += (agent["conversations"] for agent in past["agents"])
        longest = max(lists, key=lambda each: len(json_io.encoded(each[:-1])))
        if len(longest) < 2:
            break
        del longest[: len(longest) // 2]
        if isinstance(first := longest[0], str):  # A conversation is a path, which has no time.
            first = {"since": time.time()}
        kept_since = first.get("since") or first["started"]
        past["whole_since"] = max(past["whole_since"], kept_since)
        for agent in past["agents"]:
            for path in agent.get("lent", {}).keys() - {*agent["conversations"]}:
                del agent["lent"][path]
    return past


def _index_of(past: History) -> set[str]:
    origin = past["origin"]
    sessions = (run["session"] for run in past["runs"] if "gone" not in run)
    agents = (agent for agent in past["agents"] if "ended" not in agent)
    return {
        *(_running(origin, each["pid"], each.get("process", "")) for each in sessions),
        *(_running(origin, each["hints"]["pid"], each["process"]) for each in agents),
        *([f"{LOST}/{origin}"] if past["is_lost"] else []),
        *([f"{CUT_OFF}/{origin}"] if past["cut_off"] else []),
    }


def _running(origin: str, pid: int, process: str) -> str:
    return f"{RUNNING}/{origin}@{pid}@{process.replace('/', '+')}"


def _unindex(settings: Settings, origin: str, keep: set[str]) -> None:
    running = (name for name in _names(settings, RUNNING) if name.startswith(f"{origin}@"))
    entries = {f"{LOST}/{origin}", f"{CUT_OFF}/{origin}", *(f"{RUNNING}/{n}" for n in running)}
    for entry in entries - keep:
        (_RECORDS.folder(settings) / entry).unlink(missing_ok=True)


def _names(settings: Settings, folder: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(_RECORDS.folder(settings) / folder)
    return []


def _dated(settings: Settings, chosen: Iterable[str]) -> list[tuple[float, int, Path]]:
    """The time of last change, the size and the path of these histories, the newest first."""
    found = []
    for origin in chosen:
        with suppress(FileNotFoundError):
            status = (file := _RECORDS.file(settings, origin)).stat()
            found.append((status.st_mtime, status.st_size, file))
    return sorted(found, reverse=True)
