"""What is sent. Every word names its message and its place, so any fragment can be traced."""

import random
import re
from dataclasses import dataclass

from soak import dialogs

WORD = re.compile(r"m(\d+)w(\d{4})")
DENIED = " MOCK:DENY"  # by the stand-in for DCG
DENIED_SHARE = 0.01
SMALLEST, LARGEST, LARGEST_COMMAND = 20, 20_000, 300
APPROVE, DECLINE = 1, 4
WAYS = ("cli", "client", "mcp")
DEAL = 5  # Each target gets this many messages a round, so that a short soak leaves none out.
SLOW_DEAL = 3  # An agent that takes one message a turn gets fewer, or its queue would only grow.
INTERLOCK_DEAL = 8  # Only two targets meet the interlock, and two kinds of fault need them.


@dataclass
class Call:
    """One run of surrogate."""

    number: int
    name: str  # of the session that it is addressed to
    route: str = "auto"
    way: str = "cli"  # one of WAYS
    started: float = 0.0
    ended: float = 0.0
    killed: bool = False  # its sender, by the soak
    exit: int | None = None
    result: dict | None = None  # the sender's JSON
    stderr: str = ""

    @property
    def error(self):
        return (self.result or {}).get("error", {}).get("code")

    @property
    def delivery(self):
        return self.result.get("delivery", "none") if self.result else None

    @property
    def outcome(self):
        if self.result is None:
            return "sender killed" if self.killed else "no result"
        return f"{self.delivery} ({self.error})" if self.error else self.delivery


@dataclass
class Message(Call):
    size: int = SMALLEST
    steer: str = ""

    @property
    def tag(self):
        """Given as the work id, so that the record of a killed sender can be found too."""
        return f"m{self.number}"

    @property
    def text(self):
        count = max(2, self.size // len(f"{self.tag}w0000 "))
        return " ".join(f"{self.tag}w{place:04}" for place in range(count)) + self.steer

    @property
    def arguments(self):
        return ("type", self.name, self.text)

    def __str__(self):
        return (
            f"{self.tag} [{len(self.text)} bytes, {self.way}, route {self.route}, {self.outcome}]"
        )


@dataclass
class Chore(Call):
    """A call of the janitor's."""

    arguments: tuple = ()
    answers: tuple | None = None  # the file that the dialog asks about, and the choice

    @property
    def tag(self):
        return f"c{self.number}"

    def __str__(self):
        return f"{self.tag} [{' '.join(self.arguments)}, {self.outcome}]"


def _deal(role):
    return INTERLOCK_DEAL if role.needs_interlock else SLOW_DEAL if role.waits_for_turns else DEAL


def planned(count, seed, roles, ways=WAYS):
    chance, deck, role, steer = random.Random(seed), [], None, ""
    cards = [each for each in roles for _ in range(_deal(each))]
    for number in range(count):
        deck = deck or chance.sample(cards, len(cards))
        # A message that opens a dialog has the next one at its heels, so that the two can meet.
        role = deck.pop(deck.index(role) if dialogs.asks(steer) and role in deck else -1)
        largest = LARGEST_COMMAND if role.is_shell else LARGEST
        size = round(SMALLEST * (largest / SMALLEST) ** chance.random())
        steer = ""
        if role.is_agent and not role.needs_interlock:  # The janitor steers that one's turns.
            steer = DENIED if chance.random() < DENIED_SHARE else dialogs.steer(chance)
        route, way = chance.choice(("auto", "bridge")), chance.choice(ways)
        yield Message(number, role.name, route, way, size=size, steer=steer)
