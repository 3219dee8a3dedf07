"""Running `ssh`: its command lines, shared connections, and what its failures mean."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from surrogate import __version__
from surrogate.model import text
from surrogate.model.errors import Failed, command
from surrogate.model.settings import Settings
from surrogate.store.machines_file import USUAL_COMMAND, Machine
from surrogate.system import locks, paths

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
_FIND_PROGRAM = 'p=~/.local/bin/surrogate; test -x "$p" || p=surrogate; exec "$p" "$@"'

# The exit statuses of ssh itself, of a shell that finds no program, and of a usage error.
SSH_FAILED, NO_PROGRAM, USAGE = 255, (126, 127), 2
# A busy sshd drops new connections, and a shared one can break just as a call joins it.
_TRANSIENT = (
    r"kex_exchange|[Cc]onnection (reset|closed)|Broken pipe|closed by remote|^$"
    r"|mux_client|control master|ControlSocket"
)


def to_far_end(machine: Machine, socket: str) -> list[str]:
    """The command that starts the far end. `socket` is a shared connection's, or "" for none."""
    shared = socket.replace("%", "%%") or "none"
    options = _options(machine, *_UNATTENDED)
    far_end = _remote_command(machine, FAR_END)
    return ["ssh", "-T", *options, "-S", shared, "--", machine.destination, far_end]


def at_terminal(machine: Machine, *words: str) -> list[str]:
    """A person's command. It joins no connection of theirs, which may forward their agent."""
    options = _options(machine, "ControlPath=none")
    return ["ssh", "-t", *options, "--", machine.destination, _remote_command(machine, *words)]


def for_person(machine: Machine, words: Sequence[str] = ()) -> str:
    """An ssh command for a person to copy, in `next` or in a message."""
    if not words:
        return shlex.join(["ssh", machine.destination])
    return shlex.join(["ssh", "-t", machine.destination, " ".join(map(_quoted, words))])


def environment(settings: Settings) -> dict[str, str]:
    """The variables for ssh. BatchMode does not stop a ProxyJump's dialog, so these do."""
    return {**settings.environment, "SSH_ASKPASS_REQUIRE": "never"}


@contextmanager
def connection_slot(settings: Settings, machine: Machine) -> Iterator[Path]:
    """Hold one of the slots on a shared connection, and yield that connection's socket."""
    folder = settings.state_dir / "ssh"
    paths.make_folder(folder)
    # Machines can share a home folder, and a caller with other keys must get its own login.
    keys = settings.which("ssh"), settings.environment.get("SSH_AUTH_SOCK"), machine.forward_agent
    stem = f"{text.digest(ascii((os.uname().nodename, machine.destination, keys))) >> 24:010x}"
    for number in count():
        with locks.on_path(folder / f"{stem}.{number}.lock") as is_ours:
            if is_ours:
                yield folder / f"{stem}-{number // CALLS_PER_CONNECTION}"
                return


def can_share(socket: Path) -> bool:
    """Whether ssh can use this socket. It would expand a variable in the path."""
    return len(bytes(socket)) <= LONGEST_SOCKET and "$" not in str(socket)


def _options(machine: Machine, *more: str) -> list[str]:
    # A tmux server there would keep a forwarded agent, and give your keys to all its sessions.
    forwarding = f"ForwardAgent={'yes' if machine.forward_agent else 'no'}"
    return [word for option in (*_OPTIONS, forwarding, *more) for word in ("-o", option)]


def _remote_command(machine: Machine, *words: str) -> str:
    """The one line that ssh hands to the login shell."""
    is_usual = machine.command == USUAL_COMMAND
    program = ("sh", "-c", _FIND_PROGRAM, "sh") if is_usual else machine.command
    return " ".join(map(_quoted, (*program, *words)))


def _quoted(word: str) -> str:
    """Quote a word for any shell. `shlex.quote` fails in fish, which reads quoted backslashes."""
    if re.fullmatch(r"(~/)?[A-Za-z0-9_/.,:+-]+", word):
        return word
    home = "~/" if word.startswith("~/") else ""
    return home + "'" + re.sub(r"['\\!]", r"'\\\g<0>'", word.removeprefix(home)) + "'"


class Unreachable(Failed):
    """A machine cannot be called. `fix` is advice, and `is_transient` says a retry may work."""

    def __init__(self, machine: Machine, cause: str, fix: str, is_transient: bool = False) -> None:
        super().__init__("unreachable", f"{machine.name} cannot be reached: {cause}")
        self.next = (command("doctor"),)
        self.cause, self.fix, self.is_transient = cause, fix, is_transient


def exit_error(machine: Machine, status: int, stderr: str) -> Unreachable:
    """Why ssh ended before the far end's greeting. Only its stderr tells the causes apart."""
    login = f"`{for_person(machine)}`"
    last = text.legible(stderr.strip().rpartition("\n")[2])[:200]
    if status in NO_PROGRAM:
        is_usual = machine.command == USUAL_COMMAND
        where = "in ~/.local/bin or on PATH" if is_usual else f"at {machine.command[0]!r}"
        fix = "install surrogate there, or give its path as `command` in machines.toml"
        return Unreachable(machine, f"it has no surrogate {where}", fix)
    if status == USAGE and "No such command" in stderr:
        return incompatible(machine, "its surrogate is too old to take calls from other machines")
    if 0 <= status < SSH_FAILED:
        cause = f"what ran there is not surrogate's far end (status {status}): {last or 'no error'}"
        return incompatible(machine, cause)
    if "IDENTIFICATION HAS CHANGED" in stderr:
        fix = f"find out why it has changed; {login} names the line of known_hosts to remove"
        return Unreachable(machine, "its host key has changed", fix)
    if "Host key verification failed" in stderr:
        fix = f"run {login} once, and accept the key if its fingerprint is right"
        return Unreachable(machine, "its host key is unknown", fix)
    if refusal := re.search(r"Permission denied \((.*)\)", stderr):
        wants_password = re.search("password|keyboard-interactive", refusal[1])
        cause = "its login wants a password" if wants_password else "it accepts none of your keys"
        copy = shlex.join(["ssh-copy-id", machine.destination])
        return Unreachable(machine, cause, f"run `{copy}`, and `ssh-add` a key with a passphrase")
    is_transient = bool(re.search(_TRANSIENT, last))
    return Unreachable(machine, last or "ssh has ended", f"see why {login} fails", is_transient)


def incompatible(machine: Machine, cause: str) -> Unreachable:
    error = Unreachable(machine, cause, f"install the same release on both; this is {__version__}")
    error.code = "incompatible"
    return error


def no_answer(machine: Machine, seconds: float) -> Unreachable:
    fix = f"see whether `{for_person(machine)}` logs in, with no question from an rc file"
    return Unreachable(machine, f"it did not answer in {seconds:g} s", fix)


def link_lost(machine: Machine, cause: str = "the connection was lost") -> Unreachable:
    return Unreachable(machine, cause, "try again", is_transient=True)


def not_installed(machine: Machine) -> Unreachable:
    return Unreachable(machine, "ssh is not on PATH", "install OpenSSH's client")
