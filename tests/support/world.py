"""A private machine for one test: its own HOME, tmux socket, zmx folder, PATH and audit log."""

import contextlib
import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import sysconfig
import tempfile
import termios
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from support import without_proc

from surrogate.agents import hook_files
from surrogate.system import processes

SUPPORT = Path(__file__).parent
LIKE_GEMINI = ("--style", "boxed", "--modal", "--working", "(esc to cancel, 1s)")
LIKE_PI = ("--style", "ruled", "--modal")
ROOT = SUPPORT.parent.parent
PERL = shutil.which("perl") or "perl"
SHELLS = {
    "bash": ["bash", "--norc", "--noprofile"],
    "zsh": ["zsh", "-f"],
    "fish": ["fish", "--no-config"],
    "dash": ["dash"],
}
LOOK = re.compile("capture-pane|zmx history")  # in a call's debug log
# Real zmx: the one on PATH, or the colon-separated binaries in SURROGATE_TEST_ZMX.
REAL_ZMX = [
    p for p in os.environ.get("SURROGATE_TEST_ZMX", shutil.which("zmx") or "").split(":") if p
]


def eventually(check, timeout=15):
    """The first truthy value of `check()`. A long wait checks less often, to spare the CPU."""
    deadline, interval = time.monotonic() + timeout, 0.02
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(interval)
        interval = min(interval * 1.2, 0.1)
    return value


def stall(process):
    """Stop a call at a moment when it holds no lock and no terminal, which others would wait for.

    Only Linux shows those, so elsewhere any moment has to do.
    """

    def is_stopped_freely():
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        opened = [
            os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").glob("*") if int(fd.name) > 2
        ]
        if is_holding := any(re.fullmatch(r"/dev/pts/.*|.*\.lock", path) for path in opened):
            process.send_signal(signal.SIGCONT)
        return not is_holding

    eventually(is_stopped_freely)


def relayed(*argv, name="script"):
    """The command that runs this behind a pty relay which calls itself `name`."""
    script = ["script", "-qec", "exec " + shlex.join(argv), "/dev/null"]
    if sys.platform == "darwin":
        script = ["script", "-q", "/dev/null", *argv]
    return ["bash", "-c", 'exec -a "$0" "$@"', name, *script]


def zmx_stand_in(version):
    """The body and the interpreter of a script that runs the stand-in for this release of zmx."""
    standard = [os.path.dirname(os.__file__), *(p for p in sys.path if p.endswith("lib-dynload"))]
    settings = {
        "VERSION": version,
        "PYTHON": os.path.realpath(sys.executable),
        # This home has no packages. The start-up hooks of the machine's own can triple a start.
        "PYTHONHOME": str(SUPPORT),
        "PYTHONPATH": os.pathsep.join([*standard, sysconfig.get_path("purelib")]),
    }

    def quoted(text):
        return f'pack("H*", "{os.fsencode(text).hex()}")'

    lines = [f"$ENV{{FAKE_ZMX_{name}}} = {quoted(value)};" for name, value in settings.items()]
    return "\n".join([*lines, f"do {quoted(SUPPORT / 'fake_zmx.pl')}; die $@ if $@;"]), PERL


def world_of(pid):
    """The folder of the world that a process was started in, if any.

    A tmux server that `new` starts gets few variables, so there only its socket's folder tells.
    """
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform != "linux":
            variables = psutil.Process(pid).environ()
            return variables.get("TEST_WORLD") or variables.get("TMUX_TMPDIR")
        # Each test asks this of every process, and psutil takes ten times as long.
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            variables = b"\0" + file.read()
        found = (
            variables.partition(b"\0TEST_WORLD=")[2] or variables.partition(b"\0TMUX_TMPDIR=")[2]
        )
        return os.fsdecode(found.partition(b"\0")[0])


def json_lines(path):
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        return self.json["error"]["code"]


class World:
    def __init__(self, tools, host="tmux", zmx=None, route="auto", warm=None):
        """`zmx` is a version for the stand-in to play, or the path of a real zmx."""
        self.host, self._warm = host, warm
        self.path = Path(tempfile.mkdtemp(prefix="sg", dir="/tmp")).resolve()  # short, for sockets
        self.home, self.bin = self.path / "home", self.path / "bin"
        self.log = self.path / "audit.jsonl"
        for folder in (self.home, self.bin, self.path / "zmx"):
            folder.mkdir(mode=0o700)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:{tools}",
            "SHELL": f"{tools}/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "TMUX_TMPDIR": str(self.path),
            "ZMX_DIR": str(self.path / "zmx"),
            "SURROGATE_AUDIT_FILE": str(self.log),
            "SURROGATE_ZMX_ROUTE": route,
            "PERL_SKIP_LOCALE_INIT": "1",  # The zmx stand-in must not warn of a missing locale.
            "TEST_WORLD": str(self.path),  # marks the processes that `close` may end
            **without_proc.VARIABLES,
        }
        self._people = []
        if zmx and "/" in zmx:
            (self.bin / "zmx").symlink_to(zmx)
        elif zmx:
            self.script("zmx", *zmx_stand_in(zmx))

    def script(self, name, body, interpreter="/bin/sh"):
        """Put a program on this world's PATH."""
        path = self.bin / name
        path.write_text(f"#!{interpreter}\n{body}\n")
        path.chmod(0o755)
        return path

    def write_policy(self, text):
        file = self.home / ".config/surrogate/policy.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def call(self, *argv, input=b"", env=None, cwd=None, timeout=90):
        options = {
            "input": input.encode() if isinstance(input, str) else input,
            "env": {k: v for k, v in {**self.env, **(env or {})}.items() if v is not None},
            "cwd": cwd or self.home,
            "timeout": timeout,
        }
        done = self._warm and self._warm.run(argv, **options)
        done = done or subprocess.run(argv, capture_output=True, start_new_session=True, **options)
        return Done(done.returncode, done.stdout.decode(), done.stderr.decode())

    def spawn(self, *argv, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        env = {**self.env, **(env or {})}
        return subprocess.Popen(list(argv), env=env, cwd=self.home, text=True, **options)

    def surrogate(self, *arguments, **options):
        return self.call("surrogate", *arguments, **options)

    def ok(self, *arguments, **options):
        """The JSON of a surrogate command that must succeed."""
        done = self.surrogate("--json", *arguments, **options)
        assert done.code == 0, done
        return done.json

    def refused(self, *arguments, **options):
        """The name of the guard that refuses this command."""
        done = self.surrogate("--json", *arguments, **options)
        assert done.code == (125 if arguments[0] == "run" else 4), done
        assert done.json["next"], done
        assert done.json.get("delivery", "none") == "none", done
        return done.error

    def tmux(self, *arguments):
        done = self.call("tmux", "-u", *arguments)
        assert done.code == 0, done
        return done.out

    @property
    def state(self):
        return self.home / ".local/state/surrogate"

    def stored(self, journals=True):
        """All that surrogate has written to its log and its state."""
        files = [self.log, *self.state.rglob("*")]
        files = [file for file in files if journals or "journals" not in file.parts]
        return "".join(file.read_text() for file in files if file.is_file())

    def writers(self):
        """The processes that write journals."""
        return self.running(lambda argv: argv[1:2] == ["-ISc"])

    def journal_of(self, name):
        """The folder of the newest journal with this name."""
        rows = self.ok("log")["journals"]
        return self.state / "journals" / next(row["id"] for row in rows if row["session"] == name)

    def follow(self, way):
        """What a command from `next` prints."""
        done = self.call("sh", "-c", way)
        assert done.code == 0, done
        return done.out

    def end(self, name):
        """End a session as a person would."""
        kill = ["tmux", "kill-session", "-t", f"={name}"] if self.host == "tmux" else None
        assert self.call(*kill or ["zmx", "kill", name]).code == 0

    def records(self):
        return json_lines(self.log)

    def start(self, name, *argv, host=None, cwd=None):
        """Start a session as a person would, without surrogate."""
        cwd = cwd or self.home
        if (host or self.host) == "tmux":
            size = ("-x", "100", "-y", "30")
            self.tmux("new-session", "-d", "-s", name, "-c", str(cwd), *size, "env", *argv)
        else:
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.run(["zmx", "attach", name, *argv], env=self.env, cwd=cwd, **quiet)
        return name

    def screen(self, name, host=None):
        """What the host itself shows."""
        if (host or self.host) == "tmux":
            return self.tmux("capture-pane", "-p", "-J", "-t", f"={name}:")
        return self.call("zmx", "history", name).out

    def press(self, name, keys):
        """Put these bytes into a session as a person's keyboard would, past surrogate."""
        assert self.call("sh", "-c", self.pressing(name, keys)).code == 0

    def pressing(self, name, keys):
        """The same as a shell command."""
        if self.host == "tmux":
            data, send = keys.encode(), shlex.join(["tmux", "send-keys", "-t", f"={name}:", "-H"])
            # From 3.7 tmux takes at most 1,000 arguments.
            pieces = (data[n : n + 900] for n in range(0, len(data), 900))
            return " && ".join(f"{send} {piece.hex(' ')}" for piece in pieces)
        return f"printf '%s\\n' {shlex.quote(keys)} | zmx send {name}"

    def shows(self, name, text):
        eventually(lambda: text in self.screen(name))

    def status(self, name):
        return self.surrogate("--json", "explain", name).json.get("status")

    def shell(self, name="shell", kind="bash", **options):
        self.start(name, *SHELLS[kind], **options)
        eventually(lambda: self.status(name) == "idle")
        return name

    def sudo_shell(self, name="shell"):
        """Start bash as the user nobody. This needs root."""
        # The environment keeps the test's HOME, and lets the test find and end these processes.
        own = [f"{key}={self.env[key]}" for key in ("HOME", "TEST_WORLD")]
        self.start(name, "sudo", "-u", "nobody", "env", *own, *SHELLS["bash"], cwd="/")
        eventually(lambda: self.status(name) == "idle")

    def pid_of(self, name):
        return self.ok("explain", name)["evidence"]["foreground_pid"]

    def program_of(self, name):
        return psutil.Process(self.pid_of(name))

    def runs(self, name, program):
        """Wait until this program has the session's terminal."""
        eventually(lambda: self.ok("explain", name)["evidence"]["foreground"] == program)

    def spied_on(self, *argv, **options):
        """Start a call. Once it has read a screen, give it and a file that grows with each look."""
        with (looks := self.path / "looks").open("w") as debug_log:
            call = self.spawn(*argv, env={"SURROGATE_DEBUG": "1"}, stderr=debug_log, **options)
        eventually(lambda: LOOK.search(looks.read_text()))
        return call, looks

    def terminal_of(self, name):
        """psutil lists the terminals only once, so it knows no path for a later one."""
        return processes.get(self.pid_of(name)).terminal

    def make_quiet(self, name, hours):
        then = time.time() - hours * 3600
        os.utime(self.terminal_of(name), (then, then))

    def recorder(self, name="target", *modes, **options):
        file = self.path / f"{len(list(self.path.glob('*.bytes')))}.bytes"
        self.start(name, sys.executable, str(SUPPORT / "recorder.py"), str(file), *modes, **options)
        eventually(lambda: file.exists() and "recording" in self.screen(name, options.get("host")))
        return Recorder(self, name, file)

    def agent_command(self, name, *flags, program="claude"):
        """The argv of a fake agent whose process is called `program`, and its handle."""
        # An imported module is compiled only once, and a script each time.
        run = f"import sys; sys.path[0] = {str(SUPPORT)!r}; import fake_agent; fake_agent.main()"
        script = self.bin / program
        if not script.exists():
            self.script(program, run, sys.executable)
        file = self.path / f"{name}.events"
        return [str(script), str(file), *flags], Agent(self, name, file)

    def agent(self, name="agent", *flags, program="claude", ready=True, **options):
        argv, agent = self.agent_command(name, *flags, program=program)
        self.start(name, *argv, **options)
        eventually(agent.file.exists)
        if ready:
            eventually(lambda: "──" in self.screen(name, options.get("host")))
        return agent

    def hook(self, program="claude"):
        """The path of a launcher of surrogate's hook, as `setup` writes one."""
        path = self.bin / f"hook-of-{program}"
        path.write_bytes(hook_files.launcher(program))
        path.chmod(0o755)
        return str(path)

    def hooked_agent(self, name="agent", *flags, program="claude", **options):
        """A fake agent that calls the hook. As `pi`, it needs the interlock."""
        flags = (*flags, *{"gemini": LIKE_GEMINI, "pi": LIKE_PI}.get(program, ()))
        return self.agent(name, *flags, "--hook", self.hook(program), program=program, **options)

    def launcher(self, name, program="claude"):
        """A fake agent's program that needs no arguments, as `restart` keeps only its options."""
        file, script = self.path / f"{name}.events", self.path / name / program
        script.parent.mkdir()
        run = f"import sys; sys.path[0] = {str(SUPPORT)!r}; import fake_agent"
        noted = f"print(*sys.argv[1:], file=open({f'{file}.argv'!r}, 'a'), flush=True)"
        body = f"{run}; {noted}; sys.argv.insert(1, {str(file)!r}); fake_agent.main()"
        script.write_text(f"#!{sys.executable}\n{body}\n")
        script.chmod(0o755)
        return str(script), Agent(self, name, file)

    def new_agent(self, name="agent", *flags, options=(), by=None):
        """A fake agent from `new`, called `by` another agent or else from outside."""
        script, agent = self.launcher(name)
        words = ("new", "--name", name, "--host", self.host, *options, "--", script, *flags)
        assert (by.call(*words) if by else self.ok(*words))["ok"]
        return agent

    def couriers(self):
        return self._own_programs("courier")

    def watchers(self):
        return self._own_programs("watcher")

    def _own_programs(self, name):
        return self.running(
            lambda argv: argv[1:2] in (["-Pc"], ["-Ic"]) and f"surrogate.api.{name} " in argv[2]
        )

    def person(self, *argv, size=(170, 50), env=None):
        """Run a program on a terminal of its own, as a person would."""
        self._people.append(Person(argv, {**self.env, **(env or {})}, self.home, size))
        return self._people[-1]

    def attach(self, name, size=(170, 50)):
        client = ["zmx", "attach", name] if self.host == "zmx" else ["tmux", "attach", "-t", name]
        person = self.person(*client, size=size)
        eventually(lambda: person.output and self.is_attached(name))
        return person

    def detach(self, person):
        if self.host == "tmux":  # it takes a prefix key within 1 ms of other keys for pasted text
            self.tmux("set-option", "-g", "assume-paste-time", "0")
        person.press("\x02d" if self.host == "tmux" else "\x1c")

    def is_attached(self, name):
        if self.host == "tmux":
            return self.tmux("list-clients", "-t", name)
        rows = self.call("zmx", "list").out.splitlines()
        return any(f"name={name}\t" in row and "clients=0" not in row for row in rows)

    def processes(self):
        found = []
        for pid in psutil.pids():
            if world_of(pid) == str(self.path) and pid != os.getpid():
                with contextlib.suppress(psutil.Error):
                    found.append(psutil.Process(pid))
        return found

    def running(self, fits):
        """The processes whose command line fits, less their children that are yet to exec."""
        parents = {}
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                if (argv := process.cmdline()) and fits(argv):  # One that is exiting has none.
                    parents[process] = process.ppid(), argv
        argvs = {process.pid: argv for process, (_, argv) in parents.items()}
        return [process for process, (ppid, argv) in parents.items() if argvs.get(ppid) != argv]

    def close(self):
        for _ in range(20):
            if not (left := self.processes()):
                break
            for process in left:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        for person in self._people:
            person.leave()
        shutil.rmtree(self.path, ignore_errors=True)


@dataclass
class Recorder:
    world: World
    name: str
    file: Path

    def received(self):
        return self.file.read_bytes()

    def expect(self, data):
        eventually(lambda: len(self.received()) >= len(data))
        assert self.received() == data

    def expect_nothing(self):
        """Input keeps its order, so whatever was sent before this probe would precede it."""
        self.world.ok("send", self.name, "probe", "Enter")
        eventually(lambda: self.received().endswith((b"probe\r", b"probe\n")))
        assert self.received()[:-1] == b"probe"


@dataclass
class Agent:
    world: World
    name: str
    file: Path

    def events(self, *kinds):
        return [event for event in json_lines(self.file) if event["event"] in kinds]

    def submitted(self):
        return [event["text"] for event in self.events("submit")]

    def received(self):
        return b"".join(bytes.fromhex(event["hex"]) for event in self.events("bytes"))

    def open_dialog(self):
        os.kill(self.pid, signal.SIGUSR1)
        self.world.shows(self.name, "Do you want to proceed?")

    def messages(self):
        """What it was sent, without the bookends."""
        return [re.sub(r"\[/?SURROGATE[^]]*\]", "", text).strip() for text in self.submitted()]

    def decline(self):
        """As a person at its keyboard would."""
        self.world.press(self.name, "4")

    def begin_call(self, *words):
        """Have it run surrogate in a turn. This gives a function that waits for the result."""
        line, before = shlex.join(["surrogate", "--json", *words]), len(self.events("ran"))
        self.world.ok("type", self.name, f"MOCK:RUN={line.encode().hex()}")

        def result():
            (ran,) = eventually(lambda: self.events("ran")[before : before + 1], 60)
            return {**json.loads(ran["out"]), "exit": ran["code"]}

        return result

    def call(self, *words):
        return self.begin_call(*words)()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        eventually(lambda: self.world.status(self.name) in ("ended", None))

    def starts(self):
        """The arguments of each start from a `launcher`."""
        return Path(f"{self.file}.argv").read_text().splitlines()

    def harm(self):
        return self.events("approve", "decline", "interrupt", "shell", "quit")

    @property
    def pid(self):
        return self.world.pid_of(self.name)


class Person:
    def __init__(self, argv, env, cwd, size):
        self.terminal, inside = os.openpty()
        self.resize(size)
        self.output = b""
        own_terminal = "import os,sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
        self.process = subprocess.Popen(
            [sys.executable, "-Sc", own_terminal, *argv], stdin=inside, env=env, cwd=cwd
        )
        os.close(inside)
        self._reader = threading.Thread(target=self._watch, daemon=True)
        self._reader.start()

    def _watch(self):
        with contextlib.suppress(OSError):
            while data := os.read(self.terminal, 65536):
                self.output += data

    def resize(self, size):
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))

    def press(self, keys):
        os.write(self.terminal, keys.encode())

    def sees(self, text, timeout=15):
        return eventually(lambda: text.encode() in self.output, timeout)

    def leave(self):
        self.process.kill()
        self.process.wait()
        self._reader.join(2)
        if self.terminal is not None and not self._reader.is_alive():
            os.close(self.terminal)
            self.terminal = None


def link_tools(folder):
    """Fill a folder with this machine's programs, less those that a test must supply itself."""
    absent = {"zmx", "dcg", "claude", "codex", "pi", "notify-send", "osascript"}
    absent |= {"systemctl", "launchctl", "crontab", "python", "python3"}
    for source in [Path(sys.executable).parent, *map(Path, os.get_exec_path())]:
        for program in source.iterdir() if source.is_dir() and source.name != "shims" else ():
            if program.name not in absent:
                with contextlib.suppress(FileExistsError):
                    (folder / program.name).symlink_to(program.absolute())
    # In a new home, fish would have Python parse every manual page.
    not_for_fish = "case $2 in */create_manpage_completions.py) exit; esac"
    python = f'exec {shlex.quote(sys.executable)} "$@"'
    (folder / "python3").write_text(f"#!/bin/sh\n{not_for_fish}\n{python}\n")
    (folder / "python3").chmod(0o755)
    return folder
