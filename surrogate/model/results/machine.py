"""The results of the verbs that set up and check this machine."""

from collections.abc import Mapping, Sequence

from surrogate.model.results import Frozen, Problem, Result


class Checked(Frozen):
    name: str
    status: str
    detail: str
    fix: str | None


class Diagnosis(Result):
    """The result of `doctor`."""

    checks: Sequence[Checked]


class MachineRow(Frozen):
    name: str
    ssh: str
    version: str | None
    round_trip_ms: int | None  # This includes the start of its surrogate.
    restricted: bool | None  # The key gives only an agent's rights there.
    error: Problem | None
    fix: str | None


class MachineList(Result):
    """The result of `machines`. `name` and `version` are this machine's."""

    name: str
    version: str
    count: int
    machines: Sequence[MachineRow]


class AgentSetup(Result):
    agent: str
    files: Sequence[str]
    optional: str | None = None  # This is advice on further steps.
    _was_set_up: bool = True
    _skill_folder: str = ""
    _still_used_by: Sequence[str] = ()


class RcFileState(Frozen):
    path: str
    state: str


class ShellSetup(Result):
    files: Sequence[RcFileState] = ()
    mode: str | None = None
    installed: bool | None = None
    blocks: Mapping[str, str] | None = None


class LastSweep(Frozen):
    ts: str
    ok: bool
    pruned: int
    error: str | None


class Scheduled(Result):
    """The result of `auto-prune install`. For cron or none, `command` is the line to run."""

    installed: bool
    scheduler: str
    every_seconds: int
    older_than: str
    command: str | None = None
    changed: bool = False
    files: Sequence[str] = ()
    _started: bool = False


class Schedule(Result):
    """The result of `auto-prune status`."""

    installed: bool
    scheduler: str | None
    every_seconds: int | None
    older_than: str | None
    files: Sequence[str]
    last_result: LastSweep | None
    problem: str | None
    _crontab_line: str | None
    _last_result_damage: str | None


class Unscheduled(Result):
    removed: Sequence[str]


class Version(Result):
    version: str


class Link(Result):
    """The result of `serve` and `serve --link`. Both addresses have one token, which works once."""

    id: str
    url: str
    local_url: str
    port: int
    read_only: bool
    expires_in_seconds: int


class Revoked(Result):
    id: str | None
    browsers: int
    links: int


class Address(Frozen):
    address: str  # It is named by its place and its scheme, since the rest can be a secret.
    sent: bool
    problem: str | None


class TestedNotices(Result):
    addresses: Sequence[Address]
