"""The commands in a result's `next`, as calls of tools. An agent in a sandbox has no shell."""

import shlex
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from surrogate.frontends.mcp.tools import Tool

_STANDS_FOR = {"list": "who", "active": "who", "prune-sessions": "prune"}
_OPTIONS = {"-C": "context", "-n": "last", "--any": ""}
_POSITIONAL = ("session", "sessions", "choice", "keys")
_NUMBERS = ("context", "last")


def call_for(command: str, tools: Mapping[str, Tool]) -> dict[str, Any] | None:
    """None if no tool does what the command does."""
    if not command.startswith("surrogate "):
        return None
    _, verb, *words = shlex.split(command)
    if (verb, words[:1]) == ("audit", ["show"]):
        words = ["--id", *words[1:]]
    name = _STANDS_FOR.get(verb, verb)
    if name not in tools:
        return None
    defaults = tools[name].defaults
    bare, arguments = _parsed(words, defaults)
    if name == "wait" and "--any" in words:
        bare = [bare]
    elif name == "send":
        bare = [bare[0], bare[1:]]
    places = [key for key in defaults if key in _POSITIONAL]
    arguments = dict(zip(places, bare, strict=False)) | arguments
    is_whole = all(
        key in arguments for key, default in defaults.items() if default is Parameter.empty
    )
    is_known = len(bare) <= len(places) and arguments.keys() <= defaults.keys()
    return {"tool": name, "arguments": arguments} if is_whole and is_known else None


def _parsed(words: list[str], defaults: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    bare, options, rest = list[Any](), dict[str, Any](), iter(words)
    for word in rest:
        option, has_value, value = word.partition("=")
        name = _OPTIONS.get(option, option.removeprefix("--").replace("-", "_"))
        if not word.startswith("-"):
            bare.append(word)
        elif isinstance(defaults.get(name), bool):
            options[name] = True
        elif name:
            value = value if has_value else next(rest, "")
            options[name] = int(value) if name in _NUMBERS else value
    return bare, options
