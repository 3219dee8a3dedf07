"""The one path of every action that changes a session.

with Gate(context, request) as gate:   # It finds the session, locks it and looks at it.
    channel = gate.authorize(strokes)  # The guards judge, and the attempt is logged.
    channel.write(strokes[0])          # A last look gives a permit for this one write.
return channel.receipt()               # The outcome has been logged, and the lock is free.

One sender at a time in a session.

The lock is an flock on the session's terminal device. So it is shared by callers with different
homes, leaves no file behind, and is gone when its holder is.
"""

import fcntl
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn, Self

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.detect import state
from surrogate.detect.between_turns import TurnObserver, TurnState
from surrogate.detect.observation import CLEARS_WITHIN, Observation
from surrogate.gateway import guards, recording
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards import last_look, shell, target
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts import naming
from surrogate.identity import rights
from surrogate.identity.rights import Actor
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Error, Refused, TimedOut, command
from surrogate.model.results.session import Receipt
from surrogate.model.screen import Screen
from surrogate.model.session import Session, Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import session_state
from surrogate.system import polling, processes, programs, receipts, terminal

LOCK_TIMEOUT = 120.0
# A fixed gap. With backoff, the sender that has waited longest would retry least often.
RETRY_INTERVAL = 0.004


STARTUP_TIMEOUT = 30.0
REDRAW_TIMEOUT = 1.0
TURN_TIMEOUT = 5.0  # An agent that looks idle gets this long to show that its turn is over.
LINE_TIMEOUT = 0.5  # A line that was just entered looks half typed until the program takes it.
READER_TIMEOUT = 30.0  # By default, text waits this long for something to read the terminal.


@contextmanager
def session_lock(session: Session, patience: float | None = None) -> Iterator[tuple[int, ...]]:
    """Yields the lock's descriptor; none if the session has no terminal left to type into."""
    program = processes.get(session.pid)
    with ExitStack() as stack:
        lock: tuple[int, ...] = ()
        with suppress(FileNotFoundError):
            if program and program.terminal:
                lock = (stack.enter_context(terminal.opened(program.terminal)),)
        for device in lock:
            _acquire(device, session, patience or LOCK_TIMEOUT)
        try:
            yield lock
        except Error as error:
            if not error._stop:  # After a Ctrl-C a write may still run, and it must keep the lock.
                _release(lock)
            raise
        _release(lock)


def _release(lock: tuple[int, ...]) -> None:
    """A child that another thread has forked shares the lock, so closing would not free it."""
    for device in lock:
        with suppress(OSError):
            fcntl.flock(device, fcntl.LOCK_UN)


def _acquire(device: int, session: Session, patience: float) -> None:
    deadline = polling.Deadline(patience)
    while deadline.left():
        with suppress(BlockingIOError):
            return fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        polling.check_cancelled()
        time.sleep(RETRY_INTERVAL)
    message = f"another sender has held {session.alias} for {patience:g} s; nothing was typed"
    raise TimedOut("busy", message, [command("read", session.alias)])


def for_agents_box(call: Call) -> float:
    """How long to wait for an agent that is starting, or is between two frames."""
    seen = call.seen
    if seen.may_show_submitted_text:
        return CLEARS_WITHIN
    drawn = (seen.dialog.choices or not seen.dialog.asks) if seen.dialog else seen.box
    if not seen.profile or drawn:
        return 0.0
    return STARTUP_TIMEOUT if seen.status == Status.STARTING else REDRAW_TIMEOUT


def for_typing(reader_patience: float = READER_TIMEOUT) -> Callable[[Call], float]:
    """How long to wait before text or an Enter. It covers `for_agents_box`."""
    deadline = polling.Deadline(reader_patience)

    def patience(call: Call) -> float:
        seen = call.seen
        if call.nobody_reads and deadline.left() and not call.request.dry_run:
            return math.inf
        # A shell that has not yet taken the last key may be about to enter vi's command mode.
        is_between_prompts = seen.kind == Kind.SHELL and seen.status == Status.RUNNING
        if is_between_prompts or shell.holds_anothers_typing(call):
            return LINE_TIMEOUT
        if call.turn == TurnState.UNCLEAR and seen.profile and not seen.profile.holds_dialogs:
            return TURN_TIMEOUT
        return for_agents_box(call)

    return patience


def listing(context: Context) -> list[Session]:
    """The sessions, for a call that goes on to open a gate."""
    context.settings.typing  # noqa: B018 (A bad variable comes before any other error.)
    with programs.importing_meanwhile("surrogate.audit.log"):
        return hosts.sessions(context.settings)


class Gate:
    """It can look and wait. Only the Channel that `authorize` gives can change anything."""

    def __init__(
        self,
        context: Context,
        request: Request,
        sessions: Sequence[Session] | None = None,
        planned: Observation | None = None,
        actor: Actor | None = None,
        record_id: str = "",
        turns: TurnObserver | None = None,
    ) -> None:
        """`sessions` and `actor` save work that has been done. A courier gives the sender's rights,
        the message's id, and what it has seen of the agent's turn. `planned` stands for a session
        that is yet to start, or has gone."""
        sessions = listing(context) if sessions is None else sessions
        context.settings.typing  # noqa: B018 (A bad variable must stop the call before it acts.)
        unseen = planned or Observation(naming.resolve(request.target, sessions), Screen())
        actor = actor or rights.actor(context, sessions)
        record_id = record_id or audit.id_for(context.caller)
        remembered = session_state.load(unseen.session) if planned else {}
        self._unseen = self.call = Call(record_id, context, request, actor, unseen, remembered)
        self._exists = planned is None
        self._turns = turns or TurnObserver()
        self._held = ExitStack()
        self._is_allowed = False
        self._judged: Call | None = None
        self._channel: Channel | None = None

    def __enter__(self) -> Self:
        try:
            if self._exists:
                self._lock_and_look()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def wait_for_moment(self, patience: Callable[[Call], float] = for_agents_box) -> None:
        """Wait, with no lock held, for as many seconds as `patience` says that a look is worth."""
        waited = polling.Steady()

        def is_time(now: Call) -> bool:
            hopeless = now.seen.status == Status.ENDED or target.is_callers_own(now)
            worth = 0.0 if hopeless else patience(now)
            return waited.seconds(worth) >= worth

        while not is_time(self.call):
            self._held.close()
            self.call = self._unseen  # If the wait fails, the log must not go by this old look.
            polling.until(lambda: is_time(self._look()) or None, math.inf)
            self._lock_and_look()

    def dry_run(self, strokes: Sequence[Stroke] = ()) -> Receipt:
        """Have the guards judge, and neither log nor change anything."""
        self._judge(strokes)
        return recording.dry_run_receipt(self.call, "allow")

    def obstacle(self, strokes: Sequence[Stroke], is_starting: bool = False) -> Refused | None:
        """Have the guards judge a message. This gives what it would wait for."""
        self.call = self.call._replace(strokes=tuple(strokes))
        found = guards.obstacle(self.call, is_starting)
        self._judged = None if found else self.call
        return found

    def refuse(self, refusal: Refused) -> NoReturn:
        """For a verb's own refusal. The guards speak first, since they cannot be got round."""
        guards.judge(self.call)
        raise refusal

    def expect_staged(self, message_id: str) -> None:
        """Between a courier's look and its lock, another sender's text may have taken the box."""
        ours = self.call.memory.get("staged")
        if message_id and not (ours and ours["id"] == message_id and self.call.seen.profile):
            raise last_look.changed(self.call, f"no longer holds the message id={message_id}")

    def put_off(self, cause: str) -> None:
        """Log that the message waits. An attempt that typed nothing is undone."""
        if channel := self._channel:
            assert channel.delivery == Delivery.NONE
            channel.forget()
        self._channel = None
        recording.write(self.call, audit.QUEUED, cause, delivery=Delivery.QUEUED)

    def authorize(self, strokes: Sequence[Stroke] = ()) -> Channel:
        """Have the guards judge the call with all the bytes that it may send, and log it."""
        if self.call.request.dry_run or self._is_allowed:
            raise Refused("no-permit", "a gate opens once, and never for a dry run")
        self._judge(strokes)
        recording.write(self.call, audit.ATTEMPT)
        # From here on a cancellation must wait, since half a delivery is worse than a whole one.
        self._held.enter_context(polling.cancelled_by(None))
        self._channel = Channel(self.call)
        return self._channel

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._held:
            if self._channel and error:
                recording.log_failure_and_raise(self._channel, error)
            elif self._channel:
                receipts.note(self._channel.receipt())
                recording.write_success(self._channel)
            elif isinstance(error, Error) and not (self._is_allowed or self._is_courier):
                recording.log_refusal(self.call, error, has_session=self._exists)

    @property
    def _is_courier(self) -> bool:
        """A courier tries again after most refusals, and logs the one that ends a message."""
        return self.call.request.may_wait and self.call.actor.via == Via.QUEUE

    def _lock_and_look(self) -> None:
        lock = self._held.enter_context(session_lock(self.call.seen.session))
        self.call = self._look()._replace(lock=lock)

    def _look(self) -> Call:
        session = self.call.seen.session
        call = self.call._replace(seen=state.observe(session), memory=session_state.load(session))
        if last_look.needs_turn_state(call):
            return call._replace(turn=self._turns.state(call.seen, call.memory), nobody_reads=False)
        return call._replace(nobody_reads=shell.would_type_ahead(call))

    def _judge(self, strokes: Sequence[Stroke]) -> None:
        if not (self._judged is self.call and self.call.strokes == tuple(strokes)):
            self.call = self.call._replace(strokes=tuple(strokes))
            guards.judge(self.call)
        polling.check_cancelled()
        self._is_allowed = True
