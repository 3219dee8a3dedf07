"""The queue: messages that wait until an agent can take them. Each is a file, and is unredacted.

- A session's folder is named for its origin. That outlasts a restart, and a session that only takes
  its name has another. A file is named `PLACE-ID.json`, or `.taken` while a courier types it.
- While a queue holds a message it has a courier, the process that delivers it. Each has its own,
  so a hung session holds up no other.
- A message is added and taken under the session's lock, which keeps the order between senders and
  the courier.
- A message's file is written before its first audit record and removed after its last. Whoever is
  killed, the file or the log tells what is true.
- A message for a later time is held in the one folder `.held`, as `TIME-ORIGIN-ID.json`, and joins
  the end of its queue when that time comes. Until then it is in nobody's way, and a courier of
  release 1.0, which would type it at once, does not see it. That folder has a courier too.
- A message that waits already is also held up by `restart`, `suspended`, `secret`, `input-off` and
  an unreadable `policy`. A new one is refused for those.
"""

import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from surrogate import store
from surrogate.identity.stored import Sender
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.store import watch_list
from surrogate.store.session_state import KnownSession
from surrogate.system import failures, locks, polling, programs

MOST = 100  # At most so many messages wait for one session.
LIFETIME = 3600.0  # By default, a message waits for so many seconds.
REVIVES_EVERY = 1.0
WAITING, TAKEN = ".json", ".taken"

HELD = ".held"
CONTINUE = "continue"  # The kind of `Recheck` whose message goes ahead of all others.
RETRY = "retry"  # The kind of `Recheck` whose message has an agent go on after a failure.
BEHIND_RETRY = "behind-retry"  # Every other message gets this recheck, without asking for it.

_COURIER_LOCK = "courier.lock"
_DRAFT_MARK = "draft"  # This file's age is how long a draft has held the queue up.


class Recheck(TypedDict):
    """What a courier must ask once more before it types a message that may have become needless."""

    kind: str  # `api/courier.py` names the function for each kind.
    facts: dict[str, object]  # They are for that function.


class Queued(TypedDict):
    """A message that waits."""

    id: str
    text: str
    file: str  # The file that the text came from.
    keep_newlines: bool
    follow_up: bool
    queued: float
    expires: float
    outlasts_turn: NotRequired[bool]  # Its sender set no time, so `expires` moves on in a turn.
    target: KnownSession
    agent: int  # The pid of the agent that it is for; 0 if its session had yet to show one.
    sender: Sender
    after: NotRequired[float]  # It is held until then.
    recheck: NotRequired[Recheck]


_MESSAGES = store.RecordKind("queue", Queued)


def folder(settings: Settings, origin: str) -> Path:
    return settings.queue_dir / origin


def folders(settings: Settings) -> list[Path]:
    return sorted(settings.queue_dir.glob("[!.]*"))


def files(queue: Path) -> list[Path]:
    """The files of a queue's messages, in the order of delivery."""
    with suppress(FileNotFoundError, NotADirectoryError):
        names = (name for name in os.listdir(queue) if name.endswith((WAITING, TAKEN)))
        return [queue / name for name in sorted(names)]
    return []


def id_of(file: Path) -> str:
    return file.stem.rpartition("-")[2]


def held(settings: Settings, origin: str | None = None) -> list[Path]:
    """The files of the messages that are held for a session, or for any, the earliest first."""
    found = files(folder(settings, HELD))
    return [file for file in found if origin in (None, origin_of(file))]


def origin_of(file: Path) -> str:
    """The origin of the session that a message is for."""
    if file.parent.name != HELD:
        return file.parent.name
    return file.stem.partition("-")[2].rpartition("-")[0]


def is_due(file: Path) -> bool:
    """Whether the time of a held message has come. A name that tells no time holds nothing."""
    milliseconds = file.name.partition("-")[0]
    return not milliseconds.isdecimal() or int(milliseconds) <= time.time() * 1000


def facts_of(message: Queued | None, kind: str) -> dict[str, Any] | None:
    """The facts of a message's recheck, if it has one of this kind."""
    recheck = message.get("recheck") if message else None
    return recheck["facts"] if recheck and recheck["kind"] == kind else None


def origins(settings: Settings) -> set[str]:
    """The origins of the sessions for which a message waits or is held."""
    later = {*map(origin_of, held(settings))}
    return later | {queue.name for queue in folders(settings) if files(queue)}


def files_for(settings: Settings, origin: str) -> list[Path]:
    """The files of all messages for a session: those of its queue, and then the held ones."""
    later = held(settings, origin)  # In this order, one that joins its queue is not missed.
    due = files(folder(settings, origin))
    released = {*map(id_of, due)}
    return [*due, *(file for file in later if id_of(file) not in released)]


def retries(settings: Settings, origin: str) -> list[tuple[Path, Queued]]:
    """The messages that wait to have the session's agent go on after a failure."""
    found = _MESSAGES.read_each(files_for(settings, origin))
    return [(file, message) for file, message in found if facts_of(message, RETRY)]


def retry_at(settings: Settings, origin: str) -> float | None:
    """When the session's pending retry is due, which may be past. None if it has none."""
    return next((each.get("after", each["queued"]) for _, each in retries(settings, origin)), None)


def yields_to_retry(queue: Path, failed: float) -> bool:
    """Whether the queue's messages wait for the retry of a turn that failed at this time.

    One that waited already, or is surrogate's own, would bury that turn's task. Only a new message
    means to call the retry off.
    """
    waiting = (message for _, message in _MESSAGES.read_each(files(queue)))
    return all(each["queued"] < failed or "recheck" in each for each in waiting)


def is_behind_retry(settings: Settings, origin: str) -> bool:
    """Whether the session's messages wait for a retry that is not yet due."""
    later = (facts_of(each, RETRY) for _, each in _MESSAGES.read_each(held(settings, origin)))
    return any(yields_to_retry(folder(settings, origin), it["failed"]) for it in later if it)


def find(settings: Settings, message_id: str) -> Path | None:
    def among(found: Iterable[Path]) -> Path | None:
        return next((file for file in found if id_of(file) == message_id), None)

    # In this order, a message that joins its queue meanwhile is not missed.
    return among(held(settings)) or among(f for queue in folders(settings) for f in files(queue))


def read(file: Path) -> Queued | None:
    """The message; None if it has left the queue, or is damaged."""
    for state in (file.suffix, WAITING, TAKEN):  # A courier may rename it at any moment.
        if message := _MESSAGES.read_if_whole(file.with_suffix(state)):
            return message
    return None


def add(queue: Path, message: Queued) -> Path:
    """Put a message in the queue, and return its file once that is on the disk.

    One for a later time is held.
    """
    with _locked(queue):
        if "after" in message:
            due = math.ceil(message["after"] * 1000)
            file = queue.with_name(HELD) / f"{due:014}-{queue.name}-{message['id']}{WAITING}"
        else:
            file = _file(queue, _place(queue, message), message["id"])
        queue.parent.mkdir(mode=0o700, exist_ok=True)
        _MESSAGES.write(file, message, synced=True)
    return file


def release(file: Path) -> Path:
    """Move a held message to its queue, unless it was cancelled. Gives that queue."""
    queue = file.parent.with_name(origin_of(file))
    with _locked(queue):
        if file.exists():
            queue.mkdir(mode=0o700, exist_ok=True)
            os.utime(file)  # To a wait with `--or-message`, it arrives only now.
            file.rename(_file(queue, _place(queue, read(file)), id_of(file)))
            _sync(file.parent)  # After a power cut, it must not be in both places.
    return queue


def _place(queue: Path, message: Queued | None) -> int:
    """The end of the queue. One that goes on with a turn is first, since the others came after."""
    if facts_of(message, CONTINUE) or facts_of(message, RETRY):
        return 0
    last = next((file.name.partition("-")[0] for file in reversed(files(queue))), "")
    return int(last) + 1 if last.isdecimal() else 1


def _file(queue: Path, place: int, message_id: str) -> Path:
    return queue / f"{place:012}-{message_id}{WAITING}"


def take(file: Path) -> bool:
    """Mark a message as being typed. Of all who would type or cancel it, only one gets True."""
    try:
        with _locked(file.parent):
            file.with_suffix(WAITING).rename(file.with_suffix(TAKEN))
    except FileNotFoundError:
        return False
    _sync(file.parent)  # After a power cut, it must not seem to be waiting still.
    return True


def _sync(queue: Path) -> None:
    descriptor = os.open(queue, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def put_back(file: Path) -> None:
    with _locked(file.parent):
        file.with_suffix(TAKEN).rename(file.with_suffix(WAITING))


def rewrite(file: Path, message: Queued) -> None:
    """Replace a message, unless it has left the queue or is being typed."""
    with _locked(file.parent):
        if file.with_suffix(WAITING).exists():
            _MESSAGES.write(file.with_suffix(WAITING), message, synced=True)


@contextmanager
def withdrawing(file: Path) -> Iterator[bool]:
    """Yield whether the message still waits, and remove it after the block, which logs that."""
    with _locked(file.parent):
        is_waiting = file.with_suffix(WAITING).exists()
        yield is_waiting
        file.with_suffix(WAITING).unlink(missing_ok=True)


def note_draft(queue: Path, is_in_the_way: bool) -> None:
    """Record whether text in the agent's box holds the first message up."""
    mark = queue / _DRAFT_MARK
    with suppress(OSError):  # A mark that is there keeps its time.
        if is_in_the_way:
            mark.touch(0o600, exist_ok=False)
        else:
            mark.unlink()


def held_by_draft(queue: Path) -> float:
    """How many seconds text in the agent's box has held the queue up."""
    with suppress(OSError):
        return time.time() - (queue / _DRAFT_MARK).stat().st_mtime if files(queue) else 0.0
    return 0.0


def lock_for_courier(queue: Path) -> int | None:
    """A descriptor that makes its holder the queue's one courier. None if it needs none."""
    with _locked(queue):
        return locks.open_locked(queue / _COURIER_LOCK) if queue.is_dir() else None


def close(queue: Path) -> bool:
    """Remove the queue if it is empty. Only then may its courier end: a sender starts another."""
    if not queue.exists():
        return True
    with _locked(queue):
        if files(queue):
            return False
        for leftover in queue.iterdir():
            leftover.unlink()
        queue.rmdir()
        return True


def _locked(queue: Path) -> AbstractContextManager[None]:
    """The one lock of all queues, whose own folders come and go. It is held only for a moment."""
    return store.locked(queue.parent)


def start_courier(settings: Settings, folder: Path) -> None:
    """Start the queue's courier, if it has none. Its stdin is the lock that keeps a second out."""
    if (lock := lock_for_courier(folder)) is None:
        return
    try:
        for file in files(folder):
            read(file)  # This raises for a later format, which needs a later courier.
        argv = programs.own_module("surrogate.api.courier", str(folder))
        programs.leave_running(argv, lock, settings.environment)
    finally:
        os.close(lock)


def revive_couriers(settings: Settings) -> None:
    """Replace killed couriers. Not from a sandbox, where one would find every session gone."""
    if failures.in_sandbox(settings):
        return
    for queue in (*folders(settings), *filter(Path.is_dir, [folder(settings, HELD)])):
        with suppress(OSError, Error):
            start_courier(settings, queue)


class Revival:
    """Replaces killed couriers and a killed watcher now and then, during a long call."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._next = settings, polling.Deadline(REVIVES_EVERY)

    def tick(self) -> None:
        if not self._next.left():
            revive_couriers(self._settings)
            watch_list.revive(self._settings)
            self._next = polling.Deadline(REVIVES_EVERY)
