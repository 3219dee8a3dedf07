"""Measure surrogate against its targets, in private worlds, and print Markdown tables."""

import argparse
import contextlib
import importlib
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from support.world import link_tools

from benchmarks import machine, report
from benchmarks.bench import Bench

GROUPS = (
    *("shell", "agents", "waits", "hooks", "journal", "sessions", "growth", "startup"),
    *("audit", "watch", "teams", "owners", "page", "machines", "running", "history", "release"),
)


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def counts(text):
    return sorted({positive(word) for word in text.split(",")})


def groups(text):
    if unknown := set(text.split(",")) - set(GROUPS):
        raise argparse.ArgumentTypeError(f"no group {min(unknown)!r} among {','.join(GROUPS)}")
    return text.split(",")


def program(text):
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return os.path.abspath(found)


def options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.epilog = "Exits with 1 if a group could not run. A miss is a result, and exits with 0."
    add = parser.add_argument
    add("--only", type=groups, default=GROUPS, metavar="GROUP,...", help=", ".join(GROUPS))
    add("--rounds", type=positive, default=11, metavar="N", help="default: %(default)s")
    add("--zmx", type=program, metavar="PATH", help="also measure on this zmx")
    add("--beside", type=program, metavar="PATH", help="the `surrogate` of another release")
    add("--calls", default="", metavar="PATTERN", help="with --beside, only the calls that match")
    add("--agents", action="store_true", help="also the real agents in SURROGATE_TEST_AGENTS")
    add("--sessions", type=counts, default="1,10,100,1000", help="default: %(default)s")
    chosen = parser.parse_args()
    if not Path(sys.executable).with_name("surrogate").exists():
        parser.error(f"install surrogate for {sys.executable}: F must use the same interpreter")
    if chosen.agents and not os.environ.get("SURROGATE_TEST_AGENTS"):
        parser.error("--agents needs SURROGATE_TEST_AGENTS, as filled by tests/agents/run.sh")
    return chosen


def main():
    chosen, failed, started = options(), [], time.monotonic()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the worlds get closed
    with contextlib.suppress(ValueError, OSError):  # a tmux server holds a file for each pane
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 4 * max(chosen.sessions))
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    with tempfile.TemporaryDirectory() as folder:
        tools = link_tools(Path(folder))
        with Bench(tools, chosen) as bench:
            machine.describe(bench)
        for name in chosen.only:
            print(f"## {name}\n")
            begun = time.monotonic()
            try:
                with Bench(tools, chosen) as bench:
                    importlib.import_module(f"benchmarks.groups.{name}").run(bench)
            except Exception as error:  # one broken group should not cost the others
                traceback.print_exc()
                report.note(f"**FAILED**: {type(error).__name__}: {str(error)[:300]}")
                failed.append(name)
            print(f"{name}: {time.monotonic() - begun:.0f} s", file=sys.stderr)
    report.summary(failed, time.monotonic() - started)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
