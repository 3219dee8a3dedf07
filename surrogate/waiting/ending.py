"""Waiting until whatever a session is doing ends, or until it needs an answer.

Watching an agent for which messages may be queued.
"""

from collections.abc import Sequence
from functools import partial

from surrogate import queue
from surrogate.detect.observation import Observation
from surrogate.model.caller import Context
from surrogate.model.errors import TimedOut
from surrogate.model.errors import command as surrogate
from surrogate.model.results import Exit
from surrogate.model.results.session import NoneFinished, Outcome, Receipt, State
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Delivery, Status
from surrogate.store import session_state
from surrogate.store.session_state import Job, Memory, Message
from surrogate.system import polling
from surrogate.waiting import command
from surrogate.waiting.waiter import Waiter
from surrogate.waiting.watch import ASKING_FOR, Watch, timed_out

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


def with_receipt(result: Outcome, receipt: Receipt) -> Outcome:
    """The end of a wait, as the result of the call that typed."""
    of_receipt = {k: v for k, v in vars(receipt).items() if k in ("id", "repeated")}
    if "delivery" in vars(receipt):
        of_receipt["delivery"] = Delivery.REJECTED if result._rejected else receipt.delivery
    earlier = [each for each in receipt.warnings if each not in result.warnings]
    return result._replace(**of_receipt)._warned(earlier)


def reply(waiter: Waiter, session: Session, memory: Memory) -> Outcome:
    return waiter.wait([session], partial(after_input, waiter.context, session, memory))


def reply_to_slash_command(
    waiter: Waiter, session: Session, memory: Memory, sent: float
) -> Outcome:
    return waiter.wait(
        [session], partial(after_slash_command, waiter.context, session, memory, sent)
    )


def command_end(waiter: Waiter, seen: Observation, memory: Memory) -> Outcome:
    return waiter.wait([seen.session], partial(of_command, waiter.context, seen, memory), False)


def repeated_command_end(waiter: Waiter, session: Session, memory: Memory) -> Outcome:
    return waiter.wait(
        [session], partial(of_earlier_command, waiter.context, session, memory), False
    )


def past_command_end(seen: Observation, job: Job) -> Outcome:
    return of_past_command(seen, job)


def launch_end(waiter: Waiter, session: Session) -> Outcome:
    return waiter.wait([session], partial(of_launch, waiter.context, session), False)


def first(context: Context, sessions: Sequence[Session], timeout: float) -> Outcome:
    """`wait`, and `wait --any`."""
    return _await([WatchWithQueue(context, session) for session in sessions], timeout)


def after_input(context: Context, session: Session, memory: Memory, timeout: float) -> Outcome:
    """`type --wait`."""
    return _await([Watch(context, session, memory, own_input=True)], timeout)


def after_slash_command(
    context: Context, session: Session, memory: Memory, sent: float, timeout: float
) -> Outcome:
    """`type --command --wait`. No transcript has the command, so only a later turn counts."""
    unrecorded = Message(id="command", agent=memory["agent"], sent=sent)
    return _await([Watch(context, session, {**memory, "message": unrecorded})], timeout)


def of_command(context: Context, seen: Observation, memory: Memory, timeout: float) -> Outcome:
    """`run`, which has just seen its command start."""
    watch = Watch(context, seen.session, memory, own_input=True)
    at_once = watch.judge(seen)
    return _as_command(command.with_cursor(at_once, seen) if at_once else _await([watch], timeout))


def of_earlier_command(
    context: Context, session: Session, memory: Memory, timeout: float
) -> Outcome:
    """A repeat of `run`, whose command is still the shell's last."""
    return _as_command(_await([Watch(context, session, memory)], timeout))


def of_past_command(seen: Observation, job: Job) -> Outcome:
    """A repeat of `run`, after later input."""
    return _as_command(command.of_past_job(seen, job))


def of_launch(context: Context, session: Session, timeout: float) -> Outcome:
    """`new --wait`."""
    watch = Watch(context, session, session_state.load(session), own_input=True)
    result = _await([watch], timeout)
    if watch.seen.exit_code is not None:
        result = command.of_launch(context, watch.seen)
    return _as_command(result)


def _await(watches: Sequence[Watch], timeout: float) -> Outcome:
    def look() -> Outcome | None:
        ended = ((watch.look(), watch) for watch in watches)
        return next((command.with_cursor(it, watch.seen) for it, watch in ended if it), None)

    news = polling.News(
        lambda: [watch.version() for watch in watches],
        lambda: min(watch.longest_sleep() for watch in watches),
    )
    result = polling.until(
        look,
        max(timeout, 2 * ASKING_FOR),
        lambda: [watch.quick_reading() for watch in watches],
        news=news,
    )
    if result:
        return result
    if len(watches) == 1:
        [watch] = watches
        late = watch.with_output(timed_out(watch.seen, timeout, "finish"))
        return command.with_cursor(late, watch.seen)
    aliases = [watch.seen.session.alias for watch in watches]
    message = f"none of {', '.join(aliases)} finished in {timeout:g} s"
    error = TimedOut("timeout", message, [surrogate("wait", "--any", *aliases)])
    error._known = NoneFinished(sessions=[State(**watch.seen.fields()) for watch in watches])
    raise error


def _as_command(result: Outcome) -> Outcome:
    """For a verb that started the command. It is `ok` only if the command exited with 0."""
    alias = result.alias
    if result._exit == Exit.TIMEOUT:
        return result._replace(next=[*result.next, surrogate("interrupt", alias)])
    if result.error:
        return result
    if result.exit_code is not None or result.output is None:  # With neither, it still runs.
        return result._replace(ok=result.exit_code == 0)
    message = f"the command in {alias} ended without reporting a status"
    return result._failed(Exit.ERROR, "no-exit-code", message, surrogate("read", alias))
