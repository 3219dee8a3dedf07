#!/usr/bin/env python3
"""A stand-in for zmx: its command line, over real ptys and one daemon per session.

FAKE_ZMX_VERSION picks the release to imitate: 0.4.1, 0.6.0, 0.7.0 (the default) or main.
A daemon stays at the release that started it, as it does after a real upgrade.
Run it through a wrapper that `exec`s it. Its socket protocol is its own, not zmx's.
"""

import marshal
import os
import select
import signal
import socket
import sys
import termios
import tty
from contextlib import suppress
from pathlib import Path

VERSION = os.environ.get("FAKE_ZMX_VERSION", "0.7.0")
OLD = VERSION == "0.4.1"
NEW = VERSION in ("0.7.0", "main")  # These have labels, and a message of its own for `send`.
DEFAULT_SIZE = (24, 80 if OLD else 120)
HELP = (
    "Usage: zmx attach|history|kill|list|version"
    + ("" if OLD else "|send")
    + ("|get" if NEW else "")
)
DETACH_KEYS = (b"\x1c", b"\x1b[92;5u", b"\x1b[27;5;92~")
# zmx sends a session's output to every client. If that comes first, `get` gives up, and so does
# every probe of 0.4.1.
OUTPUT_FIRST = "FAKE_ZMX_OUTPUT_FIRST" in os.environ
REEXEC = "FAKE_ZMX_CALLER"


class Link:
    """One end of a connection that carries (kind, value) messages."""

    def __init__(self, sock):
        self.sock, self.inbox, self.outbox = sock, b"", bytearray()

    def fileno(self):
        return self.sock.fileno()

    def queue(self, kind, value=None):
        body = marshal.dumps((kind, value))
        self.outbox += len(body).to_bytes(4) + body

    def flush(self):
        if self.outbox:
            self.sock.sendall(self.outbox)
            self.outbox.clear()

    def send(self, kind, value=None):
        self.queue(kind, value)
        self.flush()

    def receive(self):
        """Read once, and return the messages that are now complete."""
        if not (data := self.sock.recv(1 << 20)):
            raise ConnectionResetError
        self.inbox += data
        messages = []
        while len(self.inbox) >= (end := 4 + int.from_bytes(self.inbox[:4])):
            messages.append(marshal.loads(self.inbox[4:end]))
            self.inbox = self.inbox[end:]
        return messages

    def ask(self, kind, value=None, timeout=1):
        self.sock.settimeout(timeout)
        self.send(kind, value)
        while not (messages := self.receive()):
            pass
        return messages[0][1]


def socket_dir():
    if "ZMX_DIR" in os.environ:
        return Path(os.environ["ZMX_DIR"])
    if "XDG_RUNTIME_DIR" in os.environ:
        return Path(os.environ["XDG_RUNTIME_DIR"], "zmx")
    return Path(os.environ.get("TMPDIR", "/tmp"), f"zmx-{os.getuid()}")


def sessions():
    return sorted(path for path in socket_dir().iterdir() if path.is_socket())


def locate(name):
    name = os.environ.get("ZMX_SESSION_PREFIX", "") + name
    if name in ("", ".", "..") or "/" in name:
        sys.exit(1)
    path = socket_dir() / name
    if len(bytes(path)) > (107 if sys.platform == "linux" else 103):
        sys.exit("error: session name is too long")
    return path


def connect(path):
    """Connect, and clear away the socket of a daemon that has died."""
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.connect(str(path))
    except ConnectionRefusedError:
        path.unlink(missing_ok=True)
        raise
    return Link(sock)


def probe(path):
    """Return a live link and the session's details, or None and the name of the error."""
    if OLD and OUTPUT_FIRST:
        path.unlink(missing_ok=True)
        return None, "Unexpected"
    try:
        link = connect(path)
        return link, link.ask("info")
    except TimeoutError:
        if OLD:
            path.unlink(missing_ok=True)
        return None, "Timeout"
    except OSError as error:
        refused = isinstance(error, ConnectionRefusedError)
        return None, "ConnectionRefused" if refused else "Unexpected"


def version(*_):
    print(f"zmx\t\t{'0.7.0' if NEW else VERSION}\nghostty_vt\tstand-in")
    print(f"socket_dir\t{socket_dir()}\nlog_dir\t\t{socket_dir() / 'logs'}")


def list_sessions(*_):
    current = os.environ.get("ZMX_SESSION")
    if not (paths := sessions()):
        print(f"no sessions found in {socket_dir()}", file=sys.stdout if OLD else sys.stderr)
    for path in paths:
        link, details = probe(path)
        if not link and OLD:
            details = f"status={details}\t(cleaning up)"
        elif not link:
            status = "cleaning up" if details == "ConnectionRefused" else "unreachable"
            details = f"err={details}\tstatus={status}"
        margin = "→ " if path.name == current else "" if OLD and current is None else "  "
        print(f"{margin}{'session_name' if OLD else 'name'}={path.name}\t{details}")


def history(*args):
    names = [arg for arg in args if arg != "--vt"]
    path = locate(names[0] if names else os.environ.get("ZMX_SESSION", ""))
    if not path.is_socket():
        sys.exit(0 if OLD else f'error: session "{path.name}" does not exist')
    with suppress(OSError):
        if link := probe(path)[0] if OLD else connect(path):
            sys.stdout.buffer.write(link.ask("history", "--vt" in args, timeout=5))


def send(name="", *words):
    path = locate(name)
    data = os.fsencode(" ".join(words))
    if not words and not os.isatty(0):
        data = sys.stdin.buffer.read().removesuffix(b"\n")
    if not data:
        sys.exit(1)
    link, error = probe(path)
    if link:
        link.send("send" if NEW else "keys", data)
    elif error == "ConnectionRefused":
        print(f"cleaned up stale session {path.name}")
    else:
        print(f"session {path.name} is unresponsive ({error})\ndaemon may be busy: try again")


def get(name="", *_):
    path = locate(name)
    try:
        if OUTPUT_FIRST:
            raise ConnectionResetError
        print(connect(path).ask("labels"), end="")
    except TimeoutError:
        sys.exit(f'error: session "{path.name}" does not support labels (daemon too old?)')
    except OSError:
        sys.exit(f'error: session "{path.name}" not found or unresponsive')


def kill(name="", *more):
    wanted = [locate(each).name for each in ([name] if OLD else [name, *more])]
    stems = tuple(each[:-1] for each in wanted if each.endswith("*") and not OLD)
    for path in sessions():
        if path.name in wanted or path.name.startswith(stems):
            link = None
            with suppress(ConnectionRefusedError):
                link = probe(path)[0] if OLD else connect(path)
            if link and OLD:
                link.send("kill")
            elif link:
                with suppress(ConnectionError):  # The answer is the daemon hanging up.
                    link.ask("kill", timeout=None)
            print(f"{'killed' if link else 'cleaned up stale'} session {path.name}")


def become_zmx(args):
    """Start again as a process named zmx whose argv is exactly `zmx attach NAME ...`.

    Python takes `attach` for a script, so the folder it starts in holds a link of that name.
    """
    if caller := os.environ.get(REEXEC):
        folder, environment = marshal.loads(bytes.fromhex(caller))
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        return
    caller = marshal.dumps((os.getcwd(), dict(os.environ))).hex()
    links = socket_dir() / "logs"
    for name, target in ("zmx", sys.executable), ("attach", __file__):
        with suppress(FileExistsError):
            (links / name).symlink_to(Path(target).resolve())
    os.chdir(links)
    python = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(sys.path)}
    os.execve("zmx", ["zmx", "attach", *args], {**os.environ, **python, REEXEC: caller})


def window_size():
    for fd in (1, 0, 2) if VERSION == "main" else (1,):
        with suppress(termios.error):
            if all(size := termios.tcgetwinsize(fd)):
                return size
    return DEFAULT_SIZE


def reported_size():
    """From 0.7 it includes pixels, and an older daemon ignores a size of that shape."""
    return (*window_size(), 0, 0) if NEW else window_size()


def create(path, command):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen(128)
    size = DEFAULT_SIZE if VERSION in ("0.6.0", "0.7.0") else window_size()
    link = connect(path)
    ready, not_ready = os.pipe()
    if os.fork() == 0:
        link.sock.close()
        try:
            from fake_zmx_daemon import Daemon

            Daemon(server, path, command, size).run(not_ready)
        except Exception:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    server.close()
    os.close(not_ready)
    os.read(ready, 1)  # zmx starts at once: hide the time that Python takes.
    if VERSION == "main":
        print(f'session "{path.name}" created', flush=True)
    return link


def attach(name="", *command):
    path = locate(name)
    if "ZMX_SESSION" in os.environ and (OLD or os.environ["ZMX_SESSION"]):
        # Later releases move the caller's terminal to NAME, which no test should ask for.
        sys.exit("error: CannotAttachToSessionInSession")
    become_zmx([name, *command])
    if OLD and OUTPUT_FIRST:
        probe(path)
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


def main(command="list", *args):
    (socket_dir() / "logs").mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    commands = {"version": version, "list": list_sessions, "history": history}
    commands |= {"attach": attach, "kill": kill} | ({} if OLD else {"send": send})
    commands |= {"get": get} if NEW else {}
    flags = args if command in ("history", "kill") else args[:1]
    if command in commands and (OLD or not {"-h", "--help"} & set(flags)):
        commands[command](*args)
    else:
        print(HELP)


if __name__ == "__main__":
    main(*sys.argv[0 if REEXEC in os.environ else 1 :])
