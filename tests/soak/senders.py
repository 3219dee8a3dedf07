"""Real surrogate processes, several at a time."""

import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from soak.forks import TIMEOUT
from soak.janitor import Janitor

SENDERS = 8


class Senders:
    def __init__(self, world, targets, disk, faults, forks, standing):
        """`forks` has those for the command line and for `Client`."""
        self.disk, self.faults, self.forks, self.standing = disk, faults, forks, standing
        self.janitor = Janitor(world, targets, faults, self.run)
        # A shell's messages take turns, so that each meets the program that was started for it.
        self._turns = {n: threading.Lock() for n, t in targets.live.items() if t.role.is_shell}

    def send_all(self, messages, seconds):
        """Send until all are out or time is up, and give back those that were tried."""
        deadline, stop = time.monotonic() + seconds, threading.Event()

        def work(message):
            if stop.is_set() or time.monotonic() > deadline:
                return None
            with self._turns.get(message.name, contextlib.nullcontext()):
                self.janitor.before(message)
                self.janitor.after(self.run(message))
            self.standing.note_size_after(message)
            return message

        with ThreadPoolExecutor(SENDERS) as pool:
            try:
                return [message for message in pool.map(work, messages) if message]
            finally:
                stop.set()

    def run(self, call):
        env = {"SURROGATE_ZMX_ROUTE": call.route, "SURROGATE_WORK_ID": call.tag}

        def spawn():
            call.started = time.time()
            if call.way == "mcp":
                return self.standing.start(call, env)
            return self.forks[call.way].start(
                ["--json", *call.arguments], env, self.disk.file_limit
            )

        call.exit, out, call.stderr = self.faults.accompany(call, spawn).ending(TIMEOUT)
        call.ended = time.time()
        with contextlib.suppress(ValueError):
            call.result = json.loads(out)
        return call
