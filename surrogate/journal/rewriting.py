"""Redacting a journal on disk. files.py says how that is one atomic step."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from surrogate.journal import catalog, files, limits, link, reading
from surrogate.journal.redacted import Redacted
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, paths, programs, sandbox

AT_ONCE = 256 * 1024  # A larger journal would hold up the call, so a helper rewrites it.
WRITER_TIMEOUT = 1.0
NICENESS = 10


def begin(settings: Settings, folder: str, note: str) -> None:
    """`note` is removed once it is done. Nothing is done while a wait or a writer needs it."""
    if sandbox.inside(settings):  # There, every session seems to have gone.
        return
    # What is wrong with this journal is no news for the call, which is about something else.
    with suppress(OSError, Error), diagnostics.collected_warnings():
        if not files.size_of(folder, files.HEAD):
            return os.unlink(note)
        catalog.about(folder), reading.head_of(folder)  # These refuse a later format.
        link.ask(folder, longest=WRITER_TIMEOUT)
        if link.is_alive(folder):
            return
        with open(os.path.join(folder, files.HEAD), "rb") as head:
            fcntl.flock(head, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if files.size(folder) <= AT_ONCE:
                return rewrite(folder, note)
            argv = programs.own_module(__name__, folder, note)
            programs.leave_running(argv, head.fileno(), settings.environment)  # It has the lock.


def main(folder: str, note: str) -> None:
    os.nice(NICENESS)
    os.chdir("/")  # Any other folder could not be unmounted.
    rewrite(folder, note)


def rewrite(folder: str, note: str) -> None:
    """Its caller holds the lock on the head."""
    last_used = limits.last_in_use(folder)
    try:
        with Redacted(folder) as journal:
            if not journal.is_redacted_on_disk:
                _drop_unread(journal)
                _commit(journal)
        files.put_drafts_in_place(folder)
    finally:
        for name in (files.HEAD, ""):  # Its days are counted from its session's end.
            os.utime(os.path.join(folder, name), (last_used, last_used))
    os.unlink(note)


def _drop_unread(journal: Redacted) -> None:
    """A killed writer can leave text that its head does not count, and a killed rewrite drafts."""
    folder, head = Path(journal.folder), journal.head
    later = [files.segment_name(first) for first in files.segments(journal.folder)]
    last = files.segment_name(head.segment)
    drafts = [file.name for file in folder.glob(f"*{files.DRAFT}*")]
    for name in (*(name for name in later if name > last), *drafts, files.STARTING):
        (folder / name).unlink(missing_ok=True)
    if files.size_of(journal.folder, last) > head.size:
        os.truncate(folder / last, head.size)


def _commit(journal: Redacted) -> None:
    folder, head = Path(journal.folder), journal.head
    lengths = journal.lengths_of_masked(journal.kept)
    try:
        for first, block in journal.blocks(range(1, head.next_line)):
            if journal.lengths_of_masked(range(first, first + block.count(b"\n"))):
                _draft(folder, files.segment_name(first), data := files.HEADER + block)
                head = head._replace(size=len(data)) if first == head.segment else head
        start = head.next_line + bool(head.unwritten)  # A gap's line stands before the open lines.
        if lengths:
            head = head._replace(lines=journal.text(range(start, start + len(head.lines))))
            _draft(folder, files.HEAD, head.encoded().ljust(files.HEAD_BYTES))
        listed = "".join(f"{number} {length}\n" for number, length in lengths.items())
        paths.replace_file(folder / files.REDACTED, files.HEADER + listed.encode(), synced=True)
    except OSError:
        _drop_unread(journal)  # The drafts must not keep a full disk full.
        raise


def _draft(folder: Path, name: str, data: bytes) -> None:
    limits.leave_room(str(folder), len(data))
    paths.replace_file(folder / f"{name}{files.DRAFT}", data, synced=True)
