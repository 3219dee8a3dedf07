"""Why a machine cannot be reached, and how to mend that. ssh tells only by its words."""

import re
import shlex

from surrogate import __version__
from surrogate.model import text
from surrogate.model.errors import Failed, command
from surrogate.remote import ssh
from surrogate.store.machines_file import USUAL_COMMAND, Machine

SSH_FAILED, NO_PROGRAM, USAGE = 255, (126, 127), 2
# A busy sshd drops new connections, and a shared one can break just as a call joins it.
_PASSING = r"kex_exchange|[Cc]onnection (reset|closed)|Broken pipe|closed by remote|^$"
_PASSING += r"|mux_client|control master|ControlSocket"


class Unreachable(Failed):
    def __init__(self, machine: Machine, cause: str, fix: str, may_pass: bool = False) -> None:
        super().__init__("unreachable", f"{machine.name} cannot be reached: {cause}")
        self.next = (command("doctor"),)
        self.cause, self.fix, self.may_pass = cause, fix, may_pass


def of_exit(machine: Machine, status: int, said: str) -> Unreachable:
    """For an ssh that has ended before the far end's greeting. `said` is its stderr."""
    login = f"`{ssh.for_person(machine)}`"
    last = text.legible(said.strip().rpartition("\n")[2])[:200]
    if status in NO_PROGRAM:
        is_usual = machine.command == USUAL_COMMAND
        where = "in ~/.local/bin or on PATH" if is_usual else f"at {machine.command[0]!r}"
        fix = "install surrogate there, or give its path as `command` in machines.toml"
        return Unreachable(machine, f"it has no surrogate {where}", fix)
    if status == USAGE and "No such command" in said:
        return too_different(machine, "its surrogate is too old to take calls from other machines")
    if 0 <= status < SSH_FAILED:
        cause = f"what ran there is not surrogate's far end (status {status}): {last or 'no error'}"
        return too_different(machine, cause)
    if "IDENTIFICATION HAS CHANGED" in said:
        fix = f"find out why it has changed; {login} names the line of known_hosts to remove"
        return Unreachable(machine, "its host key has changed", fix)
    if "Host key verification failed" in said:
        fix = f"run {login} once, and accept the key if its fingerprint is right"
        return Unreachable(machine, "its host key is unknown", fix)
    if refusal := re.search(r"Permission denied \((.*)\)", said):
        wants_password = re.search("password|keyboard-interactive", refusal[1])
        cause = "its login wants a password" if wants_password else "it accepts none of your keys"
        copy = shlex.join(["ssh-copy-id", machine.destination])
        return Unreachable(machine, cause, f"run `{copy}`, and `ssh-add` a key with a passphrase")
    may_pass = bool(re.search(_PASSING, last))
    return Unreachable(machine, last or "ssh has ended", f"see why {login} fails", may_pass)


def too_different(machine: Machine, cause: str) -> Unreachable:
    trouble = Unreachable(
        machine, cause, f"install the same release on both; this is {__version__}"
    )
    trouble.code = "incompatible"
    return trouble


def silent(machine: Machine, seconds: float) -> Unreachable:
    fix = f"see whether `{ssh.for_person(machine)}` logs in, with no question from an rc file"
    return Unreachable(machine, f"it did not answer in {seconds:g} s", fix)


def broken(machine: Machine, cause: str = "the connection was lost") -> Unreachable:
    return Unreachable(machine, cause, "try again", may_pass=True)


def no_ssh(machine: Machine) -> Unreachable:
    return Unreachable(machine, "ssh is not on PATH", "install OpenSSH's client")
