"""Who makes a call, as its front end knows it, and what a call from another machine brings.

identity/rights.py works out the caller's rights from this.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, NotRequired, TypedDict

from surrogate.model.errors import Failed
from surrogate.model.settings import Settings, absolute

# The name of a machine. It goes into bookends, commands and addresses, so it is plain.
MACHINE = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,47}"


class RemoteCaller(TypedDict):
    """A remote caller with its rights, as its own machine has worked them out."""

    machine: str
    kind: str
    alias: str  # It signs with this and its machine.
    session: str  # This is its session's name, or "".
    key: str  # This is its session's key, or "".
    own: list[str]  # These are the keys of all sessions that count as its own.
    names: list[str]  # A policy's rules on `actor` are compared with these.
    owners: list[str]
    agent: str  # This names the agent behind it, if there is one.
    leads: list[str]
    in_agents_shell: bool
    at_page: bool
    by_hand: NotRequired[bool]  # A person has made this very call, and no script of theirs.
    repo: str


class RemoteRule(TypedDict):
    place: str
    reason: str
    conditions: dict[str, list[str]]


class RemoteLimit(TypedDict):
    place: str
    per_hour: int


class RemotePolicy(TypedDict):
    """The policy of the caller's machine. Only the session's machine has the facts to judge it."""

    calls_us: str  # That machine knows this one by this name.
    rules: list[RemoteRule]
    limits: list[RemoteLimit]


class Wait(TypedDict):
    waiter: str  # This and `awaited` are sessions' keys.
    alias: str
    awaited: list[str]
    listens: bool  # A message to the waiter ends it.
    pid: int
    process: NotRequired[str]  # This is the `processes.identity` of that pid.
    began: float


class IncomingCall:
    """One call from another machine, as the far end serves it."""

    def __init__(
        self, remote_caller: RemoteCaller, record_id: str, waits: Sequence[Wait], file: str
    ) -> None:
        self.remote_caller = remote_caller
        self.waits = waits  # These are under way on the caller's machine.
        self.file = file  # The caller's machine has read the text from this file.
        self.on_record: Callable[[Mapping[str, Any]], None] = lambda record: None
        self.may_act = True  # It may not, once an earlier request under its id has.
        self._record_id = record_id

    def take_id(self) -> str:
        """The id that the caller's machine has used. Only the call's first action gets it."""
        if not self.may_act:
            raise Failed("unconfirmed", "an earlier request has acted under this id")
        record_id, self._record_id = self._record_id, ""
        return record_id


class Via(StrEnum):
    """The front end that a call came through."""

    CLI = "cli"
    MCP = "mcp"
    API = "api"
    QUEUE = "queue"
    WEB = "web"
    SSH = "ssh"
    HOOK = "hook"
    WATCHER = "watcher"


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
    incoming: IncomingCall | None = None  # The call comes from another machine.
    policy: RemotePolicy | None = None  # That machine's policy holds too.

    def absolute(self, path: str = ".") -> str:
        return absolute(path, self.folder)


class Context(NamedTuple):
    """What every verb is given first."""

    caller: Caller
    settings: Settings
