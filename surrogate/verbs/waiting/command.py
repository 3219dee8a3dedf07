"""How a command from `run` or `new` ended, and what it printed."""

from surrogate import hosts
from surrogate.gateway import job_ends
from surrogate.model.caller import Context
from surrogate.model.errors import Ended
from surrogate.model.results.session import Outcome
from surrogate.model.screen import without_blank_end
from surrogate.model.states import Status
from surrogate.observe import jobs
from surrogate.observe.observation import Observation
from surrogate.store.memory import Job

KEPT_LINES, KEPT_CHARS = 200, 16_000  # So much is kept at each end of the output.
SIGNALLED = 128  # A shell reports death by a signal as this plus the signal's number.


def was_killed(seen: Observation, job: Job) -> bool:
    """Whether the job went down with its shell. An `exit` in the job gives an ordinary status."""
    code = job.get("exit_code")
    if seen.status != Status.ENDED or jobs.exit_code(jobs.shown(seen), job["id"]) is not None:
        return False
    return code is None or (code == seen.exit_code and code > SIGNALLED)


def of_job(seen: Observation, job: Job) -> Outcome:
    """The output so far, and the exit code if there is one."""
    try:
        lines, lost, marked_end = jobs.output(seen, job["id"])
    except Ended:
        lines, lost, marked_end = [], True, False
    if job.get("finished") and seen.status == Status.IDLE and not marked_end:
        lines = without_blank_end(lines)[:-1]  # The last line is the prompt.
    printed = with_output(seen, lines, lost)
    return printed._replace(exit_code=job.get("exit_code"), duration_ms=job.get("duration_ms"))


def of_launch(context: Context, seen: Observation) -> Outcome:
    job_ends.log_end_of_launch(context, seen)
    host = hosts.of(seen.session)
    printed = with_output(seen, host.lines(seen.session), host.is_full(seen.screen))
    return printed._replace(exit_code=seen.exit_code)


def with_output(seen: Observation, lines: list[str], lost: bool = False) -> Outcome:
    """Long output keeps both ends."""
    lines = without_blank_end(lines)
    omitted = max(0, len(lines) - 2 * KEPT_LINES)
    if omitted:
        lines = [*lines[:KEPT_LINES], f"[… {omitted} lines left out …]", *lines[-KEPT_LINES:]]
    output = "\n".join(lines)
    cut = max(0, len(output) - 2 * KEPT_CHARS)
    if cut:
        gap = f"\n[… {cut} characters{f' and {omitted} lines' if omitted else ''} left out …]\n"
        output = output[:KEPT_CHARS] + gap + output[-KEPT_CHARS:]
    return Outcome(
        **seen.fields(), output=output, omitted_lines=omitted, omitted_chars=cut, start_lost=lost
    )
