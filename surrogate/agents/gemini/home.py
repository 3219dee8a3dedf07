"""Where Gemini CLI keeps its files."""

from pathlib import Path

from surrogate.agents import homes


def of_process(pid: int) -> Path:
    return homes.of_process(pid, "GEMINI_CLI_HOME", "") / ".gemini"
