"""Where Claude Code finds the user's own prompt commands."""

from collections.abc import Iterator

from surrogate.agents import homes, prompt_files
from surrogate.agents.claude import home
from surrogate.agents.parts import PromptCommands


def _names(pid: int) -> Iterator[str]:
    roots = [home.of_process(pid), *homes.in_project(pid, ".claude")]
    yield from prompt_files.commands((root / "commands" for root in roots), "**/*.md")
    yield from prompt_files.skills(root / "skills" for root in roots)


PROMPT_COMMANDS = PromptCommands(_names)
