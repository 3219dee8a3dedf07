"""Why a call did not get through to a tmux server that runs."""

import os
import re
from contextlib import suppress

from surrogate.model.errors import Error, NotSent, command
from surrogate.model.settings import Settings
from surrogate.system import processes, programs

# tmux says one of these if no server runs, but also if one does that it cannot reach or speak to.
SIGNS = (
    r"no server running|error connecting to .*\((No such file|Connection refused)"
    r"|server exited|lost server|protocol version mismatch"
)


def mismatch(settings: Settings, server: int) -> Error | None:
    """The error for a server of another release than the `tmux` on PATH."""
    client = settings.which("tmux") or "tmux"
    own = _release(settings, client)
    its = _release(settings, processes.executable(server, processes.started(server)))
    if not (own and its) or own == its:
        return None
    binary = processes.program_path(server)
    end = "end that server"
    next_command = f"put {os.path.dirname(binary)} first on PATH" if os.path.exists(binary) else end
    message = f"{own} at {client} cannot talk to the server, which is {its} (process {server})"
    return NotSent("unresponsive", f"{message}; {next_command}", [command("doctor")])


def other_cause(settings: Settings, socket: str, server: int | None, said: str) -> Error:
    message = f"a tmux server runs as process {server}, but " if server else "a tmux server "
    if os.path.exists(socket) or not server:
        client = settings.which("tmux") or "tmux"
        message += f"does not answer {_release(settings, client) or 'tmux'} at {client} ({said})"
    else:
        message += f"its socket {socket} was deleted; once that folder exists, "
        message += f"`kill -USR1 {server}` makes it again"
    return NotSent("unresponsive", message, [command("doctor")])


def _release(settings: Settings, program: str) -> str:
    """Such as `tmux 3.3a`, or "" if the program cannot be run."""
    with suppress(OSError, Error):
        said = programs.run([program, "-V"], env=settings.environment, label="-V").out.strip()
        if found := re.fullmatch(r"\S+ (\S{1,40})", said):  # It may call itself by its file's name.
            return f"tmux {found[1]}"
    return ""
