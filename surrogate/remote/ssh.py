"""The `ssh` commands, and the connections that calls share."""

import fcntl
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from surrogate.model import text
from surrogate.model.settings import Settings
from surrogate.store.machines_file import USUAL_COMMAND, Machine
from surrogate.system import paths

FAR_END = "far-end"
# sshd allows 10 sessions on a connection, and counts one for a moment after its end.
CALLS_PER_CONNECTION = 8
LONGEST_SOCKET = 86  # A socket's path has 103 bytes on macOS, and ssh adds 17 while it makes one.

# These outrank the user's config, which may be written for an interactive login.
_OPTIONS = (
    *("RemoteCommand=none", "PermitLocalCommand=no", "ClearAllForwardings=yes", "ForwardX11=no"),
    *("ServerAliveInterval=4", "ServerAliveCountMax=2"),
    # OpenSSH before 8.7 does not know the last three. Only the first `IgnoreUnknown` counts, so
    # this one must also cover whatever the user's own names.
    *("IgnoreUnknown=*", "SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no"),
)
_UNATTENDED = ("BatchMode=yes", "ControlMaster=auto", "ControlPersist=120", "ConnectTimeout=15")
# A login has a bare PATH, and its shell may be fish or csh, so sh does the choosing.
_FINDING = 'p=~/.local/bin/surrogate; test -x "$p" || p=surrogate; exec "$p" "$@"'


def to_far_end(machine: Machine, socket: str) -> list[str]:
    shared = socket.replace("%", "%%") or "none"
    options = _options(machine, *_UNATTENDED)
    return ["ssh", "-T", *options, "-S", shared, "--", machine.destination, _line(machine, FAR_END)]


def at_terminal(machine: Machine, *words: str) -> list[str]:
    """The command for a person. It joins no connection of theirs, which may forward their agent."""
    options = _options(machine, "ControlPath=none")
    return ["ssh", "-t", *options, "--", machine.destination, _line(machine, *words)]


def _options(machine: Machine, *more: str) -> list[str]:
    # A tmux server there would keep a forwarded agent, and give your keys to all its sessions.
    forwarding = f"ForwardAgent={'yes' if machine.forward_agent else 'no'}"
    return [word for option in (*_OPTIONS, forwarding, *more) for word in ("-o", option)]


def for_person(machine: Machine, words: Sequence[str] = ()) -> str:
    """A command for `next`, or for a message."""
    line = [" ".join(map(_quoted, words))] if words else []
    return shlex.join(["ssh", *["-t"] * bool(line), machine.destination, *line])


def environment(settings: Settings) -> dict[str, str]:
    """BatchMode does not reach the ssh of a ProxyJump, which could still open a dialog."""
    return {**settings.environment, "SSH_ASKPASS_REQUIRE": "never"}


@contextmanager
def place(settings: Settings, machine: Machine) -> Iterator[Path]:
    """Hold a place on a shared connection. This gives the path of that connection's socket."""
    folder = settings.state_dir / "ssh"
    paths.make_folder(folder)
    # Machines can share a home folder, and a caller with other keys must get its own login.
    keys = settings.which("ssh"), settings.environment.get("SSH_AUTH_SOCK"), machine.forward_agent
    stem = f"{text.digest(ascii((os.uname().nodename, machine.destination, keys))) >> 24:010x}"
    for number in count():
        with lock(folder / f"{stem}.{number}.lock") as is_ours:
            if is_ours:
                yield folder / f"{stem}-{number // CALLS_PER_CONNECTION}"
                return


def can_share(socket: Path) -> bool:
    """ssh would expand a variable in the path."""
    return len(bytes(socket)) <= LONGEST_SOCKET and "$" not in str(socket)


@contextmanager
def lock(file: Path) -> Iterator[bool]:
    """Whether it was free. It never waits."""
    with open(os.open(file, os.O_RDONLY | os.O_CREAT, 0o600), "rb") as held:
        is_ours = False
        with suppress(BlockingIOError):
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        try:
            yield is_ours
        finally:
            # A child that another thread has forked shares the lock, so closing would not free it.
            fcntl.flock(held, fcntl.LOCK_UN)


def _line(machine: Machine, *words: str) -> str:
    """ssh hands one line to the login shell."""
    program = ("sh", "-c", _FINDING, "sh") if machine.command == USUAL_COMMAND else machine.command
    return " ".join(map(_quoted, (*program, *words)))


def _quoted(word: str) -> str:
    """Unlike `shlex.quote` this suits fish too, which reads backslashes inside single quotes."""
    if re.fullmatch(r"(~/)?[A-Za-z0-9_/.,:+-]+", word):
        return word
    home = "~/" * word.startswith("~/")
    return home + "'" + re.sub(r"['\\!]", r"'\\\g<0>'", word.removeprefix(home)) + "'"
