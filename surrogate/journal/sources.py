"""Where a writer gets a session's bytes. Each host hands it an open connection as stdin."""

import os
from contextlib import suppress

PIECE = 256 * 1024
# A message from a zmx daemon begins with its tag, its length in four bytes, and three of padding.
_ZMX_HEADER, _ZMX_OUTPUT = 8, 1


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

    def read(self) -> bytes | None:
        if (data := super().read()) is None:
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
        return b"".join(output)

    def reconnect(self) -> bool:
        """`zmx detach` closes the connection of every client."""
        import socket

        with socket.socket(socket.AF_UNIX) as link:
            link.setblocking(False)
            if link.connect_ex(self._path) or not self._is_same_socket():
                return False
            os.dup2(link.fileno(), self.descriptor)
        self.has_ended, self._unread = False, b""
        return True

    def _is_same_socket(self) -> bool:
        """A restart can take the name while the old session's process is still a zombie."""
        try:
            return os.stat(self._path).st_mtime_ns == self._made
        except OSError:
            return False
