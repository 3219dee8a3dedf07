"""The journals that are yet to be redacted, which happens once their session has gone.

Each has an empty file that is named for its session's process and key. Every call looks at these,
so this module imports little, and reads no journal while its session lives.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import locks, paths, processes


def add(session: Session) -> None:
    """Note that the session's journal is to be redacted. Call this before a writer starts.

    A journal that an earlier release began is left out. One that was redacted too early, by a call
    that could not see its process, is due once more.
    """
    from surrogate.journal import files

    folder, journal = _folder(session.settings), session.journal_folder
    if files.put_drafts_in_place(journal) or not files.size_of(journal, files.ABOUT):
        paths.make_folder(folder)
        (folder / f"{_process(session.pid)}@{session.key}").touch(0o600)
        Path(journal, files.REDACTED).unlink(missing_ok=True)


def redact_ended(settings: Settings) -> None:
    """Redact the journal of each session that has gone.

    A failure is left for the next call. Until then, `log` masks what it reads.
    """
    folder = _folder(settings)
    with suppress(OSError):
        for name in os.listdir(folder):
            from surrogate.store import session_state

            process, _, key = name.partition("@")
            pid = session_state.pid_in(key)
            if key and not (processes.get(pid) and _process(pid) == process):
                from surrogate.journal import redaction

                redaction.begin(settings, str(settings.journals_dir / key), str(folder / name))


@contextmanager
def kept_exact(sessions: Iterable[Session]) -> Iterator[None]:
    """Keep these sessions' journals from being redacted, so that a wait gets the exact output."""
    from surrogate.journal import files

    with ExitStack() as heads:
        for session in sessions:
            with suppress(OSError):
                head = heads.enter_context(open(f"{session.journal_folder}/{files.HEAD}", "rb"))
                locks.acquire(head.fileno(), shared=True)
        yield


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "unredacted"


def _process(pid: int) -> str:
    return processes.identity(pid).replace("/", "+")
