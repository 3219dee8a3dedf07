"""Makes tmux sessions, for `new` and for bridges, and starts programs in them.

A pane gets the server's variables, and `tmux -e` would show values in the process table. So the
caller's variables and the command travel in a private script, which deletes itself when it starts.
"""

import os
import pickle
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from surrogate.hosts.tmux import (
    FROM_NEW,
    INSTALL_TMUX,
    IS_LAUNCHED,
    OLDEST,
    OURS,
    PLACEHOLDER,
    SCROLLBACK,
    server,
)
from surrogate.hosts.tmux.server import Server
from surrogate.model.errors import Ended, Error, Failed
from surrogate.model.session import Permit, Session, Variables
from surrogate.store import launch_specs
from surrogate.system import paths, programs

TIMEOUT = 3 * programs.TIMEOUT  # Making a session takes two calls, and a third to undo them.
_LIBTMUX_CALL = os.path.join(os.path.dirname(__file__), "libtmux_call.py")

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


class Plan(NamedTuple):
    name: str
    argv: Sequence[str]
    folder: str
    width: int
    height: int
    environment: Mapping[str, str]  # If the server has to be started, it hands this to every pane.
    options: Mapping[str, str]
    keeps_dead_pane: bool = False


class Pane(NamedTuple):
    id: str
    pid: int


def create(its_server: Server, plan: Plan) -> Pane:
    """Start a detached session with one pane. The work is finished even if the caller is killed.

    The first pane is only a placeholder, since tmux fixes a pane's scrollback limit when it makes
    the pane, and tmux 3.2 ignores the size for a session's first window. If the server hangs
    before the real pane is made, the placeholder ends by itself.
    """
    folder = ("-c", plan.folder.replace("#", "##"))  # tmux expands formats in a folder's name.
    target, size = f"={plan.name}:", ("-x", str(plan.width), "-y", str(plan.height))
    set_option = ("set-option", "-t", target)
    says_session = ("-P", "-F", "session #{session_id} #{version}")
    placeholder = [
        ["new-session", "-d", "-s", plan.name, *says_session, *folder, *size, "sleep", "60"],
        # A user's `destroy-unattached` would end the session as soon as this call returned.
        [*set_option, "destroy-unattached", "off"],
        [*set_option, OURS, PLACEHOLDER],
    ]
    says_pane = ("-P", "-F", "#{pane_id} #{pane_pid}")
    program = [
        *([*set_option, option, value] for option, value in plan.options.items()),
        ["new-window", "-k", "-t", f"{target}^", *says_pane, *folder, "--", *plan.argv],
        [*set_option, OURS, FROM_NEW],
    ]
    if plan.keeps_dead_pane:
        program.append([*set_option, "-w", "remain-on-exit", "on"])
    options = ("socket_name", "socket_path", "config_file")
    request = {
        "environment": dict(plan.environment),
        "server": {option: getattr(its_server, option) or None for option in options},
        "placeholder": server.joined(placeholder),
        "program": server.joined(program),
        "mark": server.MARK,
        "oldest": OLDEST,
        "too_old": f"this tmux is too old; {INSTALL_TMUX}",
    }
    call = partial(
        programs.run,
        [sys.executable, programs.PYTHON_FLAG, _LIBTMUX_CALL],
        env=None,  # Python needs this process's own environment to find libtmux.
        input=pickle.dumps(request),
        timeout=TIMEOUT,
        finishes=True,
        name="tmux",
        label="new-session",
    )
    printed = its_server.printed(its_server.connecting(call))
    if not (made := re.search(r"(?m)^(%\d+) (\d+)$", printed)):
        raise Failed("host", "tmux did not name the pane that it made")
    return Pane(made[1], int(made[2]))


def start(permit: Permit, argv: Sequence[str], cwd: str, variables: Variables) -> None:
    """Start the program of `new` or `restart`, in a new session or in the pane of an ended one."""
    session = permit.session
    script = launch_specs.launch_file(session.settings, permit.record_id, launch_specs.COMMAND)
    paths.replace_file(script, os.fsencode(_launch_script(argv, cwd, variables)))
    words = ["/bin/sh", str(script)]
    env = {key: value for key, value in variables.callers.items() if re.fullmatch(_FOR_SERVER, key)}
    try:
        if session.handle != session.name:
            _respawn(session, words)
        else:
            _start_session(session, words, cwd, env)
    except Error:
        script.unlink(missing_ok=True)
        raise


def _launch_script(argv: Sequence[str], cwd: str, variables: Variables) -> str:
    # With `command`, a variable that the shell refuses, such as bash's UID, does not end it.
    exports = (
        f"command export {name}={shlex.quote(value)} 2>/dev/null"
        for name, value in variables.given.items()
        if name.isascii() and name.isidentifier() and name not in _OF_PANE
    )
    unset = shlex.join(["unset", *variables.withheld, *sorted(_OF_NO_PANE)])
    enter = f"cd {shlex.quote(cwd)} || exit"
    return "\n".join(['rm -f -- "$0"', enter, *exports, unset, f"exec {shlex.join(argv)}\n"])


def _start_session(session: Session, words: list[str], cwd: str, env: Mapping[str, str]) -> None:
    """Make a tmux session, or add a window to one in which only a person's panes are left."""
    its_server, options = server.of(session), {"history-limit": str(SCROLLBACK)}
    try:
        create(its_server, Plan(session.name, words, cwd, WIDTH, HEIGHT, env, options))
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
        raise Ended(ended.title)
