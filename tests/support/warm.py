"""Starts `surrogate` from a process that has imported it, since imports are most of a call's cost.

A warm call is still a process of its own, with its own session, pipes, folder and environment.
"""

import os
import pickle
import select
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from support.without_proc import VARIABLES

SERVER = Path(__file__).with_name("warm_server.py")
LOCALE = {"LANG": "C.UTF-8"}
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "DYLD_")
ROOM_FOR_A_WORLD = "-" * 200


class Preloaded(str):
    """Code for `python -c` that may find surrogate imported already."""


class Warm:
    def __init__(self, script, started_cold):
        """`started_cold` is a folder that all workers share, with a file for each verb."""
        self._script, self._started_cold = str(script), started_cold
        self._server, self._busy = None, threading.Lock()

    def run(self, argv, input, env, cwd, timeout):
        """The finished call, or None if it needs a cold start."""
        if not (self._can_stand_in(argv, env) and self._busy.acquire(blocking=False)):
            return None
        try:
            return self._run(argv, input, env, cwd, timeout)
        finally:
            self._busy.release()

    def close(self):
        if self._server:
            self._line.close()
            self._server.kill()
            self._server.communicate()
            self._server = None

    def _can_stand_in(self, argv, env):
        at_start = {name: env[name] for name in env if name.startswith(READ_AT_START)}
        if at_start != LOCALE | VARIABLES or "TEST_WORLD" not in env:
            return False
        if argv[:2] == (sys.executable, "-c"):
            return isinstance(argv[2], Preloaded)
        return (
            argv[0] == "surrogate"
            and shutil.which("surrogate", path=env.get("PATH", "")) == self._script
            and not self._is_first_of_its_verb(argv)
        )

    def _is_first_of_its_verb(self, argv):
        """Only a cold start shows that a verb imports all that it needs."""
        verb = next((word for word in argv[1:] if word != "--json"), "")
        with suppress(FileExistsError):
            (self._started_cold / f"verb-{os.fsencode(verb)[:40].hex()}").touch(exist_ok=False)
            return True
        return False

    def _start(self):
        self._line, theirs = socket.socketpair()
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", SERVER, str(theirs.fileno())],
                env={**LOCALE, **VARIABLES, "HOME": "/nonexistent", "TEST_WORLD": ROOM_FOR_A_WORLD},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                # Python sets its streams up by their kind, and those of a call are pipes.
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            )

    def _run(self, argv, input, env, cwd, timeout):
        if not self._server:
            self._start()
        (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        words = [self._script, *argv[1:]] if argv[0] == "surrogate" else argv[1:]
        request = pickle.dumps(([*map(str, map(os.fsdecode, words))], env, str(cwd)))
        socket.send_fds(self._line, [len(request).to_bytes(4)], [stdin, stdout, stderr])
        self._line.sendall(request)
        for stream in (stdin, stdout, stderr):
            os.close(stream)
        pid = self._number()
        try:
            said = _exchange(input, feed, out, err, timeout)
        except BaseException:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            raise
        finally:
            status = self._number()
        return subprocess.CompletedProcess(argv, os.waitstatus_to_exitcode(status), *said)

    def _number(self):
        answer = b""
        with suppress(ConnectionError):
            answer = self._line.recv(4, socket.MSG_WAITALL)
        assert answer, self._server.stderr.read().decode()
        return int.from_bytes(answer)


def _exchange(input, feed, out, err, timeout):
    """Write the input and read both outputs to their end, as `Popen.communicate` does."""
    said, deadline = {out: bytearray(), err: bytearray()}, time.monotonic() + timeout
    with selectors.DefaultSelector() as pipes:
        pipes.register(feed, selectors.EVENT_WRITE)
        pipes.register(out, selectors.EVENT_READ)
        pipes.register(err, selectors.EVENT_READ)
        try:
            while pipes.get_map():
                if (left := deadline - time.monotonic()) <= 0:
                    raise subprocess.TimeoutExpired("surrogate", timeout, *said.values())
                for key, _ in pipes.select(left):
                    if key.fd == feed:
                        more = input = _feed(feed, input)
                    else:
                        said[key.fd] += (more := os.read(key.fd, 65536))
                    if not more:
                        os.close(pipes.unregister(key.fd).fd)
        finally:
            for pipe in pipes.get_map():
                os.close(pipe)
    return map(bytes, said.values())


def _feed(pipe, input):
    """What is left to write."""
    with suppress(BrokenPipeError):
        return input[os.write(pipe, input[: select.PIPE_BUF]) :]
    return b""
