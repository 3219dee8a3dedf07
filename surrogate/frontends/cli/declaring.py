"""How a verb is declared. It mirrors typer, whose import a well-formed call can then do without."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Option:
    """It takes what `typer.Option` takes."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings


class Argument:
    """It takes what `typer.Argument` takes."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings


class Verb(NamedTuple):
    function: Callable[..., Any]
    ends_in_text: bool = False  # No word of that text may be taken for an option unnoticed.
    options_first: bool = False  # After the first argument, every word is one.
    is_hidden: bool = False
    stays_running: bool = False
    below: "Verbs | None" = None  # Its function runs before that of a verb below it.


class Verbs(dict[str, Verb]):
    def command(self, name: str, **traits: Any) -> Callable[[F], F]:
        def declare(function: F) -> F:
            self[name] = Verb(function, **traits)
            return function

        return declare


# Each of these modules has an `app` with these verbs.
MODULES = {
    "input": ("type", "submit", "clear", "send", "answer", "cancel"),
    "commands": ("run", "interrupt", "new", "restart"),
    "teams": ("queue", "events"),
    "look": ("read", "wait", "explain", "list", "alias", "whoami"),
    "log": ("log",),
    "prime": ("prime",),
    "discovery": ("who", "active", "live", "stale", "find", "peek", "rename"),
    "pruning": ("prune-sessions", "sweep", "cull"),
    "schedule": ("auto-prune",),
    "bridges": ("bridge", "status", "prune-bridges", "cleanup"),
    "audit": ("audit",),
    "oversight": ("pause", "resume", "handoff", "attach", "watch"),
    "serve": ("serve",),
    "agents": ("mcp", "setup"),
    "brief": ("brief",),
    "machines": ("machines", "far-end"),
    "machine": ("doctor", "shell-setup"),
}
NAMES = [name for names in MODULES.values() for name in names]


def named(name: str) -> Verb | None:
    """Only its own module is imported."""
    module = next((module for module, names in MODULES.items() if name in names), None)
    return import_module(f"surrogate.frontends.cli.{module}").app[name] if module else None
