"""Finds and reads the files that an agent keeps for its user: settings, key bindings and prompts.

The agent's own process says where they are, since its variables can differ from the caller's.
"""

import fnmatch
import os
import pwd
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from surrogate.model.caller import Context
from surrogate.store import escaped, unescaped
from surrogate.store.session_state import TranscriptHints
from surrogate.system import json_io, json_text, processes

_HEAD_BYTES = 4096  # A skill's name stands within so many bytes of the start of its file.
_FRONT_MATTER = r"(?s)\A---\s*\n(.*?)(?:\n---|\Z)"
_NAME = r"""(?m)^name:[ \t]*["']?([^\s"']+)"""

# This is an agent's pid or, once it has ended, what was noted of its process.
AgentProcess = int | TranscriptHints


def transcript_hints(pid: int, profile: str, home_variables: Sequence[str]) -> TranscriptHints:
    """Note what finds this agent's transcripts once its process has gone."""
    names, found = ("HOME", "XDG_STATE_HOME", *home_variables), processes.environment(pid)
    return TranscriptHints(
        profile=profile,
        pid=pid,
        started=processes.started(pid),
        folder=escaped(processes.cwd(pid)),
        variables={name: escaped(found[name]) for name in names if name in found},
    )


def variables(agent: AgentProcess) -> dict[str, str]:
    if isinstance(agent, int):
        return processes.environment(agent)
    return {name: unescaped(value) for name, value in agent["variables"].items()}


def cwd(agent: AgentProcess) -> str:
    return processes.cwd(agent) if isinstance(agent, int) else unescaped(agent["folder"])


def of_process(agent: AgentProcess, variable: str, default: str) -> Path:
    """The folder that the agent's `variable` names, or else `default` under its HOME."""
    environment = variables(agent)
    return Path(environment.get(variable) or _home(environment) / default)


def resolved(agent: AgentProcess, path: str) -> Path:
    """What a path means to the agent: `~` is its home, and the rest starts in its folder."""
    first, _, rest = path.partition("/")
    if first in ("~", "$HOME"):
        return _home(variables(agent)) / rest
    return Path(cwd(agent), path)


def in_project(pid: int, *names: str) -> Iterator[Path]:
    """Where these files may lie: in the agent's working folder, or in a folder above it."""
    start = Path(cwd(pid) or "/")
    return (folder / name for folder in (start, *start.parents) for name in names)


def shared_skills(context: Context) -> Path:
    """The folder in which several agents look for skills."""
    return context.settings.home / ".agents/skills"


def _home(environment: dict[str, str]) -> Path:
    return Path(environment.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir)


def strict_glob(folder: Path, pattern: str) -> Iterator[Path]:
    """Like `Path.glob`, but raise OSError for a folder that exists and cannot be listed."""
    first, _, rest = pattern.partition("/")
    try:
        names = fnmatch.filter(os.listdir(folder), first)
    except (FileNotFoundError, NotADirectoryError):
        return
    for name in names:
        yield from strict_glob(folder / name, rest) if rest else [folder / name]


def file_text(path: Path) -> str:
    """The file without its byte order mark. It is empty if it cannot be read."""
    with suppress(OSError):
        if path.is_file():  # Reading a pipe could hang.
            return path.read_text("utf-8-sig", errors="replace")
    return ""


def json_value(path: Path) -> object:
    """The file's JSON, which may have comments and trailing commas. None if it is damaged."""
    return _parsed(json_text.strict_form(file_text(path)))


def is_strict_json(path: Path) -> bool:
    return _parsed(file_text(path)) is not None


def as_table(value: object, *names: str) -> dict[str, object]:
    """The table that these names lead to. It is empty if the value has another shape."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def as_items(value: object) -> list[object]:
    """A setting that takes one value or a list of them."""
    return value if isinstance(value, list) else [value]


def as_strings(value: object) -> list[str]:
    return [item for item in as_items(value) if isinstance(item, str)]


def _parsed(source: str) -> object:
    with suppress(ValueError):
        return json_io.loads(source)
    return None


def command_names(folders: Iterable[Path], pattern: str, separator: str = ":") -> Iterator[str]:
    """The files that match a glob, each named by its path in its folder, without the suffix."""
    for folder in folders:
        for file in _files(folder, pattern):
            yield separator.join(file.relative_to(folder).with_suffix("").parts)


def skill_names(folders: Iterable[Path]) -> Iterator[str]:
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
