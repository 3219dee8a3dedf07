"""Send many messages while things break, and judge by what the targets received."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from support.world import link_tools

from soak.linked import run as linked
from soak.run import FAULT_EVERY, soak
from soak.team import run as team
from soak.watched import run as watched


def main():
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    add = parser.add_argument
    add("--messages", type=int, default=1000)
    add("--queued", type=int, default=300, help="queued and keyed messages, in a second part")
    add("--linked", type=int, default=200, help="messages to another machine, in a third part")
    add("--watched", type=int, default=100, help="tasks while the watcher is killed, in a fourth")
    add("--seed", type=int, default=1, help="fixes the messages and faults, but not the timing")
    add("--zmx", default="0.7.0", help="the path of a zmx, or a version for the stand-in to play")
    add("--seconds", type=float, help="start no message after this long (default: 2 a message)")
    add("--fault-every", type=int, default=FAULT_EVERY, metavar="MESSAGES")
    add("--keep", type=Path, metavar="FOLDER", help="for the log, results and received bytes")
    options = parser.parse_args()
    if "/" in options.zmx:
        options.zmx = str(Path(options.zmx).absolute())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    named = {"queued": team, "linked": linked, "watched": watched}
    parts, reports = {part: vars(options).pop(name) for name, part in named.items()}, []
    with tempfile.TemporaryDirectory() as folder:
        tools = link_tools(Path(folder))
        if options.messages:
            reports.append(soak(tools, **vars(options)))
        for part, count in parts.items():
            if count:
                reports.append(part.soak(tools, count, options.seed, options.zmx))
    print(*reports, sep="\n\n")
    return 1 if any(report.violations for report in reports) else 0


if __name__ == "__main__":
    sys.exit(main())
