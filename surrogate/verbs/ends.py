"""Notices the sessions and agents that have ended, and what each has left undone.

No daemon sees an end. So each verb that tells of ends first calls `settle`, and the first to find
one writes it into the history.
"""

import time
from collections.abc import Iterator, Sequence

from surrogate import history
from surrogate.audit.redact import redact
from surrogate.history import Agent, CutOff, End, History, conversations, turns
from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Ending, TurnOutcome
from surrogate.store import launch_specs, session_state
from surrogate.system import diagnostics, failures, processes

LOCK_TIMEOUT = 30.0  # Another call may be reading the transcripts of the same end.
SAID_CHARS = 200


def settle(settings: Settings) -> None:
    """Write each end that no call has noticed yet. With none, this reads no record."""
    ended = history.with_ended_process(settings)
    # From a sandbox, every process would seem to have ended.
    for origin in ended if ended and not failures.in_sandbox(settings) else ():
        settle_one(settings, origin)


def settle_one(settings: Settings, origin: str, how: Ending | None = None) -> None:
    """Write the ends in one history. `how` says that this call has just ended its session."""
    try:
        with history.editing(settings, origin, LOCK_TIMEOUT) as past:
            _settle_agents(settings, past)
            _settle_runs(settings, past, how)
    except (OSError, Error) as error:
        diagnostics.warn(f"the end of {origin} could not be written to its history: {error}")


def _settle_agents(settings: Settings, past: History) -> None:
    if not (ended := [each for each in past["agents"] if "ended" not in each and not _runs(each)]):
        return
    for agent in ended:
        agent["ended"] = time.time()
    conversations.complete(settings, past)
    if (turn := turns.last(past)) and turn.outcome == TurnOutcome.CUT_OFF:
        said = " ".join(redact(text.without_bookends(turn.messages[0])).split())[:SAID_CHARS]
        past["cut_off"] = CutOff(began=turn.began, id=turn.id, said=said)


def _runs(agent: Agent) -> bool:
    return processes.still_runs(agent["hints"]["pid"], agent["started"], agent["process"])


def _settle_runs(settings: Settings, past: History, how: Ending | None) -> None:
    for run in past["runs"]:
        if "gone" in run or (session_state.is_alive(run["session"]) and not how):
            continue
        run["gone"] = now = time.time()
        has_run = launch_specs.file(settings, past["origin"]).exists() or past["cut_off"]
        found = how or (Ending.LOST if has_run else Ending.CLOSED)
        run.setdefault("end", End(how=found, at=now, is_exact=bool(how), exit_code=None))
        past["is_lost"] = run is past["runs"][-1] and run["end"]["how"] == Ending.LOST
    if how == Ending.PRUNED:
        past["is_lost"], past["cut_off"] = False, None


def lost(settings: Settings) -> list[History]:
    """The histories of the lost sessions, the last to have started first. Call `settle` before."""
    known = (history.load(settings, each) for each in history.origins(settings, history.LOST))
    found = (past for past in known if past and past["is_lost"])
    return sorted(found, key=lambda past: -past["runs"][-1]["started"])


def cut_off(past: History) -> CutOff | None:
    """The turn that was cut off, unless it has gone on or another has begun since."""
    if not (standing := past["cut_off"]):
        return None
    turn = turns.last(past)
    return standing if turn is None or turn.outcome == TurnOutcome.CUT_OFF else None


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
