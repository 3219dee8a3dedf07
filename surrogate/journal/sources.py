"""Where a writer gets a session's bytes. Each host hands it an open connection as stdin."""

import os
import time
from contextlib import suppress

PIECE = 256 * 1024
# A message from a zmx daemon begins with its tag, its length in four bytes, and three of padding.
_ZMX_HEADER, _ZMX_OUTPUT = 8, 1
# A socket that holds so many bytes or messages may take no more. macOS has room for 8 KiB.
# Linux calls it full at 52 KiB, and counts a message as up to twice its size and 1 KiB more.
_FULL_BYTES, _FULL_MESSAGES = 6 * 1024, 32
REFILLS_WITHIN = 0.25  # A daemon sends what it has held back this soon after it gets room.


class Pipe:
    """tmux's `pipe-pane`, which passes the bytes on as they are."""

    descriptor = 0
    can_be_replaced = True  # A pane has one pipe, and a person may start their own.

    def __init__(self) -> None:
        self.has_ended = False
        os.set_blocking(self.descriptor, False)

    def read(self) -> bytes | None:
        """None if nothing waits."""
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
    """A zmx daemon sends the output to every client, also to one that asks for nothing.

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
        """At its end a daemon writes once more without waiting, and drops what does not fit."""
        return bool(self._unread) or self._was_full

    def reconnect(self) -> bool:
        """`zmx detach` closes the connection of every client."""
        import socket

        with socket.socket(socket.AF_UNIX) as link:
            link.setblocking(False)
            if link.connect_ex(self._path) or not self._is_same_socket():
                return False
            os.dup2(link.fileno(), self.descriptor)
        self.has_ended, self._unread, self._was_full = False, b"", False
        return True

    def _is_same_socket(self) -> bool:
        """A restart can take the name while the old session's process is still a zombie."""
        try:
            return os.stat(self._path).st_mtime_ns == self._made
        except OSError:
            return False
