"""The program that writes one journal. It lives until its session, or its one command, ends."""

import fcntl
import os
import select
import time
from contextlib import suppress

from surrogate.journal import files, sources
from surrogate.journal.appending import Appender
from surrogate.journal.backlog import LONGEST, Backlog
from surrogate.journal.scribe import Scribe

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
PROMPT_STANDS = 0.3
COMMAND_STARTS_WITHIN = 20.0  # A `run` that typed nothing leaves its writer for this long.
ENDS_WITHIN = 0.3  # A session's process and terminal go this soon after tmux has let go.


class Writer:
    def __init__(
        self, folder: str, keeps: str, pid: int, device: str, source: sources.Pipe
    ) -> None:
        self._folder, self._pid, self._device, self._source = folder, pid, device, source
        self._backlog, self._piece = Backlog(), sources.PIECE
        self._is_flood = self._has_left_some = self._was_cut_off = False
        self._caught_up, self._published, self._asked = 0, 0.0, time.monotonic()
        # It is open for writing too, or it would read as ended whenever nobody is asking.
        self._requests = os.open(os.path.join(folder, files.REQUESTS), os.O_RDWR | os.O_NONBLOCK)
        appender = Appender(folder)
        self._scribe = Scribe(appender, keeps)
        if appender.previous.keeps != files.NOTHING:
            appender.append("".join(f"{line}\n" for line in appender.previous.lines))
            appender.gap(-1, files.KILLED)

    def run(self) -> None:
        self._measure()
        self._scribe.feed(files.read(self._folder, files.STARTING))
        self._publish()
        os.unlink(os.path.join(self._folder, files.STARTING))
        while not self._is_over:
            self._step()
            if not self._is_more_coming():
                self._publish()
        self._source.close()  # Once the journal shows its end, the host must be free for another.
        self._scribe.publish(self._caught_up)

    @property
    def _is_over(self) -> bool:
        return self._scribe.keeps == files.NOTHING

    def _step(self) -> None:
        scribe, watched = self._scribe, [self._source.descriptor, self._requests]
        ready, _, _ = select.select(watched, [], [], self._patience())
        if self._requests in ready:
            self._answer()
        elif ready or self._backlog.size or self._source.may_lack_end:
            self._take_in()
        elif scribe.may_be_at_prompt:
            scribe.end_at_prompt()
        if scribe.awaits_command and time.monotonic() - self._asked >= COMMAND_STARTS_WITHIN:
            scribe.stop()
        if self._source.has_ended and not (self._backlog.size or self._is_over):
            self._after_hang_up()

    def _patience(self) -> float | None:
        """With nothing to wait for but output, the writer sleeps and costs no processor time."""
        if self._backlog.size:
            return 0.0
        if self._source.may_lack_end:
            return sources.REFILLS_WITHIN
        if self._scribe.awaits_command:
            return COMMAND_STARTS_WITHIN
        return PROMPT_STANDS if self._scribe.may_be_at_prompt else None

    def _answer(self) -> None:
        requests, asked = os.read(self._requests, 65536), time.monotonic_ns()
        self._asked = time.monotonic()
        if files.KEEP_ALL in requests:
            self._scribe.keeps = files.ALL
        self._catch_up()
        if files.AT_PROMPT in requests:
            self._scribe.end_at_prompt()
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
            self._scribe.feed(backlog.take(self._piece))
            is_slow = time.process_time() - began > PIECE_TIME
            fitting = self._piece // 2 if is_slow else self._piece * 2
            self._piece = max(SMALLEST_PIECE, min(fitting, sources.PIECE))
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
            if backlog.size >= LONGEST:
                lost = backlog.drop_older_half()
                self._scribe.gap(lost or -1, "the output came faster than it could be drawn")
            if (data := self._source.read()) is None:
                break
            if data and self._was_cut_off:
                self._was_cut_off = False
                self._scribe.gap(-1, "`zmx detach` cut the writer off for a moment")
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

    def _has_output(self, patience: float) -> bool:
        source = self._source
        return not source.has_ended and bool(
            select.select([source.descriptor], [], [], patience)[0]
        )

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
        if not self._is_over:
            self._scribe.publish(self._caught_up)
            self._published = time.monotonic()


def main(folder: str, keeps: str, pid: str, device: str, *zmx_socket: str) -> None:
    source = sources.ZmxSocket(*zmx_socket) if zmx_socket else sources.Pipe()
    os.nice(NICENESS)
    os.chdir("/")  # Any other folder could not be unmounted.
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # One writer only.
    Writer(folder, keeps, int(pid), device, source).run()
    os._exit(0)
