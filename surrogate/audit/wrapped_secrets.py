"""Finding secrets in rows that a terminal or an agent has wrapped, framed or cut.

A screen does not say whether a row ends with its line, between two words or inside one. So the rows
are joined in each way that their lengths allow, and each reading is searched. A person may approve
a command by what is left, so shell syntax and the plain words after it are never masked.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from surrogate.audit import redact
from surrogate.audit.redact import Span
from surrogate.model.widths import cells

TELLING = 8  # Fewer characters of a secret than this give nothing away.
MARGIN = 14  # An agent's frames, padding and line numbers take at most so many columns.
NARROWEST = 20  # No agent wraps its text at fewer columns.

FRAME = r"[\s\u2500-\u259f⎿]"
_CONTENT = re.compile(rf"{FRAME}*+((?:.*(?!{FRAME}).)?)")
_DIFF_GUTTER = re.compile(r"\d+ +[+-]")
_RULE = re.compile(r"[─╌━▀▄]{16}")
_OPERATOR = r"[;&|<>`]|\$\("
_PART = re.compile(rf"""(?P<operator>{_OPERATOR})|(?:(?!{_OPERATOR})[^\s"'])+""")
_TOKEN = re.compile(r"[\w+/.~%-]+=*")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{5,}")
_WORD = re.compile(
    r"(?:[A-Z]{1,15}|[A-Z]?[a-z]{1,15}|[A-Z]?[a-z]{2,15}(?:[A-Z][a-z]{2,15}){1,5}|)\d{0,6}"
)
_MESSAGE_ID = re.compile(r"(?<=id=)[0-9a-f]{12}[] ]")  # It stands in a bookend.
# Gemini CLI and Codex put such a row in place of those that they leave out.
_CUT = re.compile(r"\[… \d+ lines\]|\.\.\. (?:first|last) \d+ lines? hidden")


class Break(IntEnum):
    """What the end of a row can be. Each kind can also be any before it."""

    LINE = 0
    BETWEEN_WORDS = 1
    IN_WORD = 2


class Layout(NamedTuple):
    width: int = 0  # The rows were wrapped to fit so many columns. With 0, that is not known.
    is_cut_above: bool = False  # There may be more rows, which are out of sight.
    is_cut_below: bool = False


class Row(NamedTuple):
    whole: str
    start: int  # Its text begins at this place in the text of all rows.
    text: str  # What stands inside its frame.


class Piece(NamedTuple):
    """The part of a secret that is on one row."""

    y: int
    start: int
    text: str
    opens_row: bool


Secret = tuple[Piece, ...]


def masked(text: str, layout: Layout = Layout()) -> str:  # noqa: B008 (It is a tuple.)
    """The text with the same rows, and a mask for each row's part of a secret."""
    return with_masks(text, spans(text, layout))


def with_masks(text: str, found: Sequence[Span]) -> str:
    """The text with the spans masked. The words of one secret on one row share a mask."""
    mask = re.escape(redact.MASK)
    return re.sub(rf"{mask}(?: ?{mask})+", redact.MASK, redact.masked(text, found))


def spans(text: str, layout: Layout) -> list[Span]:
    """Where the secrets are, and what may be a part of one beside a cut. No span holds a break."""
    page = _Page(text, layout.width)
    return page.spans({*page.by_rules(), *_beside_cuts(page, layout)})


def by_rules(text: str, width: int) -> list[Span]:
    """Where the secrets are that a rule knows. Unlike `spans`, it guesses at none beside a cut."""
    page = _Page(text, width)
    return page.spans(page.by_rules())


def is_random(text: str) -> bool:
    """Whether it has a run of letters and digits that is no word, name or number."""
    return not all(_WORD.fullmatch(run) for run in _LONG_RUN.findall(text))


class _Reading:
    """The rows' texts as one text, with one joint between each two."""

    def __init__(self, rows: Sequence[Row], joints: Sequence[str]) -> None:
        parts = [row.text + joint for row, joint in zip(rows, [*joints, ""], strict=True)]
        self._rows, self.text = rows, "".join(parts)
        self.starts = [0, *accumulate(map(len, parts))]

    def pieces(self, span: Span) -> Secret:
        first, last = span
        found = []
        for y in range(bisect_right(self.starts, first) - 1, len(self._rows)):
            if (start := self.starts[y]) >= last:
                break
            row, skipped = self._rows[y], max(0, first - start)
            text = row.text[skipped : last - start]
            found.append(Piece(y, row.start + skipped, text, opens_row=not skipped))
        return tuple(found)


class _Page:
    """The rows of a text, how each can end, and the readings that follow from that."""

    def __init__(self, text: str, width: int) -> None:
        self.rows = [*_rows(text)]
        rules = (cells(row.whole) for row in self.rows if _RULE.search(row.whole))
        width = width or max(rules, default=0)
        self.breaks = [_break_between(row, below, width) for row, below in pairwise(self.rows)]
        possible = _possible_joints(self.rows, self.breaks, width)
        self.readings = [_Reading(self.rows, joints) for joints in possible]

    def by_rules(self) -> set[Secret]:
        return {each.pieces(span) for each in self.readings for span in redact.spans(each.text)}

    def spans(self, secrets: set[Secret]) -> list[Span]:
        return sorted({span for secret in secrets for span in _worth_masking(secret, self.breaks)})


def _rows(text: str) -> Iterator[Row]:
    """The rows, each with its text inside the frame. The sign that a diff repeats is frame too."""
    place, sign = 0, -1
    for whole in text.split("\n"):
        content = _CONTENT.match(whole)
        assert content
        start, end = content.span(1)
        if start == sign and whole.startswith(("+", "-"), start):
            start += 1
        else:
            gutter = _DIFF_GUTTER.match(whole, start)
            sign = gutter.end() - 1 if gutter else -1
        yield Row(whole, place + start, whole[start:end])
        place += len(whole) + 1


def _break_between(row: Row, below: Row, width: int) -> Break:
    if not (row.text and below.text):
        return Break.LINE
    word, used = below.text.partition(" ")[0], cells(row.text)
    # opencode and Codex also break a word after its punctuation.
    is_after_sign = not row.text[-1].isalnum()
    is_longest = used + 2 >= cells(below.text)
    if width and used + 1 + cells(word) > width - MARGIN:
        is_full = is_longest and used >= width - MARGIN
        if is_full or is_after_sign or cells(row.whole) == width == len(row.whole.rstrip(" │┃")):
            return Break.IN_WORD
    elif not _opens_at_random(below):
        return Break.LINE
    # Random characters at a row's start may go on from above, in a box of any width.
    may_be_full = is_after_sign or (is_longest and used >= NARROWEST)
    return Break.IN_WORD if may_be_full and is_random(word) else Break.BETWEEN_WORDS


def _possible_joints(
    rows: Sequence[Row], breaks: Sequence[Break], width: int
) -> list[Sequence[str]]:
    """The joints of each reading, one for every break. The first joins all that can be a word."""

    def joints(row: Row, below: Row, kind: Break) -> Sequence[str]:
        if kind == Break.LINE:
            return "\n" * 6
        tight = "" if kind == Break.IN_WORD else " "
        before, _, last = row.text.rpartition(" ")
        ends_in_word = before and re.search(r"[a-zA-Z:|]$", last) and not is_random(last)
        fills_terminal = cells(row.whole.rstrip()) == width and not below.whole.startswith(" ")
        before_random = (tight if is_random(last) else " ") if _opens_at_random(below) else "\n"
        as_words, as_terminal = " " if ends_in_word else tight, tight if fills_terminal else " "
        return tight, as_words, as_terminal, before_random, " ", "\n"

    each = map(joints, rows, rows[1:], breaks)
    return [*dict.fromkeys(zip(*each, strict=True))] or [()]


def _opens_at_random(row: Row) -> bool:
    """Whether the row's first word is random. In NAME=value, only the name counts."""
    return is_random(row.text.partition(" ")[0].partition("=")[0])


def _beside_cuts(page: _Page, layout: Layout) -> Iterator[Secret]:
    """Each random token in a line that is cut, since what marks a secret may be out of sight."""
    rows, breaks, reading = page.rows, page.breaks, page.readings[0]
    shown = [y for y, row in enumerate(rows) if row.text]
    marks = [y for y in shown if _CUT.match(rows[y].text)]
    tops = {y + 1 for y in marks if y + 1 < len(rows)}
    bottoms = {y - 1 for y in marks if y} | {y for y in shown if rows[y].text.endswith("…")}
    if layout.is_cut_above:
        tops.update(shown[:1])
    if layout.is_cut_below:
        bottoms.update(shown[-1:])
    for y in tops | bottoms:
        first = last = y
        while y in bottoms and first and breaks[first - 1] and first - 1 not in bottoms:
            first -= 1
        # The lines of a private key go on for as long as they are random.
        while y in tops and last < len(breaks) and (breaks[last] or is_random(rows[last].text)):
            last += 1
        for token in _TOKEN.finditer(reading.text, reading.starts[first], reading.starts[last + 1]):
            if _MESSAGE_ID.match(reading.text, token.start()):
                continue
            pieces = reading.pieces(token.span())
            is_at_cut = y in tops and token.start() == reading.starts[y]
            is_odd = len(token[0]) >= TELLING and not re.fullmatch(r"[A-Z]?[a-z_./-]+", token[0])
            # What shows of a token can be too short for its shape, and by chance look like a name.
            is_suspect = is_at_cut or token[0].startswith(redact.TOKEN_PREFIXES)
            if (is_suspect and is_odd) or any(is_random(piece.text) for piece in pieces):
                yield pieces


def _worth_masking(secret: Secret, breaks: Sequence[Break]) -> Iterator[Span]:
    """The parts of a match to mask. After an operator or a line's end, only random ones count."""
    first = secret[0]
    # A here-document may be one only to the rule, and its first line a command.
    opens_line = first.opens_row and first.y > 0 and breaks[first.y - 1] == Break.LINE
    is_sure, masked_to = not (opens_line and " " in first.text), (-1, False)
    for piece in secret:
        kind = breaks[piece.y - 1] if piece is not first else None
        is_sure = is_sure and kind != Break.LINE
        for part in _PART.finditer(piece.text):
            word = part[0]
            is_split = kind == Break.IN_WORD and part.start() == 0
            goes_on = is_split and masked_to == (piece.y - 1, True)
            if part["operator"] or (not goes_on and re.match(r"~?/[a-z_./-]*$", word)):
                is_sure = False
                continue
            # A short word that opens a row is more likely the next command than a secret's end.
            is_alone = piece.opens_row and piece is secret[-1] and word == piece.text
            is_plain = is_alone and len(word) < TELLING and word == word.lower()
            if is_random(word) or ((is_sure or goes_on) and not is_plain):
                masked_to = piece.y, part.end() == len(piece.text)
                start = piece.start + part.start()
                yield start, start + len(word.rstrip("?…") or word)  # An agent may add these.
