"""Where Codex keeps its files."""

from pathlib import Path

from surrogate.agents import homes


def of_process(agent: homes.AgentProcess) -> Path:
    return homes.of_process(agent, "CODEX_HOME", ".codex")
