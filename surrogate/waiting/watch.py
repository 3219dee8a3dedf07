"""Judging from each look whether what a session does has ended, or needs an answer.

The results that any wait can end with, each with its way forward.

What a program's silence says. One look cannot tell that, so only waits use this.
"""

from typing import TYPE_CHECKING

from surrogate.detect import jobs, prompts, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.gateway import job_ends
from surrogate.journal import files, markers
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.screen import Screen, unwrapped
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Kind, Status
from surrogate.store.session_state import Memory
from surrogate.system import polling, processes
from surrogate.waiting import command as waiting_command

if TYPE_CHECKING:
    from surrogate.waiting.turn import TurnWatch


TAIL_ROWS = 5


ASKS_AFTER = 1.0  # The screen must have stood still for this many seconds.


# A prompt must stand this long to count. A program that was just answered, or that reads its
# terminal only in passing, shows one for a moment.
ASKING_FOR = 0.12
UNDRAWN_DIALOG_FOR = 2.5  # A state file can say "waiting" before or after the screen does.
DIALOG_WITHIN = 4.0  # A wait that sleeps on a transcript still looks at the screen this often.
PROMPT_WITHIN = 0.03  # A prompt that takes longer after a command's end is not waited for.


def asking(seen: Observation) -> Outcome:
    alias, result = seen.session.alias, Outcome(**seen.fields())
    question, next_command = _question(seen), command("handoff", alias)
    if seen.dialog:
        message = f"{alias} {seen.dialog.described}"
        next_command = command("answer", alias, "cancel") if seen.dialog.is_panel else next_command
    elif seen.status == Status.AWAITING_SECRET:
        message = f"{alias} is asking for a secret, which only a person may type"
    elif prompts.is_pager(seen.screen):
        message, next_command = f"{alias} shows a pager", command("send", alias, "q")
    else:
        message = f"{alias} is waiting for input{question and f': {question}'}"
        next_command = command("help", "type")
    result = result if seen.dialog else result._replace(prompt=question)
    return result._failed(
        Exit.WAITING, seen.status.value, message, command("read", alias), next_command
    )


def _question(seen: Observation) -> str:
    """A command that has printed nothing has asked nothing, so its own line is no question."""
    last = "".join(seen.screen.last_rows(1)).strip()
    return last if markers.without_markers([last]) else ""


def _last_rows(seen: Observation) -> list[str]:
    screen = seen.screen
    lines = unwrapped([*screen.scrollback, *screen.rows], screen.width)
    has_markers = any("[run " in line for line in lines)
    return [*filter(None, markers.without_markers(lines) if has_markers else screen.rows)]


def ended(seen: Observation, what: str = "") -> Outcome:
    alias = seen.session.alias
    status = "" if seen.exit_code is None else f" with status {seen.exit_code}"
    next_command = command("read", alias) if any(seen.screen.rows) else command("list")
    result = Outcome(**seen.fields(), exit_code=seen.exit_code)._replace(status=Status.ENDED)
    return result._failed(Exit.ENDED, "ended", f"{what}{alias} has ended{status}", next_command)


def timed_out(seen: Observation, timeout: float, awaited: str) -> Outcome:
    alias = seen.session.alias
    has_cause = seen.status == Status.UNKNOWN and seen.status_rule
    why = f", since {seen.status_rule}" if has_cause else ""
    message = f"{alias} did not {awaited} in {timeout:g} s; it is {seen.status}{why}"
    result = Outcome(**seen.fields(), tail=_last_rows(seen)[-TAIL_ROWS:])
    next_commands = command("wait", alias), command("read", alias)
    return result._failed(Exit.TIMEOUT, "timeout", message, *next_commands)


def with_silence(seen: Observation, still: float) -> Observation:
    """A program that seems to run is asking, if it has stopped where an answer would go."""
    if still < ASKS_AFTER or seen.status != Status.RUNNING or seen.kind != Kind.UNKNOWN:
        return seen
    if not seen.screen.modes.cursor_visible or seen.terminal.unread or seen.program.busy:
        return seen
    rule = _in_line_mode(seen) if seen.terminal.line_mode else _in_raw_mode(seen)
    if rule is None or any(map(_is_at_work, processes.descendants(seen.program.pid))):
        return seen
    return seen.because(Status.AWAITING_INPUT, rule)


def _in_line_mode(seen: Observation) -> str | None:
    """Only Linux tells whether a program is reading."""
    line = seen.screen.before_cursor
    asks = prompts.invites_an_answer(line) or line.endswith("> ")
    is_possible = seen.terminal.reading is None and seen.program.name != "sleep"
    return "it is silent after a prompt" if asks and is_possible else None


def _in_raw_mode(seen: Observation) -> str | None:
    """A program makes its terminal raw to read keys. But ssh and the like do so for any work."""
    line = seen.screen.before_cursor.rstrip()
    if seen.program.is_remote:
        return None
    if seen.screen.modes.alternate:
        return "a full-screen program is silent and shows its cursor"
    is_progress = line.endswith(("..", "…")) or prompts.is_percent(line)
    return "it reads keys, and is silent in mid-line" if line and not is_progress else None


def _is_at_work(process: processes.Process) -> bool:
    return process.name == "sleep" or process.state in "RD"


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
            return replied or ended(seen, "the agent in ")
        if job and (done := job_ends.concluded(self._context, seen, job, self._watched)):
            self._memory["job"] = done
            if waiting_command.was_killed(seen, done):
                return self.with_output(ended(seen))
            drawing = seen.status == Status.RUNNING and self._status.seconds(done) < PROMPT_WITHIN
            if drawing:
                return None
            if self._own_input and done.get("typed_into"):
                return waiting_command.with_result(
                    waiting_command.since_input(seen, self._memory, done), done
                )
            return waiting_command.of_job(seen, done)
        self._watched = True
        if job and jobs.back_at_prompt(seen, job):
            return None  # Its command is about to be typed, so this prompt asks nothing.
        if seen.status == Status.ENDED:
            launch = self._memory.get("launch")
            known = launch and launch["is_job"] and seen.exit_code is not None
            since = self._memory if self._own_input and self._memory.get("mark") else None
            return waiting_command.of_launch(self._context, seen, since) if known else ended(seen)
        return self._at_prompt(with_silence(seen, still), still)

    def quick_reading(self) -> object:
        """The journal's marks grow when a command ends, also one behind ssh."""
        return state.quick_reading(self.seen.session), files.size_of(self._journal, files.MARKS)

    def version(self) -> object:
        return self._turn.version() if self._turn else files.head_version(self._journal)

    def longest_sleep(self) -> float:
        """Whatever a session shows reaches its journal. A transcript may not tell of a dialog."""
        if self._turn:
            return DIALOG_WITHIN * (self._turn.awaits_end and self.seen.status == Status.RUNNING)
        return polling.LONGEST_SLEEP * files.has_writer(self._journal)

    def _of_agent(self, seen: Observation) -> Outcome | None:
        from surrogate.waiting.turn import TurnWatch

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
        return asking(seen) if seen.status in ASKING and asked_for >= needed else None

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
            return waiting_command.since_input(seen, self._memory)
        if seen.status not in (*ASKING, Status.IDLE) or still < ASKING_FOR:
            return None
        if seen.status == Status.IDLE:  # It is a REPL or a shell inside the job.
            seen = seen._replace(status=Status.AWAITING_INPUT)
        return self.with_output(asking(seen))

    def with_output(self, result: Outcome) -> Outcome:
        """An unfinished result, with what has been printed so far."""
        seen, job, watermark = self.seen, self._memory.get("job"), self._memory.get("mark")
        if seen.profile or not (job or self._own_input):
            return result
        try:
            if job and not job.get("typed_into"):
                so_far = waiting_command.of_job(seen, job)
            elif watermark:
                so_far = waiting_command.since_input(
                    seen._replace(status=result.status), self._memory
                )
            else:
                so_far = waiting_command.of_launch(self._context, seen)
        except Error:
            return result
        rest = () if seen.screen.modes.alternate else so_far.next  # No log has a full screen.
        return so_far._replace(**vars(result) | {"next": [*result.next, *rest]})
