"""The Settings and the Caller of this process. The core learns about the process only from here."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from shutil import which

from surrogate.model.caller import Caller, Context, Via
from surrogate.model.errors import Failed
from surrogate.model.settings import Settings
from surrogate.system import processes

_SESSION_VARIABLES = {"zmx": "ZMX_SESSION", "tmux": "TMUX_PANE"}
_NOTES = ("SURROGATE_WORK_ID", "SURROGATE_REASON")
_TMUX = {"TMUX", "TMUX_TMPDIR"}
_ZMX = {"ZMX_DIR", "XDG_RUNTIME_DIR"}
# What MCP clients pass on, and what a shell or Python then adds.
_BARE = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "PWD", "OLDPWD", "SHLVL", "_"}
_BARE |= {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
_LAUNCHERS = {"uv", "uvx", "timeout"}  # These and shells can stand between a client and its server.


def settings(environment: Mapping[str, str] | None = None) -> Settings:
    """The settings that these variables give, or else those of this process."""
    environment = os.environ if environment is None else environment
    if environment.get("SURROGATE_DEBUG", "") not in ("", "0"):
        _show_debug_log()
    return Settings(_with_notes_masked(environment), Path.home(), _working_folder())


def context(via: Via, settings: Settings) -> Context:
    """This process as a caller, through the front end `via`."""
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
    """Mask secrets in the caller's notes, which reach logs, labels, queues and other machines."""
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


def mcp_environment() -> dict[str, str]:
    """The variables for an MCP server, which its client starts with almost none of its own."""
    return {**os.environ, **missing_for_mcp(os.environ, _of_client())}


def missing_for_mcp(own: Mapping[str, str], client: Mapping[str, str]) -> dict[str, str]:
    """The client's variables that place sockets, state and the log, unless the server has a say."""
    if client and client.get("HOME") != own.get("HOME"):
        # The server was set apart on purpose, as in a test. The user's tmux is not for it.
        if which("tmux") and not own.keys() & _TMUX:
            message = "this server has another HOME than its client; set TMUX_TMPDIR for it too"
            raise Failed("bad-variable", message)
        return {}
    settled = set(own)
    for rivals in (_TMUX, _ZMX):  # The client's TMUX would outrank the server's TMUX_TMPDIR.
        if own.keys() & rivals:
            settled |= rivals
    return {name: value for name, value in client.items() if _places(name) and name not in settled}


def _places(name: str) -> bool:
    """Whether this variable says where sockets, state or the log are."""
    return name in (*_TMUX, *_ZMX, "TMPDIR") or name.startswith(("XDG_", "SURROGATE_"))


def _of_client() -> dict[str, str]:
    """The MCP client's environment. A launcher in between has only what the server has."""
    from surrogate.detect.foreground import SHELLS

    for process in processes.lineage(os.getppid()):
        variables = processes.environment(process.pid)
        telling = variables.keys() - _BARE
        if process.name in SHELLS | _LAUNCHERS:
            # macOS hides the variables of its own programs, such as /bin/sh, even from their user.
            if not variables and processes.user(process.pid) == os.getuid():
                continue
            telling -= os.environ.keys()
        if telling or not variables:  # Any other that is unreadable is another user's.
            return variables
    return {}
