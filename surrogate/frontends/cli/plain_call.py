"""Reading a well-formed call without typer, whose import would be a third of the call's time.

Help, a mistake and any rarer form, such as `--key=K`, are left to typer. A test holds this reading
to typer's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from surrogate.frontends.cli.declaring import Argument, Option, Verb

JSON = "--json"  # Every verb takes it. If it is given, it is a key of the values.

_LISTS = (list[str], list[str] | None)
_NUMBERS = (int, int | None)
_KINDS = (bool, str, str | None, *_NUMBERS, *_LISTS)
_SETTINGS = {"help", "metavar", "autocompletion", "min"}


class _NotPlain(Exception):
    pass


class _Parameter(NamedTuple):
    name: str
    kind: object
    declared: Argument | Option

    def value(self, word: str) -> Any:
        if self.kind not in _KINDS or self.declared.settings.keys() - _SETTINGS:
            raise _NotPlain
        if self.kind not in _NUMBERS:
            return word
        is_number = word.isascii() and word.isdigit() and len(word) < 20
        if not is_number or int(word) < self.declared.settings.get("min", 0):
            raise _NotPlain
        return int(word)


def values(verb: Verb, words: Sequence[str]) -> dict[str, Any] | None:
    """The function's arguments, less those that keep their default. None if typer must read it."""
    if verb.below:
        return None
    hints = {name: hint for name, hint in verb.function.__annotations__.items() if name != "return"}
    parameters = [_Parameter(n, hint.__origin__, hint.__metadata__[0]) for n, hint in hints.items()]
    try:
        found, positional = _options(verb, parameters, words)
        found |= _arguments(parameters, positional)
    except _NotPlain:
        return None
    required = [*hints][: len(hints) - len(verb.function.__defaults__ or ())]
    text = found.get("words", []) if verb.ends_in_text else []
    is_split = len(text) > 1 and [*words[-len(text) :]] != text
    return None if is_split or not found.keys() >= {*required} else found


def _options(
    verb: Verb, parameters: list[_Parameter], words: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """The options' values, and the other words."""
    options = {JSON: _Parameter(JSON, bool, Option())}
    for each in parameters:
        if isinstance(each.declared, Option):
            options |= dict.fromkeys(each.declared.names or [_flag(each.name)], each)
    found: dict[str, Any] = {}
    positional: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            positional += rest
        elif word == "-" or not word.startswith("-"):
            positional += [word, *rest] if verb.options_first else [word]
        elif not (option := options.get(word)):
            raise _NotPlain
        elif option.kind is bool:
            found[option.name] = bool(option.value(word))
        elif (given := next(rest, None)) is None:
            raise _NotPlain
        elif option.kind in _LISTS:
            found.setdefault(option.name, []).append(option.value(given))
        else:
            found[option.name] = option.value(given)
    return found, positional


def _arguments(parameters: list[_Parameter], words: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for each in parameters:
        if words and isinstance(each.declared, Argument):
            if each.kind in _LISTS:
                found[each.name], words = [*map(each.value, words)], []
            else:
                found[each.name], words = each.value(words[0]), words[1:]
    if words:
        raise _NotPlain
    return found


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
