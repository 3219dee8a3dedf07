"""`setup`: the skill for each agent, and Claude Code's hook.

Both are copies, so they go on working when surrogate is reinstalled somewhere else.
"""

import os
from contextlib import suppress
from pathlib import Path
from shutil import which

from surrogate.api import this_process
from surrogate.model.errors import BadInput
from surrogate.model.result import Result
from surrogate.setup.claude_settings import Settings
from surrogate.system import paths

AGENTS = ("claude", "codex", "pi")
HOOK = "surrogate-pre-tool-use.py"

_SKILL, _BACKUP = "SKILL.md", "SKILL.md.before-setup"
_MARK = ".installed-for-"  # and the agent's name; Codex and pi share one folder
_OPTIONAL = {
    "claude": "Optional, for MCP:\n  claude mcp add --scope user surrogate -- surrogate mcp",
    "codex": (
        "Codex's sandbox hides terminals and the log, so each call will need your approval.\n"
        "Optional: this line in ~/.codex/rules/surrogate.rules lets surrogate, and so any command\n"
        "that it types or starts, run outside the sandbox without asking:\n"
        '  prefix_rule(pattern=["surrogate"], decision="allow")'
    ),
}


def install(agent: str) -> Result:
    folder, files, warnings = _skill_folder(agent), [], []
    if agent == "claude":
        settings, hook = _claude_files()
        paths.replace_file(hook, paths.shipped("hooks/claude-pre-tool-use.py").read_bytes(), 0o755)
        settings.add_hook()
        files += [hook, settings.path]
        if not which("python3"):
            warnings.append("the hook will not run until python3 is on PATH")
    skill, content = folder / _SKILL, paths.shipped(_SKILL).read_bytes()
    if os.path.lexists(skill) and not _users(folder):
        skill.replace(folder / _BACKUP)
        warnings.append(f"the skill that was there is kept as {folder / _BACKUP}")
    paths.replace_file(skill, content, 0o644)
    (folder / f"{_MARK}{agent}").touch()
    files.insert(0, skill)
    lines = [f"set up {agent}:", *(f"  {file}" for file in files)]
    advice = _OPTIONAL.get(agent)
    fields = {"agent": agent, "files": [*map(str, files)], "optional": advice}
    return Result("\n".join([*lines, advice] if advice else lines), fields, warnings=warnings)


def remove(agent: str) -> Result:
    folder, files = _skill_folder(agent), []
    if agent == "claude":
        settings, hook = _claude_files()
        if settings.remove_hook():
            files.append(settings.path)
        if hook.exists():
            hook.unlink()
            files.append(hook)
    was_set_up = agent in _users(folder)
    if was_set_up:
        (folder / f"{_MARK}{agent}").unlink()
    others = _users(folder)
    if was_set_up and not others:
        _remove_skill(folder)
        files.append(folder / _SKILL)
    lines = [f"removed surrogate from {agent}" if was_set_up or files else f"{agent} is not set up"]
    lines += [f"  {file}" for file in files]
    lines += [f"the skill stays in {folder} for {other}" for other in others]
    return Result("\n".join(lines), {"agent": agent, "files": [*map(str, files)]})


def _remove_skill(folder: Path) -> None:
    (folder / _SKILL).unlink(missing_ok=True)
    if os.path.lexists(folder / _BACKUP):
        (folder / _BACKUP).replace(folder / _SKILL)
    with suppress(OSError):  # the user may keep files of their own there
        folder.rmdir()


def _users(folder: Path) -> list[str]:
    return [agent for agent in AGENTS if (folder / f"{_MARK}{agent}").exists()]


def _skill_folder(agent: str) -> Path:
    if agent not in AGENTS:
        raise BadInput(f"the agent is claude, codex or pi, not {agent!r}")
    return (_claude_home() if agent == "claude" else Path.home() / ".agents") / "skills/surrogate"


def _claude_home() -> Path:
    return Path(
        this_process.context().caller.absolute(
            os.environ.get("CLAUDE_CONFIG_DIR") or str(Path.home() / ".claude")
        )
    )


def _claude_files() -> tuple[Settings, Path]:
    hook = _claude_home() / "hooks" / HOOK
    return Settings(_claude_home() / "settings.json", hook), hook
