"""The gate, through which every action that changes a session goes.

    with Gate(context, request) as gate:   # It finds the session, locks it and looks at it.
        channel = gate.authorize(strokes)  # The guards judge, and the attempt is logged.
        channel.write(strokes[0])          # A last look gives a permit for this one write.
        receipt = gate.finish()            # The outcome is logged, and the lock is freed.
        return wait_for_reply(receipt)     # An error from here on carries the receipt.

Keep the block open until the verb returns, so that even a Ctrl-C tells what was done.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import NamedTuple, NoReturn, Self

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.detect import state
from surrogate.detect.agent import TurnObserver, TurnState
from surrogate.detect.observation import CLEARS_WITHIN, Observation
from surrogate.gateway import audit_records, delivery, guards
from surrogate.gateway.channel import Channel, Observer
from surrogate.gateway.delivery import Step
from surrogate.gateway.guards import last_look, shell, target
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts import naming
from surrogate.identity import rights
from surrogate.identity.rights import Actor
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Error, Refused, TimedOut, command
from surrogate.model.results.session import Receipt
from surrogate.model.screen import Screen
from surrogate.model.session import Permit, Session, Stroke
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import session_state
from surrogate.system import locks, polling, processes, terminal

LOCK_TIMEOUT, LOCK_INTERVAL = 120.0, 0.004
STARTUP_TIMEOUT = 30.0
REDRAW_TIMEOUT = 1.0
TURN_TIMEOUT = 5.0  # An agent that looks idle gets this long to show that its turn is over.
LINE_TIMEOUT = 0.5  # A line that was just entered looks half typed until the program takes it.
READER_TIMEOUT = 30.0  # By default, text waits this long for something to read the terminal.


@contextmanager
def session_lock(session: Session, timeout: float | None = None) -> Iterator[tuple[int, ...]]:
    """Let one sender at a time into a session. Yields the lock's descriptor, if it has a terminal.

    The lock is an flock on the session's terminal device. So it is shared by callers with different
    homes, leaves no file behind, and is gone when its holder is.
    """
    program, timeout = processes.get(session.pid), timeout or LOCK_TIMEOUT
    with ExitStack() as stack:
        device = None
        with suppress(FileNotFoundError):
            if program and program.terminal:
                device = stack.enter_context(terminal.opened(program.terminal))
        if device is None:
            yield ()
            return
        if not locks.acquire(
            device, timeout, interval=LOCK_INTERVAL, check=polling.check_cancelled
        ):
            message = f"another sender has held {session.title} for {timeout:g} s"
            raise TimedOut(
                "busy", f"{message}; nothing was typed", [command("read", session.alias)]
            )
        try:
            yield (device,)
        except Error as error:
            if not error._stop:  # After a Ctrl-C a write may still run, and it must keep the lock.
                locks.release(device)
            raise
        locks.release(device)


class HostAccess(NamedTuple):
    """What the gate does to a session's terminal."""

    lock: Callable[[Session], AbstractContextManager[tuple[int, ...]]]
    write: Callable[[Permit], None]


REAL_HOST = HostAccess(session_lock, hosts.write)
# A hook's reply presses no key, and a sender that holds the lock may be waiting for that hook.
WITH_NO_LOCK = REAL_HOST._replace(lock=lambda session: nullcontext(()))
REAL_OBSERVER = Observer(state.look, TurnObserver)


class Gate:
    """One action on one session. It looks and waits; only the Channel that it opens can write."""

    def __init__(
        self,
        context: Context,
        request: Request,
        sessions: Sequence[Session] | None = None,
        planned: Observation | None = None,
        actor: Actor | None = None,
        *,
        record_id: str = "",
        turns: TurnObserver | None = None,
        host: HostAccess = REAL_HOST,
        observer: Observer = REAL_OBSERVER,
        clock: polling.Clock = time,
    ) -> None:
        """Find the request's session. `sessions` and `actor` save work that has been done.

        `planned` stands for a session that is yet to start, or has gone. A courier gives the
        sender as `actor`, the message's `record_id`, and in `turns` what it has seen of the turn.
        """
        context.settings.typing  # noqa: B018 (A bad variable must stop the call before it acts.)
        sessions = hosts.sessions(context.settings) if sessions is None else sessions
        unseen = planned or Observation(naming.resolve(request.target, sessions), Screen())
        actor = actor or rights.actor(context, sessions)
        record_id = record_id or audit.id_for(context.caller)
        stored = session_state.load(unseen.session) if planned else {}
        self._unseen = self.call = Call(record_id, context, request, actor, unseen, stored)
        self.channel: Channel | None = None  # It is there once the attempt is logged.
        self._host, self._observer, self._clock = host, observer, clock
        self._turns = turns or observer.turns()
        self._exists = planned is None
        self._held = ExitStack()
        self._progress = delivery.Progress()
        self._is_allowed = False
        self._judged: Call | None = None
        self._receipt: Receipt | None = None  # It is there once the action is done, or queued.

    @property
    def delivery(self) -> Delivery:
        return self._progress.delivery

    def __enter__(self) -> Self:
        try:
            if self._exists:
                self._lock_and_look()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def authorize(self, strokes: Sequence[Stroke] = ()) -> Channel:
        """Have the guards judge the call with all the bytes that it may send, and log it."""
        if self.call.request.dry_run or self._is_allowed:
            raise Refused("no-permit", "a gate opens once, and never for a dry run")
        self._judge(strokes)
        audit_records.write(self.call, audit.ATTEMPT)
        # From here on a cancellation must wait, since half a delivery is worse than a whole one.
        self._held.enter_context(polling.cancelled_by(None))
        self.channel = Channel(
            self.call, self._progress, self._host.write, self._observer, self._clock
        )
        self._held.callback(self.channel.interlock.close)
        return self.channel

    def finish(self) -> Receipt:
        """Log the outcome, free the lock and give the receipt. Nothing can be written after it."""
        if self.channel and not self._receipt:
            self._receipt = self.channel.receipt()
            self._progress.close()
            audit_records.write_success(self.channel)
            self._receipt = self.channel.receipt()  # A record that was lost adds a warning.
        self._held.close()
        assert self._receipt
        return self._receipt

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Log what is still to be logged, and put what was done on the error, if there is one."""
        settings = self.call.settings
        with self._held:
            if self._receipt:
                if error and not self._is_courier:
                    delivery.raise_with_receipt(settings, error, self._receipt)
            elif self.channel and error:
                audit_records.log_failure_and_raise(self.channel, error)
            elif self.channel:
                with delivery.carrying(settings, self.channel.receipt()):
                    self.finish()
            elif isinstance(error, Error) and not (self._is_allowed or self._is_courier):
                audit_records.log_refusal(self._with_a_look(error), error)

    def wait_until_ready(
        self,
        timeout: Callable[[Call], float] | None = None,
        between_looks: Callable[[], None] | None = None,
    ) -> None:
        """Wait, with no lock held, until the session is ready or has had its time.

        For each look, `timeout` says how long to wait while the session looks like that: 0 if it is
        ready. The default is `box_timeout`.
        """
        waited, timeout = polling.Steady(self._clock), timeout or box_timeout

        def is_time(now: Call) -> bool:
            is_hopeless = now.seen.status == Status.ENDED or target.is_callers_own(now)
            seconds = 0.0 if is_hopeless else timeout(now)
            return waited.seconds(seconds) >= seconds

        while not is_time(self.call):
            self._held.close()
            self.call = self._unseen  # If the wait fails, the log must not go by this old look.
            polling.until(
                lambda: is_time(self._look()) or None,
                math.inf,
                clock=self._clock,
                between_looks=between_looks,
            )
            self._lock_and_look()

    def dry_run(self, strokes: Sequence[Stroke] = ()) -> Receipt:
        """Have the guards judge, and neither log nor change anything."""
        self._judge(strokes)
        return audit_records.dry_run_receipt(self.call, "allow")

    def refuse(self, refusal: Refused) -> NoReturn:
        """Raise a verb's own refusal, unless a guard refuses. A guard's refusal takes priority."""
        guards.judge(self.call)
        raise refusal

    def obstacle(self, strokes: Sequence[Stroke], is_starting: bool = False) -> Refused | None:
        """Have the guards judge a message, and give the refusal that it could wait out, if any."""
        self.call = self.call._replace(strokes=tuple(strokes))
        found = guards.obstacle(self.call, is_starting)
        self._judged = None if found else self.call
        return found

    def mark_queued(self, cause: str) -> None:
        """Log that the message waits in the queue. An attempt that typed nothing is undone."""
        self._progress.step(Step.QUEUE)
        self._receipt = Receipt(**self.call.seen.fields(), id=self.call.id, delivery=self.delivery)
        channel, self.channel = self.channel, None
        if channel:
            channel.forget()
        try:
            audit_records.write(self.call, audit.QUEUED, cause, delivery=self.delivery)
        except Error:
            self._progress.step(Step.UNQUEUE)
            self._receipt = None
            raise
        finally:
            self._progress.close()

    def expect_staged(self, message_id: str) -> None:
        """Refuse unless the text in the box is this message, if one is named.

        Between a courier's look and its lock, another sender's text may have taken the box.
        """
        ours = self.call.state.get("staged")
        if message_id and not (ours and ours["id"] == message_id and self.call.seen.profile):
            raise last_look.changed(self.call, f"no longer holds the message id={message_id}")

    @property
    def _is_courier(self) -> bool:
        """Whether a courier calls. It retries after most refusals, and logs only the last."""
        return self.call.request.may_queue and self.call.actor.via == Via.QUEUE

    def _lock_and_look(self) -> None:
        lock = self._held.enter_context(self._host.lock(self.call.seen.session))
        self.call = self._look()._replace(lock=lock)

    def _look(self) -> Call:
        session = self.call.seen.session
        seen = self._observer.look(session)
        call = self.call._replace(seen=seen, state=session_state.load(session))
        if last_look.needs_turn_state(call):
            return call._replace(turn=self._turns.state(seen, call.state), nobody_reads=False)
        return call._replace(nobody_reads=shell.would_type_ahead(call))

    def _with_a_look(self, refusal: Error) -> Call:
        """The refused call, with a look if it has none. That decides if its text may be logged."""
        call = self.call
        if self._exists and not call.seen.program.pid and refusal.code != "unresponsive":
            with suppress(Error), polling.cancelled_by(None):
                call = call._replace(seen=self._observer.look(call.seen.session))
                call = call._replace(nobody_reads=shell.would_type_ahead(call))
        return call

    def _judge(self, strokes: Sequence[Stroke]) -> None:
        if not (self._judged is self.call and self.call.strokes == tuple(strokes)):
            self.call = self.call._replace(strokes=tuple(strokes))
            guards.judge(self.call)
        polling.check_cancelled()
        self._is_allowed = True


def listing(context: Context) -> list[Session]:
    """The sessions, for a verb that needs them before it opens its gate."""
    context.settings.typing  # noqa: B018 (A bad variable comes before any other error.)
    return hosts.sessions(context.settings)


def box_timeout(call: Call) -> float:
    """How long to wait for an agent that is starting, or is between two frames."""
    seen = call.seen
    if seen.is_with_grants:
        from surrogate.hook import judging

        return judging.JUDGED_WITHIN
    if seen.may_show_submitted_text:
        return CLEARS_WITHIN
    drawn = seen.dialog.is_drawn if seen.dialog else seen.box
    if not seen.profile or drawn:
        return 0.0
    return STARTUP_TIMEOUT if seen.status == Status.STARTING else REDRAW_TIMEOUT


def typing_timeout(reader_timeout: float = READER_TIMEOUT) -> Callable[[Call], float]:
    """How long to wait before text or an Enter. It covers `box_timeout`."""
    deadline = polling.Deadline(reader_timeout)

    def timeout(call: Call) -> float:
        seen = call.seen
        if seen.profile:
            is_unclear = call.turn == TurnState.UNCLEAR and not seen.profile.holds_dialogs
            return TURN_TIMEOUT if is_unclear else box_timeout(call)
        if call.nobody_reads and deadline.left() and not call.request.dry_run:
            return math.inf
        # A shell that has not yet taken the last key may be about to enter vi's command mode.
        is_between_prompts = seen.kind == Kind.SHELL and seen.status == Status.RUNNING
        return LINE_TIMEOUT if is_between_prompts or shell.holds_anothers_typing(call) else 0.0

    return timeout
