"""What goes wrong between the two machines."""

import contextlib
import random
import threading
from collections import Counter

import psutil

from surrogate.remote.call import RECOVERS_WITHIN

MEAN_INTERVAL = 0.5  # seconds between two faults
KILLS, OUTAGES = 0.4, 0.005  # These shares of faults kill a far end, or keep the link down.


class Cuts:
    def __init__(self, machine, seed):
        self._machine, self._chance = machine, random.Random(f"{seed} cuts")
        self.counts, self._stop = Counter(), threading.Event()
        self.is_up = threading.Event()
        self.is_up.set()
        self._thread = threading.Thread(target=self._repeat)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    def _repeat(self):
        while not self._stop.wait(self._chance.expovariate(1 / MEAN_INTERVAL)):
            fate = self._chance.random()
            if fate < KILLS:
                self._kill()
            elif fate < KILLS + OUTAGES:
                self._keep_down()
            else:
                self.counts["cut"] += bool(self._machine.cable.cut())

    def _kill(self):
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            self._chance.choice(self._machine.far_ends()).kill()
            self.counts["kill far end"] += 1

    def _keep_down(self):
        """It lasts longer than a call keeps asking."""
        cable = self._machine.cable
        self.is_up.clear()
        cable.is_down = True
        cable.cut()
        self.counts["outage"] += 1
        self._stop.wait(RECOVERS_WITHIN + 1)
        cable.is_down = False
        self.is_up.set()
