"""Output that has been taken from the host, and is yet to be drawn.

tmux and zmx keep in memory whatever their reader has not taken. So the writer takes everything at
once, and if it cannot keep up, it drops output and says so.
"""

import time
from collections import deque

from surrogate.journal import limits

LONGEST = 16 * limits.MIB
# A disk that stalls brings a burst, which is soon worked off. So for this many seconds, output
# beyond the limit is left with the host.
TIMEOUT = 3.0


class Backlog:
    def __init__(self) -> None:
        self.size = 0
        self.passed = 0  # So many bytes have left it, whether they were taken or dropped.
        self._pieces: deque[bytes] = deque()
        self._behind_since: float | None = None

    def can_wait(self) -> bool:
        """Whether it is full, but has been so only for a moment."""
        if self.size < LONGEST // 4:
            self._behind_since = None
        if self.size < LONGEST:
            return False
        self._behind_since = self._behind_since or time.monotonic()
        return time.monotonic() - self._behind_since < TIMEOUT

    def drop_older_half(self) -> int:
        """It gives the number of lines that went."""
        lines = 0
        while self.size > LONGEST // 2:
            lines += self.take(LONGEST).count(b"\n")
        return lines

    def add(self, data: bytes) -> None:
        self._pieces.append(data)
        self.size += len(data)

    def take(self, most: int) -> bytes:
        piece = self._pieces.popleft()
        if len(piece) > most:
            self._pieces.appendleft(piece[most:])
            piece = piece[:most]
        self.size, self.passed = self.size - len(piece), self.passed + len(piece)
        return piece
