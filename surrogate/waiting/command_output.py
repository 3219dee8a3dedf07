"""How a command ended, and what it printed: by the journal, or else by the scrollback."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from surrogate import hosts
from surrogate.detect import prompts, shell_jobs, watermarks
from surrogate.detect.observation import Observation
from surrogate.detect.watermarks import Redraw
from surrogate.gateway import command_exit
from surrogate.journal import excerpts, files, markers, reading, writer_control
from surrogate.journal.reading import Command, Journal, Place
from surrogate.model.caller import Context
from surrogate.model.errors import Ended, Error, command
from surrogate.model.results.session import Outcome
from surrogate.model.screen import unwrapped, without_blank_end
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.store.session_state import Job, SessionState, Watermark
from surrogate.system import polling

SIGNALLED = 128  # A shell reports death by a signal as this plus the signal's number.
LAST_OUTPUT_TIMEOUT = 2.0  # Something that the program left running may go on printing.


def was_killed(seen: Observation, job: Job) -> bool:
    """Whether the job went down with its shell. An `exit` in the job gives an ordinary status."""
    code = job.get("exit_code")
    if (
        seen.status != Status.ENDED
        or shell_jobs.exit_code(shell_jobs.shown(seen), job["id"]) is not None
    ):
        return False
    return code is None or (code == seen.exit_code and code > SIGNALLED)


def of_job(seen: Observation, job: Job) -> Outcome:
    """A job's output so far, and its exit code if there is one."""
    printed = _job_in_journal(seen, job) or _job_in_scrollback(seen, job)
    if printed.next:
        printed = printed._replace(next=[_log_command(seen, "--cmd", job["id"])])
    return with_result(printed, job)


def of_past_job(seen: Observation, job: Job) -> Outcome:
    """The result of an earlier job. The journal has its exit code, even if no call saw it end."""
    with _journal(seen) as journal:
        ran = journal.command(job["id"])
    if job.get("exit_code") is None and ran:
        job = {**job, "exit_code": ran.exit_code}
    return of_job(seen, job)


def with_result(printed: Outcome, job: Job) -> Outcome:
    return printed._replace(exit_code=job.get("exit_code"), duration_ms=job.get("duration_ms"))


def of_launch(context: Context, seen: Observation, since: SessionState | None = None) -> Outcome:
    """The output of a command from `new`; with `since`, only what followed its last input."""
    command_exit.log_end_of_launch(context, seen)
    printed = since_input(seen, since) if since else _everything(seen)
    return printed._replace(exit_code=seen.exit_code)


def since_input(seen: Observation, stored: SessionState, job: Job | None = None) -> Outcome:
    """The output since the last input, without its echo or a new prompt, up to `job`'s end."""
    watermark, cursor = stored["mark"], stored.get("cursor")
    if cursor and not seen.screen.modes.alternate:
        with _journal(seen) as journal:
            ran = journal.command(job["id"]) if job else None
            has_end = ran is not None and ran.exit_code is not None
            is_whole = has_end or journal.is_whole_now or _saw_the_end(seen, journal)
            if is_whole and reading.is_cursor_of(journal, cursor):
                start, anew = echo_start(journal, cursor, watermark)
                shrunk = anew.shrunk
                # A journal that began at this prompt has only its last row, which is now gone.
                is_replaced = not start.seen and start.line < reading.stop_of_cursor(cursor)
                if is_replaced and not shrunk and seen.at_prompt:
                    shrunk = watermarks.new_rows(seen, watermark)[1].shrunk
                stop = journal.kept.stop - _prompt_height(seen, stored, shrunk)
                lines = range(start.line, ran.lines.stop if ran and has_end else stop)
                return _from_journal(seen, journal, lines, anew.watermark)
    shown = _on_screen_since_input(seen, stored)
    ends = (n + 1 for n, line in enumerate(shown) if job and f"[run {job['id']}: exit" in line)
    return _from_scrollback(seen, shown[: next(ends, None)])


def echo_start(journal: Journal, cursor: str, watermark: Watermark) -> tuple[Place, Redraw]:
    """Where the echo of an input begins, which was made at this cursor."""
    place = reading.place_of_cursor(journal, cursor)
    count = reading.stop_of_cursor(cursor) - place.line
    changed = journal.text(range(place.line, place.line + count))
    anew = watermarks.redraw(changed + [""] * (count - len(changed)), watermark)
    return Place(place.line + anew.skipped) if anew.skipped else place, anew


def _on_screen_since_input(seen: Observation, stored: SessionState) -> list[str]:
    screen, watermark = seen.screen, stored["mark"]
    if screen.modes.alternate or seen.profile:
        lines = without_blank_end(watermarks.new_lines(seen, watermark))
        return lines[:-1] if seen.status == Status.IDLE else lines
    rows, anew = watermarks.new_rows(seen, watermark)
    rows = without_blank_end(watermarks.without_echo(rows, anew.watermark))
    height = _prompt_height(seen, stored, anew.shrunk)
    if height > 1:  # Rows are counted, since one of a prompt may fill the width and not wrap.
        return unwrapped(rows[:-height], screen.width)
    lines = unwrapped(rows, screen.width)
    return lines[: len(lines) - height]


def _prompt_height(seen: Observation, stored: SessionState, shrunk: int) -> int:
    """How many last lines are a prompt. One that shrank on Enter comes back at its full height."""
    if seen.status != Status.IDLE:
        return 0
    typed = stored.get("typed_job")
    start = prompts.prompt_digests(seen.screen)[1:]
    is_same = typed and typed["shell"] == seen.program.pid and typed["prompt"][1:] == start
    return 1 + max(shrunk if is_same else 0, prompts.framed_rows(seen.screen))


def await_last_output(session: Session) -> None:
    """Wait until the journal of an ended session has all of its output.

    A host reads the terminal as it answers a call, so all is in once a call brings no more.
    """
    folder = session.journal_folder

    def is_all_in() -> bool | None:
        before = reading.head_of(folder).received
        hosts.of(session).screen(session)
        writer_control.ask(folder)
        return reading.head_of(folder).received == before or None

    with suppress(Error):
        if files.has_writer(folder):
            polling.until(is_all_in, LAST_OUTPUT_TIMEOUT)


def _journal(seen: Observation) -> Journal:
    if seen.status == Status.ENDED:
        await_last_output(seen.session)
    return reading.caught_up(seen.session.journal_folder)


def _job_in_journal(seen: Observation, job: Job) -> Outcome | None:
    is_finished = job.get("finished")
    if not job.get("journaled") or (seen.screen.modes.alternate and not is_finished):
        return None
    with _journal(seen) as journal:
        ran = journal.command(job["id"])
        if ran is None or _is_cut_off(seen, job, journal, ran):
            return None
        lines = ran.lines
        if ran.exit_code is None and not is_finished:
            lines = range(lines.start, journal.kept.stop)
        elif not ran.has_ended and seen.status == Status.IDLE:
            lines = lines[:-1]  # The last line is the prompt.
        return _from_journal(seen, journal, lines)


def _is_cut_off(seen: Observation, job: Job, journal: Journal, ran: Command) -> bool:
    """Whether the journal lacks the job's end. That matters most, so the scrollback is used."""
    if ran.exit_code is not None:
        return False
    if shell_jobs.exit_code(shell_jobs.shown(seen), job["id"]) is not None:
        return True
    has_stopped = ran.has_ended and bool(job.get("finished"))
    return not (journal.is_whole_now or has_stopped or _saw_the_end(seen, journal))


def _saw_the_end(seen: Observation, journal: Journal) -> bool:
    return seen.status == Status.ENDED and not (journal.was_killed or journal.head.unwritten)


def _job_in_scrollback(seen: Observation, job: Job) -> Outcome:
    try:
        lines, lost, marked_end = shell_jobs.output(seen, job["id"])
    except Ended:
        lines, lost, marked_end = [], True, False
    if job.get("finished") and seen.status == Status.IDLE and not marked_end:
        lines = without_blank_end(lines)[:-1]  # The last line is the prompt.
    return _from_scrollback(seen, lines, lost)


def _everything(seen: Observation) -> Outcome:
    with _journal(seen) as journal:
        is_from_start = journal.about and journal.about["from_start"]
        is_whole = journal.is_whole_now and not seen.screen.modes.alternate
        if is_from_start and (is_whole or _saw_the_end(seen, journal)):
            return _from_journal(seen, journal, range(1, journal.kept.stop))
    host = hosts.of(seen.session)
    return _from_scrollback(seen, host.lines(seen.session), host.is_full(seen.screen))


def _from_journal(
    seen: Observation, journal: Journal, wanted: range, echo_of: Watermark | None = None
) -> Outcome:
    lines = journal.within(wanted)
    if echo_of:
        is_echo = watermarks.echoes(journal.text(lines[: excerpts.KEPT_LINES]), echo_of)
        lines = lines[sum(takewhile(bool, is_echo)) :]
    end = journal.text(lines[-excerpts.KEPT_LINES :])
    lines = lines[: len(lines) - len(end) + len(without_blank_end(end))]

    def text_of(part: Sequence[int]) -> list[str]:
        text = journal.text(range(part[0], part[-1] + 1)) if part else []
        return watermarks.without_echo(text, echo_of, is_first=False) if echo_of else text

    journal.warn_of_losses(wanted)
    rest = _log_command(seen, "--lines", f"{lines.start}:{lines.stop - 1}")
    lost = wanted.start < journal.kept.start
    printed = _with_output(seen, excerpts.bounded(lines, text_of), lost, rest)
    stop = min(wanted.stop, journal.kept.stop)
    return printed._replace(cursor=reading.make_cursor(journal, stop))


def _from_scrollback(seen: Observation, lines: list[str], lost: bool = False) -> Outcome:
    lines = without_blank_end(markers.without_markers(lines))
    return _with_output(seen, excerpts.bounded(lines, list), lost, _log_command(seen))


def _with_output(seen: Observation, output: excerpts.Bounded, lost: bool, rest: str) -> Outcome:
    """The result with this output. `rest` is the command that gives what is left out."""
    return Outcome(
        **seen.fields(),
        output=output.text,
        omitted_lines=output.omitted_lines,
        omitted_chars=output.omitted_chars,
        start_lost=lost,
        next=[] if output.is_whole and not lost else [rest],
    )


def _log_command(seen: Observation, *options: str) -> str:
    return command("log", seen.session.alias, *options, "--all")
