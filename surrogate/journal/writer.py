"""The program that writes one journal. It lives until its session, or its one command, ends.

tmux and zmx keep in memory whatever a reader has not taken. So this takes everything at once, and
if it cannot keep up, it drops output and says so.
"""

import fcntl
import os
import select
import time
from collections import deque
from contextlib import suppress

from surrogate.journal import files, limits, sources
from surrogate.journal.appending import Appender
from surrogate.journal.scribe import Scribe

LONGEST_BACKLOG = 16 * limits.MIB
FLOOD = 32 * 1024  # After a reading of this size, the host may hold more than it could send.
# All times are in seconds.
GATHER = 0.002  # This pause lets output gather, so that a flood takes few readings.
FLOOD_QUIET, FLOOD_PATIENCE = 0.02, 0.1
PUBLISH_GAP = 0.05  # Readers see a flood advance this often.
PROMPT_STANDS = 0.3
COMMAND_STARTS_WITHIN = 20.0  # A `run` that typed nothing leaves its writer for this long.
ENDS_WITHIN = 0.3  # A session's process and terminal go this soon after its host has let go.


class Writer:
    def __init__(
        self, folder: str, keeps: str, pid: int, device: str, source: sources.Pipe
    ) -> None:
        self._folder, self._pid, self._device, self._source = folder, pid, device, source
        self._backlog: deque[bytes] = deque()
        self._waiting = 0  # The backlog has this many bytes.
        self._is_flood = self._was_cut_off = False
        self._caught_up, self._published, self._asked = 0, 0.0, time.monotonic()
        # It is open for writing too, or it would read as ended whenever nobody is asking.
        self._requests = os.open(os.path.join(folder, files.REQUESTS), os.O_RDWR | os.O_NONBLOCK)
        appender = Appender(folder)
        self._scribe = Scribe(appender, keeps)
        if appender.previous.keeps != files.NOTHING:
            appender.append("".join(f"{line}\n" for line in appender.previous.lines))
            appender.gap(-1, files.KILLED)

    def run(self) -> None:
        scribe = self._scribe
        self._measure()
        scribe.feed(files.read(self._folder, files.STARTING))
        self._publish()
        os.unlink(os.path.join(self._folder, files.STARTING))
        while scribe.keeps != files.NOTHING:
            watched = [self._source.descriptor, self._requests]
            ready, _, _ = select.select(watched, [], [], self._patience())
            if self._requests in ready:
                self._answer()
            elif ready or self._backlog:
                self._take_in()
            elif scribe.may_be_at_prompt:
                scribe.end_at_prompt()
            if scribe.awaits_command and time.monotonic() - self._asked >= COMMAND_STARTS_WITHIN:
                scribe.stop()
            if self._source.has_ended and not self._backlog and scribe.keeps != files.NOTHING:
                self._after_hang_up()
            if scribe.keeps != files.NOTHING and not self._is_more_coming():
                self._publish()
        self._source.close()  # Once the journal shows its end, the host must be free for another.
        self._publish()

    def _patience(self) -> float | None:
        """With nothing to wait for but output, the writer sleeps and costs no processor time."""
        if self._backlog:
            return 0.0
        if self._scribe.awaits_command:
            return COMMAND_STARTS_WITHIN
        return PROMPT_STANDS if self._scribe.may_be_at_prompt else None

    def _answer(self) -> None:
        requests, asked = os.read(self._requests, 65536), time.monotonic_ns()
        self._asked = time.monotonic()
        if files.KEEP_ALL in requests:
            self._scribe.keeps = files.ALL
        deadline = time.monotonic() + FLOOD_PATIENCE
        self._take_in()
        while self._is_flood and time.monotonic() < deadline and self._has_output(FLOOD_QUIET):
            self._take_in(more=True)
        if files.STOP in requests and self._scribe.keeps != files.NOTHING:
            self._stop("the journal was stopped")
        if self._scribe.keeps != files.NOTHING:
            self._caught_up = asked
            self._publish()

    def _take_in(self, more: bool = False) -> None:
        """Draw all that has come so far. What comes meanwhile is read, and left for next time."""
        self._read()
        if self._backlog:
            self._is_flood = more or self._waiting >= FLOOD
            self._measure()
        if self._backlog and self._was_cut_off:
            self._was_cut_off = False
            self._scribe.gap(-1, "`zmx detach` cut the writer off for a moment")
        for left in reversed(range(len(self._backlog))):
            if self._backlog:
                piece = self._backlog.popleft()
                self._waiting -= len(piece)
                self._scribe.feed(piece)
            if left:
                self._read()

    def _read(self) -> None:
        while not self._source.has_ended and (data := self._source.read()) is not None:
            self._backlog.append(data)
            self._waiting += len(data)
            if self._waiting > LONGEST_BACKLOG:
                self._drop_older_half()

    def _drop_older_half(self) -> None:
        lines = 0
        while self._waiting > LONGEST_BACKLOG // 2:
            piece = self._backlog.popleft()
            self._waiting, lines = self._waiting - len(piece), lines + piece.count(b"\n")
        self._scribe.gap(lines or -1, "the output came faster than it could be read")

    def _is_more_coming(self) -> bool:
        if time.monotonic() - self._published >= PUBLISH_GAP:
            return False
        time.sleep(GATHER)
        return self._has_output(0)

    def _has_output(self, patience: float) -> bool:
        if self._backlog or self._source.has_ended:
            return bool(self._backlog)
        return bool(select.select([self._source.descriptor], [], [], patience)[0])

    def _after_hang_up(self) -> None:
        self._publish()
        if self._session_lives() and self._source.reconnect():
            self._was_cut_off = True
            return
        deadline = time.monotonic() + ENDS_WITHIN
        while self._session_lives() and time.monotonic() < deadline:
            time.sleep(GATHER)
        if self._session_lives():
            self._stop("another `pipe-pane` took the writer's place, or the host let it go")
        self._scribe.stop()

    def _stop(self, cause: str) -> None:
        self._scribe.gap(-1, cause)
        self._scribe.stop()

    def _session_lives(self) -> bool:
        with suppress(OSError):
            return bool(os.getpgid(self._pid)) and os.path.exists(self._device)
        return False

    def _measure(self) -> None:
        """The device is not kept open, since that would keep its session from ending."""
        with suppress(OSError):
            device = os.open(self._device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                width, height = os.get_terminal_size(device)
            finally:
                os.close(device)
            page = self._scribe.terminal.page
            page.width, page.height = width or page.width, height or page.height

    def _publish(self) -> None:
        self._scribe.publish(self._caught_up)
        self._published = time.monotonic()


def main(folder: str, keeps: str, pid: str, device: str, zmx_socket: str = "") -> None:
    os.chdir("/")  # Any other folder could not be unmounted.
    source = sources.ZmxSocket(zmx_socket) if zmx_socket else sources.Pipe()
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # One writer only.
    Writer(folder, keeps, int(pid), device, source).run()
    os._exit(0)
