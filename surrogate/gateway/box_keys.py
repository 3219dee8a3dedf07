"""Finds the keys that edit and submit an agent's box, and stop its turn.

They depend on the agent's mode, and on its user's own bindings.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surrogate.agents import homes, profiles
from surrogate.agents.interface import KeyBindings
from surrogate.agents.profiles import Profile
from surrogate.detect.input_box import highlighted_commands
from surrogate.detect.observation import Observation
from surrogate.model import keys
from surrogate.model.session import Stroke
from surrogate.store.session_state import Staged
from surrogate.system import processes

READS_WITHIN = 2.0  # A file that changed this soon after an agent's start has still been read.
ENTER = Stroke(keys.ENTER)  # In the plan of a call to an agent, it stands for the key that submits.


class Keymap(NamedTuple):
    """An agent's keys. `submit` and `cancel` are tried in order, and may be empty."""

    submit: Sequence[bytes] = (keys.ENTER,)
    cancel: Sequence[bytes] = (keys.ESCAPE,)
    submitting: Sequence[str] = ()  # These single presses of the user's submit the box.
    # These presses submit it, open an editor, approve or quit. Each has the name of its action.
    forbidden: Mapping[str, str] = {}
    kills_lines: bool = True  # C-e, C-k and C-u do what they do in a shell.
    file: str = ""  # The user's bindings come from here.


def bound(seen: Observation) -> Keymap:
    """The keymap of the agent that this look shows."""
    assert seen.profile
    return keymap_of(seen.profile, seen.program.pid)


def submitting(seen: Observation) -> list[Stroke]:
    """The keys that may submit the box, in the order in which to try them."""
    box, profile = seen.box, seen.profile
    may_pick = profile and profile.popup_takes_enter and box and box.text.startswith("/")
    first = [ENTER] if may_pick and box and highlighted_commands(seen.screen, box) else []
    return [*first, *map(Stroke, bound(seen).submit)]


def is_inserting(seen: Observation) -> bool:
    """Whether it shows a vim mode in which Escape only changes the mode."""
    return bool(seen.profile and _says_under_box(seen, seen.profile.insert_mode))


def to_end(seen: Observation) -> Stroke:
    """The key that moves the cursor to the end of its line."""
    return Stroke(keys.TO_END if bound(seen).kills_lines else keys.END)


def emptying(seen: Observation, ours: Staged) -> Stroke:
    """The keys that delete this text from the box, whether or not the box shows it."""
    assert seen.profile
    deleting = _by_rows(seen, ours) if bound(seen).kills_lines else _by_characters(seen, ours)
    leaves_mode = keys.INSERT if _says_under_box(seen, seen.profile.locked_mode) else b""
    # In vim's normal mode, the cursor stops on the last character and leaves that to a Delete.
    return Stroke(leaves_mode + deleting + keys.DELETE)


def keymap_of(profile: Profile, pid: int) -> Keymap:
    """Read the bindings that this agent's process uses."""
    default = Keymap(cancel=[keys.parse(profile.cancel).data])
    agent = profiles.key_bindings(profile.name)
    if agent is None:
        return default
    files = [file for file in agent.files(pid) if homes.file_text(file)]
    if not (changed := agent.read(pid, files)):
        return default
    bound = {action: _encoded(names) for action, names in {**agent.defaults, **changed}.items()}
    submit = [key for action in agent.submit for key in bound.get(action, ())]
    breaking = bound.get(agent.newline, [])
    if keys.ENTER in breaking:
        submit = [key for key in submit if key != keys.ENTER]
    submit.sort(key=lambda key: (key != keys.ENTER, key in breaking))
    cancel = bound[agent.cancel] if agent.cancel else [*default.cancel]
    cancel.sort(key=lambda key: key not in default.cancel)
    may_be_unused = _may_be_unused(agent, files, pid)
    return Keymap(
        submit=_to_try(submit, default.submit, may_be_unused),
        cancel=_to_try(cancel, default.cancel, may_be_unused),
        submitting=[presses[0] for presses in map(keys.presses, submit) if len(presses) == 1],
        forbidden=_forbidden(agent, bound),
        kills_lines=not any(_changes_editing(agent, action, bound[action]) for action in changed),
        file=str(files[-1]) if files else "its arguments",
    )


def _encoded(names: Iterable[str]) -> list[bytes]:
    return [key for key in map(keys.of_binding, names) if key]


def _to_try(bound: list[bytes], default: Sequence[bytes], may_be_unused: bool) -> list[bytes]:
    """The keys to try. The default comes first if the agent may not have loaded the binding."""
    usable = [key for key in bound if not {*keys.presses(key)} & {*keys.RESERVED}][:1]
    return [*dict.fromkeys([*default, *usable])] if may_be_unused else usable


def _may_be_unused(agent: KeyBindings, files: list[Path], pid: int) -> bool:
    """Whether the agent may have rejected a file, or have read it before its last change."""
    if agent.is_strict and not all(map(homes.is_strict_json, files)):
        return True
    with suppress(OSError):
        read_by = processes.started(pid) + READS_WITHIN
        return not agent.reloads and any(file.stat().st_mtime > read_by for file in files)
    return True


def _forbidden(agent: KeyBindings, bound: Mapping[str, list[bytes]]) -> dict[str, str]:
    """The presses that `send` may not make: a chord's first, but neither Enter nor Tab.

    Those two have guards of their own.
    """
    return {
        press: action
        for action, its_keys in bound.items()
        if action in agent.submit or re.fullmatch(agent.harmful, action)
        for press in (keys.presses(key)[0] for key in its_keys)
        if not keys.submits(press) and not keys.is_text(press)
    }


def _changes_editing(agent: KeyBindings, action: str, its_keys: list[bytes]) -> bool:
    takes_one = any(keys.presses(key)[0] in keys.LINE_KEYS for key in its_keys)
    return takes_one or action in agent.editing


def _says_under_box(seen: Observation, pattern: str) -> bool:
    rows = seen.screen.rows[seen.box.bottom + 1 :] if seen.box else []
    return any(re.search(pattern, row) for row in rows)


def _by_rows(seen: Observation, ours: Staged) -> bytes:
    box = seen.box
    # A tall box shows only its last rows, and Claude Code deletes one row a press.
    height = (box.height if box else 1) + _blank_rows(seen)
    rows = height + ours["lines"] + ours["chars"] * 2 // seen.screen.width
    forward = keys.DELETE_NEXT_ROW * rows
    # opencode, whose box has a foot, jumps to the start of the text once its last row is deleted.
    backward = keys.DELETE_ROW * rows + (forward if box and box.footed else b"")
    if not (box and box.text):
        return keys.TO_END + backward
    # A person may have moved the cursor up. The rows under it go first, so that those keys all
    # meet the box, and none meets a dialog that waits behind it.
    return keys.TO_END + (forward + backward if height > 1 else keys.DELETE_ROW)


def _by_characters(seen: Observation, ours: Staged) -> bytes:
    assert seen.profile
    shown = seen.box.text if seen.box else ""
    is_folded = re.fullmatch(seen.profile.paste_chip, shown)
    count = (len(shown) if is_folded else max(len(shown), ours["chars"])) + _blank_rows(seen)
    return keys.DELETE * count + keys.BACKSPACE * count


def _blank_rows(seen: Observation) -> int:
    """How many rows may follow the text. Each key that failed to submit may have made one."""
    is_on_blank_row = not seen.screen.rows[seen.screen.cursor_y].strip(" │┃")
    return seen.box.bottom - seen.box.top if seen.box and is_on_blank_row else 0
