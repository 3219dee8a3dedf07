"""The keys that Gemini CLI's user has bound. Escape stops a turn whatever they are."""

from pathlib import Path

from surrogate.agents import key_files
from surrogate.agents.gemini import home
from surrogate.agents.parts import Bound, KeyBindings
from surrogate.model import keys

_DEFAULTS = {
    "input.submit": ["enter"],
    "input.newline": ["ctrl+enter", "cmd+enter", "alt+enter", "shift+enter", "ctrl+j"],
}


def _read(pid: int, files: list[Path]) -> Bound:
    """Each entry adds keys to a command, or takes them away if the command starts with a minus."""
    bound: Bound = {}
    entries = (entry for file in files for entry in key_files.items(key_files.json_value(file)))
    for entry in filter(None, map(key_files.table, entries)):
        names = [*key_files.strings(entry.get("key")), *key_files.strings(entry.get("keys"))]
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
    files=lambda pid: [home.of_process(pid) / "keybindings.json"],
    read=_read,
    submit=("input.submit",),
    newline="input.newline",
    harmful=r"input\.(queueMessage|\w*ExternalEditor)|app\.(toggleYolo|cycleApprovalMode|suspend)"
    r"|basic\.(confirm|quit|exit)",
    editing=("cursor.end", "edit.deleteLeftAll", "edit.deleteRightAll"),
    defaults=_DEFAULTS,
)
