"""One run of the far end: its greeting, one request, and the answers."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, cast

from surrogate.machines import ssh, troubles
from surrogate.model import wire
from surrogate.model.settings import Settings
from surrogate.store.machines_file import Machine
from surrogate.system import diagnostics, json_io, polling, programs

TICK = 0.05  # While it waits, the caller may give up this often.
LONGEST_BANNER = 2**20
LONGEST_ANSWER = 512 * 2**20  # This holds a whole journal, however JSON spells it.


class Link:
    hello: wire.Hello

    def __init__(self, settings: Settings, machine: Machine, patience: float) -> None:
        """After `patience` seconds with no word from the far end, the link counts as lost."""
        self._settings, self._machine, self._patience = settings, machine, patience
        self._held, self._connecting = ExitStack(), ExitStack()
        self._unread, self._unsent, self._searched = bytearray(), b"", 0
        self._has_greeted = False

    def __enter__(self) -> Self:
        """It starts ssh and returns at once, so that the caller can work while that logs in."""
        if not self._settings.which("ssh"):
            raise troubles.no_ssh(self._machine)
        self._began, self._deadline = time.monotonic(), polling.Deadline(self._patience)
        with ExitStack() as held:
            socket = held.enter_context(ssh.place(self._settings, self._machine))
            held.enter_context(self._connecting)
            if can_share := ssh.can_share(socket):
                self._await_connection(socket)
            # A shared connection outlives this call, and would keep a pipe open.
            self._errors = held.enter_context(programs.whole_input(b""))
            self._process = subprocess.Popen(
                ssh.to_far_end(self._machine, str(socket) if can_share else ""),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                bufsize=0,
                env=ssh.environment(self._settings),
                cwd="/",
                start_new_session=True,
            )
            held.callback(self._end)
            assert self._process.stdin and self._process.stdout
            self._input, self._output = self._process.stdin, self._process.stdout
            os.set_blocking(self._input.fileno(), False)
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()
        diagnostics.debug(
            "ssh %s: %.1f ms", self._machine.name, (time.monotonic() - self._began) * 1000
        )

    def greet(self, tick: Callable[[], None] = polling.check_cancelled) -> None:
        """Wait for a far end that understands this release. Until then, nothing has been asked."""
        hello = self.answer(tick).get("hello")
        self._connecting.close()
        if not json_io.fits(hello, wire.Hello):
            raise troubles.too_different(self._machine, "its surrogate greets in an unknown way")
        self.hello, self._has_greeted = cast(wire.Hello, hello), True
        if wire.PROTOCOL not in self.hello["protocols"]:
            cause = f"its surrogate {self.hello['version'][:20]!r} does not understand this one"
            raise troubles.too_different(self._machine, cause)

    def send(self, request: bytes) -> None:
        """It leaves while `answer` waits."""
        self._unsent = request

    def hang_up(self) -> None:
        """The far end stops waiting, and still answers."""
        self._unsent = b""
        self._input.close()

    def answer(self, tick: Callable[[], None] = polling.check_cancelled) -> dict[str, Any]:
        """`tick` is called again and again, and raises to give up."""
        if self._has_greeted:
            self._deadline = polling.Deadline(self._patience)
        while True:
            while (end := self._unread.find(b"\n", self._searched)) < 0:
                self._searched = len(self._unread)
                self._exchange(tick)
            _, marker, said = bytes(self._unread[:end]).partition(wire.MARKER)
            del self._unread[: end + 1]
            self._searched = 0
            if marker:
                try:
                    answer = wire.parsed(said)
                except ValueError:
                    raise troubles.broken(self._machine, "its answer was garbled") from None
                if "beat" in answer and not (self._unsent or self._input.closed):
                    self._unsent = b"\n"
                return answer

    def _exchange(self, tick: Callable[[], None]) -> None:
        tick()
        with selectors.PollSelector() as ends:
            ends.register(self._output, selectors.EVENT_READ)
            if self._unsent:
                ends.register(self._input, selectors.EVENT_WRITE)
            ready = [key.fileobj for key, _ in ends.select(TICK)]
        if self._input in ready:
            try:
                self._unsent = self._unsent[os.write(self._input.fileno(), self._unsent) :]
            except BrokenPipeError:
                self._unsent = b""
        if self._output in ready:
            self._receive()
        # A slow link counts as alive while it moves, but a login must not print for ever.
        if ready and self._has_greeted:
            self._deadline = polling.Deadline(self._patience)
        if not self._deadline.left():
            raise troubles.silent(self._machine, self._patience)

    def _receive(self) -> None:
        if not (data := os.read(self._output.fileno(), 2**16)):
            raise troubles.broken(self._machine) if self._has_greeted else self._why_ended()
        self._unread += data
        if len(self._unread) > (LONGEST_ANSWER if self._has_greeted else LONGEST_BANNER):
            raise troubles.too_different(self._machine, "it prints a line with no end")

    def _why_ended(self) -> troubles.Unreachable:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(programs.GRACE)
        size = os.fstat(self._errors.fileno()).st_size
        said = os.pread(self._errors.fileno(), 8192, max(0, size - 8192)).decode(errors="replace")
        status = self._process.returncode
        return troubles.of_exit(self._machine, -1 if status is None else status, said)

    def _await_connection(self, socket: Path) -> None:
        """One call logs in, and the others join it. sshd drops a crowd of logins."""
        while not socket.exists():
            if self._connecting.enter_context(ssh.lock(socket.with_suffix(".login"))):
                return
            self._connecting.close()
            polling.check_cancelled()
            if not self._deadline.left():
                raise troubles.silent(self._machine, self._patience)
            time.sleep(TICK / 2)

    def _end(self) -> None:
        """Only ssh itself is ended. A ProxyCommand in its group may serve the shared connection."""
        self._input.close()
        self._output.close()
        self._process.kill()
        self._process.wait()
