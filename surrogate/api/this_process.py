"""The Settings and the Caller of this process. The core learns about the process only from here."""

import os
from contextvars import ContextVar
from pathlib import Path

from surrogate.model.caller import Caller, Context, Via
from surrogate.model.settings import Settings

thread: ContextVar[str | None] = ContextVar("thread", default=None)
_SESSION_VARIABLES = {"zmx": "ZMX_SESSION", "tmux": "TMUX_PANE"}


def settings() -> Settings:
    return Settings(os.environ, Path.home(), _working_folder())


def caller(via: Via, settings: Settings) -> Caller:
    variables = settings.environment
    named = ((host, variables.get(name, "")) for host, name in _SESSION_VARIABLES.items())
    return Caller(
        via=via,
        pid=os.getpid(),
        folder=_working_folder(),
        at_terminal=via != Via.MCP and os.isatty(0),
        claimed_sessions=tuple((host, handle) for host, handle in named if handle),
        codex_thread=variables.get("CODEX_THREAD_ID", ""),
    )


def context() -> Context:
    """TRANSITIONAL: for verbs that are not yet given a Context."""
    made = settings()
    if (named := thread.get()) is not None:
        return Context(caller(Via.MCP, made)._replace(codex_thread=named), made)
    return Context(caller(Via.CLI, made), made)


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None
