"""The results of the verbs that are about many sessions: listings, events, briefs and the queue."""

from collections.abc import Mapping, Sequence

from surrogate.model.results import Frozen, Problem, Result
from surrogate.model.results.session import Attempt, Identity, Names, State
from surrogate.model.states import Kind, Status


class Match(Frozen):
    line: str
    before: Sequence[str]
    after: Sequence[str]
    _number: int


class Need(Frozen):
    """Something that a session needs a person for."""

    kind: str
    detail: str
    id: str | None  # This is the dialog's, the handoff's or the message's.


class Event(State):
    """Something that has happened in a session. docs/teams.md says which kind has which keys."""

    event: str
    ts: str
    agent: str | None = None
    tags: Mapping[str, str]
    id: str | None = None
    need: Need | None = None
    reply: str | None = None
    interrupted: bool = False
    # `ts` is only when it was noticed, or only the screen told of the turn's end and its reply.
    guessed: bool = False
    message: str | None = None
    command: str | None = None
    exit_code: int | None = None
    reason: str | None = None
    sender: str | None = None
    retryable: bool = False  # A failed turn has these, as its error does.
    retry_at: str | None = None
    _key: str = ""
    _origin: str = ""
    _identity: str = ""  # What happened, by a name that is the same whether live or replayed.


# This stands between a replay and the live events. Only surrogate on another machine is sent it.
PRESENT = Event(
    event="present",
    ts="",
    session="",
    alias="",
    host="",
    ui_hint=Kind.UNKNOWN,
    status=Status.UNKNOWN,
    tags={},
)


class SessionRow(State):
    """One session in a listing."""

    project_hint: str
    cwd_hint: str
    clients: int
    attached: bool
    age: str
    age_seconds: int
    last_active: str
    last_active_seconds: int
    snippet: str
    agent: str | None = None  # This names the agent, if the session runs one.
    hooked: bool | None = None  # It is None for what is no agent, or could not be seen.
    draft: bool = False  # A person's text is in the agent's box.
    tags: Mapping[str, str]
    window: str = ""  # This is the name of its tmux window, where that tells something.
    server: str | None = None  # This names its tmux server.
    # `who` and `prime` give these four. Each is None if there is none, or none is known.
    branch: str | None = None
    owner: str | None = None  # This is the alias of its lead.
    turn_seconds: int | None = None
    doing: str | None = None  # This is its present tool call, masked and short.
    needs: Sequence[Need] = ()  # `who --needs-person` gives these.
    matches: Sequence[Match] = ()  # `find` gives these.
    lines: Sequence[str] = ()  # `peek` gives these.
    id: str | None = None  # Pruning gives the id of its record.
    _answered: bool
    _paused: bool
    _owner_title: str = ""


class Listing(Result):
    count: int
    sessions: Sequence[SessionRow]
    _all_paused: bool = False
    _any_session: bool = True  # Whether there was a session before any filter.


class Summary(Frozen):
    """How many sessions are in each state. One that needs a person counts only there."""

    working: int
    idle: int
    needs_person: int
    unknown: int
    silent_hosts: int  # So many hosts or machines did not answer, and their sessions are missing.


class Who(Listing):
    total_count: int
    summary: Summary | None = None  # `who --summary` gives this, and no rows.


class CurrentShell(Frozen):
    session: str
    source: str
    messageable: bool


class LeftOut(Frozen):
    """How many sessions are not live, by the cause."""

    detached: int
    quiet: int
    ended: int
    unresponsive: int


class Live(Listing):
    left_out: LeftOut
    total_live_count: int
    messageable_only: bool
    high_signal_only: bool
    hidden_low_signal_count: int
    current_shell: CurrentShell | None


class Myself(Names):
    source: str


class Teammate(Names):
    """The caller's lead, or one of its workers."""

    reports: bool  # Whether the lead of the two is told about the worker.


class Primer(Who):
    """The result of `prime`."""

    self: Myself | None
    lead: Teammate | None
    workers: Sequence[Teammate]
    rules: Sequence[str]
    _identity: Identity
    _listed_count: int  # This counts the caller's own and ended sessions too.
    _paused_aliases: Sequence[str]  # Or the names that people chose.


class QuickRow(Names):
    """A session as its host lists it, with no look at its screen."""

    folder: str
    window: str
    responsive: bool


class QuickListing(Result):
    sessions: Sequence[QuickRow]


class Skipped(Names):
    id: str | None
    error: Problem


class Pruned(Attempt):
    """The sessions that were ended. `Attempt`'s attributes are about the first that was not."""

    count: int
    sessions: Sequence[SessionRow]
    skipped: Sequence[Skipped]
    _all_paused: bool = False


class Excerpt(State, Result):
    """What a model is shown of a session."""

    project: str
    content: str
    unread: str  # If its screen could not be read, this says why.


class Brief(Frozen):
    attention_required: bool
    priority: str
    signal_quality: str
    status: str
    next_step: str


class Briefed(State):
    brief: Brief
    _project: str


class NotBriefed(State):
    error: Problem
    _project: str


class Briefs(Result):
    count: int
    briefs: Sequence[Briefed]
    failed: Sequence[NotBriefed]
    model: str


class BriefConfig(Result):
    api_url: str
    model: str
    provider: str
    allow_fallbacks: bool
    lines: int
    temperature: float | None
    max_completion_tokens: int
    api_key_set: bool
    config_file: str | None
    sources: Mapping[str, str]
    _as_written: Mapping[str, str]
    _file_exists: bool


class QueuedMessage(Names):
    """A message that waits in a queue. The names are its target's."""

    id: str
    sender: str
    _sender_title: str = ""  # An earlier release does not send this.
    text: str  # Secrets are redacted, as in the log.
    waits_for: str
    reason: str
    age_seconds: int
    expires_in_seconds: int


class UndeliveredMessage(Names):
    id: str
    sender: str
    _sender_title: str = ""  # An earlier release does not send this.
    reason: str
    message: str


class Queue(Result):
    count: int
    messages: Sequence[QueuedMessage]
    undelivered: Sequence[UndeliveredMessage]
    cancelled: str | None = None  # This is the id of the message that the call took back.
