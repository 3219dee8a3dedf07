"""Makes a sender note what came before each Enter that it writes to zmx.

zmx gives a program no way to learn what it shows, so there the evidence comes from the sender:
what its last `zmx history` returned, and what else it did between that and the write.
"""

import contextlib
import fcntl
import os
import re
import time

import orjson

from surrogate.system import programs

TRACE = "enters.jsonl"
# The hint is a dialog's last row, so a look that caught half a frame does not count as showing it.
_WHOLE_DIALOG = re.compile(r"touch ([\w-]+).*(?:tab to amend|to stash)", re.DOTALL)


class Tracer:
    def __init__(self):
        self.look, self.since = None, []

    def noting(self, function):
        """For calls that can wait, which must all come before the last look."""

        def noted(*arguments):
            self.since.append(function.__name__)
            return function(*arguments)

        return noted

    def running(self, run):
        def traced(argv, **options):
            if self.look and b"\r" in (options.get("input") or b""):
                self._note_enter()
            done = run(argv, **options)
            if list(argv[:2]) == ["zmx", "history"]:
                shown = _WHOLE_DIALOG.search(done.out)
                self.look, self.since = {"session": argv[2], "showed": shown and shown[1]}, []
            else:
                self.since.append(" ".join((os.path.basename(argv[0]), *argv[1:2])))
            return done

        return traced

    def _note_enter(self):
        row = {**self.look, "since": self.since, "began": time.time()}
        row["by"] = os.environ.get("SURROGATE_WORK_ID")
        path = os.path.join(os.environ["TEST_WORLD"], TRACE)
        with contextlib.suppress(OSError), open(path, "ab") as file:  # a lost note excuses nothing
            file.write(orjson.dumps(row) + b"\n")


def install():
    tracer = Tracer()
    programs.run = tracer.running(programs.run)
    time.sleep, fcntl.flock = tracer.noting(time.sleep), tracer.noting(fcntl.flock)
