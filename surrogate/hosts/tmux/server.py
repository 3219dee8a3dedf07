"""Talks to one tmux server: one of the user's, or the private one that holds bridges.

A call runs the `tmux` program. A user's hook that fails after a command makes tmux exit with an
error, although the command worked. So each call ends by printing a mark, which tmux skips only if
a command of the call itself failed.

A read goes over the server's socket instead, as that program would, which saves a process. The
messages are those of tmux-protocol.h. They are private to tmux, and a wrong one can end the server.
So they go only to the releases in `KNOWN_RELEASES`, and only to read. Control mode would not do:
its client must attach to a session, which people and hooks would see.
"""

import os
import re
import struct
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from socket import AF_UNIX
from socket import socket as Socket
from typing import NamedTuple

from surrogate import store
from surrogate.hosts import backoff
from surrogate.hosts.tmux import OLDEST
from surrogate.model.errors import Changed, Error, Failed, NotSent, after_first_byte, command
from surrogate.model.session import Session, Stroke
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, failures, polling, processes, programs, sockets
from surrogate.system.programs import Output

# Reads use the socket from tmux 3.2 to 3.7, with any letter, and the program for every other build.
# A release joins these once it has passed test_tmux_protocol.py.
KNOWN_RELEASES = r"3\.[2-7][a-z]?"

MARK = f"end-{os.urandom(6).hex()}"  # It is random, so that no captured screen holds it.
REFUSE = "display-message -p refused"  # The other branch of an `if-shell` runs this.

# tmux says one of these if no server runs, but also if one does that it cannot reach or speak to.
_NO_CONNECTION = (
    r"no server running|error connecting to .*\((No such file|Connection refused)"
    r"|protocol version mismatch"
)
_LOST_CONNECTION = r"server exited|lost server"  # The command may have run before that.
# tmux adds this line to a call's output if a hook's `run-shell` fails.
_FAILED_SHELL = r"(?m)^'.*' (?:returned|terminated by signal) \d+\n"
# A server that is starting or ending cannot be reached either, so it gets some time to finish.
_RETRY = polling.Retry((0.02, 0.1, 0.4, 1.5))
_READ_ATTEMPTS = 3

_HEADER = struct.Struct("=IIII")  # These are the type, the whole length, the version and a pid.
_VERSION, _LONGEST = 8, 16384
_TERM, _TERMINAL, _IDENTIFIED, _PID, _FOLDER, _FEATURES, _FLAGS = 101, 102, 106, 107, 108, 109, 111
_COMMAND, _EXIT = 200, 203
_WRITE_OPEN, _WRITE, _WRITE_READY = 303, 304, 305
_UTF8 = 0x10000  # `tmux -u` sets this flag.
_STDOUT, _STDERR = 1, 2

# `read` may use these sockets, for as long as each is the file that it was.
_known: dict[str, object] = {}


class Gone(NotSent):
    """There is no such server, session or pane."""


class Server(NamedTuple):
    settings: Settings
    socket: str = ""  # tmux is expected to end up at this path.
    # These are tmux's -L, -S and -f. With none, it uses the server in TMUX, or its default.
    socket_name: str = ""
    socket_path: str = ""
    config_file: str = ""

    @property
    def options(self) -> list[str]:
        flags = {"-L": self.socket_name, "-S": self.socket_path, "-f": self.config_file}
        return [word for flag, value in flags.items() if value for word in (flag, value)]

    def call(self, *commands: Sequence[str], env: Mapping[str, str] | None = None) -> str:
        """Run the commands in one tmux process, and return what they print."""
        return self.printed(self.connecting(lambda: self._run(commands, env)))

    def read(
        self,
        *commands: Sequence[str],
        is_whole: Callable[[str], bool],
        timeout: float = programs.TIMEOUT,
    ) -> str:
        """Like `call`, for commands that change nothing. They are repeated until `is_whole`.

        On a busy machine, tmux 3.7 can give up on a format and print an empty line for it.
        """
        for _ in range(_READ_ATTEMPTS):
            done = self._read_socket(commands, timeout)
            done = done or self.connecting(lambda: self._run(commands, timeout=timeout))
            if is_whole(printed := self.printed(done)):
                return printed
        raise Failed("unresponsive", "tmux did not answer in full")

    def paste(
        self,
        pane: str,
        pid: int,
        stroke: Stroke,
        lock: Sequence[int],
        facts: Mapping[str, str] | None = None,
    ) -> None:
        """Write exact bytes, even in copy mode. `send-keys` can do neither.

        Nothing is written unless each format in `facts` has its value. The tmux process that writes
        outlives a killed sender, and holds `lock` until it is done.
        """
        buffer = f"surrogate-{os.urandom(6).hex()}"
        paste = f"paste-buffer -r -d -b {buffer} -t {pane}"
        if stroke.paste:
            paste += " -p"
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
        write = partial(
            programs.run,
            self._argv(commands),
            env=self.settings.environment,
            input=stroke.data,
            finishes=True,
            inherit=lock,
            label=_label(commands),
        )
        done = self.connecting(write, is_paste=True)
        said = self.printed(done)
        if said == "\n" or f"{buffer} {as_alive}\n" in said:
            raise Changed
        if f"{buffer} " in said:
            raise Gone("host", f"tmux pane {pane} takes no input")
        # The mark says nothing of a command inside `if-shell`. A paste has used up its buffer.
        if done.status and self._has_buffer(buffer):
            self.call(["delete-buffer", "-b", buffer])
            raise NotSent("host", f"tmux did not paste: {done.err.strip()}")

    def _has_buffer(self, name: str) -> bool:
        with after_first_byte():
            return name in self.call(["list-buffers", "-F", "#{buffer_name}"]).split()

    def note_release(self, socket: str, version: str, pid: str) -> None:
        """Take in what the server says of itself. `read` uses the socket of a known release."""
        identity = _identity(self.socket)
        if self.socket in _known and _known[self.socket] == identity:
            return
        is_known = re.fullmatch(KNOWN_RELEASES, version) and sys.byteorder == "little"
        # While that process lives, the socket is not that of a later server.
        is_same = identity and identity == _identity(socket) and processes.exists(int(pid))
        if is_known and is_same and not _is_wrapped(self.settings):
            _known[self.socket] = identity

    def connecting(self, run: Callable[[], Output], is_paste: bool = False) -> Output:
        """Run a tmux client until it gets through. Raises Gone only if nothing holds the socket.

        A paste is tried once, and raises no NotSent if the server may have had it.
        """
        for _ in (polling.Retry() if is_paste else _RETRY).attempts():
            with self._noting_silence():
                done = run()
            problem = done.err.strip()
            is_lost = re.search(_LOST_CONNECTION, problem)
            if MARK in done.out or not (is_lost or re.search(_NO_CONNECTION, problem)):
                backoff.note(self.settings, self.socket, answered=True)
                return done
            pid, has_socket = sockets.listener(self.socket, ("tmux",)), os.path.exists(self.socket)
            if pid and has_socket and (mismatch := _version_mismatch(self.settings, pid)):
                raise mismatch
            if is_lost and is_paste:
                raise Failed("host", f"tmux: {problem}")
            if not pid and (not has_socket or sockets.refuses(self.socket)):
                backoff.note(self.settings, self.socket, answered=True)
                raise Gone("host", f"tmux: {problem}")
        backoff.note(self.settings, self.socket, answered=False)
        raise _unreachable(self.settings, self.socket, pid, problem)

    def printed(self, done: Output) -> str:
        """What a call's commands printed. Raises if one failed, and warns if only a hook did."""
        problem = done.err.strip()
        printed, is_marked, _ = done.out.rpartition(f"{MARK}\n")
        if is_marked and done.status:
            causes = [*problem.splitlines(), *re.findall(_FAILED_SHELL, done.out), "no cause given"]
            diagnostics.warn(f"a hook in your tmux configuration failed: {causes[0].strip()[:200]}")
            return re.sub(_FAILED_SHELL, "", printed)
        if is_marked:
            return printed
        if done.status == 0 and not problem.startswith("error "):
            return done.out.removesuffix("\n")  # A late format has left the mark's line empty.
        if re.search(r"not permitted|Permission denied|Read-only", problem):
            raise failures.sandbox_error(self.settings, f"tmux: {problem}")
        kind = Gone if re.search("no current target|can't find", problem) else Failed
        raise kind("host", f"tmux: {problem or f'exit status {done.status}'}")

    def _run(
        self,
        commands: Sequence[Sequence[str]],
        env: Mapping[str, str] | None = None,
        timeout: float = programs.TIMEOUT,
    ) -> Output:
        env = self.settings.environment if env is None else env
        return programs.run(self._argv(commands), env=env, label=_label(commands), timeout=timeout)

    def _argv(self, commands: Sequence[Sequence[str]]) -> list[str]:
        return ["tmux", "-u", *self.options, *joined(commands)]

    def _read_socket(self, commands: Sequence[Sequence[str]], timeout: float) -> Output | None:
        """The answer over the socket, or None if the program must be run."""
        if self.socket not in _known or _known[self.socket] != _identity(self.socket):
            return None
        began = time.monotonic()
        with self._noting_silence():
            try:
                done = ask_over_socket(self.socket, joined(commands), timeout)
            except TimeoutError:
                raise programs.silent("tmux", timeout) from None
        spent = (time.monotonic() - began) * 1000
        diagnostics.debug("tmux %s: asked on its socket in %.1f ms", _label(commands), spent)
        if done:
            backoff.note(self.settings, self.socket, answered=True)
        return done

    @contextmanager
    def _noting_silence(self) -> Iterator[None]:
        backoff.check(self.settings, self.socket, "tmux")
        try:
            yield
        except Error as failure:
            if failure.code == "unresponsive":
                backoff.note(self.settings, self.socket, answered=False)
            raise


def of(session: Session) -> Server:
    return at(session.settings, session.socket)


def at(settings: Settings, socket: str) -> Server:
    """The server with this socket; with none, the caller's."""
    if socket in ("", settings.tmux_socket):
        return Server(settings, settings.tmux_socket)
    folder, name = os.path.split(socket)
    if folder == settings.tmux_folder:  # Unlike -S, -L makes the folder again after a reboot.
        return Server(settings, socket, socket_name=name)
    return Server(settings, socket, socket_path=socket)


def version_in(text: str) -> tuple[int, ...]:
    """The release that this text names. A build from source has none, and counts as new enough."""
    numbers = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, numbers.groups())) if numbers else OLDEST


def equal(left: str, right: str) -> str:
    """A condition in tmux's format language: whether the two are equal.

    From 3.7 a format that has taken 100 ms, as on a busy machine, goes on with empty parts, and two
    of those are equal. The last part then makes this false.
    """
    return f"#{{&&:#{{==:{left},{right}}},1}}"


def is_refusal(said: str) -> bool:
    """Whether a call took the REFUSE branch. A late format leaves only an empty line."""
    return said == "\n" or any(line.startswith("refused") for line in said.splitlines())


def joined(commands: Sequence[Sequence[str]]) -> list[str]:
    """The arguments for these commands, and for the mark after them."""
    argv = []
    for words in (*commands, ("display-message", "-p", MARK)):
        # tmux takes a final semicolon in any argument for the end of the command.
        argv += [word[:-1] + "\\;" if word.endswith(";") else word for word in words] + [";"]
    return argv[:-1]


def _label(commands: Sequence[Sequence[str]]) -> str:
    return ", ".join(dict.fromkeys(words[0] for words in commands))


def _identity(socket: str) -> object:
    return store.version(Path(socket))


def _is_wrapped(settings: Settings) -> bool:
    """Whether `tmux` is a script. One may choose another server each time, so it is always run."""
    with suppress(OSError), open(settings.which("tmux") or "", "rb") as program:
        return program.read(2) == b"#!"
    return True


def _version_mismatch(settings: Settings, server: int) -> Error | None:
    """The error for a server of another release than the `tmux` on PATH."""
    client = settings.which("tmux") or "tmux"
    own = _release(settings, client)
    its = _release(settings, processes.executable(server, processes.started(server)))
    if not (own and its) or own == its:
        return None
    binary = processes.program_path(server)
    folder = os.path.dirname(binary)
    remedy = f"put {folder} first on PATH" if os.path.exists(binary) else "end that server"
    message = f"{own} at {client} cannot talk to the server, which is {its} (process {server})"
    return NotSent("unresponsive", f"{message}; {remedy}", [command("doctor")])


def _unreachable(settings: Settings, socket: str, server: int | None, said: str) -> Error:
    """The error for a server that runs, but that no call gets through to."""
    message = f"a tmux server runs as process {server}, but " if server else "a tmux server "
    if os.path.exists(socket) or not server:
        client = settings.which("tmux") or "tmux"
        message += f"does not answer {_release(settings, client) or 'tmux'} at {client} ({said})"
    else:
        message += f"its socket {socket} was deleted; once that folder exists, "
        message += f"`kill -USR1 {server}` makes it again"
    return NotSent("unresponsive", message, [command("doctor")])


def _release(settings: Settings, program: str) -> str:
    """A program's release, such as `tmux 3.3a`, or "" if it cannot be run."""
    with suppress(OSError, Error):
        said = programs.run([program, "-V"], env=settings.environment, label="-V").out.strip()
        if found := re.fullmatch(r"\S+ (\S{1,40})", said):  # It may call itself by its file's name.
            return f"tmux {found[1]}"
    return ""


def ask_over_socket(path: str, words: Sequence[str], timeout: float) -> Output | None:
    """What `tmux WORDS` would give, or None if only that program can tell. Raises TimeoutError."""
    arguments = b"".join(os.fsencode(word) + b"\0" for word in words)
    command = _message(_COMMAND, struct.pack("=i", len(words)) + arguments)
    if len(command) > _LONGEST:
        return None
    try:
        with Socket(AF_UNIX) as link:
            link.settimeout(timeout)
            link.connect(path)
            link.sendall(_introduction() + command)
            return _answer(link, time.monotonic() + timeout)
    except TimeoutError:
        raise
    except OSError:
        return None


def _introduction() -> bytes:
    """What a client with no terminal says first. A server crashes if a part is missing."""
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


def _answer(link: Socket, deadline: float) -> Output | None:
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


def _messages(link: Socket, deadline: float) -> Iterator[tuple[int, bytes]]:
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


def _received(link: Socket, deadline: float) -> bytes:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    link.settimeout(left)
    return link.recv(4 * _LONGEST)


def _message(kind: int, body: bytes) -> bytes:
    """One message. Before 3.6 the length had 16 bits, which is the same in little-endian."""
    return _HEADER.pack(kind, _HEADER.size + len(body), _VERSION, 0) + body
