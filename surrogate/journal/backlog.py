"""Output that has been taken from the host, and is yet to be drawn.

tmux and zmx keep in memory whatever their reader has not taken. So the writer takes everything at
once, and if it cannot keep up, it drops output and says so.
"""

from collections import deque

from surrogate.journal import limits

LONGEST = 16 * limits.MIB


class Backlog:
    def __init__(self) -> None:
        self.size = 0
        self.passed = 0  # So many bytes have left it, whether they were taken or dropped.
        self._pieces: deque[bytes] = deque()

    def add(self, data: bytes) -> int | None:
        """If that makes it too long, the older half goes, and this gives its number of lines."""
        self._pieces.append(data)
        self.size += len(data)
        if self.size <= LONGEST:
            return None
        lines = 0
        while self.size > LONGEST // 2:
            lines += self.take(LONGEST).count(b"\n")
        return lines

    def take(self, most: int) -> bytes:
        piece = self._pieces.popleft()
        if len(piece) > most:
            self._pieces.appendleft(piece[most:])
            piece = piece[:most]
        self.size, self.passed = self.size - len(piece), self.passed + len(piece)
        return piece
