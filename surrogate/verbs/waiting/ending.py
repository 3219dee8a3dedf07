"""Waiting until whatever a session is doing ends, or until it needs an answer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from surrogate.model.errors import Error
from surrogate.model.errors import command as surrogate
from surrogate.model.result import Exit, Problem, Result
from surrogate.model.screen import Screen, without_blank_end
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.observe import state, watermarks
from surrogate.observe.observation import Observation
from surrogate.store import memory as memories
from surrogate.store.memory import Memory
from surrogate.system import polling, processes
from surrogate.verbs.waiting import command, outcome

if TYPE_CHECKING:
    from surrogate.verbs.waiting.turn import TurnWatch

# A prompt must stand this long to count. A program that was just answered, or that reads its
# terminal only in passing, shows one for a moment.
ASKING_FOR = 0.12
UNDRAWN_DIALOG_FOR = 2.5  # a state file can say "waiting" just before or after the screen does
PROMPT_WITHIN = 0.03  # after a command's end mark; a slower prompt is not waited for


class Watch:
    """One session's wait. `look` gives the result once there is one."""

    def __init__(self, session: Session, memory: Memory, own_input: bool = False) -> None:
        self.seen = Observation(session, Screen())
        self._memory = memory
        self._own_input = own_input  # the caller has just typed, and wants what that brings
        self._turn: TurnWatch | None = None
        self._still, self._status = polling.Steady(), polling.Steady()
        self._watched = own_input  # whether the job was seen running

    def look(self) -> Result | None:
        try:
            self.seen = state.observe(self.seen.session)
        except Error as failure:
            if failure.code != "unresponsive":
                raise
            self.seen = self.seen.because(Status.UNKNOWN, failure.message)
            return None  # it may come round
        return self.judge(self.seen)

    def judge(self, seen: Observation) -> Result | None:
        still = self._still.seconds((seen.status, seen.screen.rows, seen.screen.top))
        job, message = self._memory.get("job"), self._memory.get("message")
        if seen.profile:
            return self._of_agent(seen)
        if message and not processes.get(message["agent"]):
            replied = self._turn.finished(seen) if self._turn else None
            return replied or outcome.ended(seen, "the agent in ")
        if job and (done := command.concluded(seen, job, self._watched)):
            self._memory["job"] = done
            if command.was_killed(seen, done):
                return outcome.ended(seen)
            drawing = seen.status == Status.RUNNING and self._status.seconds(done) < PROMPT_WITHIN
            return None if drawing else command.of_job(seen, done)
        self._watched = True
        if seen.status == Status.ENDED:
            launch = self._memory.get("launch")
            known = launch and launch["is_job"] and seen.exit_code is not None
            return command.of_launch(seen) if known else outcome.ended(seen)
        return self._at_prompt(seen, still)

    def _of_agent(self, seen: Observation) -> Result | None:
        from surrogate.verbs.waiting.turn import TurnWatch

        message = self._memory.get("message")
        if message and message["agent"] != seen.program.pid:
            self._memory["message"] = None  # it went to an earlier agent in this session
        self._turn = self._turn or TurnWatch(self._memory, self._own_input)
        if replied := self._turn.look(seen):
            return replied
        drawn = seen.dialog.id if seen.dialog and seen.dialog.choices else None
        asked_for = self._status.seconds((seen.status, drawn))
        needed = UNDRAWN_DIALOG_FOR if seen.dialog and not drawn else ASKING_FOR
        return outcome.asking(seen) if seen.status in ASKING and asked_for >= needed else None

    def _at_prompt(self, seen: Observation, still: float) -> Result | None:
        job, mark = self._memory.get("job"), self._memory.get("mark")
        # A REPL's prompt ends what was typed into it, but not the job that started the REPL.
        inside_job = job and seen.program.pid != job["shell"] and job.get("typed_into")
        if seen.status == Status.IDLE and (not job or inside_job):
            if mark and not watermarks.prompts_again(seen, mark) and still < ASKING_FOR * 4:
                return None
            if not (self._own_input and mark):
                return Result(seen.status, seen.fields())
            lines = without_blank_end(watermarks.new_lines(seen, mark))[
                :-1
            ]  # the last is the prompt
            return command.printed(seen, lines, False, {})
        if seen.status not in (*ASKING, Status.IDLE) or still < ASKING_FOR:
            return None
        if seen.status == Status.IDLE:  # a REPL or a shell inside the job
            seen = seen._replace(status=Status.AWAITING_INPUT)
        return self.with_output(outcome.asking(seen))

    def with_output(self, result: Result) -> Result:
        """An unfinished result, with what has been printed so far."""
        seen, job, mark = self.seen, self._memory.get("job"), self._memory.get("mark")
        if seen.profile or not (job or self._own_input):
            return result
        try:
            if job and not job.get("typed_into"):
                so_far = command.of_job(seen, job)
            elif mark:
                so_far = command.printed(seen, watermarks.new_lines(seen, mark), False, {})
            else:
                so_far = command.of_launch(seen)
        except Error:
            return result
        return result._replace(text=so_far.text, notes=so_far.notes).adding(**so_far.fields)


def first(sessions: Sequence[Session], timeout: float) -> Result:
    """`wait`, and `wait --any`."""
    watches = [Watch(session, memories.load(session)) for session in sessions]
    result = _await(watches, timeout)
    if result.exit == Exit.DONE and "exit_code" in result.fields:
        line = f"exit code {result.fields['exit_code']}".replace("None", "unknown")
        result = result._replace(text=f"{result.text}\n{line}".lstrip("\n"))
    return result


def after_input(session: Session, memory: Memory, timeout: float) -> Result:
    """`type --wait`."""
    return _await([Watch(session, memory, own_input=True)], timeout)


def of_command(seen: Observation, memory: Memory, timeout: float) -> Result:
    """`run`, which has just seen its command start."""
    watch = Watch(seen.session, memory, own_input=True)
    return _as_command(watch.judge(seen) or _await([watch], timeout))


def of_launch(session: Session, timeout: float) -> Result:
    """`new --wait`."""
    watch = Watch(session, memories.load(session), own_input=True)
    result = _await([watch], timeout)
    if watch.seen.exit_code is not None:
        result = command.of_launch(watch.seen)
    return _as_command(result)


def _await(watches: list[Watch], timeout: float) -> Result:
    result = polling.until(
        lambda: next(filter(None, (watch.look() for watch in watches)), None),
        max(timeout, 2 * ASKING_FOR),
        lambda: [state.quick_reading(watch.seen.session) for watch in watches],
    )
    if result:
        return result
    if len(watches) == 1:
        return watches[0].with_output(outcome.timed_out(watches[0].seen, timeout, "finish"))
    aliases = [watch.seen.session.alias for watch in watches]
    problem = Problem("timeout", f"none of {', '.join(aliases)} finished in {timeout:g} s")
    fields = {"sessions": [watch.seen.fields() for watch in watches]}
    return Result("", fields, Exit.TIMEOUT, problem, [surrogate("wait", "--any", *aliases)])


def _as_command(result: Result) -> Result:
    """With the exit status of the command itself, as timeout(1) has it."""
    code, alias = result.fields.get("exit_code"), result.fields["alias"]
    if result.exit == Exit.DONE and code is not None:
        return result._replace(exit=code)
    if result.exit == Exit.DONE and "output" in result.fields:
        problem = Problem(
            "no-exit-code", f"the command in {alias} ended without reporting a status"
        )
        return result._replace(exit=Exit.RUN_FAILED, error=problem, next=[surrogate("read", alias)])
    if result.exit == Exit.ENDED:
        return result._replace(exit=Exit.RUN_FAILED)
    stop = [surrogate("interrupt", alias)] if result.exit == Exit.TIMEOUT else []
    return result._replace(exit=Exit.RUN_UNFINISHED, next=[*result.next, *stop])
