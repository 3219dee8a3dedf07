"""Where pi finds the user's own prompt commands."""

from collections.abc import Iterator

from surrogate.agents import homes, prompt_files
from surrogate.agents.parts import PromptCommands


def _names(pid: int) -> Iterator[str]:
    roots = [homes.of_process(pid, "PI_CODING_AGENT_DIR", ".pi/agent"), homes.resolved(pid, ".pi")]
    yield from prompt_files.commands((root / "prompts" for root in roots), "*.md")
    shared = [homes.resolved(pid, "~/.agents"), *homes.in_project(pid, ".agents")]
    for name in prompt_files.skills(root / "skills" for root in (*roots, *shared)):
        yield f"skill:{name}"


PROMPT_COMMANDS = PromptCommands(_names)
