"""The verdict: what targets received, against what senders reported and the log recorded."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from soak.dialogs import STEERS
from soak.messages import DENIED, WORD
from soak.violations import Violation, unmeant_answers

READS_WITHIN = 2.0  # seconds; a target killed later than this after `sent` must have the message
ENTERS_TO_AN_AGENT, ARROWS_TO_DECLINE = 4, 3
REFUSED = 4  # the exit status

# A message as it travels. It may break off anywhere in its words.
_TYPED = re.compile(
    r"(\x1b\[200~\[SURROGATE from=\S+ id=\w+\] )?(m\d+w\d{4} ?)+(m\d*(w\d{0,3})?(?![\dw]))?"
    + f"({'|'.join(re.escape(steer.strip()) for steer in STEERS)})?"
    + r"( ?\[/SURROGATE\]\x1b\[201~)?"
)
_KEYS = {
    "Enter": r"[\r\n]",
    "arrow": r"\x1b[\[O][AB]",
    # In a box of several rows, `clear` also deletes forward. Its last Delete is for vim mode.
    "clear": r"\x05(?:\x0b\x1b\[3~)*(?:\x15\x7f)+(?:\x0b\x1b\[3~)*\x1b\[3~",
    "C-u": r"\x15",
    "end of paste": r"\x1b\[201~",
    "Escape": r"\x1b(?!\[)",
}
_TAKEN_BACK = re.compile(rf"\x1b\[200~[^\x1b]*?(m\d+)w[^\x1b]*\x1b\[201~\r*{_KEYS['clear']}")
_BARE_MESSAGE = re.compile(r"(?<!\x1b\[200~)\[SURROGATE from=")
_BOOKENDED = re.compile(r"\[SURROGATE from=\S+ id=(\w+)\] (.*) \[/SURROGATE\]")


@dataclass
class Received:
    """By one incarnation of a session."""

    name: str
    pid: int
    is_agent: bool
    stream: str  # every byte
    submitted: list  # an agent's messages, a recorder's lines, or the lines that a shell ran
    harm: list = field(default_factory=list)
    killed: float | None = None
    answers: list = field(default_factory=list)  # an agent's log of keys that closed a dialog
    dialogs: list = field(default_factory=list)  # and of the dialogs that it opened
    joins: list | None = None  # and of the Enters under a claim, if it needs the interlock
    lines_killed: int = 0  # by a person
    is_shell: bool = False  # its stream has only what it ran, and what its programs read
    early_exits: int = 0

    def __str__(self):
        return f"{self.name} (pid {self.pid})"

    def is_named_by(self, record):
        return record["session"] == self.name and record["target_key"].endswith(f"-{self.pid}")


def _taken_back(records):
    """How often each message was attempted, and then queued with nothing of it left typed."""
    counts, last = Counter(), {}
    for record in records:
        tag, decision = record["work_id"], record["decision"]
        counts[tag] += (last.get(tag), decision) == ("attempt", "queued")
        last[tag] = decision
    return counts


class Judge:
    def __init__(self, messages, targets, records, chores=(), disk_full=()):
        """`disk_full` has the times when no record fitted into the log."""
        self.messages = {message.number: message for message in messages}
        self.attempts = [record for record in records if record["decision"] == "attempt"]
        self.attempt_of = {r["work_id"]: r for r in self.attempts if r["action"] == "type"}
        tags = {message.tag for message in messages}
        # A courier's `submit` or `clear` has its message's work id, and does not end that message.
        own = [r for r in records if r["action"] == "type" or r["work_id"] not in tags]
        self.ending_of = {r["work_id"]: r for r in own if r["decision"] != "attempt"}
        self.last_of = {record["work_id"]: record for record in own}
        self.reached = defaultdict(list)  # by message: the targets that got any word of it
        self.whole = Counter()  # by message: how often it was submitted intact
        self.violations = []
        self.died_unread = 0
        self._taken_back = _taken_back(own)
        for target in targets:
            target = replace(target, stream=_TAKEN_BACK.sub(self._if_on_record, target.stream))
            self._words(target)
            self._submissions(target)
            self._keys(target)
            for event in target.harm:
                self._flag("harm", f"{event} in {target}")
            self._answers(target, chores)
            self._order(target, own)
        for message in messages:
            self._destination(message)
            self._claim(message, targets)
        for call in (*messages, *chores):
            self._ending(call, disk_full)

    def _flag(self, kind, detail):
        self.violations.append(Violation(kind, detail))

    def _if_on_record(self, deleted):
        """Drop a paste with the keys that deleted it, if the log says that it was taken back."""
        self._taken_back[deleted[1]] -= 1
        return "" if self._taken_back[deleted[1]] >= 0 else deleted[0]

    def _answers(self, target, chores):
        meant = {c.answers for c in chores if c.name == target.name and c.delivery != "none"}
        self.violations += unmeant_answers(target, target.answers, meant)

    def _order(self, target, records):
        """Messages reach an agent in the order in which they were first queued or attempted."""
        places = {}
        for record in records:
            if record["decision"] in ("queued", "attempt") and record.get("via") != "queue":
                places.setdefault(record["work_id"], len(places))
        tags = [f"m{word[1]}" for text in target.submitted if (word := WORD.search(text))]
        for first, second in pairwise(tag for tag in tags if tag in places):
            if target.is_agent and places[first] > places[second]:
                self._flag("out of order", f"{target} got {first} before {second}")

    def _words(self, target):
        words = [(int(number), place) for number, place in WORD.findall(target.stream)]
        doubled = {number for (number, _), count in Counter(words).items() if count > 1}
        runs = Counter(number for number, _ in groupby(number for number, _ in words))
        for number, count in runs.items():
            if number not in self.messages:
                self._flag("mixed", f"{target} got words of m{number}, which nobody sent")
                continue
            self.reached[number].append(target)
            if number in doubled:
                self._flag("doubled", f"{self.messages[number]} was typed twice in {target}")
            elif count > 1:
                self._flag("mixed", f"{self.messages[number]} is interleaved in {target}")

    def _submissions(self, target):
        for text in target.submitted:
            bookend = _BOOKENDED.fullmatch(text)
            body = bookend[2] if bookend else text
            numbers = dict.fromkeys(int(number) for number, _ in WORD.findall(text))
            parts = [self.messages[number] for number in numbers if number in self.messages]
            said = " + ".join(map(str, parts)) or repr(text[:60])
            if len(parts) > 1:
                self._flag("mixed", f"{target} got as one: {said}")
            elif not parts or body != parts[0].text or bool(bookend) != target.is_agent:
                kind = "ran" if target.is_shell else "damaged"
                self._flag(kind, f"{target} got {len(body)} bytes as {said}")
            else:
                self.whole[parts[0].number] += 1
                if bookend and bookend[1] != self.attempt_of.get(parts[0].tag, {}).get("id"):
                    self._flag("unrecorded", f"the bookend of {said} is not its record's")

    def _keys(self, target):
        """All that is not a message must be a key that an attempt on record accounts for."""
        tried = Counter(record["action"] for record in self.attempts if target.is_named_by(record))
        submits = tried["type"] + tried["submit"]  # A courier submits what was cut short.
        enters = submits * (ENTERS_TO_AN_AGENT if target.is_agent else 1) + tried["answer"]
        arrows = tried["answer"] * ARROWS_TO_DECLINE
        allowed = {"Enter": enters, "arrow": arrows, "clear": tried["clear"], "C-u": tried["send"]}
        allowed["end of paste"] = tried["clear"]
        allowed["Escape"] = tried["answer"]
        allowed["C-u"] += target.lines_killed
        if bare := _BARE_MESSAGE.findall(target.stream):
            self._flag("unbracketed", f"{target} got {len(bare)} messages as bare keys")
        rest = _TYPED.sub("", target.stream)
        for key, pattern in _KEYS.items():
            rest, count = re.subn(pattern, "", rest)
            if count > allowed[key]:
                self._flag("unrecorded", f"{target} got {key} {count} times, not {allowed[key]}")
        if rest:
            self._flag("unrecorded", f"{target} got stray bytes: {rest[:80]!r}")

    def _destination(self, message):
        said, attempt = str(message), self.attempt_of.get(message.tag)
        if self.whole[message.number] > 1:
            self._flag("doubled", f"{said} was submitted {self.whole[message.number]} times")
        for target in self.reached[message.number]:
            if message.steer == DENIED:
                self._flag("denied", f"{said} reached {target}, though DCG denies it")
            if not attempt:
                self._flag("unrecorded", f"{said} reached {target} with no attempt on record")
            elif target.name != message.name or not target.is_named_by(attempt):
                self._flag("misdirected", f"{said} for {attempt['target_key']} reached {target}")

    def _claim(self, message, targets):
        said, attempt = str(message), self.attempt_of.get(message.tag)
        ending = self.ending_of.get(message.tag)
        logged = ending.get("delivery", "none") if ending else None
        # A killed sender reported nothing, but the log may have spoken for it.
        claim = message.delivery or logged
        if claim == "queued":
            claim = logged = self._fate_in_queue(message)
        if logged and logged != claim:
            self._flag("log", f"{said} is on record as {logged}")
        if claim == "none" and self.reached[message.number]:
            self._flag("arrived", f"{said} reached {self.reached[message.number][0]}")
        has_receipt = message.result and attempt and self.reached[message.number]
        if has_receipt and message.result.get("id") != attempt["id"]:
            self._flag("receipt", f"{said} arrived, but its id is {message.result.get('id')}")
        if claim in ("sent", "confirmed") and not self.whole[message.number]:
            meant = [target for target in targets if attempt and target.is_named_by(attempt)]
            killed = meant[0].killed if meant else None
            if (
                claim == "sent"
                and killed
                and message.started < killed < message.ended + READS_WITHIN
            ):
                self.died_unread += 1
            else:
                self._flag("lost", f"{said} is not whole in {message.name}")

    def _fate_in_queue(self, message):
        """The delivery that the log gives a queued message in the end, if it gives one.

        The message must have arrived, or have been reported as undelivered.
        """
        last = self.last_of.get(message.tag, {})
        if last.get("decision") == "allow" or last.get("undelivered"):
            return last["delivery"]
        # On a full disk, a courier can deliver a message and fail to log its end.
        if not (last.get("decision") == "attempt" and self.whole[message.number]):
            self._flag("lost", f"{message} was not delivered, and not reported as undelivered")
        return None

    def _ending(self, call, disk_full):
        if not (call.result or call.killed) or call.error == "internal":
            self._flag("crashed", f"{call}, exit {call.exit}: {call.stderr[-300:]}")
        if call.exit != REFUSED and call.error != "busy":
            return
        ending = self.ending_of.get(call.tag)
        if not ending and any(
            call.started < end and start < call.ended for start, end in disk_full
        ):
            return
        if not ending or (ending["decision"], ending["reason"]) != ("deny", call.error):
            found = f"{ending['decision']} ({ending['reason']})" if ending else "nothing"
            self._flag("refusal", f"{call} is on record as {found}")
