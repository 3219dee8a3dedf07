"""The sessions that are typed into, and what each program in them received."""

import contextlib
import re
import shlex
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil
from support.world import eventually, json_lines

from soak.dialogs import AGENT_FLAGS
from soak.judge import Received
from soak.programs import HERE, behind
from soak.roles import Role

START_TIMEOUT = 60
# No word of a message is a command, so the handler sees every line that the shell runs.
SHELL_SETUP = """
PS1='$ '
unset HISTFILE
command_not_found_handle() {{ echo "ran $*" >>{file}; }}
quitter() {{ {python} -S {quitter} {file} "$1"; }}
: >>{file}
"""


@dataclass
class Incarnation:
    role: Role
    file: Path
    process: psutil.Process
    root: psutil.Process  # the session's first process: that one, or its relay
    parent: psutil.Process  # the tmux server, or its zmx daemon
    killed: float | None = None
    lines_killed: int = 0  # by a person's C-u


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Targets:
    def __init__(self, world, roles):
        self.world, self.past, self.live = world, [], {}
        self.busy = {role.name: threading.Lock() for role in roles}  # with a fault or a person
        self._launchers = {
            role.program: world.hook(role.program) for role in roles if role.is_hooked
        }
        self._start(roles[0])  # alone, since it starts the tmux server
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._start, roles[1:]))

    def replace(self, name):
        """Kill a target, and give its name to a new one."""
        old = self.live[name]
        old.process.kill()
        old.killed = time.time()
        self.past.append(old)
        ending = old.parent if old.role.host == "zmx" else old.root
        eventually(lambda: not is_alive(ending), START_TIMEOUT)
        self._start(old.role)

    def _start(self, role):
        stem = f"{role.name}.{sum(old.role == role for old in self.past)}"
        argv, file = self._command(role, stem)

        def started():
            # The name may still be taken: by the old session, or by a bridge that came too late.
            with contextlib.suppress(AssertionError):
                self.world.start(role.name, *behind(role.relay, argv), host=role.host)
                return eventually(file.exists, 3)
            return file.exists()

        eventually(started, START_TIMEOUT)
        process = _running(argv)
        root = process.parent() if role.relay else process
        self.live[role.name] = Incarnation(role, file, process, root, root.parent())

    def _command(self, role, stem):
        if role.is_agent:
            launcher = [self._launchers[role.program]] if role.is_hooked else []
            flags = [*role.flags, *launcher, *AGENT_FLAGS]
            argv, agent = self.world.agent_command(stem, *flags, program=role.program)
            return argv, agent.file
        file = self.world.path / f"{stem}.bytes"
        if not role.is_shell:
            return [sys.executable, str(HERE / "talker.py"), str(file), *role.flags], file
        paths = {"file": file, "python": sys.executable, "quitter": HERE / "quitter.py"}
        setup = file.with_suffix(".rc")
        setup.write_text(SHELL_SETUP.format(**{k: shlex.quote(str(v)) for k, v in paths.items()}))
        return ["bash", "--rcfile", str(setup)], file

    def received(self):
        return [_received(target) for target in (*self.past, *self.live.values())]


def _running(argv):
    """The process with these arguments. An interpreter's name may stand before them."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            if argv[1:] in (words[1:], words[2:]):
                return process
    raise AssertionError(f"nothing runs {argv}")


def _received(target):
    role, more = target.role, {"killed": target.killed, "lines_killed": target.lines_killed}
    if role.is_agent:
        events = json_lines(target.file)

        def of(*kinds):
            return [event for event in events if event["event"] in kinds]

        data = b"".join(bytes.fromhex(event["hex"]) for event in of("bytes"))
        stream = data.decode(errors="replace")
        submitted = [event["text"] for event in of("submit")]
        more["harm"] = [event["event"] for event in of("interrupt", "shell", "quit")]
        more["answers"] = of("approve", "decline")
        more["dialogs"] = of("dialog")
        more["joins"] = of("joined") if role.needs_interlock else None
    elif role.is_shell:
        log = target.file.read_text(errors="replace")
        stream = " ".join(re.findall(r"(?m)^(?:read|ran) (.*)", log))
        submitted = re.findall(r"(?m)^ran (.*)", log)
        more.update(is_shell=True, early_exits=len(re.findall(r"(?m)^read ", log)))
    else:
        stream = target.file.read_bytes().decode(errors="replace")
        lines = re.split(r"[\r\n]", stream)[:-1]
        submitted = [line.rpartition("\x15")[2] for line in lines]  # C-u kills the line so far
    return Received(role.name, target.root.pid, role.is_agent, stream, submitted, **more)
