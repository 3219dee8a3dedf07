"""Where Gemini CLI finds the user's own prompt commands."""

from collections.abc import Iterator

from surrogate.agents import homes, prompt_files
from surrogate.agents.gemini import home
from surrogate.agents.parts import PromptCommands


def _names(pid: int) -> Iterator[str]:
    roots = [home.of_process(pid), homes.resolved(pid, ".gemini")]
    yield from prompt_files.commands((root / "commands" for root in roots), "**/*.toml")
    shared = [root.with_name(".agents") for root in roots]
    yield from prompt_files.skills(root / "skills" for root in (*roots, *shared))


PROMPT_COMMANDS = PromptCommands(_names)
