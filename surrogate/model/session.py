"""A session as its host lists it, and the permit that a host needs to change one."""

from collections.abc import Callable, Sequence

from surrogate.model.actions import Action, Trait
from surrogate.model.errors import Refused, command
from surrogate.model.results.session import NameFields
from surrogate.model.screen import Screen
from surrogate.model.settings import Settings
from surrogate.model.struct import Struct

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"


class Session(Struct):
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

    @property
    def journal_folder(self) -> str:
        return str(self.settings.journals_dir / self.key)

    def fields(self) -> NameFields:
        return {"session": self.name, "alias": self.alias, "host": self.host}


class Sessions(list[Session]):
    """The sessions of the hosts that answered."""

    hung: str = ""  # This says what went wrong, if a host did not answer.


class Stroke(Struct):
    """Bytes that go out in one write."""

    data: bytes
    paste: bool = False  # They go inside bracketed-paste markers, if the program asked for those.

    def bracketed(self) -> bytes:
        return PASTE_START + self.data + PASTE_END if self.paste else self.data


class Expected(Struct):
    """What the last look saw. A host writes only while that still holds."""

    screen: Screen
    rows: Sequence[int]  # The key depends on these rows and, if there are any, on the cursor.
    same_program: bool
    # For a host that cannot check and write in one step: call it just before the first byte.
    confirm: Callable[[], None]


class Permit:
    """Leave to make one change to one session, for one logged action. Only the guards make one."""

    def __init__(
        self,
        action: Action,
        record_id: str,
        session: Session,
        stroke: Stroke | None = None,
        bracketed_paste: bool = False,
        lock: tuple[int, ...] = (),
    ) -> None:
        self.action, self.record_id, self.session, self.stroke = action, record_id, session, stroke
        self.bracketed_paste = bracketed_paste  # The program is known to have asked for it.
        # The process that writes inherits the session's lock. So if the sender is killed, the next
        # one waits until the write is whole.
        self.lock = lock
        self.expects: Expected | None = None
        self._is_used = False

    def use(self, effect: Trait) -> None:
        """Whatever makes a change calls this first. It lets one change of the right kind pass."""
        if self._is_used or self.action.effect != effect:
            message = f"the permit of `{self.action}` (id={self.record_id}) is not for this change"
            raise Refused("no-permit", message, command("audit", "show", self.record_id))
        self._is_used = True

    def confirm(self) -> None:
        if self.expects:
            self.expects.confirm()
