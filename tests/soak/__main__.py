"""Send many messages while things break, and judge by what the targets received."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from support.world import link_tools

from soak.run import FAULT_EVERY, soak


def main():
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    add = parser.add_argument
    add("--messages", type=int, default=1000)
    add("--seed", type=int, default=1, help="fixes the messages and faults, but not the timing")
    add("--zmx", default="0.7.0", help="the path of a zmx, or a version for the stand-in to play")
    add("--seconds", type=float, help="start no message after this long (default: 2 a message)")
    add("--fault-every", type=int, default=FAULT_EVERY, metavar="MESSAGES")
    add("--keep", type=Path, metavar="FOLDER", help="for the log, results and received bytes")
    options = parser.parse_args()
    if "/" in options.zmx:
        options.zmx = str(Path(options.zmx).absolute())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    with tempfile.TemporaryDirectory() as tools:
        report = soak(link_tools(Path(tools)), **vars(options))
    print(report)
    return 1 if report.violations else 0


if __name__ == "__main__":
    sys.exit(main())
