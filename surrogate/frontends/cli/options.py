"""Arguments and options that several verbs share."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from surrogate.frontends.cli.calling import client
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
    typer.Argument(
        metavar="S", help="A name or alias; S@MACHINE elsewhere.", autocompletion=complete_session
    ),
]
Timeout = Annotated[
    str, typer.Option("-t", "--timeout", metavar="DURATION", help="Such as 90, 500ms or 30min.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show the verdict and the exact bytes; type nothing.")
]
Key = Annotated[
    str | None,
    typer.Option("--key", metavar="K", help="A repeat with this key, within 24 h, does nothing."),
]
OrMessage = Annotated[
    bool, typer.Option("--or-message", help="Also return, with exit 7, when you get a message.")
]
Machines = Annotated[
    list[str] | None,
    typer.Option("--machine", metavar="M", help="From machines.toml, or `all`. May be repeated."),
]
Machine = Annotated[
    str | None, typer.Option("--machine", metavar="M", help="A machine from machines.toml.")
]
Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="K=V", help="May be repeated.")]


class WithText(TyperCommand):
    """A verb that ends in free text, of which no word may be taken for an option unnoticed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parsed, _, _ = self.make_parser(ctx).parse_args(list(args))
        words = parsed.get("words")
        if isinstance(words, tuple) and words:
            split = len(words) > 1 and tuple(args[-len(words) :]) != words
            if split or parsed.get("help") is True:
                raise BadInput(
                    "an option stands among the words of the text; "
                    "quote the text, or put `--` before it"
                )
        return super().parse_args(ctx, args)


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
