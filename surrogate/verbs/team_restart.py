"""`restart` of several sessions: those that are named, have some tags, or were lost.

All are launched first, owners before their workers, and only then waited for. So their start-ups
overlap. One lock covers the choice and the launches, so a second call finds the work done.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from surrogate import history, hosts
from surrogate.audit import redact
from surrogate.detect import launched_agent
from surrogate.history import History
from surrogate.identity import rights
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error, Failed, command
from surrogate.model.results import Result
from surrogate.model.results.session import NotRestarted, Outcome, Restarted, Started
from surrogate.model.session import Session
from surrogate.model.states import Ending, Kind, Status
from surrogate.store import launch_specs, session_state
from surrogate.system import failures, polling
from surrogate.verbs import ends, launching, lost_sessions, restart
from surrogate.verbs.restart import Launched, Options, Restarts

R = TypeVar("R", bound=Result)

# A session that nobody has named, and that needs no restart or may not get one so, is no failure.
_PASSED_OVER = ("not-ended", "restarted", "not-repeatable", "no-recipe", "self-target")


def restart_named(context: Context, names: Sequence[str], options: Options) -> Restarted:
    team = _Team(context, options, passed_over=())
    with restart.under_way(context, options) as restarts:
        # Every name is resolved first, so that a mistyped one starts nothing.
        for session in owners_first([*map(restarts.resolve, names)]):
            with team.trying(session):
                team.launch(restarts, session)
    return team.when_ready()


def check_names(context: Context, names: Sequence[str]) -> Restarted:
    """Raise unless each name is a session's. It starts nothing."""
    listed = hosts.sessions(context.settings)
    for name in names:
        lost_sessions.resolve(context.settings, name, listed)
    return Restarted(count=0, sessions=[], skipped=[])


def restart_chosen(
    context: Context, tags: Mapping[str, str], lost: bool, options: Options
) -> Restarted:
    """Restart the agents and shells that have these tags, and with `lost` only if they were."""
    options = options._replace(force=options.force and not lost)  # A lost one has ended.
    team = _Team(context, options, _PASSED_OVER)
    with restart.under_way(context, options) as restarts:
        candidates = _lost(restarts) if lost else _all(restarts)
        for session in owners_first([each for each in candidates if _has_tags(each, tags)]):
            with team.trying(session):
                _check_needed_and_safe(restarts, session)
                team.launch(restarts, session)
    return team.when_ready()


def _all(restarts: Restarts) -> list[Session]:
    keys = {session.key for session in restarts.listed}
    known = lost_sessions.sessions(restarts.context.settings, restarts.listed)
    return [*restarts.listed, *(session for session in known if session.key not in keys)]


def _lost(restarts: Restarts) -> list[Session]:
    """The lost sessions, and those that an earlier call has brought back only in part."""
    settings = restarts.context.settings
    lost = {past["origin"] for past in ends.lost(settings)}

    def is_wanted(session: Session) -> bool:
        origin = history.origin_of(session)
        if session not in restarts.listed:
            return origin in lost
        is_adopted = session.key in restarts.adopted
        if not (is_adopted or history.is_indexed(settings, history.CUT_OFF, origin)):
            return False
        is_undone = is_adopted or restarts.is_to_continue(session)
        return is_undone and _was_lost(history.load(settings, origin))

    return [*filter(is_wanted, _all(restarts))]


def _was_lost(past: History | None) -> bool:
    """Whether the session was lost before its last start."""
    before = past["runs"][-2:-1] if past else []
    return any("end" in run and run["end"]["how"] == Ending.LOST for run in before)


def _has_tags(session: Session, tags: Mapping[str, str]) -> bool:
    return redact.tags_match(tags, session_state.tags(session_state.load(session)))


def _check_needed_and_safe(restarts: Restarts, session: Session) -> None:
    """Raise if the session still runs, or if its command may not be safe to repeat."""
    if not restarts.options.force and restarts.is_running(session):
        if session.key in restarts.adopted or restarts.is_to_continue(session):
            return
        raise Failed("not-ended", f"{session.title} still runs")
    if not is_repeatable(session):
        message = f"the command of {session.title} is no agent or shell, so it must be named"
        words = ["--force"] if restarts.options.force else []
        raise Failed("not-repeatable", message, [command("restart", session.alias, *words)])


def is_repeatable(session: Session) -> bool:
    """Whether the session's command is safe to run again unasked, as an agent or a shell is."""
    stored = session_state.load(session)
    spec = launch_specs.load(session.settings, session_state.origin(session, stored))
    if not spec or spec["kind"] in (Kind.AGENT, Kind.SHELL):
        return True
    return bool("remains" in stored and launched_agent.agent_in(spec["argv"]))


def owners_first(sessions: Sequence[Session]) -> list[Session]:
    """The sessions, each once and after those of them that own it."""

    def depth(session: Session) -> int:
        return len(rights.lead_ids(session.settings, session_state.load(session)))

    return sorted({session.key: session for session in sessions}.values(), key=depth)


class _Team:
    """What has become of each session of one call."""

    def __init__(self, context: Context, options: Options, passed_over: Sequence[str]) -> None:
        self._settings, self._timeout = context.settings, options.timeout
        self._passed_over = passed_over
        self._launched: list[Launched] = []
        self._skipped: list[NotRestarted] = []

    def launch(self, restarts: Restarts, session: Session) -> None:
        with ExitStack() as open_gate:
            self._launched.append(restarts.launch(session, open_gate))

    @contextmanager
    def trying(self, session: Session) -> Iterator[None]:
        """Keep a failure in this block to this session."""
        try:
            yield
        except (Error, OSError) as cause:
            row = NotRestarted(**session.fields(), id=getattr(cause, "id", None))
            self._skipped.append(self._failed(row, cause))

    def when_ready(self) -> Restarted:
        """Wait for all the sessions at once, and give the call's result."""
        watches = {
            n: launching.StartUp(each.session, each.kind, self._timeout)
            for n, each in enumerate(self._launched)
        }
        rows: dict[int, Started] = {}
        deadline = polling.Deadline(self._timeout)

        def look() -> bool | None:
            is_late = not deadline.left()
            for n in watches.keys() - rows.keys():
                launched = self._launched[n]
                try:
                    if (seen := watches[n].look()) or is_late:
                        rows[n] = launched.result(watches[n].outcome(seen))
                except (Error, OSError) as cause:
                    unseen = Outcome(
                        **launched.session.fields(), ui_hint=launched.kind, status=Status.UNKNOWN
                    )
                    rows[n] = launched.result(self._failed(unseen, cause))
            return len(rows) == len(watches) or None

        polling.until(look, math.inf)
        return self._result([rows[n] for n in watches])

    def _result(self, started: Sequence[Started]) -> Restarted:
        passed = [row for row in self._skipped if row.error and row.error.code in self._passed_over]
        failed: list[Started | NotRestarted] = [row for row in self._skipped if row not in passed]
        failed += [row for row in started if row.error]
        first = Result._shared_by(failed[0]._replace(warnings=())) if failed else {}
        ways = [way for row in (*failed, *passed, *started) for way in row.next]
        return Restarted(
            **{**first, "next": [*dict.fromkeys(ways)]},
            count=sum(row.id is not None for row in started),
            sessions=started,
            skipped=self._skipped,
        )

    def _failed(self, row: R, cause: Error | OSError) -> R:
        """The row with its failure. A Ctrl-C or a cancellation stops the whole call."""
        failure = failures.of(self._settings, cause)
        if failure._stop or isinstance(failure, Cancelled):
            raise cause
        return row._failed(failure.exit, failure.code, failure.message, *failure.next)
