"""A raw-mode program that reads one word and exits. The rest is left for the shell behind it.

usage: quitter.py FILE SECONDS, where SECONDS is how long it lingers after the word.
"""

import os
import sys
import termios
import time
import tty

if __name__ == "__main__":
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    os.write(1, b"listening\r\n")
    with open(sys.argv[1], "ab", buffering=0) as log:
        log.write(b"started\n")
        word = b""
        while (byte := os.read(0, 1)) not in (b" ", b""):
            word += byte
        log.write(b"read " + word + b"\n")
    time.sleep(float(sys.argv[2]))
    termios.tcsetattr(0, termios.TCSANOW, saved)
