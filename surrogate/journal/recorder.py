"""Turns a terminal's bytes into a journal's lines and marks, and writes them to its files."""

import codecs
import os
import re
from contextlib import suppress

from surrogate.journal import files, markers
from surrogate.journal.escapes import Terminal
from surrogate.journal.files import Head, Mark
from surrogate.journal.line_buffer import LONGEST_LINE
from surrogate.model import sign_in_links

ROOM_EVERY = 16  # After so many segments, the writer looks at the size of all journals.
_MARKER = re.compile(markers.PRINTED)
_MARKER_OPENS = "\x1b[2m[run "
_LONGEST_MARKER = 48


class Recorder:
    """Draws output as lines, and marks where each command from `run` starts and ends."""

    def __init__(self, appender: "Appender", keeps: str) -> None:
        self.keeps = keeps
        self.terminal = Terminal()
        self._appender, self._buffer = appender, self.terminal.buffer
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""  # This may be the start of a marker.
        self._command = ""  # The command with this id has started and not ended.
        self._prompt = ""  # That command was typed at this prompt.
        self._was_interrupted = False
        self._received = 0

    def feed(self, data: bytes) -> None:
        self._received += len(data)
        text, self._held = self._held + self._decoder.decode(data), ""
        start = 0
        for marker in _MARKER.finditer(text) if "\x1b" in text else ():
            self._draw(text[start : marker.start()])
            self._at_marker(marker[1], marker[2])
            start = marker.end()
        last = text.rfind(_MARKER_OPENS[:4], max(start, len(text) - _LONGEST_MARKER))
        ends = (text[last:] if last >= 0 else "", text[max(start, text.rfind("\x1b", -3)) :])
        for end in ends:
            if end and "\n" not in end and _MARKER_OPENS.startswith(end[: len(_MARKER_OPENS)]):
                self._held = self._held or end
        self._draw(text[start : len(text) - len(self._held)])

    @property
    def awaits_command(self) -> bool:
        """Whether it is to keep one command's output, and so nothing of what shows now."""
        return self.keeps == files.COMMAND and not self._command

    @property
    def may_be_at_prompt(self) -> bool:
        """Whether the shell seems to prompt again. After Ctrl-C or `exec` it prints no marker."""
        line = self._buffer.before_cursor[-2 * len(self._prompt) - 200 :].rstrip()
        if not (self._command and self._prompt and line) or self.terminal.full_screen:
            return False
        return line == self._prompt or (self._was_interrupted and line[-1] == self._prompt[-1])

    def end_at_prompt(self) -> None:
        if not self._command:
            return
        prompt = self._buffer.before_cursor
        self._buffer.finish(self._buffer.lines_above)
        self._store()
        self._end(self._command, -1)
        self._draw(prompt)

    def gap(self, lines: int, cause: str) -> None:
        self._finish()
        if not self.awaits_command:
            self._appender.gap(lines, cause)

    def stop(self) -> None:
        self._finish()
        self.keeps = files.NOTHING

    def _finish(self) -> None:
        self._draw(self._held)
        self._held = ""
        self._buffer.finish(self._open_lines()[0])
        self.terminal.reset()
        self._store()

    def publish(self, caught_up: int) -> None:
        lines, unfinished = self._open_lines()
        head = Head(
            self.keeps,
            caught_up=caught_up,
            received=self._received,
            unfinished=unfinished,
            full_screen=self.terminal.full_screen,
            lines=lines,
        )
        self._appender.publish(head)

    def _open_lines(self) -> tuple[list[str], bool]:
        if self.awaits_command:
            return [], False
        lines, unfinished = self._buffer.open_lines()
        return (lines if self._command else markers.with_plain_commands(lines)), unfinished

    def _draw(self, text: str) -> None:
        if text and self.keeps != files.NOTHING:
            self._was_interrupted = self._was_interrupted or ("^" in text and "^C" in text)
            self.terminal.feed(text)
            self._store()

    def _at_marker(self, command: str, code: str | None) -> None:
        if self.keeps == files.NOTHING:
            return
        if code is None and not self.terminal.full_screen:
            self._start(command)
        elif code is not None and (command == self._command or not self.terminal.full_screen):
            # The marker begins with a line break of its own, in case the output ended in none.
            lines, is_unfinished = self._buffer.open_lines()
            is_ours = lines[-1:] == [""] and not (is_unfinished or self.terminal.full_screen)
            self._buffer.finish(lines[:-1] if is_ours else lines)
            self.terminal.reset()
            self._store()
            if not self.awaits_command:
                self._end(command, int(code))

    def _start(self, command: str) -> None:
        lines = self._buffer.open_lines()[0]
        echo = next(
            (n for n, line in enumerate(lines) if markers.split_prompt(line)[1]), len(lines)
        )
        self._prompt = markers.split_prompt("".join(lines[echo : echo + 1]))[0].rstrip()
        lines = lines[echo:] if self.awaits_command else lines
        self._command, self._was_interrupted = command, False
        self._buffer.finish(markers.with_plain_commands(lines))
        self._store()
        self._appender.mark(files.START, -1, command)

    def _end(self, command: str, code: int) -> None:
        self._appender.mark(files.END, code, command)
        self._command = ""
        if self.keeps == files.COMMAND:
            self.stop()

    def _store(self) -> None:
        earlier, self._buffer.before_long_line = self._buffer.before_long_line, None
        finished = self._buffer.take_finished()
        if self.awaits_command:
            return
        if earlier is not None:
            self._appender.append(earlier)
            cause = f"a line of over {LONGEST_LINE:,} characters lost its middle"
            self._appender.mark(files.GAP, 0, cause)
        self._appender.append(finished)


class Appender:
    """Writes lines, marks and the head. A write that fails leaves a gap, and never raises."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.previous = files.read_head(folder)  # An earlier writer left this.
        self.next_line, self._unwritten = self.previous.next_line, self.previous.unwritten
        self._segment, self._size = self.previous.segment, self.previous.size
        self._cause = "the journal could not be written"
        self._marks: list[Mark] = []  # These are yet to be written.
        self._head = os.open(self._path(files.HEAD), os.O_RDWR | os.O_CREAT, 0o600)
        self._segments_begun = 0
        # A writer that was killed may have got further than its head says.
        for first in files.segments(folder):
            if first > self._segment:
                os.unlink(self._path(files.segment_name(first)))
        marks = files.read_marks(folder)
        if any(mark.line > self.next_line for mark in marks):
            self._replace_marks([mark for mark in marks if mark.line <= self.next_line])

    def append(self, text: str) -> None:
        """Add whole lines."""
        if not text:
            return
        text = sign_in_links.masked(text, is_wrapped=False)
        # What was lost before is said first.
        gap = Mark(files.GAP, self.next_line, self._unwritten, self._cause)
        try:
            self._write(f"{files.gap_line(gap.number, gap.words)}\n{text}" if gap.number else text)
        except OSError as error:
            self._unwritten += text.count("\n")
            self._cause = f"the journal could not be written ({error.strerror})"
        else:
            if gap.number:
                self._marks.append(gap)
            self._unwritten = 0

    def gap(self, lines: int, cause: str) -> None:
        """Record that output was lost. `lines` is -1 if their number is unknown."""
        self.mark(files.GAP, lines, cause)
        self.append(files.gap_line(lines, cause) + "\n")

    def mark(self, kind: str, number: int, words: str) -> None:
        """Add a mark. A command's is dropped after lost lines, where its place would be wrong."""
        if kind == files.GAP or not self._unwritten:
            line = self.next_line + 1 if self._unwritten else self.next_line  # After a gap's line.
            self._marks.append(Mark(kind, line, number, words))

    def publish(self, head: Head) -> None:
        """Let readers see what was added. Of `head`, the fields about the files are set here."""
        with suppress(OSError):
            self._write_marks()
        head = head._replace(next_line=self.next_line, segment=self._segment, size=self._size)
        head = head._replace(lines=sign_in_links.masked_rows([*head.lines]))
        if not self._write_head(head._replace(unwritten=self._unwritten)):
            lost = self._unwritten + len(head.lines)
            self._write_head(head._replace(unwritten=lost, lines=(), unfinished=False))

    def _write(self, text: str) -> None:
        data, segment, size = text.encode(), self._segment, self._size
        files.leave_room(self._folder, len(data))
        if is_new := not size or size + len(data) > files.SEGMENT_BYTES:
            data, segment, size = files.HEADER + data, self.next_line, 0
        self._put(files.segment_name(segment), data, size)
        self._segment, self._size = segment, size + len(data)
        self.next_line += text.count("\n")
        if is_new:
            with suppress(OSError):
                self._drop_oldest()

    def _put(self, name: str, data: bytes, offset: int) -> None:
        """Write the data at this offset, so that the file ends with all of it or is as it was."""
        with open(os.open(self._path(name), os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as file:
            try:
                file.seek(offset)
                written = 0
                while written < len(data):
                    written += file.write(data[written:])
                offset += written
            finally:
                if offset:
                    file.truncate(offset)
                else:
                    os.unlink(self._path(name))

    def _write_marks(self) -> None:
        if self._marks:
            size = files.size_of(self._folder, files.MARKS)
            data = b"".join(mark.encoded() for mark in self._marks)
            self._put(files.MARKS, data if size else files.HEADER + data, size)
            self._marks.clear()

    def _replace_marks(self, marks: list[Mark]) -> None:
        draft = f"{files.MARKS}.new"
        self._put(draft, files.HEADER + b"".join(mark.encoded() for mark in marks), 0)
        os.replace(self._path(draft), self._path(files.MARKS))

    def _write_head(self, head: Head) -> bool:
        """Rewrite the head in place. The rest of a longer one is cut: it may hold erased text."""
        data = head.encoded().ljust(files.HEAD_BYTES)
        try:
            written = os.pwrite(self._head, data, 0)
            os.ftruncate(self._head, max(written, files.HEAD_BYTES))
        except OSError:
            return False
        return written >= len(data)

    def _drop_oldest(self) -> None:
        """Delete the oldest segments, until there is room for the one that has just begun."""
        firsts = files.segments(self._folder)
        sizes = [files.size_of(self._folder, files.segment_name(first)) for first in firsts[:-1]]
        kept = sum(sizes) + max(self._size, files.SEGMENT_BYTES)
        while sizes and kept > files.JOURNAL_BYTES:
            os.unlink(self._path(files.segment_name(firsts.pop(0))))
            kept -= sizes.pop(0)
        self._segments_begun += 1
        if self._segments_begun % ROOM_EVERY == 0:
            files.make_room(os.path.dirname(self._folder))
            self._drop_marks_before(firsts[0])

    def _drop_marks_before(self, line: int) -> None:
        """Drop old marks. The last command to start before `line` stays: it may go on after it."""
        marks = files.read_marks(self._folder)
        starts = [
            n for n, mark in enumerate(marks) if mark.kind == files.START and mark.line < line
        ]
        if starts and starts[-1]:
            self._replace_marks(marks[starts[-1] :])

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)
