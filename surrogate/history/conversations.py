"""A session's conversations, and the times for which each was its own.

Any session can resume a conversation. So it is an agent's only while that runs, and not from a
message to another agent until the next one to this agent. tying.py finds those that no hook names.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from surrogate import history
from surrogate.agents import profiles
from surrogate.agents.transcript_events import BEGIN, time_of
from surrogate.detect import conversation, launched_agent, state, transcript
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import CLOCK_SLACK, Transcript
from surrogate.history import Agent, History, noting
from surrogate.model.errors import Error
from surrogate.model.states import Status
from surrogate.store import session_state, unescaped
from surrogate.store.session_state import SessionState
from surrogate.system.json_io import Record


class Use(NamedTuple):
    """A time for which one agent had a conversation."""

    since: float
    until: float  # This is infinite if nothing that comes later can be another's.
    runs: bool = True  # The agent still runs.
    is_left: bool = False  # The agent has gone on to another conversation.
    rested: float = 0.0  # The agent was then seen to be in no turn.
    dying: float = math.inf  # A turn that it aborted from then on was cut off by its death.


class Span(NamedTuple):
    """A conversation, for the times in which it was the session's. It may be older, and go on."""

    transcript: Transcript
    uses: Sequence[Use]  # The oldest comes first.

    @property
    def since(self) -> float:
        return self.uses[0].since

    @property
    def until(self) -> float:
        return self.uses[-1].until

    def records(self) -> Iterator[Record]:
        """Its records, last first. Those from before `since` are left to the reader to stop at."""
        away = [(one.until, other.since) for one, other in pairwise(self.uses)]
        away = [(start, end) for start, end in (*away, (self.until, math.inf)) if start < end]
        format = self.transcript.reader
        found = (format.outline or format.records)(self.transcript.path)
        return chain(_outside(found, away), found) if away else found


def _outside(records: Iterator[Record], times: Sequence[tuple[float, float]]) -> Iterator[Record]:
    """The records that lie in none of these times. It stops once it is past the first of those."""
    for record in records:
        at = time_of(record)
        if not any(start < at < end for start, end in times):
            yield record
        if at <= times[0][0] - CLOCK_SLACK:
            return


def spans(past: History) -> list[Span]:
    """The session's conversations. The one that was taken up last comes first."""
    users: dict[str, list[Agent]] = {}
    for agent in past["agents"]:
        for path in agent["conversations"]:
            users[path] = [*users.pop(path, ()), agent]
    return [span_of(path, agents) for path, agents in reversed(users.items())]


def span_of(path: str, agents: Sequence[Agent]) -> Span:
    found = transcript_of(agents[-1], path)
    uses = sorted(use for agent in agents for use in _uses(agent, path))
    if found.reader.goes_on:  # A turn in the daemon outlives its agent, but the next is another's.
        for agent, later in zip(agents, [*agents[1:], None], strict=True):
            for place, use in enumerate(uses):
                if use.until == agent.get("ended"):
                    until = later["started"] if later else _next_turn_after(found, use.until)
                    uses[place] = use._replace(until=until)
    forked = found.reader.forked(found.path)
    return Span(found, [use._replace(since=max(use.since, forked)) for use in uses])


def _uses(agent: Agent, path: str) -> Iterator[Use]:
    ended = agent.get("ended", math.inf)
    edges = [agent["started"], *agent.get("lent", {}).get(path, ()), ended]
    is_left, rested = agent["conversations"][-1] != path, agent.get("rested", 0.0)
    for since, until in zip(edges[::2], edges[1::2], strict=False):
        runs, died = ended == math.inf, agent.get("dying", math.inf)
        yield Use(since, min(until, ended), runs, is_left, rested, died)


def _next_turn_after(found: Transcript, when: float) -> float:
    earliest = math.inf
    for record in found.reader.records(found.path):
        if (at := time_of(record)) <= when:
            break
        if any(event.kind == BEGIN for event in transcript.unmasked_events(found.reader, record)):
            earliest = math.nextafter(at, 0)
    return earliest


def transcript_of(agent: Agent, path: str) -> Transcript:
    return Transcript(profiles.named(agent["hints"]["profile"]).transcript, Path(unescaped(path)))


def exists(found: Transcript) -> bool:
    return any(found.version())


def _has_records(found: Transcript) -> bool:
    with suppress(OSError):  # Whoever reads it for its turns tells of that.
        return next(found.reader.records(found.path), None) is not None
    return True


def gaps(past: History, since: float = 0.0) -> Iterator[str]:
    """Why turns from `since` on may be missing, as sentences. Call `tying.complete` first."""
    for agent in (each for each in past["agents"] if each.get("ended", since) >= since):
        profile = profiles.named(agent["hints"]["profile"])
        if not profile.transcript:
            yield f"surrogate cannot read the transcripts of {profile.name}"
        elif not all(_has_records(transcript_of(agent, path)) for path in agent.get("lent", ())):
            yield "one of its transcripts has been deleted or emptied"
        elif agent.get("untied", -math.inf) >= since:
            yield "it got a message that is in no transcript to be found"
        elif not (agent["conversations"] or agent["hooked"]) and _may_have_had_one(agent):
            yield "its agent has no hook, and no conversation could be tied to it"


def _may_have_had_one(agent: Agent) -> bool:
    hints = agent["hints"]
    return conversation.has_any_transcript(profiles.named(hints["profile"]), hints, ())


def note_shown(seen: Observation, stored: SessionState) -> None:
    """Note a look at the session, with the conversation that it shows."""
    shown = conversation.on_show(seen, stored.get("message"))
    noting.note_look(seen, stored, str(shown.path) if shown else "")
    rested = _time_of_rest(seen, shown) if shown else None
    if not (rested or seen.status == Status.ENDED):
        return
    settings, origin = seen.session.settings, session_state.origin(seen.session, stored)
    with noting.or_warning(seen.session), history.editing(settings, origin) as past:
        for agent in past["agents"][-1:]:
            if shown and rested and agent["hints"]["pid"] == seen.program.pid:
                # Each look would otherwise change the history.
                if agent.get("rested", 0.0) < shown.version()[0] + CLOCK_SLACK:
                    agent["rested"] = rested
            elif seen.status == Status.ENDED and "named" not in agent:
                _add_parting(agent, seen, conversation.arguments_of(seen.session, stored))


def _time_of_rest(seen: Observation, shown: Transcript) -> float | None:
    """The present, if a turn with no recorded end is over. A later death does not cut that off."""
    turn = shown.last_turn() if seen.status == Status.IDLE else None
    if not turn or (turn.finished and not turn.awaits_report):
        return None
    now = time.time()  # The turn may have begun since the look, so this takes another.
    with suppress(Error):
        return now if state.observe(seen.session).status == Status.IDLE else None
    return None


def _add_parting(agent: Agent, seen: Observation, words: Sequence[str]) -> None:
    """Add the conversation that the agent's last words name. A shell's screen may show any."""
    _, profile = launched_agent.agent_in(words) or (0, None)
    is_its = profile and profile.name == agent["hints"]["profile"]
    if profile and profile.transcript and is_its and agent["key"] == seen.session.key:
        recent = candidates(agent, words, agent["started"])
        parted = conversation.named_at_parting(recent, seen.screen)
        noting.add_conversation(agent, str(parted.path) if parted else "")


def candidates(agent: Agent, words: Sequence[str], since: float) -> Iterator[Transcript]:
    """The transcripts that may be the agent's and have changed since then, the latest first."""
    hints = agent["hints"]
    dated = conversation.transcripts_of(profiles.named(hints["profile"]), hints, words)
    return (each for changed, each in dated if changed >= since - CLOCK_SLACK)
