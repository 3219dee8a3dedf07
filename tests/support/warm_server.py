"""Imports surrogate once, and forks a process for each call that `warm.py` asks for."""

import atexit
import ctypes
import gc
import importlib
import os
import pickle
import pkgutil
import re
import socket
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from importlib.metadata import entry_points

# Few calls need these, and a larger process takes longer to fork.
HEAVY = ("apprise", "httpx", "markdown_it", "mcp", "rich", "starlette", "textual", "uvicorn")


def preload():
    """The console script's function, with as much of its package imported as is cheap."""
    (script,) = entry_points(group="console_scripts", name="surrogate")
    command = script.load()
    barred = [name for name in HEAVY if name not in sys.modules]
    sys.modules.update(dict.fromkeys(barred))  # None makes an import fail.
    package = sys.modules[script.module.partition(".")[0]]
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            with suppress(ImportError):
                importlib.import_module(module.name)
    for name in barred:
        del sys.modules[name]
    importlib.import_module("surrogate.agents.profiles").all_profiles()
    return command


class Lessons:
    """Each call leaves a note of what it imported and compiled, so that later calls need not."""

    def __init__(self):
        self._note, self._uses = tempfile.TemporaryFile(buffering=0), Counter()  # noqa: SIM115

    def begin_call(self):
        self._modules, self._patterns = set(sys.modules), set(re._cache)

    def end_call(self):
        modules = [name for name in sys.modules if name not in self._modules]
        patterns = [key[1:] for key in re._cache if key not in self._patterns]
        if not any(name in HEAVY for name in modules):
            with suppress(OSError):
                self._note.write(pickle.dumps((modules, patterns)))

    def learn(self):
        self._note.seek(0)
        with suppress(EOFError, pickle.UnpicklingError):  # The call left no note.
            modules, patterns = pickle.loads(self._note.read())
            for name in modules:
                with suppress(ImportError):
                    importlib.import_module(name)
            for pattern in patterns:
                self._uses[pattern] += 1
                if self._uses[pattern] > 1:  # One that came only once may hold a record's id.
                    re.compile(*pattern)
        self._note.seek(0)
        self._note.truncate()


def serve(line, lessons):
    """Answer with each call's process id and then its status. Only a forked process returns."""
    while True:
        size, streams, _, _ = socket.recv_fds(line, 4, 3)
        if not size:
            sys.exit()
        request = line.recv(int.from_bytes(size), socket.MSG_WAITALL)
        if not (pid := os.fork()):
            line.close()
            return streams, request
        for stream in streams:
            os.close(stream)
        line.sendall(pid.to_bytes(4))
        line.sendall(os.waitpid(pid, 0)[1].to_bytes(4))
        lessons.learn()


def become(streams, request, mark):
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, env, cwd = pickle.loads(request)
    os.chdir(cwd)
    # Other processes see only the environment that this one began with, so the world is put there.
    ctypes.memmove(mark, name := os.fsencode(env["TEST_WORLD"]) + b"\0", len(name))
    os.environ.clear()
    os.environ.update(env)


def main():
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    mark = getenv(b"TEST_WORLD")
    command, lessons = preload(), Lessons()
    gc.freeze()  # A collection would make each fork copy all of its memory.
    become(*serve(socket.socket(fileno=int(sys.argv[1])), lessons), mark)
    lessons.begin_call()
    status = 0

    @atexit.register
    def end():
        """Python has waited for the call's threads. Its teardown would copy all of the memory."""
        if isinstance(status, int):
            lessons.end_call()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    try:
        if sys.argv[0] == "-c":
            exec(sys.argv.pop(1), {"__name__": "__main__"})
        else:
            sys.exit(command())
    except BaseException as error:
        status = (error.code or 0) if isinstance(error, SystemExit) else None
        raise


if __name__ == "__main__":
    main()
