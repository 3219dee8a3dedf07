"""The small shell that `new` puts around a program, so that the session outlives the program.

zmx ends a session when its program ends, and neither host reports the exit status. So the holder
stays, and puts that status into its own arguments, where the process table shows it. It
also leaves the status in a file, which tells that the program had exited before its host died.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surrogate.system import processes

# The trap lets the holder survive a Ctrl-C that ends the program. An end counts only while the
# terminal is still there. A shutdown may signal the program first, so one by SIGHUP, SIGKILL or
# SIGTERM counts once the holder has outlived it by two seconds. The file keeps the end's time.
_SCRIPT = (
    """trap : INT QUIT; (shift; exec "$@"); set -- $? "$1"; exec 2>/dev/null; umask 077; """
    """[ -t 0 ] && case $1 in 129|137|143) echo "$1" >"$2.new" ;; *) echo "$1" >"$2" ;; esac; """
    """exec /bin/sh -c '[ -e "$1.new" ] && sleep 2 && mv "$1.new" "$1"; sleep 2147483647; :' """
    """"$0-exit-$1" "$2" """
)
# If `new` dies before it removes the file, the program starts some ten seconds late.
_HOLD = '(n=0; while [ -e "$1" ] && [ $((n += 1)) -lt 1000 ]; do sleep 0.01; done); shift; '
_NAME = r"surrogate-([0-9a-f]{12})(?:-exit-(\d+))?"


class Exit(NamedTuple):
    code: int
    at: float
    conversation: str  # The id by which an agent's last words said to resume, or "".


def around(argv: Sequence[str], launch_id: str, hold: Path | None, exit_file: Path) -> list[str]:
    """The command inside a holder. The program does not start while the file `hold` exists."""
    words = [str(exit_file), *argv]
    script, words = (_HOLD + _SCRIPT, [str(hold), *words]) if hold else (_SCRIPT, words)
    return ["/bin/sh", "-c", script, f"surrogate-{launch_id}", *words]


def launch_id(pid: int) -> str | None:
    """The id that `around` gave this process, or None if it is no holder."""
    name = _name(pid)
    return name[1] if name else None


def exit_code(pid: int) -> int | None:
    """The exit status of the program inside this holder, once that program has ended."""
    name = _name(pid)
    return int(name[2]) if name and name[2] else None


def exit_left(exit_file: Path, is_alive: bool) -> Exit | None:
    """The exit that a holder has left in this file. The shell block leaves one in the same way."""
    for file in (Path(f"{exit_file}.new"), exit_file) if is_alive else (exit_file,):
        with suppress(OSError, ValueError):  # On a full disk it is empty.
            code, *named = file.read_text().split()
            return Exit(int(code), file.stat().st_mtime, named[-1] if named else "")
    return None


def _name(pid: int) -> re.Match[str] | None:
    words = processes.argv(pid)
    return re.fullmatch(_NAME, words[3]) if words[1:2] == ["-c"] and len(words) > 3 else None
