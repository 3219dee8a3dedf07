"""When things go wrong. Faults fall due in turn, and each goes with the next call that it fits."""

import contextlib
import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from soak.aim import Aim
from soak.dialogs import MODAL_PROGRAM
from soak.messages import APPROVE, Message
from soak.strikes import Strikes

AT_APPROVAL = "replaced in DCG"
KINDS = ("kill sender", "kill bridge", "kill target", "hang daemon", "resize", "full disk")
KINDS += ("copy mode", "damaged session", "damaged aliases", "dialog", "dialog in DCG", AT_APPROVAL)
AT_INTERLOCK = ("kill claimant", "kill hook")
KINDS += AT_INTERLOCK


class Faults:
    def __init__(self, world, targets, disk, seed, every, kinds):
        self.world, self.targets, self.disk = world, targets, disk
        self.seed, self.every = seed, every
        self.done = []  # (when it ended, kind, the call's tag)
        self._strikes = Strikes(world, targets, disk)
        self._kinds = itertools.cycle(random.Random(seed).sample(kinds, len(kinds)))
        self._due = [kind for kind in AT_INTERLOCK if kind in kinds]  # Few calls fit these.
        self._lock, self._finished = threading.Lock(), False
        self._pool, self._jobs = ThreadPoolExecutor(32), []

    def accompany(self, call, spawn):
        """Start the call, with a fault if one is due and fits. One that misses falls due again."""
        if not (kind := self._claim(call)):
            return spawn()
        aim = Aim(self.world, self.disk, call, self.seed)
        if kind.endswith("in DCG"):
            aim.hold.touch()
        aim.sender = spawn()
        self._jobs.append(self._pool.submit(self._strike, kind, aim))
        return aim.sender

    def awaits_approval(self):
        return AT_APPROVAL in self._due

    def finish(self):
        self._finished = True
        self._pool.shutdown()
        for job in self._jobs:
            job.result()

    def counts(self):
        return Counter(kind for _, kind, _ in self.done)

    def _claim(self, call):
        with self._lock:
            if isinstance(call, Message) and call.number % self.every == 0:
                self._due.append(next(self._kinds))
            kind = next((kind for kind in self._due if self._fits(kind, call)), None)
            if self._finished or not kind:
                return None
            self._due.remove(kind)
            return kind

    def _fits(self, kind, call):
        if not isinstance(call, Message):
            return kind == AT_APPROVAL and bool(call.answers) and call.answers[1] == APPROVE
        role = self.targets.live[call.name].role
        return {
            "kill sender": call.way != "mcp",  # One server takes all, so that its growth shows.
            "kill hook": role.needs_interlock,
            "kill claimant": role.needs_interlock and call.way != "mcp",
            "kill bridge": role.host == "zmx" and call.route == "bridge",
            # While the others start, nothing tells them from a program that reads lines.
            "kill target": role.program in ("claude", MODAL_PROGRAM, "recorder") and not role.relay,
            "hang daemon": role.host == "zmx",
            "copy mode": role.host == "tmux" and role.is_agent,
            "dialog": role.is_agent,
            "dialog in DCG": role.is_agent,
        }.get(kind, kind != AT_APPROVAL)

    def _strike(self, kind, aim):
        hit = False
        with contextlib.suppress(psutil.NoSuchProcess):
            hit = getattr(self._strikes, kind.lower().replace(" ", "_"))(aim)
        with self._lock:
            if hit:
                self.done.append((time.time(), kind, aim.call.tag))
            else:
                self._due.append(kind)
