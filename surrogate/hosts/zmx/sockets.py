"""Asking zmx daemons for their screens, as `zmx history --vt` does. It saves a process a look.

Where zmx keeps its sockets.
"""

import _socket  # `socket` adds only enums to this, which take 3 ms to build.
import os
import select
import struct
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from surrogate.system import diagnostics

_HEADER = struct.Struct("<BI3x")  # These are the tag and the length of what follows.
_HISTORY, _WITH_STYLES = 8, b"\x01"
_PIECE = 256 * 1024


def folder(variables: Mapping[str, str], cwd: str | None) -> str:
    """The folder that zmx chooses in a process with these variables and this working folder."""
    if "ZMX_DIR" in variables:
        return os.path.join(cwd or "/", variables["ZMX_DIR"])
    if "XDG_RUNTIME_DIR" in variables:
        return os.path.join(variables["XDG_RUNTIME_DIR"], "zmx")
    return os.path.join(variables.get("TMPDIR", "/tmp"), f"zmx-{os.getuid()}")


class _Question:
    def __init__(self) -> None:
        self.link, self.answer, self._unread = _socket.socket(_socket.AF_UNIX), b"", bytearray()

    def ask(self, path: str) -> None:
        self.link.setblocking(False)
        self.link.connect(path)
        self.link.sendall(_HEADER.pack(_HISTORY, len(_WITH_STYLES)) + _WITH_STYLES)

    def close(self) -> None:
        """zmx counts it as a client until then. A child that another thread has forked shares the
        connection, so closing alone would not end it."""
        with suppress(OSError):
            self.link.shutdown(_socket.SHUT_RDWR)
        self.link.close()

    def is_over(self) -> bool:
        """Read once. A daemon also sends its session's output to every client, which is dropped."""
        try:
            data = self.link.recv(_PIECE)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        unread = self._unread
        unread += data
        while len(unread) >= _HEADER.size:
            tag, length = _HEADER.unpack_from(unread)
            if len(unread) < (end := _HEADER.size + length):
                break
            if tag == _HISTORY:
                self.answer = bytes(unread[_HEADER.size : end])
                return True
            del unread[:end]
        return not data


def histories(sockets: Sequence[str], timeout: float) -> list[str]:
    """All are asked at once. One that does not answer in time gives "", which no screen is."""
    began, questions, pending, ready = time.monotonic(), [], {}, select.poll()
    with ExitStack() as stack:
        for path in sockets:
            questions.append(question := _Question())
            stack.callback(question.close)
            with suppress(OSError):
                question.ask(path)
                pending[question.link.fileno()] = question
                ready.register(question.link, select.POLLIN)
        while pending and (left := began + timeout - time.monotonic()) > 0:
            for descriptor, _ in ready.poll(left * 1000):
                if pending[descriptor].is_over():
                    ready.unregister(descriptor)
                    pending.pop(descriptor).close()
    diagnostics.debug(
        "zmx history: %d silent in %.1f ms", len(pending), (time.monotonic() - began) * 1000
    )
    return [question.answer.decode(errors="replace") for question in questions]
