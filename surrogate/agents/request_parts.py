"""Helpers for each agent's requests.py, which tells what a tool call can ask of its user."""

import os
import re
from collections.abc import Mapping
from typing import Any

from surrogate.agents.interface import FileChange, Option, Question, ToolRequest
from surrogate.agents.transcript_events import ToolCall
from surrogate.model.states import Asks
from surrogate.model.text import squeezed

_PATCHED = r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)"
_PATCH_HEADING = (
    r"\*\*\* (Begin Patch|End Patch|End of File|((Add|Update|Delete) File|Move to): .*[!-~])"
)
_NEW_TEXT = ("new_string", "newString", "newText")
# An agent's tool may expand, decode or trim such a path, and so name another file.
_UNCLEAR_PATH = r"""^[~@\s"']|^\w+:|[\s"']$|%[0-9A-Fa-f]{2}|\\|\$(\{|[A-Z])|^//"""


def word(table: Mapping[str, Any], *keys: str) -> str:
    """The first text under one of these keys, or "". A model's arguments can be of any type."""
    return next((value for key in keys if isinstance(value := table.get(key), str) and value), "")


def wording(pattern: str, *words: str) -> str:
    """A pattern for `ToolRequest.shown`. Its spaces are dropped, and each `{}` takes a word."""
    return squeezed(pattern).format(*(re.escape(squeezed(each)) for each in words))


def loosely(name: str) -> str:
    """A pattern for a name that an agent may draw in another case, and with other marks in it."""
    return "(?i:{})".format(r"[\W_]*".join(re.findall(r"[^\W_]+", name)))


def permission(call: ToolCall, shown: str, *paths: str) -> ToolRequest:
    whole = tuple(dict.fromkeys(os.path.join(call.cwd, path) for path in paths if path))
    return ToolRequest(Asks.PERMISSION, call.tool, paths=whole, shown=shown)


def to_run(call: ToolCall, command: str) -> ToolRequest:
    return ToolRequest(Asks.PERMISSION, call.tool, command)


def has_only(call: ToolCall, known: str) -> bool:
    """Whether the call has asked, with no argument but these. Any other might ask for more."""
    return call.asked and set(call.input) <= set(known.split())


def located(call: ToolCall, path: object) -> str:
    """The absolute path that an argument names, or "" if the agent might read it otherwise."""
    if not (isinstance(path, str) and path.isprintable()) or re.search(_UNCLEAR_PATH, path):
        return ""
    whole = os.path.join(call.cwd, path) if path else call.cwd
    return whole if os.path.isabs(whole) else ""


def edited(call: ToolCall, *paths: object) -> tuple[str, ...]:
    """The value for `ToolRequest.edits`. It is empty unless each of the paths is clear."""
    found = tuple(dict.fromkeys(located(call, path) if path else "" for path in paths))
    return found if all(found) else ()


def edited_by_patch(call: ToolCall, patch: str) -> tuple[str, ...]:
    """Like `edited`. Agents differ in what they take for a heading, so each must be exact."""
    headings = (line for line in patch.split("\n") if "*** " in line and line[0] not in "+-")
    is_clear = all(re.fullmatch(_PATCH_HEADING, line) for line in headings)
    return edited(call, *patched_files(patch)) if is_clear else ()


def change(call: ToolCall, known: str, own_diff: str = "") -> FileChange | None:
    """What an edit would do: the agent's own diff, or else what the `known` arguments say.

    A tool may ignore any other argument, and the model could show a harmless change in that.
    """
    given = {key: value for key, value in call.input.items() if key in known.split()}
    if patch := own_diff or word(given, "patchText"):
        return FileChange(patch)
    if isinstance(content := given.get("content"), str):
        return FileChange(content=content)
    if "edits" in given and given.keys() & {*_NEW_TEXT}:
        return None  # It is not known which of the two forms would count.
    edits = given["edits"] if isinstance(given.get("edits"), list) else [given]
    pairs = tuple(
        (word(each, "old_string", "oldString", "oldText"), word(each, *_NEW_TEXT))
        for each in edits
        if isinstance(each, Mapping) and any(isinstance(each.get(key), str) for key in _NEW_TEXT)
    )
    everywhere = any(given.get(key) for key in ("replace_all", "replaceAll", "allow_multiple"))
    is_whole = pairs and len(pairs) == len(edits)
    return FileChange(replacements=pairs, everywhere=everywhere) if is_whole else None


def patched_files(patch: str) -> list[str]:
    """The files that a patch in the format of `apply_patch` adds, changes, moves or deletes."""
    return re.findall(_PATCHED, patch)


def questions(call: ToolCall, parts: Any, multiple: str = "") -> ToolRequest:
    """The model's questions. `multiple` is the key by which a part takes several choices."""
    asked = tuple(
        Question(
            word(part, "question"),
            tuple(map(_option, part.get("options") or ())),
            bool(part.get(multiple)),
            word(part, "header"),
        )
        for part in parts
    )
    return ToolRequest(Asks.QUESTION, call.tool, questions=asked)


def _option(given: Any) -> Option:
    if isinstance(given, str):
        return Option(given)
    return Option(word(given, "label"), word(given, "description"))
