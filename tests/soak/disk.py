"""The disk that holds the log and surrogate's state, and a way to fill it."""

import contextlib
import errno
import os
import shutil
import threading
import time

from support.world import json_lines

ROOM, ROOM_PER_MESSAGE = 8 << 20, 12 << 10


class Disk:
    def __init__(self, world, messages):
        self.world, self.folder = world, world.path / "disk"
        self.folder.mkdir()
        size = f"size={ROOM + ROOM_PER_MESSAGE * messages}"
        self.mounted = False
        if os.geteuid() == 0 and shutil.which("mount"):
            mount = world.call("mount", "-t", "tmpfs", "-o", size, "soak", str(self.folder))
            self.mounted = mount.code == 0
        self.method = "a full tmpfs" if self.mounted else "RLIMIT_FSIZE on the senders"
        self.file_limit = None  # for senders, in bytes
        self.state = self.folder / "surrogate"
        self.times_full = []  # (start, end)
        self._busy = threading.Lock()
        world.log = self.folder / "audit.jsonl"
        world.env.update(SURROGATE_AUDIT_FILE=str(world.log), XDG_STATE_HOME=str(self.folder))

    def log_size(self):
        with contextlib.suppress(FileNotFoundError):
            return self.world.log.stat().st_size
        return 0

    def records(self):
        files = [*sorted(self.folder.glob("audit.jsonl.*")), self.world.log]
        return [record for file in files for record in json_lines(file)]

    @contextlib.contextmanager
    def full(self):
        filler = self.folder / "filler"
        with self._busy:
            start = time.time()
            try:
                if self.mounted:
                    _fill(filler)
                else:
                    self.file_limit = (self.log_size() // 512 + 1) * 512
                yield
            finally:
                self.file_limit = None
                filler.unlink(missing_ok=True)
                self.times_full.append((start, time.time()))

    def close(self):
        if self.mounted:
            self.world.call("umount", "--lazy", str(self.folder))


def _fill(path):
    with open(path, "wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
