"""Starting a session's program on tmux, with the caller's variables.

A pane gets the server's variables, and `tmux -e` would show values in the process table. So the
variables and the command travel in a private script, which deletes itself as its first step.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from surrogate.hosts.tmux import (
    FROM_NEW,
    IS_LAUNCHED,
    OURS,
    PLACEHOLDER,
    SCROLLBACK,
    creation,
    server,
)
from surrogate.model.errors import Ended, Error
from surrogate.model.session import Permit, Session, Variables
from surrogate.store import launch_specs
from surrogate.system import paths

WIDTH, HEIGHT = 120, 40

# A server that this call starts hands its variables to every later pane, also a person's. So it
# gets only those of a login, and those by which tmux and surrogate find their files.
_FOR_SERVER = (
    r"HOME|USER|LOGNAME|SHELL|PATH|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|LOCALE_ARCHIVE|LD_LIBRARY_PATH"
    r"|TERM|TERMINFO|TERMINFO_DIRS|EDITOR|VISUAL|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY"
    r"|DBUS_SESSION_BUS_ADDRESS|XDG_(CONFIG_HOME|STATE_HOME|RUNTIME_DIR)"
    r"|TMUX|TMUX_TMPDIR|ZMX_DIR|SURROGATE_AUDIT_FILE"
)
# These describe the caller's terminal or shell. The pane has its own.
_OF_PANE = {"TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "PWD", "SHLVL"}
_OF_NO_PANE = {"ZMX_SESSION", "COLUMNS", "LINES", "OLDPWD"}


def start(permit: Permit, argv: Sequence[str], cwd: str, variables: Variables) -> None:
    session = permit.session
    script = launch_specs.launch_file(session.settings, permit.record_id, launch_specs.COMMAND)
    paths.replace_file(script, os.fsencode(_script(argv, cwd, variables)))
    words = ["/bin/sh", str(script)]
    env = {key: value for key, value in variables.callers.items() if re.fullmatch(_FOR_SERVER, key)}
    try:
        if session.handle != session.name:
            _respawn(session, words)
        else:
            _create(session, words, cwd, env)
    except Error:
        script.unlink(missing_ok=True)
        raise


def _script(argv: Sequence[str], cwd: str, variables: Variables) -> str:
    # With `command`, a variable that the shell refuses, such as bash's UID, does not end it.
    exports = (
        f"command export {name}={shlex.quote(value)} 2>/dev/null"
        for name, value in variables.given.items()
        if name.isascii() and name.isidentifier() and name not in _OF_PANE
    )
    unset = shlex.join(["unset", *variables.withheld, *sorted(_OF_NO_PANE)])
    enter = f"cd {shlex.quote(cwd)} || exit"
    return "\n".join(['rm -f -- "$0"', enter, *exports, unset, f"exec {shlex.join(argv)}\n"])


def _create(session: Session, words: list[str], cwd: str, env: Mapping[str, str]) -> None:
    """Make a tmux session, or add a window to one in which only a person's panes are left."""
    its_server, options = server.of(session), {"history-limit": str(SCROLLBACK)}
    try:
        plan = creation.Plan(session.name, words, cwd, WIDTH, HEIGHT, env, options)
        creation.create(its_server, plan)
    except Error as failure:
        if not ("duplicate session" in failure.message and _has_only_guests(session)):
            raise
        target = ("-t", f"={session.name}:")
        mark = ["set-option", *target, OURS, FROM_NEW]
        its_server.call(["new-window", "-d", *target, "--", *words], mark, env=env)


def _has_only_guests(session: Session) -> bool:
    panes = ["list-panes", "-s", "-t", f"={session.name}:", "-F", f"#{{{IS_LAUNCHED}}}=#{{{OURS}}}"]
    marks = re.findall(r"(?m)^([01])=(.*)$", server.of(session).call(panes))
    is_guest = [launched == "0" and ours not in ("", PLACEHOLDER) for launched, ours in marks]
    return bool(is_guest) and all(is_guest)


def _respawn(ended: Session, words: list[str]) -> None:
    """Use the pane of an ended program again, so that the panes around it stay as they are."""
    pane = ended.handle
    is_same = server.equal("#{pane_pid}", str(ended.pid or ""))
    respawn = shlex.join(["respawn-pane", "-k", "-t", pane, "--", *words])
    again = f"pipe-pane -t {pane} ; {respawn} ; clear-history -t {pane}"
    said = server.of(ended).call(["if-shell", "-F", "-t", pane, is_same, again, server.REFUSE])
    if server.is_refusal(said):
        raise Ended(ended.alias)
