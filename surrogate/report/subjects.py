"""Chooses the sessions that a report is about, listed or gone."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from surrogate import history
from surrogate.audit import redact
from surrogate.fleet.needs import Notes, rows_of_histories
from surrogate.fleet.survey import Row, survey
from surrogate.history import History, conversations, needs, tying
from surrogate.hosts import naming
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Need
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Status
from surrogate.store import session_state, unescaped
from surrogate.system import failures, paths
from surrogate.verbs import ends


class Subject(NamedTuple):
    """A session that existed in the report's time, or that somebody named."""

    origin: str
    session: Session
    title: str
    past: History | None
    row: Row | None  # A look at it, if its host lists it.
    needs: Sequence[Need] = ()
    trouble: str = ""  # Why its history could not be brought up to date.

    @property
    def tags(self) -> Mapping[str, str]:
        return self.past["tags"] if self.past else self.row.tags if self.row else {}

    @property
    def status(self) -> Status:
        if self.row:
            return self.row.seen.status
        is_out_of_reach = self.past and "gone" not in self.past["runs"][-1]
        return Status.UNKNOWN if is_out_of_reach else Status.ENDED

    @property
    def began(self) -> float:
        return self.past["runs"][0]["started"] if self.past else self.session.created

    @property
    def ended(self) -> float:
        end = self.past and self.past["runs"][-1].get("end")
        return end["at"] if end else math.inf

    @property
    def is_remote(self) -> bool:
        """Whether its program runs behind ssh or in a container."""
        return bool(self.row and self.row.seen.program.is_remote)

    @property
    def folder(self) -> str:
        """Where its agent works or last worked. With no agent, it is where the session stands."""
        run = self.past and self.past["runs"][-1]
        agents = self.past["agents"] if self.past else []
        if self.row and self.row.seen.profile:
            return self.row.cwd
        if run and agents and agents[-1]["key"] == run["session"]["key"]:
            return unescaped(agents[-1]["hints"]["folder"] or run["folder"])
        if self.row and self.status != Status.ENDED:
            return self.row.cwd
        return unescaped(run["folder"]) if run else ""

    def checkout(self) -> str | None:
        """The top of the git checkout that holds its folder."""
        is_here = self.folder and not self.is_remote and os.path.isdir(self.folder)
        return paths.git_root(os.path.realpath(self.folder)) if is_here else None


class Choice(NamedTuple):
    subjects: list[Subject]  # The oldest comes first.
    everyone: list[Subject]  # This also has those that the names or tags rule out.
    without_history: int


def choose(
    settings: Settings,
    listed: Sequence[Session],
    names: Sequence[str],
    tags: Mapping[str, str],
    since: float,
) -> Choice:
    ends.settle_and_mend(settings, since)
    named = {origin: s for s, origin in (ends.recall(settings, name, listed) for name in names)}
    notes, rows = Notes(settings), survey(listed)
    noted = {_origin(row): row for row in (*notes.rows_of_gone(rows), *rows)}
    others = {origin: row.session for origin, row in noted.items()} | named
    everyone = _subjects(settings, listed, {_origin(row): row for row in rows}, others, since)
    chosen, without_history, messages = list[Subject](), 0, tying.Messages(settings)
    for each in everyone:
        if (named and each.origin not in named) or not redact.tags_match(tags, each.tags):
            continue
        row = noted.get(each.origin)
        each = each._replace(needs=row.or_unknown(notes.needs) if row else ())
        each = _brought_up_to_date(each, messages)
        is_current = each.past and (each.ended >= since or each.past["is_lost"])
        if named or each.needs or is_current:
            chosen.append(each)
        elif not each.past:
            without_history += 1
    return Choice(chosen, [each for each in everyone if each.ended >= since], without_history)


def _subjects(
    settings: Settings,
    listed: Sequence[Session],
    rows: Mapping[str, Row],
    others: Mapping[str, Session],
    since: float,
) -> list[Subject]:
    """A subject for each history of that time, and for each of `others`."""
    pasts = {past["origin"]: past for past in history.newest_first(settings, since)}
    for origin in others.keys() - pasts.keys():
        with suppress(Error):
            pasts |= {origin: past} if (past := history.load(settings, origin)) else {}
    gone = [past for origin, past in pasts.items() if origin not in rows]
    gone.sort(key=lambda past: -past["runs"][-1]["started"])
    its_rows = zip(gone, rows_of_histories(settings, gone, listed), strict=True)
    sessions = {**others, **{past["origin"]: row.session for past, row in its_rows}}
    sessions |= {origin: row.session for origin, row in rows.items()}
    found = [
        Subject(origin, session, _title(session, listed), pasts.get(origin), rows.get(origin))
        for origin, session in sessions.items()
    ]
    return sorted(found, key=lambda each: each.began)


def _title(session: Session, listed: Sequence[Session]) -> str:
    title = session.title
    is_clear = all(each.key == session.key for each in naming.fitting(title, listed))
    return title if is_clear else session.alias


def _brought_up_to_date(subject: Subject, messages: tying.Messages) -> Subject:
    """The subject with all that this look, and the log's messages, add to its history."""
    settings, row, past = subject.session.settings, subject.row, subject.past
    # Such a session's history is damaged, or an earlier release has kept none.
    is_ours = row and (row.seen.hook or row.state.keys() & {"launch", "mark", "message"})
    if not (past or is_ours):
        return subject
    try:
        if row and row.answered:
            needs.note(row.seen, row.state, subject.needs, watched=False)
            conversations.note_shown(row.seen, row.state)
        with history.editing(settings, subject.origin) as edited:
            tying.complete(settings, edited, messages)
    except Exception as error:  # One session's transcripts must not cost the whole report.
        cause = redact.redact(failures.of(settings, error).message)
        return subject._replace(trouble=f"its conversations could not all be found: {cause}")
    return subject._replace(past=edited if edited["runs"] else past)


def _origin(row: Row) -> str:
    return session_state.origin(row.session, row.state)
