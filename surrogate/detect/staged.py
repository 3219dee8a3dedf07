"""Telling surrogate's own text in an agent's box from anybody else's."""

import re
import time
import unicodedata
from collections.abc import Iterator
from itertools import cycle, islice, product

from surrogate.detect.input_box import SMALL_PANE
from surrogate.detect.observation import Observation
from surrogate.model import text
from surrogate.model.widths import cells
from surrogate.store.session_state import Staged

SCROLLS_FROM = 3  # A box of fewer rows has no reason to hide the start of its text.
# A chip is what an agent shows in place of a long paste, such as `[Pasted text #1]`. One that is
# first seen after this many seconds may be a person's paste.
CHIP_WITHIN = 300.0
CHIP_FROM = 100  # No agent folds a line of fewer characters into a chip.
# The end of a text is kept as digests of up to 100 pieces, of 32 characters each.
PIECE, PIECES = 32, 100
MIXED_IMAGES = 4
# A path starts a line or follows a space. It ends the line, or another path follows it.
_IMAGE_PATH = r"""(?im)(?<!\S)(["']?/(?:(?! ["']?/).)+?\.(?:png|jpe?g|gif|webp)["']?)(?= *$| /)"""
_SCROLL_BAR = "[↑↓\u2500-\u25ff]"  # These are arrows, lines, blocks and triangles.
_DRAWN_UNRELIABLY = ("Mn", "Me", "Mc", "Cf", "Sk", "Cn", "Co")  # These are Unicode categories.


def describe(record_id: str, typed: str, is_message: bool) -> Staged:
    """The record by which a pasted text is known again. It holds digests, and not the text."""
    return Staged(
        id=record_id,
        is_message=is_message,
        digest=digest(typed),
        tail=_tail(typed),
        shown=None,
        pasted=time.time(),
        awaited_in=None,
        chars=len(typed),
        lines=typed.count("\n") + 1,
    )


def after_submit(staged: Staged) -> Staged:
    """What is kept so that `clear` can take a message out if the agent puts it back.

    Only its words will count, since a person's paste can show as the same chip.
    """
    return {**staged, "is_message": False, "shown": None, "pasted": 0.0, "awaited_in": None}


def digest(shown: str) -> int:
    return text.digest(_comparable(shown))


def shows(seen: Observation, typed: str) -> bool:
    """Whether a box that was empty before `typed` was pasted now holds that, and nothing else."""
    if not seen.box or not seen.box.text:
        return False
    assert seen.profile
    shown, count = re.subn(seen.profile.image_chip, "", " ".join(seen.box.text.split()))
    if not count and _is_chip_of(seen, shown, len(typed), typed.count("\n") + 1):
        return True
    if count and re.fullmatch(seen.profile.paste_chip, shown.strip()):
        return count <= len(re.findall(_IMAGE_PATH, typed))
    end = _comparable(shown)[1:]
    # The image chips stand first, so a box that has scrolled may not show them.
    scrolled = _may_scroll(seen) and bool(end)
    return any(
        (scrolled and _comparable(rest).endswith(end))
        or (taken == count and digest(rest) == digest(shown))
        for taken, rest in _without_images(typed)
    )


def field_shows(seen: Observation, typed: str) -> bool:
    """Like `shows`, for the field of a question. A full one shows only the end of its text."""
    shown = seen.dialog.page.field if seen.dialog and seen.dialog.page else ""
    if _is_chip_of(seen, shown, len(typed), 1):
        return True
    whole, end = _comparable(typed), _comparable(shown)
    is_full = cells(shown) > seen.screen.width / 2
    return bool(shown) and (end == whole or (is_full and whole.endswith(end[1:])))


def is_ours(seen: Observation, staged: Staged | None) -> bool:
    """Whether the box holds the staged text, and nothing else."""
    if not (staged and seen.box and seen.box.text):
        return False
    if digest(seen.box.text) in (staged["digest"], staged["shown"]):
        return True
    if staged["shown"] is not None:
        return False
    # Its sender has not seen it drawn, so the box may show it as a chip, or only its last rows.
    if _shows_end_of(seen, staged):
        return True
    is_recent = time.time() - staged["pasted"] < CHIP_WITHIN
    return is_recent and _is_chip_of(seen, seen.box.text, staged["chars"], staged["lines"])


def may_clear(seen: Observation, staged: Staged | None) -> bool:
    """Whether the box holds surrogate's text surely enough for `clear` to delete it.

    After a resize, a box may show another part of the text's end than its sender saw. A person may
    have deleted the start instead, so such a text can be cleared but not submitted.
    """
    if not staged:
        return False
    is_resized = staged.get("shown_at", size(seen)) != size(seen)
    return is_ours(seen, staged) or (is_resized and _shows_end_of(seen, staged))


def size(seen: Observation) -> list[int]:
    """The box's width and the terminal's height.

    The width is the frame's where there is one, since the agent's drawing lags behind a resize.
    """
    box, screen = seen.box, seen.screen
    width = len(screen.rows[box.top]) if box and box.framed else screen.width
    return [width, seen.terminal.height]


def may_hide(seen: Observation, staged: Staged | None) -> bool:
    """Whether the agent may hold a paste that it does not show, since its end has not arrived."""
    if not staged or staged["awaited_in"] != seen.program.pid or (seen.box and seen.box.text):
        return False
    if not seen.dialog:
        return seen.box is not None
    # A dialog may just be covering a whole paste. One that was cut would swallow the answer's keys.
    # While a message is awaited, only a failed write clears `is_message`.
    return not staged["is_message"]


def has_traces(seen: Observation) -> bool:
    """Whether the box may hold a message or a paste, whatever else is in it."""
    shown = seen.box.text if seen.box else ""
    has_chip = seen.profile and re.search(seen.profile.paste_chip, shown)
    return "SURROGATE" in text.squeezed(shown) or bool(has_chip)


def _without_images(typed: str) -> Iterator[tuple[int, str]]:
    """Each text that may be left once the agent has turned the paths of images into chips.

    It does so only for images that exist. Each text comes with its number of chips.
    """
    first, *rest = re.split(_IMAGE_PATH, typed)
    pairs = list(zip(rest[::2], rest[1::2], strict=True))
    # With too many combinations to try, assume that all the images exist or that none does.
    for exists in product((False, True), repeat=len(pairs) if len(pairs) <= MIXED_IMAGES else 1):
        taken = list(islice(cycle(exists), len(pairs)))
        kept = (
            after if out else path + after for (path, after), out in zip(pairs, taken, strict=True)
        )
        yield sum(taken), first + "".join(kept)


def _may_scroll(seen: Observation) -> bool:
    is_small = 0 < seen.terminal.height <= SMALL_PANE
    return seen.box is not None and (seen.box.height >= SCROLLS_FROM or is_small)


def _shows_end_of(seen: Observation, staged: Staged) -> bool:
    tail = _tail(seen.box.text) if seen.box and _may_scroll(seen) else []
    return 0 < len(tail) < len(staged["tail"]) and tail == staged["tail"][: len(tail)]


def _is_chip_of(seen: Observation, shown: str, chars: int, lines: int) -> bool:
    assert seen.profile
    chip = re.fullmatch(seen.profile.paste_chip, " ".join(shown.split()))
    if not chip or (chars < CHIP_FROM and lines == 1):
        return False
    said = {key: int(value) for key, value in chip.groupdict().items() if value}
    # Agents written in JavaScript count some characters twice, and may expand tabs.
    return (
        chars <= said.get("chars", chars) <= chars * 4
        and said.get("lines", lines) == lines
        and said.get("breaks", lines - 1) == lines - 1
    )


def _tail(shown: str) -> list[int]:
    comparable = _comparable(shown)[1:]
    ends = range(len(comparable), PIECE - 1, -PIECE)[:PIECES]
    return [text.digest(comparable[end - PIECE : end]) for end in ends]


def _comparable(shown: str) -> str:
    """The text without white space, since the box wraps it, and without a box's scroll bar.

    Terminals also drop or reorder accents, joiners and skin tones, so those do not count either.
    """
    squeezed = text.squeezed(shown)
    if squeezed.isascii():
        return squeezed
    parts = unicodedata.normalize("NFC", re.sub(_SCROLL_BAR, "", squeezed))
    return "".join(c for c in parts if unicodedata.category(c) not in _DRAWN_UNRELIABLY)
