"""The caller's side of a journal's writer: preparing its start, and sending it requests."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surrogate.journal import files
from surrogate.system import paths, programs

STALL_TIMEOUT = 5.0  # A writer that shows no progress for this long is given up on.
LONGEST_WAIT = 15.0
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.0005, 0.02


@contextmanager
def prepared(folder: str, keeps: str, pid: int, device: str, line: str) -> Iterator[list[str]]:
    """Prepare the files for a writer, and yield the command that a host is to start.

    Readers wait for that writer from here on, unless the block fails. `line` is the text before the
    session's cursor, which the writer needs to know where rows wrap.
    """
    with suppress(FileExistsError):
        os.mkfifo(os.path.join(folder, files.REQUESTS), 0o600)
    if not files.size_of(folder, files.HEAD):  # On a full disk this fails, and the caller says so.
        paths.replace_file(Path(folder, files.HEAD), files.Head().encoded().ljust(files.HEAD_BYTES))
    starting = Path(folder, files.STARTING)
    paths.replace_file(starting, line.encode(errors="replace"))
    arguments = folder, keeps, str(pid), device
    try:
        yield programs.own_module("surrogate.journal.writer", *arguments, stdlib_only=True)
    except BaseException:
        starting.unlink(missing_ok=True)
        raise


def ask(folder: str, request: bytes = files.CATCH_UP, longest: float = LONGEST_WAIT) -> bool:
    """Send a request, and wait until the writer has taken in all that was printed, or has gone.

    False if it stood still for too long.
    """
    began = moved = time.monotonic()
    asked, seen = 0, b""
    while (waited := time.monotonic() - began) < longest:
        if time.monotonic() - moved >= STALL_TIMEOUT:
            break
        if (latest := files.head_version(folder)) != seen:
            seen, moved = latest, time.monotonic()
        if not files.writer_is_starting(folder):
            now = time.monotonic_ns()
            if not files.send_request(folder, b"" if asked else request):
                return True
            asked = asked or now
            # A writer that is to stop has not answered before it has gone.
            if request != files.STOP and files.read_head(folder).caught_up >= asked:
                return True
        time.sleep(min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, waited / 20)))
    return False
