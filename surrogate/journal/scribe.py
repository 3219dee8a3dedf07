"""From a terminal's bytes to a journal's lines and marks."""

import codecs
import re

from surrogate.journal import files, markers
from surrogate.journal.appending import Appender
from surrogate.journal.escapes import Terminal
from surrogate.journal.files import Head
from surrogate.journal.page import LONGEST_LINE

_MARKER = re.compile(markers.PRINTED)
_MARKER_OPENS = "\x1b[2m[run "
_LONGEST_MARKER = 48


class Scribe:
    def __init__(self, appender: Appender, keeps: str) -> None:
        self.keeps = keeps
        self.terminal = Terminal()
        self._appender, self._page = appender, self.terminal.page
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
        line = self._page.before_cursor[-2 * len(self._prompt) - 200 :].rstrip()
        if not (self._command and self._prompt and line) or self.terminal.full_screen:
            return False
        return line == self._prompt or (self._was_interrupted and line[-1] == self._prompt[-1])

    def end_at_prompt(self) -> None:
        if not self._command:
            return
        prompt = self._page.before_cursor
        self._page.finish(self._page.lines_above)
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
        self._page.finish(self._open_lines()[0])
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
        lines, unfinished = self._page.open_lines()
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
            lines, is_unfinished = self._page.open_lines()
            is_ours = lines[-1:] == [""] and not (is_unfinished or self.terminal.full_screen)
            self._page.finish(lines[:-1] if is_ours else lines)
            self.terminal.reset()
            self._store()
            if not self.awaits_command:
                self._end(command, int(code))

    def _start(self, command: str) -> None:
        lines = self._page.open_lines()[0]
        echo = next(
            (n for n, line in enumerate(lines) if markers.split_prompt(line)[1]), len(lines)
        )
        self._prompt = markers.split_prompt("".join(lines[echo : echo + 1]))[0].rstrip()
        lines = lines[echo:] if self.awaits_command else lines
        self._command, self._was_interrupted = command, False
        self._page.finish(markers.with_plain_commands(lines))
        self._store()
        self._appender.mark(files.START, -1, command)

    def _end(self, command: str, code: int) -> None:
        self._appender.mark(files.END, code, command)
        self._command = ""
        if self.keeps == files.COMMAND:
            self.stop()

    def _store(self) -> None:
        earlier, self._page.before_long_line = self._page.before_long_line, None
        finished = self._page.take_finished()
        if self.awaits_command:
            return
        if earlier is not None:
            self._appender.append(earlier)
            cause = f"a line of over {LONGEST_LINE:,} characters lost its middle"
            self._appender.mark(files.GAP, 0, cause)
        self._appender.append(finished)
