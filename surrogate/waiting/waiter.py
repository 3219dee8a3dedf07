"""The caller of a wait, among other sessions: it can hear a message, or close a circle of waits."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from surrogate.journal import pending
from surrogate.model.caller import Context
from surrogate.model.errors import Waiting, command
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.system import polling

if TYPE_CHECKING:
    from pathlib import Path

    from surrogate.identity.rights import Actor
    from surrogate.waiting.inbox import Listener

SHORTEST_CIRCLE = 1.0  # A wait with a shorter timeout holds nobody up.


class _Woken(Exception):
    """It is no Error, so that nothing on the way out of the wait takes it for a failure."""

    def __init__(self, code: str, message: str, ways: list[str], message_id: str = "") -> None:
        self.code, self.message, self.ways, self.message_id = code, message, ways, message_id


class Waiter:
    """Its waits share one timeout. It does no work for a wait that is over at the first look."""

    def __init__(
        self,
        context: Context,
        sessions: Sequence[Session],
        timeout: float,
        listens: bool = False,
        actor: "Actor | None" = None,
    ) -> None:
        self.context, self.timeout = context, timeout
        self._sessions, self._listens, self._actor = sessions, listens, actor
        self._began, self._deadline = time.time(), polling.Deadline(timeout)
        self._listener: Listener | None = None

    def between_looks(self) -> None:
        """Pass this to `polling.until` in a wait."""

    def wait(
        self,
        awaited: Sequence[Session],
        wait: Callable[[float], Outcome],
        may_yield: bool = True,
        is_for_end: bool = True,
    ) -> Outcome:
        """`wait` is given the seconds left. Unless it `may_yield`, only others give way to it."""
        try:
            with pending.kept_exact(awaited), self._among_others(awaited, may_yield):
                return wait(round(self._deadline.left(), 1) if self._has_waited else self.timeout)
        except _Woken as woken:
            from surrogate.detect import state

            result = Outcome(**state.observe(awaited[0]).fields())
            result = result._replace(message_id=woken.message_id) if woken.message_id else result
            aliases = [session.alias for session in awaited]
            again = command("wait", *["--any"] * (len(awaited) > 1), *aliases)
            again += " --or-message" * self._listens
            return result._failed(
                Exit.WAITING, woken.code, woken.message, *woken.ways, *[again] * is_for_end
            )

    @contextmanager
    def waiting_to_type(self, target: Session) -> Iterator[None]:
        try:
            with self._among_others([target], may_yield=True):
                yield
        except _Woken as woken:
            message = f"{woken.message}; nothing was typed, and --queue would leave it waiting"
            raise Waiting(woken.code, message, [*woken.ways, command("help", "type")]) from None

    @property
    def _has_waited(self) -> bool:
        return self.timeout - self._deadline.left() > SHORTEST_CIRCLE

    @contextmanager
    def _among_others(self, awaited: Sequence[Session], may_yield: bool) -> Iterator[None]:
        notes: list[Path] = []
        has_begun = False

        def between_looks() -> None:
            nonlocal has_begun
            if check := self.context.caller.check_cancelled:
                check()
            with polling.cancelled_by(None):
                if self._listens and not self.context.caller.visit:  # Its own machine listens.
                    self._listen()
                if not has_begun:
                    has_begun = True
                    notes.extend(self._join(awaited, may_yield))

        try:
            with polling.cancelled_by(between_looks):
                yield
        finally:
            for note in notes:
                note.unlink(missing_ok=True)

    def _who(self) -> "Actor":
        from surrogate.identity import rights

        self._actor = self._actor or rights.actor(self.context, self._sessions)
        return self._actor

    def _listen(self) -> None:
        from surrogate.waiting import inbox

        self._listener = self._listener or inbox.Listener(self._who(), self._began)
        if arrival := self._listener.arrival():
            next_commands = [command("audit", "show", arrival.id)]
            raise _Woken("message-waiting", arrival.advice, next_commands, arrival.id)

    def _join(self, awaited: Sequence[Session], may_yield: bool) -> list["Path"]:
        if self.timeout < SHORTEST_CIRCLE or not self._who().session_key:
            return []
        from surrogate.waiting import deadlock

        found = deadlock.join(
            self.context, self._who(), awaited, self._listens, may_yield, self._sessions
        )
        if found.circle:
            chain = ", which waits for ".join([*found.circle, "you"])
            message = f"you would wait for {chain}; end your turn, so that it gets your reply"
            raise _Woken("mutual-wait", message, [command("read", found.circle[0])])
        return [found.note] if found.note else []
