"""Notices the sessions and agents that have ended, and what each has left undone.

No daemon sees an end. So each verb that tells of ends first calls `settle`, and the first to find
one writes it into the history. It holds that history's lock meanwhile, and writes the record last.
So two callers tell of an end once, and the next caller finishes the work of one that was killed.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from surrogate import history, hosts
from surrogate.agents import profiles
from surrogate.audit.redact import redact
from surrogate.history import (
    Agent,
    CutOff,
    End,
    History,
    Run,
    adoption,
    noting,
    turns,
    tying,
)
from surrogate.hosts import naming
from surrogate.journal import files
from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Ending, TurnOutcome
from surrogate.queue import undelivered
from surrogate.store import launch_specs, session_state
from surrogate.system import diagnostics, failures, polling, processes
from surrogate.verbs import lost_sessions

LOCK_TIMEOUT = 30.0  # Another call may be reading the transcripts of the same end.
ENDS_WITHIN = 30.0  # A session that goes later than this after a prune began was not pruned.
LAST_WRITE_WITHIN = 1.0  # A file's time comes from a coarser clock than a transcript's.
SAID_CHARS = 200


def settle(settings: Settings, patience: float = math.inf) -> int:
    """Write each end that no call has noticed yet. With none, this reads no record.

    It begins no history after `patience` seconds, and returns how many it has left for that reason.
    """
    deadline = polling.Deadline(patience)
    left = _settle(settings, deadline)
    # A history that was found damaged has been set aside, and is begun again from its launch spec.
    return _settle(settings, deadline) if not left and adoption.is_due(settings) else left


def settle_and_mend(settings: Settings, since: float) -> None:
    """Like `settle`, for a caller that reads all histories from a time on. None is then damaged."""
    for _ in history.newest_first(settings, since):
        pass
    settle(settings)


def _settle(settings: Settings, deadline: polling.Deadline) -> int:
    unadopted = adoption.adopt(settings, deadline)
    ended = history.with_ended_process(settings)
    while ended and (left := deadline.left()):
        settle_one(settings, ended.pop(), min(LOCK_TIMEOUT, max(left, 1.0)))
    if lost := history.origins(settings, history.LOST):
        for origin in lost - lost_sessions.origins(settings) if deadline.left() else ():
            with _or_warning(origin), history.editing(settings, origin) as past:
                past["is_lost"] = False
    return unadopted + len(ended)


def settle_one(settings: Settings, origin: str, timeout: float = LOCK_TIMEOUT) -> None:
    """Write the ends in one history."""
    if failures.in_sandbox(settings):  # From there, every process seems to have ended.
        return
    with _or_warning(origin), history.editing(settings, origin, timeout) as past:
        if past["runs"] and not _is_out_of_sight(settings, past["runs"][-1]):
            ended = [each for each in past["agents"] if "ended" not in each and not _runs(each)]
            _settle_runs(settings, past, bool(ended) and _settle_agents(settings, past, ended))
            for agent in ended:
                undelivered.report_unread(settings, past, agent)


@contextmanager
def ending(session: Session, origin: str, how: Ending) -> Iterator[None]:
    """Wrap a block that ends a listed session. Whoever sees it go first then knows how it went."""

    def note(end: End | None) -> None:
        with _or_warning(origin), history.editing(session.settings, origin, LOCK_TIMEOUT) as past:
            for run in past["runs"]:
                run.pop("ending", None)
                if end and run["session"]["key"] == session.key:
                    # Ask now, since its program will seem to have exited once it is ended.
                    if own := noting.own_end(session.settings, run):
                        run.setdefault("end", own)
                    run["ending"] = end

    settle_one(session.settings, origin)
    note(End(how=how, at=time.time(), is_exact=True, exit_code=None))
    try:
        yield
        # A host can drop a session a moment before its first process has ended.
        polling.until(lambda: None if processes.get(session.pid) else True, 1.0)
    except BaseException:
        settle_one(session.settings, origin)
        note(None)
        raise
    settle_one(session.settings, origin)


def note_pruned(settings: Settings, origin: str) -> None:
    """Note that nothing is to bring the session back."""
    with _or_warning(origin), history.editing(settings, origin, LOCK_TIMEOUT) as past:
        past["is_lost"] = False


@contextmanager
def _or_warning(origin: str) -> Iterator[None]:
    try:
        yield
    except (OSError, Error) as error:
        diagnostics.warn(f"the end of {origin} could not be written to its history: {error}")


def _is_out_of_sight(settings: Settings, run: Run) -> bool:
    """Whether the session may run in another pid namespace, where its pids mean nothing to us.

    A container that was started again has another too. There the journal tells: its writer lives
    as long as the session, and holds a FIFO open that any namespace can try.
    """
    here = processes.namespace()
    if run.get("namespace", here) == here or processes.is_of_earlier_boot(
        run["session"].get("process", "")
    ):
        return False
    session = session_state.as_session(settings, run["session"])
    folder = session.journal_folder
    if files.size_of(folder, files.HEAD) and not files.has_writer(folder):
        with suppress(Error):
            return any(each.key == session.key for each in hosts.sessions(settings))
    return "gone" not in run


def _settle_agents(settings: Settings, past: History, ended: Sequence[Agent]) -> bool:
    """Write these agents' ends, and say whether one of them was in a turn."""
    for agent in ended:
        agent["ended"] = _latest_end(settings, past, agent)
    tying.complete(settings, past)
    turn = turns.last(past)
    if not turn or turn.ended < min(agent["started"] for agent in ended):
        return False  # These had no turn, so what an earlier agent left is as it was.
    # A turn that goes on in a daemon may yet be cut off, so it is kept in view too.
    is_orphan = all("ended" in agent for agent in past["agents"])
    if turn.outcome == TurnOutcome.CUT_OFF or (turn.outcome == TurnOutcome.UNDER_WAY and is_orphan):
        said = start_of(turn.messages[0])
        past["cut_off"] = CutOff(began=turn.began, id=turn.id, said=said, found=time.time())
        return True
    past["cut_off"] = None
    return False


def _latest_end(settings: Settings, past: History, agent: Agent) -> float:
    """By when the agent had ended. What its conversation got after that is somebody else's."""
    now, run = time.time(), noting.run_of(past, agent["key"])
    end = run and (run.get("end") or noting.own_end(settings, run))
    if end and end["how"] == Ending.EXITED and end["at"] > agent["started"]:
        return min(now, end["at"] + LAST_WRITE_WITHIN)
    return now - processes.now() if processes.is_of_earlier_boot(agent["process"]) else now


def start_of(message: str) -> str:
    """As much of a message as the history keeps, with secrets masked."""
    body = re.sub(rf"{re.escape(text.OPENING)}[^\]]*\]|{re.escape(text.CLOSING)}", "", message)
    return " ".join(redact(text.without_bookends(text.plain(body))).split())[:SAID_CHARS]


def _runs(agent: Agent) -> bool:
    return processes.still_runs(agent["hints"]["pid"], agent["started"], agent["process"])


def _settle_runs(settings: Settings, past: History, was_in_turn: bool) -> None:
    has_spec = launch_specs.file(settings, past["origin"]).exists()
    at_work = {agent["key"] for agent in past["agents"] if "ended" not in agent}
    for run in past["runs"]:
        if "gone" in run:
            continue
        now, end = time.time(), run.get("ending")
        if not (end and now - end["at"] < ENDS_WITHIN):
            end = noting.own_end(settings, run)
        if session_state.is_alive(run["session"]):
            if end and end["how"] == Ending.EXITED:
                run.setdefault("end", end)
            continue
        # Of a session that a person opened, only a turn shows that they did not just close it.
        if not (end or has_spec) and run["session"]["key"] in at_work:
            continue
        how = Ending.LOST if has_spec or was_in_turn else Ending.CLOSED
        run.setdefault("end", end or End(how=how, at=now, is_exact=False, exit_code=None))
        run["gone"] = now
        run.pop("ending", None)
        if run is past["runs"][-1]:
            past["is_lost"] = run["end"]["how"] == Ending.LOST
            if noting.was_quit(run):  # Its person knows.
                past["cut_off"] = None


def lost(settings: Settings) -> list[History]:
    """The histories of the lost sessions, the last to have started first."""
    settle_and_mend(settings, math.inf)
    known = (history.load(settings, each) for each in lost_sessions.origins(settings))
    found = (past for past in known if past and past["is_lost"])
    return sorted(found, key=lambda past: -past["runs"][-1]["started"])


def cut_off(past: History) -> CutOff | None:
    """The turn that was cut off, unless it has gone on or another has begun since."""
    standing = past["cut_off"]
    return standing if standing and fate(past, standing) == TurnOutcome.CUT_OFF else None


def fate(past: History, standing: CutOff) -> TurnOutcome | None:
    """How the turn that was open at its agent's end stands now. None if that is old news."""
    if time.time() - standing.get("found", standing["began"]) > undelivered.KEPT_FOR:
        return None
    if not (turn := turns.last(past)) or turn.began < standing["began"]:
        return TurnOutcome.CUT_OFF  # Its transcript has gone, or the agent has dropped the turn.
    if turn.began != standing["began"]:
        return None
    # Only a daemon can take a turn further once its agent has ended.
    has_daemon = past["agents"][-1]["hints"]["profile"] in profiles.having("daemon.py")
    return turn.outcome if has_daemon else TurnOutcome.CUT_OFF


def recall(settings: Settings, name: str, listed: Sequence[Session]) -> tuple[Session, str]:
    """The session with this name, and its origin. It may be any that has a history."""
    origins: dict[str, str] = {}

    def gone() -> Iterator[Session]:
        taken = naming.Taken(listed)
        for past in sorted(history.newest_first(settings), key=lambda p: -p["runs"][-1]["started"]):
            session = taken.add(history.session_of(settings, past))
            origins[session.key] = past["origin"]
            yield session

    found = naming.resolve_or_recall(name, listed, gone)
    return found, origins.get(found.key) or history.origin_of(found)
