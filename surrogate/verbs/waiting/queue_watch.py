"""Watching an agent for which messages may be queued."""

from surrogate import queue
from surrogate.detect.observation import Observation
from surrogate.model.caller import Context
from surrogate.model.errors import command as surrogate
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.store import session_state
from surrogate.system import polling
from surrogate.verbs.waiting.watch import Watch

HELD_UP_FOR = 2.0  # Text that stays in a box for this long is not on its way out.


class WatchWithQueue(Watch):
    """An agent is not done while a queued message is about to begin another turn."""

    def __init__(self, context: Context, session: Session) -> None:
        super().__init__(context, session, session_state.load(session))
        self._queue = session.settings.queue_dir / session_state.origin(session, self._memory)
        self._was_queued, self._stood = True, polling.Steady()

    def _of_agent(self, seen: Observation) -> Outcome | None:
        is_queued = self._queue.is_dir()
        if is_queued or self._was_queued:
            earlier, self._memory = self._memory.get("message"), session_state.load(seen.session)
            self._turn = self._turn if self._memory.get("message") == earlier else None
        self._was_queued = is_queued
        if not is_queued or seen.status in ASKING:
            return super()._of_agent(seen)
        return self._held_up(seen)

    def longest_sleep(self) -> float:
        return 0.0 if self._was_queued and self.seen.profile else super().longest_sleep()

    def _held_up(self, seen: Observation) -> Outcome | None:
        """A pause or a draft can last, and the last reply must not pass for the queued one's."""
        # A courier's own text stays for seconds if the agent misses its first Enter.
        is_being_typed = any(file.suffix == queue.TAKEN for file in queue.files(self._queue))
        session, draft = seen.session, not is_being_typed and seen.box and seen.box.text
        is_paused = (
            self._memory.get("paused") or session_state.pause_file(session.settings).exists()
        )
        cause = "a pause" if is_paused else "text in its box" if draft else None
        has_stood = self._stood.seconds((cause, draft)) >= HELD_UP_FOR
        if not (cause and has_stood and seen.status == Status.IDLE):
            return None
        message = f"{session.alias} is idle, but {cause} holds up a message that is queued for it"
        next_commands = surrogate("queue", session.alias), surrogate("handoff", session.alias)
        return Outcome(**seen.fields())._failed(Exit.WAITING, "queue-held", message, *next_commands)

    def with_output(self, result: Outcome) -> Outcome:
        is_late = result._exit == Exit.TIMEOUT and self._queue.is_dir()
        next_commands = [surrogate("queue", result.alias)] * is_late
        return super().with_output(result._replace(next=[*result.next, *next_commands]))
