"""Claude Code's home folder, and what its user has put there: key bindings, hooks and prompts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.interface import Bound, KeyBindings, PromptCommands, PromptHooks, Setup
from surrogate.model.caller import Context
from surrogate.system import processes

_VARIABLE, _DEFAULT = "CLAUDE_CONFIG_DIR", ".claude"
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")

_DEFAULTS = {"enter": "chat:submit", "ctrl+x enter": "chat:queueSubmit", "escape": "chat:cancel"}
_AT_THE_BOX = ("Chat", "Global")
_HARMFUL = (
    "chat:(externalEditor|cycleMode|sendNow|killAgents)|app:exit|command:.*"
    "|confirm:(yes|cycleMode)|select:accept"
)


def home_of_process(agent: homes.AgentProcess) -> Path:
    return homes.of_process(agent, _VARIABLE, _DEFAULT)


def home_of_caller(context: Context) -> Path:
    """The folder that a Claude Code would use if the caller started it."""
    chosen = context.settings.environment.get(_VARIABLE)
    return Path(context.caller.absolute(chosen or str(context.settings.home / _DEFAULT)))


def _bound_keys(pid: int, files: list[Path]) -> Bound:
    """The keys of each action. The file gives each key an action, in place of its default one."""
    at_the_box: dict[str, str] = {}
    bound: Bound = defaultdict(list)
    for file in files:
        for block in homes.as_items(homes.as_table(homes.json_value(file)).get("bindings")):
            for name, action in homes.as_table(block, "bindings").items():
                if homes.as_table(block).get("context") in _AT_THE_BOX:
                    at_the_box[_spelled_as_default(name)] = str(action or "")
                elif re.fullmatch(_HARMFUL, str(action)):
                    bound[str(action)].append(name)
    if not (at_the_box or bound):
        return {}
    if not at_the_box.get("enter"):  # The box itself submits on an Enter that is bound to nothing.
        at_the_box["enter"] = _DEFAULTS["enter"]
    for name, action in {**_DEFAULTS, **at_the_box}.items():
        bound[action].append(name)
    return {action: bound[action] for action in (*bound, *_DEFAULTS.values())}


def _spelled_as_default(name: str) -> str:
    synonyms = {"return": "enter", "esc": "escape", "control": "ctrl"}
    return re.sub(r"\w+", lambda word: synonyms.get(word[0], word[0]), name.strip().lower())


KEY_BINDINGS = KeyBindings(
    files=lambda pid: [home_of_process(pid) / "keybindings.json"],
    read=_bound_keys,
    submit=("chat:submit", "chat:queueSubmit"),
    newline="chat:newline",
    cancel="chat:cancel",
    harmful=_HARMFUL,
    is_strict=True,
    reloads=True,
)


def _hook_files(pid: int) -> Iterator[Path]:
    folder = home_of_process(pid)
    yield folder / "settings.json"
    yield from folder.glob("plugins/cache/*/*/*/hooks/hooks.json")
    yield from homes.in_project(pid, ".claude/settings.json", ".claude/settings.local.json")
    yield from (Path(place, "managed-settings.json") for place in _MANAGED)
    for option, value in pairwise(processes.argv(pid)):
        if option == "--settings":
            yield homes.resolved(pid, value)


PROMPT_HOOKS = PromptHooks("UserPromptSubmit", _hook_files)


def _prompt_names(pid: int) -> Iterator[str]:
    roots = [home_of_process(pid), *homes.in_project(pid, ".claude")]
    yield from homes.command_names((root / "commands" for root in roots), "**/*.md")
    yield from homes.skill_names(root / "skills" for root in roots)


PROMPT_COMMANDS = PromptCommands(_prompt_names)

_ADVICE = (
    "Claude Code asks before each call of surrogate.\n"
    "Optional: this rule in ~/.claude/settings.json lets surrogate run without asking, and so any\n"
    "command that it types or starts, as with `surrogate run` or `surrogate new`:\n"
    '  "permissions": {"allow": ["Bash(surrogate *)"]}\n'
    "Optional, for MCP:\n"
    "  claude mcp add --scope user surrogate -- surrogate mcp"
)

SETUP = Setup(skills=lambda context: home_of_caller(context) / "skills", advice=_ADVICE)
