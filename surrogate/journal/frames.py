"""Shortcuts past the drawing of each character, for the two kinds of output that come in floods."""

import re

from surrogate.model.widths import cells

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MANY = 16

_PLAIN_BYTES = bytes({*b"\t\n", *range(0x20, 0x100)} - {0x7F, 0xC2})  # 0xC2 may begin a control.
_FRAME = r"(?>(?:\x1b\[2?K)?)[^\x00-\x1f\x7f-\x9f]*+(?>(?:\x1b\[K)?)\r"
_FRAMES = re.compile(rf"\r(?>(?:{_FRAME}){{{MANY},}})")


def as_plain(text: str) -> str | None:
    """The text without returns, if its only controls are tabs and line ends.

    Nearly all output is like that, and these calls are far quicker than a pattern.
    """
    plain = text.replace("\r", "")
    whole = f"\r{text}" if text.startswith("\n") else text  # The last text may have the return.
    if plain.replace("\n", "\r\n") != whole:
        return None
    is_odd = plain.encode().translate(None, _PLAIN_BYTES) and CONTROL.search(plain)
    return None if is_odd else plain


def without_hidden_frames(text: str, width: int) -> str:
    """The text without those states of a progress bar that a later one covers."""

    def last_of(run: re.Match[str]) -> str:
        frames = run[0].split("\r")[1:-1]
        # Only then is a frame's length its width, and none of them wraps.
        is_narrow = run[0].isascii() or all(cells(each) == 1 for each in set(run[0]))
        texts = run[0].replace("\x1b[2K", "").replace("\x1b[K", "").split("\r")
        if not is_narrow or (longest := max(map(len, texts))) > width:
            return run[0]
        kept, covered, has_erases = [], -1, "\x1b" in run[0]
        for frame in reversed(frames):
            if len(frame) > covered or "\x1b" in frame:
                kept.append(frame)
                covered = len(frame)
            if "\x1b" in frame or (covered == longest and not has_erases):
                break
        return "\r" + "".join(f"{frame}\r" for frame in reversed(kept))

    return _FRAMES.sub(last_of, text) if text.count("\r") > MANY else text
