"""The caller of a wait, and the two things that end a wait early for its sake.

With `--or-message`, a message to the caller's own session ends the wait, and each message ends at
most one. A wait that would deadlock is ended too: see deadlock.py.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from surrogate import queue
from surrogate.detect import state
from surrogate.identity import rights
from surrogate.identity.rights import Actor
from surrogate.journal import redaction_backlog
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Waiting, command
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.store import session_state
from surrogate.system import diagnostics, polling
from surrogate.waiting import heard

T = TypeVar("T")

SHORTEST_DEADLOCK = 1.0  # A wait with a shorter timeout holds nobody up.
LISTEN_INTERVAL = 0.1
EARLY_ENDS = ("message-waiting", "mutual-wait")


class _Woken(Exception):
    """Ends a wait early. It is no Error, so that nothing on its way takes it for a failure."""

    def __init__(self, code: str, message: str, next_command: str, message_id: str = "") -> None:
        self.code, self.message = code, message
        self.next_command, self.message_id = next_command, message_id


class Waiter:
    """Runs the waits of one call, which share one timeout.

    Each wait passes `between_looks` to `polling.until`. So a wait that is over at its first look
    costs nothing here.
    """

    def __init__(
        self,
        context: Context,
        sessions: Sequence[Session],
        timeout: float,
        listens: bool = False,
        actor: Actor | None = None,
    ) -> None:
        self.context, self.timeout = context, timeout
        self._sessions, self.listens, self._actor = sessions, listens, actor
        self._began, self._deadline = time.time(), polling.Deadline(timeout)
        self._listener: Listener | None = None
        self._to_register: tuple[Sequence[Session], bool] | None = None
        self._registration: Path | None = None

    def wait(
        self,
        awaited: Sequence[Session],
        wait: Callable[[float], T],
        may_yield: bool = True,
        is_for_end: bool = True,
    ) -> T | Outcome:
        """Call `wait` with the seconds that are left, and turn an early end into a result.

        A deadlock ends this wait only if it `may_yield`. If it `is_for_end` of what the sessions
        do, an early end suggests the `wait` that takes it up again.
        """
        left = self._deadline.left()
        timeout = round(left, 1) if self.timeout - left > SHORTEST_DEADLOCK else self.timeout
        try:
            with redaction_backlog.kept_exact(awaited), self._waiting_for(awaited, may_yield):
                found = wait(timeout)
        except _Woken as woken:
            result = Outcome(**state.observe(awaited[0]).fields())
            if woken.message_id:
                result = result._replace(message_id=woken.message_id)
            again = [self._wait_command(awaited)] if is_for_end else []
            return result._failed(
                Exit.WAITING, woken.code, woken.message, woken.next_command, *again
            )
        for session in awaited:
            if isinstance(found, Outcome) and session.alias == found.alias:
                self.note_heard(session, found, time.time())
        return found

    def note_heard(self, session: Session, result: Outcome, at: float) -> None:
        """Note that the caller gets this result, found `at` that time, so it is not told again."""
        heard.note(session, result, at, self._who)

    @contextmanager
    def waiting_to_type(self, target: Session) -> Iterator[None]:
        """Surround a wait for the moment to type. An early end raises, with nothing typed."""
        try:
            with self._waiting_for([target], may_yield=True):
                yield
        except _Woken as woken:
            message = f"{woken.message}; nothing was typed, and --queue would leave it waiting"
            next_commands = [woken.next_command, command("help", "type")]
            raise Waiting(woken.code, message, next_commands) from None

    def between_looks(self) -> None:
        """End the wait if a message has come. The first time, also check for a deadlock."""
        with polling.cancelled_by(None):  # These pass over an Error, and would lose a cancel.
            # A remote caller listens itself.
            if self.listens and not self.context.caller.incoming:
                self._listen()
            if self._to_register:
                (awaited, may_yield), self._to_register = self._to_register, None
                self._register(awaited, may_yield)

    @contextmanager
    def _waiting_for(self, awaited: Sequence[Session], may_yield: bool) -> Iterator[None]:
        self._to_register = awaited, may_yield
        try:
            yield
        finally:
            if self._registration:
                self._registration.unlink(missing_ok=True)
            self._to_register = self._registration = None

    def _who(self) -> Actor:
        self._actor = self._actor or rights.actor(self.context, self._sessions)
        return self._actor

    def _listen(self) -> None:
        self._listener = self._listener or Listener(self._who(), self._began)
        if arrival := self._listener.arrival():
            show = command("audit", "show", arrival.id)
            raise _Woken("message-waiting", arrival.advice, show, arrival.id)

    def _register(self, awaited: Sequence[Session], may_yield: bool) -> None:
        if self.timeout < SHORTEST_DEADLOCK or not self._who().session_key:
            return
        from surrogate.waiting import deadlock

        self._registration, cycle = deadlock.register(
            self.context,
            self._who(),
            awaited,
            self._sessions,
            listens=self.listens,
            may_yield=may_yield,
            has_message_since=has_message_since,
        )
        if cycle:
            titles = {session.alias: session.title for session in self._sessions}
            chain = ", which waits for ".join([*(titles.get(each, each) for each in cycle), "you"])
            message = f"you would wait for {chain}; end your turn, so that it gets your reply"
            raise _Woken("mutual-wait", message, command("read", cycle[0]))

    def _wait_command(self, awaited: Sequence[Session]) -> str:
        aliases = [session.alias for session in awaited]
        again = command("wait", *(["--any", *aliases] if len(aliases) > 1 else aliases))
        return f"{again} --or-message" if self.listens else again


class Arrival(NamedTuple):
    """A message for the caller's own session."""

    id: str
    is_queued: bool
    time: float

    @property
    def token(self) -> str:
        """What is stored once it has ended a wait. It can do so when queued, and when delivered."""
        return f"{'queued' if self.is_queued else 'delivered'} {self.id}"

    @property
    def advice(self) -> str:
        how = "is queued for you" if self.is_queued else "has come for you"
        return (
            f"a message (id={self.id}) {how}; if it does not follow this, end your turn to get it"
        )


class Listener:
    """Finds messages to the caller's own session, for `--or-message`."""

    def __init__(self, actor: Actor, began: float | None = None) -> None:
        self._own, self._began = actor.own, began or time.time()
        self._is_first, self._next = True, polling.Deadline(0)

    def arrival(self) -> Arrival | None:
        """A message that has ended no wait yet. Call it at any rate: it looks only now and then."""
        if self._next.left():
            return None
        is_first, self._is_first = self._is_first, False
        if is_first and not self._own:
            diagnostics.warn("this call comes from no session, so no message can end its wait")
        found = next(filter(None, (_unheard(s, self._began, is_first) for s in self._own)), None)
        self._next = polling.Deadline(LISTEN_INTERVAL)
        return found


def has_message_since(session: Session, since: float) -> bool:
    return any(arrival.time >= since for arrival in _arrivals(session))


def _arrivals(session: Session) -> list[Arrival]:
    """The last message that was delivered, and those that wait."""
    stored = session_state.load(session)
    last, staged = stored.get("message"), stored.get("staged")
    is_in_box = last and staged and staged["id"] == last["id"] and staged["is_message"]
    found = [Arrival(last["id"], False, last["sent"])] if last and not is_in_box else []
    folder = queue.folder(session.settings, session_state.origin(session, stored))
    for file in queue.files(folder):
        with suppress(FileNotFoundError):
            found.append(Arrival(queue.id_of(file), True, file.stat().st_mtime))
    return found


def _unheard(session: Session, since: float, with_unread: bool) -> Arrival | None:
    """Take the first message that has ended no wait yet, and store that it has.

    `with_unread` adds a message from before `since` that the agent has yet to take up.
    """
    heard, found = session_state.load(session).get("heard", []), _arrivals(session)
    for arrival in (each for each in found if each.token not in heard):
        if arrival.is_queued or arrival.time >= since or (with_unread and _is_unread(session)):
            with suppress(OSError, Error):
                kept = [each.token for each in found if each.token in heard]
                session_state.update(session, {"heard": [*kept, arrival.token]})
            return arrival
    return None


def _is_unread(session: Session) -> bool:
    """Whether the agent still holds its last message back, as it does while a tool runs."""
    from surrogate.detect import conversation

    with suppress(Error):
        seen, message = state.observe(session), session_state.load(session).get("message")
        is_its = message and message["agent"] == seen.program.pid
        keeps_records = seen.profile and seen.profile.transcript
        return bool(is_its and keeps_records and not conversation.holding(seen, message))
    return False
