"""Where Claude Code may be given a hook that judges each message."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.claude import home
from surrogate.agents.parts import PromptHooks
from surrogate.system import processes

_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def _settings(pid: int) -> Iterator[Path]:
    folder = home.of_process(pid)
    yield folder / "settings.json"
    yield from folder.glob("plugins/cache/*/*/*/hooks/hooks.json")
    yield from homes.in_project(pid, ".claude/settings.json", ".claude/settings.local.json")
    yield from (Path(place, "managed-settings.json") for place in _MANAGED)
    for option, value in pairwise(processes.argv(pid)):
        if option == "--settings":
            yield homes.resolved(pid, value)


PROMPT_HOOKS = PromptHooks("UserPromptSubmit", _settings)
