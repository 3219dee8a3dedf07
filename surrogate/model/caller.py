"""Who makes a call, as its front end knows it. observe/rights.py works out the rights from this."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from surrogate.model.settings import Settings, absolute
from surrogate.model.visit import BroughtPolicy, Visit


class Via(StrEnum):
    """The front end that a call came through."""

    CLI = "cli"
    MCP = "mcp"
    API = "api"
    QUEUE = "queue"
    WEB = "web"
    SSH = "ssh"


class Caller(NamedTuple):
    via: Via
    pid: int  # The process whose ancestors tell which session and which agent is calling.
    folder: str | None = None  # Its working folder, or None if that was deleted.
    at_terminal: bool = False
    program: str = ""  # It was started by this path, which a scheduled job may use too.
    # The hosts and handles that its variables name. Variables can be stale, so these count last.
    claimed_sessions: tuple[tuple[str, str], ...] = ()
    thread: str = ""  # Under a daemon that several agents share, this tells which one calls.
    # This is called between the looks of a wait. It raises Cancelled if the caller has given up.
    check_cancelled: Callable[[], None] | None = None
    visit: Visit | None = None  # The call comes from another machine.
    policy: BroughtPolicy | None = None  # That machine's policy holds too.

    def absolute(self, path: str = ".") -> str:
        return absolute(path, self.folder)


class Context(NamedTuple):
    """What every verb is given first."""

    caller: Caller
    settings: Settings
