"""Ties transcripts to a session's agents, where no hook has named them.

A conversation counts only by evidence: the agent's state file or its last words name it, a look has
found it on show, the agent was started with it, or it holds the agent's first prompt or a message
that the log has for that agent.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from surrogate import history
from surrogate.agents import profiles
from surrogate.agents.transcript_events import time_of
from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.detect import conversation, launched_agent, transcript
from surrogate.detect.transcript import CLOCK_SLACK, Transcript
from surrogate.history import Agent, History, conversations, dying, noting
from surrogate.model import text
from surrogate.model.results import audit_log
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.store import escaped, launch_specs
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Message
from surrogate.system.json_io import Record

RECORDED_WITHIN = 60.0  # An agent that is in no turn records a message within so many seconds.

_CONVERSATION_ID = r"\w[\w-]{19,}"  # Any other word of a command is not worth a search.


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
            if conversations.exists(conversations.transcript_of(agent, path)):
                agent.setdefault("lent", {}).setdefault(path, [])
        for path in agent.get("lent", {}).keys() - {*agent["conversations"]}:
            del agent["lent"][path]
        if "ended" in agent and agent["conversations"]:
            span = conversations.span_of(agent["conversations"][-1], [agent])
            dying.note(settings, past, agent, span.transcript, span.records())


def _is_plain_to_hook(agent: Agent) -> bool:
    """Whether the hook has named the agent's only conversation. A daemon's hook can miss one."""
    if "named" not in agent or len(agent["conversations"]) != 1:
        return False
    only = conversations.transcript_of(agent, agent["conversations"][0])
    return not only.reader.goes_on and conversations.exists(only)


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
    # An agent that resumes may make a second file under the same id, so a known one comes first.
    had = (conversations.transcript_of(a, path) for a in earlier for path in a["conversations"])
    known = chain(had, conversations.candidates(agent, words, 0.0)) if names else ()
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
    for each in conversations.candidates(agent, spec["argv"], agent["started"]):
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
            logged, self._since = logged[:1], audit_log.seconds(logged[0]["ts"])
        found = (conversation.logged_message(each, agent["hints"]["pid"]) for each in logged)
        self._wanted = {each["id"]: each for each in found if each}
        self._has_news = "searched" not in agent or bool(logged)

    def run(self) -> None:
        agent, spec = self._agent, self._spec
        before = [*agent["conversations"]]
        current = self._add_current()
        for path in reversed(agent["conversations"]):
            self._read(conversations.transcript_of(agent, path))
        if self._wanted:
            earliest = min(each["sent"] for each in self._wanted.values())
            for other in conversations.candidates(agent, spec["argv"] if spec else (), earliest):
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
                marks += (
                    [(audit_log.seconds(record["ts"]), is_own)]
                    if is_own or not each.may_be_quoted
                    else []
                )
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
        span = conversations.span_of(path, [self._agent])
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
        known = (
            conversations.transcript_of(self._agent, path) for path in self._agent["conversations"]
        )
        return not any(each.was_in_turn(message["sent"]) for each in known)
