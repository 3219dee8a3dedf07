"""Installs, checks and removes the files by which an agent calls surrogate's hook.

Each agent gets a launcher in its own folder. Entries in its settings, or a plugin, run that with
the name of an event. The launcher stays the same command when surrogate moves, and it does nothing
once surrogate has gone.
"""

import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from surrogate.agents.interface import Hook
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed
from surrogate.system import json_io, paths

LAUNCHER = "surrogate-hook"
_BOM = "\ufeff"

Folder = Callable[[Context], Path]
# By the agent's name for an event, this gives surrogate's name and more keys for the entry.
Events = Mapping[str, tuple[str, Mapping[str, object]]]


def launcher(agent: str) -> bytes:
    """The script that runs the hook, runs it again if that fails, and always exits with 0."""
    program = Path(sys.executable).with_name(LAUNCHER)
    run = f'{shlex.join([sys.executable, "-I", str(program), agent])} "$PPID" "$1"'
    lines = "#!/bin/sh", "# Written by `surrogate setup`.", "exec 2>/dev/null"
    return os.fsencode("\n".join([*lines, f"{run} || {run} lost", "exit 0", ""]))


def in_settings(agent: str, folder: Folder, file: str, events: Events) -> Hook:
    """The hook of an agent that reads its hooks from a JSON file in this folder."""

    def settings(context: Context) -> SettingsFile:
        return SettingsFile(folder(context) / file, folder(context) / LAUNCHER, events)

    def install(context: Context) -> tuple[list[Path], list[str]]:
        found = settings(context)
        written = _write(_files(agent, folder(context)))
        found.add_hook()
        return [*written, found.path], []

    def remove(context: Context) -> list[Path]:
        found = settings(context)
        changed = [found.path] if found.remove_hook() else []
        return [*changed, *_remove(_files(agent, folder(context)))]

    def faults(context: Context) -> list[str] | None:
        of_files = _faults(_files(agent, folder(context)))
        if of_files is None or (found := settings(context)).calls_hook():
            return of_files
        return [f"{found.path} does not call the hook", *of_files]

    return Hook(install, remove, faults)


def as_plugin(agent: str, folder: Folder, file: str) -> Hook:
    """The hook of an agent that loads this file in this folder. Its source is `plugin.js`."""
    source = Path(__file__).with_name(agent) / "plugin.js"

    def files(context: Context) -> dict[Path, bytes]:
        return {**_files(agent, folder(context)), folder(context) / file: source.read_bytes()}

    return Hook(
        install=lambda context: (_write(files(context)), []),
        remove=lambda context: _remove(files(context)),
        faults=lambda context: _faults(files(context)),
    )


def _files(agent: str, folder: Path) -> dict[Path, bytes]:
    return {folder / LAUNCHER: launcher(agent)}


def _write(files: Mapping[Path, bytes]) -> list[Path]:
    for path, content in files.items():
        paths.replace_file(path, content, 0o755 if path.name == LAUNCHER else 0o644)
    return [*files]


def _remove(files: Mapping[Path, bytes]) -> list[Path]:
    present = [*filter(Path.exists, files)]
    for path in present:
        path.unlink()
    return present


def _faults(files: Mapping[Path, bytes]) -> list[str] | None:
    if not any(map(Path.exists, files)):
        return None
    missing = [f"{path} is missing" for path in files if not path.is_file()]
    changed = (path for path in files if path.is_file() and path.read_bytes() != files[path])
    return [*missing, *(f"{path} differs from this release's" for path in changed)]


class SettingsFile:
    """A settings file. Reading checks it, so a bad one stops `setup` before any change."""

    def __init__(self, path: Path, launcher: Path, events: Events) -> None:
        self.path = path
        command = f"exec {shlex.quote(str(launcher))}"
        self._wanted = {
            name: {"type": "command", "command": f"{command} {event}", **more}
            for name, (event, more) in events.items()
        }
        try:
            self._text = path.read_bytes().decode() if path.exists() else ""
            self._values = json_io.loads(self._text.removeprefix(_BOM).strip() or "{}")
        except ValueError as error:
            raise self._bad(f"is not valid JSON ({error})") from None
        try:
            self._ours = {name: self._own_handlers(name) for name in self._wanted}
        except (AttributeError, TypeError):
            raise self._bad("does not hold hooks in the form that its agent reads") from None

    def calls_hook(self) -> bool:
        return all(self._ours[name] == [handler] for name, handler in self._wanted.items())

    def add_hook(self) -> None:
        if self.calls_hook():
            return
        self._drop_ours()
        for name, handler in self._wanted.items():
            self._values.setdefault("hooks", {}).setdefault(name, []).append({"hooks": [handler]})
        self._save()

    def remove_hook(self) -> bool:
        if is_present := any(self._ours.values()):
            self._drop_ours()
            self._save()
        return is_present

    def _own_handlers(self, event: str) -> list[Any]:
        groups = self._values.get("hooks", {}).get(event, [])
        if not isinstance(groups, list):
            raise TypeError
        handlers = (handler for group in groups for handler in group.get("hooks", []))
        return [each for each in handlers if LAUNCHER in each.get("command", "")]

    def _drop_ours(self) -> None:
        """Remove surrogate's entries, and any group or table that this leaves empty."""
        for event, ours in self._ours.items():
            if not ours:
                continue
            hooks = self._values["hooks"]
            for group in [g for g in hooks[event] if any(h in ours for h in g.get("hooks", []))]:
                group["hooks"] = [other for other in group["hooks"] if other not in ours]
                if not group["hooks"]:
                    hooks[event].remove(group)
            if not hooks[event]:
                del hooks[event]
            if not hooks:
                del self._values["hooks"]

    def _save(self) -> None:
        """Keep the file's indent, line ends, BOM and mode. If it is a link, write to its target."""
        old = self._text
        indent = re.search(r'(?m)^[ \t]+(?=")', old)
        text = json_io.indented(self._values, indent[0] if indent else "  ")
        text += "\n" if old.endswith("\n") or not old else ""
        text = text.replace("\n", "\r\n") if "\r\n" in old else text
        text = _BOM + text if old.startswith(_BOM) else text
        real = self.path.resolve()
        mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o600
        paths.replace_file(real, text.encode(errors="backslashreplace"))
        real.chmod(mode)

    def _bad(self, cause: str) -> Error:
        return Failed("bad-settings", f"{self.path} {cause}; nothing was changed")
