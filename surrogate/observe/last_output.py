"""A program can end before its host has read the last that it printed."""

from contextlib import suppress

from surrogate import hosts
from surrogate.journal import reading, writer_control
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.system import polling

TIMEOUT = 2.0  # Something that the program left running may go on printing.


def await_in_journal(session: Session) -> None:
    """A host reads the terminal as it answers a call. So all is in once a call brings no more."""
    folder = session.journal_folder

    def is_all_in() -> bool | None:
        before = reading.head_of(folder).received
        hosts.of(session).screen(session)
        writer_control.ask(folder)
        return reading.head_of(folder).received == before or None

    with suppress(Error):
        if writer_control.is_alive(folder):
            polling.until(is_all_in, TIMEOUT)
