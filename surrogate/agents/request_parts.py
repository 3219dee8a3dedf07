"""Helpers for each agent's requests.py, which tells what a tool call can ask of its user."""

import os
import re
from collections.abc import Mapping
from typing import Any

from surrogate.agents.interface import Option, Question, ToolRequest
from surrogate.agents.transcript_events import ToolCall
from surrogate.model.states import Asks
from surrogate.model.text import squeezed

_PATCHED = r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)"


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
