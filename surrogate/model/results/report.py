"""The result of `report`. A value that could not be seen is None, and `unknown` says why."""

from collections.abc import Mapping, Sequence

from surrogate.model.results import Frozen, Result
from surrogate.model.results.fleet import Need
from surrogate.model.results.session import Names
from surrogate.model.states import Status


class Failure(Frozen):
    ts: str
    id: str | None  # This is the id of the turn's message.
    message: str


class Turns(Frozen):
    answered: int
    failed: int
    interrupted: int
    cut_off: int
    under_way: int
    failures: Sequence[Failure]


class Approval(Frozen):
    ts: str | None
    command: str
    by: str | None  # One of `Answerer`.
    actor: str | None
    id: str | None


class Tokens(Frozen):
    input: int  # This leaves out what was read from the cache or written to it.
    output: int  # This includes reasoning.
    cache_read: int
    cache_write: int


class SessionReport(Names):
    status: Status
    agent: str | None
    tags: Mapping[str, str]
    needs: Sequence[Need]
    turns: Turns | None
    working_seconds: int | None
    blocked_seconds: int | None
    approvals: Sequence[Approval] | None
    tokens: Tokens | None
    cost_usd: float | None
    last_reply: str | None
    unknown: Mapping[str, str]  # For each key that is null or may be too low, this says why.


class Report(Result):
    since: str | None
    count: int
    sessions: Sequence[SessionReport]
