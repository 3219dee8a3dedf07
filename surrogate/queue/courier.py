"""The courier of one queue. It delivers the messages in order, and ends when none is left."""

import time
from pathlib import Path

from surrogate import queue, store
from surrogate.detect.state import Activity
from surrogate.gateway import text_input
from surrogate.gateway.gate import Gate
from surrogate.model.caller import Context
from surrogate.model.errors import Error, LaterFormat, Refused
from surrogate.model.states import Delivery, Status
from surrogate.queue import blockers, recovery
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.store import launch_specs, session_state
from surrogate.system import diagnostics, failures, polling

# All times are in seconds.
TICK = 0.04
BUSY_INTERVAL, QUIET_INTERVAL = (
    0.12,
    2.0,
)  # Looks are this far apart, by whether the screen may be changing.
CLEAR_FOR = 0.08  # One dialog can follow another at once, so the way must stay clear this long.
FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 8.0


class Courier:
    def __init__(self, own: Context, folder: Path) -> None:
        self._own, self._folder = own, folder
        self._parcels: dict[str, PendingMessage] = {}
        self._first: _First | None = None

    def run(self) -> None:
        while queue.files(self._folder) or not queue.close(self._folder):
            try:
                self._step()
            except LaterFormat:  # Such a message needs its own release's courier, and this lock.
                return
            except (OSError, Error):  # The disk is full, or the queue's lock is held.
                time.sleep(FIRST_BACKOFF)
            time.sleep(TICK)

    def _step(self) -> None:
        files = queue.files(self._folder)
        known = ((file, self._parcels.get(file.stem) or self._open(file)) for file in files)
        self._parcels = {file.stem: parcel for file, parcel in known if parcel}
        if not (first := next(iter(self._parcels.values()), None)):
            return
        if self._first is None or self._first.parcel is not first:
            self._first = _First(first)
        self._first.step()  # The look comes first, since no message expires in a turn.
        for parcel in self._parcels.values():
            if self._first.is_in_turn:
                parcel.outlast_turn()
            if time.time() >= parcel.message["expires"]:
                self._expire(parcel)

    def _open(self, file: Path) -> PendingMessage | None:
        if message := queue.read(file):
            return PendingMessage(self._own, file, message)
        if file.exists():
            recovery.set_aside(self._own.settings, file)
        return None

    def _expire(self, parcel: PendingMessage) -> None:
        is_first = self._first and self._first.parcel is parcel
        cause = self._first.cause if self._first and is_first else blockers.EARLIER.message
        with queue.withdrawing(parcel.file) as is_waiting:
            if is_waiting:
                parcel.give_up("expired", f"it expired before it could go: {cause}")


class _First:
    """The first message of the queue, and the watch on its agent."""

    def __init__(self, parcel: PendingMessage) -> None:
        self.parcel, self.cause = parcel, "no courier ran in time"
        self.is_in_turn = False
        self._activity: Activity | None = None
        self._is_listed = self._seemed_gone = False
        self._clear, self._is_clear = polling.Steady(), False
        self._backoff, self._resting = FIRST_BACKOFF, polling.Deadline(0)

    def step(self) -> None:
        if self._resting.left():
            return
        try:
            if self.parcel.file.with_suffix(queue.TAKEN).exists():
                if not recovery.settle(self.parcel):
                    self._resting = polling.Deadline(2 * BUSY_INTERVAL)
            elif self.parcel.file.with_suffix(queue.WAITING).exists() and self._is_time():
                self._deliver()
        except Exception as error:  # A host, the log or the disk may work again later.
            diagnostics.debug_traceback(error)
            self._fail(error)

    def _is_time(self) -> bool:
        parcel, activity = self.parcel, self._activity
        if activity and not (
            self._is_clear or activity.is_due(self._files(), BUSY_INTERVAL, QUIET_INTERVAL)
        ):
            return False
        if activity is None or not self._is_listed:
            self._is_listed = parcel.find_target()
            activity = self._activity = Activity(parcel.target)
        activity.before_look(self._files())
        call = parcel.look(self._is_listed)
        activity.after_look(call.seen)
        self._is_listed = call.seen.status != Status.ENDED
        self.is_in_turn = blockers.is_in_turn(call)
        obstacle = blockers.obstacle(call, parcel.origin, parcel.message)
        self._seemed_gone = False
        self._wait_for(obstacle)
        return self._is_clear and self._clear.seconds(True) >= CLEAR_FOR

    def _files(self) -> object:
        """A pause and a restart change these, and no screen."""
        settings = self.parcel.settings
        recipe = launch_specs.file(settings, self.parcel.origin)
        return session_state.version(self.parcel.target), store.version(recipe)

    def _deliver(self) -> None:
        parcel = self.parcel
        self._is_listed = parcel.find_target()
        request = blockers.request(parcel.message, parcel.target.alias)
        gate = Gate(
            parcel.context, request, parcel.sessions, None, parcel.actor, parcel.id, parcel.turns
        )
        with gate:
            strokes = text_input.strokes(gate.call)
            obstacle = blockers.obstacle(gate.call, parcel.origin, parcel.message)
            obstacle = obstacle or blockers.of_refusal(gate.call, gate.obstacle(strokes))
            is_late = time.time() >= parcel.message["expires"]
            if obstacle or is_late or not queue.take(parcel.file):
                return self._wait_for(obstacle)
            channel = None
            try:
                channel = gate.authorize(strokes)
                text_input.deliver(channel)
            except (Error, OSError) as error:
                if channel is None or channel.delivery == Delivery.NONE:
                    queue.put_back(parcel.file)
                    if channel:
                        gate.put_off(failures.of(parcel.settings, error).code)
                raise
        parcel.remove()

    def _wait_for(self, obstacle: Obstacle | None) -> None:
        self._is_clear = obstacle is None
        self._clear.seconds(self._is_clear)
        self.cause = obstacle.message if obstacle else self.cause
        # A dialog or a failed look can hide a draft, which is still there afterwards.
        if obstacle is None or obstacle.code not in ("dialog", "panel", "error"):
            queue.note_draft(self.parcel.file.parent, bool(obstacle and obstacle.code == "draft"))

    def _fail(self, error: Exception) -> None:
        self._wait_for(Obstacle("error", str(error)))
        self.is_in_turn = False
        # A program that is just ending can look like a shell, so that verdict takes two looks.
        is_first_sight = isinstance(error, blockers.Never) and not self._seemed_gone
        self._seemed_gone = isinstance(error, blockers.Never)
        if isinstance(error, Refused) and blockers.is_final(error) and not is_first_sight:
            with queue.withdrawing(self.parcel.file) as is_waiting:
                if is_waiting:
                    self.parcel.give_up(error.code, error.message)
        self._activity, self._resting = None, polling.Deadline(self._backoff)
        self._backoff = min(LONGEST_BACKOFF, 2 * self._backoff)
