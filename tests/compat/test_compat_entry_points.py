"""What the files and the running programs of a release start still starts.

The commands are spelled as in the source of those releases. test_compat_installed.py runs their
hooks, units and shell blocks. The console scripts of 468fc99 are not here: its install.sh copies
the package beside them, so they never meet the present code.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from support.world import ROOT, SHELLS, eventually

from surrogate import __version__

# 250e42e's pyproject.toml. An editable install keeps these scripts when its checkout moves on.
CONSOLE_SCRIPTS = [
    ("frontends.entry", "main", "--version", "version"),
    ("frontends.cli.main", "brief", "--show-config", "model"),
    ("frontends.cli.main", "doctor", "--nonsense", "error"),
    ("frontends.cli.main", "shell_setup", "--show", "blocks"),
]


def own_module(module):
    """How a running 250e42e starts a program from the folder that it was imported from."""
    find = "import sys; sys.path.append(sys.argv[1]); "
    return f"{find}from surrogate.{module} import main; main(*sys.argv[2:])", str(ROOT)


@pytest.mark.parametrize(("module", "function", "option", "key"), CONSOLE_SCRIPTS)
def test_a_console_script(world, module, function, option, key):
    body = f"import sys\nfrom surrogate.{module} import {function}\nsys.exit({function}())"
    script = world.script("installed", body, sys.executable)
    assert world.call(str(script), "--json", option).json[key]


def test_the_module_that_scheduled_jobs_and_doctor_run(world):
    done = world.call(sys.executable, "-m", "surrogate", "--json", "--version")
    assert done.json["version"] == __version__


def test_the_call_in_a_shell_block(world):
    world.shell("api")
    assert world.surrogate("log", "--start", "api").code == 0
    assert world.writers()


def test_the_courier(world):
    """With an empty queue it tidies up and ends."""
    (queue := world.state / "queue/tmux-1-1").mkdir(parents=True)
    done = world.call(sys.executable, "-Pc", *own_module("api.courier"), str(queue))
    assert (done.code, done.err, queue.exists()) == (0, "", False)


def test_the_journals_writer(world):
    """It gets no site-packages. Here it goes on with a journal whose own writer has stopped."""
    world.ok("new", "--name", "api", "--", *SHELLS["dash"])
    (first,) = eventually(world.writers)
    folder, _, pid, device = first.cmdline()[-4:]
    first.kill()
    eventually(lambda: not world.writers())
    Path(folder, "starting").touch()  # The release leaves the cursor's line in this.
    argv = (sys.executable, "-ISc", *own_module("journal.writer"), folder, "all", pid, device)
    with world.spawn(*argv, stdin=subprocess.PIPE) as writer:
        writer.stdin.write("\r\nfrom the pipe\r\n")
        writer.stdin.flush()
        eventually(lambda: "from the pipe" in world.ok("log", "api")["text"])
        writer.kill()
