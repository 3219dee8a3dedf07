"""The Settings and the Caller of this process. The core learns about the process only from here."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from surrogate.model.caller import Caller, Context, Via
from surrogate.model.settings import Settings

_SESSION_VARIABLES = {"zmx": "ZMX_SESSION", "tmux": "TMUX_PANE"}
_NOTES = ("SURROGATE_WORK_ID", "SURROGATE_REASON")


def settings(environment: Mapping[str, str] | None = None) -> Settings:
    environment = os.environ if environment is None else environment
    if environment.get("SURROGATE_DEBUG", "") not in ("", "0"):
        _show_debug_log()
    return Settings(_with_notes_masked(environment), Path.home(), _working_folder())


def context(via: Via, settings: Settings) -> Context:
    variables = settings.environment
    named = ((host, variables.get(name, "")) for host, name in _SESSION_VARIABLES.items())
    caller = Caller(
        via=via,
        pid=os.getpid(),
        folder=_working_folder(),
        at_terminal=via != Via.MCP and os.isatty(0),
        program=sys.argv[0] if sys.argv else "",
        claimed_sessions=tuple((host, handle) for host, handle in named if handle),
        thread=variables.get("CODEX_THREAD_ID", ""),
    )
    return Context(caller, settings)


def _with_notes_masked(environment: Mapping[str, str]) -> Mapping[str, str]:
    """The caller's notes go into the log, labels, the queue and calls to other machines."""
    if not (names := [name for name in _NOTES if name in environment]):
        return environment
    from surrogate.audit.redact import redact

    return {**environment, **{name: redact(environment[name]) for name in names}}


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


@cache
def _show_debug_log() -> None:
    import logging

    handler, logger = logging.StreamHandler(), logging.getLogger("surrogate")
    handler.setFormatter(logging.Formatter("surrogate: debug: %(relativeCreated)d ms: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False  # A handler on the root logger would show each line again.
