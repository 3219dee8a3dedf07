"""The result of `report`.

A value that could not be seen is None, and `unknown` says why. It also says why a figure may be too
low. A None with no such reason does not apply, like the turns of a shell.
"""

from collections.abc import Mapping, Sequence

from surrogate.model.results import Frozen, Result
from surrogate.model.results.fleet import Need
from surrogate.model.results.session import Names
from surrogate.model.states import Kind, Status


class Failure(Frozen):
    """A turn that failed, or a message that did not arrive."""

    ts: str
    id: str | None  # This is the id of the message.
    message: str  # This gives the cause.


class TurnCounts(Frozen):
    answered: int
    failed: int
    interrupted: int
    cut_off: int
    under_way: int


class Turns(TurnCounts):
    failures: Sequence[Failure]  # These are the last ones, the oldest first.


class Approval(Frozen):
    ts: str | None
    command: str
    by: str | None  # One of `Answerer`.
    actor: str | None  # This is the alias of the session that answered.
    id: str | None
    _actor_title: str | None = None


class Command(Frozen):
    """A command from `run`, or one from `new` that is no agent and has ended."""

    ts: str
    id: str | None
    command: str
    exit_code: int | None  # It is None until a call has seen the command end.


class Tokens(Frozen):
    input: int  # This leaves out what was read from the cache or written to it.
    output: int  # This includes reasoning.
    cache_read: int
    cache_write: int


class Commit(Frozen):
    ts: str
    id: str
    subject: str


class Checkout(Frozen):
    root: str
    branch: str | None  # It is None if the head is detached.
    commits: Sequence[Commit]  # The oldest comes first.
    uncommitted_count: int
    uncommitted: Sequence[str]  # The first of those, as `git status --short` has them.
    shared_with: Sequence[str]  # Any of the above may be the work of these sessions.


class SessionEnd(Frozen):
    how: str  # One of `Ending`.
    ts: str
    exact: bool  # Otherwise `ts` is only when it was found to have ended.
    exit_code: int | None


class Mark(Frozen):
    """Something on a session's timeline, which only the page draws. Times are epoch seconds."""

    kind: str  # One of `MarkKind`.
    began: float
    ended: float  # A moment ends as it begins.
    label: str  # This says what it was, in surrogate's words.
    about: str  # This is the start of the message, the command or the error. Secrets are masked.


class SessionReport(Names):
    title: str  # Its person knows it by this name, and any verb takes it.
    status: Status
    ui_hint: Kind  # This is what has the keyboard now.
    agent: str | None  # This is its last agent, which may have ended.
    tags: Mapping[str, str]
    folder: str | None
    needs: Sequence[Need]
    lost: bool
    ended: SessionEnd | None
    restartable: bool  # It has ended, and its command is on record.
    restarts: int | None
    turns: Turns | None
    working_seconds: int | None  # This includes the time for which a turn was blocked.
    blocked_seconds: int | None
    approvals: Sequence[Approval] | None
    commands: Sequence[Command] | None
    undelivered: Sequence[Failure] | None
    tokens: Tokens | None
    models: Sequence[str]
    cost_usd: float | None
    git: Checkout | None
    last_reply: str | None
    unknown: Mapping[str, str]
    omitted: Mapping[str, int] = {}  # Over MCP, each of these lists lacks so many items.
    _is_job: bool = False  # Its command is no agent or shell, and may not be safe to repeat.
    _marks: Sequence[Mark] = ()  # The oldest comes first.


class Totals(Frozen):
    """The sums of what is known. A commit counts once, however many sessions have it."""

    turns: TurnCounts | None
    working_seconds: int | None
    blocked_seconds: int | None
    approvals: int | None
    tokens: Tokens | None
    cost_usd: float | None
    commits: int | None
    incomplete: Sequence[str]  # Some session's part of each of these sums is unknown.


class Report(Result):
    since: str
    until: str
    count: int
    sessions: Sequence[SessionReport]  # Those that need a person come first.
    totals: Totals
    without_history: int  # So many listed sessions are left out, since nothing is known of them.
    unanswered: Sequence[str]  # These hosts or machines did not answer.
