"""What the hook adds to a tool call, and how soon waits and events follow its word."""

import json
import os
import random
import subprocess
import time
from functools import partial
from itertools import pairwise
from statistics import median

from support.rig import AGENTS, Rig, call
from support.world import json_lines

from benchmarks import load, report
from benchmarks.bench import F, Figure
from benchmarks.groups.running import in_python
from benchmarks.groups.waits import LONG, waiting
from benchmarks.sample import Sample, require, token
from benchmarks.targets import times_f, within
from surrogate.detect.transcript import Transcript, format_named
from surrogate.hook import records

WAIT_WITHIN, EVENT_WITHIN = 0.03, 0.15
SHORT_TURN, QUIET_TURN = 0.5, 4.5  # seconds; a wait has gone to sleep in the longer one
QUIET_ROUNDS, REAL_ROUNDS = 5, 5
CALLS = 10  # A real agent makes so many in one turn.
# Each of these calls reads a file, and asks nothing.
READS = {
    "claude": lambda path: call("Read", file_path=path),
    "codex": lambda path: call("exec_command", cmd=f"cat {path}"),
    "pi": lambda path: call("read", path=path),
    "gemini": lambda path: call("read_file", file_path=path),
    "opencode": lambda path: call("read", filePath=path),
}


def run(bench):
    tool_calls(bench)
    delays(bench)
    idle_waits(bench)
    if not bench.options.agents:
        return report.note("The real agents were left out; `--agents` adds them.")
    real_agents(bench)


class Settings:
    """Runs the hook's commands from the settings that `setup` writes, as Claude Code does."""

    def __init__(self, world):
        world.ok("setup", "claude")
        self._world = world
        self._hooks = json.loads((world.home / ".claude/settings.json").read_text())["hooks"]
        name = records.folder_name("claude", os.getpid())
        self._folder = os.path.join(records.root(world.env), name)
        self._tell("UserPromptSubmit")

    def tool_call(self, *before):
        """The time of the hooks of one call: those of these events, and that of its result."""
        about = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": token()}
        seconds = sum(self._tell(event, **about) for event in before)
        require(len(records.marks(self._folder)) == 1, "the call has left no mark")
        seconds += self._tell("PostToolUse", **about)
        require(not records.marks(self._folder), "the result has not ended the mark")
        return Sample(seconds)

    def _tell(self, event, **about):
        payload = json.dumps({"hook_event_name": event, "session_id": "one", **about}).encode()
        commands = [hook["command"] for group in self._hooks[event] for hook in group["hooks"]]
        started = time.perf_counter()
        for command in commands:
            subprocess.run(["/bin/sh", "-c", command], input=payload, env=self._world.env)
        return time.perf_counter() - started


def tool_calls(bench):
    hooks = Settings(bench.world()).tool_call
    figures = bench.measure(
        {
            "all hooks of a tool call": partial(hooks, "PreToolUse"),
            "all hooks of a tool call that asks": partial(hooks, "PreToolUse", "PermissionRequest"),
        }
    )
    report.note("Each hook is started through `sh -c` and the launcher, and awaited.")
    report.timings(figures, {name: [times_f(f, 1)] for name, f in figures.items() if name != F})
    bench.close_worlds()


class Hooked:
    """A fake agent with the hook, and a running `Client` that talks to it."""

    def __init__(self, bench, host):
        self.world, self._chance = bench.world(host), random.Random(0)
        self.agent = self.world.hooked_agent("agent", "--evidence")
        self._client = in_python(bench, self.world, bench.tools / "surrogate")

    def begin_turn(self, seconds, words):
        # A varied length keeps the end from always falling at the same point between two looks.
        milliseconds = round(1000 * (seconds + self._chance.uniform(0, 0.25)))
        self._client("type", session="agent", text=f"MOCK:SLOW={milliseconds / 1000} {words}")

    def end_of_turn(self, seconds):
        self.begin_turn(seconds, f"MOCK:SAY={(word := token())}")
        sample, result = self._client("wait", session="agent")
        state = self.world.home / f".claude/sessions/{self.agent.pid}.json"
        said = json.loads(state.read_text())
        require(result["reply"] == word and said["status"] == "idle", result)
        return sample._replace(seconds=sample.ended - said["statusUpdatedAt"] / 1000)


class Followed(Hooked):
    """The same, with `events` running."""

    def __init__(self, bench, host):
        super().__init__(bench, host)
        argv = "surrogate", "events", "--json"
        self._events = self.world.spawn(*argv, stderr=subprocess.PIPE)
        require("following" in self._events.stderr.readline(), "`events` did not start")

    def dialog(self):
        self.begin_turn(SHORT_TURN, f"MOCK:TOOL={(word := token())}")
        event, came = self._next("needs-person"), time.time()
        require(word in event["dialog"]["text"], event)
        opened = self.agent.events("dialog")[-1]["at"]
        self._client("answer", session="agent", choice="no", dialog=event["dialog"]["id"])
        self._next("turn-ended")
        return Sample(came - opened, load.peak_megabytes(self._events.pid))

    def _next(self, kind):
        return next(e for e in map(json.loads, self._events.stdout) if e["event"] == kind)


def delays(bench):
    short, quiet, dialogs = {}, {}, {}
    for host in bench.hosts:
        turn = Hooked(bench, host).end_of_turn
        short[f"`wait` after the end of a turn on {host}"] = partial(turn, SHORT_TURN)
        quiet[f"`wait` after a long, quiet turn on {host}"] = partial(turn, QUIET_TURN)
        dialogs[f"event after a dialog on {host}"] = Followed(bench, host).dialog
    figures = bench.measure(short | dialogs)
    figures = bench.measure(quiet, QUIET_ROUNDS, warm_up=False) | figures
    most = dict.fromkeys(short | quiet, WAIT_WITHIN) | dict.fromkeys(dialogs, EVENT_WITHIN)
    targets = {name: [within(figures[name], seconds)] for name, seconds in most.items()}
    report.note(
        "By the fake agent's own clock, which it reads before it draws: from when it turns idle "
        "until `Client.wait` has returned, and from when it opens a dialog until the line of "
        f"`events` has been read. A turn takes {SHORT_TURN} s, and a long one {QUIET_TURN} s."
    )
    report.timings({name: figures[name] for name in (F, *most)}, targets)
    bench.close_worlds()


def idle_waits(bench):
    figures = {}
    for host in bench.hosts:
        world = bench.world(host)
        world.hooked_agent()
        meter, word = load.Meter(world), token()
        world.ok("type", "agent", f"MOCK:SLOW={LONG} MOCK:SAY={word}")
        figures[f"long wait for a hooked turn on {host}"] = waiting(world, meter, word, "agent")
    report.note(load.METHOD)
    report.loads(figures, {name: [figure.under(0.01)] for name, figure in figures.items()})
    bench.close_worlds()


def call_in_series(rig, agent):
    """The time from one call to the next, by the clock of the model that asks for them."""
    words = {token(): rig.demo / token() for _ in range(CALLS)}
    for word, path in words.items():
        path.write_text(word)
    log = rig.path / "mock.jsonl"
    before = len(json_lines(log))
    calls = " ".join(READS[agent](str(path)) for path in words.values())
    rig.ok("type", "--wait", "-t", "120", agent, f"read MOCK:SERIES=1 {calls}")
    requests = [row for row in json_lines(log)[before:] if row["main"] and row["tool_results"]]
    read = str([row["tool_results"] for row in requests])
    require(len(requests) == CALLS and all(word in read for word in words), read)
    times = [row["t"] for row in requests]
    return Sample(median(later - earlier for earlier, later in pairwise(times)))


def real_end_of_turn(rig, agent, client):
    """The time from the turn's last record, by the agent's own stamp, until the wait returns."""
    client("type", session=agent, text=f"MOCK:SLOW=1 MOCK:SAY={(word := token())}")
    sample, result = client("wait", session=agent)
    require(result["reply"].endswith(word), result)
    reader = format_named(agent)
    last = max(reader.files(rig.program_of(agent).pid), key=reader.version)
    # opencode stamps a message as it begins it, and its row as it changes that.
    stamps = [at for at, _ in Transcript(agent, last).since(0)]
    ended = reader.version(last)[0] if agent == "opencode" else stamps[-1]
    return sample._replace(seconds=sample.ended - ended)


def real_agents(bench):
    added, waits = {}, {}
    for agent in AGENTS:
        plain, hooked = bench.world(kind=Rig), bench.world(kind=Rig)
        plain.real(agent)
        hooked.hooked(agent)
        turns = {"plain": plain, "hooked": hooked}
        cases = {name: partial(call_in_series, rig, agent) for name, rig in turns.items()}
        client = in_python(bench, hooked, bench.tools / "surrogate")
        cases["wait"] = partial(real_end_of_turn, hooked, agent, client)
        figures = bench.measure(cases, REAL_ROUNDS)
        waits[f"`wait` after the end of a turn of {agent}"] = figures["wait"]
        for name, rig in turns.items():
            (row,) = (row for row in rig.ok("who")["sessions"] if row["session"] == agent)
            require(row["hooked"] == (name == "hooked"), row)
        without, seconds = figures["plain"].seconds, figures["hooked"].seconds
        name = f"added to a tool call of {agent}, which takes {without * 1e3:.0f} ms without"
        added[name] = Figure(seconds - without, None, figures[F].seconds)
        bench.close_worlds()
    report.note(
        f"Real agents on tmux read {CALLS} files, one after another, with and without the hook. "
        "A call lasts from one request to the mock model until the next."
    )
    report.timings(added, {name: [times_f(figure, 1)] for name, figure in added.items()})
    report.note("From the agent's stamp on its turn's last record until `Client.wait` returns.")
    report.timings(waits, {name: [within(figure, WAIT_WITHIN)] for name, figure in waits.items()})
