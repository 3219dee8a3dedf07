"""What opencode's user has configured: key bindings (`keybinds` in tui.json) and prompts."""

import re
from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.interface import Bound, KeyBindings, PromptCommands, Setup
from surrogate.model.caller import Context

_NAMES = ("tui.json", "tui.jsonc")
_LEADER = "ctrl+x"


def _home(pid: int) -> Path:
    return homes.of_process(pid, "XDG_CONFIG_HOME", ".config") / "opencode"


def home_of_caller(context: Context) -> Path:
    """The folder that an opencode would use if the caller started it."""
    return context.settings.config_home / "opencode"


def _key_files(pid: int) -> Iterator[Path]:
    variables = homes.variables(pid)
    config = _home(pid)
    yield from (config / name for name in _NAMES)
    if chosen := variables.get("OPENCODE_TUI_CONFIG"):
        yield homes.resolved(pid, chosen)
    folders = [homes.resolved(pid, "~/.opencode")]
    if variables.get("OPENCODE_DISABLE_PROJECT_CONFIG", "").lower() not in ("1", "true"):
        yield from reversed([*homes.in_project(pid, *reversed(_NAMES))])
        folders = [*homes.in_project(pid, ".opencode"), *folders]
    if chosen := variables.get("OPENCODE_CONFIG_DIR"):
        folders.append(homes.resolved(pid, chosen))
    yield from (folder / name for folder in folders for name in _NAMES)


def _bound_keys(pid: int, files: list[Path]) -> Bound:
    bound: Bound = {}
    for file in files:
        for action, value in homes.as_table(homes.json_value(file), "keybinds").items():
            bound[action] = [name for item in homes.as_items(value) for name in _key_names(item)]
    leader = [*bound.pop("leader", [_LEADER]), "none"][0]
    return {
        action: [re.sub(r"<leader>\+?", lambda _: f"{leader} ", name) for name in names]
        for action, names in bound.items()
    }


def _key_names(binding: object) -> list[str]:
    """The keys of a binding: names with commas between, a table with a `key`, or one stroke."""
    key = homes.as_table(binding).get("key", binding)
    if stroke := homes.as_table(key):
        held = [name for name in ("ctrl", "shift", "meta", "super", "hyper") if stroke.get(name)]
        return ["+".join([*held, str(stroke.get("name"))])]
    return key.split(",") if isinstance(key, str) else []


KEY_BINDINGS = KeyBindings(
    files=_key_files,
    read=_bound_keys,
    submit=("input_submit", "prompt_submit"),
    newline="input_newline",
    cancel="session_interrupt",
    harmful=r"app_exit|editor_open|command_list|agent_cycle\w*|terminal_suspend"
    r"|session_(export|share|delete)|messages_(undo|redo)",
    editing=("input_line_end", "input_delete_to_line_start", "input_delete_to_line_end"),
    defaults={
        "input_submit": ["return"],
        "input_newline": ["shift+return", "ctrl+return", "alt+return", "ctrl+j"],
        "session_interrupt": ["escape"],
    },
)


def _prompt_names(pid: int) -> Iterator[str]:
    config = _home(pid)
    roots = [config, *homes.in_project(pid, ".opencode")]
    folders = (root / name for root in roots for name in ("command", "commands"))
    yield from homes.command_names(folders, "**/*.md", separator="/")
    shared = [homes.resolved(pid, "~/.agents"), homes.resolved(pid, "~/.claude")]
    shared += homes.in_project(pid, ".agents", ".claude")
    yield from homes.skill_names(root / "skills" for root in (*roots, *shared))


PROMPT_COMMANDS = PromptCommands(_prompt_names)

_ADVICE = (
    "Optional, if you have opencode ask before commands: this rule in opencode.json lets\n"
    "surrogate run without asking, and so any command that it types or starts, as with\n"
    "`surrogate run` or `surrogate new`:\n"
    '  "permission": {"bash": {"*": "ask", "surrogate *": "allow"}}'
)

SETUP = Setup(skills=homes.shared_skills, advice=_ADVICE)
