"""Starting a session's program on tmux, with the caller's variables.

A pane gets the server's variables, and `tmux -e` would show values in the process table. So the
variables and the command travel in a private script, which deletes itself as its first step.

Making tmux sessions with libtmux, for `new` and for bridges.

libtmux is slow to import, so import this module only when a session is to be made.

Left to itself, libtmux runs tmux with no timeout, in this process's environment. It also takes
TMUX out of that environment for a moment, which would send other threads to the wrong server.
So it works in a child process, and each of its commands goes through `Server.call`.
"""

import logging
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import libtmux
from libtmux import neo
from libtmux.common import tmux_cmd
from libtmux.constants import OptionScope
from libtmux.exc import LibTmuxException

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
from surrogate.hosts.tmux.server import Server, version_in
from surrogate.model.errors import Ended, Error, Failed
from surrogate.model.session import Permit, Session, Variables
from surrogate.store import launch_specs
from surrogate.system import paths, programs, sandbox

TIMEOUT = 3 * programs.TIMEOUT + programs.GRACE  # It takes two calls, and a third to undo them.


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


def create(server: Server, plan: Plan) -> Pane:
    """Start a detached session with one pane. The work is finished even if the caller is killed."""

    def in_child() -> Pane:
        try:
            return _create_with_libtmux(_Library(server, plan), plan)
        except OSError as error:
            raise sandbox.explained(server.settings, error) from None
        except (LibTmuxException, ValueError) as error:
            # The error's own message could quote the command.
            raise Failed("host", f"tmux made no session ({type(error).__name__})") from None

    return programs.to_the_end(in_child, TIMEOUT)


def _create_with_libtmux(library: "_Library", plan: Plan) -> Pane:
    folder = plan.folder.replace("#", "##")  # tmux expands formats in a folder's name.
    session = library.new_session(plan.name, start_directory=folder, x=plan.width, y=plan.height)
    try:
        if version_in(session.version or "") < OLDEST:
            raise Failed("host", f"this tmux is too old; {INSTALL_TMUX}")
        with library.in_one_call() as printed:
            for option, value in plan.options.items():
                session.set_option(option, value)
            # `Session.new_window` takes the command only as a line for the user's shell to parse.
            pane = ("-P", "-F", "#{pane_id} #{pane_pid}", "-c", folder, "--", *plan.argv)
            session.cmd("new-window", "-k", *pane, target=f"{session.session_id}:^")
            session.set_option(OURS, FROM_NEW)
            if plan.keeps_dead_pane:
                session.set_option("remain-on-exit", "on", scope=OptionScope.Window)
        if not (made := re.search(r"(?m)^(%\d+) (\d+)$", printed[0])):
            raise Failed("host", "tmux did not name the pane that it made")
    except Exception as failure:
        # If the server hangs, the placeholder is left to end by itself.
        if not (isinstance(failure, Error) and failure.code == "unresponsive"):
            with suppress(Error):
                session.kill()
        raise
    return Pane(made[1], int(made[2]))


class _Library(libtmux.Server):
    """libtmux's server, with its commands sent through ours. Make one only in a child process."""

    def __init__(self, server: Server, plan: Plan) -> None:
        super().__init__()
        self._server, self._name, self._environment = server, plan.name, plan.environment
        self._held: list[list[str]] | None = None
        # libtmux's log quotes commands and their arguments.
        log = logging.getLogger("libtmux")
        log.handlers, log.propagate = [logging.NullHandler()], False
        # libtmux would run `tmux -V` by itself, only to choose the fields that it asks for.
        vars(libtmux.server)["get_version"] = lambda tmux_bin: ".".join(map(str, OLDEST))
        # A folder's name could hold the character that libtmux puts between those fields.
        self._separator = vars(neo)["FORMAT_SEPARATOR"] = f"|{os.urandom(4).hex()}|"
        neo.get_output_format.cache_clear()

    def cmd(self, cmd: str, *args: Any, target: str | int | None = None) -> tmux_cmd:
        words = [cmd, *(() if target is None else ("-t", str(target))), *map(str, args)]
        if self._held is not None:
            self._held.append(words)
            return _Answer("")
        if cmd != "new-session":
            return _Answer(self._server.call(words, env=self._environment))
        # The first pane is only a placeholder, since tmux fixes a pane's scrollback limit when it
        # makes the pane, and tmux 3.2 ignores the size for a session's first window. A user's
        # `destroy-unattached` would end the session as soon as this call returned.
        stay = ["set-option", "-t", f"={self._name}:", "destroy-unattached", "off"]
        mark = ["set-option", "-t", f"={self._name}:", OURS, PLACEHOLDER]
        fields = self._server.call([*words, "sleep", "60"], stay, mark, env=self._environment)
        return _Answer(fields.rpartition(self._separator)[0] + self._separator)

    def has_session(self, target_session: str, exact: bool = True) -> bool:
        """tmux itself refuses a name that is taken, so asking first would only cost a call."""
        return False

    @contextmanager
    def in_one_call(self) -> Iterator[list[str]]:
        """Send the block's commands together at its end, and then put their output in the list."""
        printed: list[str] = []
        commands: list[list[str]] = []
        self._held = commands
        try:
            yield printed
        finally:
            self._held = None
        printed.append(self._server.call(*commands, env=self._environment))


class _Answer(tmux_cmd):
    """The result of a command that succeeded. `Server.call` raises an error for any other."""

    def __init__(self, output: str) -> None:
        # The output stays in one piece, since a folder's name can hold a line break.
        self.stdout, self.stderr, self.returncode = [output], [], 0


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
        plan = Plan(session.name, words, cwd, WIDTH, HEIGHT, env, options)
        create(its_server, plan)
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
