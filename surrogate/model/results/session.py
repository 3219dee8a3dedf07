"""The results of the verbs that are about one session, its journal included."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from surrogate.model.names import title
from surrogate.model.results import Frozen, Result
from surrogate.model.states import Asks, Delivery, DialogKind, Kind, Source, Status


class Choice(Frozen):
    number: int | None  # None stands for `cancel`.
    label: str
    description: str | None = None
    checked: bool = False  # It is ticked, in a question that takes several choices.


class Dialog(Frozen):
    """A question that a session shows. `answer` needs its id."""

    id: str
    text: str
    choices: Sequence[Choice]
    kind: str = DialogKind.QUESTION
    # These are there where they are known.
    asks: str | None = None  # One of `Asks`.
    tool: str | None = None
    command: str | None = None
    paths: Sequence[str] = ()
    plan: str | None = None
    multiple: bool = False
    takes_text: bool = False
    source: str | None = None  # One of `Source`.

    def __str__(self) -> str:
        return "\n".join([self._about, *map(self._row, self.choices)])

    @property
    def _about(self) -> str:
        """All but the choices. A margin keeps a model's lines from passing for surrogate's."""
        tool = None if self.asks in (Asks.QUESTION, Asks.PLAN) else self.tool  # It only asks.
        command = None if self.source == Source.SCREEN else self.command  # The text has that.
        facts = [("tool", tool), ("command", command), ("plan", self.plan)]
        facts += [("path", path) for path in self.paths]
        blocks = [_quoted(self.text)]
        for name, value in facts:
            if value:
                blocks.append(f"{name}:\n{_quoted(value)}" if "\n" in value else f"{name}: {value}")
        return "\n".join(blocks)

    def _row(self, choice: Choice) -> str:
        """A choice on one line, and its description on a second."""
        box = ("[x] " if choice.checked else "[ ] ") if self.multiple else ""
        start = f"  {choice.number}. {box}"
        said = (" ".join(part.split()) for part in (choice.label, choice.description) if part)
        return start + f"\n{' ' * len(start)}".join(said)


def _quoted(text: str) -> str:
    return "\n".join(f"  │ {line}" for line in text.split("\n"))


class NameFields(TypedDict):
    session: str
    alias: str
    host: str


class StateFields(NameFields):
    ui_hint: Kind
    status: Status
    dialog: NotRequired[Dialog]


class Names(Frozen):
    session: str
    alias: str
    host: str
    machine: str | None = None  # Only another machine's session, or `--machine`, gives this.

    @property
    def _title(self) -> str:
        """What text for people calls it: the name that they chose, if there is one."""
        return title(self.alias, self.session)


class State(Names):
    ui_hint: Kind
    status: Status
    dialog: Dialog | None = None


class Named(Names, Result):
    """The result of `alias`, `bridge` and `attach`."""

    _had_nothing_to_do: bool = False


class Receipt(State, Result):
    """The result of a verb that changes a session. `id` names its record in the audit log."""

    id: str | None = None
    delivery: Delivery = Delivery.NONE
    waits_for: str | None = None  # This stands in the way of a queued message.
    repeated: bool = False  # An earlier call had the same key, and this is its receipt.
    # A dry run adds these. It gives only the `length` of a file's text.
    dry_run: bool = False
    verdict: str | None = None
    bytes: str | None = None
    length: int | None = None


class Answered(Receipt):
    choice: Choice  # Of several, the first. For a free answer, its label is the text.
    choices: Sequence[Choice] = ()  # All of them, if the question takes several.

    @property
    def _summary(self) -> str:
        labels = ", ".join(choice.label for choice in self.choices or [self.choice])
        return f"answered {self._title}: {' '.join(labels.split())}"

    def _goes_on_from(self, answered: Dialog) -> bool:
        """Whether its `dialog` is the next part of the question that was answered."""
        return bool(self.dialog and self.dialog.asks == answered.asks == Asks.QUESTION)


class Renamed(Receipt):
    previous_alias: str


class Configured(Receipt):
    """The result of `set`, with all the session's options. It has an `id` if it changed any."""

    tags: Mapping[str, str]
    owner: str | None  # The alias of the agent that owns it.
    retry: bool
    stall_seconds: float  # 0 is never.
    reports: bool
    _owner_title: str | None = None


class Outcome(Receipt):
    """The result of `wait`, and of verbs that wait after they act. `status` tells how it ended."""

    # An agent's turn gives these.
    reply: str | None = None
    source: str | None = None
    interrupted: bool = False
    guessed: bool = False  # Only the screen told of the turn's end and its reply.
    _rejected: bool = False
    # A command or a REPL gives these.
    output: str | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    omitted_lines: int = 0
    omitted_chars: int = 0
    start_lost: bool = False
    cursor: str | None = None  # The session's journal goes on from here.
    line: str | None = None  # This is the line that matched the pattern.
    prompt: str | None = None  # This is the question, if it is no dialog.
    tail: Sequence[str] = ()  # These are the screen's last rows, after a timeout.
    message_id: str | None = None  # This message to the caller has ended the wait.


class Ran(Outcome):
    output: str = ""


class Started(Outcome):
    tags: Mapping[str, str]
    folder: str | None = None  # With `--worktree` it has started here, on this branch.
    branch: str | None = None
    conversation: str | None = None  # `restart` has resumed this one.
    continue_id: str | None = None  # This message is to continue its turn that was cut off.


class NotRestarted(Names, Result):
    """A session that `restart` has left as it was. `error` says why, and `next` what to do."""

    id: str | None


class Restarted(Result):
    """The result of `restart` for several sessions. `error` is the first failure of any."""

    count: int
    sessions: Sequence[Started]  # One that ran already, and was only continued, has no `id`.
    skipped: Sequence[NotRestarted]


class HandedOff(Outcome):
    outcome: str | None = None


class Outcomes(Result):
    """The result of `type` or `cancel` by tags, or of a wait for every session: one for each."""

    count: int
    sessions: Sequence[Outcome]
    delivery: Delivery = Delivery.NONE  # It is `none` only if no session has got anything.
    message_id: str | None = None  # This message to the caller has ended the wait.


class Member(State):
    """A session that has the tags of a broadcast."""

    _key: str
    _origin: str
    _is_agent: bool  # It runs one, is starting one, or was one.
    _has_work: bool  # It is no shell that has stood at its prompt with no command to tell of.


class Members(Result):
    sessions: Sequence[Member]
    unknown: Sequence[str]  # Each of these says why some may be missing.


class NoneFinished(Result):
    """The result of a wait for several sessions that timed out."""

    sessions: Sequence[State]


class Attempt(Result):
    """As much as is known of a call that failed. It may have got as far as no session."""

    session: str | None = None
    alias: str | None = None
    host: str | None = None
    machine: str | None = None
    ui_hint: Kind | None = None
    status: Status | None = None
    dialog: Dialog | None = None
    id: str | None = None
    delivery: Delivery = Delivery.NONE
    waits_for: str | None = None
    repeated: bool = False
    dry_run: bool = False
    verdict: str | None = None
    bytes: str | None = None
    length: int | None = None


class Message(Frozen):
    role: str
    text: str


class Reading(State, Result):
    """The result of `read`."""

    text: str
    source: str
    exit_code: int | None = None
    messages: Sequence[Message] = ()


class Evidence(Frozen):
    foreground: str
    foreground_pid: int
    line_mode: bool
    echo: bool
    blocked_reading: bool | None
    unread_input: int
    alternate_screen: bool
    bracketed_paste: bool | None
    title: str
    before_cursor: str
    profile: str | None
    box: str | None
    records: str | None = None  # This is what an agent's state file and transcript say.
    hook: str | None = None  # This is what its hook has last said, or how to get one.


class Explanation(State, Result):
    kind_rule: str
    status_rule: str
    evidence: Evidence
    hooked: bool | None = None  # It is None for what is no agent, or could not be seen.


class Identity(Result):
    """The result of `whoami`. `candidates` are aliases, if the evidence leaves several sessions."""

    session: str | None
    alias: str | None
    host: str | None
    source: str
    candidates: Sequence[str] = ()


class Paused(Result):
    """The result of `pause` and `resume`. With no session or tags, it is about all input."""

    session: str | None = None
    alias: str | None = None
    host: str | None = None
    machine: str | None = None
    paused: bool | None  # By tags, it is None where that is not known.
    id: str | None
    # Only a call by tags gives these.
    count: int = 0
    sessions: Sequence["Paused"] = ()

    @property
    def _scope(self) -> str:
        return f"input to {title(self.alias, self.session or '')}" if self.alias else "all input"


class BridgeState(Frozen):
    session: str | None
    alias: str | None
    health: str


class Bridges(Result):
    count: int
    bridges: Sequence[BridgeState]


class Log(Names, Result):
    """Lines of one session's output. They are numbered from 1."""

    source: str  # This is `journal`, or `scrollback` for a session that has none.
    text: str
    first_line: int | None
    last_line: int | None
    cursor: str | None
    dropped_lines: int  # So many of the lines that were asked about are no longer kept.
    omitted_lines: int
    omitted_chars: int
    ended: bool  # The session has ended, so no more will come.
    matches: int = 0  # Only a search gives this.
    # Only one command's output gives these.
    id: str | None = None
    exit_code: int | None = None


class JournalRow(Names):
    id: str  # `log` takes this too, for an older journal whose name has been used again.
    bytes: int
    lines: int
    keeps: str  # Its writer keeps `all`, one `command`, or `nothing`.
    ended: bool


class Journals(Result):
    count: int
    bytes: int
    journals: Sequence[JournalRow]
