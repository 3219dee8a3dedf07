"""Handing a zmx session's output to another program."""

import os
import socket
from collections.abc import Sequence

from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model.errors import Ended, Failed
from surrogate.model.session import Session
from surrogate.system import processes, programs

# An older daemon answers a program's questions to its terminal only while it has no client at all.
# So a reader would leave fish waiting for ten seconds.
SINCE = (0, 6, 0)


def check(session: Session) -> None:
    if zmx_cli.version_of(session) < SINCE:
        raise Failed("no-journal", "its zmx daemon is not known to be 0.6 or later")


def start(session: Session, argv: Sequence[str]) -> None:
    """The connection is made here, so that nothing is missed while the program starts."""
    path = os.path.join(zmx_cli.installation(session.settings).folder, session.handle)
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(zmx_cli.ANSWER_TIMEOUT)
        link.connect(path)
        made = str(os.stat(path).st_mtime_ns)
        # This comes second: if the program is still alive, no other session had taken the name.
        if not processes.get(session.pid):
            raise Ended(session.alias)
        programs.leave_running([*argv, path, made], link.fileno(), session.settings.environment)
    zmx_cli.round_trip(session)
