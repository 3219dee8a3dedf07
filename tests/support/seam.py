"""A fake host, observer and clock for the gate, so that its logic is tested with no terminal.

    seam = Seam(tmp_path)
    seam.before_write[2] = seam.open_dialog    # This happens between the last look and write 2.
    seam.type("hello")                         # The real gate, guards, state and log do the rest.

The session is an agent with a box. Time passes only by looks and sleeps, so timeouts are free.
"""

import os
from contextlib import contextmanager

from surrogate.agents import profiles
from surrogate.audit import log
from surrogate.detect.agent import TurnState
from surrogate.detect.dialog import Dialog
from surrogate.detect.foreground import Program
from surrogate.detect.input_box import Box
from surrogate.detect.observation import Observation
from surrogate.gateway import text_input
from surrogate.gateway.channel import Observer
from surrogate.gateway.gate import Gate, HostAccess
from surrogate.gateway.guards.call import Request
from surrogate.identity.caller import Place
from surrogate.identity.rights import Actor
from surrogate.model import keys
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.errors import Changed
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.system.terminal import Terminal

RULE = "─" * 80
LOOK_TAKES = 0.01


class FakeClock:
    def __init__(self):
        self._now = 0.0

    def monotonic(self):
        return self._now

    def sleep(self, seconds):
        self._now += seconds


class FakeTurns:
    def state(self, seen, memory):
        return TurnState.OVER if seen.status == Status.IDLE else TurnState.UNDER_WAY

    without_hook = state


class Seam:
    """One fake session. Set its attributes to change what the next look shows."""

    def __init__(self, home, **variables):
        self.settings = Settings({"PATH": "/nonexistent", **variables}, home, str(home))
        self.context = Context(Caller(Via.API, os.getpid(), str(home)), self.settings)
        self.actor = Actor(Place(), "script", Via.API, "outside", ())
        self.session = Session(self.settings, "tmux", "agent", "%0", "key", alias="agent")
        self.clock = FakeClock()
        self.profile = profiles.named(profiles.GENERIC)

        self.pid, self.status, self.box, self.dialog = os.getpid(), Status.IDLE, "", None
        self.ignores_enters = 0  # So many Enters leave the box as it is.

        # By the number of a look or a write, from 1: a function to call then, which may raise.
        self.before_look, self.before_write, self.after_write = {}, {}, {}
        self.looks, self.permits = 0, []
        self.received, self.submitted = [], []  # These are the writes, and the messages.
        self.is_locked = False

    def gate(self, action=Action.TYPE, text="", **request):
        return Gate(
            self.context,
            Request(action, "agent", text, **request),
            [self.session],
            actor=self.actor,
            host=HostAccess(self._lock, self.write),
            observer=Observer(self._look, FakeTurns),
            clock=self.clock,
        )

    def type(self, text, **request):
        """Deliver a text as `type` does, but with no queue and no key."""
        with self.gate(Action.TYPE, text, **request) as gate:
            gate.wait_until_ready()
            text_input.deliver(gate.authorize(text_input.strokes(gate.call)))
            return gate.finish()

    def open_dialog(self):
        self.dialog, self.status = Dialog("Allow this?", id="d1"), Status.AWAITING_APPROVAL

    def records(self):
        return [*log.newest_first(self.settings)][::-1]

    def logged(self):
        return [(record["decision"], record.get("delivery")) for record in self.records()]

    def write(self, permit):
        """Write as tmux does: only if the rows that the permit names have not changed."""
        permit.use(Trait.PRESSES_KEYS)
        assert self.is_locked
        self.permits.append(permit)
        self._happen(self.before_write, len(self.permits))
        expected, now = permit.expects, self._screen()
        if any(now.rows[y] != expected.screen.rows[y] for y in expected.rows):
            raise Changed
        self.received.append(permit.stroke.data)
        self._take(permit.stroke)
        self._happen(self.after_write, len(self.permits))

    def _take(self, stroke):
        if stroke.data != keys.ENTER:
            self.box = "" if keys.only_empty_box(stroke.data) else self.box + stroke.data.decode()
        elif self.ignores_enters:
            self.ignores_enters -= 1
        else:
            self.submitted.append(self.box)
            self.box = ""

    @contextmanager
    def _lock(self, session):
        assert not self.is_locked
        self.is_locked = True
        try:
            yield ()
        finally:
            self.is_locked = False

    def _look(self, session):
        self.looks += 1
        self.clock.sleep(LOOK_TAKES)
        self._happen(self.before_look, self.looks)
        return Observation(
            session,
            self._screen(),
            Terminal(echo=False),
            Program(self.pid, "agent", profile=self.profile),
            Kind.AGENT,
            self.status,
            profile=self.profile,
            box=None if self.dialog else Box(self.box, 0, 2),
            dialog=self.dialog,
        )

    def _screen(self):
        screen = Screen([RULE, self.dialog.text if self.dialog else f"> {self.box}", RULE], (2, 1))
        screen.taken = self.clock.monotonic()
        return screen

    def _happen(self, events, number):
        if event := events.get(number):
            event()


def raising(error):
    """An event that fails with this."""

    def event():
        raise error

    return event
