"""How each queued or keyed message ended: by what its agent received, against the log."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from soak.violations import Violation

NEVER_TYPED = ("expired", "refused", "cancelled")


@dataclass
class Note:
    """One message. Its tag is also its key and its work id."""

    number: int
    name: str  # of its session
    options: tuple = ("--queue",)
    size: int = 2  # in words
    steer: str = ""
    results: tuple = ()  # of each call that was not killed
    started: float = 0.0
    ended: float = 0.0

    @property
    def tag(self):
        return f"q{self.number}"

    @property
    def text(self):
        return " ".join(f"{self.tag}w{place}." for place in range(self.size)) + self.steer


def ending(records):
    """`records` are all that have the message's tag. A refusal that used no key may come first."""
    last = records[-1] if records else {"decision": "unlogged"}
    if last["decision"] == "deny":
        return last["reason"] if last["reason"] in NEVER_TYPED else "refused"
    if last["decision"] == "fail" and last["delivery"] == "none":
        return "refused"
    if last.get("reason") == "unread":
        return "unread"
    words = {"allow": "delivered", "attempt": "uncertain", "fail": "uncertain"}
    return words.get(last["decision"], last["decision"])


def judge(notes, received, records):
    """`received` has each session's bytes and its submitted messages."""
    logged, endings, found = defaultdict(list), Counter(), []
    for record in (record for record in records if record["action"] == "type"):
        logged[record["work_id"]].append(record)
    for note in notes:
        how = "refused" if _met_no_session(note, logged[note.tag]) else ending(logged[note.tag])
        endings[how] += 1
        troubles = _troubles(note, how, received, logged[note.tag])
        found += [Violation(kind, f"{note.tag}, logged as {how}") for kind in troubles]
    return endings, [*found, *_out_of_order(notes, received, records)]


def _met_no_session(note, records):
    """Without --queue, a call in the middle of a restart is told so, and that is not logged."""
    codes = {result.get("error", {}).get("code") for result in note.results}
    return not records and "--queue" not in note.options and codes == {"not-found"}


def _troubles(note, how, received, records):
    typed = {name: stream.count(f"{note.tag}w0.") for name, (stream, _) in received.items()}
    submitted = [text for text in received[note.name][1] if f"{note.tag}w" in text]
    if max(typed.values()) > 1 or len(submitted) > 1:
        yield "doubled"
    if any(count for name, count in typed.items() if name != note.name):
        yield "misdirected"
    if any(text != note.text for text in submitted):
        yield "damaged"
    if how == "delivered" and not submitted:
        yield "lost"
    if how in NEVER_TYPED and typed[note.name]:
        yield "arrived"
    if how not in ("delivered", "uncertain", "unread", *NEVER_TYPED):
        yield "unfinished"
    if any(r.get("delivery") == "confirmed" for r in note.results) and not submitted:
        yield "lost"
    ids = {record["id"] for record in records}
    if any(result.get("repeated") and result["id"] not in ids for result in note.results):
        yield "receipt"
    if any(result.get("error", {}).get("code") == "internal" for result in note.results):
        yield "crashed"


def _out_of_order(notes, received, records):
    """A message's place is that of its first record under the id with which it went."""
    went_as = {
        r["work_id"]: r["id"]
        for r in records
        if r["decision"] == "attempt" and r["action"] == "type"
    }
    places = {}
    for record in records:
        # A sender that was killed between the file and its record has left no place in the log.
        is_first = record["decision"] in ("queued", "attempt") and record["via"] != "queue"
        if is_first and went_as.get(record["work_id"]) == record["id"]:
            places.setdefault(record["work_id"], record["seq"])
    queued = {note.tag for note in notes if "--queue" in note.options} & places.keys()
    for name, (_, submitted) in received.items():
        tags = [
            tag for text in submitted for tag in re.findall(r"^(q\d+)w0", text) if tag in queued
        ]
        if tags != sorted(tags, key=places.get):
            yield Violation("out of order", f"{name} got {' '.join(tags)[:300]}")
