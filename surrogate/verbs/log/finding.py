"""From a name to a journal, whose session may have gone."""

from typing import NamedTuple

from surrogate import hosts
from surrogate.hosts import holder, naming
from surrogate.journal import catalog, files, reading
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results.session import JournalRow, Journals
from surrogate.model.session import Session
from surrogate.system import processes


class Target(NamedTuple):
    session: Session
    is_listed: bool  # Its host still has it.

    @property
    def folder(self) -> str:
        return self.session.journal_folder

    @property
    def name(self) -> str:
        """For `next`. The alias of a session that has gone may soon be another's."""
        return self.session.alias if self.is_listed else self.session.key

    def has_ended(self) -> bool:
        session, about = self.session, catalog.about(self.folder)
        is_alive = catalog.is_alive(about) if about else bool(processes.get(session.pid))
        return session.dead or not is_alive or holder.exit_code(session.pid) is not None


def target(context: Context, name: str, listed: list[Session] | None = None) -> Target:
    """A session that lives comes first, and then the newest journal of that name."""
    listed = hosts.sessions(context.settings) if listed is None else listed
    settings = context.settings

    def with_journals() -> list[Session]:
        return [catalog.as_session(settings, about) for about in catalog.newest_first(settings)]

    try:
        session = naming.resolve_or_recall(name, listed, with_journals)
    except Error as failure:
        if failure.code == "not-found":
            failure.next = (*failure.next, command("log"))
        raise
    return Target(session, is_listed=session in listed)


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
