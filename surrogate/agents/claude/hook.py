"""Installs, checks and removes surrogate's hook in Claude Code.

The hook is a script and one entry in settings.json. The rest of that file is the user's.
"""

import os
import re
import shlex
import stat
from pathlib import Path
from typing import Any

from surrogate.agents.claude import config
from surrogate.agents.interface import Hook
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed
from surrogate.system import json_io, paths

_BOM = "\ufeff"
_SCRIPT, _INSTALLED = "hooks/claude-pre-tool-use.py", "hooks/surrogate-pre-tool-use.py"


class SettingsFile:
    """A settings.json. Reading checks it, so a bad one stops `setup` before any change."""

    def __init__(self, path: Path, hook: Path) -> None:
        self.path, self._hook, self._command = path, hook, shlex.quote(str(hook))
        try:
            self._text = path.read_bytes().decode() if path.exists() else ""
            self._values = json_io.loads(self._text.removeprefix(_BOM).strip() or "{}")
        except ValueError as error:
            raise self._bad(f"is not valid JSON ({error})") from None
        try:
            self._present = sum(map(self._is_ours, self._handlers())) > 0
        except (AttributeError, TypeError):
            raise self._bad("does not hold hooks in the form that Claude Code reads") from None

    def calls_hook(self) -> bool:
        return any(handler.get("command") == self._command for handler in self._handlers())

    def add_hook(self) -> None:
        if self.calls_hook():
            return
        handler = {"type": "command", "command": self._command}
        self._drop_ours()  # An entry may be left from before the home folder moved.
        groups = self._values.setdefault("hooks", {}).setdefault("PreToolUse", [])
        groups.append({"matcher": "Bash", "hooks": [handler]})
        self._save()

    def remove_hook(self) -> bool:
        if self._present:
            self._drop_ours()
            self._save()
        return self._present

    def _handlers(self) -> list[Any]:
        groups = self._values.get("hooks", {}).get("PreToolUse", [])
        if not isinstance(groups, list):
            raise TypeError
        return [handler for group in groups for handler in group.get("hooks", [])]

    def _is_ours(self, handler: Any) -> bool:
        return self._hook.name in handler.get("command", "")

    def _drop_ours(self) -> None:
        """Remove surrogate's entries, and any group or table that this leaves empty."""
        if not self._present:
            return
        hooks = self._values["hooks"]
        for group in list(hooks["PreToolUse"]):
            if any(map(self._is_ours, group.get("hooks", []))):
                group["hooks"] = [other for other in group["hooks"] if not self._is_ours(other)]
                if not group["hooks"]:
                    hooks["PreToolUse"].remove(group)
        if not hooks["PreToolUse"]:
            del hooks["PreToolUse"]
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


def _install(context: Context) -> tuple[list[Path], list[str]]:
    settings, hook = _files(context)
    paths.replace_file(hook, paths.shipped(_SCRIPT).read_bytes(), 0o755)
    settings.add_hook()
    can_run = context.settings.which("python3")
    warnings = [] if can_run else ["the hook will not run until python3 is on PATH"]
    return [hook, settings.path], warnings


def _remove(context: Context) -> list[Path]:
    settings, hook = _files(context)
    changed = [settings.path] if settings.remove_hook() else []
    if hook.exists():
        hook.unlink()
        changed.append(hook)
    return changed


def _faults(context: Context) -> list[str] | None:
    try:
        settings, hook = _files(context)
    except Failed:
        if (config.home_of_caller(context) / _INSTALLED).exists():
            raise
        return None  # Settings that hold no hook of ours are not ours to judge.
    if not (hook.exists() or settings.calls_hook()):
        return None
    faults = [] if settings.calls_hook() else [f"{settings.path} does not call the hook"]
    if not (hook.is_file() and os.access(hook, os.X_OK)):
        return [*faults, f"{hook} is missing or cannot be run"]
    is_current = hook.read_bytes() == paths.shipped(_SCRIPT).read_bytes()
    return faults if is_current else [*faults, f"{hook} differs from this release's"]


def _files(context: Context) -> tuple[SettingsFile, Path]:
    folder = config.home_of_caller(context)
    hook = folder / _INSTALLED
    return SettingsFile(folder / "settings.json", hook), hook


HOOK = Hook(_install, _remove, _faults)
