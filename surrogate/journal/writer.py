"""The program that writes one journal. It lives until its session, or its one command, ends.

The host hands it the session's output as stdin. tmux and zmx keep in memory whatever their reader
has not taken. So the writer takes everything at once, and if it cannot keep up, it drops output and
says so.
"""

import os
import select
import time
from collections import deque
from contextlib import suppress

from surrogate.journal import files
from surrogate.journal.recorder import Appender, Recorder
from surrogate.system import locks

PIECE = 256 * 1024
# A message from a zmx daemon begins with its tag, its length in four bytes, and three of padding.
_ZMX_HEADER, _ZMX_OUTPUT = 8, 1
# A socket that holds so many bytes or messages may take no more. macOS has room for 8 KiB.
# Linux calls it full at 52 KiB, and counts a message as up to twice its size and 1 KiB more.
_FULL_BYTES, _FULL_MESSAGES = 6 * 1024, 32
REFILLS_WITHIN = 0.25  # A daemon sends what it has held back this soon after it gets room.

LONGEST_BACKLOG = 16 * files.MIB
# A disk that stalls brings a burst, which is soon worked off. So for this many seconds, output
# beyond the limit is left with the host.
BACKLOG_TIMEOUT = 3.0

FLOOD = 64 * 1024  # After a reading of this size, the host may hold more than it could send.
SMALLEST_PIECE = 4096
NICENESS = 3  # The writer yields to its program and host, but a busy machine must not starve it.
# All times are in seconds.
# This pause lets output gather. The socket holds only some 200 KB, so with a longer one a host
# could not send a flood as fast as it is printed, and would pile it up.
GATHER = 0.002
PIECE_TIME = 0.002  # Output is drawn in pieces of this length, so the host is never left waiting.
FLOOD_QUIET, FLOOD_TIMEOUT = 0.02, 0.1
PUBLISH_INTERVAL = 0.05  # Readers see a flood advance this often.
PROMPT_STANDS = 0.3  # A prompt that stays this long ends a command that printed no marker.
COMMAND_STARTS_WITHIN = 20.0  # A `run` that typed nothing leaves its writer for this long.
ENDS_WITHIN = 0.3  # A session's process and terminal go this soon after tmux has let go.


def main(folder: str, keeps: str, pid: str, device: str, *zmx_socket: str) -> None:
    source = ZmxSocket(*zmx_socket) if zmx_socket else Pipe()
    os.nice(NICENESS)
    os.chdir("/")  # Any other folder could not be unmounted.
    if not locks.acquire(os.open(folder, os.O_RDONLY)):
        raise SystemExit("the journal has a writer already")
    Writer(folder, keeps, int(pid), device, source).run()
    os._exit(0)  # The next command's writer may be starting, and needs the lock at once.


class Pipe:
    """tmux's `pipe-pane`, which passes the bytes on as they are."""

    descriptor = 0
    can_be_replaced = True  # A pane has one pipe, and a person may start their own.

    def __init__(self) -> None:
        self.has_ended = False
        os.set_blocking(self.descriptor, False)

    def read(self) -> bytes | None:
        """The next output, or None if none waits."""
        try:
            data = os.read(self.descriptor, PIECE)
        except BlockingIOError:
            return None
        except ConnectionError:
            data = b""
        self.has_ended = not data
        return data or None

    @property
    def may_lack_end(self) -> bool:
        """Whether the host may hold output that would be lost if it ended now."""
        return False

    def reconnect(self) -> bool:
        return False

    def close(self) -> None:
        with suppress(OSError):
            os.close(self.descriptor)


class ZmxSocket(Pipe):
    """A client of a zmx daemon, which sends the output even to one that asks for nothing.

    `zmx tail` is such a client, but it drops every byte outside ASCII, and lets through the rest
    of any escape sequence that spans two messages.
    """

    can_be_replaced = False

    def __init__(self, path: str, made: str) -> None:
        """`made` is the time of the socket's file, in nanoseconds."""
        super().__init__()
        self._path, self._made, self._unread = os.path.realpath(path), int(made), b""
        self._was_full, self._read_at = False, 0.0

    def read(self) -> bytes | None:
        if (data := super().read()) is None:
            # Only a look that finds nothing, a while later, shows that nothing was held back.
            if not self.has_ended and time.monotonic() - self._read_at > REFILLS_WITHIN:
                self._was_full = False
            return None
        data, start, output = self._unread + data, 0, []
        while True:
            end = start + _ZMX_HEADER + int.from_bytes(data[start + 1 : start + 5], "little")
            if end > len(data):
                break
            if data[start] == _ZMX_OUTPUT:
                output.append(data[start + _ZMX_HEADER : end])
            start = end
        self._unread = data[start:]
        self._was_full = len(data) >= _FULL_BYTES or len(output) >= _FULL_MESSAGES
        self._read_at = time.monotonic()
        return b"".join(output)

    @property
    def may_lack_end(self) -> bool:
        """Whether the socket was full. A daemon that ends drops what does not fit."""
        return bool(self._unread) or self._was_full

    def reconnect(self) -> bool:
        """Connect again after `zmx detach`, which closes the connection of every client."""
        import socket

        with socket.socket(socket.AF_UNIX) as link:
            link.setblocking(False)
            if link.connect_ex(self._path) or not self._is_same_socket():
                return False
            os.dup2(link.fileno(), self.descriptor)
        self.has_ended, self._unread, self._was_full = False, b"", False
        return True

    def _is_same_socket(self) -> bool:
        """Whether the socket is still this session's.

        A restart can take the name while the old session's process is still a zombie.
        """
        try:
            return os.stat(self._path).st_mtime_ns == self._made
        except OSError:
            return False


class Backlog:
    """Output that has been taken from the host, and is yet to be drawn."""

    def __init__(self) -> None:
        self.size = 0
        self.passed = 0  # So many bytes have left it, whether they were taken or dropped.
        self._pieces: deque[bytes] = deque()
        self._behind_since: float | None = None

    def can_wait(self) -> bool:
        """Whether it is full, but has been so only for a moment."""
        if self.size < LONGEST_BACKLOG // 4:
            self._behind_since = None
        if self.size < LONGEST_BACKLOG:
            return False
        self._behind_since = self._behind_since or time.monotonic()
        return time.monotonic() - self._behind_since < BACKLOG_TIMEOUT

    def drop_older_half(self) -> int:
        """Drop the older half, and return how many lines went."""
        lines = 0
        while self.size > LONGEST_BACKLOG // 2:
            lines += self.take(LONGEST_BACKLOG).count(b"\n")
        return lines

    def add(self, data: bytes) -> None:
        self._pieces.append(data)
        self.size += len(data)

    def take(self, most: int) -> bytes:
        piece = self._pieces.popleft()
        if len(piece) > most:
            self._pieces.appendleft(piece[most:])
            piece = piece[:most]
        self.size, self.passed = self.size - len(piece), self.passed + len(piece)
        return piece


class Writer:
    def __init__(self, folder: str, keeps: str, pid: int, device: str, source: Pipe) -> None:
        self._folder, self._pid, self._device, self._source = folder, pid, device, source
        self._backlog, self._piece = Backlog(), PIECE
        self._is_flood = self._has_left_some = self._was_cut_off = False
        self._caught_up, self._published, self._asked = 0, 0.0, time.monotonic()
        # It is open for writing too, or it would read as ended whenever nobody is asking.
        self._requests = os.open(os.path.join(folder, files.REQUESTS), os.O_RDWR | os.O_NONBLOCK)
        appender = Appender(folder)
        self._recorder = Recorder(appender, keeps)
        if appender.previous.keeps != files.NOTHING:
            appender.append("".join(f"{line}\n" for line in appender.previous.lines))
            appender.gap(-1, files.KILLED)

    def run(self) -> None:
        self._measure()
        self._recorder.feed(files.read(self._folder, files.STARTING))
        self._publish()
        os.unlink(os.path.join(self._folder, files.STARTING))
        while not self._is_over:
            self._step()
            if not self._is_more_coming():
                self._publish()
        self._source.close()  # Once the journal shows its end, the host must be free for another.
        self._recorder.publish(self._caught_up)

    @property
    def _is_over(self) -> bool:
        return self._recorder.keeps == files.NOTHING

    def _step(self) -> None:
        recorder, watched = self._recorder, [self._source.descriptor, self._requests]
        ready, _, _ = select.select(watched, [], [], self._select_timeout())
        if self._requests in ready:
            self._answer()
        elif ready or self._backlog.size or self._source.may_lack_end:
            self._take_in()
        elif recorder.may_be_at_prompt:
            recorder.end_at_prompt()
        if recorder.awaits_command and time.monotonic() - self._asked >= COMMAND_STARTS_WITHIN:
            recorder.stop()
        if self._source.has_ended and not (self._backlog.size or self._is_over):
            self._after_hang_up()

    def _select_timeout(self) -> float | None:
        """How long to sleep. With only output to wait for there is no limit, so idling is free."""
        if self._backlog.size:
            return 0.0
        if self._source.may_lack_end:
            return REFILLS_WITHIN
        if self._recorder.awaits_command:
            return COMMAND_STARTS_WITHIN
        return PROMPT_STANDS if self._recorder.may_be_at_prompt else None

    def _answer(self) -> None:
        requests, asked = os.read(self._requests, 65536), time.monotonic_ns()
        self._asked = time.monotonic()
        if files.KEEP_ALL in requests:
            self._recorder.keeps = files.ALL
        self._catch_up()
        if files.AT_PROMPT in requests:
            self._recorder.end_at_prompt()
        if files.STOP in requests and not self._is_over:
            self._stop("the journal was stopped")
        self._caught_up = asked
        self._publish()

    def _catch_up(self) -> None:
        """Draw all that was printed until now, also what the host has not been able to send yet."""
        self._has_left_some = True
        while self._has_left_some and not self._is_over:
            self._has_left_some, deadline = False, time.monotonic() + FLOOD_TIMEOUT
            self._read()
            while self._is_flood and time.monotonic() < deadline and self._has_output(FLOOD_QUIET):
                self._read()
                self._is_flood = True
            self._take_in()

    def _take_in(self) -> None:
        """Draw all that has come so far. What comes meanwhile is read, and left for next time."""
        backlog = self._backlog
        self._read()
        if backlog.size:
            self._measure()
        goal = backlog.passed + backlog.size
        while backlog.passed < goal and not self._is_over:
            began = time.process_time()
            self._recorder.feed(backlog.take(self._piece))
            is_slow = time.process_time() - began > PIECE_TIME
            fitting = self._piece // 2 if is_slow else self._piece * 2
            self._piece = max(SMALLEST_PIECE, min(fitting, PIECE))
            if backlog.size:
                self._read()
                if time.monotonic() - self._published >= PUBLISH_INTERVAL:
                    self._publish()

    def _read(self) -> None:
        backlog, size = self._backlog, 0
        while not self._source.has_ended:
            if backlog.can_wait():
                self._has_left_some = True
                break
            if backlog.size >= LONGEST_BACKLOG:
                lost = backlog.drop_older_half()
                self._recorder.gap(lost or -1, "the output came faster than it could be drawn")
            if (data := self._source.read()) is None:
                break
            if data and self._was_cut_off:
                self._was_cut_off = False
                self._recorder.gap(-1, "`zmx detach` cut the writer off for a moment")
            if data:
                backlog.add(data)
                size += len(data)
        self._is_flood = size >= FLOOD if size else self._is_flood

    def _is_more_coming(self) -> bool:
        if self._is_over or time.monotonic() - self._published >= PUBLISH_INTERVAL:
            return False
        if not (self._backlog.size or self._is_flood):
            time.sleep(GATHER)
        return bool(self._backlog.size) or self._has_output(0)

    def _has_output(self, timeout: float) -> bool:
        source = self._source
        return not source.has_ended and bool(select.select([source.descriptor], [], [], timeout)[0])

    def _after_hang_up(self) -> None:
        self._publish()
        if self._session_lives() and self._source.reconnect():
            self._was_cut_off = True
            return
        deadline = time.monotonic() + ENDS_WITHIN
        while self._source.can_be_replaced and self._session_lives():
            if time.monotonic() >= deadline:
                return self._stop("a `pipe-pane` command closed the writer's pipe")
            time.sleep(GATHER)
        if self._source.may_lack_end:
            return self._stop("zmx ended in a flood, and may not have sent its last lines")
        self._recorder.stop()

    def _stop(self, cause: str) -> None:
        self._recorder.gap(-1, cause)
        self._recorder.stop()

    def _session_lives(self) -> bool:
        with suppress(OSError):
            return bool(os.getpgid(self._pid)) and os.path.exists(self._device)
        return False

    def _measure(self) -> None:
        """Read the terminal's size. Kept open, the device would keep its session from ending."""
        with suppress(OSError):
            device = os.open(self._device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                width, height = os.get_terminal_size(device)
            finally:
                os.close(device)
            buffer = self._recorder.terminal.buffer
            buffer.width, buffer.height = width or buffer.width, height or buffer.height

    def _publish(self) -> None:
        if not self._is_over:
            self._recorder.publish(self._caught_up)
            self._published = time.monotonic()
