"""The results of giving, listing and revoking grants."""

from collections.abc import Mapping, Sequence

from surrogate.model.results import Frozen, Result
from surrogate.model.results.session import Names


class CoveredSession(Names):
    agent: str  # It is covered only while this kind of agent runs in it.
    folder: str


class Grant(Frozen):
    id: str  # This is also the id of its giving in the audit log.
    machine: str | None = None
    given: str
    expires: str
    commands: Sequence[str]
    edits: bool
    tags: Mapping[str, str]  # A covered agent passes it on to a worker with all of these.
    sessions: Sequence[CoveredSession]
    worktrees: Sequence[str]  # It holds in these too. A `*` stands for one that `new` makes.
    uses: int | None  # It is null if the audit log cannot be read.


class Granted(Grant, Result):
    _scope: str = ""  # This is a digest of all that it covers, and for how long.


class Grants(Result):
    count: int
    grants: Sequence[Grant]


class GrantRevoked(Result):
    id: str | None  # This is the id in the audit log. It is null if that could not be written.
    grant: str
    machine: str | None = None
