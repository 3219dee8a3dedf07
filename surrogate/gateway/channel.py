"""A session under its lock, for one action that is allowed and logged. Permits come from here."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from surrogate import hosts
from surrogate.detect import state
from surrogate.detect.between_turns import TurnObserver, TurnState
from surrogate.detect.observation import Observation
from surrogate.gateway import guards
from surrogate.gateway.guards import last_look
from surrogate.gateway.guards.call import Call
from surrogate.model.actions import Trait
from surrogate.model.errors import Changed, Ended, Error, NotSent, Refused
from surrogate.model.results.session import Receipt
from surrogate.model.session import Expected, Permit, Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import session_state
from surrogate.store.session_state import HALF_DRAWN_FOR, Memory
from surrogate.system import diagnostics, polling

FRESH_FOR = 0.02  # A host that cannot check as it writes repeats a look older than this.
REDRAWS_WITHIN = 0.06  # An agent shows what a key did within this time, as a rule.
STILL_TIMEOUT = 5.0  # A screen gets this long to stand still from a look to its write.


class Channel:
    def __init__(self, call: Call) -> None:
        self.call = call
        self._turns = TurnObserver()
        self.opened = time.time()
        self.seen = call.seen  # This is always the latest look.
        self.memory = call.memory.copy()
        self.delivery = Delivery.NONE
        self.echoed = False  # The screen has shown the text, so it is no secret.
        self.written = b""
        self.warnings = list(call.settings.typing.warnings)
        self._overwritten: dict[str, Any] = {}  # `remember` has replaced these values.
        self._gave_permit = False

    def write(self, stroke: Stroke) -> None:
        """Send one stroke, if the guards allow it on a look that nothing slow comes after."""
        deadline = polling.Deadline(STILL_TIMEOUT)
        while deadline.left():
            permit = self._last_look(stroke)
            before, self.delivery = self.delivery, Delivery.SENT
            try:
                hosts.write(permit)
            except (NotSent, Ended) as failure:
                self.delivery = before
                if failure.code != Changed.CODE:
                    raise
            else:
                self.written += stroke.data
                return
        raise last_look.changed(self.call, "kept changing between each look and its write")

    def permit(self) -> Permit:
        """For an action that presses no keys: leave to make its one change, at once."""
        if self._gave_permit:
            raise Refused("no-permit", f"`{self.call.action}` has already had its one permit")
        self._gave_permit, now = True, self.call
        if now.action.has(Trait.SIGNALS, Trait.KILLS):  # These depend on what runs there now.
            latest = self.now()
            now = latest._replace(memory={**now.memory, "paused": latest.memory["paused"]})
        return guards.permit(self.call, now)

    def took_back(self) -> None:
        """All that was written has been seen to be deleted again."""
        self.delivery, self.written = Delivery.NONE, b""

    def _last_look(self, stroke: Stroke) -> Permit:
        def allowed() -> Permit | None:
            try:
                return guards.permit(self.call, self.now(), stroke)
            except Refused as refusal:
                diagnostics.debug("last look: refuses with %s", refusal.code)
                return None

        def confirm() -> None:
            if time.monotonic() - self.seen.screen.taken > FRESH_FOR and not allowed():
                raise Changed

        # A refusal must outlast a half-drawn frame.
        permit = polling.until(allowed, HALF_DRAWN_FOR)
        permit = permit or guards.permit(self.call, self.now(), stroke)
        seen = self.seen
        rows, any_program = last_look.rows_relied_on(seen), last_look.types_ahead(seen)
        if self.call.action.has(Trait.BY_HAND) and not self.call.action.has(Trait.GIVES_SECRET):
            any_program = not seen.profile  # Ctrl-C must reach a loop that keeps changing programs.
        permit.expects = Expected(seen.screen, rows, not any_program, confirm)
        diagnostics.debug("last look: permits one write")
        return permit

    def now(self) -> Call:
        """The call on a fresh look. The state is read first, so that the look comes last."""
        self.memory["paused"] = session_state.load(self.seen.session).get("paused", False)
        now = self.call._replace(seen=self.look(), memory=self.memory, written=self.written)
        # The records were read under this lock. Only a submit or a sign of work outdates them.
        has_entered = self.memory.get("entered", 0.0) != self.call.memory.get("entered", 0.0)
        is_still_over = now.turn == TurnState.OVER and now.seen.status == Status.IDLE
        if not last_look.needs_turn_state(now) or (is_still_over and not has_entered):
            return now
        return now._replace(turn=self._turns.state(now.seen, self.memory))

    def has_lost_agent(self) -> bool:
        """An agent known only by its screen seems gone in a half-drawn frame; a shell does not."""
        seen = self.seen
        return seen.program.pid != self.call.seen.program.pid or seen.kind == Kind.SHELL

    def look(self) -> Observation:
        self.seen = state.observe(self.seen.session)
        return self.seen

    def until(self, holds: Callable[[Observation], object], timeout: float) -> bool:
        """Look until this holds. False if time ran out, or the session ended, first."""

        def look() -> bool | None:
            seen = self.look()
            return True if holds(seen) else False if seen.status == Status.ENDED else None

        eager_for = REDRAWS_WITHIN if self.seen.profile else 0.0
        return bool(polling.until(look, timeout, eager_for=eager_for))

    def remember(self, changes: Memory) -> None:
        self.memory.update(changes)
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
        """Ask for it after the gate has closed, since closing can add a warning."""
        receipt = Receipt(**self.seen.fields(), id=self.call.id, warnings=self.warnings)
        presses_keys = self.call.action.has(Trait.PRESSES_KEYS)
        return receipt._replace(delivery=self.delivery) if presses_keys else receipt
