"""What a caller prepares before a host starts a writer."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surrogate.journal import files
from surrogate.system import paths

_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from surrogate.journal.writer import main; main(*sys.argv[2:])"
)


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
