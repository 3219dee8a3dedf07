"""`--key`: a call that its caller repeats does nothing again.

Each key is a file that names the action which used it. delivery.py says how far that action got.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NotRequired, Self, TypedDict, TypeVar

from surrogate import store
from surrogate.gateway import delivery
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts import naming
from surrogate.identity.rights import Actor
from surrogate.model.actions import Trait
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import BadInput, Error, Failed, TimedOut, Unconfirmed, command
from surrogate.model.results.session import Attempt, Receipt
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.store import session_state
from surrogate.store.session_state import KnownSession, SessionState, Watermark

KEPT_FOR = 24 * HOUR
LONGEST_KEY = 200
SHORTEST_TIMEOUT = 10.0  # Even with no time to wait, a repeat lets the first call finish typing.

R = TypeVar("R", bound=Receipt)


class SentKey(TypedDict):
    """A key that has left for another machine, which alone knows what came of it."""

    id: str
    began: float


class KeyedCall(SentKey):
    """The call on this machine that has used a key."""

    action: str
    digest: str  # It covers what the call asked for. With the key as salt, it tells nothing.
    named: str  # The caller wrote this for the session.
    session: KnownSession
    origin: str
    audit_file: str
    key_digest: NotRequired[str]  # It covers the key alone. The file's name covers the caller too.
    delivery: NotRequired[str]  # It is missing if the caller was killed before it knew.
    mark: NotRequired[Watermark]


class BroadcastKey(SentKey):
    """A key that a broadcast has used. Each member has a key of its own, which says what it got.

    Its `id` is empty, since only the members' calls are logged.
    """

    digest: str
    key_digest: str


def _is_live(call: SentKey) -> bool:
    return time.time() - call["began"] <= KEPT_FOR


_KEYS = store.RecordKind(
    "keys", KeyedCall, lifetime=KEPT_FOR + HOUR, sweeps_every=HOUR, is_live=_is_live
)
_SENT_KEYS = store.RecordKind("keys", SentKey, is_live=_is_live)  # `_KEYS` sweeps these too.
_BROADCAST_KEYS = store.RecordKind("keys", BroadcastKey, is_live=_is_live)  # And these.


class Key:
    """A caller's key, locked from `with` until `settle`, so of two calls that race only one acts.

    With no key, or in a dry run, it does nothing.
    """

    call: KeyedCall

    def __init__(
        self,
        context: Context,
        key: str | None,
        actor: Actor,
        request: Request,
        asked: object,
        timeout: float,
    ) -> None:
        """Check the key. `asked` is what a repeat must share, beside the verb and the session."""
        self._settings, self._request = context.settings, request
        self._file: Path | None = None
        self._timeout = max(timeout, SHORTEST_TIMEOUT)
        self._held = ExitStack()
        self._is_ours = self._is_settled = self._is_repeat = False
        _check(key)
        if key is not None and not request.dry_run:
            self._key, self._digest = key, _digest(key, asked)
            self._file = key_file(context.settings, actor.owners, key)
            if _BROADCAST_KEYS.read_if_whole(_broadcast_file(context.settings, actor.owners, key)):
                raise BadInput(f"the key {key!r} was used for a broadcast", "key-reused")

    def __enter__(self) -> Self:
        try:
            if self._file:
                self._held.enter_context(_KEYS.locked(self._file, self._timeout))
        except TimedOut:
            message = f"another call with the key {self._key!r} is still under way; ask again later"
            raise self._in_doubt(TimedOut("busy", message, [command("audit")])) from None
        return self

    def is_used(self, sessions: Sequence[Session], find_queued: delivery.FindQueued) -> bool:
        """Whether an earlier call has done this. If so, that is `call`, and the lock is freed."""
        if not self._file:
            return False
        try:
            call = _KEYS.read(self._file)
        except store.Damaged:
            advice = "so this may be a repeat; look, and then use another key"
            message = f"{self._file} is damaged, {advice}"
            raise self._in_doubt(Failed("key-damaged", message, [command("audit")])) from None
        if call is None:
            return False
        logged = delivery.so_far(settings_of(self._settings, call), call["id"], find_queued)
        self.call = {**call, "delivery": delivery.of_key(call.get("delivery"), logged)}
        if self.call["delivery"] == Delivery.NONE:
            return False
        if differs := self._difference(sessions):
            message = f"the key {self._key!r} was used for another {differs} (id={call['id']})"
            raise BadInput(message, "key-reused")
        self._is_repeat = True
        self._held.close()
        return True

    def use(self, call: Call) -> None:
        """Tie the key to this call, before `Gate.authorize`. The log then tells how far it got."""
        if not self._file:
            return
        self.call = KeyedCall(
            id=call.id,
            action=call.action,
            digest=self._digest,
            named=store.escaped(call.request.target),
            session=session_state.reference(call.seen.session),
            origin=call.origin,
            began=time.time(),
            audit_file=store.escaped(str(call.settings.audit_file)),
            key_digest=_digest(self._key),
        )
        _KEYS.write(self._file, self.call, synced=True)
        self._is_ours = True
        _KEYS.sweep(self._settings)

    def settle(self, receipt: R, stored: SessionState, started: Session | None = None) -> R:
        """Note the call's outcome and free the lock. `started` is the session from `new`."""
        if self._is_ours and "mark" in stored:
            self.call["mark"] = stored["mark"]
        if self._is_ours and started:
            self.call["session"] = session_state.reference(started)
        self._note(receipt)
        self._is_settled = True
        self._held.close()
        return receipt._replace(repeated=False) if self._file else receipt

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._held:
            if isinstance(error, Error) and self._is_repeat and self._presses_keys and not error.id:
                so_far = Delivery(self.call["delivery"])
                error._known = Attempt(id=self.call["id"], delivery=so_far, repeated=True)
            elif isinstance(error, Error) and not self._is_settled:
                self._note(error)
            elif isinstance(error, Error) and self._is_ours:
                error._known = error._known._replace(repeated=False)

    @property
    def _presses_keys(self) -> bool:
        return self._request.action.has(Trait.PRESSES_KEYS)

    def _in_doubt(self, error: Error) -> Error:
        """The error of a call that cannot tell what the key's first call has typed."""
        if self._presses_keys:
            error._known = Attempt(delivery=delivery.IN_DOUBT)
        return error

    def _note(self, outcome: Receipt | Error) -> None:
        if self._file and self._is_ours:
            noted = delivery.for_key(outcome, self._presses_keys)
            with suppress(OSError):  # The log has it too.
                _KEYS.write(self._file, {**self.call, "delivery": noted})

    def _difference(self, sessions: Sequence[Session]) -> str | None:
        """What this call asks for that the key's first call did not, if anything."""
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


def _check(key: object) -> None:
    if key is not None and not (isinstance(key, str) and 0 < len(key.strip()) <= LONGEST_KEY):
        raise BadInput(f"--key is a text of 1 to {LONGEST_KEY} characters")


def use_for_broadcast(
    settings: Settings, owners: Sequence[str], key: str, asked: object
) -> tuple[Path, bool]:
    """Tie the key to a broadcast of `asked`. Gives its file, and whether this is a repeat."""
    _check(key)
    single = _KEYS.read_if_whole(key_file(settings, owners, key))
    if single and single.get("delivery") != Delivery.NONE:
        raise BadInput(f"the key {key!r} was used for one session", "key-reused")
    file, digest = _broadcast_file(settings, owners, key), _digest(key, asked)
    with _BROADCAST_KEYS.locked(file):
        if not (first := _BROADCAST_KEYS.read_if_whole(file)):
            used = BroadcastKey(id="", began=time.time(), digest=digest, key_digest=_digest(key))
            _BROADCAST_KEYS.write(file, used)
        elif first["digest"] != digest:
            raise BadInput(f"the key {key!r} was used for another text", "key-reused")
    return file, first is not None


def _broadcast_file(settings: Settings, owners: Sequence[str], key: str) -> Path:
    return key_file(settings, [f"{owner} by tag" for owner in owners], key)


def of_member(key: str, origin: str) -> str:
    """A broadcast's key for one member. A restart keeps the origin, and so the key."""
    return _digest(key, origin)


@contextmanager
def in_doubt_if_used(settings: Settings, key: str | None) -> Iterator[None]:
    """Make a failure in this block `unconfirmed` if an earlier call has used the key.

    Who is calling may not be known yet, so the keys of all callers count.
    """
    try:
        yield
    except Error as error:
        if key is None or error._stop or not _was_used_by_anyone(settings, key):
            raise
        raise as_unconfirmed(error, Attempt()) from error


def as_unconfirmed(error: Error, known: Attempt, first_id: str = "") -> Error:
    """The error of a repeat that has failed, while its key's first call may have arrived."""
    first = f"an earlier call (id={first_id})" if first_id else "an earlier call"
    message = f"{error.message}; {first} may have done it, so repeat it only with this key"
    look = command("audit", "show", first_id) if first_id else command("audit")
    failure = Unconfirmed("unconfirmed", message, [look, *error.next])
    failure._known = known._replace(delivery=delivery.IN_DOUBT)
    return failure


def _was_used_by_anyone(settings: Settings, key: str) -> bool:
    calls = _KEYS.read_all(settings).values()
    acted = (call for call in calls if call.get("delivery") != Delivery.NONE)
    sent = (each for each in _BROADCAST_KEYS.read_all(settings).values() if not each["id"])
    return _digest(key) in (call.get("key_digest") for call in (*acted, *sent))


def key_file(settings: Settings, owners: Sequence[str], key: str) -> Path:
    """The file of a caller's key. A restarted caller has a new id, and still finds its keys."""
    files = [_KEYS.file(settings, _digest(owner, key)) for owner in owners]
    # A call that still waits for its turn has only the lock.
    awaited = (each for each in files if _KEYS.lock_of(each).exists())
    return next(filter(Path.exists, files), None) or next(awaited, files[0])


def settings_of(settings: Settings, call: KeyedCall) -> Settings:
    """These settings, but with the log of the call that used the key, which may be another."""
    log = store.unescaped(call["audit_file"])
    if log == str(settings.audit_file):
        return settings
    environment = {**settings.environment, "SURROGATE_AUDIT_FILE": log}
    return Settings(environment, settings.home, settings.folder)


def note_sent(settings: Settings, path: Path, record_id: str) -> None:
    """Note that the key with this file is leaving for another machine."""
    _KEYS.sweep(settings)
    with _SENT_KEYS.locked(path):
        if not sent_before(path):
            _SENT_KEYS.write(path, SentKey(id=record_id, began=time.time()))


def sent_before(path: Path) -> str | None:
    """The id of the first call that took this key to the other machine."""
    sent = _SENT_KEYS.read_if_whole(path)
    return sent["id"] if sent else None


def _digest(*parts: object) -> str:
    import hashlib  # It loads OpenSSL, and most calls have no key.

    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
