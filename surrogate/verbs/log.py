"""`log`: reading a session's journal, and starting, stopping, listing and deleting journals.

A journal can be read after its session has gone. Where there is none, `log` reads the scrollback.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from surrogate import hosts
from surrogate.detect import shell_jobs, state
from surrogate.detect.observation import Observation
from surrogate.gateway import journaling
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.hosts import holder, naming
from surrogate.journal import catalog, excerpts, files, markers, reading, writer_control
from surrogate.journal.reading import Command, Journal, Lines
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Ended, Error, Failed, TimedOut, command
from surrogate.model.results.session import JournalRow, Journals, Log, Receipt
from surrogate.model.screen import Screen, without_blank_end
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.store import session_state
from surrogate.system import diagnostics, patterns, polling, processes
from surrogate.system.patterns import Pattern
from surrogate.waiting.command_output import await_last_output

LAST = 100  # With no range and no search, so many lines are shown.
NO_END = 10**12


class Target(NamedTuple):
    """The session whose journal is meant. It may have gone."""

    session: Session
    is_listed: bool  # Its host still lists the session.

    @property
    def folder(self) -> str:
        return self.session.journal_folder

    @property
    def name(self) -> str:
        """The name for a suggested command. A gone session's alias may soon be another's."""
        return self.session.alias if self.is_listed else self.session.key

    def has_ended(self) -> bool:
        session, about = self.session, catalog.about(self.folder)
        is_alive = catalog.is_alive(about) if about else bool(processes.get(session.pid))
        return session.dead or not is_alive or holder.exit_code(session.pid) is not None


class Query(NamedTuple):
    """Which lines `log` is asked for, and how they are shown."""

    last: int | None = None
    cmd: str | None = None
    lines: range | None = None
    since: str | None = None
    pattern: Pattern | None = None
    context: int = 0
    unbounded: bool = False

    @property
    def has_range(self) -> bool:
        return (self.cmd, self.lines, self.since) != (None, None, None)

    def options(self) -> list[str]:
        """The options of its search, for a suggested command that reads other lines."""
        context = ["-C", str(self.context)] if self.context else []
        return [f"--grep={self.pattern.source}", *context] if self.pattern else []


class Selection(NamedTuple):
    numbers: Sequence[int]
    shown: excerpts.Bounded
    matches: int | None = None


def parsed(
    last: int | None,
    cmd: str | None,
    lines: str | None,
    since: str | None,
    grep: str | None,
    context: int,
    unbounded: bool,
) -> Query:
    """Check the options of `log`, and make a Query of them."""
    if sum(each is not None for each in (cmd, lines, since)) > 1:
        raise BadInput("choose one of --cmd, --lines and --since")
    if cmd is not None and not re.fullmatch(r"[0-9a-f]{12}|last", str(cmd)):
        raise BadInput("--cmd takes the `id` that `run` gave, or `last`")
    if since is not None and since != reading.NOW:
        reading.check_cursor(since)
    if grep == "" or (context and grep is None):
        raise BadInput("the pattern is empty" if grep == "" else "-C needs --grep")
    pattern = patterns.compiled(grep) if grep else None
    wanted = None if lines is None else _range(str(lines))
    return Query(last, cmd, wanted, since, pattern, context, unbounded)


def read(context: Context, name: str, query: Query) -> Log:
    target = _find_target(context, name)
    if catalog.about(target.folder):
        has_ended = _has_ended(target)
        with reading.caught_up(target.folder, _journal_class(target)) as journal:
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
    target, deadline, version = _find_target(context, name), polling.Deadline(timeout), None

    def look() -> Log | None:
        nonlocal query, version
        has_ended, latest = _has_ended(target), files.head_version(target.folder)
        if not catalog.about(target.folder):
            raise _no_journal(target)
        is_last = has_ended or not deadline.left()
        current = latest, files.has_writer(target.folder)
        if current == version and not is_last:
            return None
        kind, waits = _journal_class(target), version is None or is_last
        with reading.caught_up(target.folder, kind) if waits else kind(target.folder) as journal:
            batch = _of_journal(target, journal, query, has_ended, whole_lines=not has_ended)
        query, version = query._replace(last=None, since=batch.cursor), current
        return batch if batch.first_line or is_last or batch.dropped_lines else None

    while True:
        if batch := polling.until(
            look, deadline.left(), partial(files.head_version, target.folder)
        ):
            yield batch
            if batch.ended or not deadline.left():
                return


def listing(context: Context) -> Journals:
    rows = []
    for about in catalog.newest_first(context.settings):
        found = Target(catalog.as_session(context.settings, about), is_listed=False)
        with reading.Journal(found.folder) as journal:
            row = JournalRow(
                **found.session.fields(),
                id=about["key"],
                bytes=files.size(found.folder),
                lines=len(journal.kept),
                keeps=journal.keeps,
                ended=found.has_ended(),
            )
        rows.append(row)
    return Journals(count=len(rows), bytes=sum(row.bytes for row in rows), journals=rows)


def start(context: Context, name: str) -> Receipt:
    if not context.settings.keeps_journals:
        raise Failed("no-journal", "SURROGATE_JOURNAL is off")
    with Gate(context, Request(Action.LOG_START, name)) as gate:
        if gate.call.seen.status == Status.ENDED:
            raise Ended(gate.call.title)
        channel = gate.authorize()
        channel.permit().use(Trait.KEEPS_OUTPUT)
        journaling.keep_all(channel)
        folder = channel.seen.session.journal_folder
        if not (writer_control.ask(folder) and files.has_writer(folder)):
            raise Failed("no-journal", f"the writer for {channel.call.title} did not start")
        return gate.finish()._replace(next=[channel.call.command("log")])


def stop(context: Context, name: str) -> Receipt:
    """Stop the session's journal. After this, not even `run` keeps anything there."""
    with Gate(context, Request(Action.LOG_STOP, name)) as gate:
        channel = gate.authorize()
        channel.permit().use(Trait.DROPS_OUTPUT)
        channel.remember({"journal": files.NOTHING})
        _end_writer(channel)
        return gate.finish()


def delete(context: Context, name: str) -> Receipt:
    listed = hosts.sessions(context.settings)
    target = _find_target(context, name, listed)
    if not catalog.about(target.folder):
        raise Failed("no-journal", f"{target.session.title} has no journal", [command("log")])
    gone = None if target.is_listed else Observation(target.session, Screen(), status=Status.ENDED)
    with Gate(context, Request(Action.LOG_DELETE, target.session.alias), listed, gone) as gate:
        channel = gate.authorize()
        channel.permit().use(Trait.DROPS_OUTPUT)
        if channel.state.get("journal") == files.ALL:
            channel.remember({"journal": files.COMMAND})
        _end_writer(channel)
        files.remove(target.folder)
        return gate.finish()


def _end_writer(channel: Channel) -> None:
    if not writer_control.ask(channel.seen.session.journal_folder, files.STOP):
        message = f"the writer for {channel.call.title} has not ended yet; is it stopped?"
        raise TimedOut("busy", message, [command("log")])


def _journal_class(target: Target) -> type[Journal]:
    """Exact while the session's scrollback can be read, and with secrets masked afterwards."""
    about = catalog.about(target.folder)
    if target.is_listed and about and catalog.is_alive(about):
        return Journal
    from surrogate.journal.redaction import Redacted

    return Redacted


def _has_ended(target: Target) -> bool:
    """Whether the session has ended. If so, wait until the journal has its last output."""
    if (has_ended := target.has_ended()) and target.is_listed:
        await_last_output(target.session)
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
    result = _result(target, query, _select(query, journal, wanted), "journal")._replace(
        cursor=reading.make_cursor(journal, max(journal.kept.start, min(wanted.stop, end))),
        dropped_lines=journal.warn_of_losses(wanted),
        ended=has_ended,
    )
    return result._replace(id=ran.id, exit_code=ran.exit_code) if ran else result


def _warn_of_what_is_not_kept(target: Target, journal: Journal) -> None:
    title = target.session.title
    if journal.keeps != files.ALL:
        diagnostics.warn(
            f"this is not all that {title} shows; `{_start_command(target)}` keeps all from now on"
        )
    elif journal.head.full_screen:
        diagnostics.warn(f"{title} shows a full-screen program, which only `read` can see")


def _of_scrollback(target: Target, query: Query) -> Log:
    if query.since:
        raise _no_journal(target)
    session, job = target.session, session_state.load(target.session).get("job")
    ran = job and job["id"] if query.cmd == "last" else query.cmd
    lines = hosts.of(session).lines(session) if target.is_listed else []
    if query.cmd and not (ran and shell_jobs.has_marker(lines, ran)):
        message = f"{session.title} has kept no output of that command from `run`"
        raise Failed("not-found", message, [command("log", target.name), command("log")])
    lines = shell_jobs.output(state.observe(session), ran).lines if ran else lines
    source = Lines(without_blank_end(markers.without_markers(lines)))
    diagnostics.warn(
        f"this is only the scrollback of {session.title}; `{_start_command(target)}` keeps all"
    )
    selection = _select(query, source, query.lines or range(1, NO_END))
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


def _start_command(target: Target) -> str:
    return command("log", "--start", target.name)


def _no_journal(target: Target) -> Error:
    return Failed("no-journal", f"{target.session.title} has no journal", [_start_command(target)])


def _find_target(context: Context, name: str, listed: list[Session] | None = None) -> Target:
    """Find the session with this name, or else the newest journal that has it."""
    settings = context.settings
    listed = hosts.sessions(settings) if listed is None else listed

    def with_journals() -> list[Session]:
        return [catalog.as_session(settings, about) for about in catalog.newest_first(settings)]

    try:
        session = naming.resolve_or_recall(name, listed, with_journals)
    except Error as failure:
        if failure.code == "not-found":
            failure.next = (*failure.next, command("log"))
        raise
    return Target(session, is_listed=session in listed)


def _select(query: Query, source: Lines, wanted: range) -> Selection:
    within = source.within(wanted)
    if not query.pattern:
        last = query.last or (None if query.has_range or query.unbounded else LAST)
        return _shown(query, source, within[-last:] if last else within, None)
    found = list(excerpts.matches(query.pattern, source.blocks(within)))
    kept = found[-query.last :] if query.last else found
    numbers: list[int] = []
    for number in kept if query.context else ():
        start = max(number - query.context, numbers[-1] + 1 if numbers else within.start)
        numbers += range(start, min(number + query.context + 1, within.stop))
    return _shown(query, source, numbers or kept, set(found))._replace(matches=len(found))


def _shown(
    query: Query, source: Lines, numbers: Sequence[int], found: set[int] | None
) -> Selection:
    def text_of(part: Sequence[int]) -> list[str]:
        if found is None:
            return source.text(range(part[0], part[-1] + 1)) if part else []
        lines: list[str] = []
        for _, pairs in groupby(enumerate(part), lambda pair: pair[1] - pair[0]):
            run = [number for _, number in pairs]
            texts = zip(run, source.text(range(run[0], run[-1] + 1)), strict=True)
            if lines and query.context:
                lines.append("--")
            lines += [f"{number}{':' if number in found else '-'}{text}" for number, text in texts]
        return lines

    if query.unbounded:
        return Selection(numbers, excerpts.Bounded("\n".join(text_of(numbers))))
    return Selection(numbers, excerpts.bounded(numbers, text_of))


def _range(text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,12})?(:)?([0-9]{1,12})?", text.strip())
    first, colon, last = found.groups() if found else (None, None, None)
    start, stop = int(first or 1), int(last or (NO_END if colon else first or 0)) + 1
    if not 1 <= start < stop or (last and not colon):
        raise BadInput("--lines takes A:B, A: or :B, where lines count from 1 and A is not after B")
    return range(start, stop)
