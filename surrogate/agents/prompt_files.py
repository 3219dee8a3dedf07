"""Reads the names of the user's own prompt commands from an agent's command and skill folders."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_HEAD_BYTES = 4096  # A skill's name stands within so many bytes of the start of its file.
_FRONT_MATTER = r"(?s)\A---\s*\n(.*?)(?:\n---|\Z)"
_NAME = r"""(?m)^name:[ \t]*["']?([^\s"']+)"""


def commands(folders: Iterable[Path], pattern: str, separator: str = ":") -> Iterator[str]:
    """The files that match a glob, each named by its path in its folder, without the suffix."""
    for folder in folders:
        for file in _files(folder, pattern):
            yield separator.join(file.relative_to(folder).with_suffix("").parts)


def skills(folders: Iterable[Path]) -> Iterator[str]:
    """The skills in these folders, each by the name in its front matter, or else its folder's."""
    for folder in folders:
        for file in _files(folder, "*/SKILL.md"):
            try:
                with file.open("rb") as opened:
                    head = opened.read(_HEAD_BYTES).decode(errors="replace")
            except OSError:
                continue
            front_matter = re.match(_FRONT_MATTER, head)
            name = re.search(_NAME, front_matter[1]) if front_matter else None
            yield name[1] if name else file.parent.name


def _files(folder: Path, pattern: str) -> list[Path]:
    try:
        return [file for file in folder.glob(pattern) if file.is_file()]
    except OSError:
        return []
