"""Where Codex may be given a hook that judges each message."""

from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.codex import home
from surrogate.agents.parts import PromptHooks


def _settings(pid: int) -> Iterator[Path]:
    for name in ("hooks.json", "config.toml"):
        yield home.of_process(pid) / name
        yield from homes.in_project(pid, f".codex/{name}")


PROMPT_HOOKS = PromptHooks("UserPromptSubmit", _settings)
