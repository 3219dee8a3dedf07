"""Gemini CLI's home folder, and what its user has put there: key bindings, hooks and prompts.

Escape stops a turn whatever the bindings are.
"""

from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.interface import Bound, KeyBindings, PromptCommands, PromptHooks, Setup
from surrogate.model import keys
from surrogate.model.caller import Context

_VARIABLE = "GEMINI_CLI_HOME"  # It names the folder above `.gemini`.
_DEFAULTS = {
    "input.submit": ["enter"],
    "input.newline": ["ctrl+enter", "cmd+enter", "alt+enter", "shift+enter", "ctrl+j"],
}


def home_of_process(agent: homes.AgentProcess) -> Path:
    return homes.of_process(agent, _VARIABLE, "") / ".gemini"


def home_of_caller(context: Context) -> Path:
    """The folder that a Gemini CLI would use if the caller started it."""
    chosen = context.settings.environment.get(_VARIABLE)
    return Path(context.caller.absolute(chosen or str(context.settings.home))) / ".gemini"


def _bound_keys(pid: int, files: list[Path]) -> Bound:
    """The keys of each action. An entry adds keys, or with a minus takes them away."""
    bound: Bound = {}
    entries = (entry for file in files for entry in homes.as_items(homes.json_value(file)))
    for entry in filter(None, map(homes.as_table, entries)):
        names = [*homes.as_strings(entry.get("key")), *homes.as_strings(entry.get("keys"))]
        names = [name.lower().replace("meta+", "cmd+") for name in names]
        command = str(entry.get("command"))
        action = command.removeprefix("-")
        before = bound.get(action, _DEFAULTS.get(action, []))
        if action == command:
            bound[action] = [*names, *before]
        else:
            removed = {*map(keys.of_binding, names)}
            bound[action] = [name for name in before if keys.of_binding(name) not in removed]
    return bound


KEY_BINDINGS = KeyBindings(
    files=lambda pid: [home_of_process(pid) / "keybindings.json"],
    read=_bound_keys,
    submit=("input.submit",),
    newline="input.newline",
    harmful=r"input\.(queueMessage|\w*ExternalEditor)|app\.(toggleYolo|cycleApprovalMode|suspend)"
    r"|basic\.(confirm|quit|exit)",
    editing=("cursor.end", "edit.deleteLeftAll", "edit.deleteRightAll"),
    defaults=_DEFAULTS,
)


def _hook_files(pid: int) -> Iterator[Path]:
    folder = home_of_process(pid)
    yield folder / "settings.json"
    yield from folder.glob("extensions/*/hooks/hooks.json")
    yield from homes.in_project(pid, ".gemini/settings.json")


PROMPT_HOOKS = PromptHooks("BeforeAgent", _hook_files)


def _prompt_names(pid: int) -> Iterator[str]:
    roots = [home_of_process(pid), homes.resolved(pid, ".gemini")]
    yield from homes.command_names((root / "commands" for root in roots), "**/*.toml")
    shared = [root.with_name(".agents") for root in roots]
    yield from homes.skill_names(root / "skills" for root in (*roots, *shared))


PROMPT_COMMANDS = PromptCommands(_prompt_names)

_ADVICE = (
    "Gemini CLI asks before each call of surrogate.\n"
    "Optional: this rule in ~/.gemini/policies/surrogate.toml lets surrogate run without asking,\n"
    "and so any command that it types or starts, as with `surrogate run` or `surrogate new`:\n"
    "  [[rule]]\n"
    '  toolName = "run_shell_command"\n'
    '  commandPrefix = "surrogate"\n'
    '  decision = "allow"\n'
    "  priority = 100"
)

SETUP = Setup(skills=homes.shared_skills, advice=_ADVICE)
