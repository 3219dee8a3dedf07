"""Finds all the conversations that a session's agents have had, and for which time each was theirs.

A hook names each one. Without a hook, a conversation counts if a look has found it on show, or if
it holds a message that the log has for that agent.
"""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.transcript_events import time_of
from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.detect import conversation
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript
from surrogate.history import Agent, History, noting
from surrogate.model.results import audit_log
from surrogate.model.settings import Settings
from surrogate.store import launch_specs, unescaped
from surrogate.store.session_state import SessionState
from surrogate.system.json_io import Record


class Span(NamedTuple):
    """A conversation, for the time in which it was the session's. It may be older, and go on."""

    transcript: Transcript
    since: float
    until: float  # This is infinite while it is in use.
    restarts: Sequence[float]  # A later process of the agent took it up at each of these times.
    is_open: bool  # Its last agent still runs, and has taken up no other.

    def records(self) -> Iterator[Record]:
        """Its records, last first. Those from before `since` are left to the reader to stop at."""
        found = self.transcript.reader.records(self.transcript.path)
        if self.until == math.inf:
            return found
        return (record for record in found if not self.until < time_of(record) < math.inf)


def spans(past: History) -> list[Span]:
    """The session's conversations. The one that was taken up last comes first."""
    users: dict[str, list[Agent]] = {}
    for agent in past["agents"]:
        for path in agent["conversations"]:
            users[path] = [*users.pop(path, ()), agent]
    return [_span(path, agents) for path, agents in reversed(users.items())]


def _span(path: str, agents: Sequence[Agent]) -> Span:
    first, last = agents[0], agents[-1]
    transcript = Transcript(
        profiles.named(last["hints"]["profile"]).transcript, Path(unescaped(path))
    )
    is_open = "ended" not in last and last["conversations"][-1] == path
    restarts = [agent["started"] for agent in agents[1:]]
    return Span(transcript, first["started"], last.get("ended", math.inf), restarts, is_open)


def note_shown(seen: Observation, stored: SessionState) -> None:
    """Note a look at the session, with the conversation that it shows."""
    shown = conversation.on_show(seen, stored.get("message"))
    noting.note_look(seen, stored, str(shown.path) if shown else "")


def complete(settings: Settings, past: History) -> None:
    """Add to a history that is being edited the conversations that hold its agents' messages."""
    spec = launch_specs.load(settings, past["origin"])
    arguments = spec["argv"] if spec else ()
    for agent in past["agents"]:
        profile, hints = profiles.named(agent["hints"]["profile"]), agent["hints"]
        if not profile.transcript or agent.get("searched", 0.0) >= agent.get("ended", math.inf):
            continue
        for record in reversed([*messages_to(settings, agent, agent.get("searched", 0.0))]):
            message = conversation.logged_message(record, hints["pid"])
            found = conversation.holding_after_exit(profile, hints, message, arguments)
            if found and str(found.path) not in map(unescaped, agent["conversations"]):
                noting.add_conversation(agent, str(found.path))
        if "ended" in agent:
            agent["searched"] = time.time()


def messages_to(settings: Settings, agent: Agent, since: float = 0.0) -> Iterator[Record]:
    """The log's records of each attempt to type a message to this agent, the last first."""
    its = agent["key"], agent["hints"]["pid"], audit.ATTEMPT
    for record in log.since(settings, max(since, agent["started"])):
        is_its = (record.get("target_key"), record.get("agent_pid"), record.get("decision")) == its
        if is_its and audit_log.is_message(record):
            yield record
