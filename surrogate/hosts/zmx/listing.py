"""Listing zmx's sessions. A daemon that zmx cannot ask is unresponsive, and never left out."""

import os
from collections.abc import Mapping

from surrogate.hosts import silence
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.hosts.zmx import output
from surrogate.model.errors import Failed
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import programs, sandbox
from surrogate.system.sockets import listener, refuses, sockets_in

TIMEOUT = 30.0  # `zmx list` waits a second for each hung daemon.


def sessions(settings: Settings) -> list[Session]:
    folder = zmx_cli.installation(settings).folder
    sockets = {name: os.path.join(folder, name) for name in sockets_in(folder)}
    spared = {name for name, path in sockets.items() if silence.is_left_alone(settings, path)}
    done = _list(settings, sockets, spared)
    found = output.parse_list(settings, done.out)
    if done.status or not all(session.responsive for session in found):
        sandbox.check(settings, "zmx cannot reach its sockets")
    if done.status:
        raise Failed("host", f"zmx list failed: {done.err.strip() or done.status}")
    for name in sorted(sockets.keys() - {session.handle for session in found}):
        if name in spared or _is_held(sockets[name]):
            found += output.parse_list(settings, f"name={name}\terr=Unlisted")
        else:
            silence.note(settings, sockets[name], answered=True)  # zmx may delete it now.
    for session in found:
        if session.handle in sockets and session.handle not in spared:
            silence.note(settings, sockets[session.handle], answered=session.responsive)
    return found


def _list(settings: Settings, sockets: Mapping[str, str], spared: set[str]) -> programs.Output:
    """A daemon that has been silent may refuse. zmx then gets links, and deletes only a link."""
    if not any(silence.is_on_record(settings, path) for path in sockets.values()):
        return zmx_cli.call(settings, ["list"], TIMEOUT)
    with zmx_cli.showing(settings, {name: name for name in sockets.keys() - spared}) as env:
        return programs.run(["zmx", "list"], env=env, timeout=TIMEOUT, label="list")


def _is_held(socket: str) -> bool:
    """Whether a daemon is behind a socket that zmx did not list, or that refused it."""
    if not os.path.exists(socket):
        return False
    return not refuses(socket) or bool(listener(socket, zmx_cli.PROGRAMS))
