"""`log S`: lines of a journal, or of the scrollback where there is none."""

import math
from collections.abc import Iterator
from functools import partial

from surrogate import hosts
from surrogate.detect import jobs
from surrogate.journal import catalog, files, markers, reading, writer_control
from surrogate.journal.reading import Command, Journal, Lines
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.results.session import Log
from surrogate.model.screen import without_blank_end
from surrogate.system import diagnostics, polling
from surrogate.verbs.log import finding
from surrogate.verbs.log.finding import Target
from surrogate.verbs.log.query import END, Query, Selection, select


def read(context: Context, name: str, query: Query) -> Log:
    target = finding.target(context, name)
    if catalog.about(target.folder):
        has_ended = _has_ended(target)
        with reading.caught_up(target.folder, _kind(target)) as journal:
            ran = journal.command(None if query.cmd == "last" else query.cmd) if query.cmd else None
            if ran or not query.cmd:
                return _of_journal(target, journal, query, has_ended, ran)
    return _of_scrollback(target, query)


def follow(context: Context, name: str, query: Query, timeout: float = math.inf) -> Iterator[Log]:
    """What is there, and then each batch of lines as they get their ends.

    The last result is empty if the time ran out, or the session ended, with nothing new.
    """
    if query.cmd or query.lines:
        raise BadInput("--follow goes with neither --cmd nor --lines")
    target, deadline, version = finding.target(context, name), polling.Deadline(timeout), None

    def look() -> Log | None:
        nonlocal query, version
        has_ended, latest = _has_ended(target), writer_control.version(target.folder)
        if not catalog.about(target.folder):
            raise _no_journal(target)
        is_last = has_ended or not deadline.left()
        state = latest, writer_control.is_alive(target.folder)
        if state == version and not is_last:
            return None
        kind, waits = _kind(target), version is None or is_last
        with reading.caught_up(target.folder, kind) if waits else kind(target.folder) as journal:
            batch = _of_journal(target, journal, query, has_ended, whole_lines=not has_ended)
        query, version = query._replace(last=None, since=batch.cursor), state
        return batch if batch.first_line or is_last or batch.dropped_lines else None

    while True:
        if batch := polling.until(
            look, deadline.left(), partial(writer_control.version, target.folder)
        ):
            yield batch
            if batch.ended or not deadline.left():
                return


def _kind(target: Target) -> type[Journal]:
    """A journal is exact for as long as the scrollback is there to be read."""
    about = catalog.about(target.folder)
    if target.is_listed and about and catalog.is_alive(about):
        return Journal
    from surrogate.journal.redaction import Redacted

    return Redacted


def _has_ended(target: Target) -> bool:
    """If it has, the journal holds its last output when this returns."""
    if (has_ended := target.has_ended()) and target.is_listed:
        jobs.await_last_output(target.session)
    return has_ended


def _of_journal(
    target: Target,
    journal: Journal,
    query: Query,
    has_ended: bool,
    ran: Command | None = None,
    whole_lines: bool = False,
) -> Log:
    end = journal.finished if whole_lines else journal.kept.stop
    wanted = ran.lines if ran else query.lines or range(1, end)
    if query.since:
        is_now = query.since == reading.NOW
        wanted = range(end if is_now else reading.place_of_cursor(journal, query.since).line, end)
    if not (has_ended or ran):
        _warn_of_what_is_not_kept(target, journal)
    result = _result(target, query, select(query, journal, wanted), "journal")._replace(
        cursor=reading.make_cursor(journal, max(journal.kept.start, min(wanted.stop, end))),
        dropped_lines=journal.warn_of_losses(wanted),
        ended=has_ended,
    )
    return result._replace(id=ran.id, exit_code=ran.exit_code) if ran else result


def _warn_of_what_is_not_kept(target: Target, journal: Journal) -> None:
    alias = target.session.alias
    if journal.keeps != files.ALL:
        diagnostics.warn(
            f"this is not all that {alias} shows; `{_start(target)}` keeps all from now on"
        )
    elif journal.head.full_screen:
        diagnostics.warn(f"{alias} shows a full-screen program, which only `read` can see")


def _of_scrollback(target: Target, query: Query) -> Log:
    from surrogate.detect import jobs, state
    from surrogate.store import session_state

    if query.since:
        raise _no_journal(target)
    session, job = target.session, session_state.load(target.session).get("job")
    ran = job and job["id"] if query.cmd == "last" else query.cmd
    lines = hosts.of(session).lines(session) if target.is_listed else []
    if query.cmd and not (ran and jobs.has_marker(lines, ran)):
        message = f"{session.alias} has kept no output of that command from `run`"
        raise Failed("not-found", message, [command("log", target.name), command("log")])
    lines = jobs.output(state.observe(session), ran).lines if ran else lines
    source = Lines(without_blank_end(markers.without_markers(lines)))
    diagnostics.warn(
        f"this is only the scrollback of {session.alias}; `{_start(target)}` keeps all"
    )
    selection = select(query, source, query.lines or range(1, END))
    result = _result(target, query, selection, "scrollback")
    if result.next and ran:
        next_commands = [command("log", target.name, "--cmd", ran, *query.options(), "--all")]
        result = result._replace(next=next_commands)
    return result._replace(ended=target.has_ended())


def _result(target: Target, query: Query, selection: Selection, source: str) -> Log:
    numbers, shown = selection.numbers, selection.shown
    first, last = (numbers[0], numbers[-1]) if numbers else (None, None)
    rest = command("log", target.name, "--lines", f"{first}:{last}", *query.options(), "--all")
    result = Log(
        **target.session.fields(),
        source=source,
        text=shown.text,
        first_line=first,
        last_line=last,
        cursor=None,
        dropped_lines=0,
        ended=False,
        omitted_lines=shown.omitted_lines,
        omitted_chars=shown.omitted_chars,
        next=[] if shown.is_whole else [rest],
    )
    return result if selection.matches is None else result._replace(matches=selection.matches)


def _start(target: Target) -> str:
    return command("log", "--start", target.name)


def _no_journal(target: Target) -> Error:
    return Failed("no-journal", f"{target.session.alias} has no journal", [_start(target)])
