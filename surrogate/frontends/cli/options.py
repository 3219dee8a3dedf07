"""Arguments and options that several verbs share."""

import sys
from typing import Annotated

from surrogate.frontends.cli.calling import client
from surrogate.frontends.cli.declaring import Argument, Option
from surrogate.model import text
from surrogate.model.errors import BadInput, Error


def complete_session(incomplete: str) -> list[str]:
    try:
        rows = client()._quick_list().sessions
    except Error:
        return []
    names = [name for row in rows for name in (row.alias, row.session)]
    return [name for name in names if name.startswith(incomplete)]


Target = Annotated[
    str,
    Argument(
        metavar="S", help="A name or alias; S@MACHINE elsewhere.", autocompletion=complete_session
    ),
]
Timeout = Annotated[
    str, Option("-t", "--timeout", metavar="DURATION", help="Such as 90, 500ms or 30min.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show the verdict and the exact bytes; type nothing.")
]
Key = Annotated[
    str | None,
    Option("--key", metavar="K", help="A repeat with this key, within 24 h, does nothing."),
]
OrMessage = Annotated[
    bool, Option("--or-message", help="Also return, with exit 7, when you get a message.")
]
Machines = Annotated[
    list[str] | None,
    Option("--machine", metavar="M", help="From machines.toml, or `all`. May be repeated."),
]
Machine = Annotated[
    str | None, Option("--machine", metavar="M", help="A machine from machines.toml.")
]
Tags = Annotated[list[str] | None, Option("--tag", metavar="K=V", help="May be repeated.")]


def tags(pairs: list[str] | None) -> dict[str, str]:
    split = [text.checked(pair).partition("=") for pair in pairs or ()]
    if bad := [key for key, sign, _ in split if not (key and sign)]:
        raise BadInput(f"a tag is KEY=VALUE, not {bad[0]!r}")
    return {key: value for key, _, value in split}


def text_of(words: list[str]) -> str:
    """The words as one text; a lone dash stands for stdin, less its last line end."""
    if words != ["-"]:
        return " ".join(words)
    return text.read(sys.stdin.buffer) if sys.stdin else ""
