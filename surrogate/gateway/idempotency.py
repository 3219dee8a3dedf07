"""`--key`: a call that its caller repeats does nothing again.

The keys that callers gave with `--key`, each with the action that used it.

How far an action has got, and which session stands in its target's place by now.
"""

import hashlib
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NotRequired, Self, TypedDict, TypeVar

from surrogate import queue, store
from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.audit.timeline import folded
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts import naming
from surrogate.identity.rights import Actor
from surrogate.model.actions import Trait
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import BadInput, Error, Failed, TimedOut, command
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.session import Receipt
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import KnownSession, Memory, Watermark

VERSION = 1
KEPT_FOR = 24 * HOUR


R = TypeVar("R", bound=Receipt)

LONGEST_KEY = 200
SHORTEST_TIMEOUT = 10.0  # Even with no time to wait, a repeat lets the first call finish typing.


class KeyedCall(TypedDict):
    v: int
    id: str
    action: str
    digest: str  # It covers what the call asked for. With the key as salt, it tells nothing.
    named: str  # The caller wrote this for the session.
    session: KnownSession
    origin: str
    began: float
    audit_file: str
    delivery: NotRequired[str]  # It is missing if the caller was killed before it knew.
    mark: NotRequired[Watermark]


class SentKey(TypedDict):
    """A key that has left for another machine, which alone knows what came of it."""

    v: int
    id: str
    began: float


def note_sent(settings: Settings, path: Path, record_id: str) -> None:
    expire(settings)
    with store.locked(path):
        if not sent_before(path):
            store.write(path, SentKey(v=VERSION, id=record_id, began=time.time()))


def sent_before(path: Path) -> str | None:
    """The id of the first call that took this key to the other machine."""
    sent = store.read_if_whole(path, SentKey)
    return sent["id"] if sent and time.time() - sent["began"] <= KEPT_FOR else None


def file(settings: Settings, owners: Sequence[str], key: str) -> Path:
    """A restarted caller has a new id, and still finds the keys that it gave before."""
    files = [_folder(settings) / f"{digest(owner, key)}.json" for owner in owners]
    # A call that still waits for its turn has only the lock.
    awaited = (each for each in files if store.lock_of(each).exists())
    return next(filter(Path.exists, files), None) or next(awaited, files[0])


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def expire(settings: Settings) -> None:
    """Delete the keys that have expired, but none that a call is using again."""
    if not store.is_due_for_sweep(_folder(settings)):
        return
    for lock in _folder(settings).glob(".*.lock"):
        kept = lock.with_name(f"{lock.stem[1:]}.json")
        with suppress(OSError, Error), store.locked(kept, patience=0):
            if time.time() - (kept if kept.exists() else lock).stat().st_mtime > KEPT_FOR + HOUR:
                store.remove_locked(kept)


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "keys"


def logged_action(settings: Settings, record_id: str) -> LoggedAction | None:
    records = timeline.find(settings, record_id)
    return folded(records) if records else None


def delivery_so_far(settings: Settings, record_id: str) -> Delivery | None:
    """None if nothing is known. A courier logs before it removes, so the queue is asked first."""
    if queue.find(settings, record_id):
        return Delivery.QUEUED
    if not (action := logged_action(settings, record_id)):
        return None
    if action.decision in (audit.ATTEMPT, audit.QUEUED):
        return Delivery.UNCONFIRMED
    found = Delivery(action.delivery or Delivery.NONE)
    # An action that presses no keys has no delivery, and is done all the same.
    return Delivery.CONFIRMED if (action.decision, found) == (audit.ALLOW, "none") else found


def successor(origin: str, key: str, sessions: Sequence[Session]) -> Session | None:
    """The session with this key, or its restart. One that has only taken its name is neither."""
    recipe = launch_specs.load(sessions[0].settings, origin) if sessions else None
    latest = recipe["session"]["key"] if recipe else key
    return next((session for session in sessions if session.key == latest), None)


def keyed_call(settings: Settings, file: Path) -> KeyedCall | None:
    """The call that has used up this key, with its `delivery` as of now."""
    try:
        call = store.read(file, KeyedCall)
    except store.Damaged:
        message = f"{file} is damaged, so this may be a repeat; look, and then use another key"
        raise Failed("key-damaged", message, [command("audit")]) from None
    if call is None or time.time() - call["began"] > KEPT_FOR:
        return None
    noted = call.get("delivery")
    logged = delivery_so_far(_of_first_call(settings, call), call["id"])
    if noted is None:  # Its caller was killed. With no record, it has typed nothing.
        call["delivery"] = logged or Delivery.NONE
    elif noted == Delivery.QUEUED or logged == Delivery.REJECTED:
        call["delivery"] = logged or Delivery.UNCONFIRMED
    return None if call["delivery"] == Delivery.NONE else call


def _of_first_call(settings: Settings, call: KeyedCall) -> Settings:
    """The first call may have had another log."""
    file = store.unescaped(call["audit_file"])
    if file == str(settings.audit_file):
        return settings
    environment = {**settings.environment, "SURROGATE_AUDIT_FILE": file}
    return Settings(environment, settings.home, settings.folder)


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
            self._key, self._digest = key, digest(key, asked)
            self._file = file(context.settings, actor.owners, key)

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

        if not (call := keyed_call(self._settings, self._file)):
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

        self.call = KeyedCall(
            v=VERSION,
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
        expire(self._settings)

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
