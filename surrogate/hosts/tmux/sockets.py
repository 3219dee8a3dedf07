"""The user's other tmux servers. Each is a socket in one folder, and a dead one leaves its own."""

import os
import re
import shlex
import stat
from contextlib import suppress
from functools import cache

from surrogate import system
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, paths, sockets

_FOR_BRIDGES = r"surrogate-[0-9a-f]{8}"


def others(settings: Settings) -> list[str]:
    """The sockets of those that run. A server that has ended gets one warning, at the next call."""
    found, dead = [], {}
    # On macOS a hung server can refuse too, and a connection would help to fill its queue.
    held = cache(lambda: sockets.held_by(("tmux",)) if system.REFUSES_WHEN_FULL else {})
    with suppress(OSError):
        for name in sorted(os.listdir(settings.tmux_folder)):
            path = os.path.join(settings.tmux_folder, name)
            if path == settings.tmux_socket or re.fullmatch(_FOR_BRIDGES, name):
                continue
            with suppress(FileNotFoundError):
                if not stat.S_ISSOCK((status := os.lstat(path)).st_mode):
                    continue
                # A folder can hold hundreds of dead ones, and tmux would cost a process for each.
                if os.path.realpath(path) not in held() and sockets.refuses(path):
                    dead[f"{status.st_ino}-{status.st_mtime_ns}"] = path
                else:
                    found.append(path)
    if dead:
        _warn_once(settings, dead)
    return found


def _warn_once(settings: Settings, dead: dict[str, str]) -> None:
    """Every server that ends leaves its socket, so a standing warning would soon be noise."""
    file = settings.state_dir / "ended-servers"
    with suppress(OSError):
        told = file.read_text(errors="replace").split() if file.exists() else []
        if new := [path for identity, path in dead.items() if identity not in told]:
            names = shlex.join(os.path.basename(path) for path in new[:5]) + " …" * (len(new) > 5)
            diagnostics.warn(
                f"tmux no longer runs at the socket {names}, so no session there is listed"
            )
            paths.replace_file(file, " ".join(dead).encode())
