"""Finds zmx's sockets, and asks its daemons for their screens there, which saves a process.

The question is that of `zmx history --vt`. Its framing is private to zmx, so it goes only to the
releases in `KNOWN_RELEASES`. For every other, that command is run.
"""

import os
import select
import socket
import struct
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from surrogate.system import diagnostics

# The first and the last. A release joins these once it has passed the tests of the hosts.
KNOWN_RELEASES = (0, 5, 0), (0, 7, 0)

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


def is_known(version: tuple[int, ...]) -> bool:
    """Whether `histories` can ask the daemons of this zmx."""
    first, last = KNOWN_RELEASES
    return first <= version <= last


def histories(sockets: Sequence[str], timeout: float) -> list[str]:
    """Ask all these daemons at once. One that does not answer in time gives ""."""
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


class _Question:
    def __init__(self) -> None:
        self.link, self.answer, self._unread = socket.socket(socket.AF_UNIX), b"", bytearray()

    def ask(self, path: str) -> None:
        self.link.setblocking(False)
        self.link.connect(path)
        self.link.sendall(_HEADER.pack(_HISTORY, len(_WITH_STYLES)) + _WITH_STYLES)

    def close(self) -> None:
        """End the connection, which zmx counts as a client, even if the program has forked."""
        with suppress(OSError):
            self.link.shutdown(socket.SHUT_RDWR)
        self.link.close()

    def is_over(self) -> bool:
        """Read once, and tell whether that was all. Output of the session is dropped."""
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
