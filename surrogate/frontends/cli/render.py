"""The one renderer: a Result as text or as JSON."""

import os
import sys
from typing import TextIO

from surrogate.frontends.cli.calling import Shown, wants_json
from surrogate.model.text import legible, plain

_RED, _YELLOW = "31", "33"


def render(shown: Shown) -> None:
    result, as_json = shown.result, wants_json()
    if result is None:
        return
    if as_json:
        print(to_json(result.to_dict()))
    elif shown.text:
        print(plain(shown.text))
    for warning in result.warnings:
        _say(f"{_label('warning', _YELLOW)} {_one_line(warning)}")
    if result.error:
        _say(f"{_label('error', _RED)} {_one_line(result.error.message)}")
    if as_json:
        return
    for note in shown.notes:
        _say(legible(note))
    for next_command in result.next if result.error else ():
        _say(f"  next: {legible(next_command)}")


def to_json(value: object) -> str:
    """If a path or a name is not UTF-8, stdout writes its stray bytes as JSON's own escapes."""
    import json  # It takes 2 ms, which a command that prints text need not pay.

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def _label(word: str, colour: str) -> str:
    label = f"surrogate: {word}:"
    return f"\x1b[{colour}m{label}\x1b[0m" if has_colour(sys.stderr) else label


def _one_line(message: str) -> str:
    return legible(message).replace("\n", " ")


def _say(message: str) -> None:
    sys.stdout.flush()
    print(message, file=sys.stderr)
