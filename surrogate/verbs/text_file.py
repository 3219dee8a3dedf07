"""Reads the file of `type --file`, if its caller may name it."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from surrogate.detect import foreground
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.identity.rights import Actor
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Refused, command
from surrogate.model.session import Session
from surrogate.system import processes

TEMP_FOLDER = "/tmp"


def read_for_request(
    context: Context, request: Request, sessions: Sequence[Session], actor: Actor
) -> str:
    """The text of `request.file`. A refusal is logged."""
    try:
        return text_of(request.file, actor)
    except Refused:
        with Gate(context, request, sessions, actor=actor):  # A gate logs what is refused in it.
            raise


def text_of(path: str, actor: Actor) -> str:
    """The text of a file, if this caller may name it."""
    try:
        return text.checked(_of_agent(path, actor) if actor.agent else _of_any(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "bad-file") from None
    except ValueError as error:  # The path holds a null character.
        raise BadInput(f"cannot read {path!r}: {error}", "bad-file") from None
    except BadInput as error:
        if error.code == "too-long":
            error.message = "it is over 128 KiB; leave out --file, and type a message that names it"
        error.message = f"{path}: {error.message}"
        raise


def _of_any(path: str) -> str:
    with open(path, "rb") as file:
        return text.read(file)


def _of_agent(path: str, actor: Actor) -> str:
    """Read one of the agent's own files, and no other: its call may have left its sandbox."""
    real, allowed = os.path.realpath(path), _folders_of(actor)
    where = " or ".join(allowed) or "its own folder, which is not known"
    message = f"an agent may name only a regular file under {where}, and {path} is none"
    refusal = Refused("file", message, command("help", "type"))
    if not any(Path(real).is_relative_to(folder) for folder in allowed):
        raise refusal
    if not stat.S_ISREG(os.stat(real).st_mode):
        raise refusal
    with open(_opened_without_links(real), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise refusal
        return text.read(file)


def _opened_without_links(path: str) -> int:
    """Open a path and follow no link, which the agent may have put in since the check."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    # On Linux, O_PATH also enters a folder that may not be listed.
    of_folder = os.O_NOFOLLOW | os.O_DIRECTORY | getattr(os, "O_PATH", os.O_RDONLY)
    root, *folders, name = Path(path).parts
    folder = os.open(root, of_folder)
    try:
        for part in folders:
            outer, folder = folder, os.open(part, of_folder, dir_fd=folder)
            os.close(outer)
        return os.open(name, flags, dir_fd=folder)
    finally:
        os.close(folder)


def _folders_of(actor: Actor) -> list[str]:
    """An agent's folders, from its own process. It can choose the caller's folder and TMPDIR."""
    if not (pid := _process_of(actor)):
        return []
    temp = processes.environment(pid).get("TMPDIR", "")
    folders = processes.cwd(pid), temp if os.path.isabs(temp) else TEMP_FOLDER
    return [*dict.fromkeys(os.path.realpath(folder) for folder in folders if folder)]


def _process_of(actor: Actor) -> int:
    assert actor.agent
    if home := next((s for s in actor.own if s.key == actor.agent["session"]), None):
        root = processes.get(home.pid)
        program = foreground.of(root) if root else foreground.Program()
        if program.profile or not (actor.in_agents_shell or actor.place.daemon_of):
            return program.pid
    if actor.in_agents_shell or actor.place.daemon_of:
        return 0
    # The outermost one counts, since an agent can give any program an agent's name.
    ancestors = reversed(actor.place.lineage)
    return next((each.pid for each in ancestors if foreground.identify(each).profile), 0)
