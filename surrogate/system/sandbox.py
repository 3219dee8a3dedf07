"""Agents' sandboxes hide sockets, processes and the log. This names the setting that lifts that."""

import os

from surrogate.model.errors import Error, Failed
from surrogate.system import processes

_CODEX = (
    'for Codex, add prefix_rule(pattern=["surrogate"], decision="allow") '
    "to ~/.codex/rules/surrogate.rules"
)
_CLAUDE = 'for Claude Code, add "surrogate *" to sandbox.excludedCommands in settings.json'


def inside() -> bool:
    if "SANDBOX_RUNTIME" in os.environ or "CODEX_SANDBOX" in os.environ:
        return True
    first = processes.get(1)
    return first is not None and first.name.startswith(("bwrap", "codex"))


def advice() -> str:
    if "CODEX_THREAD_ID" in os.environ:
        settings = _CODEX
    else:
        settings = _CLAUDE if "CLAUDECODE" in os.environ else f"{_CODEX}; {_CLAUDE}"
    return f"surrogate must run outside an agent's sandbox: {settings}"


def check(cause: str) -> None:
    """Blame the sandbox for this, if there is one."""
    if inside():
        raise blocked(cause)


def explained(error: OSError) -> Error:
    cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return blocked(cause) if inside() else Failed("system", cause)


def blocked(cause: str) -> Error:
    return Failed("sandbox", f"{cause}; {advice()}")
