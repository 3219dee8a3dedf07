"""What a caller prepares before a host starts a writer.

Whether a journal's writer lives, and asking it for something.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surrogate.journal import files
from surrogate.system import paths

START_TIMEOUT = 10.0  # A writer that has not started after this many seconds never will.
TIMEOUT = 5.0  # A writer that shows no progress for this long is given up on.
LONGEST_WAIT = 15.0
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.0005, 0.02


_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from surrogate.journal.writer import main; main(*sys.argv[2:])"
)


def is_alive(folder: str) -> bool:
    return _is_starting(folder) or _send(folder, b"")


def version(folder: str) -> bytes:
    """A cheap reading that changes with the journal. It holds the head's checksum."""
    return files.read(folder, files.HEAD, len(files.HEADER) + 8)


def ask(folder: str, request: bytes = files.CATCH_UP, longest: float = LONGEST_WAIT) -> bool:
    """Wait until the writer has taken in all that was printed before this call, or has gone.

    False if it stood still for too long.
    """
    began = moved = time.monotonic()
    asked, seen = 0, b""
    while (waited := time.monotonic() - began) < longest and began + waited - moved < TIMEOUT:
        if (latest := version(folder)) != seen:
            seen, moved = latest, time.monotonic()
        if not _is_starting(folder):
            now = time.monotonic_ns()
            if not _send(folder, b"" if asked else request):
                return True
            asked = asked or now
            # A writer that is to stop has not answered before it has gone.
            if request != files.STOP and files.read_head(folder).caught_up >= asked:
                return True
        time.sleep(min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, waited / 20)))
    return False


def _is_starting(folder: str) -> bool:
    with suppress(OSError):
        age = time.time() - os.stat(os.path.join(folder, files.STARTING)).st_mtime
        return abs(age) < START_TIMEOUT
    return False


def _send(folder: str, request: bytes) -> bool:
    """A FIFO that nobody reads cannot be opened for writing."""
    try:
        fifo = os.open(os.path.join(folder, files.REQUESTS), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(fifo, request)
    os.close(fifo)
    return True


@contextmanager
def prepared(folder: str, keeps: str, pid: int, device: str, line: str) -> Iterator[list[str]]:
    """The writer's command. From now on readers wait for that writer, unless the block fails.

    `line` stands before the session's cursor. The writer needs it to know where rows wrap.
    """
    with suppress(FileExistsError):
        os.mkfifo(os.path.join(folder, files.REQUESTS), 0o600)
    if not files.size_of(folder, files.HEAD):  # On a full disk this fails, and the caller says so.
        paths.replace_file(Path(folder, files.HEAD), files.Head().encoded().ljust(files.HEAD_BYTES))
    starting = Path(folder, files.STARTING)
    paths.replace_file(starting, line.encode(errors="replace"))
    package = str(Path(__file__).parents[2])
    try:
        yield [sys.executable, "-ISc", _PROGRAM, package, folder, keeps, str(pid), device]
    except BaseException:
        starting.unlink(missing_ok=True)
        raise
