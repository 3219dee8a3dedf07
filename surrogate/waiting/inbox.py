"""Messages to the caller's own session, for `--or-message`. Each ends at most one wait."""

import time
from contextlib import suppress
from typing import NamedTuple

from surrogate import queue
from surrogate.detect import state
from surrogate.identity.rights import Actor
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.store import session_state
from surrogate.system import diagnostics, polling

LISTEN_INTERVAL = 0.1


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
