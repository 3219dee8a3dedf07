"""Where Claude Code keeps its files."""

from pathlib import Path

from surrogate.agents import homes
from surrogate.model.caller import Context

_VARIABLE, _DEFAULT = "CLAUDE_CONFIG_DIR", ".claude"


def of_process(agent: homes.AgentProcess) -> Path:
    return homes.of_process(agent, _VARIABLE, _DEFAULT)


def of_caller(context: Context) -> Path:
    """The folder that a Claude Code would use if the caller started it."""
    chosen = context.settings.environment.get(_VARIABLE)
    return Path(context.caller.absolute(chosen or str(context.settings.home / _DEFAULT)))
