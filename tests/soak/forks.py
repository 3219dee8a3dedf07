"""Starting senders through fork servers, one for each call that is under way."""

import contextlib
import json
import subprocess
import sys
import threading
from collections import deque

import psutil

from soak.programs import HERE
from soak.targets import is_alive

TIMEOUT = 240  # longer than any wait of surrogate's own


def starting(module):
    start = f"import sys; sys.path.append({str(HERE.parent)!r}); import soak.{module} as it"
    return [sys.executable, "-c", f"{start}; it.main()"]


class Forks:
    def __init__(self, world, last_look, as_client=False):
        """`as_client` makes each server a Python program that types through `Client` itself."""
        self.world, self._idle = world, deque()
        self._argv = starting("fork_server") + ["--client"] * as_client
        self._argv += [] if last_look else ["--no-last-look"]

    def start(self, arguments, env, file_limit):
        try:
            server = self._idle.pop()
        except IndexError:
            server = self.world.spawn(*self._argv, stdin=subprocess.PIPE, start_new_session=True)
        request = {"arguments": arguments, "env": env, "file_limit": file_limit}
        print(json.dumps(request), file=server.stdin, flush=True)
        return Sender(server, self._idle.append)

    def call(self, *words):
        """Run surrogate to its end, and give its JSON."""
        return self.start(["--json", *words], {}, None).result()

    def close(self):
        while self._idle:
            self._idle.pop().communicate()


class Sender:
    def __init__(self, server, release):
        self._server, self._release, self._process = server, release, None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(int(server.stdout.readline()))
        self._is_the_server = bool(self._process) and self._process.pid == server.pid
        self._has_ended, self._was_killed, self._lock = False, False, threading.Lock()

    def is_running(self):
        return bool(self._process) and not self._has_ended and is_alive(self._process)

    def kill(self):
        """A server that has gone on to its next call is spared."""
        with self._lock, contextlib.suppress(psutil.NoSuchProcess):
            if self._process and not self._has_ended:
                self._was_killed = True
                self._process.kill()

    def result(self):
        """Its JSON, or None if it was killed before it had printed that."""
        _, out, _ = self.ending(TIMEOUT)
        return json.loads(out) if out.endswith("\n") else None

    def ending(self, patience):
        """Its exit status, stdout and stderr. It is killed if it takes longer than this."""
        timer = threading.Timer(patience, self.kill)
        timer.start()
        try:
            ending = self._server.stdout.readline()
        finally:
            timer.cancel()
        with self._lock:
            self._has_ended = True
        if self._is_the_server and (self._was_killed or not ending):
            self._server.communicate()
        else:
            self._release(self._server)
        return json.loads(ending) if ending.endswith("\n") else (self._server.returncode, "", "")
