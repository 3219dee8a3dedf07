"""Makes a sender note what came before each Enter that it writes to zmx.

zmx gives a program no way to learn what it shows, so there the evidence comes from the sender:
what its last look returned, and what else it did between that and the write.
"""

import contextlib
import fcntl
import os
import re
import threading
import time

import orjson

from surrogate.hosts.zmx import host as zmx
from surrogate.system import programs

TRACE = "enters.jsonl"
# The hint is a dialog's last row, so a look that caught half a frame does not count as showing it.
_WHOLE_DIALOG = re.compile(r"touch ([\w-]+).*(?:tab to amend|to stash)", re.DOTALL)


class Tracer(threading.local):
    """In the MCP server each call has a thread."""

    def __init__(self):
        self.look, self.since = None, set()

    def noting(self, function):
        """For calls that can wait, which must all come before the last look."""

        def noted(*arguments):
            if self.look:
                self.since.add(function.__name__)
            return function(*arguments)

        return noted

    def looking(self, history):
        def traced(session):
            text, size = history(session)
            shown, by = _WHOLE_DIALOG.search(text), session.settings.work_id
            self.look = {"session": session.handle, "showed": shown and shown[1], "by": by}
            self.since = set()
            return text, size

        return traced

    def running(self, run):
        def traced(argv, **options):
            if argv[0] == "tmux" and "-L" not in argv and "-S" not in argv:
                self.look = None  # It was that of an earlier call, since this one is for tmux.
            if self.look and b"\r" in (options.get("input") or b""):
                self._note_enter()
            done = run(argv, **options)
            if self.look:
                self.since.add(" ".join((os.path.basename(argv[0]), *argv[1:2])))
            return done

        return traced

    def _note_enter(self):
        row = {**self.look, "since": sorted(self.since), "began": time.time()}
        path = os.path.join(os.environ["TEST_WORLD"], TRACE)
        with contextlib.suppress(OSError), open(path, "ab") as file:  # a lost note excuses nothing
            file.write(orjson.dumps(row) + b"\n")


def install():
    tracer = Tracer()
    programs.run, zmx._history = tracer.running(programs.run), tracer.looking(zmx._history)
    time.sleep, fcntl.flock = tracer.noting(time.sleep), tracer.noting(fcntl.flock)
