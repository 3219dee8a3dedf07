"""`wait`: choosing the kind of wait from the arguments.

Waiting on what a session prints: for a pattern, or for silence.
"""

import re
from collections.abc import Sequence
from functools import partial

from surrogate import hosts
from surrogate.detect import jobs, prompts, state, watermarks
from surrogate.detect.observation import Observation
from surrogate.hosts import naming
from surrogate.journal import catalog, files, markers, reading
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Ended, Failed, command
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.store import session_state
from surrogate.store.session_state import Memory
from surrogate.system import diagnostics, patterns, polling
from surrogate.system.patterns import Pattern
from surrogate.waiting import watch
from surrogate.waiting.command import with_cursor
from surrogate.waiting.journal_search import JournalSearch
from surrogate.waiting.waiter import Waiter

BLOCKED_FOR = 0.5  # A wait for output gives up on a session that has asked for this long.


class _PatternWatch:
    """It searches the journal, and the screen for whatever the journal does not have."""

    def __init__(self, session: Session, pattern: Pattern, everything: bool, since: str | None):
        self._session, self._pattern = session, pattern
        self._folder = session.journal_folder
        self._still, self._searched = polling.Steady(), object()
        remembered, seen = session_state.load(session), state.observe(session)
        self._memory = Memory() if everything else remembered
        self._lacks_start = False  # The scrollback may have lines from before the journal.
        self.journal = self._since(seen, since) if since else self._since_input(seen)

    def _since(self, seen: Observation, since: str) -> JournalSearch | None:
        echo_of = self._memory.get("mark")
        # The screen can only tell what is new from now on.
        self._memory = Memory(mark=watermarks.make(seen.screen, "", None))
        with reading.caught_up(self._folder) as journal:
            if since == reading.NOW:
                cursor = reading.make_cursor(journal, journal.kept.stop)
                return JournalSearch(self._folder, self._pattern, cursor) if journal.about else None
            if not journal.about:
                next_commands = [command("log", "--start", self._session.alias)]
                raise Failed("no-journal", f"{self._session.alias} has no journal", next_commands)
            reading.place_of_cursor(journal, since)
            if not journal.is_whole_now and seen.status != Status.ENDED:
                diagnostics.warn(
                    f"the journal of {self._session.alias} does not keep all that it shows"
                )
        return JournalSearch(self._folder, self._pattern, since, echo_of=echo_of)

    def _since_input(self, seen: Observation) -> JournalSearch | None:
        watermark, job = self._memory.get("mark"), self._memory.get("job")
        about, folder, pattern = catalog.about(self._folder), self._folder, self._pattern
        if seen.profile or not about:
            return None
        if not watermark:
            self._lacks_start = not about["from_start"]
            return JournalSearch(folder, pattern)
        if job and not job.get("typed_into"):
            return JournalSearch(folder, pattern, command=job["id"])
        cursor = self._memory.get("cursor")
        return JournalSearch(folder, pattern, cursor, echo_of=watermark) if cursor else None

    def look(self) -> Outcome | None:
        seen = state.observe(self._session)
        shown = (seen.screen.top, seen.screen.scrollback, seen.screen.rows)
        stopped = _stopped(seen, self._still.seconds((seen.status, shown)))
        journal, found = self.journal, None
        if seen.status == Status.ENDED:
            jobs.await_last_output(self._session)
        if self._lacks_start:
            found, self._lacks_start = self._on_screen(seen), False
        look = journal and found is None and (journal.look_at_all if stopped else journal.look)
        if journal and look and (line := look()) is not None:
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
        result = watch.timed_out(seen, timeout, f"show {self._pattern.source!r}")
        if self.journal and (line := self.journal.look_at_all()) is not None:
            result = Outcome(**seen.fields(), line=line)
        cursor = self.journal and self.journal.cursor
        return result._replace(cursor=cursor) if cursor else result

    def quick_reading(self) -> object:
        return state.quick_reading(self._session), self.journal and self.journal.look()

    def _on_screen(self, seen: Observation) -> str | None:
        watermark, job = self._memory.get("mark"), self._memory.get("job")
        try:
            if not watermark:
                lines = hosts.of(self._session).lines(self._session)
            elif job and not job.get("typed_into") and not seen.screen.modes.alternate:
                lines = jobs.output(seen, job["id"]).lines
            else:
                lines = watermarks.new_lines(seen, watermark)
        except Ended:
            return None
        return self._pattern.first(markers.without_markers(lines))


def for_pattern(
    session: Session, pattern: Pattern, everything: bool, since: str | None, timeout: float
) -> Outcome:
    watch = _PatternWatch(session, pattern, everything, since)
    if watch.journal:
        watch.journal.look_at_all()
    news = _news(session, polling.LONGEST_SLEEP)
    result = polling.until(watch.look, timeout, watch.quick_reading, news=news)
    return result or watch.after_timeout(timeout)


def for_silence(session: Session, seconds: float, timeout: float) -> Outcome:
    still = polling.Steady()

    def look() -> Outcome | None:
        seen = state.observe(session)
        quiet = still.seconds((seen.screen.top, seen.screen.scrollback, seen.screen.styled_rows))
        if seen.status == Status.ENDED or quiet >= seconds:
            return with_cursor(_stopped(seen, BLOCKED_FOR) or Outcome(**seen.fields()), seen)
        return None

    result = polling.until(look, timeout, news=_news(session, seconds / 20))
    return result or watch.timed_out(state.observe(session), timeout, "fall silent")


def _news(session: Session, longest_sleep: float) -> polling.News:
    folder = session.journal_folder
    return polling.News(
        lambda: files.head_version(folder),
        lambda: longest_sleep * files.has_writer(folder),
    )


def _stopped(seen: Observation, quiet: float) -> Outcome | None:
    """The result, if no more output can come. A program that merely reads may still print."""
    if seen.status == Status.ENDED:
        return watch.ended(seen)
    screen = seen.screen
    asks = prompts.is_question(screen.before_cursor) or prompts.is_pager(screen)
    asks = asks or prompts.wants_more(screen.before_cursor) or seen.has_answer
    blocked = seen.status in ASKING and (asks or seen.status != Status.AWAITING_INPUT)
    return watch.asking(seen) if blocked and quiet >= BLOCKED_FOR else None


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
) -> Outcome:
    silence = None if idle is None else durations.seconds_of(idle)
    seconds = durations.seconds_of(timeout)
    if pattern is None and (literal or scrollback or since is not None):
        raise BadInput("--text, --all and --since need a pattern")
    if scrollback and since is not None:
        raise BadInput("choose one of --all and --since")
    if since is not None and since != reading.NOW:
        reading.check_cursor(since)
    check_kind(pattern, idle, len(names))
    if pattern == "" or not names:
        raise BadInput("the pattern is empty" if names else "name a session")
    wanted = patterns.compiled(re.escape(pattern) if literal else pattern) if pattern else None
    listed = hosts.sessions(context.settings)
    sessions = [naming.resolve(name, listed) for name in names]
    waiter = Waiter(context, listed, seconds, or_message)
    if wanted is None and idle is None:
        from surrogate.waiting import ending

        return waiter.wait(sessions, partial(ending.first, context, sessions))

    if wanted is not None:
        search = partial(for_pattern, sessions[0], wanted, scrollback, since)
        return waiter.wait(sessions, search, is_for_end=False)
    silent = partial(for_silence, sessions[0], silence or 0.0)
    return waiter.wait(sessions, silent, is_for_end=False)


def check_kind(pattern: object, idle: object, sessions: int) -> None:
    if (pattern is not None) + (idle is not None) + (sessions > 1) > 1:
        raise BadInput("a pattern, --idle and --any are different waits; choose one")
