"""`surrogate far-end`, which ssh runs for a call from another machine. It speaks on stdio."""

import os
import select
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from surrogate.api import far_end
from surrogate.model import wire
from surrogate.model.errors import BadInput, Cancelled


class _Line:
    def __init__(self) -> None:
        self._writing, self._is_broken = threading.Lock(), False

    def say(self, answer: Mapping[str, object]) -> None:
        """A lost caller must not stop a delivery halfway, so this never fails."""
        unsent = memoryview(b"\n" + wire.MARKER + wire.line(answer))
        with self._writing:
            try:
                while unsent:
                    unsent = unsent[os.write(1, unsent) :]
            except OSError:
                self._is_broken = True

    def check(self) -> None:
        """With no terminal, sshd signals nobody. Stdin just ends when the caller goes away."""
        if self._is_broken or select.select([0], [], [], 0)[0]:
            raise Cancelled

    def beat(self) -> None:
        while True:
            time.sleep(wire.BEAT_GAP)
            self.say({"beat": True})


def main(agent_of: str | None = None) -> NoReturn:
    line, program = _Line(), os.path.abspath(sys.argv[0])
    with suppress(OSError):
        os.chdir(os.path.expanduser("~"))
    line.say({"hello": far_end.hello(program, restricted=agent_of is not None)})
    threading.Thread(target=line.beat, daemon=True).start()
    request = sys.stdin.buffer.readline(wire.LONGEST_REQUEST + 1)
    if len(request) > wire.LONGEST_REQUEST:
        line.say({"result": wire.encoded(BadInput("the request is too long", "too-long").result)})
    elif request.endswith(b"\n"):  # Otherwise the link was lost before all of it had come.
        line.say({"result": wire.encoded(far_end.serve(request, agent_of, line.say, line.check))})
    os._exit(0)
