"""The folder in which the hook and senders leave each other word, one for each agent.

    state.json    the agent's process, its conversation, and whether it is in a turn
    mark-*.json   a tool call that has no result yet, with its request
    claim-*.json  a sender's notice that a key is on its way
    named.json    the last conversations that it has taken up, which its session's history takes in

A mark is a file of its own, so parallel calls need no lock, and ending one needs no disk space.
None of these outlives its agent, so a file of another version simply counts as unreadable.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from surrogate.system import locks

VERSION = 1
ROOT = "hooks"  # This is inside the state folder.
STATE, MARK, CLAIM = "state", "mark-", "claim-"

CLAIM_LASTS = 8.0  # The hook waits this many seconds for a sender that has not withdrawn its claim.


class State(NamedTuple):
    """What the agent last said of itself."""

    process: str  # This is the `processes.identity` of the process that called the hook.
    pid: int
    conversation: str
    transcript: str
    in_turn: bool
    at: float  # The hook wrote this then.
    # The hook is called through these files. Each has the `stamp` from the start of the turn.
    files: Mapping[str, int] = {}


class Mark(NamedTuple):
    """A tool call that is pending. One with no `tool` stands for a call that is unknown."""

    id: str = ""  # The agent's id for the call, if it gives one.
    tool: str = ""
    input: Mapping[str, Any] = {}
    cwd: str = ""
    conversation: str = ""
    subagent: str = ""
    at: float = 0.0
    # The agent has said that it will ask about this call, and may have given details.
    asked: bool = False
    details: Mapping[str, Any] = {}
    transcript: str = ""  # The call's result goes here. A subagent may have a file of its own.


class Claim(NamedTuple):
    terminal: str  # The key goes to this device.
    until: float  # This is on the monotonic clock, which all processes share.


class Named(NamedTuple):
    """The conversations that a process has named to the hook."""

    process: str
    pid: int
    # Each has the time, and its transcript or else its id. The latest comes last.
    conversations: Sequence[tuple[float, str, str]] = ()


class HookRecord(NamedTuple):
    """An agent's folder, with the state that one look found there."""

    folder: str
    state: State


Record = TypeVar("Record", State, Mark, Claim, Named)


def root(environment: Mapping[str, str]) -> str:
    """The folder of all agents' folders, for an agent with these variables."""
    state = environment.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.join(environment.get("HOME") or os.path.expanduser("~"), ".local/state")
    return os.path.join(state, "surrogate", ROOT)


def folder_name(agent: str, key: int | str) -> str:
    """The name of an agent's folder. The key is its pid, or a `conversation_key`."""
    return f"{agent}-{str(key).replace('/', '_')}"


def conversation_key(pid: int, conversation: str) -> str:
    """The key of a conversation, where one process calls the hook for many."""
    return f"{pid}-{conversation}"


def folders(root: str, prefix: str = "") -> list[str]:
    with suppress(OSError):
        return [os.path.join(root, name) for name in os.listdir(root) if name.startswith(prefix)]
    return []


def state(folder: str) -> State | None:
    """The agent's state, or None if there is none that can be read."""
    with suppress(OSError):
        return _read(state_file(folder), State)
    return None


def state_file(folder: str) -> str:
    return os.path.join(folder, f"{STATE}.json")


def named(folder: str) -> Named | None:
    with suppress(OSError, TypeError, ValueError):
        if found := _read(named_file(folder), Named):
            typed = [(float(at), str(path), str(id)) for at, path, id in found.conversations]
            return found._replace(conversations=typed)
    return None


def named_file(folder: str) -> str:
    return os.path.join(folder, "named.json")


def stamp(path: str) -> int:
    """A number that changes when a file is edited, replaced or deleted."""
    with suppress(OSError):
        return os.stat(path).st_ctime_ns
    return 0


def is_unbroken(state: State) -> bool:
    """Whether the hook's files have not changed in this turn. If they have, it may miss a call."""
    return all(stamp(path) == known for path, known in state.files.items())


def marks(folder: str) -> dict[str, Mark]:
    """The marks by their paths, oldest first. A damaged one stands for an unknown call."""
    found = {path: mark or Mark() for path, mark in _each(folder, MARK, Mark)}
    return dict(sorted(found.items(), key=lambda item: item[1].at))


def mark(path: str) -> Mark | None:
    with suppress(OSError):
        return _read(path, Mark)
    return None


def claims(folder: str) -> dict[str, Claim]:
    return {path: claim for path, claim in _each(folder, CLAIM, Claim) if claim}


def new_path(folder: str, prefix: str) -> str:
    return os.path.join(folder, f"{prefix}{os.urandom(6).hex()}.json")


def write(path: str, record: Record) -> None:
    os.close(write_locked(path, record))


def write_locked(path: str, record: Record) -> int:
    """Replace a file at once. It is born locked, and stays so until the descriptor is closed."""
    draft = new_path(os.path.dirname(path), ".")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        locks.acquire(descriptor)
        with open(descriptor, "w", closefd=False) as file:
            file.write(json.dumps({"v": VERSION, **record._asdict()}))
        os.replace(draft, path)
    except OSError:
        os.close(descriptor)
        remove(draft)
        raise
    return descriptor


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def is_locked(path: str) -> bool:
    """Whether a hook holds this mark, as it does while it waits, or has barred this folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return not locks.acquire(descriptor)
    finally:
        locks.release(descriptor)
        os.close(descriptor)


def version(folder: str) -> object:
    """A cheap reading that changes whenever the hook says something."""
    with suppress(OSError):
        return os.stat(folder).st_mtime_ns
    return None


def new_claim(terminal: str, seconds: float = CLAIM_LASTS) -> Claim:
    return Claim(terminal, time.monotonic() + seconds)


def _each(folder: str, prefix: str, kind: type[Record]) -> Iterator[tuple[str, Record | None]]:
    for name in os.listdir(folder):
        if name.startswith(prefix):
            with suppress(FileNotFoundError):  # It has ended since the listing.
                yield (path := os.path.join(folder, name)), _read(path, kind)


def _read(path: str, kind: type[Record]) -> Record | None:
    with open(path, "rb") as file, suppress(ValueError, TypeError, LookupError, AttributeError):
        fields = json.load(file)
        return kind(**fields) if fields.pop("v") == VERSION else None
    return None
