"""The sweep as a job: a command that needs nothing from its scheduler's environment."""

import os
import re
import sys
from typing import NamedTuple

from surrogate.fleet import pruning
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Failed

# These place the sockets, the policy, the pauses and the log.
_PLACES = (
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
    *("TMUX_TMPDIR", "ZMX_DIR", "SURROGATE_AUDIT_FILE"),
)
_PROGRAMS = ("tmux", "zmx", "sh", "env", "ps")


class Job(NamedTuple):
    executable: str
    argv: list[str]
    environment: dict[str, str]
    older_than: str
    every: int  # This is in seconds.


def planned(context: Context, older_than: str, every: str) -> Job:
    durations.parse(older_than)
    older_than = "".join(older_than.split())
    seconds = durations.parse(every)
    if seconds < 1:
        raise BadInput(f"--every is a second or more, not {every!r}")
    program = _this_program(context)
    argv = [*program, "prune-sessions", "--stale", "--yes", "--older-than", older_than]
    # systemd refuses some of these in a program's path, and `env` takes one for an assignment.
    if re.search(r"""[=$"'\\]""", program[0]):
        argv = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv]
    job = Job(program[0], argv, _environment(context), older_than, round(seconds))
    for value in (*job.argv, *job.environment.values()):
        if re.search("[\x00-\x1f\x7f\ud800-\udfff]", value):
            message = f"a scheduler cannot hold the path {value!r}: it is not one line of UTF-8"
            raise Failed("bad-path", message)
    return job


def _this_program(context: Context) -> list[str]:
    """Links are not followed: the one in ~/.local/bin outlives a reinstall."""
    if os.path.basename(context.caller.program) == "surrogate":
        return [context.caller.absolute(context.caller.program)]
    return [sys.executable, "-m", "surrogate"]


def _environment(context: Context) -> dict[str, str]:
    settings = context.settings
    # Only the folders that matter: a whole PATH differs between shells, and overflows a cron line.
    needed = {os.path.dirname(found) for name in _PROGRAMS if (found := settings.which(name))}
    folders = [
        context.caller.absolute(f)
        for f in os.get_exec_path(settings.environment)
        if (f.rstrip("/") or f) in needed
    ]
    environment = {
        "HOME": str(settings.home),
        "PATH": os.pathsep.join(dict.fromkeys(folders)),
        "TMUX_TMPDIR": "/tmp",
        "SURROGATE_REASON": pruning.REASON,
    }
    for name in _PLACES:
        value = settings.environment.get(name, "")
        if value and (os.path.isabs(value) or not name.startswith("XDG_")):
            environment[name] = context.caller.absolute(settings.expanded(value))
    if settings.which("zmx"):
        environment["ZMX_DIR"] = context.caller.absolute(zmx_cli.installation(settings).folder)
    socket = settings.environment.get("TMUX", "").partition(",")[0]
    default = os.path.join(environment["TMUX_TMPDIR"], f"tmux-{os.getuid()}", "default")
    if socket and os.path.realpath(socket) != os.path.realpath(default):
        environment["TMUX"] = f"{socket},0,0"
    return environment
