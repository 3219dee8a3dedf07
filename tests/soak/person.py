"""What a person does at a target's own keyboard, without surrogate."""

import contextlib
import fcntl
import os
import signal
import termios

from support.world import eventually

from surrogate.system import processes

TIMEOUT = 60
KILL_LINE = "\x15"


@contextlib.contextmanager
def terminal_of(target):
    """The device that surrogate locks."""
    path = processes.get(target.root.pid).terminal  # psutil's list of terminals goes stale
    device = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        yield device
    finally:
        os.close(device)


class Person:
    def __init__(self, world, targets):
        self.world, self.targets = world, targets

    @contextlib.contextmanager
    def seated_at(self, name):
        """They wait for the lock, since no gateway can keep their keys out of a message."""
        with self.targets.busy[name], terminal_of(target := self.targets.live[name]) as device:
            fcntl.flock(device, fcntl.LOCK_EX)
            try:
                yield target
            finally:
                fcntl.flock(device, fcntl.LOCK_UN)

    def remove_leftovers(self, target):
        if target.role.is_agent:
            self._await_entry(target, b'"emptied"', target.process.send_signal, signal.SIGURG)
        elif not _runs_quitter(target):
            target.lines_killed += 1
            self._press(target, KILL_LINE)

    def begin_turn(self, target):
        self._await_entry(target, b'"working"', target.process.send_signal, signal.SIGALRM)

    def start_quitter(self, target, lingers):
        if not _runs_quitter(target):
            keys = f"{KILL_LINE}quitter {lingers:.2f}\r"
            self._await_entry(target, b"started\n", self._press, target, keys)

    def _await_entry(self, target, entry, act, *arguments):
        """Act, and wait until the target's log shows that it took effect."""
        with open(target.file, "rb") as log:
            start = log.seek(0, os.SEEK_END)
            act(*arguments)
            eventually(lambda: entry in os.pread(log.fileno(), 1 << 20, start), TIMEOUT)

    def _press(self, target, keys):
        name = target.role.name
        if target.role.host == "tmux":
            self.world.tmux("send-keys", "-t", f"={name}:", "-l", keys)
        elif (sent := self.world.call("zmx", "send", name, keys)).code or sent.out:
            self._press_attached(name, keys)  # zmx 0.4 has no `send`

    def _press_attached(self, name, keys):
        client = self.world.person("zmx", "attach", name)
        eventually(lambda: client.output, TIMEOUT)
        client.press(keys)
        for _ in range(2):  # once the daemon has answered, it has read the keys
            self.world.screen(name, "zmx")
        client.leave()


def _runs_quitter(target):
    """Whether the program that exits early still waits for its word."""
    if not target.role.is_shell:
        return False

    def waits():
        return target.file.read_bytes().endswith(b"started\n")

    def has_settled():
        shell = processes.get(target.root.pid)
        # Until the line editor is back, the terminal itself would take a C-u, and miss the text.
        with terminal_of(target) as device:
            is_editing = not termios.tcgetattr(device)[3] & termios.ICANON
        return waits() or (shell.foreground == shell.pid and is_editing)

    eventually(has_settled, TIMEOUT)
    return waits()
