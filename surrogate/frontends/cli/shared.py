"""What several commands share: the Client, arguments and options, and steps before they start."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated, TypeVar

from typer import Argument, Option

from surrogate.api import this_process
from surrogate.api.client import Client
from surrogate.model import text
from surrogate.model.caller import Via
from surrogate.model.errors import BadInput, Error, Failed
from surrogate.model.results import Result

R = TypeVar("R", bound=Result)


def client() -> Client:
    return Client._for(this_process.context(Via.CLI, this_process.settings()))


def even_on_error(kind: type[R], call: Callable[[], R]) -> R:
    """The call's result, or that of its error if it is of this kind, and so has more to show."""
    try:
        return call()
    except Error as error:
        if isinstance(result := error.result, kind):
            return result
        raise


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
TargetOrTags = Annotated[
    str | None,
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


def parse_tags(pairs: list[str] | None) -> dict[str, str]:
    split = [text.checked(pair).partition("=") for pair in pairs or ()]
    if bad := [key for key, sign, _ in split if not (key and sign)]:
        raise BadInput(f"a tag is KEY=VALUE, not {bad[0]!r}")
    return {key: value for key, _, value in split}


def text_of(words: list[str]) -> str:
    """The words as one text; a lone dash stands for stdin, less its last line end."""
    if words != ["-"]:
        return " ".join(words)
    return text.read(sys.stdin.buffer) if sys.stdin else ""


def require_extra(extra: str, module: str, verb: str = "") -> None:
    """Fail unless an optional library is installed, and say how to install it."""
    if find_spec(module) is None:
        raise Failed(
            "missing-extra",
            f"`surrogate {verb or extra}` needs the {module} package; in a checkout of surrogate, "
            f"run ./install.sh or pip install '.[{extra}]'",
        )


def keep_heap_small() -> None:
    """Keep a process with threads from growing as it runs for days. Call it before they start.

    Both settings are in glibc's mallopt(3). macOS and musl have none.
    """
    import ctypes

    m_mmap_threshold, m_arena_max = -3, -8  # These are from malloc.h.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Otherwise each thread keeps as much as it ever needed. Python's threads take turns anyway.
        mallopt(m_arena_max, 1)
        # Large blocks then go back to the system. glibc starts with this threshold, but raises it
        # unless it has been set.
        mallopt(m_mmap_threshold, 128 * 1024)
