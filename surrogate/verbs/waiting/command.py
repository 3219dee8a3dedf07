"""How a command from `run` or `new` ended, and what it printed."""

import time
from contextlib import suppress
from typing import Any

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.model.errors import Ended, Error
from surrogate.model.result import Result
from surrogate.model.screen import without_blank_end
from surrogate.model.states import Status
from surrogate.observe import jobs
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.store.memory import Job, Memory
from surrogate.system import processes

KEPT_LINES = 200  # at each end
KEPT_CHARS = 16_000  # likewise
SIGNALLED = 128  # A shell reports death by a signal as this plus the signal's number.


def concluded(seen: Observation, job: Job, timed: bool) -> Job | None:
    """The job with its result, if it has ended. The first call to see that logs it.

    `timed` says that the caller watched it end, so that its duration is known.
    """
    if job.get("finished"):
        return job
    code = jobs.exit_code(jobs.shown(seen), job["id"])
    if code is None and seen.status == Status.ENDED:
        code = seen.exit_code
    elif code is None and not jobs.back_at_prompt(seen, job):
        return None
    elif code is None:
        lines = hosts.of(seen.session).lines(seen.session)
        code = jobs.exit_code(lines, job["id"])
        if code is None and (job.get("interrupted") or jobs.has_ended(lines, job["id"])):
            code = jobs.INTERRUPTED  # a shell skips the end mark only after SIGINT killed the job
    duration = round((time.time() - job["started"]) * 1000) if timed else None
    done: Job = {**job, "finished": True, "exit_code": code, "duration_ms": duration}
    with suppress(OSError, Error):
        with memory.editing(seen.session) as remembered:
            current = remembered.get("job")
            if is_first := current and current["id"] == job["id"] and not current.get("finished"):
                remembered["job"] = done
                if timed and not job.get("typed_into"):
                    _end_agents_command(remembered, job)
        if is_first:
            _log_exit(seen, job["id"], "run", code)
    return done


def _end_agents_command(remembered: Memory, job: Job) -> None:
    """From now on, what starts in the job's shell is no longer the agent's."""
    for command in remembered.get("agent_commands", []):
        if command["until"] is None and command["program"] == job["shell"]:
            command["until"] = processes.now()


def was_killed(seen: Observation, job: Job) -> bool:
    """Whether the job went down with its shell. An `exit` in the job gives an ordinary status."""
    code = job.get("exit_code")
    if seen.status != Status.ENDED or jobs.exit_code(jobs.shown(seen), job["id"]) is not None:
        return False
    return code is None or (code == seen.exit_code and code > SIGNALLED)


def of_job(seen: Observation, job: Job) -> Result:
    """The output so far, and the exit code if there is one."""
    try:
        lines, lost, marked_end = jobs.output(seen, job["id"])
    except Ended:
        lines, lost, marked_end = [], True, False
    if job.get("finished") and seen.status == Status.IDLE and not marked_end:
        lines = without_blank_end(lines)[:-1]  # the prompt
    fields = {"exit_code": job.get("exit_code"), "duration_ms": job.get("duration_ms")}
    return printed(seen, lines, lost, fields)


def of_launch(seen: Observation) -> Result:
    with suppress(OSError, Error):
        with memory.editing(seen.session) as remembered:
            launch = None if remembered.get("logged_exit") else remembered.get("launch")
            if launch and seen.exit_code is not None:
                remembered["logged_exit"] = True
        if launch and seen.exit_code is not None:
            _log_exit(seen, launch["id"], "new", seen.exit_code)
    host = hosts.of(seen.session)
    lines = host.lines(seen.session)
    return printed(seen, lines, host.is_full(seen.screen), {"exit_code": seen.exit_code})


def printed(seen: Observation, lines: list[str], lost: bool, fields: dict[str, Any]) -> Result:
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
    sizes = {"omitted_lines": omitted, "omitted_chars": cut, "start_lost": lost}
    notes = ["the start of the output may be lost beyond the scrollback"] if lost else []
    return Result(output, {**seen.fields(), "output": output, **fields, **sizes}, notes=notes)


def _log_exit(seen: Observation, record_id: str, action: str, code: int | None) -> None:
    """Log the exit code under the caller that started the command."""
    attempt = next(
        (
            r
            for r in log.newest_first(this_process.settings(), record_id.encode())
            if r.get("id") == record_id
        ),
        {},
    )
    kept = (
        "actor_session",
        "actor_alias",
        "actor_key",
        "actor_kind",
        "via",
        "for_agent",
        "work_id",
        "intent_reason",
        "repo",
        "detail",
    )
    started_by = {key: attempt[key] for key in kept if key in attempt}
    audit.Entry(this_process.context(), record_id, action, seen.session, None).write(
        audit.RESULT, exit_code=code, **started_by
    )
