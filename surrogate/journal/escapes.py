"""A terminal emulator: control characters and escape sequences, applied to a LineBuffer.

Two kinds of output come in floods, plain lines and progress bars. Each has a shortcut past the
drawing of single characters.
"""

import re

from surrogate.journal.line_buffer import LineBuffer, width_of

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MANY_FRAMES = 16  # A progress bar that is redrawn this often in one read takes the shortcut.

_PLAIN_BYTES = bytes({*b"\t\n", *range(0x20, 0x100)} - {0x7F, 0xC2})  # 0xC2 may begin a control.
_FRAME = r"(?>(?:\x1b\[2?K)?)[^\x00-\x1f\x7f-\x9f]*+(?>(?:\x1b\[K)?)\r"
_FRAMES = re.compile(rf"\r(?>(?:{_FRAME}){{{MANY_FRAMES},}})")

# A string, such as a title or an image, also ends at a line break. One that is never closed would
# otherwise hide all that follows.
_STRING = r"[\]PX^_][^\x07\x1b\n]*"
_COLOUR_OR_STRING = re.compile(rf"\x1b(?:\[[0-9;:]*m|{_STRING}(?:\x07|\x1b\\)?|\(B)")
_SEQUENCE = re.compile(r"\x1b(?:\[([0-?]*)[ -/]*([@-~])|[ -/]*[0-~])")
_UNFINISHED = re.compile(rf"\x1b(?:\[[0-?]{{0,256}}[ -/]{{0,8}}|[ -/]{{0,8}}|({_STRING}))\Z")
_LEAVES_FULL_SCREEN = re.compile(r"\x1b(?:\[\?(?:\d+;)*(?:1049|1047|47)(?:;\d+)*l|c)")
_FULL_SCREEN_MODES = {"1049", "1047", "47"}
_ERASE_REST = "\x1b[K"


class Terminal:
    def __init__(self) -> None:
        self.buffer = LineBuffer()
        self.full_screen = False  # What is drawn on the alternate screen is passed over.
        self._unfinished = ""  # The last text ended inside this sequence.
        self._top: int | None = None  # After the screen is cleared, this line is its first.
        self._saved: tuple[int, int] | None = None
        self._in_status_line = False

    def reset(self) -> None:
        """Go on from a fresh line, whatever the output so far has left unfinished."""
        self.buffer.finish()
        self.full_screen = self._in_status_line = False
        self._unfinished, self._saved = "", None

    def feed(self, text: str) -> None:
        text, self._unfinished = self._unfinished + text, ""
        if (last := text.rfind("\x1b")) >= 0:
            if found := _UNFINISHED.match(text, last):
                # Of a string, which may be megabytes long, only the opening matters.
                text, self._unfinished = text[:last], found[0][:2] if found[1] else found[0]
            text = _COLOUR_OR_STRING.sub("", text)
        if self.buffer.is_at_end and not (self.full_screen or self._in_status_line):
            # Compilers and grep erase the rest of the row after each colour, where it is empty.
            has_idle_erases = "\x1b" in text and not text.startswith(_ERASE_REST)
            lines, end, rest = text.rpartition("\n")
            lines = lines.replace(_ERASE_REST, "") if has_idle_erases else lines
            if plain := _as_plain(lines + end):
                self.buffer.add(plain)
                text = rest
        text = text.replace("\r\n", "\n").replace("\r\n", "\n")
        text, place = without_hidden_frames(text, self.buffer.width), 0
        while place < len(text):
            place = self._skip(text, place) if self.full_screen else self._draw(text, place)

    def _skip(self, text: str, place: int) -> int:
        leaves = _LEAVES_FULL_SCREEN.search(text, place)
        self.full_screen = not leaves
        return leaves.end() if leaves else len(text)

    def _draw(self, text: str, place: int) -> int:
        """Write the text up to the next control, and obey that."""
        control = _CONTROL.search(text, place)
        if plain := text[place : control.start() if control else None]:
            if self._in_status_line:
                _, end, plain = plain.partition("\n")
                plain, self._in_status_line = end + plain, not end
            self.buffer.add(plain)
        if control is None:
            return len(text)
        sequence = _SEQUENCE.match(text, control.start())
        if sequence and sequence[2]:
            self._obey_csi(sequence[1], sequence[2])
        else:
            self._obey((sequence or control)[0])
        return (sequence or control).end()

    def _obey(self, control: str) -> None:
        buffer = self.buffer
        if control == "\x1b8":
            self._in_status_line = False
            if self._saved:
                buffer.to_line(*self._saved)
            self._saved = None
        elif self._in_status_line:
            return
        elif control == "\r":
            buffer.to_column(0)
        elif control == "\b":
            buffer.to_column(buffer.column - 1)
        elif control in ("\v", "\f", "\x1bD"):
            buffer.down(1)
        elif control == "\x1bE":
            buffer.add("\n")
        elif control == "\x1bM":
            buffer.up(1)
        elif control == "\x1b7":
            self._saved = buffer.line_number, buffer.column
        elif control == "\x1bc":
            self._clear()

    def _obey_csi(self, parameters: str, final: str) -> None:
        words = parameters.removeprefix("?").split(";")
        if parameters.startswith("?"):
            self.full_screen = final == "h" and not _FULL_SCREEN_MODES.isdisjoint(words)
        elif not parameters and final in "su":
            self._obey("\x1b7" if final == "s" else "\x1b8")
        elif not self._in_status_line and not parameters.strip("0123456789;"):
            first, second = (int(word[:6] or 0) for word in [*words, ""][:2])
            if final in "Hfd":
                self._go_to(first or 1, self.buffer.column if final == "d" else (second or 1) - 1)
            elif final in "JK":
                self._erase(final, first)
            else:
                self._edit(final, first or 1)

    def _edit(self, final: str, count: int) -> None:
        buffer = self.buffer
        if final in "AF":
            buffer.up(count)
        elif final in "BE":
            buffer.down(count)
        elif final in "CD":
            buffer.to_column(buffer.column + (count if final == "C" else -count))
        elif final in "G`":
            buffer.to_column(count - 1)
        elif final == "X":
            buffer.blank(0, count)
        elif final == "@":
            buffer.insert_blanks(count)
        elif final == "P":
            buffer.delete(count)
        elif final == "b":
            buffer.repeat(count)
        if final in "EF":
            buffer.to_column(0)

    def _erase(self, final: str, how: int) -> None:
        buffer = self.buffer
        if how == 1:
            buffer.blank(-buffer.column, buffer.column + 1)
        elif final == "K":
            buffer.erase_row() if how else buffer.erase_rest_of_row()
        elif how == 2 or (not how and buffer.line_number == self._top and not buffer.before_cursor):
            self._clear()
        elif not how:
            buffer.erase_below()

    def _clear(self) -> None:
        """Start a fresh screen. What a person has read stays in the journal."""
        self.buffer.finish()
        self._top = self.buffer.line_number

    def _go_to(self, row: int, column: int) -> None:
        """Move to a row of the screen. Which line that is, is known only after a clear."""
        buffer = self.buffer
        is_known = self._top is not None and buffer.line_number - self._top < buffer.height
        if self._saved and self._saved[0] == buffer.line_number:
            self._in_status_line = True  # It comes back here, as apt does from its progress bar.
        elif is_known and buffer.to_line(self._top or 0, 0):
            buffer.down(row - 1)
            buffer.to_column(column)
        else:
            buffer.finish()
            self._top = buffer.line_number if row == 1 else None
            buffer.to_column(column)


def _as_plain(text: str) -> str | None:
    """The text without returns, if its only controls are tabs and line ends.

    Nearly all output is like that, and these calls are far quicker than a pattern.
    """
    plain = text.replace("\r", "")
    whole = f"\r{text}" if text.startswith("\n") else text  # The last text may have the return.
    if plain.replace("\n", "\r\n") != whole:
        return None
    is_odd = plain.encode().translate(None, _PLAIN_BYTES) and _CONTROL.search(plain)
    return None if is_odd else plain


def without_hidden_frames(text: str, width: int) -> str:
    """The text without those states of a progress bar that a later one covers."""

    def last_of(run: re.Match[str]) -> str:
        frames = run[0].split("\r")[1:-1]
        # Only then is a frame's length its width, and none of them wraps.
        is_narrow = run[0].isascii() or all(width_of(each) == 1 for each in set(run[0]))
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

    return _FRAMES.sub(last_of, text) if text.count("\r") > MANY_FRAMES else text
