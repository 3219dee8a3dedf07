"""The page in Chromium among many sessions: how soon a change shows, and what the server costs."""

import os
import random
import signal
import socket
import sys
import time
from contextlib import ExitStack

import psutil
from support.browser import Tab, chromium
from support.night import backdate
from support.served import Served
from support.world import SHELLS

from benchmarks import load, report
from benchmarks.drivers import job
from benchmarks.groups.teams import AGENTS, QUIET_AFTER, SESSIONS, delays
from benchmarks.sample import MB, require
from benchmarks.targets import Target
from benchmarks.transcript import Transcript

MOST_MB, MOST_GROWTH_MB = 150, 2
STALLED, REQUESTS_EACH = 6, 300
REPORTED, TURNS, NIGHT_BYTES = 20, 2000, 13_000_000
EACH_SECOND = "while sleep 1; do date; done\r"
WITHOUT_PAUSE = """perl -e 'select undef, undef, undef, 0.05 while print rand, " ok\\n"'\r"""

# At each SIGUSR1 it prints the time, and at SIGUSR2 it floods its screen for two minutes.
CLOCK = """
import signal, time
def flood(*_):
    end = time.time() + 120
    while time.time() < end:
        print("\\033[32mflood\\033[0m", time.time(), "x" * 60)
signal.signal(signal.SIGUSR1, lambda *_: print(f"at {time.time() * 1000:.0f}"))
signal.signal(signal.SIGUSR2, flood)
while True:
    signal.pause()
"""
# This gives the seconds from the printing of the next time to the frame that draws it.
NEXT_DELAY = """() => { window.delay = new Promise((resolve) => {
    const grid = document.querySelector(".grid");
    const last = () => [...grid.textContent.matchAll(/at (\\d{13})/g)].at(-1)?.[1];
    const before = last();
    const observer = new MutationObserver(() => {
        if (last() === before) return;
        observer.disconnect();
        requestAnimationFrame(() => resolve((Date.now() - last()) / 1000));
    });
    observer.observe(grid, {childList: true, subtree: true});
}); }"""

OPEN_REPORT = """() => new Promise((resolve) => {
    const began = performance.now();
    new MutationObserver(() => document.querySelector(".track .mark") && requestAnimationFrame(
        () => setTimeout(() => resolve((performance.now() - began) / 1000)),
    )).observe(document.body, {childList: true, subtree: true});
    document.querySelector("a[href='/report']").click();
})"""


def run(bench):
    rows, loads, targets = [], {}, {}
    with chromium() as browser:
        for host in bench.hosts:
            fleet = _Fleet(bench.world(host), browser)
            for name, measure in fleet.loads():
                figure = loads[f"{name}, on {host}"] = measure()
                memory = Target(f"< {MOST_MB} MB", figure.megabytes < MOST_MB)
                targets[f"{name}, on {host}"] = [figure.under(0.05), memory]
            rows += [fleet.delay(bench.options.rounds), *fleet.growth()]
            fleet.tab.close()
            bench.close_worlds()
        rows.append(_report(bench.world(), browser, bench.options.rounds))
    report.note("Each delay has a random phase, and its target is for the slowest of the rounds.")
    report.facts(rows)
    report.note(load.METHOD)
    report.loads(loads, targets)


def _report(world, browser, rounds):
    """The time from a press on Report until its timeline, tokens and costs are drawn."""
    began, turns = time.time() - 10 * 3600, 0
    for name in map(job, range(REPORTED)):
        world.new_agent(name)
        world.ok("type", "--wait", name, "hello")
        (file := world.path / "night.jsonl").unlink(missing_ok=True)
        turns += 1 + Transcript(file, NIGHT_BYTES, began).turns
        backdate(world.home, name, began, file.read_text())
    require(turns >= TURNS, f"only {turns} turns")
    os.sync()
    tab, seconds = Tab(browser, Served(world)).sign_in(), []
    for _ in range(rounds):
        tab.go("/")
        tab.shows(f"{REPORTED} sessions")
        seconds.append(tab.page.evaluate(OPEN_REPORT))
        require(tab.page.locator(".track .work").count() == turns, "marks are missing")
        require("$" in tab.page.inner_text(".totals"), "the cost is missing")
    tab.close()
    megabytes = round(REPORTED * NIGHT_BYTES / MB)
    return delays(f"the report of {REPORTED} sessions, {turns:,} turns, {megabytes} MB", seconds, 1)


class _Fleet:
    def __init__(self, world, browser):
        self.world = world
        self.agents = [world.agent(job(number)) for number in range(AGENTS)]
        for number in range(AGENTS, SESSIONS - 1):
            world.start(job(number), *SHELLS["bash"])
        world.start("clock", sys.executable, "-uc", CLOCK)
        time.sleep(QUIET_AFTER)
        self.clock, self.meter = world.pid_of("clock"), load.Meter(world)
        self.served = Served(world)
        self.server = psutil.Process(self.served.terminal.process.pid)
        self.tab = Tab(browser, self.served).sign_in()
        self.tab.shows(f"{SESSIONS} sessions")

    def loads(self):
        yield "the fleet of still sessions", lambda: self._load("/")
        yield "a still screen", lambda: self._load("/sessions/clock")
        printing = f"/sessions/{job(AGENTS)}"
        self.world.press(job(AGENTS), EACH_SECOND)
        yield "a screen that prints each second", lambda: self._load(printing)
        for number in range(AGENTS + 1, 2 * AGENTS):
            self.world.press(job(number), EACH_SECOND)
        yield "the fleet, with 10 sessions printing", lambda: self._load("/")
        yield "the screen of one of those", lambda: self._load(printing)
        self.world.press(job(2 * AGENTS), WITHOUT_PAUSE)
        busy = f"/sessions/{job(2 * AGENTS)}"
        yield "beside them, a screen with 20 lines a second", lambda: self._load(busy)

    def _load(self, path):
        self.tab.go(path)
        figure = self.meter.read(self.server.pid)
        self.tab.shows("Live", ".link")
        return figure

    def delay(self, rounds):
        self.tab.go("/sessions/clock")
        self.tab.page.locator(".grid").wait_for()
        chance, seconds = random.Random(0), []
        for pause in [QUIET_AFTER, *[0.2] * rounds]:
            self.tab.page.evaluate(NEXT_DELAY)
            time.sleep(pause + chance.random() / 2)
            os.kill(self.clock, signal.SIGUSR1)
            seconds.append(self.tab.page.evaluate("window.delay"))
        return delays(f"a change on an open screen, on {self.world.host}", seconds, 0.2)

    def growth(self):
        os.kill(self.clock, signal.SIGUSR2)
        self.tab.shows("flood", ".grid")
        yield self._growth("a flood on an open screen")
        self.served.sign_in(self.tab.page.evaluate("localStorage['surrogate.key']"))
        session, port = self.served.card("clock")["key"], self.served.port
        head = f"host: 127.0.0.1:{port}\r\nauthorization: Bearer {self.served.key}"
        request = f"GET /api/live?session={session} HTTP/1.1\r\n{head}\r\n\r\n"
        with ExitStack() as stack:
            for _ in range(STALLED):  # Each asks again and again, and never reads an answer.
                stalled = stack.enter_context(socket.create_connection(("127.0.0.1", port), 10))
                stalled.sendall(request.encode() * REQUESTS_EACH)
            yield self._growth(f"the same with {STALLED} stalled connections")

    def _growth(self, name):
        time.sleep(5)
        before, shown = self.server.memory_info().rss, self.tab.page.inner_text(".grid")
        time.sleep(load.WINDOW)
        after = self.server.memory_info().rss
        require(shown != self.tab.page.inner_text(".grid"), "the screen stood still")
        grown = (after - before) / MB
        words = f"{grown:+.1f} MB in {load.WINDOW} s, to {after / MB:.0f} MB"
        target = Target(f"< +{MOST_GROWTH_MB} MB", grown < MOST_GROWTH_MB)
        return f"{name}, on {self.world.host}", words, target
