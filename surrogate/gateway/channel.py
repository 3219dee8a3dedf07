"""A session under its lock, for one allowed action. It is the only way that bytes get out."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from surrogate import hosts
from surrogate.gateway import guards
from surrogate.gateway.guards import unchanged
from surrogate.gateway.guards.call import TYPING, Call
from surrogate.model.errors import Changed, Ended, Error, NotSent, Refused
from surrogate.model.session import Expected, Permit, Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.observe import state
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.store.memory import Memory
from surrogate.system import polling

HALF_DRAWN_FOR = 0.25  # a look can catch a frame midway, so a refusal must last this long
FRESH_FOR = 0.02  # seconds; a host that cannot check as it writes repeats an older look
STILL_PATIENCE = 5.0  # for a screen to stand still from one look to its write


class Channel:
    def __init__(self, call: Call, permit: Permit) -> None:
        self.call, self.permit = call, permit
        self.seen = call.seen  # the latest look
        self.memory = call.memory.copy()
        self.delivery = Delivery.NONE
        self.echoed = False  # the screen has shown the text, so it is no secret
        self.written = b""  # what has gone out so far
        self._overwritten: dict[str, Any] = {}  # what `remember` has replaced

    def write(self, stroke: Stroke) -> None:
        """Send one stroke, if the guards allow it on a look that nothing slow comes after."""
        deadline = polling.Deadline(STILL_PATIENCE)
        while deadline.left():
            permit = self._last_look(stroke)
            before, self.delivery = self.delivery, Delivery.SENT
            try:
                hosts.of(permit.session).write(permit)
            except (NotSent, Ended) as failure:
                self.delivery = before
                if failure.code != Changed.CODE:
                    raise
            else:
                self.written += stroke.data
                return
        raise unchanged.changed(self.call, "kept changing between each look and its write")

    def took_back(self) -> None:
        """All that was written has been seen to be deleted again."""
        self.delivery, self.written = Delivery.NONE, b""

    def _last_look(self, stroke: Stroke) -> Permit:
        def allowed() -> Permit | None:
            with suppress(Refused):
                return guards.judge_again(self.call, self.now(), stroke)
            return None

        def confirm() -> None:
            if time.monotonic() - self.seen.screen.taken > FRESH_FOR and not allowed():
                raise Changed

        permit = polling.until(allowed, HALF_DRAWN_FOR)
        permit = permit or guards.judge_again(self.call, self.now(), stroke)
        seen = self.seen
        rows, any_program = unchanged.rows_relied_on(seen), unchanged.types_ahead(seen)
        return permit._replace(expects=Expected(seen.screen, rows, not any_program, confirm))

    def now(self) -> Call:
        """The call on a fresh look. The state is read first, so that the look comes last."""
        self.memory["paused"] = memory.load(self.seen.session).get("paused", False)
        return self.call._replace(seen=self.look(), memory=self.memory, written=self.written)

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

        return bool(polling.until(look, timeout))

    def remember(self, changes: Memory) -> None:
        self.memory.update(changes)
        # A full disk stops an action that has typed nothing, but must not cut one short.
        harmless = (OSError, Error) if self.delivery != Delivery.NONE else ()
        with suppress(*harmless), memory.editing(self.seen.session) as stored:
            self._overwritten = {key: stored.get(key, ...) for key in changes} | self._overwritten
            stored.update(changes)

    def forget(self) -> None:
        """Undo `remember`, for an action that came to nothing."""
        if not self._overwritten:
            return
        with suppress(OSError, Error), memory.editing(self.seen.session) as remembered:
            stored = cast(dict[str, Any], remembered)
            stored.update(self._overwritten)
            for key in [key for key, value in stored.items() if value is ...]:
                del stored[key]

    def fields(self) -> dict[str, Any]:
        typing = {"delivery": self.delivery} if self.call.action in TYPING else {}
        return {**self.seen.fields(), "id": self.call.id, **typing}
