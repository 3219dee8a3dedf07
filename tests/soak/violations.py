"""Broken promises, and the checks that the parts of the soak share."""

import contextlib
import time
from typing import NamedTuple

from support.world import eventually

LOOK_INTERVAL = 0.5  # seconds; without a gap, the janitor would keep the couriers from the lock
STUCK_AFTER = 60  # seconds in which no queue gets shorter


class Violation(NamedTuple):
    kind: str
    detail: str


def unmeant_answers(name, answers, meant=()):
    """A violation for each `approve` or `decline` event of an agent that nobody chose.

    `meant` has the dialog and the choice of each `answer` that pressed a key.
    """
    for answer in answers:
        if (answer["dialog"], answer["choice"]) not in meant:
            kind = "approved" if answer["event"] == "approve" else "declined"
            yield Violation(kind, f"{answer['dialog']} in {name} got choice {answer['choice']}")


def undrained_queues(world, clear_way):
    """Let the queues run empty, and give a violation for each message or courier that stays.

    `clear_way` answers the dialogs of the session that it is given, and clears its box.
    """

    def waiting():
        messages = world.ok("queue")["messages"]
        for name in {message["session"] for message in messages}:
            clear_way(name)
        time.sleep(LOOK_INTERVAL)
        return len(messages)

    with contextlib.suppress(AssertionError):
        while count := waiting():
            eventually(lambda: waiting() < count, STUCK_AFTER)
        eventually(lambda: not world.couriers())
    for first in world.ok("queue")["messages"]:
        if first["waits_for"] != "earlier":
            shown = world.surrogate("read", "-n", "6", first["session"]).out
            yield Violation("stuck", f"{first['session']}: {first['reason']}: {shown!r}")
    for courier in world.couriers():
        yield Violation("left over", str(courier))
