"""`zmx attach` of the stand-in, which fake_zmx.pl hands over to. It starts a missing daemon."""

import gc
import os
import select
import signal
import socket
import sys
import termios
import tty
from contextlib import suppress

import fake_zmx_widths
from fake_zmx_link import NEW, OLD, VERSION, Link

DEFAULT_SIZE = (24, 80 if OLD else 120)
DETACH_KEYS = (b"\x1c", b"\x1b[92;5u", b"\x1b[27;5;92~")


def return_to_caller():
    """Take the caller's folder and environment back, and return the path of the socket."""
    caller = os.fsdecode(bytes.fromhex(os.environ["FAKE_ZMX_CALLER"]))
    folder, path, *variables = caller.split("\0")
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variable.split("=", 1) for variable in variables)
    return path


def connect(path):
    """Connect, and clear away the socket of a daemon that has died."""
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.connect(path)
    except ConnectionRefusedError:
        with suppress(FileNotFoundError):
            os.unlink(path)
        raise
    return Link(sock)


def window_size():
    for fd in (1, 0, 2) if VERSION == "main" else (1,):
        with suppress(termios.error):
            if all(size := termios.tcgetwinsize(fd)):
                return size
    return DEFAULT_SIZE


def reported_size():
    """From 0.7 it includes pixels, and an older daemon ignores a size of that shape."""
    return b"%d %d" % window_size() + b" 0 0" * NEW


def create(path, command):
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen(128)
    size = DEFAULT_SIZE if VERSION in ("0.6.0", "0.7.0") else window_size()
    link = connect(path)
    ready, not_ready = os.pipe()
    if os.fork() == 0:
        link.sock.close()
        try:
            sys.modules["wcwidth"] = fake_zmx_widths
            from fake_zmx_daemon import Daemon

            Daemon(server, path, command, size).run(not_ready)
        except Exception:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    server.close()
    os.close(not_ready)
    os.read(ready, 1)  # zmx starts at once: hide the time that Python takes.
    if VERSION == "main":
        print(f'session "{os.path.basename(path)}" created', flush=True)
    return link


def attach(path, command):
    try:
        link = connect(path)
    except (FileNotFoundError, ConnectionRefusedError):
        link = create(path, command)
    settings = termios.tcgetattr(0) if os.isatty(0) else None
    if settings:
        tty.setraw(0, termios.TCSANOW)
    os.write(1, b"\x1b[2J\x1b[H")
    with suppress(OSError):
        relay(link)
    with suppress(OSError, termios.error):
        if settings:
            termios.tcsetattr(0, termios.TCSAFLUSH, settings)
        os.write(1, b"\x1b[?2004l\x1b[?1049l\x1b[?25h" if OLD else b"\x1bc")


def relay(link):
    resized, notify = os.pipe()
    signal.signal(signal.SIGWINCH, lambda *_: os.write(notify, b"."))
    link.queue("attach", reported_size())  # Never sent if stdin is already at its end.
    sources = [0, link] if OLD else [0, link, resized]  # 0.4.1 does not wake for the signal.
    while True:
        ready, _, _ = select.select(sources, [link] if link.outbox else [], [])
        if select.select([resized], [], [], 0)[0]:
            os.read(resized, 64)
            link.queue("size", reported_size())
        if 0 in ready:
            keys = os.read(0, 4096)
            if not keys or keys.startswith(DETACH_KEYS):
                return
            link.queue("keys", keys)
        for kind, data in link.receive() if link in ready else ():
            if kind == "lead":
                link.queue("size", reported_size())
            else:
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
        link.flush()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # Collecting while the daemon imports would only cost time.
    attach(return_to_caller(), sys.argv[2:])
