"""Where Gemini CLI may be given a hook that judges each message."""

from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.gemini import home
from surrogate.agents.parts import PromptHooks


def _settings(pid: int) -> Iterator[Path]:
    folder = home.of_process(pid)
    yield folder / "settings.json"
    yield from folder.glob("extensions/*/hooks/hooks.json")
    yield from homes.in_project(pid, ".gemini/settings.json")


PROMPT_HOOKS = PromptHooks("BeforeAgent", _settings)
