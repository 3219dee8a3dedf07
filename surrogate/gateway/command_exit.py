"""Notices the end of a command from `run` or `new`. The first call to see it stores and logs it."""

import time
from contextlib import suppress

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.detect import shell_jobs, state
from surrogate.detect.observation import Observation
from surrogate.gateway import gate
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, TimedOut
from surrogate.model.states import Status
from surrogate.store import session_state
from surrogate.store.session_state import Job, SessionState
from surrogate.system import processes

LOCK_TIMEOUT = 0.5  # An onlooker waits this long for a sender, and then judges at a later look.

_ABOUT_THE_STARTER = (
    *("actor_session", "actor_alias", "actor_key", "actor_kind", "via", "for_agent"),
    *("actor_server", "actor_machine", "work_id", "intent_reason", "repo", "detail"),
)


def concluded(
    context: Context, seen: Observation, job: Job, timed: bool, has_lock: bool = False
) -> Job | None:
    """The job with its result, if it has ended.

    `timed` says that the caller watched it end, so that its duration is known.
    """
    if job.get("finished"):
        return job
    code = shell_jobs.exit_code(shell_jobs.shown(seen), job["id"])
    if code is None and seen.status == Status.ENDED:
        code = seen.exit_code
    elif code is None:
        if not shell_jobs.back_at_prompt(seen, job) or not (
            has_lock or _stays_at_prompt(seen, job)
        ):
            return None
        lines = hosts.of(seen.session).lines(seen.session)
        code = shell_jobs.exit_code(lines, job["id"])
        code = _in_journal(seen, job) if code is None else code
        if code is None and (job.get("interrupted") or shell_jobs.has_ended(lines, job["id"])):
            # A shell skips the end marker only if SIGINT killed the job.
            code = shell_jobs.INTERRUPTED
    duration = round((time.time() - job["started"]) * 1000) if timed else None
    done: Job = {**job, "finished": True, "exit_code": code, "duration_ms": duration}
    with suppress(OSError, Error):
        with session_state.editing(seen.session) as stored:
            current = stored.get("job")
            if is_first := current and current["id"] == job["id"] and not current.get("finished"):
                stored["job"] = done
                if timed and not job.get("typed_into"):
                    _end_agents_command(stored, job)
        if is_first:
            _log_exit(context, seen, job["id"], Action.RUN, code, noticed_late=not timed)
    return done


def log_end_of_launch(context: Context, seen: Observation) -> None:
    """Log the exit code of the program that `new` started, if it has ended."""
    if seen.exit_code is None:
        return
    with suppress(OSError, Error):
        with session_state.editing(seen.session) as stored:
            if launch := None if stored.get("logged_exit") else stored.get("launch"):
                stored["logged_exit"] = True
        if launch:
            _log_exit(context, seen, launch["id"], Action.NEW, seen.exit_code)


def _stays_at_prompt(seen: Observation, job: Job) -> bool:
    """Whether the shell is at its prompt under the session's lock too.

    A job is stored before it is typed, so the prompt in `seen` may be the one before it. Its sender
    holds the lock until it has begun.
    """
    with suppress(TimedOut), gate.session_lock(seen.session, LOCK_TIMEOUT):
        return shell_jobs.back_at_prompt(state.observe(seen.session), job)
    return False


def _in_journal(seen: Observation, job: Job) -> int | None:
    """The exit code, for when the screen has been cleared or has scrolled too far.

    If the journal has no marker either, its writer is told that the command is over.
    """
    from surrogate.journal import files, reading, writer_control

    with suppress(Error), reading.caught_up(seen.session.journal_folder) as journal:
        ran = journal.command(job["id"])
        if ran and not ran.has_ended and ran == journal.command(None):
            writer_control.ask(journal.folder, files.AT_PROMPT)
        return ran.exit_code if ran else None
    return None


def _end_agents_command(stored: SessionState, job: Job) -> None:
    """Note that what starts in the job's shell after this is not the agent's."""
    for command in stored.get("agent_commands", []):
        if command["until"] is None and command["program"] == job["shell"]:
            command["until"] = processes.now()


def _log_exit(
    context: Context,
    seen: Observation,
    record_id: str,
    action: Action,
    code: int | None,
    noticed_late: bool = False,
) -> None:
    """Log the exit code under the caller that started the command."""
    records = log.newest_first(context.settings, record_id.encode())
    attempt = next((record for record in records if record.get("id") == record_id), {})
    starter = {key: attempt[key] for key in _ABOUT_THE_STARTER if key in attempt}
    entry = audit.Entry(context, record_id, action, seen.session, None)
    if noticed_late:  # The time of the record is then only when the end was found.
        starter["noticed_late"] = True
    entry.write(audit.RESULT, exit_code=code, **starter)
