"""A World whose tmux server lives in the rig's loopback-only namespace, with the mock model."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess

import psutil
from support.world import ROOT, World, eventually, json_lines

RIG = ROOT / "tests/agents/rig"
AGENTS = ("claude", "codex", "pi", "gemini", "opencode")
WITHOUT_PROFILE = ("aider", "vibe")
_ARGUMENTS = {"claude": ["--permission-mode", "default"], "pi": ["-e", str(RIG / "pi-ext.ts")]}
# Codex's sandbox leaves these behind if it is killed. With /tmp/.git, every world is in a checkout.
_MOUNT_POINTS = [f"/tmp/{name}" for name in (".git", ".codex", ".agents", ".aws")]


def say(text):
    """The word that makes the mock model reply with this text."""
    return f"MOCK:SAY={text.encode().hex()}"


def call(tool, **arguments):
    """The word that makes the mock model call this tool."""
    return f"MOCK:CALL={json.dumps([tool, arguments]).encode().hex()}"


def delegation(agent, task, **options):
    """The word that makes the mock model give this task to a subagent."""
    if agent == "codex":
        return call("multi_agent_v1.spawn_agent", message=task)
    tool, kind = {
        "claude": ("Agent", {"subagent_type": "general-purpose"}),
        "gemini": ("invoke_agent", {"agent_name": "generalist"}),
        "opencode": ("task", {"subagent_type": "general"}),
    }[agent]
    return call(tool, prompt=task, description="look", **kind, **options)


class Rig(World):
    def __init__(self, tools, **options):
        super().__init__(tools, **options)
        self._absent = [folder for folder in _MOUNT_POINTS if not os.path.exists(folder)]
        copies = os.environ["SURROGATE_TEST_AGENTS"]
        socket = self.path / f"tmux-{os.getuid()}" / "default"
        socket.parent.mkdir(mode=0o700)
        subprocess.run([RIG / "up.sh", socket, self.path], env=self.env, check=True)
        server = self.tmux("display-message", "-p", "#{pid}").strip()
        self._namespace = os.readlink(f"/proc/{server}/ns/net")
        # This goes before a command that starts a zmx daemon for an agent.
        self.inside = (shutil.which("nsenter"), f"--net=/proc/{server}/ns/net")
        self.demo = self.home / "demo"
        self.demo.mkdir()
        # What an agent's own shell tool needs to find surrogate and this world's log.
        passed = [f"PATH={copies}/node/bin:{self.env['PATH']}", f"TMUX_TMPDIR={self.path}"]
        passed += [f"SURROGATE_AUDIT_FILE={self.log}", f"ZMX_DIR={self.env['ZMX_DIR']}"]
        (self.home / ".profile").write_text(f"export {passed[0]}\n")  # Codex uses a login shell
        for agent in (*AGENTS, *WITHOUT_PROFILE):
            launch = [str(RIG / f"{agent}.sh"), f"{copies}/{agent}", str(self.path)]
            line = shlex.join([*launch, *_ARGUMENTS.get(agent, [])])
            self.script(agent, f'EXTRA_ENV={shlex.quote(" ".join(passed))} exec {line} "$@"')

    def real(self, agent, name=None, *arguments, trusts_hook=False):
        """Start a real agent in the trusted folder, and wait until it takes input."""
        name, argv = name or agent, [str(self.bin / agent), *arguments]
        if self.host == "zmx":  # its daemon has to be born inside the namespace
            env = [f"{key}={self.env[key]}" for key in ("ZMX_DIR", "HOME", "TERM")]
            attach = ["-u", "TMUX", *env, str(self.bin / "zmx"), "attach", name, *argv]
            self.start(f"{name}-window", *attach, host="tmux", cwd=self.demo)
        else:
            self.start(name, *argv, cwd=self.demo)
        if trusts_hook:
            eventually(lambda: "Hooks need review" in self.screen(name), 180)
            self.trust_hooks(name)
        eventually(lambda: self.status(name) == "idle", 180)
        return name

    def trust_hooks(self, name):
        """Answer Codex's question about new hooks, as its person would."""

        def is_marked():  # Codex drops the keys that come just as it asks.
            return "› 2. Trust all" in self.screen(name) or self.press(name, "2")

        eventually(is_marked)
        self.press(name, "\r")

    def hooked(self, agent, name=None, *arguments):
        """Like `real`, but after `setup`, so that the agent calls surrogate's hook."""
        self.ok("setup", agent)
        config = self.home / ".codex/config.toml"
        is_trusted = config.exists() and "trusted_hash" in config.read_text()
        return self.real(agent, name, *arguments, trusts_hook=agent == "codex" and not is_trusted)

    def inside_ok(self, *words):
        """For a call that starts an agent. On zmx, its daemon has to be born inside."""
        done = self.call(*self.inside, "surrogate", "--json", *words, cwd=self.demo, timeout=120)
        assert done.code == 0, done
        return done.json

    def started(self, agent, name, *arguments):
        """Like `real`, but through `new`."""
        options = ("--name", name, "--host", self.host, "-t", "90")
        return self.inside_ok("new", *options, "--", str(self.bin / agent), *arguments)

    def make_repository(self, *worktrees):
        """The trusted folder becomes a git checkout, with these worktrees beside it."""
        commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m a"
        lines = ["git init -q", commit, *(f"git worktree add -q ../{name}" for name in worktrees)]
        assert self.call("sh", "-ec", "; ".join(lines), cwd=self.demo).code == 0

    def allow_codex(self):
        """Let Codex run surrogate outside its sandbox."""
        rules = self.home / ".codex/rules/surrogate.rules"
        rules.parent.mkdir(parents=True, exist_ok=True)
        rules.write_text('prefix_rule(pattern=["surrogate"], decision="allow")')

    def close(self):
        super().close()
        for folder in self._absent:
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def heard(self):
        """Every user text that reached the model, by request."""
        return [row["new"] for row in json_lines(self.path / "mock.jsonl") if row["main"]]

    def usage(self):
        """The kind, the model and the tokens of each request whose answer has ended."""
        return json_lines(self.path / "mock.jsonl.usage")

    def tool_results(self):
        return [
            text for row in json_lines(self.path / "mock.jsonl") for text in row["tool_results"]
        ]

    def processes(self):
        def is_inside(process):
            try:
                return os.readlink(f"/proc/{process.pid}/ns/net") == self._namespace
            except OSError:
                return False

        return [*super().processes(), *filter(is_inside, psutil.process_iter())]


def have_it_run(rig, name, command, how="RUNESC"):
    """Make the agent run a command, approve it if it asks, and return what the model was told."""
    before = len(rig.tool_results())
    done = rig.surrogate(
        "--json", "type", "--wait", name, f"{name} MOCK:{how}={command.encode().hex()}"
    )
    while done.code == 7:
        rig.ok("answer", name, "1", "--dialog", done.json["dialog"]["id"])
        done = rig.surrogate("--json", "wait", name)
    assert done.code == 0, done
    return rig.tool_results()[before]
