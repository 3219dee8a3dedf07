"""The daemon of the zmx stand-in: one pty, its screen, and the clients connected to it.

Unlike zmx, the screen does not wrap its lines again when its width changes.
"""

import os
import pty
import re
import select
import signal
import socket
import sys
import termios
import time
from collections import deque
from contextlib import suppress
from functools import cache

import pyte
from fake_zmx_link import NEW, OLD, VERSION, Link

INPUT_LIMIT = 256 * 1024
SCROLLBACK = 2_000 if VERSION == "main" else 10_000
BLANK = pyte.screens.Char("\0", fg="")  # Never written to. `fg` holds a cell's whole style.
MODES = (1, 7, 12, 25, 47, 1000, 1002, 1003, 1004, 1006, 1047, 1049, 2004, 2026, 2031)
DEFAULT_MODES = frozenset({7, 25})
STYLES = (1, 2, 3, 5, 7, 8, 9, 4, 38, 48)  # In the order that zmx prints them.
STYLE_ENDS = {0: STYLES, 22: (1, 2), 39: (38,), 49: (48,)}
STYLE_ENDS |= {20 + style: (style,) for style in (3, 4, 5, 7, 8, 9)}
SEQUENCE = re.compile(rb"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b[]P_^][^\a\x1b]*(?:\a|\x1b\\|(?=\x1b)))")
UNFINISHED = re.compile(rb"\x1b(\[[0-?]*[ -/]*|[]P_^][^\a\x1b]*\x1b?)?\Z")
LEADING_SEQUENCE = re.compile(rb"\x1b\[([\d;:]*[u~]|\d*;[\d;]*[A-D])")
LEADING_TEXT = re.compile(rb"[^\x00-\x07\x0b\x0c\x0e-\x1f]")
ANSWERS = {rb"\x1b\[0?c": b"\x1b[?62;22c", rb"\x1b\[>0?c": b"\x1b[>1;10;0c"}


class Screen(pyte.Screen):
    """pyte, with scrollback, dim text, private modes and the alternate screen added."""

    default_char = BLANK

    def __init__(self, rows, columns):
        super().__init__(columns, rows)
        self.dump = cache(self.dump)  # Most calls find the screen as the last one did.
        self.stream, self.unread = pyte.ByteStream(self), b""

    def reset(self):
        super().reset()
        self.cursor.attrs, self.style, self.primary = BLANK, {}, None
        self.kitty_keys = self.other_keys = self.reported_folder = ""
        self.modes, self.scrollback = set(DEFAULT_MODES), deque(maxlen=SCROLLBACK)

    def index(self):
        top, bottom = self.margins or (0, self.lines - 1)
        if self.cursor.y == bottom and top == 0 and not self.primary:
            self.scrollback.append(self.buffer[0])
        super().index()

    def erase_in_line(self, how=0, private=False):
        if how == 2 and self.cursor.attrs == BLANK:
            self.buffer[self.cursor.y].clear()  # pyte would fill every cell, for `row` to skip.
        else:
            super().erase_in_line(how, private)

    def fit(self, rows, columns):
        if (rows, columns) == (self.lines, self.columns):
            return
        self.dump.cache_clear()
        self.margins = None
        y, surplus = self.cursor.y, max(0, self.cursor.y + 1 - rows)
        self.cursor.y = self.lines - 1
        for _ in range(surplus):
            self.index()
        self.lines, self.columns, self.cursor.y = rows, columns, y - surplus
        self.tabstops = set(range(8, columns, 8))
        self.ensure_hbounds()

    def feed(self, data):
        self.dump.cache_clear()
        data = self.unread + data
        cut = found.start() if (found := UNFINISHED.search(data)) else len(data)
        self.unread = data[cut:]
        for index, part in enumerate(SEQUENCE.split(data[:cut])):
            if b"\x1b" not in part:
                self.draw_or_obey(part)
            elif found := re.fullmatch(rb"\x1b\[([\d;:]*)m", part):
                self.set_style(found[1])
            elif found := re.fullmatch(rb"\x1b\[\?([\d;]+)([hl])", part):
                for mode in re.findall(rb"\d+", found[1]):
                    self.switch(int(mode), found[2] == b"h")
            elif found := re.fullmatch(rb"\x1b\[(?:[>=]([1-9]\d*)|[<>=]\d*)(;1)?u", part):
                self.kitty_keys = f"\x1b[={int(found[1])};1u" if found[1] else ""
            elif re.fullmatch(rb"\x1b\[>4(;\d)?m", part):
                self.other_keys = part.decode() if part.endswith(b";2m") else ""
            elif not OLD and (found := re.match(rb"\x1b]7;[^\a\x1b]+", part)):
                end = "\x1b\\" if VERSION == "main" else "\0\x1b\\"
                self.reported_folder = found[0].decode(errors="replace") + end
            elif part == b"\x1b[3J":
                self.scrollback.clear()
            elif index % 2 == 0 or re.fullmatch(rb"\x1b\[[\d;]*[@-~]", part):
                self.draw_or_obey(part)

    def draw_or_obey(self, part):
        with suppress(TypeError):  # pyte raises this for surplus parameters.
            self.stream.feed(part)

    def set_style(self, parameters):
        codes = [int(each.partition(b":")[0] or 0) for each in parameters.split(b";")]
        while codes:
            code = codes.pop(0)
            if code in (38, 48, 58):
                count = 2 if codes[:1] == [5] else 4
                self.style[code], codes = ";".join(map(str, [code, *codes[:count]])), codes[count:]
            elif code // 10 in (3, 4, 9, 10) and code % 10 < 8:
                layer = 38 if code // 10 in (3, 9) else 48
                self.style[layer] = f"{layer};5;{code % 10 + (8 if code >= 90 else 0)}"
            elif code in STYLES:
                self.style[code] = code
            for ended in STYLE_ENDS.get(code, ()):
                self.style.pop(ended, None)
        style = "".join(f"\x1b[{self.style[key]}m" for key in STYLES if key in self.style)
        self.cursor.attrs = BLANK._replace(fg=style)

    def switch(self, mode, on):
        (self.modes.add if on else self.modes.discard)(mode)
        if mode == 7:
            (self.set_mode if on else self.reset_mode)(mode, private=True)
        elif mode in (47, 1047, 1049) and on:
            self.primary = self.primary or (dict(self.buffer), self.cursor.x, self.cursor.y)
            self.buffer.clear()
        elif mode in (47, 1047, 1049) and self.primary:
            (rows, x, y), self.primary = self.primary, None
            self.buffer.clear()
            self.buffer.update(rows)
            self.cursor_position(y + 1, x + 1)

    def row(self, line, vt):
        written = [x for x, cell in line.items() if cell.data != "\0" and x < self.columns]
        text, style = "", ""
        for cell in (line[x] for x in range(max(written, default=-1) + 1)):
            if vt and cell.data != "\0" and cell.fg != style:
                text, style = f"{text}\x1b[0m{cell.fg}", cell.fg
            text += cell.data.replace("\0", " ")
        return text + "\x1b[0m" if style else text

    def dump(self, vt, scrollback=True):
        lines = [*self.scrollback] if scrollback and not self.primary else []
        rows = [self.row(line, vt) for line in lines + [self.buffer[y] for y in range(self.lines)]]
        if not vt:
            return re.sub(r"(?m) +$", "", "\n".join(rows).rstrip("\n")).encode()
        changed = [mode for mode in MODES if mode in self.modes ^ DEFAULT_MODES]
        modes = "".join(f"\x1b[?{mode}{'h' if mode in self.modes else 'l'}" for mode in changed)
        cursor = f"\x1b[{self.cursor.y + 1};{min(self.cursor.x + 1, self.columns)}H"
        if self.margins not in (None, (0, self.lines - 1)):
            cursor += f"\x1b[{self.margins.top + 1};{self.margins.bottom + 1}r"
        cursor += self.other_keys + self.reported_folder
        text = "\r\n".join(rows).rstrip("\r\n")
        return f"{modes}{text}\x1b[0m{self.cursor.attrs.fg}{self.kitty_keys}{cursor}".encode()


def takes_lead(keys):
    """Text, Enter, Tab and a few long key sequences count as typing; other controls do not."""
    text = re.sub(rb"\x1b[ -~]?", b"", SEQUENCE.sub(b"", keys))
    return bool(LEADING_SEQUENCE.search(keys) or LEADING_TEXT.search(text))


def listed(command):
    """The command as `zmx list` shows it: cut at 256 bytes, and quoted except in 0.4.1."""
    text = ""
    for word in command:
        if not OLD and re.search(r"""^$|[][ \t\n"'\\$`!(){}|&;<>?*~#]""", word):
            word = "'" + word.replace("'", "'\\''") + "'"
        if len(os.fsencode(longer := f"{text} {word}" if text else word)) > 256:
            return text + "..."
        text = longer
    return text


class Daemon:
    def __init__(self, server, path, command, size):
        self.server, self.path, self.command, self.size = server, path, command, size
        self.name = os.path.basename(path)
        self.screen, self.created, self.folder = Screen(*size), int(time.time()), os.getcwd()
        self.links, self.leader = [], None
        self.typed, self.seen_client = bytearray(), False

    def run(self, not_ready):
        os.setsid()
        if not OLD:  # 0.4.1 keeps its caller's pipes open for as long as the session lives.
            os.dup2(null := os.open(os.devnull, os.O_RDWR), 0)
            os.dup2(null, 1)
            log = f"{os.path.dirname(self.path)}/logs/{self.name}.log"
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o640), 2)
        self.pid, self.pty = pty.fork()
        if self.pid == 0:
            self.start_program()
        os.set_blocking(self.pty, False)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        os.close(not_ready)
        with suppress(SystemExit):
            try:
                while True:
                    self.step()
            finally:
                self.end()

    def start_program(self):
        try:
            termios.tcsetwinsize(0, self.size)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.environ["ZMX_SESSION"] = self.name
            if VERSION == "main" and os.environ.get("TERM", "dumb") == "dumb":
                os.environ["TERM"] = "xterm-256color"
            if self.command:
                os.execvp(self.command[0], self.command)
            shell = os.environ.get("SHELL", "/bin/sh")
            os.execvp(shell, ["-" + os.path.basename(shell)])
        finally:
            os._exit(1)

    def end(self):
        self.server.close()
        if not OLD:
            self.remove_socket()
        for link in self.links:
            link.sock.close()
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGHUP)
            time.sleep(0.5)
            os.killpg(self.pid, signal.SIGKILL)
        if OLD:
            self.remove_socket()
        os.close(self.pty)
        os.waitpid(self.pid, 0)

    def remove_socket(self):
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def step(self):
        waiting = [link for link in self.links if link.outbox] + [self.pty] * bool(self.typed)
        readable, writable, _ = select.select([self.server, self.pty, *self.links], waiting, [])
        if self.server in readable:
            self.links.append(Link(self.server.accept()[0]))
            self.links[-1].sock.setblocking(False)
        has_ended = self.pty in readable and not self.read_output()
        if self.pty in writable:
            with suppress(OSError):
                del self.typed[: os.write(self.pty, self.typed)]
        for link in self.links[::-1]:  # zmx serves its newest client first.
            try:
                for kind, value in link.receive() if link in readable else ():
                    self.handle(link, kind, value)
                if link in writable:
                    with suppress(BlockingIOError, BrokenPipeError):
                        del link.outbox[: link.sock.send(link.outbox)]
            except ConnectionError:
                link.sock.close()
                self.links.remove(link)
                self.leader = None if self.leader is link else self.leader
        if has_ended:  # zmx finishes the round, so that its clients get the last output.
            sys.exit()

    def read_output(self):
        data = b""
        with suppress(OSError):
            data = os.read(self.pty, 4096)
        if not data:
            return False
        self.screen.feed(data)
        for query, answer in ANSWERS.items():
            if re.search(query, data) and not (self.links if OLD else self.seen_client):
                self.typed += answer
        for link in self.links:  # Every client gets the output, whether it has attached or not.
            link.queue("output", data)
        return True

    def handle(self, link, kind, value):
        if kind in ("labels", "send") and not NEW:
            return  # A daemon ignores the messages of later releases.
        if kind == "labels":
            link.queue(kind)
        elif kind == "info":
            link.queue(kind, os.fsencode(self.details()))
        elif kind == "history":
            link.queue(kind, self.screen.dump(vt=value == b"\x01"))
        elif kind == "detach-all":
            for each in self.links:
                each.sock.shutdown(socket.SHUT_RDWR)
        elif kind == "kill":
            sys.exit()
        elif kind in ("attach", "size"):
            size = [int(number) for number in value.split()]
            if (NEW or len(size) == 2) and (OLD or self.leader in (None, link)):
                self.leader, self.seen_client = link, True
                termios.tcsetwinsize(self.pty, size[:2])
                self.screen.fit(*size[:2])
            if kind == "attach":
                link.queue("output", self.screen.dump(vt=True, scrollback=False))
        elif kind == "send" or OLD or link is self.leader:
            if len(self.typed) + len(value) <= INPUT_LIMIT:
                self.typed += value
        elif takes_lead(value):
            self.leader = link
            link.queue("lead")
            self.handle(link, kind, value)

    def details(self):
        folder = re.sub(
            rb"[^\w.~/-]", lambda byte: b"%%%02X" % ord(byte[0]), os.fsencode(self.folder)
        )
        uri = f"file://{socket.gethostname()}{folder.decode()}"
        origin = {
            "0.4.1": f"created_at={self.created}\tstarted_in={self.folder}",
            "0.6.0": f"created={self.created}\tstart_dir={self.folder}",
            "0.7.0": f"created={self.created}\tstart_dir={self.folder}",
            "main": f"created={self.created}\tcwd={uri}",
        }[VERSION]
        command = f"\tcmd={listed(self.command)}" if self.command else ""
        return f"pid={self.pid}\tclients={len(self.links) - 1}\t{origin}{command}"
