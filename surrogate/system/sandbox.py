"""Agents' sandboxes hide sockets, processes and the log. This names the setting that lifts that."""

from surrogate.model.errors import Error, Failed
from surrogate.model.settings import Settings
from surrogate.system import processes

_CODEX = (
    'for Codex, add prefix_rule(pattern=["surrogate"], decision="allow") '
    "to ~/.codex/rules/surrogate.rules"
)
_CLAUDE = 'for Claude Code, add "surrogate *" to sandbox.excludedCommands in settings.json'


def inside(settings: Settings) -> bool:
    if "SANDBOX_RUNTIME" in settings.environment or "CODEX_SANDBOX" in settings.environment:
        return True
    first = processes.get(1)
    return first is not None and first.name.startswith(("bwrap", "codex"))


def advice(settings: Settings) -> str:
    if "CODEX_THREAD_ID" in settings.environment:
        remedy = _CODEX
    else:
        remedy = _CLAUDE if "CLAUDECODE" in settings.environment else f"{_CODEX}; {_CLAUDE}"
    return f"surrogate must run outside an agent's sandbox: {remedy}"


def check(settings: Settings, cause: str) -> None:
    """Blame the sandbox for this, if there is one."""
    if inside(settings):
        raise blocked(settings, cause)


def explained(settings: Settings, error: OSError) -> Error:
    cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return blocked(settings, cause) if inside(settings) else Failed("system", cause)


def blocked(settings: Settings, cause: str) -> Error:
    return Failed("sandbox", f"{cause}; {advice(settings)}")
