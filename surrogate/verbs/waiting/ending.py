"""Waiting until whatever a session is doing ends, or until it needs an answer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from surrogate.gateway import job_ends
from surrogate.journal import files, link
from surrogate.model.caller import Context
from surrogate.model.errors import Error, TimedOut
from surrogate.model.errors import command as surrogate
from surrogate.model.results.base import Exit
from surrogate.model.results.session import (
    NoneFinished,
    Outcome,
    Receipt,
    State,
)
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Delivery, Status
from surrogate.observe import jobs, quiet, state, watermarks
from surrogate.observe.observation import Observation
from surrogate.store import memory as memories
from surrogate.store.memory import Job, Memory
from surrogate.system import polling, processes
from surrogate.verbs.waiting import command, outcome

if TYPE_CHECKING:
    from surrogate.verbs.waiting.turn import TurnWatch

# A prompt must stand this long to count. A program that was just answered, or that reads its
# terminal only in passing, shows one for a moment.
ASKING_FOR = 0.12
UNDRAWN_DIALOG_FOR = 2.5  # A state file can say "waiting" before or after the screen does.
DIALOG_WITHIN = 4.0  # A wait that sleeps on a transcript still looks at the screen this often.
HELD_UP_FOR = 2.0  # Text that stays in a box for this long is no courier's.
PROMPT_WITHIN = 0.03  # A prompt that takes longer after a command's end is not waited for.


class Watch:
    """One session's wait. `look` gives the result once there is one."""

    def __init__(
        self, context: Context, session: Session, memory: Memory, own_input: bool = False
    ) -> None:
        self._context = context
        self.seen = Observation(session, Screen())
        self._memory, self._journal = memory, session.journal_folder
        self._own_input = own_input  # The caller has just typed, and wants what that brings.
        self._turn: TurnWatch | None = None
        self._still, self._status = polling.Steady(), polling.Steady()
        self._watched = own_input  # The job was seen running.

    def look(self) -> Outcome | None:
        try:
            self.seen = state.observe(self.seen.session)
        except Error as failure:
            if failure.code != "unresponsive":
                raise
            self.seen = self.seen.because(Status.UNKNOWN, failure.message)
            return None  # The host may answer again.
        return self.judge(self.seen)

    def judge(self, seen: Observation) -> Outcome | None:
        still = self._still.seconds((seen.status, seen.screen.rows, seen.screen.top))
        job, message = self._memory.get("job"), self._memory.get("message")
        if seen.profile:
            return self._of_agent(seen)
        if message and not processes.get(message["agent"]):
            replied = self._turn.finished(seen) if self._turn else None
            return replied or outcome.ended(seen, "the agent in ")
        if job and (done := job_ends.concluded(self._context, seen, job, self._watched)):
            self._memory["job"] = done
            if command.was_killed(seen, done):
                return outcome.ended(seen)
            drawing = seen.status == Status.RUNNING and self._status.seconds(done) < PROMPT_WITHIN
            if drawing:
                return None
            if self._own_input and done.get("typed_into"):
                return command.with_result(command.since_input(seen, self._memory, done), done)
            return command.of_job(seen, done)
        self._watched = True
        if job and jobs.back_at_prompt(seen, job):
            return None  # Its command is about to be typed, so this prompt asks nothing.
        if seen.status == Status.ENDED:
            launch = self._memory.get("launch")
            known = launch and launch["is_job"] and seen.exit_code is not None
            since = self._memory if self._own_input and self._memory.get("mark") else None
            return command.of_launch(self._context, seen, since) if known else outcome.ended(seen)
        return self._at_prompt(quiet.with_silence(seen, still), still)

    def quick_reading(self) -> object:
        """The journal's marks grow when a command ends, also one behind ssh."""
        return state.quick_reading(self.seen.session), files.size_of(self._journal, files.MARKS)

    def version(self) -> object:
        return self._turn.version() if self._turn else link.version(self._journal)

    def longest_sleep(self) -> float:
        """Whatever a session shows reaches its journal. A transcript may not tell of a dialog."""
        if self._turn:
            return DIALOG_WITHIN * (self._turn.awaits_end and self.seen.status == Status.RUNNING)
        return polling.LONGEST_SLEEP * link.is_alive(self._journal)

    def _of_agent(self, seen: Observation) -> Outcome | None:
        from surrogate.verbs.waiting.turn import TurnWatch

        message = self._memory.get("message")
        if message and message["agent"] != seen.program.pid:
            self._memory["message"] = None  # It went to an earlier agent in this session.
        self._turn = self._turn or TurnWatch(self._memory, self._own_input)
        if replied := self._turn.look(seen):
            return replied
        dialog = seen.dialog
        if dialog and not dialog.asks and self._turn.awaits_end:
            return None  # A person is only looking at something, and the turn needs no answer.
        drawn = dialog.id if dialog and (dialog.choices or not dialog.asks) else None
        asked_for = self._status.seconds((seen.status, drawn))
        needed = UNDRAWN_DIALOG_FOR if dialog and not drawn else ASKING_FOR
        return outcome.asking(seen) if seen.status in ASKING and asked_for >= needed else None

    def _at_prompt(self, seen: Observation, still: float) -> Outcome | None:
        job, watermark = self._memory.get("job"), self._memory.get("mark")
        # A REPL's prompt ends what was typed into it, but not the job that started the REPL.
        inside_job = job and seen.program.pid != job["shell"] and job.get("typed_into")
        if seen.status == Status.IDLE and (not job or inside_job):
            if (
                watermark
                and not watermarks.prompts_again(seen, watermark)
                and still < ASKING_FOR * 4
            ):
                return None
            if not (self._own_input and watermark):
                return Outcome(**seen.fields())
            return command.since_input(seen, self._memory)
        if seen.status not in (*ASKING, Status.IDLE) or still < ASKING_FOR:
            return None
        if seen.status == Status.IDLE:  # It is a REPL or a shell inside the job.
            seen = seen._replace(status=Status.AWAITING_INPUT)
        return self.with_output(outcome.asking(seen))

    def with_output(self, result: Outcome) -> Outcome:
        """An unfinished result, with what has been printed so far."""
        seen, job, watermark = self.seen, self._memory.get("job"), self._memory.get("mark")
        if seen.profile or not (job or self._own_input):
            return result
        try:
            if job and not job.get("typed_into"):
                so_far = command.of_job(seen, job)
            elif watermark:
                so_far = command.since_input(seen._replace(status=result.status), self._memory)
            else:
                so_far = command.of_launch(self._context, seen)
        except Error:
            return result
        rest = () if seen.screen.modes.alternate else so_far.next  # No log has a full screen.
        return so_far._replace(**vars(result) | {"next": [*result.next, *rest]})


class _WatchWithQueue(Watch):
    """An agent is not done while a queued message is about to begin another turn."""

    def __init__(self, context: Context, session: Session) -> None:
        super().__init__(context, session, memories.load(session))
        self._queue = session.settings.queue_dir / memories.origin(session, self._memory)
        self._was_queued, self._stood = True, polling.Steady()

    def _of_agent(self, seen: Observation) -> Outcome | None:
        is_queued = self._queue.is_dir()
        if is_queued or self._was_queued:
            earlier, self._memory = self._memory.get("message"), memories.load(seen.session)
            self._turn = self._turn if self._memory.get("message") == earlier else None
        self._was_queued = is_queued
        if not is_queued or seen.status in ASKING:
            return super()._of_agent(seen)
        return self._held_up(seen)

    def longest_sleep(self) -> float:
        return 0.0 if self._was_queued and self.seen.profile else super().longest_sleep()

    def _held_up(self, seen: Observation) -> Outcome | None:
        """A pause or a draft can last, and the last reply must not pass for the queued one's."""
        session, draft = seen.session, seen.box and seen.box.text
        is_paused = self._memory.get("paused") or memories.pause_file(session.settings).exists()
        cause = "a pause" if is_paused else "text in its box" if draft else None
        has_stood = self._stood.seconds((cause, draft)) >= HELD_UP_FOR
        if not (cause and has_stood and seen.status == Status.IDLE):
            return None
        message = f"{session.alias} is idle, but {cause} holds up a message that is queued for it"
        ways = surrogate("queue", session.alias), surrogate("handoff", session.alias)
        return Outcome(**seen.fields())._failed(Exit.WAITING, "queue-held", message, *ways)

    def with_output(self, result: Outcome) -> Outcome:
        is_late = result._exit == Exit.TIMEOUT and self._queue.is_dir()
        ways = [surrogate("queue", result.alias)] * is_late
        return super().with_output(result._replace(next=[*result.next, *ways]))


def with_receipt(result: Outcome, receipt: Receipt) -> Outcome:
    """The end of a wait, as the result of the call that typed."""
    of_receipt = {k: v for k, v in vars(receipt).items() if k in ("id", "repeated", "warnings")}
    if "delivery" in vars(receipt):
        of_receipt["delivery"] = Delivery.REJECTED if result._rejected else receipt.delivery
    return result._replace(**of_receipt)


def first(context: Context, sessions: Sequence[Session], timeout: float) -> Outcome:
    """`wait`, and `wait --any`."""
    return _await([_WatchWithQueue(context, session) for session in sessions], timeout)


def after_input(context: Context, session: Session, memory: Memory, timeout: float) -> Outcome:
    """`type --wait`."""
    return _await([Watch(context, session, memory, own_input=True)], timeout)


def after_slash_command(
    context: Context, session: Session, memory: Memory, sent: float, timeout: float
) -> Outcome:
    """`type --command --wait`. No transcript has the command, so only a later turn counts."""
    unrecorded = memories.Message(id="command", agent=memory["agent"], sent=sent)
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
    watch = Watch(context, session, memories.load(session), own_input=True)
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
        late = watch.with_output(outcome.timed_out(watch.seen, timeout, "finish"))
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
