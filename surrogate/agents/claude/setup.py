"""Claude Code has its own folder of skills, and it gets a hook."""

from pathlib import Path

from surrogate.agents.claude import home
from surrogate.agents.claude.settings_file import SettingsFile
from surrogate.agents.parts import Hook, Setup
from surrogate.model.caller import Context
from surrogate.system import paths


def _install_hook(context: Context) -> tuple[list[Path], list[str]]:
    settings, hook = _files(context)
    paths.replace_file(hook, paths.shipped("hooks/claude-pre-tool-use.py").read_bytes(), 0o755)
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


def _files(context: Context) -> tuple[SettingsFile, Path]:
    folder = home.of_caller(context)
    hook = folder / "hooks/surrogate-pre-tool-use.py"
    return SettingsFile(folder / "settings.json", hook), hook


SETUP = Setup(
    skills=lambda context: home.of_caller(context) / "skills",
    advice="Optional, for MCP:\n  claude mcp add --scope user surrogate -- surrogate mcp",
    hook=Hook(_install_hook, _remove_hook),
)
