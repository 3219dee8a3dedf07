"""pi's home folder, and what its user has put there: key bindings and prompts."""

from collections.abc import Iterator
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.interface import Bound, KeyBindings, PromptCommands, Setup
from surrogate.model.caller import Context

_VARIABLE, _DEFAULT = "PI_CODING_AGENT_DIR", ".pi/agent"
# pi still takes the names that its early releases had.
_OLD_NAMES = {
    "submit": "tui.input.submit",
    "newLine": "tui.input.newLine",
    "interrupt": "app.interrupt",
    "followUp": "app.message.followUp",
    "externalEditor": "app.editor.external",
}


def home_of_process(agent: homes.AgentProcess) -> Path:
    return homes.of_process(agent, _VARIABLE, _DEFAULT)


def home_of_caller(context: Context) -> Path:
    """The folder that a pi would use if the caller started it."""
    chosen = context.settings.environment.get(_VARIABLE) or f"~/{_DEFAULT}"
    return Path(context.caller.absolute(context.settings.expanded(chosen)))


def _bound_keys(pid: int, files: list[Path]) -> Bound:
    return {
        _OLD_NAMES.get(action, action): homes.as_strings(names)
        for file in files
        for action, names in homes.as_table(homes.json_value(file)).items()
    }


KEY_BINDINGS = KeyBindings(
    files=lambda pid: [home_of_process(pid) / "keybindings.json"],
    read=_bound_keys,
    submit=("tui.input.submit",),
    newline="tui.input.newLine",
    cancel="app.interrupt",
    harmful=r"app\.(message\.followUp|editor\.external|clear|exit|suspend)|tui\.select\.confirm",
    editing=(
        "tui.editor.cursorLineEnd",
        "tui.editor.deleteToLineStart",
        "tui.editor.deleteToLineEnd",
    ),
    defaults={
        "tui.input.submit": ["enter"],
        "tui.input.newLine": ["shift+enter", "ctrl+j"],
        "app.interrupt": ["escape"],
    },
    is_strict=True,
)


def _prompt_names(pid: int) -> Iterator[str]:
    roots = [home_of_process(pid), homes.resolved(pid, ".pi")]
    yield from homes.command_names((root / "prompts" for root in roots), "*.md")
    shared = [homes.resolved(pid, "~/.agents"), *homes.in_project(pid, ".agents")]
    for name in homes.skill_names(root / "skills" for root in (*roots, *shared)):
        yield f"skill:{name}"


PROMPT_COMMANDS = PromptCommands(_prompt_names)

SETUP = Setup(skills=homes.shared_skills)
