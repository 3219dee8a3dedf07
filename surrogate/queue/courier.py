"""The courier of one queue. It delivers the messages in order, and ends when none is left."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from surrogate import queue, store
from surrogate.detect.agent import TurnState
from surrogate.detect.hook_watch import SILENT_INTERVAL, HookWatch
from surrogate.detect.state import Activity
from surrogate.gateway import text_input
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call
from surrogate.model.caller import Context
from surrogate.model.errors import Error, LaterFormat, Refused
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Status
from surrogate.queue import blockers, enqueue, recovery
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.store import launch_specs, session_state, watch_list
from surrogate.system import diagnostics, failures, polling

# All times are in seconds.
TICK = 0.04
HELD_TICK = 0.5
BUSY_INTERVAL = 0.12  # Looks are this far apart while the screen may be changing.
QUIET_INTERVAL = 2.0
CLEAR_FOR = 0.08  # One dialog can follow another at once, so none may show for this long.
FIRST_BACKOFF = 0.25
RETRY = polling.Retry((FIRST_BACKOFF,), doubles_to=8.0)


# This is asked under the session's lock, when nothing else is in the message's way. It gives None
# to let the message go, or an obstacle to be asked again later, or it raises `blockers.Needless`.
Recheck = Callable[[PendingMessage, Call], Obstacle | None]


def release_held(settings: Settings, held: Path) -> None:
    """Hand each held message to its queue when it is due, until none is left. It reads none."""
    while (files := queue.files(held)) or not queue.close(held):
        for file in filter(queue.is_due, files):
            with suppress(OSError, Error):  # The disk is full, or the queues' lock is held.
                queue.start_courier(settings, queue.release(file))
                watch_list.revive(settings)  # It must see what comes of the message.
        time.sleep(HELD_TICK)


class Courier:
    def __init__(self, own: Context, folder: Path, rechecks: Mapping[str, Recheck]) -> None:
        self._own, self._folder, self._rechecks = own, folder, rechecks
        self._messages: dict[str, PendingMessage] = {}
        self._first: _Head | None = None

    def run(self) -> None:
        revival = polling.Deadline(queue.REVIVES_EVERY)
        while queue.files(self._folder) or not queue.close(self._folder):
            if not revival.left():
                watch_list.revive(self._own.settings)
                revival = polling.Deadline(queue.REVIVES_EVERY)
            try:
                self._step()
            except LaterFormat:  # Such a message needs its own release's courier, and this lock.
                return
            except (OSError, Error):  # The disk is full, or the queue's lock is held.
                time.sleep(FIRST_BACKOFF)
            time.sleep(TICK)

    def _step(self) -> None:
        files = queue.files(self._folder)
        known = ((file, self._messages.get(file.stem) or self._open(file)) for file in files)
        self._messages = {file.stem: pending for file, pending in known if pending}
        if not (first := next(iter(self._messages.values()), None)):
            return
        if self._first is None or self._first.pending is not first:
            self._first = _Head(first, self._rechecks)
        self._first.step()  # The look comes first, since no message expires in a turn.
        for pending in self._messages.values():
            if self._first.is_in_turn:
                pending.outlast_turn()
            if time.time() >= pending.message["expires"]:
                pending.outlast_loss()
            if time.time() >= pending.message["expires"]:
                self._expire(pending)

    def _open(self, file: Path) -> PendingMessage | None:
        if message := queue.read(file):
            return PendingMessage(self._own, file, message)
        if file.exists():
            recovery.set_aside(self._own.settings, file)
        return None

    def _expire(self, pending: PendingMessage) -> None:
        head = self._first
        cause = head.cause if head and head.pending is pending else blockers.EARLIER.message
        with queue.withdrawing(pending.file) as is_waiting:
            if is_waiting:
                pending.give_up("expired", f"it expired before it could go: {cause}")


class _Head:
    """The first message of the queue, and the watch on its agent."""

    def __init__(self, pending: PendingMessage, rechecks: Mapping[str, Recheck]) -> None:
        self._rechecks = rechecks
        self.pending, self.cause = pending, "no courier ran in time"
        self.is_in_turn = False
        self._activity: Activity | None = None
        self._hook, self._may_join = HookWatch(TICK), False
        self._is_listed = self._seemed_gone = False
        self._clear, self._is_clear = polling.Steady(), False
        self._backoffs, self._resting = RETRY.intervals(), polling.Deadline(0)

    def step(self) -> None:
        if self._resting.left():
            return
        try:
            if self.pending.file.with_suffix(queue.TAKEN).exists():
                if not recovery.settle(self.pending):
                    self._resting = polling.Deadline(2 * BUSY_INTERVAL)
            elif self.pending.file.with_suffix(queue.WAITING).exists() and self._is_time():
                self._deliver()
        except Exception as error:  # A host, the log or the disk may work again later.
            diagnostics.debug_traceback(error)
            self._fail(error)

    def _is_time(self) -> bool:
        """Look if a look is due, and say whether nothing has stood in the way for a moment."""
        pending, activity = self.pending, self._activity
        if activity and not (self._is_clear or self._is_look_due(activity)):
            return False
        if activity is None or not self._is_listed:
            self._is_listed = pending.find_target()
            activity = self._activity = Activity(pending.target)
        activity.before_look(self._files())
        call = pending.look(self._is_listed)
        activity.after_look(call.seen)
        self._hook.after_look(call.seen)
        is_deferred = call.seen.profile and call.seen.profile.defers_messages
        self._may_join = not (pending.message["follow_up"] or is_deferred)
        self._is_listed = call.seen.status != Status.ENDED
        self.is_in_turn = blockers.is_in_turn(call)
        obstacle = blockers.obstacle(call, pending.origin, pending.message)
        self.is_in_turn |= obstacle == blockers.RETRY  # The turn that has failed is to go on.
        self._seemed_gone = False
        self._wait_for(obstacle)
        # The gap between two calls can be short, and the hook lets no dialog follow under a key.
        needed = 0.0 if call.turn == TurnState.HELD else CLEAR_FOR
        return self._is_clear and self._clear.seconds(True) >= needed

    def _is_look_due(self, activity: Activity) -> bool:
        hook = self._hook
        if not hook.due_in(BUSY_INTERVAL) or (self._may_join and hook.is_between_calls):
            return True
        interval = SILENT_INTERVAL if hook.is_at_work else BUSY_INTERVAL
        return activity.is_due(self._files(), interval, QUIET_INTERVAL)

    def _files(self) -> object:
        """A reading that changes with a pause or a restart, which change no screen."""
        settings = self.pending.settings
        spec = launch_specs.file(settings, self.pending.origin)
        return session_state.version(self.pending.target), store.version(spec)

    def _deliver(self) -> None:
        """Take the message and type it. It is put back only if nothing of it was typed."""
        pending = self.pending
        self._is_listed = pending.find_target()
        request = blockers.request(pending.message, pending.target.alias)
        gate = Gate(
            pending.context,
            request,
            pending.sessions,
            actor=pending.actor,
            record_id=pending.id,
            turns=pending.turns,
        )
        with gate:
            strokes = text_input.strokes(gate.call)
            obstacle = blockers.obstacle(gate.call, pending.origin, pending.message)
            obstacle = obstacle or blockers.of_refusal(gate.call, gate.obstacle(strokes))
            obstacle = obstacle or self._recheck(gate.call)
            is_late = time.time() >= pending.message["expires"]
            if obstacle or is_late or not queue.take(pending.file):
                return self._wait_for(obstacle)
            try:
                text_input.deliver(gate.authorize(strokes))
            except (Error, OSError) as error:
                if gate.delivery == Delivery.NONE:
                    queue.put_back(pending.file)
                    if gate.channel:
                        gate.mark_queued(failures.of(pending.settings, error).code)
                raise
        pending.remove()

    def _recheck(self, call: Call) -> Obstacle | None:
        recheck = self.pending.message.get("recheck")
        is_retry = recheck and recheck["kind"] == queue.RETRY
        if not is_retry and (obstacle := self._rechecks[queue.BEHIND_RETRY](self.pending, call)):
            return obstacle
        if not recheck:
            return None
        if recheck["kind"] not in self._rechecks:
            return Obstacle("courier", "it needs the courier of a later release")
        try:
            return self._rechecks[recheck["kind"]](self.pending, call)
        except blockers.Needless as needless:
            enqueue.withdraw(self.pending, needless.message)
            return Obstacle(needless.code, needless.message)

    def _wait_for(self, obstacle: Obstacle | None) -> None:
        self._is_clear = obstacle is None
        self._clear.seconds(self._is_clear)
        self.cause = obstacle.message if obstacle else self.cause
        # A dialog or a failed look can hide a draft, which is still there afterwards.
        if obstacle is None or obstacle.code not in ("dialog", "panel", "error"):
            queue.note_draft(self.pending.file.parent, bool(obstacle and obstacle.code == "draft"))

    def _fail(self, error: Exception) -> None:
        self._wait_for(Obstacle("error", str(error)))
        self.is_in_turn = False
        # A program that is just ending can look like a shell, so that verdict takes two looks.
        is_first_sight = isinstance(error, blockers.Never) and not self._seemed_gone
        self._seemed_gone = isinstance(error, blockers.Never)
        if isinstance(error, Refused) and blockers.is_final(error) and not is_first_sight:
            with queue.withdrawing(self.pending.file) as is_waiting:
                if is_waiting:
                    self.pending.give_up(error.code, error.message)
        self._activity, self._resting = None, polling.Deadline(next(self._backoffs))
