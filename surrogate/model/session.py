"""A session as its host lists it, and the permit that a host needs to change one."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from surrogate.model.actions import Action, Trait
from surrogate.model.errors import Refused, command
from surrogate.model.names import title
from surrogate.model.results.session import NameFields
from surrogate.model.screen import Screen
from surrogate.model.settings import DEFAULT_SERVER, Settings
from surrogate.model.text import digest

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"


class Session(NamedTuple):
    # The settings that it was listed under. Later calls about it need the same server and state.
    settings: Settings
    host: str
    name: str  # This is unique on its host.
    handle: str  # The host knows it by this pane id or zmx name.
    key: str  # This is its identity. Names and pane ids are reused, but a key never is.
    seed: str = ""  # Its alias is derived from this.
    other_names: tuple[str, ...] = ()
    pid: int = 0  # This is the first process on its terminal.
    created: float = 0.0
    clients: int = 0  # This counts the people who are attached, and no bridges.
    sweepable: bool = True  # A sweep never takes a person's own tmux session.
    is_placeholder: bool = False  # `new` is about to put the real pane in its place.
    responsive: bool = True
    input_off: bool = False
    dead: bool = False  # tmux can keep showing a pane whose program has gone.
    dead_status: int | None = None
    alias: str = ""
    window: str = ""  # This is its tmux window's name, if that was chosen or tells panes apart.
    last_attached: float = 0.0  # Someone last attached at this time. Only tmux tells.
    socket: str = ""  # This is its tmux server's. With none, that is the caller's.
    is_guest: bool = False  # A person has added this pane to a tmux session that surrogate made.
    died: float = 0.0  # A dead pane's program ended then. Before tmux 3.3, it last printed then.

    @property
    def server(self) -> str:
        """What `tmux -L` takes or, for a socket outside the usual folder, what `tmux -S` takes."""
        return self.socket.removeprefix(f"{self.settings.tmux_folder}/")

    @property
    def is_elsewhere(self) -> bool:
        """Whether it is on another tmux server than the caller's."""
        return self.socket not in ("", self.settings.tmux_socket)

    @property
    def source(self) -> str:
        """The program that lists it: `zmx`, `tmux` for the caller's server, or `tmux/NAME`."""
        return f"tmux/{self.server}" if self.is_elsewhere else self.host

    @property
    def full_name(self) -> str:
        return f"{self.source}:{self.name}" if self.is_elsewhere else self.name

    @property
    def title(self) -> str:
        """What text for people calls it: the name that they chose, if there is one."""
        return title(self.alias, self.full_name)

    @property
    def own_alias(self) -> str:
        """The alias that callers on its own tmux server know it by."""
        return self.alias.partition("+")[0]

    @property
    def wide_alias(self) -> str:
        """The alias for callers on any tmux server. It is plain, as every alias is."""
        is_plain = re.fullmatch(r"[A-Za-z0-9_.-]{1,32}", self.server)
        return f"{self.own_alias}+{self.server if is_plain else f'{digest(self.server) >> 32:08x}'}"

    @property
    def all_names(self) -> list[str]:
        """Every name by which a policy's rule may mean it."""
        names, hosts = [self.name, self.alias, *self.other_names], [self.host]
        if self.socket:
            names.append(self.wide_alias)
            hosts.append(f"tmux/{self.server}")
        if self.host == "tmux":  # A rule on a tmux session covers every pane in it.
            names = [*dict.fromkeys([*names, self.name.partition(":")[0]])]
        return [*names, *(f"{host}:{name}" for host in hosts for name in names)]

    def alias_on(self, socket: str) -> str:
        """The alias for a reader on that tmux server, or with none on the default one."""
        socket = socket or f"{self.settings.tmux_folder}/{DEFAULT_SERVER}"
        return self.own_alias if self.socket in ("", socket) else self.wide_alias

    def as_listed(self) -> "Session":
        """The session, with its alias as a listing would show it to this caller."""
        return self._replace(alias=self.wide_alias if self.is_elsewhere else self.own_alias)

    @property
    def journal_folder(self) -> str:
        return str(self.settings.journals_dir / self.key)

    def fields(self) -> NameFields:
        return {"session": self.full_name, "alias": self.alias, "host": self.host}


class Sessions(list[Session]):
    """The sessions of the hosts that answered."""

    silent: Mapping[str, str] = {}  # By `Session.source`, this says why one did not answer.


class Variables(NamedTuple):
    """The environment for a session that is about to start."""

    callers: Mapping[str, str]  # The host's own program runs with these.
    given: Mapping[str, str]  # The session's program gets these.
    withheld: Sequence[str]  # It must not get these from a tmux server either.


class Stroke(NamedTuple):
    """Bytes that go out in one write."""

    data: bytes
    paste: bool = False  # They go inside bracketed-paste markers, if the program asked for those.

    def bracketed(self) -> bytes:
        return PASTE_START + self.data + PASTE_END if self.paste else self.data


class Expected(NamedTuple):
    """What the last look saw. A host writes only while that still holds."""

    screen: Screen
    rows: Sequence[int]  # The key depends on these rows and, if there are any, on the cursor.
    same_program: bool
    # This looks again, for a host that cannot check and write in one step.
    confirm: Callable[[], None]


class Permit(NamedTuple):
    """Permission for one change to one session, for one logged action. Only the guards make one.

    It is frozen, and no field has a default, so it is born with all of its conditions.
    """

    action: Action
    record_id: str
    session: Session
    stroke: Stroke | None  # These two are None only for an action that presses no keys.
    expects: Expected | None
    bracketed_paste: bool  # The program is known to have asked for it.
    # The process that writes inherits the session's lock. So if the sender is killed, the next one
    # waits until the write is whole.
    lock: tuple[int, ...]
    used: threading.Lock  # `use` takes this and never frees it. A copy of the permit shares it.

    def use(self, effect: Trait) -> None:
        """Use the permit up, before a change of this kind. Raises if it is not good for that."""
        is_complete = effect != Trait.PRESSES_KEYS or (self.stroke and self.expects)
        if not (self.action.effect == effect and is_complete and self.used.acquire(blocking=False)):
            message = f"the permit of `{self.action}` (id={self.record_id}) is not for this change"
            raise Refused("no-permit", message, command("audit", "show", self.record_id))

    def confirm(self) -> None:
        """Raise Changed unless the last look still holds. Call it just before the first byte."""
        assert self.expects
        self.expects.confirm()
