"""Masks the secrets in a journal whose session has gone: as it is read, and then on disk.

files.py says how the rewrite is one atomic step.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surrogate.audit import redact, wrapped_secrets
from surrogate.journal import catalog, files, reading, writer_control
from surrogate.journal.reading import Journal, decoded
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, failures, locks, paths, programs

# Lines are masked in fixed batches, so that a line reads the same whichever range is asked for.
BATCH = 1000
CONTEXT = 200  # A private key has fewer lines than this.
AT_ONCE = 256 * 1024  # A larger journal would hold up the call, so another process rewrites it.
WRITER_TIMEOUT = 1.0
NICENESS = 10


class Redacted(Journal):
    """A journal whose secrets are masked as it is read. Each line keeps its number."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._batches: dict[int, dict[int, tuple[str, int]]] = {}

    def blocks(self, wanted: range) -> Iterator[tuple[int, bytes]]:
        for first, block in super().blocks(wanted):
            if masked := self._masked(range(first, first + block.count(b"\n"))):
                lines = block.split(b"\n")
                for number, (line, _) in masked.items():
                    lines[number - first] = line.encode()
                yield first, b"\n".join(lines)
            else:
                yield first, block

    def lengths_of_masked(self, wanted: range) -> dict[int, int]:
        now = {number: length for number, (_, length) in self._masked(wanted).items()}
        return now | super().lengths_of_masked(wanted)

    def _masked(self, wanted: range) -> dict[int, tuple[str, int]]:
        """The masked text and former length of each of these lines that has a secret."""
        wanted = self.within(wanted)
        if self.is_redacted_on_disk or not wanted:
            return {}
        batches = map(self._batch, range(wanted.start // BATCH, wanted[-1] // BATCH + 1))
        return {n: line for batch in batches for n, line in batch.items() if n in wanted}

    def _batch(self, index: int) -> dict[int, tuple[str, int]]:
        if index not in self._batches:
            own = range(index * BATCH, (index + 1) * BATCH)
            around = self.within(range(own.start - CONTEXT, own.stop + CONTEXT))
            lines = [line for _, block in Journal.blocks(self, around) for line in decoded(block)]
            pairs = zip(around, lines, _without_secrets(lines), strict=False)
            changed = {n: (new, len(old)) for n, old, new in pairs if new != old and n in own}
            self._batches[index] = changed
        return self._batches[index]


def _without_secrets(lines: list[str]) -> list[str]:
    """Mask all that the audit log would within a line, and across lines only a secret's rest."""
    text = "\n".join(lines)
    if not (redact.has_clue(text) and (found := wrapped_secrets.by_rules(text, 0))):
        return lines
    found += [(start, end) for start, end in redact.spans(text) if text.find("\n", start, end) < 0]
    return redact.masked(text, found).split("\n")


def begin(settings: Settings, folder: str, pending_file: str) -> None:
    """Redact the journal on disk, unless a wait or a writer needs it. `pending_file` then goes."""
    if failures.in_sandbox(settings):  # There, every session seems to have gone.
        return
    # What is wrong with this journal is no news for the call, which is about something else.
    with suppress(OSError, Error), diagnostics.collected_warnings():
        if not files.size_of(folder, files.HEAD):
            return os.unlink(pending_file)
        catalog.about(folder)  # This and the head raise if a later release wrote them.
        reading.head_of(folder)
        writer_control.ask(folder, longest=WRITER_TIMEOUT)
        if files.has_writer(folder):
            return
        with open(os.path.join(folder, files.HEAD), "rb") as head:
            if not locks.acquire(head.fileno()):
                return
            if files.size(folder) <= AT_ONCE:
                return rewrite(folder, pending_file)
            argv = programs.own_module(__name__, folder, pending_file)
            programs.leave_running(argv, head.fileno(), settings.environment)  # It has the lock.


def main(folder: str, pending_file: str) -> None:
    os.nice(NICENESS)
    os.chdir("/")  # Any other folder could not be unmounted.
    rewrite(folder, pending_file)


def rewrite(folder: str, pending_file: str) -> None:
    """Redact the journal's files. The caller holds the lock on the head."""
    last_used = files.last_in_use(folder)
    try:
        with Redacted(folder) as journal:
            if not journal.is_redacted_on_disk:
                _drop_unread(journal)
                _commit(journal)
        files.put_drafts_in_place(folder)
    finally:
        for name in (files.HEAD, ""):  # Its days are counted from its session's end.
            os.utime(os.path.join(folder, name), (last_used, last_used))
    os.unlink(pending_file)


def _drop_unread(journal: Redacted) -> None:
    """Delete what no reader sees: a killed writer's uncounted text, a killed rewrite's drafts."""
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
        # A gap's line stands before the open lines.
        start = head.next_line + 1 if head.unwritten else head.next_line
        if lengths:
            head = head._replace(lines=journal.text(range(start, start + len(head.lines))))
            _draft(folder, files.HEAD, head.encoded().ljust(files.HEAD_BYTES))
        listed = "".join(f"{number} {length}\n" for number, length in lengths.items())
        paths.replace_file(folder / files.REDACTED, files.HEADER + listed.encode(), synced=True)
    except OSError:
        _drop_unread(journal)  # The drafts must not keep a full disk full.
        raise


def _draft(folder: Path, name: str, data: bytes) -> None:
    files.leave_room(str(folder), len(data))
    paths.replace_file(folder / f"{name}{files.DRAFT}", data, synced=True)
