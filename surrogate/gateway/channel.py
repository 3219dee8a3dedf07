"""The channel: the only way to write to a session, once an action is allowed and logged."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, cast

from surrogate.detect import hooked
from surrogate.detect.agent import TurnObserver, TurnState
from surrogate.detect.observation import Observation
from surrogate.gateway import guards
from surrogate.gateway.delivery import Progress, Step
from surrogate.gateway.guards import last_look
from surrogate.gateway.guards.call import Call
from surrogate.gateway.interlock import Interlock
from surrogate.gateway.key_notes import KeyNotes
from surrogate.history import noting
from surrogate.model.actions import Trait
from surrogate.model.errors import Changed, Error, NotSent, Refused
from surrogate.model.results.session import Receipt
from surrogate.model.session import Permit, Session, Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import session_state
from surrogate.store.session_state import HALF_DRAWN_FOR, SessionState
from surrogate.system import diagnostics, polling

FRESH_FOR = 0.02  # A host that cannot check as it writes repeats a look older than this.
REDRAWS_WITHIN = 0.06  # An agent shows what a key did within this time, as a rule.
STILL_TIMEOUT = 5.0  # A screen gets this long to stand still from a look to its write.


class Observer(NamedTuple):
    """How the gate sees a session: by single looks, and by a series of them for an agent's turn."""

    look: Callable[[Session], Observation]
    turns: Callable[[], TurnObserver]


class Channel:
    """Writes to the session, looks at it, and keeps its state. Only `Gate.authorize` makes one."""

    def __init__(
        self,
        call: Call,
        progress: Progress,
        write: Callable[[Permit], None],
        observer: Observer,
        clock: polling.Clock,
    ) -> None:
        self.call, self.progress, self.clock = call, progress, clock
        self.opened = time.time()
        self.seen = call.seen  # This is always the latest look.
        self.state = call.state.copy()
        self.echoed = False  # The screen has shown the text, so it is no secret.
        self.written = b""
        self.warnings = list(call.settings.typing.warnings)
        self._write, self._observer, self._turns = write, observer, observer.turns()
        self._overwritten: dict[str, Any] = {}  # `remember` has replaced these values.
        self._gave_permit = False
        self.interlock, self.key_notes = Interlock(), KeyNotes(call)

    @property
    def delivery(self) -> Delivery:
        return self.progress.delivery

    def write(self, stroke: Stroke) -> None:
        """Look at the session again and, if the guards allow it, send one stroke at once.

        It is tried again only if the host wrote nothing because the screen had changed.
        """
        if not self.written:
            noting.note_program(self.call.seen, self.call.state)
        deadline = polling.Deadline(STILL_TIMEOUT, self.clock)
        while deadline.left():
            permit = self._last_look(stroke)
            self.interlock.note_write()
            if not self.written:
                self.key_notes.leave()
            try:
                with self.progress.writing():
                    self._write(permit)
            except NotSent as failure:
                if not self.written:
                    self.key_notes.withdraw()
                if failure.code != Changed.CODE:
                    raise
            else:
                self.written += stroke.data
                return
        raise last_look.changed(self.call, "kept changing between each look and its write")

    def _last_look(self, stroke: Stroke) -> Permit:
        """Look again, and get the permit for this stroke from the guards."""

        def allowed() -> Permit | None:
            try:
                return guards.permit(self.now(), stroke, confirm)
            except Refused as refusal:
                diagnostics.debug("last look: refuses with %s", refusal.code)
                return None

        def confirm() -> None:
            if self.clock.monotonic() - self.seen.screen.taken > FRESH_FOR and not allowed():
                raise Changed

        # A refusal must outlast a half-drawn frame.
        permit = polling.until(allowed, HALF_DRAWN_FOR, clock=self.clock)
        permit = permit or guards.permit(self.now(), stroke, confirm)
        diagnostics.debug("last look: permits one write")
        return permit

    def permit(self) -> Permit:
        """The one permit of an action that presses no keys. Use it at once."""
        if self._gave_permit:
            raise Refused("no-permit", f"`{self.call.action}` has already had its one permit")
        self._gave_permit = True
        depends_on_program = self.call.action.has(Trait.SIGNALS, Trait.KILLS, Trait.APPROVES)
        return guards.permit_without_keys(self.now() if depends_on_program else self.call)

    def took_back(self) -> None:
        """Note that all that was written has been seen to be deleted again."""
        self.progress.step(Step.TAKE_BACK)
        self.written = b""

    def now(self) -> Call:
        """The call on a fresh look. The state is read first, so that the look comes last."""
        call = self.call
        paused = self.state["paused"] = session_state.load(self.seen.session).get("paused", False)
        # Until the first byte, this action's own notes describe text that is not there yet.
        stored: SessionState = self.state if self.written else {**call.state, "paused": paused}
        now = call._replace(seen=self.look(), judged=call.seen, state=stored, written=self.written)
        # The records were read under this lock. Only a submit or a sign of work outdates them.
        has_entered = self.state.get("entered", 0.0) != call.state.get("entered", 0.0)
        is_still_over = now.turn == TurnState.OVER and now.seen.status == Status.IDLE
        if not last_look.needs_turn_state(now):
            return now
        is_known = is_still_over and not has_entered
        turn = now.turn if is_known else self._turns.without_hook(now.seen, self.state)
        if turn == TurnState.OVER:
            turn = TurnState.UNCLEAR if self.interlock.comes_too_late(now.seen) else turn
        elif now.seen.profile and now.seen.profile.holds_dialogs:
            if not self.written:  # From the paste on, its box holds its dialogs back.
                self.interlock.announce(now.seen)
        elif self.interlock.holds(now.seen):
            turn = TurnState.UNCLEAR if hooked.may_open_menu(stored) else TurnState.HELD
        return now._replace(turn=turn)

    def look(self) -> Observation:
        self.seen = self._observer.look(self.seen.session)
        return self.seen

    def until(self, holds: Callable[[Observation], object], timeout: float) -> bool:
        """Look until this holds. False if time ran out, or the session ended, first."""

        def look() -> bool | None:
            seen = self.look()
            return True if holds(seen) else False if seen.status == Status.ENDED else None

        eager_for = REDRAWS_WITHIN if self.seen.profile else 0.0
        return bool(polling.until(look, timeout, eager_for=eager_for, clock=self.clock))

    def has_lost_agent(self) -> bool:
        """Whether the agent has left. A half-drawn frame can hide one, so that does not count."""
        seen = self.seen
        return seen.program.pid != self.call.seen.program.pid or seen.kind == Kind.SHELL

    def remember(self, changes: SessionState) -> None:
        """Store these changes in the session's state."""
        self.state.update(changes)
        # A full disk stops an action that has typed nothing, but must not cut one short.
        harmless = (OSError, Error) if self.delivery != Delivery.NONE else ()
        with suppress(*harmless), session_state.editing(self.seen.session) as stored:
            self._overwritten = {key: stored.get(key, ...) for key in changes} | self._overwritten
            stored.update(changes)

    def forget(self) -> None:
        """Undo `remember`, for an action that came to nothing."""
        if not self._overwritten:
            return
        with suppress(OSError, Error), session_state.editing(self.seen.session) as remembered:
            stored = cast(dict[str, Any], remembered)
            stored.update(self._overwritten)
            for key in [key for key, value in stored.items() if value is ...]:
                del stored[key]

    def receipt(self) -> Receipt:
        """The receipt as of now. `Gate.finish` gives the final one."""
        receipt = Receipt(**self.seen.fields(), id=self.call.id, warnings=self.warnings)
        presses_keys = self.call.action.has(Trait.PRESSES_KEYS)
        return receipt._replace(delivery=self.delivery) if presses_keys else receipt
