"""What each call to another machine reported, against what arrived there and both logs."""

from collections import defaultdict
from dataclasses import dataclass, field

from soak.violations import Violation

ARRIVED = ("sent", "confirmed")


@dataclass
class Call:
    number: int
    name: str  # of its session
    options: tuple = ()
    size: int = 2  # in words
    steer: str = ""
    result: dict = field(default_factory=dict)
    status: int = 0
    started: float = 0.0
    ended: float = 0.0

    @property
    def tag(self):
        return f"m{self.number}"

    @property
    def text(self):
        words = " ".join(f"{self.tag}w{place}." for place in range(self.size))
        return f"{words} MOCK:SAY={self.tag}" if "--wait" in self.options else words + self.steer

    @property
    def delivery(self):
        return self.result.get("delivery", "none")


def judge(calls, received, near, far):
    """`received` has each session's bytes and its submitted lines. The others are the logs."""
    near, far = _by_work_id(near), _by_work_id(far)
    return [
        Violation(kind, f"{call.tag} to {call.name}: {str(call.result)[:400]}")
        for call in calls
        for kind in (
            *_troubles(call, received),
            *_queue_troubles(call, received, far[call.tag]),
            *_log_troubles(call, near[call.tag], far[call.tag]),
        )
    ]


def _by_work_id(records):
    found = defaultdict(list)
    for record in (record for record in records if record["decision"] != "result"):
        found[record["work_id"]].append(record)
    return found


def _troubles(call, received):
    typed = {name: stream.count(f"{call.tag}w0.") for name, (stream, _) in received.items()}
    stream, lines = received[call.name]
    if typed[call.name] > 1:
        yield "doubled"
    if sum(typed.values()) > typed[call.name]:
        yield "misdirected"
    if typed[call.name] and call.text not in stream:
        yield "in part"
    if call.delivery in ARRIVED and call.text not in lines:
        yield "lost"
    if call.delivery == "none" and typed[call.name]:
        yield "arrived"
    # `run` exits with its command's status, so each of its own failures has 125.
    if call.delivery == "unconfirmed" and call.status != (125 if call.name == "shell" else 5):
        yield "status"
    expected = {"reply": call.tag, "output": call.text}
    if call.result.get("ok") and any(call.result.get(k, v) != v for k, v in expected.items()):
        yield "wrong reply"
    if not call.result or call.result.get("error", {}).get("code") == "internal":
        yield "crashed"


def _queue_troubles(call, received, far):
    """A message that was queued over there must arrive, or be logged as undelivered."""
    if call.delivery != "queued" and not any(record["decision"] == "queued" for record in far):
        return
    stream, lines = received[call.name]
    given_up = next((record for record in far if record.get("undelivered")), None)
    if not given_up and call.text not in lines:
        yield "lost"
    if given_up and given_up["delivery"] == "none" and f"{call.tag}w0." in stream:
        yield "arrived"


def _log_troubles(call, near, far):
    """A log may not know how a call ended. What it does say must be true."""
    far_typed = any(record.get("delivery") in ARRIVED for record in far)
    told = near[-1].get("delivery") if near else "none"
    if {record["id"] for record in far} - {record["id"] for record in near}:
        yield "not in the near log"
    if (told == "none" and far_typed) or (told in ARRIVED and not far_typed):
        yield "logs disagree"
    if told == "queued":  # Only the far log goes on, and `--wait` reports what that one says.
        if not any(record["decision"] == "queued" for record in far):
            yield "logs disagree"
        if call.delivery in ARRIVED and not far_typed:
            yield "log and result disagree"
    elif (told in ARRIVED) != (call.delivery in ARRIVED):
        yield "log and result disagree"
