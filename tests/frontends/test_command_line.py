"""The command line's help, what it imports, and how it ends."""

import sys

import pytest

from surrogate.model.verbs import HELP_GROUPS

MODULES_AT_EXIT = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from surrogate.frontends.entry import main
main()
"""


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("reading", ("read", "s")),
        ("reading", ("list",)),
        ("input", ("type", "s", "hi")),
        ("input", ("--json", "run", "s", "true")),
    ],
)
def test_a_usual_call_imports_no_other_commands_and_no_heavy_library(world, module, call):
    world.shell("s")
    done = world.call(sys.executable, "-c", MODULES_AT_EXIT, *call)
    assert done.code == 0, done
    imported, package = set(done.err.split()), "surrogate.frontends.cli."
    own = {name.removeprefix(package) for name in imported if name.startswith(package)}
    assert own == {"main", "output", "shared", module}
    assert not imported & {"rich", "pydantic", "httpx", "asyncio", "libtmux"}


def test_the_help_shows_each_verb_under_its_heading(world):
    text = world.surrogate("--help").out
    for heading, verbs in HELP_GROUPS.items():
        section = text.split(f"\n{heading}:\n")[1].split("\n\n")[0]
        rows = [line.split()[0] for line in section.splitlines() if line[2] != " "]
        assert rows == [verb.name for verb in verbs]


def test_a_stream_whose_reader_has_gone_exits_with_1(world):
    world.ok("pause")
    with world.spawn("surrogate", "audit", "--follow") as stream:
        stream.stdout.close()
        world.ok("pause")
        assert stream.wait(30) == 1


def test_a_result_that_nobody_reads_exits_as_after_sigpipe(world):
    with world.spawn("surrogate", "prime") as call:
        call.stdout.close()
        assert call.wait(30) == 141
