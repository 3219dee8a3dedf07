"""Dialogs in every part of the soak: how they are provoked, counted and judged."""

from collections import Counter
from dataclasses import dataclass, field

AGENT_FLAGS = ("--evidence", "--asks-in-turn")
# Claude Code's profile says that it keeps dialogs back while its box holds text. An agent whose
# dialog replaces its box would make that untrue, so it runs under a name with the generic profile.
MODAL_PROGRAM, MODAL_FLAGS = "aider", ("--style", "boxed", "--modal")
# This one's dialog replaces its box too, and only its hook lets a message join its turn.
INTERLOCKED_PROGRAM = "pi"
# The agents of the second and third part: each one's host, program and flags.
AGENTS = {
    f"{host}-{program}": (host, program, (*AGENT_FLAGS, *flags))
    for host in ("tmux", "zmx")
    for program, flags in (("claude", ()), (MODAL_PROGRAM, MODAL_FLAGS))
}
# Endings of a message that steer the fake agent's turn, each with its weight.
STEERS = {
    " MOCK:SLOW=1": 8,
    " MOCK:TOOL=marker": 3,
    " MOCK:SLOW=0.4 MOCK:TOOL=marker MOCK:THEN=another": 3,
    " MOCK:SLOW=0.8 MOCK:SWAP=marker": 4,
    " MOCK:SLOW=2 MOCK:RACE=marker": 12,
}


def steer(chance, share=0.3):
    """A random ending for a message to an agent. All but this share of them are empty."""
    return chance.choices([*STEERS], [*STEERS.values()])[0] if chance.random() < share else ""


def asks(steering):
    """Whether this ending of a message opens a dialog."""
    return "=marker" in steering


def declining(program):
    """The choice of `answer` that declines this program's dialog.

    For an agent without a profile of its own, surrogate trusts no label, so that takes Escape.
    """
    return "4" if program == "claude" else "cancel"


@dataclass
class Pressure:
    """How hard a soak pressed on the race between keys and dialogs. Each count is by host."""

    opened: Counter = field(default_factory=Counter)
    under_a_call: Counter = field(default_factory=Counter)
    at_a_key: Counter = field(default_factory=Counter)
    waited_for_turn: Counter = field(default_factory=Counter)
    waited_behind: Counter = field(default_factory=Counter)
    joined: Counter = field(default_factory=Counter)
    joined_at_a_call: Counter = field(default_factory=Counter)

    def count_dialogs(self, host, dialogs, calls):
        """Add one agent's `dialog` events. `calls` are those that brought it a message."""
        for dialog in dialogs:
            meanwhile = (call for call in calls if call.started < dialog["at"] < call.ended)
            self.opened[host] += 1
            self.at_a_key[host] += dialog["at_key"]
            # The call that began the turn does not count, since its Enter has already been read.
            self.under_a_call[host] += any(f"{c.tag}w" not in dialog["turn"] for c in meanwhile)

    def count_joins(self, host, joins):
        """Add one agent's `joined` events: it read an Enter in mid-turn, under a claim."""
        self.joined[host] += len(joins)
        self.joined_at_a_call[host] += sum(join["holds_call"] for join in joins)

    def count_wait(self, host, result):
        """Add what one message's sender was told."""
        self.waited_for_turn[host] += result.get("waits_for") == "turn"
        self.waited_behind[host] += result.get("waits_for") == "earlier"

    def __str__(self):
        return "\n".join(
            f"on {host}: {self.opened[host]} dialogs opened, {self.under_a_call[host]} of them "
            f"during another message's call and {self.at_a_key[host]} just as a key arrived; "
            f"{self.waited_for_turn[host]} messages waited for a turn, "
            f"and {self.waited_behind[host]} behind others" + self._joins(host)
            for host in sorted(self.opened | self.waited_for_turn)
        )

    def _joins(self, host):
        if host not in self.joined:
            return ""
        return (
            f"; {self.joined[host]} joined a turn under a claim, "
            f"{self.joined_at_a_call[host]} of them while the hook held a call back"
        )
