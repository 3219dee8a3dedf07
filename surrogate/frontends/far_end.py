"""`surrogate far-end`, which ssh runs for a call from another machine. It speaks on stdio."""

import os
import re
import select
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from surrogate.api import far_end
from surrogate.model.caller import MACHINE
from surrogate.model.errors import BadInput, Cancelled
from surrogate.model.results import Exit
from surrogate.remote import wire


class _Line:
    def __init__(self) -> None:
        self._writing, self._is_broken = threading.Lock(), False
        self._reading = threading.Lock()
        self._heard_at: float | None = None

    def say(self, answer: Mapping[str, object]) -> None:
        """A lost caller must not stop a delivery halfway, so this never fails."""
        unsent = memoryview(b"\n" + wire.MARKER + wire.line(answer))
        with self._writing:
            try:
                while unsent and not self._is_broken:
                    unsent = unsent[os.write(1, unsent) :]
            except OSError:
                self._is_broken = True

    def check(self) -> None:
        """With no terminal, sshd signals nobody. Stdin just ends when the caller goes away."""
        now = time.monotonic()
        with self._reading:
            is_readable = bool(select.select([0], [], [], 0)[0])
            has_ended = is_readable and not os.read(0, 4096)
            if is_readable or self._heard_at is None:
                self._heard_at = now
            # A link can die with no end of stdin. A caller that was only asleep then asks again.
            self._is_broken |= now - self._heard_at > wire.TIMEOUT
        if has_ended or self._is_broken:
            raise Cancelled

    def beat(self) -> None:
        while True:
            time.sleep(wire.BEAT_INTERVAL)
            self.say({"beat": True})


def main(agent_of: str | None = None) -> NoReturn:
    if agent_of is not None and not re.fullmatch(MACHINE, agent_of):
        print(f"--agent takes a machine's name, not {agent_of!r}", file=sys.stderr)
        sys.exit(Exit.USAGE)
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
