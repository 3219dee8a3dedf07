"""Making tmux sessions with libtmux, for `new` and for bridges.

libtmux is slow to import, so import this module only when a session is to be made.

Left to itself, libtmux runs tmux with no timeout, in this process's environment. It also takes
TMUX out of that environment for a moment, which would send other threads to the wrong server.
So it works in a child process, and each of its commands goes through `Server.call`.
"""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import libtmux
from libtmux import neo
from libtmux.common import tmux_cmd
from libtmux.constants import OptionScope
from libtmux.exc import LibTmuxException

from surrogate.hosts.tmux import FROM_NEW, INSTALL_TMUX, OLDEST, OURS, PLACEHOLDER
from surrogate.hosts.tmux.server import Server, version_in
from surrogate.model.errors import Error, Failed
from surrogate.system import programs, sandbox

TIMEOUT = 3 * programs.TIMEOUT + programs.GRACE  # It takes two calls, and a third to undo them.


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
            return _create(_Library(server, plan), plan)
        except OSError as error:
            raise sandbox.explained(server.settings, error) from None
        except (LibTmuxException, ValueError) as error:
            # The error's own message could quote the command.
            raise Failed("host", f"tmux made no session ({type(error).__name__})") from None

    return programs.to_the_end(in_child, TIMEOUT)


def _create(library: "_Library", plan: Plan) -> Pane:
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
