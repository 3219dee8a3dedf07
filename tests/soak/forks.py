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


class Forks:
    def __init__(self, world, last_look):
        self.world, self._idle = world, deque()
        start = f"import sys; sys.path.append({str(HERE.parent)!r}); import soak.fork_server as s"
        self._argv = [sys.executable, "-c", f"{start}; s.main()"]
        self._argv += [] if last_look else ["--no-last-look"]

    def start(self, arguments, env, file_limit):
        try:
            server = self._idle.pop()
        except IndexError:
            server = self.world.spawn(*self._argv, stdin=subprocess.PIPE, start_new_session=True)
        request = {"arguments": arguments, "env": env, "file_limit": file_limit}
        print(json.dumps(request), file=server.stdin, flush=True)
        return Sender(server, self._idle.append)

    def close(self):
        while self._idle:
            self._idle.pop().communicate()


class Sender:
    def __init__(self, server, release):
        self._server, self._release, self._process = server, release, None
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(int(server.stdout.readline()))

    def is_running(self):
        return bool(self._process) and is_alive(self._process)

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._process:
                self._process.kill()

    def ending(self, patience):
        """Its exit status, stdout and stderr. It is killed if it takes longer than this."""
        timer = threading.Timer(patience, self.kill)
        timer.start()
        try:
            ending = json.loads(self._server.stdout.readline())
        finally:
            timer.cancel()
        self._release(self._server)
        return ending
