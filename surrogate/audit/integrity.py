"""Verifying the audit log's hash chain, from its first record to its last, a line at a time.

A trim removes old archives. Its record names where each one ended, so that `verify` can tell the
hole from tampering.
"""

import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from surrogate.audit import log
from surrogate.audit.entry import ALLOW
from surrogate.model.actions import Action
from surrogate.model.errors import BadInput
from surrogate.model.results import Exit
from surrogate.model.results.audit_log import Finding, Verified
from surrogate.model.settings import Settings
from surrogate.system.json_io import Record, parsed

LISTED = 20  # So many findings of each kind are listed. The rest are only counted.
PROGRESS_LINES = 4096
ENDS = "trimmed"  # A trim's record has the last `seq` and `hash` of each archive under this key.
_MOVED = "records were removed or reordered"
_EDITED = "this line was edited: it is no whole record"

Progress = Callable[[int, int], None]  # It takes the bytes read, and the bytes in all.


class _Place(NamedTuple):
    file: Path
    line: int


class _Findings:
    def __init__(self) -> None:
        self.count = 0
        self.listed: list[Finding] = []

    def add(self, place: _Place, message: str, first: bool = False) -> None:
        self.count += 1
        if first or self.count <= LISTED:
            finding = Finding(file=str(place.file), line=place.line, message=message)
            self.listed = [finding, *self.listed][:LISTED] if first else [*self.listed, finding]

    def take(self, others: "_Findings", message: str) -> None:
        self.count += others.count
        self.listed += [found._replace(message=message) for found in others.listed]
        del self.listed[LISTED:]


class _Verifier:
    """Checks one line after another, and keeps what is known of the chain so far."""

    def __init__(self, wanted: str | None) -> None:
        self.missing_head = wanted
        self.seq, self.head = 0, log.START
        self.records = self.originals = 0
        # A first record that is not record 1 is in order only if a trim names the one before it.
        self.hole: tuple[_Place, int, object] | None = None
        self.trimmed = 0
        self.problems, self.torn = _Findings(), _Findings()
        self.unfinished = _Findings()  # Only what follows can show that these lines are torn.

    def step(self, place: _Place, raw: bytes) -> None:
        line = raw.removesuffix(b"\n")
        record = parsed(line)
        if record and log.is_chained(record):
            self.settle(torn=record.get(log.AFTER_TORN) is True)
            self._link(place, line, record)
        elif log.is_the_originals(line):
            self.originals += 1
        elif record is not None or log.has_seal(line):
            self.problems.add(place, _EDITED)
        elif line.strip():
            self.unfinished.add(place, "")
            if line == raw:  # A crash leaves no line end.
                self.settle(torn=True)

    def settle(self, torn: bool) -> None:
        """Count the unfinished lines as torn by a crash, or else as edited."""
        if not self.unfinished.count:
            return
        if torn:
            self.torn.take(self.unfinished, "torn by a crash; no other record is harmed")
        else:
            self.problems.take(self.unfinished, _EDITED)
        self.unfinished = _Findings()

    def _link(self, place: _Place, line: bytes, record: Record) -> None:
        seq = record["seq"]
        if not log.is_intact(line):
            self.problems.add(place, f"record {seq} was edited")
        elif seq > 1 and not self.records:
            self.hole = place, seq - 1, record.get("prev")
        elif seq != self.seq + 1:
            self.problems.add(place, f"record {seq} follows record {self.seq}: {_MOVED}")
        elif record.get("prev") != self.head:
            self.problems.add(place, f"the record before record {seq} was edited or replaced")
        if self.hole and [*self.hole[1:]] in _ends_in(record) and log.is_intact(line):
            self.missing_head = None if self.missing_head == self.hole[2] else self.missing_head
            self.trimmed, self.hole = self.hole[1], None
        self.seq, self.head = seq, record["hash"]
        self.records += 1
        if self.head == self.missing_head:
            self.missing_head = None


def verify(
    settings: Settings, head: str | None = None, progress: Progress | None = None
) -> Verified:
    """Check the whole chain, and that it still holds the `head` that an earlier run printed."""
    if head is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", head):
        raise BadInput("--head takes the 64 hex digits that `surrogate audit verify` printed")
    verifier = _Verifier(head.lower() if head and head != log.START else None)
    place = _Place(settings.audit_file, 0)
    for place, line in _lines(settings, progress or (lambda done, total: None)):
        verifier.step(place, line)
    verifier.settle(torn=False)
    if verifier.hole:
        first, before, _ = verifier.hole
        verifier.problems.add(first, f"record {before + 1} comes first: {_MOVED}", first=True)
    if verifier.missing_head:
        cause = "the tail was cut or rewritten"
        if verifier.trimmed:
            cause += ", or a trim removed it"
        verifier.problems.add(place, f"no record has the given head: {cause}")
    return _report(verifier)


def _lines(settings: Settings, progress: Progress) -> Iterator[tuple[_Place, bytes]]:
    with log.snapshot(settings) as (archives, current, current_size):
        sizes = [archive.stat().st_size for archive in archives]
        done, total = 0, sum(sizes) + current_size

        def read(path: Path, file: BinaryIO, size: int) -> Iterator[tuple[_Place, bytes]]:
            nonlocal done
            number, end = 0, done + size  # What is appended meanwhile may not be whole yet.
            while line := file.readline(end - done):
                number, done = number + 1, done + len(line)
                if number % PROGRESS_LINES == 0:
                    progress(done, total)
                yield _Place(path, number), line

        for archive, size in zip(archives, sizes, strict=True):
            with archive.open("rb") as file:
                yield from read(archive, file, size)
        if current:
            yield from read(settings.audit_file, current, current_size)
        progress(total, total)


def _report(verifier: _Verifier) -> Verified:
    result = Verified(
        records=verifier.records,
        head=verifier.head,
        problem_count=verifier.problems.count,
        problems=verifier.problems.listed,
        torn_count=verifier.torn.count,
        torn=verifier.torn.listed,
        original_lines=verifier.originals,
        trimmed_records=verifier.trimmed,
    )
    if not result.problems:
        return result
    message = f"the audit log was changed: {result.problems[0]}"
    return result._failed(Exit.ERROR, "tampered", message)


def older_than(settings: Settings, seconds: float) -> list[Path]:
    """The archives that a trim may remove: the first ones, up to one with a later record."""
    limit, old = log.timestamp(max(0, time.time() - seconds)), []
    for archive in log.archives(settings):
        if log.latest_in(archive.read_bytes()) >= limit:
            break
        old.append(archive)
    return old


def end_of(archive: Path) -> tuple[int, str]:
    """The `seq` and `hash` of its last record."""
    with archive.open("rb") as file:
        last = log.last_in(file)
    return (last["seq"], last["hash"]) if last else (0, log.START)


def _ends_in(record: Record) -> list[object]:
    """The archive ends in a trim's record. It has all, since a trim can stop between any two."""
    is_trim = (record.get("action"), record.get("decision")) == (Action.TRIM, ALLOW)
    return record[ENDS] if is_trim and isinstance(record.get(ENDS), list) else []
