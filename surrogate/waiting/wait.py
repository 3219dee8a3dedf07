"""`wait`: choosing the kind of wait, and the two kinds that go by output: a pattern, and silence.

The wait for the end of a turn or a command is in completion.py.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from heapq import merge

from surrogate import history, hosts
from surrogate.detect import prompts, shell_jobs, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.hosts import naming
from surrogate.journal import catalog, excerpts, files, markers, reading
from surrogate.journal.reading import Journal, Place
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Ended, Failed, command
from surrogate.model.results.session import Outcome, Outcomes
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.store import session_state
from surrogate.store.session_state import SessionState, Watermark
from surrogate.system import diagnostics, patterns, polling
from surrogate.system.patterns import Pattern
from surrogate.waiting import command_output, completion
from surrogate.waiting.completion import asking, ended, timed_out, with_cursor
from surrogate.waiting.waiter import Waiter

BLOCKED_FOR = 0.5  # A wait for output gives up on a session that has asked for this long.
ECHO_LINES = 64  # An echo is taken to have at most this many lines.


def wait(
    context: Context,
    names: Sequence[str],
    pattern: str | None,
    *,
    literal: bool,
    scrollback: bool,
    since: str | None,
    idle: float | str | None,
    or_message: bool,
    timeout: float | str,
    every: bool = False,
) -> Outcome | Outcomes:
    silence = None if idle is None else durations.seconds_of(idle)
    seconds = durations.seconds_of(timeout)
    if pattern is None and (literal or scrollback or since is not None):
        raise BadInput("--text, --all and --since need a pattern")
    if scrollback and since is not None:
        raise BadInput("choose one of --all and --since")
    if since is not None and since != reading.NOW:
        reading.check_cursor(since)
    check_kind(pattern, idle, len(names) > 1 or every)
    if pattern == "" or not names:
        raise BadInput("the pattern is empty" if names else "name a session")
    wanted = patterns.compiled(re.escape(pattern) if literal else pattern) if pattern else None
    listed = hosts.sessions(context.settings)
    sessions = [
        naming.resolve_or_recall(name, listed, partial(_cut_off, context, listed)) for name in names
    ]
    gone = {
        session.key: completion.cut_off(Observation(session, Screen(), status=Status.ENDED))
        for session in sessions
        if session not in listed
    }
    waiter = Waiter(context, listed, seconds, or_message)
    if every:
        from surrogate.waiting.every import wait as wait_for_all

        return wait_for_all(waiter, [*{each.key: each for each in sessions}.values()], gone)
    if gone:
        return next(iter(gone.values()))
    if wanted is not None:
        if other := naming.another(pattern or "", sessions[0], listed):
            both = command("wait", "--every", sessions[0].alias, other.alias)
            diagnostics.warn(f"{pattern} is taken as a pattern here; `{both}` waits for both")
        search = partial(_for_pattern, waiter, sessions[0], wanted, scrollback, since)
        return waiter.wait(sessions, search, is_for_end=False)
    if silence is not None:
        listen = partial(_for_silence, waiter, sessions[0], silence)
        return waiter.wait(sessions, listen, is_for_end=False)
    return completion.first(waiter, sessions)


def _cut_off(context: Context, listed: Sequence[Session]) -> list[Session]:
    """The sessions that have gone in mid-turn. Whoever waits for one must learn that."""
    from surrogate.verbs import cut_offs, ends, lost_sessions

    ends.settle(settings := context.settings)
    gone = (
        lost_sessions.sessions(settings, listed)
        if history.origins(settings, history.CUT_OFF)
        else ()
    )
    return [each for each in gone if cut_offs.standing(settings, history.origin_of(each))]


def check_kind(pattern: object, idle: object, is_for_several: bool) -> None:
    """Refuse a call that asks for more than one kind of wait."""
    if [pattern is not None, idle is not None, is_for_several].count(True) > 1:
        raise BadInput("a pattern, --idle and several sessions are different waits; choose one")


def _for_pattern(
    waiter: Waiter,
    session: Session,
    pattern: Pattern,
    everything: bool,
    since: str | None,
    timeout: float,
) -> Outcome:
    watch = _PatternWatch(session, pattern, everything, since)
    if watch.journal:
        watch.journal.look_at_all()
    news = _news(session, polling.LONGEST_SLEEP)
    result = polling.until(
        watch.look, timeout, watch.quick_reading, news=news, between_looks=waiter.between_looks
    )
    return result or watch.after_timeout(timeout)


def _for_silence(waiter: Waiter, session: Session, seconds: float, timeout: float) -> Outcome:
    still = polling.Steady()

    def look() -> Outcome | None:
        seen = state.observe(session)
        quiet = still.seconds((seen.screen.top, seen.screen.scrollback, seen.screen.styled_rows))
        if seen.status == Status.ENDED or quiet >= seconds:
            return with_cursor(_stopped(seen, BLOCKED_FOR) or Outcome(**seen.fields()), seen)
        return None

    news = _news(session, seconds / 20)
    result = polling.until(look, timeout, news=news, between_looks=waiter.between_looks)
    return result or timed_out(state.observe(session), timeout, "fall silent")


def _news(session: Session, longest_sleep: float) -> polling.News:
    folder = session.journal_folder
    return polling.News(
        lambda: files.head_version(folder),
        lambda: longest_sleep if files.has_writer(folder) else 0.0,
    )


def _stopped(seen: Observation, quiet: float) -> Outcome | None:
    """The result, if no more output can come. A program that merely reads may still print."""
    if seen.status == Status.ENDED:
        return ended(seen)
    screen = seen.screen
    asks = prompts.is_question(screen.before_cursor) or prompts.is_pager(screen)
    asks = asks or prompts.wants_more(screen.before_cursor) or seen.has_answer
    blocked = seen.status in ASKING and (asks or seen.status != Status.AWAITING_INPUT)
    return asking(seen) if blocked and quiet >= BLOCKED_FOR else None


class _JournalSearch:
    """Searches a growing journal: after `cursor`, in the output of `command`, or all of it."""

    def __init__(
        self,
        folder: str,
        pattern: Pattern,
        cursor: str | None = None,
        command: str | None = None,
        echo_of: Watermark | None = None,
    ) -> None:
        self._folder, self._pattern = folder, pattern
        self._from, self._command, self._echo_of = cursor, command, echo_of
        self._version: bytes | None = None
        self._searched = 0  # The lines before this one can no longer change.
        self.line: str | None = None  # The match.
        self.cursor: str | None = None  # After the match, or else after all that was searched.
        self.is_whole = False  # The journal has all that the session shows.

    def look(self) -> str | None:
        """The matching line, if any. While the journal stands still this costs one small read."""
        if self.line is None and (version := files.head_version(self._folder)) != self._version:
            self._version = version
            with Journal(self._folder) as journal:
                self._search(journal)
        return self.line

    def look_at_all(self) -> str | None:
        """Like `look`, but it first has the writer catch up."""
        if self.line is None:
            with reading.caught_up(self._folder) as journal:
                self._search(journal)
        return self.line

    def _search(self, journal: Journal) -> None:
        start, stop, self.is_whole = Place(1), journal.kept.stop, journal.is_whole_now
        if not journal.about or (self._from and not reading.is_cursor_of(journal, self._from)):
            self.is_whole = False  # It was deleted.
            return
        echo_of = self._echo_of
        if self._from and echo_of:
            start, (echo_of, _, _) = command_output.echo_start(journal, self._from, echo_of)
        elif self._from:
            start = reading.place_of_cursor(journal, self._from)
        elif self._command and (ran := journal.command(self._command)):
            start, stop = Place(ran.lines.start), stop if ran.exit_code is None else ran.lines.stop
        elif self._command:
            self.is_whole = False
            return
        wanted = range(max(start.line, self._searched), stop)
        for number in self._matches(journal, wanted):
            [line] = journal.text(range(number, number + 1))
            is_new = self._is_new(line, start.seen if number == start.line else 0)
            if is_new and not self._is_echo(journal, start.line, number, echo_of):
                self.line, stop = line, number + 1
                break
        journal.warn_of_losses(range(wanted.start, stop))
        self._searched, self.cursor = journal.head.next_line, reading.make_cursor(journal, stop)

    def _matches(self, journal: Journal, wanted: range) -> Iterator[int]:
        """The lines that match as they are, or with tabs as spaces, as a screen shows them."""
        shown = ((n, text.expandtabs()) for n, text in journal.blocks(wanted) if b"\t" in text)
        found = (excerpts.matches(self._pattern, each) for each in (journal.blocks(wanted), shown))
        gaps = {gap.line for gap in journal.gaps(wanted) if gap.number}
        return (number for number in merge(*found) if number not in gaps)

    def _is_new(self, line: str, seen: int) -> bool:
        """Whether a match is news. A line that matched unfinished must match in its new part."""
        if not seen:
            return True
        old, new = self._pattern.found_in([[line[:seen]], [line[seen:]]])
        return new or not old

    def _is_echo(
        self, journal: Journal, start: int, number: int, echo_of: Watermark | None
    ) -> bool:
        if self._from and number in journal.command_lines():
            return True
        first = max(start, number - ECHO_LINES)
        lines = journal.text(range(first, number + 1))
        return bool(echo_of and watermarks.echoes(lines, echo_of, first == start)[-1])


class _PatternWatch:
    """Searches the journal, and the screen for whatever the journal does not have."""

    def __init__(self, session: Session, pattern: Pattern, everything: bool, since: str | None):
        self._session, self._pattern = session, pattern
        self._folder = session.journal_folder
        self._still, self._searched = polling.Steady(), object()
        stored, seen = session_state.load(session), state.observe(session)
        self._stored = SessionState() if everything else stored
        self._lacks_start = False  # The scrollback may have lines from before the journal.
        self.journal = self._since(seen, since) if since else self._since_input(seen)

    def _since(self, seen: Observation, since: str) -> _JournalSearch | None:
        echo_of = self._stored.get("mark")
        # The screen can only tell what is new from now on.
        self._stored = SessionState(mark=watermarks.make(seen.screen, "", None))
        with reading.caught_up(self._folder) as journal:
            if since == reading.NOW:
                cursor = reading.make_cursor(journal, journal.kept.stop)
                return (
                    _JournalSearch(self._folder, self._pattern, cursor) if journal.about else None
                )
            if not journal.about:
                next_commands = [command("log", "--start", self._session.alias)]
                raise Failed("no-journal", f"{self._session.title} has no journal", next_commands)
            reading.place_of_cursor(journal, since)
            if not journal.is_whole_now and seen.status != Status.ENDED:
                diagnostics.warn(
                    f"the journal of {self._session.title} does not keep all that it shows"
                )
        return _JournalSearch(self._folder, self._pattern, since, echo_of=echo_of)

    def _since_input(self, seen: Observation) -> _JournalSearch | None:
        watermark, job = self._stored.get("mark"), self._stored.get("job")
        about, folder, pattern = catalog.about(self._folder), self._folder, self._pattern
        if seen.profile or not about:
            return None
        if not watermark:
            self._lacks_start = not about["from_start"]
            return _JournalSearch(folder, pattern)
        if job and not job.get("typed_into"):
            return _JournalSearch(folder, pattern, command=job["id"])
        cursor = self._stored.get("cursor")
        return _JournalSearch(folder, pattern, cursor, echo_of=watermark) if cursor else None

    def look(self) -> Outcome | None:
        seen = state.observe(self._session)
        shown = (seen.screen.top, seen.screen.scrollback, seen.screen.rows)
        stopped = _stopped(seen, self._still.seconds((seen.status, shown)))
        journal, found = self.journal, None
        if seen.status == Status.ENDED:
            command_output.await_last_output(self._session)
        if self._lacks_start:
            found, self._lacks_start = self._on_screen(seen), False
        if journal and found is None:
            line = journal.look_at_all() if stopped else journal.look()
            if line is not None:
                return Outcome(**seen.fields(), line=line, cursor=journal.cursor)
        is_covered = (
            journal and journal.is_whole and not (seen.screen.modes.alternate or seen.profile)
        )
        if found is None and not is_covered and shown != self._searched:
            found, self._searched = self._on_screen(seen), shown
        result = stopped if found is None else Outcome(**seen.fields(), line=found)
        return result and with_cursor(result, seen)

    def after_timeout(self, timeout: float) -> Outcome:
        seen = state.observe(self._session)
        result = timed_out(seen, timeout, f"show {self._pattern.source!r}")
        if self.journal and (line := self.journal.look_at_all()) is not None:
            result = Outcome(**seen.fields(), line=line)
        cursor = self.journal and self.journal.cursor
        return result._replace(cursor=cursor) if cursor else result

    def quick_reading(self) -> object:
        return state.quick_reading(self._session), self.journal and self.journal.look()

    def _on_screen(self, seen: Observation) -> str | None:
        watermark, job = self._stored.get("mark"), self._stored.get("job")
        try:
            if not watermark:
                lines = hosts.of(self._session).lines(self._session)
            elif job and not job.get("typed_into") and not seen.screen.modes.alternate:
                lines = shell_jobs.output(seen, job["id"]).lines
            else:
                lines = watermarks.new_lines(seen, watermark)
        except Ended:
            return None
        return self._pattern.first(markers.without_markers(lines))
