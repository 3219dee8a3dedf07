"""What is sent. Every word names its message and its place, so any fragment can be traced."""

import random
import re
from dataclasses import dataclass

WORD = re.compile(r"m(\d+)w(\d{4})")
DENIED = " MOCK:DENY"  # by the stand-in for DCG
STEERS = (" MOCK:SLOW=1", " MOCK:TOOL=marker")  # keeps an agent busy; opens a dialog at once
SMALLEST, LARGEST, LARGEST_COMMAND = 20, 20_000, 300
APPROVE, DECLINE = 1, 4
WAYS = ("cli", "client", "mcp")
DEAL = 5  # Each target gets this many messages a round, so that a short soak leaves none out.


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


def planned(count, seed, roles, ways=WAYS):
    chance, deck = random.Random(seed), []
    for number in range(count):
        deck = deck or chance.sample(roles * DEAL, len(roles) * DEAL)
        role = deck.pop()
        largest = LARGEST_COMMAND if role.is_shell else LARGEST
        size = round(SMALLEST * (largest / SMALLEST) ** chance.random())
        steer = chance.choices(("", *STEERS, DENIED), (79, 17, 3, 1))[0] if role.is_agent else ""
        route, way = chance.choice(("auto", "bridge")), chance.choice(ways)
        yield Message(number, role.name, route, way, size=size, steer=steer)
