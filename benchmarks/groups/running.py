"""Everyday jobs through a running MCP server and a running `Client`, beside another release."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from support.world import SHELLS, eventually

from benchmarks import load, report
from benchmarks.drivers import Pairmux, Surrogate, job
from benchmarks.sample import Sample, require, token
from benchmarks.targets import NOISE, no_slower

OTHER = "the other release"
AFTER_END = "from the end of `sleep 0.5` to the result"
PYTHON_CALLER = """
import json, sys, time, surrogate
client = surrogate.Client()
for line in sys.stdin:
    verb, arguments = json.loads(line)
    started = time.perf_counter()
    result = getattr(client, verb)(**arguments)
    seconds, ended = time.perf_counter() - started, time.time()
    print(json.dumps([seconds, ended, result.to_dict()]), flush=True)
"""


def run(bench):
    ours = callers(bench, bench.tools / "surrogate")
    earlier = callers(bench, Path(bench.options.beside)) if bench.options.beside else {}
    jobs = {"read": "read", "type": "type", "run `true`": "run_true", AFTER_END: "run_sleep"}
    cases = {}
    for what, method in jobs.items():
        for name, caller in ours.items():
            cases[f"{what}: {name}"] = getattr(caller, method)
            if earlier:
                cases[f"{what}: {name}, {OTHER}"] = getattr(earlier[name], method)
    if bench.has("pairmux"):
        other = Pairmux(bench.world(), job()).start()
        theirs = {"read": other.read, "type": other.type, "run `true`": partial(other.run, "true")}
        cases |= {f"{what}: pairmux's command": case for what, case in theirs.items()}
    figures = bench.measure(cases)
    targets = {
        name: [no_slower(figure, before, OTHER, NOISE)]
        for name, figure in figures.items()
        if (before := figures.get(f"{name}, {OTHER}"))
    }
    report.note("From call to result; for MCP, in the SDK's client over stdio.")
    if not earlier:
        report.note("Nothing is judged: give --beside PATH.")
    report.timings(figures, targets)


def callers(bench, program):
    """Start an MCP server and a `Client` of this installation, on each host."""
    found = {}
    for host in bench.hosts:
        world = bench.world(host)
        (world.bin / "surrogate").symlink_to(program)
        world.ok("new", "--name", job(0), "--host", host, "--", *SHELLS["bash"])
        world.shell(job(1))
        calls = {"MCP": served(bench, world, program), "Client": in_python(bench, world, program)}
        for front_end, call in calls.items():
            for name, what in ((job(0), "from `new`"), (job(1), "of your own")):
                found[f"{front_end} on {host}, in a session {what}"] = Running(world, name, call)
    return found


class Running:
    def __init__(self, world, name, call):
        self.world, self.name, self._call = world, name, partial(call, session=name)

    def read(self):
        word = Surrogate(self.world, self.name).show()
        sample, result = self._call("read")
        require(word in result["text"], result)
        return sample

    def type(self):
        sample, _ = self._call("type", text=f": > {(word := token())}")
        eventually((self.world.home / word).exists)
        return sample

    def run_true(self):
        sample, result = self._call("run", command="true")
        require(result["exit_code"] == 0, result)
        return sample

    def run_sleep(self):
        sample, result = self._call("run", command="sleep 0.5; echo $EPOCHREALTIME")
        return sample._replace(seconds=sample.ended - float(result["output"]))


def served(bench, world, program):
    server = StdioServerParameters(
        command=str(program), args=["mcp"], env=world.env, cwd=world.home
    )
    portal = bench.enter_context(start_blocking_portal())
    before = set(psutil.Process().children())
    client = bench.enter_context(portal.wrap_async_context_manager(Client(server)))
    (process,) = set(psutil.Process().children()) - before

    def call(verb, **arguments):
        started = time.perf_counter()
        result = portal.call(client.call_tool, verb, arguments)
        seconds, ended = time.perf_counter() - started, time.time()
        require(not result.is_error, result)
        return Sample(seconds, load.peak_megabytes(process.pid), ended), result.structured_content

    return call


def in_python(bench, world, program):
    python = program.resolve().with_name("python")
    caller = world.spawn(python, "-c", PYTHON_CALLER, stdin=subprocess.PIPE)
    bench.enter_context(caller)

    def call(verb, **arguments):
        print(json.dumps([verb, arguments]), file=caller.stdin, flush=True)
        seconds, ended, result = json.loads(caller.stdout.readline())
        return Sample(seconds, load.peak_megabytes(caller.pid), ended), result

    return call
