"""Asking a tmux server over its socket, as the `tmux` program does. It saves a process a look.

Control mode would not do: its client must attach to a session, which people and hooks would see.
The messages are those of tmux-protocol.h. They are private to tmux, and a wrong one can end the
server. So they go only to releases that have passed tests/test_tmux_protocol.py, and only to read.
"""

import _socket  # `socket` adds only enums to this, which take 3 ms to build.
import os
import struct
import time
from collections.abc import Iterator, Sequence

from surrogate.system.programs import Output

KNOWN_RELEASES = r"3\.[2-7][a-z]?"

_HEADER = struct.Struct("=IIII")  # These are the type, the whole length, the version and a pid.
_VERSION, _LONGEST = 8, 16384
_TERM, _TERMINAL, _IDENTIFIED, _PID, _FOLDER, _FEATURES, _FLAGS = 101, 102, 106, 107, 108, 109, 111
_COMMAND, _EXIT = 200, 203
_WRITE_OPEN, _WRITE, _WRITE_READY = 303, 304, 305
_UTF8 = 0x10000  # `tmux -u` sets this flag.
_STDOUT, _STDERR = 1, 2


def ask(path: str, words: Sequence[str], timeout: float) -> Output | None:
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
