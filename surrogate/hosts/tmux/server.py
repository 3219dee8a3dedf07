"""Calls to one tmux server: one of the user's, or the private one that holds bridges.

A user's hook that fails after a command makes tmux exit with an error, although the command worked.
So each call ends by printing a mark, which tmux skips only if a command of the call itself failed.

Asking a tmux server over its socket, as the `tmux` program does. It saves a process a look.

Control mode would not do: its client must attach to a session, which people and hooks would see.
The messages are those of tmux-protocol.h. They are private to tmux, and a wrong one can end the
server. So they go only to releases that have passed test_tmux_protocol.py, and only to read.

Why a call did not get through to a tmux server that runs.
"""

import _socket  # `socket` adds only enums to this, which take 3 ms to build.
import os
import re
import struct
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from surrogate import store
from surrogate.hosts import backoff
from surrogate.hosts.tmux import OLDEST
from surrogate.model.errors import Changed, Error, Failed, NotSent, command
from surrogate.model.session import Session, Stroke
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, processes, programs, sandbox, sockets
from surrogate.system.programs import Output

KNOWN_RELEASES = r"3\.[2-7][a-z]?"

_HEADER = struct.Struct("=IIII")  # These are the type, the whole length, the version and a pid.
_VERSION, _LONGEST = 8, 16384
_TERM, _TERMINAL, _IDENTIFIED, _PID, _FOLDER, _FEATURES, _FLAGS = 101, 102, 106, 107, 108, 109, 111
_COMMAND, _EXIT = 200, 203
_WRITE_OPEN, _WRITE, _WRITE_READY = 303, 304, 305
_UTF8 = 0x10000  # `tmux -u` sets this flag.
_STDOUT, _STDERR = 1, 2


# tmux says one of these if no server runs, but also if one does that it cannot reach or speak to.
SIGNS = (
    r"no server running|error connecting to .*\((No such file|Connection refused)"
    r"|server exited|lost server|protocol version mismatch"
)


_MARK = f"end-{os.urandom(6).hex()}"  # It is random, so that no captured screen holds it.
_PRINT_MARK = ("display-message", "-p", _MARK)
# tmux adds this line to a call's output if a hook's `run-shell` fails.
_FAILED_SHELL = r"(?m)^'.*' (?:returned|terminated by signal) \d+\n"
# A server that is starting or ending cannot be reached either, so it gets these seconds to finish.
_RETRY_INTERVALS = (0.02, 0.1, 0.4, 1.5)

# `read` may use these sockets, for as long as each is the file that it was.
_known: dict[str, object] = {}
_ASKINGS = 3

REFUSE = "display-message -p refused"  # This is for the other branch of an `if-shell`.


def ask_over_socket(path: str, words: Sequence[str], timeout: float) -> Output | None:
    """What `tmux WORDS` would give, or None if only that program can tell. It raises on silence."""
    arguments = b"".join(os.fsencode(word) + b"\0" for word in words)
    command = _message(_COMMAND, struct.pack("=i", len(words)) + arguments)
    if len(command) > _LONGEST:
        return None
    link = _socket.socket(_socket.AF_UNIX)
    try:
        link.settimeout(timeout)
        link.connect(path)
        link.sendall(_introduction() + command)
        return _answer(link, time.monotonic() + timeout)
    except TimeoutError:
        raise
    except OSError:
        return None
    finally:
        link.close()


def _introduction() -> bytes:
    """That of `tmux` with no terminal and no variables. A server crashes if a part is missing."""
    return b"".join(
        (
            _message(_FLAGS, struct.pack("=Q", _UTF8)),
            _message(_TERM, b"dumb\0"),
            _message(_FEATURES, struct.pack("=i", 0)),
            _message(_TERMINAL, b"\0"),
            _message(_FOLDER, b"/\0"),
            _message(_PID, struct.pack("=i", os.getpid())),
            _message(_IDENTIFIED, b""),
        )
    )


def _answer(link: _socket.socket, deadline: float) -> Output | None:
    printed: dict[int, list[bytes]] = {_STDOUT: [], _STDERR: []}
    for kind, body in _messages(link, deadline):
        (number,) = struct.unpack_from("=i", body) if len(body) >= 4 else (0,)
        if kind == _EXIT and len(body) == 4:
            out, err = (b"".join(pieces).decode(errors="replace") for pieces in printed.values())
            return Output(number, out, err)
        if kind not in (_WRITE_OPEN, _WRITE) or number not in printed:
            break
        if kind == _WRITE_OPEN:
            link.sendall(_message(_WRITE_READY, struct.pack("=ii", number, 0)))
        else:
            printed[number].append(body[4:])
    return None


def _messages(link: _socket.socket, deadline: float) -> Iterator[tuple[int, bytes]]:
    unread = b""
    while data := _received(link, deadline):
        unread, start = unread + data, 0
        while len(unread) - start >= _HEADER.size:
            kind, length, _, _ = _HEADER.unpack_from(unread, start)
            if not _HEADER.size <= length <= _LONGEST:
                return
            if start + length > len(unread):
                break
            yield kind, unread[start + _HEADER.size : start + length]
            start += length
        unread = unread[start:]


def _received(link: _socket.socket, deadline: float) -> bytes:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    link.settimeout(left)
    return link.recv(4 * _LONGEST)


def _message(kind: int, body: bytes) -> bytes:
    """Before 3.6 the length had 16 bits and flags followed. In little-endian that is the same."""
    return _HEADER.pack(kind, _HEADER.size + len(body), _VERSION, 0) + body


def version_mismatch(settings: Settings, server: int) -> Error | None:
    """The error for a server of another release than the `tmux` on PATH."""
    client = settings.which("tmux") or "tmux"
    own = _release(settings, client)
    its = _release(settings, processes.executable(server, processes.started(server)))
    if not (own and its) or own == its:
        return None
    binary = processes.program_path(server)
    end = "end that server"
    next_command = f"put {os.path.dirname(binary)} first on PATH" if os.path.exists(binary) else end
    message = f"{own} at {client} cannot talk to the server, which is {its} (process {server})"
    return NotSent("unresponsive", f"{message}; {next_command}", [command("doctor")])


def other_cause(settings: Settings, socket: str, server: int | None, said: str) -> Error:
    message = f"a tmux server runs as process {server}, but " if server else "a tmux server "
    if os.path.exists(socket) or not server:
        client = settings.which("tmux") or "tmux"
        message += f"does not answer {_release(settings, client) or 'tmux'} at {client} ({said})"
    else:
        message += f"its socket {socket} was deleted; once that folder exists, "
        message += f"`kill -USR1 {server}` makes it again"
    return NotSent("unresponsive", message, [command("doctor")])


def _release(settings: Settings, program: str) -> str:
    """Such as `tmux 3.3a`, or "" if the program cannot be run."""
    with suppress(OSError, Error):
        said = programs.run([program, "-V"], env=settings.environment, label="-V").out.strip()
        if found := re.fullmatch(r"\S+ (\S{1,40})", said):  # It may call itself by its file's name.
            return f"tmux {found[1]}"
    return ""


class Gone(NotSent):
    """There is no such server, session or pane."""


def version_in(text: str) -> tuple[int, ...]:
    """A build from tmux's source has no number, and counts as new enough."""
    numbers = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, numbers.groups())) if numbers else OLDEST


def equal(left: str, right: str) -> str:
    """A condition. From 3.7 a format that has taken 100 ms, as on a busy machine, goes on with
    empty parts, and two of those are equal. The last part then makes this false."""
    return f"#{{&&:#{{==:{left},{right}}},1}}"


def is_refusal(said: str) -> bool:
    """Whether a call took that branch. A late format leaves an empty line, and hooks can print."""
    return said == "\n" or any(line.startswith("refused") for line in said.splitlines())


class Server(NamedTuple):
    settings: Settings
    options: tuple[str, ...] = ()  # With none, tmux uses the server in TMUX, or its default.
    socket: str = ""  # Those options are expected to lead here.

    def call(
        self,
        *commands: Sequence[str],
        input: bytes | None = None,
        env: Mapping[str, str] | None = None,
        inherit: Sequence[int] = (),
        timeout: float = programs.TIMEOUT,
    ) -> str:
        """Run the commands in one tmux process, and return what they print."""
        return self._printed(self._run(commands, input, env, inherit, timeout))

    def _run(
        self,
        commands: Sequence[Sequence[str]],
        input: bytes | None,
        env: Mapping[str, str] | None,
        inherit: Sequence[int],
        timeout: float = programs.TIMEOUT,
    ) -> programs.Output:
        """It raises Gone only if no process holds the server's socket."""
        argv, label = ["tmux", "-u", *self.options, *_joined(commands)], _label(commands)
        env = self.settings.environment if env is None else env
        gaps = iter(_RETRY_INTERVALS if input is None else ())  # A paste is never sent twice.
        while True:
            with self._noting_silence():
                done = programs.run(
                    argv, input=input, env=env, inherit=inherit, label=label, timeout=timeout
                )
            problem = done.err.strip()
            if _MARK in done.out or not re.search(SIGNS, problem):
                backoff.note(self.settings, self.socket, answered=True)
                return done
            pid, has_socket = sockets.listener(self.socket, ("tmux",)), os.path.exists(self.socket)
            if not pid and (not has_socket or sockets.refuses(self.socket)):
                backoff.note(self.settings, self.socket, answered=True)
                raise Gone("host", f"tmux: {problem}")
            if pid and has_socket and (mismatch := version_mismatch(self.settings, pid)):
                raise mismatch
            if (gap := next(gaps, None)) is None:
                backoff.note(self.settings, self.socket, answered=False)
                raise other_cause(self.settings, self.socket, pid, problem)
            time.sleep(gap)

    @contextmanager
    def _noting_silence(self) -> Iterator[None]:
        backoff.check(self.settings, self.socket, "tmux")
        try:
            yield
        except Error as failure:
            if failure.code == "unresponsive":
                backoff.note(self.settings, self.socket, answered=False)
            raise

    def read(
        self,
        *commands: Sequence[str],
        is_whole: Callable[[str], bool],
        timeout: float = programs.TIMEOUT,
    ) -> str:
        """Like `call`, for commands that change nothing. A late format can also be wholly empty."""
        for _ in range(_ASKINGS):
            if is_whole(printed := self._read(commands, timeout)):
                return printed
        raise Failed("unresponsive", "tmux did not answer in full")

    def _read(self, commands: Sequence[Sequence[str]], timeout: float) -> str:
        """A known server needs no process."""
        if self.socket in _known and _known[self.socket] == _identity(self.socket):
            began = time.monotonic()
            with self._noting_silence():
                try:
                    done = ask_over_socket(self.socket, _joined(commands), timeout)
                except TimeoutError:
                    raise programs.silent("tmux", timeout) from None
            spent = (time.monotonic() - began) * 1000
            diagnostics.debug("tmux %s: asked on its socket in %.1f ms", _label(commands), spent)
            if done:
                backoff.note(self.settings, self.socket, answered=True)
                return self._printed(done)
        return self.call(*commands, timeout=timeout)

    def meet(self, socket: str, version: str, pid: str) -> None:
        """The server has said these of itself. If `read` can speak to it, it will from now on."""
        identity = _identity(self.socket)
        if self.socket in _known and _known[self.socket] == identity:
            return
        is_known = re.fullmatch(KNOWN_RELEASES, version) and sys.byteorder == "little"
        # While that process lives, the socket is not that of a later server.
        is_same = identity and identity == _identity(socket) and processes.exists(int(pid))
        if is_known and is_same and not _is_wrapped(self.settings):
            _known[self.socket] = identity

    def _printed(self, done: programs.Output) -> str:
        problem = done.err.strip()
        printed, is_marked, _ = done.out.rpartition(f"{_MARK}\n")
        if is_marked and done.status:
            causes = [*problem.splitlines(), *re.findall(_FAILED_SHELL, done.out), "no cause given"]
            diagnostics.warn(f"a hook in your tmux configuration failed: {causes[0].strip()[:200]}")
            return re.sub(_FAILED_SHELL, "", printed)
        if is_marked:
            return printed
        if done.status == 0 and not problem.startswith("error "):
            return done.out.removesuffix("\n")  # A late format has left the mark's line empty.
        if re.search(r"not permitted|Permission denied|Read-only", problem):
            raise sandbox.blocked(self.settings, f"tmux: {problem}")
        kind = Gone if re.search("no current target|can't find", problem) else Failed
        raise kind("host", f"tmux: {problem or f'exit status {done.status}'}")

    def paste(
        self,
        pane: str,
        pid: int,
        stroke: Stroke,
        inherit: Sequence[int] = (),
        facts: Mapping[str, str] | None = None,
    ) -> None:
        """Write exact bytes, even in copy mode. `send-keys` can do neither.

        Nothing is written unless each format in `facts` has its value.
        """
        buffer = f"surrogate-{os.urandom(6).hex()}"
        paste = f"paste-buffer -r -d -b {buffer} -t {pane}" + " -p" * stroke.paste
        # From 3.7 tmux escapes control bytes unless given -S, which older ones reject.
        is_older = equal("#{bracket_paste_flag}", "")
        choose = f"if-shell -F -t {pane} '{is_older}' '{paste}' '{paste} -S'"
        # tmux checks the pane in the same step as the paste. By now its id may be another pane's,
        # or its input may be off. Pasting into a dead pane would crash tmux 3.3.
        alive, as_alive = "#{pane_pid} #{pane_dead} #{pane_input_off}", f"{pid} 0 0"
        wanted = {alive: as_alive, **(facts or {})}
        holds = equal(" ".join(wanted), " ".join(wanted.values()))
        refuse = f"display-message -p -t {pane} '{buffer} {alive}' ; delete-buffer -b {buffer}"
        load = ["load-buffer", "-b", buffer, "-"]
        commands = load, ["if-shell", "-F", "-t", pane, holds, choose, refuse]
        said = self._printed(done := self._run(commands, stroke.data, None, inherit))
        if said == "\n" or f"{buffer} {as_alive}\n" in said:
            raise Changed
        if f"{buffer} " in said:
            raise Gone("host", f"tmux pane {pane} takes no input")
        # The mark says nothing of a command inside `if-shell`. A paste has used up its buffer.
        if done.status and buffer in self.call(["list-buffers", "-F", "#{buffer_name}"]).split():
            self.call(["delete-buffer", "-b", buffer])
            raise NotSent("host", f"tmux did not paste: {done.err.strip()}")


def _joined(commands: Sequence[Sequence[str]]) -> list[str]:
    """The arguments for these commands, and for the mark after them."""
    argv = []
    for words in (*commands, _PRINT_MARK):
        # tmux takes a final semicolon in any argument for the end of the command.
        argv += [word[:-1] + "\\;" if word.endswith(";") else word for word in words] + [";"]
    return argv[:-1]


def _label(commands: Sequence[Sequence[str]]) -> str:
    return ", ".join(dict.fromkeys(words[0] for words in commands))


def _identity(socket: str) -> object:
    return store.version(Path(socket))


def _is_wrapped(settings: Settings) -> bool:
    """A script in tmux's place may choose another server for each call, so it is always run."""
    with suppress(OSError), open(settings.which("tmux") or "", "rb") as program:
        return program.read(2) == b"#!"
    return True


def at(settings: Settings, socket: str) -> Server:
    """Unlike -S, -L makes the socket's folder again after a reboot."""
    if socket in ("", settings.tmux_socket):
        return Server(settings, (), settings.tmux_socket)
    folder, name = os.path.split(socket)
    options = ("-L", name) if folder == settings.tmux_folder else ("-S", socket)
    return Server(settings, options, socket)


def of(session: Session) -> Server:
    return at(session.settings, session.socket)
