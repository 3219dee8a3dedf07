"""A session as its host lists it, and the permit that a host needs to change one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from surrogate.model.screen import Screen
from surrogate.model.settings import Settings

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"


class Session(NamedTuple):
    # The settings that it was listed under. Later calls about it need the same server and state.
    settings: Settings
    host: str  # "tmux" or "zmx"
    name: str  # what to call it; unique on its host
    handle: str  # what the host calls it: a pane id or a zmx name
    key: str  # its identity. Names and pane ids are reused; this is not
    seed: str = ""  # what its alias is derived from
    other_names: tuple[str, ...] = ()
    pid: int = 0  # the program on its terminal
    created: float = 0.0
    clients: int = 0  # people attached; bridges do not count
    sweepable: bool = True  # false for a person's own tmux session
    responsive: bool = True
    input_off: bool = False
    dead: bool = False  # tmux keeps showing a pane whose program has gone
    dead_status: int | None = None
    alias: str = ""

    def fields(self) -> dict[str, str]:
        return {"session": self.name, "alias": self.alias, "host": self.host}


class Listing(list[Session]):
    """The sessions of the hosts that answered."""

    hung: str = ""  # what went wrong, if a host did not


class Stroke(NamedTuple):
    """Bytes that go out in one write."""

    data: bytes
    paste: bool = False  # inside bracketed-paste markers, if the program asked for them

    def bracketed(self) -> bytes:
        return PASTE_START + self.data + PASTE_END if self.paste else self.data


class Expected(NamedTuple):
    """What the last look saw. A host writes only while that still holds."""

    screen: Screen
    rows: Sequence[int]  # those that the key depends on; if there are any, the cursor counts too
    same_program: bool
    # For a host that cannot check and write in one step: call it just before the first byte.
    confirm: Callable[[], None]


class Permit(NamedTuple):
    """Leave to make one change to one session. Only the guards make these."""

    session: Session
    stroke: Stroke | None
    bracketed_paste: bool = False  # whether the program is known to have asked for it
    # The session's lock. The process that writes inherits it, so that if the sender is killed,
    # the next one waits until the write is whole.
    lock: tuple[int, ...] = ()
    expects: Expected | None = None

    def confirm(self) -> None:
        if self.expects:
            self.expects.confirm()
