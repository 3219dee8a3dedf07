"""Waits until what a session is doing ends, or until it needs an answer.

Each verb's wait makes a `Watch` of its session, which judges every look: an agent's turn by
turn.py, a command by its end and command_output.py, and any other program by its prompt or silence.
`asking`, `ended` and `timed_out` are the results that any wait can end with.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from surrogate import history, queue
from surrogate.detect import prompts, shell_jobs, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.gateway import command_exit, delivery
from surrogate.journal import files, markers, reading
from surrogate.model.caller import Context
from surrogate.model.errors import Error, TimedOut, command
from surrogate.model.results import Exit
from surrogate.model.results.session import NoneFinished, Outcome, Receipt, State
from surrogate.model.screen import Screen, unwrapped
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Kind, Status
from surrogate.store import launch_specs, session_state
from surrogate.store.session_state import Job, Message, SessionState
from surrogate.system import polling, processes
from surrogate.waiting import command_output
from surrogate.waiting.waiter import Waiter

if TYPE_CHECKING:
    from surrogate.detect.hook_watch import HookWatch
    from surrogate.waiting.turn import TurnWatch

T = TypeVar("T")

HELD_UP_FOR = 2.0  # Text that stays in a box for this long is not on its way out.
ASKS_AFTER = 1.0  # A program counts as silent once its screen has stood still for this long.
DIALOG_WITHIN = 4.0  # A wait that sleeps on a transcript still looks at the screen this often.
PROMPT_WITHIN = 0.03  # A prompt that takes longer after a command's end is not waited for.
# A prompt must stand this long to count. A program that was just answered, or that reads its
# terminal only in passing, shows one for a moment.
ASKING_FOR = 0.12
UNDRAWN_DIALOG_FOR = 2.5  # A state file can say "waiting" before or after the screen does.
HOOK_TICK = 0.025  # An agent's hook is listened to this often.
RECORDED_WITHIN = 0.5  # A transcript has a turn's end this soon after the screen, as a rule.
TAIL_ROWS = 5  # A timeout's result shows so many last rows.


def first(waiter: Waiter, sessions: Sequence[Session]) -> Outcome:
    """Wait for the first of these sessions to finish, for `wait` and `wait --any`."""
    watches = [WatchWithQueue(waiter.context, session) for session in sessions]
    return waiter.wait(sessions, partial(_await, waiter, watches))


def reply(waiter: Waiter, session: Session, stored: SessionState) -> Outcome:
    """Wait for the agent's reply or the command's output, for `type --wait`."""
    watch = Watch(waiter.context, session, stored, own_input=True)
    return waiter.wait([session], partial(_await, waiter, [watch]))


def reply_to_slash_command(
    waiter: Waiter, session: Session, stored: SessionState, sent: float
) -> Outcome:
    """Wait after `type --command`. No transcript has the command, so only a later turn counts."""
    unrecorded = Message(id="command", agent=stored["agent"], sent=sent)
    watch = Watch(waiter.context, session, {**stored, "message": unrecorded})
    return waiter.wait([session], partial(_await, waiter, [watch]))


def command_end(waiter: Waiter, seen: Observation, stored: SessionState) -> Outcome:
    """Wait for the command that `run` has just seen start."""
    watch = Watch(waiter.context, seen.session, stored, own_input=True)

    def wait(timeout: float) -> Outcome:
        done = watch.judge(seen)
        return _as_command(with_cursor(done, seen) if done else _await(waiter, [watch], timeout))

    return waiter.wait([seen.session], wait, may_yield=False)


def repeated_command_end(waiter: Waiter, session: Session, stored: SessionState) -> Outcome:
    """Wait in a repeat of `run`, whose command is still the shell's last."""
    wait = partial(_await, waiter, [Watch(waiter.context, session, stored)])
    return _as_command(waiter.wait([session], wait, may_yield=False))


def past_command_end(seen: Observation, job: Job) -> Outcome:
    """The result of a repeat of `run`, whose shell has had other input since."""
    return _as_command(command_output.of_past_job(seen, job))


def launch_end(waiter: Waiter, session: Session) -> Outcome:
    """Wait for the command that the session was started with, for `new --wait`."""
    watch = Watch(waiter.context, session, session_state.load(session), own_input=True)

    def wait(timeout: float) -> Outcome:
        result = _await(waiter, [watch], timeout)
        if watch.seen.exit_code is not None:
            result = command_output.of_launch(waiter.context, watch.seen)
        return _as_command(result)

    return waiter.wait([session], wait, may_yield=False)


def with_receipt(result: Outcome, receipt: Receipt) -> Outcome:
    """Add the receipt of the call that typed to the result of its wait."""
    of_receipt = {k: v for k, v in vars(receipt).items() if k in ("id", "repeated")}
    if "delivery" in vars(receipt):
        of_receipt["delivery"] = delivery.after_wait(receipt.delivery, result._rejected)
    earlier = [each for each in receipt.warnings if each not in result.warnings]
    return result._replace(**of_receipt)._warned(earlier)


def with_cursor(result: Outcome, seen: Observation) -> Outcome:
    """Add the journal's present cursor to a result that has none, since it shows no output."""
    folder = seen.session.journal_folder
    if result.cursor or seen.profile or not files.size_of(folder, files.HEAD):
        return result
    with reading.caught_up(folder) as journal:
        return result._replace(cursor=reading.make_cursor(journal, journal.kept.stop))


def until(
    waiter: Waiter, watches: Sequence["Watch"], look: Callable[[], T | None], timeout: float
) -> T | None:
    """Call `look` whenever one of these watches may have news, until it finds something."""
    news = polling.News(
        lambda: [watch.version() for watch in watches],
        lambda: min(watch.longest_sleep() for watch in watches),
        lambda: min(watch.due_in() for watch in watches),
    )
    return polling.until(
        look,
        max(timeout, 2 * ASKING_FOR),
        lambda: [watch.quick_reading() for watch in watches],
        news=news,
        between_looks=waiter.between_looks,
    )


def _await(waiter: Waiter, watches: Sequence["Watch"], timeout: float) -> Outcome:
    def look() -> Outcome | None:
        for watch in watches:
            if result := watch.look():
                return with_cursor(result, watch.seen)
        return None

    if result := until(waiter, watches, look, timeout):
        return result
    if len(watches) == 1:
        [watch] = watches
        late = watch.with_output(timed_out(watch.seen, timeout, "finish"))
        return with_cursor(late, watch.seen)
    aliases = [watch.seen.session.alias for watch in watches]
    titles = ", ".join(watch.seen.session.title for watch in watches)
    message = f"none of {titles} finished in {timeout:g} s"
    error = TimedOut("timeout", message, [command("wait", "--any", *aliases)])
    error._known = NoneFinished(sessions=[State(**watch.seen.fields()) for watch in watches])
    raise error


def _as_command(result: Outcome) -> Outcome:
    """The result for a verb that started the command: `ok` only if that exited with 0."""
    alias = result.alias
    if result._exit == Exit.TIMEOUT:
        return result._replace(next=[*result.next, command("interrupt", alias)])
    if result.error:
        return result
    if result.exit_code is not None or result.output is None:  # With neither, it still runs.
        return result._replace(ok=result.exit_code == 0)
    message = f"the command in {result._title} ended without reporting a status"
    return result._failed(Exit.ERROR, "no-exit-code", message, command("read", alias))


class Watch:
    """One session's wait. `look` gives the result once there is one."""

    def __init__(
        self, context: Context, session: Session, stored: SessionState, own_input: bool = False
    ) -> None:
        self._context = context
        self.seen = Observation(session, Screen())
        self._stored, self._journal = stored, session.journal_folder
        self._own_input = own_input  # The caller has just typed, and wants what that brings.
        self._turn: TurnWatch | None = None
        self._hook: HookWatch | None = None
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
        finally:
            self._note_hook()
        return self.judge(self.seen)

    def _note_hook(self) -> None:
        if self.seen.hook and not self._hook:
            from surrogate.detect.hook_watch import HookWatch

            self._hook = HookWatch(HOOK_TICK, lingers=RECORDED_WITHIN)
        if self._hook:
            self._hook.after_look(self.seen)

    def judge(self, seen: Observation) -> Outcome | None:
        """The result that this look gives, or None if the wait goes on."""
        still = self._still.seconds((seen.status, seen.screen.rows, seen.screen.top))
        job, message = self._stored.get("job"), self._stored.get("message")
        if seen.profile:
            return self._of_agent(seen)
        if message and not processes.get(message["agent"]):
            replied = self._turn.finished(seen) if self._turn else None
            return replied or with_cut_off(ended(seen, "the agent in "), seen)
        if job and (done := command_exit.concluded(self._context, seen, job, self._watched)):
            self._stored["job"] = done
            if command_output.was_killed(seen, done):
                return self.with_output(ended(seen))
            if seen.status == Status.RUNNING and self._status.seconds(done) < PROMPT_WITHIN:
                return None  # The shell is still drawing its prompt.
            if self._own_input and done.get("typed_into"):
                printed = command_output.since_input(seen, self._stored, done)
                return command_output.with_result(printed, done)
            return command_output.of_job(seen, done)
        self._watched = True
        if job and shell_jobs.back_at_prompt(seen, job):
            return None  # Its command is about to be typed, so this prompt asks nothing.
        if seen.status == Status.ENDED:
            launch = self._stored.get("launch")
            known = launch and launch["is_job"] and seen.exit_code is not None
            since = self._stored if self._own_input and self._stored.get("mark") else None
            if known:
                return command_output.of_launch(self._context, seen, since)
            return with_cut_off(ended(seen), seen)
        result = self._at_prompt(_with_silence(seen, still), still)
        # An agent that this wait has seen may have died, and left the keyboard to its shell.
        return with_cut_off(result, seen) if result and self._turn else result

    def quick_reading(self) -> object:
        """A cheap sign of change. The journal's marks grow when a command ends, even behind ssh."""
        return state.quick_reading(self.seen.session), files.size_of(self._journal, files.MARKS)

    def version(self) -> object:
        return self._turn.version() if self._turn else files.head_version(self._journal)

    def due_in(self) -> float:
        """0 if the hook has spoken, or its agent has recorded an end that the hook tells later."""
        if not self._hook:
            return math.inf
        return 0.0 if self._turn and self._turn.has_named_news() else self._hook.due_in()

    def longest_sleep(self) -> float:
        """How long to do without a look. A journal gets all output; a transcript lacks dialogs."""
        if self._hook and self._hook.is_at_work and self.version():
            return DIALOG_WITHIN
        if self._turn:
            is_in_turn = self._turn.awaits_end and self.seen.status == Status.RUNNING
            return DIALOG_WITHIN if is_in_turn else 0.0
        return polling.LONGEST_SLEEP if files.has_writer(self._journal) else 0.0

    def _of_agent(self, seen: Observation) -> Outcome | None:
        from surrogate.waiting.turn import TurnWatch

        message = self._stored.get("message")
        if message and message["agent"] != seen.program.pid:
            self._stored["message"] = None  # It went to an earlier agent in this session.
        self._turn = self._turn or TurnWatch(self._stored, self._own_input)
        if replied := self._turn.look(seen):
            # With no message of its own, the agent's last turn may be one from before a restart.
            is_news = self._own_input or self._stored.get("message")
            return replied if is_news else with_cut_off(replied, seen)
        dialog = seen.dialog
        if dialog and not dialog.asks and self._turn.awaits_end:
            return None  # A person is only looking at something, and the turn needs no answer.
        drawn = dialog.id if dialog and dialog.is_drawn else None
        asked_for = self._status.seconds((seen.status, drawn))
        needed = UNDRAWN_DIALOG_FOR if dialog and not drawn else ASKING_FOR
        return asking(seen) if seen.status in ASKING and asked_for >= needed else None

    def _at_prompt(self, seen: Observation, still: float) -> Outcome | None:
        job, watermark = self._stored.get("job"), self._stored.get("mark")
        # A REPL's prompt ends what was typed into it, but not the job that started the REPL.
        inside_job = job and seen.program.pid != job["shell"] and job.get("typed_into")
        if seen.status == Status.IDLE and (not job or inside_job):
            is_old_prompt = watermark and not watermarks.prompts_again(seen, watermark)
            if is_old_prompt and still < ASKING_FOR * 4:
                return None
            if not (self._own_input and watermark):
                return Outcome(**seen.fields())
            return command_output.since_input(seen, self._stored)
        if seen.status not in (*ASKING, Status.IDLE) or still < ASKING_FOR:
            return None
        if seen.status == Status.IDLE:  # It is a REPL or a shell inside the job.
            seen = seen._replace(status=Status.AWAITING_INPUT)
        return self.with_output(asking(seen))

    def with_output(self, result: Outcome) -> Outcome:
        """An unfinished result, with what has been printed so far."""
        seen, job, watermark = self.seen, self._stored.get("job"), self._stored.get("mark")
        if seen.profile or not (job or self._own_input):
            return result
        try:
            if job and not job.get("typed_into"):
                so_far = command_output.of_job(seen, job)
            elif watermark:
                so_far = command_output.since_input(
                    seen._replace(status=result.status), self._stored
                )
            else:
                so_far = command_output.of_launch(self._context, seen)
        except Error:
            return result
        rest = () if seen.screen.modes.alternate else so_far.next  # No log has a full screen.
        return so_far._replace(**vars(result) | {"next": [*result.next, *rest]})


class WatchWithQueue(Watch):
    """A watch for which an agent is not done while a queued message is about to begin a turn."""

    def __init__(self, context: Context, session: Session) -> None:
        super().__init__(context, session, session_state.load(session))
        self._queue = session.settings.queue_dir / session_state.origin(session, self._stored)
        self._was_queued, self._stood = True, polling.Steady()

    def _of_agent(self, seen: Observation) -> Outcome | None:
        # Messages that wait for a retry may wait for hours, so the failure is the result.
        is_queued = self._queue.is_dir()
        is_queued = is_queued and not queue.is_behind_retry(seen.session.settings, self._queue.name)
        if is_queued or self._was_queued:
            earlier, self._stored = self._stored.get("message"), session_state.load(seen.session)
            self._turn = self._turn if self._stored.get("message") == earlier else None
        self._was_queued = is_queued
        if not is_queued or seen.status in ASKING:
            return super()._of_agent(seen)
        return self._held_up(seen)

    def longest_sleep(self) -> float:
        return 0.0 if self._was_queued and self.seen.profile else super().longest_sleep()

    def _held_up(self, seen: Observation) -> Outcome | None:
        """A failure if a pause or a draft holds up the queue.

        Either can last, and the last reply must not pass for that to the queued message.
        """
        # A courier's own text stays for seconds if the agent misses its first Enter.
        is_being_typed = any(file.suffix == queue.TAKEN for file in queue.files(self._queue))
        session, draft = seen.session, not is_being_typed and seen.box and seen.box.text
        is_paused = (
            self._stored.get("paused") or session_state.pause_file(session.settings).exists()
        )
        cause = "a pause" if is_paused else "text in its box" if draft else None
        has_stood = self._stood.seconds((cause, draft)) >= HELD_UP_FOR
        if not (cause and has_stood and seen.status == Status.IDLE):
            return None
        message = f"{session.title} is idle, but {cause} holds up a message that is queued for it"
        next_commands = command("queue", session.alias), command("handoff", session.alias)
        return Outcome(**seen.fields())._failed(Exit.WAITING, "queue-held", message, *next_commands)

    def with_output(self, result: Outcome) -> Outcome:
        if result._exit == Exit.TIMEOUT and self._queue.is_dir():
            result = result._replace(next=[*result.next, command("queue", result.alias)])
        return super().with_output(result)


def _with_silence(seen: Observation, still: float) -> Observation:
    """Take a program that seems to run as asking, if it has stopped where an answer would go.

    One look cannot tell that, so only waits do it.
    """
    if still < ASKS_AFTER or seen.status != Status.RUNNING or seen.kind != Kind.UNKNOWN:
        return seen
    if not seen.screen.modes.cursor_visible or seen.terminal.unread or seen.program.busy:
        return seen
    rule = _in_line_mode(seen) if seen.terminal.line_mode else _in_raw_mode(seen)
    if rule is None or any(map(_is_at_work, processes.descendants(seen.program.pid))):
        return seen
    return seen.because(Status.AWAITING_INPUT, rule)


def _in_line_mode(seen: Observation) -> str | None:
    """Why a silent program in line mode is asking. Linux tells that directly; others do not."""
    line = seen.screen.before_cursor
    asks = prompts.invites_an_answer(line) or line.endswith("> ")
    is_possible = seen.terminal.reading is None and seen.program.name != "sleep"
    return "it is silent after a prompt" if asks and is_possible else None


def _in_raw_mode(seen: Observation) -> str | None:
    """Why a silent program in raw mode is asking. ssh and its like are raw for any work."""
    line = seen.screen.before_cursor.rstrip()
    if seen.program.is_remote:
        return None
    if seen.screen.modes.alternate:
        return "a full-screen program is silent and shows its cursor"
    is_progress = line.endswith(("..", "…")) or prompts.is_percent(line)
    return "it reads keys, and is silent in mid-line" if line and not is_progress else None


def _is_at_work(process: processes.Process) -> bool:
    return process.name == "sleep" or process.state in "RD"


def asking(seen: Observation) -> Outcome:
    """The result for a session that needs an answer."""
    alias, result = seen.session.alias, Outcome(**seen.fields())
    question, next_command = _question(seen), command("handoff", alias)
    if seen.dialog:
        message = f"{seen.session.title} {seen.dialog.described}"
        next_command = command("answer", alias, "cancel") if seen.dialog.is_panel else next_command
    elif seen.status == Status.AWAITING_SECRET:
        message = f"{seen.session.title} is asking for a secret, which only a person may type"
    elif prompts.is_pager(seen.screen):
        message, next_command = f"{seen.session.title} shows a pager", command("send", alias, "q")
    else:
        message = f"{seen.session.title} is waiting for input{question and f': {question}'}"
        next_command = command("help", "type")
    result = result if seen.dialog else result._replace(prompt=question)
    return result._failed(
        Exit.WAITING, seen.status.value, message, command("read", alias), next_command
    )


def ended(seen: Observation, what: str = "") -> Outcome:
    """The result for a session that has ended. `what` goes before its name in the message."""
    alias = seen.session.alias
    status = "" if seen.exit_code is None else f" with status {seen.exit_code}"
    next_command = command("read", alias) if any(seen.screen.rows) else command("list")
    result = Outcome(**seen.fields(), exit_code=seen.exit_code)._replace(status=Status.ENDED)
    return result._failed(
        Exit.ENDED, "ended", f"{what}{seen.session.title} has ended{status}", next_command
    )


def with_cut_off(result: Outcome, seen: Observation) -> Outcome:
    """The result, or else one that says that the session's last turn was cut off."""
    from surrogate.verbs import cut_offs, ends

    settings, origin = seen.session.settings, history.origin_of(seen.session)
    if origin in history.with_ended_process(settings):
        ends.settle_one(settings, origin)
    return cut_off(seen) if cut_offs.standing(settings, origin, seen) else result


def cut_off(seen: Observation) -> Outcome:
    """The result for a turn that its agent did not live to finish. Another may run there by now."""
    alias, title = seen.session.alias, seen.session.title
    if seen.profile:
        message = f"the turn of {title} was cut off when its agent ended; it may be half done"
        result = Outcome(**seen.fields(), source="transcript", interrupted=False)
        next_command = command("read", alias, "--conversation")
        return result._failed(Exit.TURN_FAILED, "turn-failed", message, next_command)
    result = ended(seen, "the agent in ")
    assert result.error
    origin = history.origin_of(seen.session)
    may_restart = seen.status == Status.ENDED and launch_specs.load(seen.session.settings, origin)
    restart = [command("restart", alias, "--continue")] if may_restart else []
    message = f"{result.error.message}, and its turn was cut off"
    return result._failed(Exit.ENDED, "ended", message, *result.next, *restart)


def timed_out(seen: Observation, timeout: float | None, awaited: str) -> Outcome:
    """The result for a session that did not do what was `awaited` in time."""
    alias = seen.session.alias
    has_cause = seen.status == Status.UNKNOWN and seen.status_rule
    why = f", since {seen.status_rule}" if has_cause else ""
    what = f"has yet to {awaited}" if timeout is None else f"did not {awaited} in {timeout:g} s"
    message = f"{seen.session.title} {what}; it is {seen.status}{why}"
    result = Outcome(**seen.fields(), tail=_last_rows(seen)[-TAIL_ROWS:])
    next_commands = command("wait", alias), command("read", alias)
    return result._failed(Exit.TIMEOUT, "timeout", message, *next_commands)


def _question(seen: Observation) -> str:
    """The last row, as what the program asks. The line that `run` typed is no question."""
    last = "".join(seen.screen.last_rows(1)).strip()
    return last if markers.without_markers([last]) else ""


def _last_rows(seen: Observation) -> list[str]:
    screen = seen.screen
    lines = unwrapped([*screen.scrollback, *screen.rows], screen.width)
    has_markers = any("[run " in line for line in lines)
    return [*filter(None, markers.without_markers(lines) if has_markers else screen.rows)]
