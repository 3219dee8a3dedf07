"""One call to another machine, which asks again under the same id if its link is lost."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, cast

from surrogate.audit import entry as audit
from surrogate.model import errors
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results import Result
from surrogate.model.settings import Settings
from surrogate.remote import ssh, wire
from surrogate.remote.addressing import Renamer
from surrogate.remote.ssh import Unreachable
from surrogate.store.machines_file import Machine
from surrogate.system import diagnostics, json_io, locks, polling, programs

# All times are in seconds.
TICK = 0.05  # While it waits, the caller may give up this often.
LISTING_TIMEOUT = 4.5  # A listing does without a machine that is silent for this long.
RECOVERS_WITHIN = 15.0  # A call asks again for this long after its link was lost.
STABLE_AFTER = 5.0  # If a link has held for this long, the next loss gets that time anew.
RETRY = polling.Retry((0.05,), doubles_to=1.0)
MOST_LOGINS = 5  # So many logins are tried, if each is dropped.

LONGEST_BANNER = 2**20
LONGEST_ANSWER = 512 * 2**20  # This holds a whole journal, however JSON spells it.


class RemoteCall:
    """One call to another machine.

    It logs nothing, so use AuditedRemoteCall for a verb that changes a session.
    """

    hello: wire.Hello

    def __init__(
        self,
        context: Context,
        machine: Machine,
        verb: str,
        arguments: Mapping[str, object],
        timeout: float = wire.TIMEOUT,
    ) -> None:
        self.context, self.machine, self._timeout = context, machine, timeout
        self.request = wire.Request(
            protocol=wire.PROTOCOL,
            verb=verb,
            arguments=dict(arguments),
            id=audit.new_id(),
            number=0,
            age=0.0,
            visitor=None,
            policy=None,
            waits=[],
            file="",
            work_id=context.settings.work_id,
            reason=context.settings.reason,
        )
        self._first_sent_at = 0.0
        self.limit: float | None = None  # It gives up after so many seconds, whatever it hears.
        self._began = time.monotonic()

    @property
    def was_sent(self) -> bool:
        """Whether the far end may have a request."""
        return self.request["number"] > 0

    def result(self) -> Result:
        """Send the request, again if need be, and return the result, which may be an error."""
        is_listing, whole = self._timeout == LISTING_TIMEOUT, polling.Deadline(self._timeout)
        recovery: polling.Deadline | None = None  # It runs once a request may have arrived.
        intervals, logins = RETRY.intervals(), 1
        while True:
            began, number = time.monotonic(), self.request["number"]
            timeout = round(whole.left(), 1) if is_listing and logins > 1 else self._timeout
            try:
                with Link(self.context.settings, self.machine, timeout) as link:
                    self._ask(link)
                    return self._await_result(link)
            except Unreachable as error:
                was_stable = self.request["number"] > number and _since(began) > STABLE_AFTER
                if self.was_sent and not is_listing and (recovery is None or was_stable):
                    recovery, intervals = polling.Deadline(RECOVERS_WITHIN), RETRY.intervals()
                interval = next(intervals)
                if recovery:
                    # What came after `now` and before the next request would be missed.
                    is_from_now = self.request["arguments"].get("since") == "now"
                    retries = recovery.left() > interval and not is_from_now
                else:
                    has_time = whole.left() > 2 * interval
                    retries = error.is_transient and logins < MOST_LOGINS and has_time
                if not retries:
                    raise
            polling.until(self.tick, interval)
            logins += 1

    def items(self) -> Iterator[Any]:
        """The items of a stream, over one link. The first is None, and says that it has begun."""
        with Link(self.context.settings, self.machine, self._timeout) as link:
            self._ask(link)
            while "result" not in (answer := link.answer(self.tick)):
                if "item" in answer:
                    yield self._decoded(link, answer["item"])
            errors.checked(self._decoded(link, answer["result"]))

    def tick(self) -> None:
        """Raise to give up. Called again and again while the call waits."""
        polling.check_cancelled()
        if self.limit and _since(self._began) > self.limit:
            raise ssh.no_answer(self.machine, self.limit)

    def prepare(self) -> None:
        """Complete the request. Called while ssh logs in, for as long as none has been sent."""

    def before_first_request(self) -> None:
        """A hook that is called once, when the far end has greeted."""

    def on_record(self, record: Mapping[str, Any]) -> None:
        """A hook that gets each record which the far end logs for the call."""

    def _ask(self, link: "Link") -> None:
        if not self.was_sent:
            self.prepare()
            self._check_request()
        link.greet(self.tick)
        self.hello = link.hello
        if not self.was_sent:
            self.before_first_request()
            self._first_sent_at = time.time()  # Unlike the monotonic clock, this counts a sleep.
        self.request["number"] += 1
        self.request["age"] = max(0.0, time.time() - self._first_sent_at)
        link.send(wire.line(self.request))

    def _await_result(self, link: "Link") -> Result:
        while "result" not in (answer := link.answer(self.tick)):
            if isinstance(record := answer.get("record"), dict):
                self.on_record(record)
        if not isinstance(result := self._decoded(link, answer["result"]), Result):
            raise ssh.incompatible(self.machine, "its answer is no result")
        return result

    def _check_request(self) -> None:
        try:
            size = len(wire.line(self.request))
        except (TypeError, ValueError) as error:
            raise BadInput(str(error)) from None
        if size > wire.LONGEST_REQUEST - 100:  # Its number and age are yet to come.
            raise BadInput("the arguments are too long to send to another machine", "too-long")

    def _decoded(self, link: "Link", value: object) -> Any:
        try:
            return Renamer(self.machine, link.hello["program"]).renamed(wire.decoded(value))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise ssh.incompatible(self.machine, "its answer cannot be read") from None


class Link:
    """One run of ssh and the far end: its greeting, one request, and the answers."""

    hello: wire.Hello

    def __init__(self, settings: Settings, machine: Machine, timeout: float) -> None:
        """After `timeout` seconds with no word from the far end, the link counts as lost."""
        self._settings, self._machine, self._timeout = settings, machine, timeout
        self._held, self._connecting = ExitStack(), ExitStack()
        self._unread, self._unsent, self._searched = bytearray(), b"", 0
        self._has_greeted = False

    def __enter__(self) -> Self:
        """Start ssh and return at once, so that the caller can work while it logs in."""
        if not self._settings.which("ssh"):
            raise ssh.not_installed(self._machine)
        self._began, self._deadline = time.monotonic(), polling.Deadline(self._timeout)
        with ExitStack() as held:
            socket = held.enter_context(ssh.connection_slot(self._settings, self._machine))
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
        diagnostics.debug("ssh %s: %.1f ms", self._machine.name, _since(self._began) * 1000)

    def greet(self, tick: Callable[[], None] = polling.check_cancelled) -> None:
        """Wait for a far end that understands this release. Until then, nothing has been asked."""
        hello = self.answer(tick).get("hello")
        self._connecting.close()
        if not json_io.fits(hello, wire.Hello):
            raise ssh.incompatible(self._machine, "its surrogate greets in an unknown way")
        self.hello, self._has_greeted = cast(wire.Hello, hello), True
        if wire.PROTOCOL not in self.hello["protocols"]:
            cause = f"its surrogate {self.hello['version'][:20]!r} does not understand this one"
            raise ssh.incompatible(self._machine, cause)

    def send(self, request: bytes) -> None:
        """Queue the request. `answer` writes it while it waits."""
        self._unsent = request

    def hang_up(self) -> None:
        """Close the far end's stdin, so that it stops waiting. It still answers."""
        self._unsent = b""
        self._input.close()

    def answer(self, tick: Callable[[], None]) -> dict[str, Any]:
        """Wait for the far end's next line. `tick` is called meanwhile, and raises to give up."""
        if self._has_greeted:
            self._deadline = polling.Deadline(self._timeout)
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
                    raise ssh.link_lost(self._machine, "its answer was garbled") from None
                if "beat" in answer and not (self._unsent or self._input.closed):
                    self._unsent = b"\n"
                return answer

    def _exchange(self, tick: Callable[[], None]) -> None:
        """Write and read as much as ssh takes and has, waiting at most one TICK."""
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
            self._deadline = polling.Deadline(self._timeout)
        if not self._deadline.left():
            raise ssh.no_answer(self._machine, self._timeout)

    def _receive(self) -> None:
        if not (data := os.read(self._output.fileno(), 2**16)):
            raise ssh.link_lost(self._machine) if self._has_greeted else self._exit_error()
        self._unread += data
        if len(self._unread) > (LONGEST_ANSWER if self._has_greeted else LONGEST_BANNER):
            raise ssh.incompatible(self._machine, "it prints a line with no end")

    def _exit_error(self) -> Unreachable:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(programs.GRACE)
        size = os.fstat(self._errors.fileno()).st_size
        tail = os.pread(self._errors.fileno(), 8192, max(0, size - 8192)).decode(errors="replace")
        status = self._process.returncode
        return ssh.exit_error(self._machine, -1 if status is None else status, tail)

    def _await_connection(self, socket: Path) -> None:
        """Wait for another call's login, or else make the one. sshd drops a crowd of logins."""
        while not socket.exists():
            if self._connecting.enter_context(locks.on_path(socket.with_suffix(".login"))):
                return
            self._connecting.close()
            polling.check_cancelled()
            if not self._deadline.left():
                raise ssh.no_answer(self._machine, self._timeout)
            time.sleep(TICK / 2)

    def _end(self) -> None:
        """Kill only ssh itself. A ProxyCommand in its group may serve the shared connection."""
        self._input.close()
        self._output.close()
        self._process.kill()
        self._process.wait()


def _since(moment: float) -> float:
    return time.monotonic() - moment
