"""The keys that Claude Code's user has bound."""

import re
from collections import defaultdict
from pathlib import Path

from surrogate.agents import key_files
from surrogate.agents.claude import home
from surrogate.agents.parts import Bound, KeyBindings

_DEFAULTS = {"enter": "chat:submit", "ctrl+x enter": "chat:queueSubmit", "escape": "chat:cancel"}
_AT_THE_BOX = ("Chat", "Global")
_HARMFUL = (
    "chat:(externalEditor|cycleMode|sendNow|killAgents)|app:exit|command:.*"
    "|confirm:(yes|cycleMode)|select:accept"
)


def _read(pid: int, files: list[Path]) -> Bound:
    """Its file gives each key an action. A key of the user's takes the place of a default one."""
    at_the_box: dict[str, str] = {}
    bound: Bound = defaultdict(list)
    for file in files:
        for block in key_files.items(key_files.table(key_files.json_value(file)).get("bindings")):
            for name, action in key_files.table(block, "bindings").items():
                if key_files.table(block).get("context") in _AT_THE_BOX:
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
    files=lambda pid: [home.of_process(pid) / "keybindings.json"],
    read=_read,
    submit=("chat:submit", "chat:queueSubmit"),
    newline="chat:newline",
    cancel="chat:cancel",
    harmful=_HARMFUL,
    is_strict=True,
    reloads=True,
)
