"""Judging from each look whether what a session does has ended, or needs an answer."""

from typing import TYPE_CHECKING

from surrogate.gateway import job_ends
from surrogate.journal import files, writer_control
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.session import Outcome
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.observe import jobs, quiet, state, watermarks
from surrogate.observe.observation import Observation
from surrogate.store.session_state import Memory
from surrogate.system import polling, processes
from surrogate.verbs.waiting import command, outcome

if TYPE_CHECKING:
    from surrogate.verbs.waiting.turn import TurnWatch

# A prompt must stand this long to count. A program that was just answered, or that reads its
# terminal only in passing, shows one for a moment.
ASKING_FOR = 0.12
UNDRAWN_DIALOG_FOR = 2.5  # A state file can say "waiting" before or after the screen does.
DIALOG_WITHIN = 4.0  # A wait that sleeps on a transcript still looks at the screen this often.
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
                return self.with_output(outcome.ended(seen))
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
        return self._turn.version() if self._turn else writer_control.version(self._journal)

    def longest_sleep(self) -> float:
        """Whatever a session shows reaches its journal. A transcript may not tell of a dialog."""
        if self._turn:
            return DIALOG_WITHIN * (self._turn.awaits_end and self.seen.status == Status.RUNNING)
        return polling.LONGEST_SLEEP * writer_control.is_alive(self._journal)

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
