"""A journal whose secrets are masked as it is read. Each line keeps its number."""

from collections.abc import Iterator

from surrogate.audit import redact, wrapped_secrets
from surrogate.journal.reading import Journal, decoded

# Lines are masked in fixed batches, so that a line reads the same whichever range is asked for.
BATCH = 1000
CONTEXT = 200  # A private key has fewer lines than this.


class Redacted(Journal):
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
        """For each of these lines that has a secret: the masked line, and its length before."""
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
    """Within a line, all that the audit log would mask. Beyond it, only the rest of a secret."""
    text = "\n".join(lines)
    if not (redact.has_clue(text) and (found := wrapped_secrets.by_rules(text, 0))):
        return lines
    found += [(start, end) for start, end in redact.spans(text) if text.find("\n", start, end) < 0]
    return redact.masked(text, found).split("\n")
