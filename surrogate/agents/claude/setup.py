"""Claude Code has its own folder of skills, and it gets a hook."""

import os
from pathlib import Path

from surrogate.agents.claude import home
from surrogate.agents.claude.settings_file import SettingsFile
from surrogate.agents.parts import Hook, Setup
from surrogate.model.caller import Context
from surrogate.model.errors import Failed
from surrogate.system import paths

_SCRIPT, _INSTALLED = "hooks/claude-pre-tool-use.py", "hooks/surrogate-pre-tool-use.py"


def _install_hook(context: Context) -> tuple[list[Path], list[str]]:
    settings, hook = _files(context)
    paths.replace_file(hook, paths.shipped(_SCRIPT).read_bytes(), 0o755)
    settings.add_hook()
    can_run = context.settings.which("python3")
    warnings = [] if can_run else ["the hook will not run until python3 is on PATH"]
    return [hook, settings.path], warnings


def _remove_hook(context: Context) -> list[Path]:
    settings, hook = _files(context)
    changed = [settings.path] if settings.remove_hook() else []
    if hook.exists():
        hook.unlink()
        changed.append(hook)
    return changed


def _faults_of_hook(context: Context) -> list[str] | None:
    try:
        settings, hook = _files(context)
    except Failed:
        if (home.of_caller(context) / _INSTALLED).exists():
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
    folder = home.of_caller(context)
    hook = folder / _INSTALLED
    return SettingsFile(folder / "settings.json", hook), hook


SETUP = Setup(
    skills=lambda context: home.of_caller(context) / "skills",
    advice="Optional, for MCP:\n  claude mcp add --scope user surrogate -- surrogate mcp",
    hook=Hook(_install_hook, _remove_hook, _faults_of_hook),
)
