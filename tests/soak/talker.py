"""support/recorder.py for the soak. With the extra mode `chatty` it never stops printing."""

import functools
import itertools
import os
import runpy
import sys
import termios
import threading
import time
import tty
from pathlib import Path


def chatter():
    for count in itertools.count():
        os.write(1, b"\rworking %d" % count)
        time.sleep(0.05)


if __name__ == "__main__":
    # A message can come while a target restarts, and by default this call would throw it away.
    tty.setraw = functools.partial(tty.setraw, when=termios.TCSANOW)
    if "chatty" in sys.argv:
        threading.Thread(target=chatter, daemon=True).start()
    runpy.run_path(str(Path(__file__).parent.parent / "support" / "recorder.py"))
