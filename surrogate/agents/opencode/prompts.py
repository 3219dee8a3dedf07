"""Where opencode finds the user's own prompt commands."""

from collections.abc import Iterator

from surrogate.agents import homes, prompt_files
from surrogate.agents.parts import PromptCommands


def _names(pid: int) -> Iterator[str]:
    config = homes.of_process(pid, "XDG_CONFIG_HOME", ".config") / "opencode"
    roots = [config, *homes.in_project(pid, ".opencode")]
    folders = (root / name for root in roots for name in ("command", "commands"))
    yield from prompt_files.commands(folders, "**/*.md", separator="/")
    shared = [homes.resolved(pid, "~/.agents"), homes.resolved(pid, "~/.claude")]
    shared += homes.in_project(pid, ".agents", ".claude")
    yield from prompt_files.skills(root / "skills" for root in (*roots, *shared))


PROMPT_COMMANDS = PromptCommands(_names)
