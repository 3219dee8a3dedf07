"""The records that are logged from now on, read forward and one at a time."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from surrogate.audit import log
from surrogate.model.settings import Settings
from surrogate.system.json_io import Record, parsed


class Tail:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._file = settings, self._opened(settings)
        if self._file:
            self._file.seek(0, os.SEEK_END)

    def records(self) -> Iterator[Record]:
        """Those that have come since the last call."""
        while file := self._file or self._opened(self._settings):
            self._file = file
            # This is asked first. Once a file has been rotated, nothing more is written to it.
            is_rotated = not log.is_current(self._settings, file)
            while (line := file.readline()).endswith(b"\n"):
                yield from filter(None, [parsed(line)])
            if not is_rotated:
                file.seek(-len(line), os.SEEK_CUR)
                return
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    @staticmethod
    def _opened(settings: Settings) -> BinaryIO | None:
        with suppress(FileNotFoundError):
            return settings.audit_file.open("rb") if settings.audit_file.is_file() else None
        return None
