"""Finds all the conversations that a session's agents have had, and for which time each was theirs.

A hook names each one. Without a hook, a conversation counts only by evidence: the agent's state
file or its last words name it, a look has found it on show, the agent was started with it, or it
holds the agent's first prompt or a message that the log has for that agent.

Any session can resume a conversation. So it is an agent's only while that runs, and not from a
message to another agent until the next one to this agent.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from surrogate import history
from surrogate.agents import profiles
from surrogate.agents.transcript_events import BEGIN, time_of
from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.detect import conversation, launched_agent, state, transcript
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import CLOCK_SLACK, Transcript
from surrogate.history import Agent, History, dying, noting
from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Status
from surrogate.store import escaped, launch_specs, session_state, unescaped
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Message, SessionState
from surrogate.system.json_io import Record

RECORDED_WITHIN = 60.0  # An agent that is in no turn records a message within so many seconds.

_CONVERSATION_ID = r"\w[\w-]{19,}"  # Any other word of a command is not worth a search.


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
    return [_span(path, agents) for path, agents in reversed(users.items())]


def _span(path: str, agents: Sequence[Agent]) -> Span:
    found = _transcript(agents[-1], path)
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


def _transcript(agent: Agent, path: str) -> Transcript:
    return Transcript(profiles.named(agent["hints"]["profile"]).transcript, Path(unescaped(path)))


def _exists(found: Transcript) -> bool:
    return any(found.version())


def _has_records(found: Transcript) -> bool:
    with suppress(OSError):  # Whoever reads it for its turns tells of that.
        return next(found.reader.records(found.path), None) is not None
    return True


def gaps(past: History, since: float = 0.0) -> Iterator[str]:
    """Why turns from `since` on may be missing, as sentences. Call `complete` before."""
    for agent in (each for each in past["agents"] if each.get("ended", since) >= since):
        profile = profiles.named(agent["hints"]["profile"])
        if not profile.transcript:
            yield f"surrogate cannot read the transcripts of {profile.name}"
        elif not all(_has_records(_transcript(agent, path)) for path in agent.get("lent", ())):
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
        recent = _candidates(agent, words, agent["started"])
        parted = conversation.named_at_parting(recent, seen.screen)
        noting.add_conversation(agent, str(parted.path) if parted else "")


class Held(NamedTuple):
    """A message in a transcript."""

    at: float
    id: str
    may_be_quoted: bool  # It stands inside another message.


class Messages:
    """The messages in the log and in transcripts. Histories that share this share its readings."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._since = settings, math.inf
        self._by_agent: dict[tuple[object, object], list[Record]] = {}
        self.read_at = time.time()
        self.by_id: dict[str | None, Record] = {}
        self.confirmed = set[str]()
        self._held: dict[Transcript, tuple[float, list[Held]]] = {}  # Each is from a time on.

    def to(self, agent: Agent, since: float = 0.0) -> list[Record]:
        """The records of each attempt to type to this agent from `since` on, the last first."""
        if agent["started"] < self._since:
            # The next history may be older, and this way few of them have the log read again.
            self._read(2 * agent["started"] - time.time())
        earliest = log.timestamp(max(since, agent["started"]))
        its = self._by_agent.get((agent["key"], agent["hints"]["pid"]), [])
        return [record for record in its if record["ts"] >= earliest]

    def held_by(self, found: Transcript, since: float, whole: bool) -> list[Held]:
        """At least the bookended messages from `since` on. `whole` reads on for other agents."""
        if found not in self._held or since < self._held[found][0]:
            since, held = min(since, self._since) if whole else since, []
            for at, said in found.messages(since, only_bookended=True):
                bookends = re.finditer(rf"{re.escape(text.OPENING)}\S+ id=(\w+)", said)
                held += [Held(at, each[1], each.start() > 0) for each in bookends]
            self._held[found] = since, held
        return self._held[found][1]

    def _read(self, since: float) -> None:
        self._since, self._by_agent, self.read_at = since, {}, time.time()
        for record in log.since(self._settings, since):
            decision = record.get("decision")
            if decision == audit.ATTEMPT and audit_log.is_message(record):
                agent = record.get("target_key"), record.get("agent_pid")
                self._by_agent.setdefault(agent, []).append(record)
                self.by_id[record["id"]] = record
            elif decision == audit.ALLOW and record.get("delivery") == Delivery.CONFIRMED:
                self.confirmed.add(record["id"])


def messages_to(settings: Settings, agent: Agent) -> list[Record]:
    """The log's records of each attempt to type a message to this agent, the last first."""
    return Messages(settings).to(agent)


def complete(settings: Settings, past: History, messages: Messages | None = None) -> None:
    """Add to a history that is being edited the conversations that can be tied to its agents."""
    for place, agent in enumerate(past["agents"]):
        if agent.get("searched", 0.0) >= agent.get("ended", math.inf):
            continue
        noting.take_in_named(agent)
        if not profiles.named(agent["hints"]["profile"]).transcript:
            continue
        if "ended" in agent or not _is_plain_to_hook(agent):
            messages = messages or Messages(settings)
            spec = launch_specs.load(settings, past["origin"])
            if spec and not ("searched" in agent and agent["conversations"]):
                _add_that_of_launch(settings, spec, past["agents"][: place + 1])
            _Search(agent, messages, spec).run()
        for path in agent["conversations"]:
            if _exists(_transcript(agent, path)):
                agent.setdefault("lent", {}).setdefault(path, [])
        for path in agent.get("lent", {}).keys() - {*agent["conversations"]}:
            del agent["lent"][path]
        if "ended" in agent and agent["conversations"]:
            span = _span(agent["conversations"][-1], [agent])
            dying.note(settings, past, agent, span.transcript, span.records())


def _is_plain_to_hook(agent: Agent) -> bool:
    """Whether the hook has named the agent's only conversation. A daemon's hook can miss one."""
    if "named" not in agent or len(agent["conversations"]) != 1:
        return False
    only = _transcript(agent, agent["conversations"][0])
    return not only.reader.goes_on and _exists(only)


def _candidates(agent: Agent, words: Sequence[str], since: float) -> Iterator[Transcript]:
    """The transcripts that may be the agent's and have changed since then, the latest first."""
    hints = agent["hints"]
    dated = conversation.transcripts_of(profiles.named(hints["profile"]), hints, words)
    return (each for changed, each in dated if changed >= since - CLOCK_SLACK)


def _add_that_of_launch(settings: Settings, spec: LaunchSpec, agents: Sequence[Agent]) -> None:
    """Give the last of these agents the conversation that its command chose, or began."""
    *earlier, agent = agents
    if agent["key"] != spec["session"]["key"] or any(a["key"] == agent["key"] for a in earlier):
        return  # Another command has started it.
    words, prompts = spec["argv"], launched_agent.prompts(spec["argv"])
    if "resumed" in spec:
        chosen, prompts = {spec["resumed"]}, []
    else:  # A fork goes on under another id.
        is_fork = any(re.fullmatch(r"-*fork\S*", word) for word in words)
        chosen = set() if is_fork else {word.rpartition("=")[2] for word in words[1:]}
    names = {word for word in chosen if re.fullmatch(_CONVERSATION_ID, word)}
    known = _candidates(agent, words, 0.0) if names else ()
    found = next((each for each in known if each.reader.id(each.path) in names), None)
    if prompts and not found:
        found = _prompted(settings, agent, spec, prompts)
    # A restart resumes only what it has tied to the agent before.
    for each in [*(earlier[-1:] if "resumed" in spec else ()), agent]:
        if found and (path := escaped(str(found.path))) not in each["conversations"]:
            each["conversations"].insert(0 if each is agent else len(each["conversations"]), path)


def _prompted(
    settings: Settings, agent: Agent, spec: LaunchSpec, prompts: Sequence[str]
) -> Transcript | None:
    """The conversation that begins with this prompt, unless it could be another session's."""
    wanted, found = {*map(text.squeezed, [*prompts, "".join(prompts)])}, []
    for each in _candidates(agent, spec["argv"], agent["started"]):
        at, said = each.first_message()
        found += [each] if at >= agent["started"] and text.squeezed(said) in wanted else []
    if len(found) != 1:
        return None
    # A twin may have begun its conversation, while this agent still asks about its folder.
    running = history.origins(settings, history.RUNNING)
    others = filter(None, (launch_specs.load(settings, origin) for origin in running))
    twins = (each for each in others if each["argv"] == spec["argv"] and "resumed" not in each)
    return None if any(each["session"]["key"] != agent["key"] for each in twins) else found[0]


class _Search:
    """One search for an agent's conversations. It goes on from where the last one stopped."""

    def __init__(self, agent: Agent, messages: Messages, spec: LaunchSpec | None) -> None:
        self._agent, self._messages, self._spec = agent, messages, spec
        self._since = agent.get("searched", agent["started"])
        logged = messages.to(agent, self._since)
        if _is_plain_to_hook(agent) and logged:  # Only what follows its last message is in doubt.
            logged, self._since = logged[:1], _sent(logged[0])
        found = (conversation.logged_message(each, agent["hints"]["pid"]) for each in logged)
        self._wanted = {each["id"]: each for each in found if each}
        self._has_news = "searched" not in agent or bool(logged)

    def run(self) -> None:
        agent, spec = self._agent, self._spec
        before = [*agent["conversations"]]
        current = self._add_current()
        for path in reversed(agent["conversations"]):
            self._read(_transcript(agent, path))
        if self._wanted:
            earliest = min(each["sent"] for each in self._wanted.values())
            for other in _candidates(agent, spec["argv"] if spec else (), earliest):
                if self._wanted and escaped(str(other.path)) not in agent["conversations"]:
                    self._read(other)
        if agent["conversations"] != before:
            times = {path: self._last_use(path, before[-1:]) for path in agent["conversations"]}
            agent["conversations"].sort(key=times.__getitem__)
            noting.add_conversation(agent, current)
        self._note_progress()

    def _add_current(self) -> str:
        """Add the conversation that the agent's state file names, and give its path."""
        hints = self._agent["hints"]
        current = transcript.format_named(profiles.named(hints["profile"]).transcript).current
        path = str(current(hints) or "") if current else ""
        noting.add_conversation(self._agent, path)
        return path

    def _read(self, found: Transcript) -> None:
        """Look in a transcript for the wanted messages, and for those that other agents got."""
        agent, path = self._agent, escaped(str(found.path))
        since = self._since if path in agent.get("lent", ()) else agent["started"]
        if _is_plain_to_hook(agent):
            since = self._since
        if found.version()[0] < since - CLOCK_SLACK:
            return
        held = [
            *self._messages.held_by(found, since, whole=since <= agent["started"]),
            *self._without_bookends(found, since),
        ]
        is_known = path in agent["conversations"]
        if is_known or any(each.id in self._wanted for each in held):
            since = max(since, found.reader.forked(found.path))
            held = [each for each in held if each.at >= since]
        its = [self._wanted.pop(each.id) for each in held if each.id in self._wanted]
        if its and not is_known:
            noting.add_conversation(agent, str(found.path))
        if path in agent["conversations"]:
            self._has_news = self._has_news or found.version()[0] > self._since
            self._note_loans(path, held)

    def _without_bookends(self, found: Transcript, since: float) -> Iterator[Held]:
        """The wanted messages in a transcript that a person sent. Only their words tell them."""
        plain = {each["digest"]: each for each in self._wanted.values() if "digest" in each}
        for at, said in found.messages(since, only_bookended=False) if plain else ():
            # An earlier message may have had the same words.
            if (message := plain.get(text.digest_of_words(said))) and at >= message["sent"]:
                yield Held(at, message["id"], False)

    def _note_loans(self, path: str, held: Sequence[Held]) -> None:
        """Note when the conversation changed hands, by whom each of its messages went to."""
        agent, marks = self._agent, list[tuple[float, bool]]()
        for each in held:
            if record := self._messages.by_id.get(each.id):
                is_own = record.get("agent_pid") == agent["hints"]["pid"]
                marks += [(_sent(record), is_own)] if is_own or not each.may_be_quoted else []
        if (named := agent.get("named")) and named["transcript"] == path:
            marks.append((named["at"], True))
        times = agent.get("lent", {}).get(path, [])
        for at, is_own in sorted(marks):
            is_lent = len(times) % 2 == 1
            if is_own == is_lent and at > (times[-1] if times else agent["started"]):
                times.append(at)
        if times:
            agent.setdefault("lent", {})[path] = times

    def _last_use(self, path: str, last: Sequence[str]) -> float:
        """When the agent last wrote to a conversation. It may have just begun an empty one."""
        span = _span(path, [self._agent])
        format = span.transcript.reader
        times = (time_of(r) for r in span.records() if transcript.unmasked_events(format, r))
        return next(times, math.inf if path in last else 0.0)

    def _note_progress(self) -> None:
        agent = self._agent
        searched = agent.get("ended") or self._messages.read_at - CLOCK_SLACK
        for message in self._wanted.values():
            sent = message["sent"]
            if "ended" not in agent and time.time() - sent < RECORDED_WITHIN:
                searched = min(searched, sent)
            elif self._has_begun_turn(message):
                agent["untied"] = max(sent, agent.get("untied", 0.0))
        if "ended" in agent or self._has_news:
            agent["searched"] = max(searched, agent["started"])

    def _has_begun_turn(self, message: Message) -> bool:
        """Whether a message must have begun a turn. One that came in mid-turn may be unread."""
        record = self._messages.by_id.get(message["id"])
        is_confirmed = message["id"] in self._messages.confirmed
        if not (record and is_confirmed) or str(record.get("detail")).startswith("/"):
            return False
        known = (_transcript(self._agent, path) for path in self._agent["conversations"])
        return not any(each.was_in_turn(message["sent"]) for each in known)


def _sent(record: Record) -> float:
    moment = audit_log.moment(record["ts"])
    return moment.timestamp() if moment else 0.0
