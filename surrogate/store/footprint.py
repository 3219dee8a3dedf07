"""What `setup` has made or filled, so that `setup --remove` can leave all as it was.

The files themselves cannot tell whether an empty folder or list was there before. If this record is
lost, only such empty things are left over or go missing.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from surrogate import store
from surrogate.model.settings import Settings
from surrogate.store import escaped, unescaped
from surrogate.system import paths


class Before(TypedDict):
    """How a settings file was before it got surrogate's entries."""

    existed: bool
    was_blank: bool
    bare: dict[str, str]  # This has the text of each list or table that was empty, by its keys.


class Footprint(TypedDict):
    folders: list[str]  # `setup` has made these.
    files: dict[str, Before]


_RECORDS = store.RecordKind("", Footprint)


def make_folder(settings: Settings, folder: Path) -> None:
    if missing := _missing(folder):
        with _editing(settings) as footprint:
            footprint["folders"] = sorted({*footprint["folders"], *missing})
        paths.make_folder(folder)


def before(settings: Settings, file: Path) -> Before | None:
    return _load(settings)["files"].get(escaped(str(file)))


def note(settings: Settings, file: Path, was: Before) -> None:
    with _editing(settings) as footprint:
        footprint["files"][escaped(str(file))] = was


def forget(settings: Settings, file: Path) -> None:
    if before(settings, file):
        with _editing(settings) as footprint:
            footprint["files"].pop(escaped(str(file)), None)


def remove_empty_folders(settings: Settings) -> None:
    """Delete the empty folders that `setup` has made, and this record once it has no more use."""
    if not (file := _file(settings)).exists():
        return
    with _editing(settings) as footprint:
        left = footprint["folders"] = _not_removed(footprint["folders"])
    if not footprint["files"] and all(Path(unescaped(name)) in file.parents for name in left):
        _RECORDS.remove(file)
        _not_removed(left)


def _not_removed(folders: list[str]) -> list[str]:
    """Delete those that are empty, the deepest first, and return the rest."""
    for name in sorted(folders, reverse=True):
        with suppress(OSError):
            Path(unescaped(name)).rmdir()
    return [name for name in folders if Path(unescaped(name)).exists()]


def _missing(folder: Path) -> list[str]:
    return [escaped(str(each)) for each in (folder, *folder.parents) if not each.exists()]


@contextmanager
def _editing(settings: Settings) -> Iterator[Footprint]:
    file = _file(settings)
    own_folders = _missing(file.parent)
    with _RECORDS.locked(file):
        footprint = _load(settings)
        footprint["folders"] += own_folders
        yield footprint
        _RECORDS.write(file, footprint)


def _load(settings: Settings) -> Footprint:
    return _RECORDS.read_if_whole(_file(settings)) or Footprint(folders=[], files={})


def _file(settings: Settings) -> Path:
    return _RECORDS.file(settings, "setup")
