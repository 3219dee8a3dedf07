"""The hosts, tmux and zmx, which keep terminals alive: their interface, and all their sessions.

Everything that differs between them is in this package. `write`, `start`, `kill` and `interrupt`
are the only functions that change a session, and each uses up a permit.
"""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from surrogate.hosts import naming
from surrogate.hosts.tmux import INSTALL_TMUX
from surrogate.model.actions import Trait
from surrogate.model.errors import Error, Failed, command
from surrogate.model.screen import Screen
from surrogate.model.session import Permit, Session, Sessions, Variables
from surrogate.model.settings import Settings
from surrogate.store import aliases
from surrogate.system import diagnostics, sockets

NAMES = ("zmx", "tmux")  # `new` prefers the first that is installed


class Host(Protocol):
    """What each host's module does."""

    def sessions(self, settings: Settings) -> list[Session]:
        """List the sessions. On tmux, those of the caller's server."""

    def screen(self, session: Session) -> Screen: ...

    def screens(
        self, sessions: Sequence[Session], scrollback: int
    ) -> Iterator[tuple[Session, Screen | Error]]:
        """Many screens at once, in any order, each with this many rows of scrollback."""

    def rows(self, session: Session, last: int | None = None) -> list[str]:
        """Scrollback and screen as plain rows; at least the `last` rows of scrollback."""

    def lines(self, session: Session, last: int | None = None) -> list[str]:
        """The same, with wrapped rows joined."""

    def commands(self, session: Session) -> list[str]:
        """Lines that may hold the command line of the program that the session runs."""

    def is_full(self, screen: Screen) -> bool:
        """Whether a session from `new` may have lost the start of its scrollback."""

    def check_pipe(self, session: Session) -> None:
        """Raise an error with the cause, if it is known beforehand that `pipe` cannot work."""

    def pipe(self, session: Session, argv: Sequence[str]) -> None:
        """Start a journal's writer, which gets on stdin all that the session prints from now on."""

    def write(self, permit: Permit) -> None:
        """Send the permit's stroke. Raises NotSent or Ended only if no byte can have arrived.

        Raises Changed if the session no longer shows what the permit expects.
        """

    def start(self, permit: Permit, argv: Sequence[str], cwd: str, variables: Variables) -> None:
        """Start a program. No variable's value may reach a process's arguments or another session.

        If the permit's session has a handle other than its name, the program starts in its place.
        """

    def kill(self, permit: Permit) -> None: ...


def named(name: str) -> Host:
    """The host of this name. Each is imported at its first use."""
    if name == "zmx":
        from surrogate.hosts.zmx import host as zmx

        return zmx
    from surrogate.hosts.tmux import host as tmux

    return tmux


def of(session: Session) -> Host:
    return named(session.host)


def installed(settings: Settings) -> list[str]:
    names = [name for name in NAMES if settings.which(name)]
    if not names:
        raise Failed("no-host", f"neither tmux nor zmx is on PATH; {INSTALL_TMUX}")
    return names


def sessions(settings: Settings) -> Sessions:
    """Every session of every host and tmux server, with its alias. A silent one hides no other."""
    found: list[Session] = []
    silent: dict[str, str] = {}
    names = installed(settings)
    for name in NAMES:
        try:
            if name in names:
                found += named(name).sessions(settings)
            elif _runs(name, settings):
                silent[name] = f"{name} runs, but is not on this caller's PATH"
        except Error as failure:
            if failure.code != "unresponsive":
                raise
            silent[name] = failure.message
    elsewhere = Sessions()
    if "tmux" in names:
        from surrogate.hosts.tmux import host as tmux

        elsewhere = tmux.on_other_servers(settings)
    if silent and not (found or elsewhere):
        raise _unanswered(silent)
    listing = Sessions(naming.with_aliases(found + elsewhere, aliases.chosen(settings)))
    listing.silent = {**silent, **elsewhere.silent}
    for cause in listing.silent.values():
        diagnostics.warn(f"{cause}, so its sessions are missing here")
    return listing


def find(settings: Settings, name: str) -> Session:
    return naming.resolve(name, sessions(settings))


def check_all_answered(listing: Sessions) -> None:
    """Raise if a host did not answer. Call it before saying that there is no such session."""
    if listing.silent:
        raise _unanswered(listing.silent)


def listed_with(session: Session) -> list[Session]:
    """What its own host or server lists now, with no aliases."""
    from surrogate.hosts.tmux import host as tmux

    if session.is_elsewhere:
        return tmux.sessions(session.settings, session.socket)
    return of(session).sessions(session.settings)


def write(permit: Permit) -> None:
    permit.use(Trait.PRESSES_KEYS)
    of(permit.session).write(permit)


def start(permit: Permit, argv: Sequence[str], cwd: str, variables: Variables) -> None:
    permit.use(Trait.STARTS)
    of(permit.session).start(permit, argv, cwd, variables)


def kill(permit: Permit) -> None:
    permit.use(Trait.KILLS)
    of(permit.session).kill(permit)


def interrupt(permit: Permit, process_group: int) -> None:
    permit.use(Trait.SIGNALS)
    os.killpg(process_group, signal.SIGINT)


def _unanswered(silent: Mapping[str, str]) -> Error:
    return Failed("unresponsive", "; ".join(silent.values()), [command("doctor")])


def _runs(name: str, settings: Settings) -> bool:
    """Whether a host that is not on PATH has sessions all the same, as a job from cron can find."""
    from surrogate.hosts.zmx.sockets import folder as zmx_folder

    folder = settings.tmux_folder
    if name == "zmx":
        folder = zmx_folder(settings.environment, settings.folder)
    return not all(sockets.refuses(f"{folder}/{each}") for each in sockets.sockets_in(folder))
