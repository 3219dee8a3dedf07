"""The files in which Codex records its threads."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.system.json_io import Record, parsed


def in_home(folder: Path) -> Iterator[Path]:
    return folder.glob("sessions/*/*/*/rollout-*.jsonl")


def thread_of(path: Path) -> str:
    """The thread's id. The name ends in this UUID, which has five parts."""
    return "-".join(path.stem.split("-")[-5:])


def about(path: Path) -> Record:
    """What the first record says of the thread."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return payload(parsed(file.readline()) or {})
    return {}


def payload(record: Record) -> Record:
    found = record.get("payload")
    return found if isinstance(found, dict) else {}
