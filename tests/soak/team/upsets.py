"""What holds messages up or goes wrong."""

import contextlib
import random
import signal
import threading
import time
from collections import Counter

import psutil

from soak.dialogs import AGENTS, MODAL_PROGRAM

GLANCE = 0.005


class Upsets:
    def __init__(self, world, agents, call, clear_way, seed):
        self.world, self.agents, self._call = world, agents, call
        self._clear_way = clear_way
        self.counts, self._seed = Counter(), seed
        self._stop = threading.Event()
        jobs = [(self._hold_up, name) for name in agents] + [(self._kill_couriers, "couriers")]
        self._threads = [threading.Thread(target=self._repeat, args=job) for job in jobs]
        self._failures = []
        for thread in self._threads:
            thread.start()

    def finish(self):
        self._stop.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures, self._failures

    def _repeat(self, job, name):
        chance = random.Random(f"{self._seed} {name}")
        try:
            while not self._stop.is_set():
                with contextlib.suppress(psutil.NoSuchProcess):
                    job(name, chance)
        except Exception as failure:
            self._failures.append(failure)

    def _hold_up(self, name, chance):
        program = psutil.Process(self._call("explain", name)["evidence"]["foreground_pid"])
        program.send_signal(signal.SIGUSR1)
        self._stop.wait(chance.uniform(0.5, 3))
        waiting, fate = self._call("queue", name)["messages"], chance.random()
        if waiting and fate < 0.25:
            cancelled = self._call("queue", "--cancel", chance.choice(waiting)["id"])
            self.counts["cancel"] += cancelled["ok"]
        elif waiting and fate < 0.4:
            program.kill()
            # Surrogate cannot resume the conversation of an agent with the generic profile.
            fresh = ["--fresh"] if AGENTS[name][1] == MODAL_PROGRAM else []
            assert (restarted := self._call("restart", "--force", *fresh, name))["ok"], restarted
            self.counts["restart"] += 1
        for _ in range(3):
            self._clear_way(name)
            self._stop.wait(chance.uniform(0.3, 1.5))

    def _kill_couriers(self, _, chance):
        """Half of the kills wait for a courier to take a message, and strike in its delivery."""
        self._stop.wait(chance.uniform(0.5, 2))
        aimed, taken = chance.random() < 0.5, None
        while aimed and not taken and not self._stop.wait(GLANCE):
            with contextlib.suppress(FileNotFoundError):
                taken = next(self.world.state.glob("queue/*/*.taken"), None)
        time.sleep(0.1 * chance.random() ** 2)
        couriers = self.world.couriers()
        if its := [c for c in couriers if not taken or str(taken.parent) in c.cmdline()]:
            chance.choice(its).kill()
            self.counts["kill courier in a delivery" if taken else "kill courier"] += 1
