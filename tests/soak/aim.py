"""Following one call of surrogate, so that a fault can strike at a chosen point in it."""

import contextlib
import json
import random
import time

import psutil

GLANCE = 0.01
LONGEST_DELAY = 0.4  # about as long as a delivery takes on a loaded machine


class Aim:
    """Made before the call starts."""

    def __init__(self, world, disk, call, seed):
        self.world, self.call, self.sender = world, call, None
        self.chance = random.Random(f"{seed} {call.tag}")
        self.hold = (
            world.path / f"{call.tag}.hold"
        )  # DCG gives this call no verdict while it exists
        self._offset, self._older = disk.log_size(), set(psutil.pids())

    def delay(self, longest=LONGEST_DELAY):
        time.sleep(longest * self.chance.random() ** 2)

    def attempt(self):
        """The call's attempt once it is on record, or None if it makes none."""
        record = self.finds(self._first_record)
        return record if record and record["decision"] == "attempt" else None

    def is_midway(self):
        """Wait for a random moment of the delivery. False if there is no delivery."""
        if attempt := self.attempt():
            self.delay()
        return bool(attempt)

    def is_in_dcg(self):
        return self.finds(self.hold.with_suffix(".hold.reached").exists)

    def bridge(self):
        return self.finds(self._new_bridge)

    def finds(self, find):
        """What `find` gives first while the call runs, or None."""
        while self.sender.is_running():
            if found := find():
                return found
            time.sleep(GLANCE)
        return None

    def _first_record(self):
        mark = f'"work_id":"{self.call.tag}"'.encode()
        with contextlib.suppress(FileNotFoundError, ValueError), open(self.world.log, "rb") as log:
            log.seek(self._offset)
            for line in log:
                if mark in line:
                    return json.loads(line)
                self._offset += len(line) if line.endswith(b"\n") else 0
        return None

    def _new_bridge(self):
        for pid in set(psutil.pids()) - self._older:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                is_bridge = process.cmdline()[-3:] == ["attach", self.call.name, "true"]
                if is_bridge and process.environ().get("TEST_WORLD") == str(self.world.path):
                    return process
        return None
