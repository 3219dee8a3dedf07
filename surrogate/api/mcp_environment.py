"""MCP clients start a server with almost no variables. These put it in its client's world."""

import os
from collections.abc import Mapping
from shutil import which

from surrogate.detect import foreground
from surrogate.model.errors import Failed
from surrogate.system import processes

_TMUX = {"TMUX", "TMUX_TMPDIR"}
_ZMX = {"ZMX_DIR", "XDG_RUNTIME_DIR"}
# What clients pass on, and what a shell or Python then adds.
_BARE = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "PWD", "OLDPWD", "SHLVL", "_"}
_BARE |= {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
_LAUNCHERS = foreground.SHELLS | {"uv", "uvx", "timeout"}


def completed() -> dict[str, str]:
    return {**os.environ, **missing(os.environ, _of_client())}


def missing(own: Mapping[str, str], client: Mapping[str, str]) -> dict[str, str]:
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
    return name in (*_TMUX, *_ZMX, "TMPDIR") or name.startswith(("XDG_", "SURROGATE_"))


def _of_client() -> dict[str, str]:
    """The nearest full environment. A launcher in between has only what the server has."""
    for process in processes.lineage(os.getppid()):
        variables = processes.environment(process.pid)
        telling = variables.keys() - _BARE
        if process.name in _LAUNCHERS:
            # macOS hides the variables of its own programs, such as /bin/sh, even from their user.
            if not variables and processes.user(process.pid) == os.getuid():
                continue
            telling -= os.environ.keys()
        if telling or not variables:  # Any other that is unreadable is another user's.
            return variables
    return {}
