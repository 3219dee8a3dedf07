"""The keys that pi's user has bound."""

from pathlib import Path

from surrogate.agents import homes, key_files
from surrogate.agents.parts import Bound, KeyBindings

# pi still takes the names that its early releases had.
_OLD_NAMES = {
    "submit": "tui.input.submit",
    "newLine": "tui.input.newLine",
    "interrupt": "app.interrupt",
    "followUp": "app.message.followUp",
    "externalEditor": "app.editor.external",
}


def _files(pid: int) -> list[Path]:
    return [homes.of_process(pid, "PI_CODING_AGENT_DIR", ".pi/agent") / "keybindings.json"]


def _read(pid: int, files: list[Path]) -> Bound:
    return {
        _OLD_NAMES.get(action, action): key_files.strings(names)
        for file in files
        for action, names in key_files.table(key_files.json_value(file)).items()
    }


KEY_BINDINGS = KeyBindings(
    files=_files,
    read=_read,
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
