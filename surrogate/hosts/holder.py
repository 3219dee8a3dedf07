"""The small shell that `new` puts around a program, so that the session outlives the program.

zmx ends a session when its program ends, and neither host reports the exit status. So the holder
stays, and puts that status into its own arguments, where the process table shows it.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from surrogate.system import processes

# The trap lets the holder survive a Ctrl-C that ends the program.
_SCRIPT = """trap : INT QUIT; (exec "$@"); exec /bin/sh -c 'sleep 2147483647; :' "$0-exit-$?" """
# If `new` dies before it removes the file, the program starts some ten seconds late.
_HOLD = '(n=0; while [ -e "$1" ] && [ $((n += 1)) -lt 1000 ]; do sleep 0.01; done); shift; '
_NAME = r"surrogate-([0-9a-f]{12})(?:-exit-(\d+))?"


def around(argv: Sequence[str], launch_id: str, hold: Path | None = None) -> list[str]:
    """The command inside a holder. The program does not start while the file `hold` exists."""
    script, words = (_HOLD + _SCRIPT, [str(hold), *argv]) if hold else (_SCRIPT, argv)
    return ["/bin/sh", "-c", script, f"surrogate-{launch_id}", *words]


def launch_id(pid: int) -> str | None:
    """The id that `around` gave this process, or None if it is no holder."""
    name = _name(pid)
    return name[1] if name else None


def exit_code(pid: int) -> int | None:
    """The exit status of the program inside this holder, once that program has ended."""
    name = _name(pid)
    return int(name[2]) if name and name[2] else None


def _name(pid: int) -> re.Match[str] | None:
    words = processes.argv(pid)
    return re.fullmatch(_NAME, words[3]) if words[1:2] == ["-c"] and len(words) > 3 else None
