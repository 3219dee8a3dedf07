"""`--key`: a call that its caller repeats does nothing again."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from surrogate import store
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts import naming
from surrogate.identity.rights import Actor
from surrogate.model.actions import Trait
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, TimedOut, command
from surrogate.model.results.session import Receipt
from surrogate.model.session import Session
from surrogate.model.states import Delivery
from surrogate.store import session_state
from surrogate.store.session_state import Memory

if TYPE_CHECKING:
    from surrogate.store.call_keys import KeyedCall

R = TypeVar("R", bound=Receipt)

LONGEST_KEY = 200
SHORTEST_TIMEOUT = 10.0  # Even with no time to wait, a repeat lets the first call finish typing.


class Key:
    """It is locked inside the block, so of two calls that race, one acts and one finds it done.

    With no key, or in a dry run, it does nothing.
    """

    call: "KeyedCall"

    def __init__(
        self,
        context: Context,
        key: str | None,
        actor: Actor,
        request: Request,
        asked: object,
        timeout: float,
    ) -> None:
        """`asked` is all that must be the same in a repeat, beside the verb and the session."""
        self._settings, self._request = context.settings, request
        self._file: Path | None = None
        self._patience = max(timeout, SHORTEST_TIMEOUT)
        self._held, self._is_ours = ExitStack(), False
        if key is not None and not (isinstance(key, str) and 0 < len(key.strip()) <= LONGEST_KEY):
            raise BadInput(f"--key is a text of 1 to {LONGEST_KEY} characters")
        if key is not None and not request.dry_run:
            from surrogate.store import call_keys

            self._key, self._digest = key, call_keys.digest(key, asked)
            self._file = call_keys.file(context.settings, actor.owners, key)

    def __enter__(self) -> Self:
        try:
            if self._file:
                self._held.enter_context(store.locked(self._file, self._patience))
        except TimedOut:
            message = f"another call with the key {self._key!r} is still under way; ask again later"
            raise TimedOut("busy", message, [command("audit")]) from None
        return self

    def is_used(self, sessions: Sequence[Session]) -> bool:
        """Whether an earlier call has done this. If so, that is `call`, and the lock is freed."""
        if not self._file:
            return False
        from surrogate.verbs import earlier

        if not (call := earlier.keyed_call(self._settings, self._file)):
            return False
        self.call = call
        if differs := self._difference(sessions):
            message = f"the key {self._key!r} was used for another {differs} (id={call['id']})"
            raise BadInput(message, "key-reused")
        self._held.close()
        return True

    def use(self, call: Call) -> None:
        """Call it before the gate opens. If the caller is killed, the log tells how far it got."""
        if not self._file:
            return
        from surrogate.store import call_keys

        self.call = call_keys.KeyedCall(
            v=call_keys.VERSION,
            id=call.id,
            action=call.action,
            digest=self._digest,
            named=store.escaped(call.request.target),
            session=session_state.reference(call.seen.session),
            origin=call.origin,
            began=time.time(),
            audit_file=store.escaped(str(call.settings.audit_file)),
        )
        store.write(self._file, self.call, synced=True)
        self._is_ours = True
        call_keys.expire(self._settings)

    def settle(self, receipt: R, remembered: Memory, started: Session | None = None) -> R:
        if self._is_ours and "mark" in remembered:
            self.call["mark"] = remembered["mark"]
        if self._is_ours and started:
            self.call["session"] = session_state.reference(started)
        self._note(receipt.delivery if self._presses_keys else Delivery.CONFIRMED)
        return receipt._replace(repeated=False) if self._file else receipt

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._held:
            if not isinstance(error, Error):
                return
            # A host that hangs, or a caller that is interrupted, may still start the session.
            may_start = not self._presses_keys and error.code in ("unresponsive", "interrupted")
            self._note(Delivery.UNCONFIRMED if may_start and error.id else error.delivery)

    @property
    def _presses_keys(self) -> bool:
        return self._request.action.has(Trait.PRESSES_KEYS)

    def _note(self, delivery: Delivery) -> None:
        if self._file and self._is_ours:
            with suppress(OSError):  # The log has it too.
                store.write(self._file, {**self.call, "delivery": delivery})

    def _difference(self, sessions: Sequence[Session]) -> str | None:
        call, named = self.call, self._request.target
        if call["action"] != self._request.action:
            return "verb"
        if call["digest"] != self._digest:
            return "text" if self._presses_keys else "command or session"
        if not self._presses_keys:
            return None
        found = naming.fitting(named, sessions)
        if not found:
            gone = session_state.as_session(self._settings, call["session"])
            is_same = store.escaped(named) == call["named"] or naming.fitting(named, [gone])
            return None if is_same else "session"
        origins = [session_state.origin(session, session_state.load(session)) for session in found]
        return None if origins == [call["origin"]] else "session"
