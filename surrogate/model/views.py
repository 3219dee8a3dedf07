"""What the page and the dashboard of `watch` are given, and what the page gives back.

None of it is a promise to other programs, but the `Frozen` records cross ssh by attribute name.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from surrogate.model.results import Frozen, Result
from surrogate.model.results.fleet import Event, Need, QueuedMessage
from surrogate.model.results.session import Choice, State
from surrogate.model.screen import Modes, Screen
from surrogate.model.session import Session
from surrogate.model.states import NeedKind, Status

PORT = 8795


def urgency(needs: Sequence[Need]) -> int:
    """Rank a session's needs, the most urgent lowest. A later release's kind comes after ours."""
    ranks: dict[str, int] = {kind: rank for rank, kind in enumerate(NeedKind)}
    return min((ranks.get(need.kind, len(ranks)) for need in needs), default=len(ranks) + 1)


class DashboardRow(NamedTuple):
    """One session in the dashboard."""

    session: Session
    status: Status
    screen: Screen
    program: str
    project: str
    snippet: str
    paused: bool
    quiet: float = 0.0  # Its terminal has been still for so many seconds.
    needs: Sequence[Need] = ()

    @property
    def needs_person(self) -> bool:
        return bool(self.needs)

    def rank(self) -> tuple[object, ...]:
        """The sort key. It ignores whether a session works or rests, so that rows do not jump."""
        session = self.session
        return urgency(self.needs), self.status == Status.ENDED, -session.created, session.name


class DashboardView(NamedTuple):
    """All that the dashboard shows at one time."""

    items: Sequence[DashboardRow] = ()
    log: Sequence[str] = ()
    all_paused: bool = False
    error: str = ""


class Site(NamedTuple):
    """One server of the page."""

    port: int = PORT
    origin: str = ""  # A proxy in front of it has this address.
    read_only: bool = False

    @property
    def local(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def address(self) -> str:
        return self.origin or self.local


class Press(NamedTuple):
    """One piece of what a person types at the page."""

    kind: Literal["key", "text", "paste"]
    text: str  # A key has its name here, in tmux's spelling.


class Button(Choice):
    """One of a dialog's choices."""

    effect: str  # This is `decline`, `once`, `lasting`, or "" if the agent's profile does not tell.


class Card(State):
    """One session in the fleet."""

    key: str
    title: str
    program: str
    project: str
    folder: str
    tags: Mapping[str, str]
    snippet: str
    needs: Sequence[Need]
    prompt: str  # If it asks with no dialog, these are its last rows.
    screen_text: str  # If its dialog or prompt is only a part of its screen, this is all of it.
    has_scrollback: bool  # What it asks may have begun above the top of its screen.
    whole_details: Mapping[str, str]  # By its id, or else its kind, the text of a need that is cut.
    question: str  # An answer to what it asks names this.
    buttons: Sequence[Button]
    is_cut: bool  # Its screen shows only a part of its dialog.
    whole: Sequence[str]  # The page of release 250e42e shows this in place of `dialog.command`.
    can_cancel: bool  # Its dialog can be left with Escape.
    paused: bool
    draft: bool
    attached: bool
    restartable: bool
    listed: bool  # Its host still has it.
    exit_code: int | None
    active_at: int
    queue: Sequence[QueuedMessage]
    # A machine with release 250e42e sends none of the rest.
    branch: str | None
    owner: str | None  # This is its owner's alias.
    turn_began: int | None
    doing: str | None  # This is its agent's present tool call.
    lost: bool
    repeatable: bool  # It is lost, and can come back with its team.
    retry: bool
    granted_until: int  # It is 0 if no grant covers it.
    diff: str  # Its dialog asks for this change to files.
    # A grant of these commands, or of edits, would cover what its dialog asks.
    grantable_commands: Sequence[str]
    grantable_edits: bool
    undelivered: Mapping[str, str]  # By its need's id, the text of a message that did not arrive.


class Notice(Frozen):
    id: str
    title: str
    body: str
    path: str  # This is its place on the page.
    # If all that it tells of are needs, each has its session's key, its kind and its id.
    needs: Sequence[Sequence[str | None]] = ()


class Fleet(Frozen):
    """All sessions, as the page shows them."""

    sessions: Sequence[Card] = ()
    all_paused: bool = False
    trouble: str = ""
    notices: Sequence[Notice] = ()  # These are the latest, for the browser's own notifications.
    notices_after: float = 0.0  # A notice waits so many seconds for somebody to deal with it.
    machines: Sequence[str] = ()  # These are the other ones.


class Said(Frozen):
    """One step of a conversation."""

    role: str  # This is `user`, `assistant`, `tool` or `error`.
    text: str
    at: float


class Passage(Result):
    """A part of a session's conversations, oldest first."""

    steps: Sequence[Said] = ()
    has_transcript: bool = False
    has_earlier: bool = False
    has_later: bool = False


class Paths(Result):
    paths: Sequence[str]


class FleetUpdate(Frozen):
    """Another machine's fleet, and what has happened there since the last update."""

    cards: Sequence[Card]
    all_paused: bool
    trouble: str
    events: Sequence[Event] = ()
    pruned: Sequence[str] = ()  # The sessions with these keys were ended on purpose.
    deferred: Sequence[str] = ()  # The notices of these events wait for an owner or a retry.
    is_first: bool = False  # Its events tell how things stood.


class Frame(NamedTuple):
    """A session's screen, with what a key that is pressed at it has to name."""

    screen: Screen
    height: int
    dialog_id: str
    question: str


class RemoteFrame(Frozen):
    """A frame on its way from another machine."""

    rows: Sequence[str]
    cursor: Sequence[int]
    shows_cursor: bool
    width: int
    height: int
    dialog_id: str
    question: str

    @classmethod
    def _of_frame(cls, frame: Frame) -> Self:
        screen = frame.screen
        return cls(
            rows=screen.styled_rows,
            cursor=(screen.cursor_x, screen.cursor_y),
            shows_cursor=screen.modes.cursor_visible,
            width=screen.width,
            height=frame.height,
            dialog_id=frame.dialog_id,
            question=frame.question,
        )

    def _frame(self) -> Frame:
        (x, y), modes = self.cursor, Modes(cursor_visible=self.shows_cursor)
        screen = Screen(self.rows, (x, y), self.width, modes)
        return Frame(screen, self.height, self.dialog_id, self.question)


def path_of(alias: str) -> str:
    """A session's place on the page. An event about a whole machine has `@NAME` for an alias."""
    return "/" if alias.startswith("@") else f"/sessions/{alias}"
