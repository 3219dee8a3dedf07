"""psutil and `ps` tell what /proc tells, and `--without-proc` really takes their path."""

import glob
import os
import signal
import sys

import psutil
import pytest
from support.world import ROOT, eventually

from surrogate.model.errors import Failed
from surrogate.system import processes, procfs, programs, psutil_backend

FIELDS = ("pid", "parent", "group", "foreground", "terminal", "state", "name")
# This is surrogate, except that it notes each use of /proc by its own code, and each program.
WATCHED = """
import sys
def note(event, arguments):
    if event == "subprocess.Popen":
        print("ran", arguments[0], file=sys.stderr)
    elif event in ("open", "os.listdir") and str(arguments[0]).startswith("/proc"):
        if sys._getframe(1).f_globals["__name__"].startswith("surrogate"):
            print("read /proc", file=sys.stderr)
sys.addaudithook(note)
from surrogate.frontends.cli.main import main
sys.exit(main())
"""


def facts(process):
    return {field: getattr(process, field) for field in FIELDS}


def shell_with_a_job(world):
    shell = world.pid_of(world.shell())
    world.press("shell", "sleep 600\r")
    (job,) = eventually(lambda: [p for p in processes.children(shell) if p.name == "sleep"])
    eventually(lambda: processes.get(job.pid).state == processes.get(shell).state == "S")
    return shell, job.pid


@pytest.fixture
def ps_calls(monkeypatch):
    calls, run = [], programs.run
    monkeypatch.setattr(programs, "run", lambda argv, **o: calls.append(argv) or run(argv, **o))
    return calls


@pytest.mark.linux_only(reason="it compares with /proc")
def test_both_sources_agree(world):
    shell, job = shell_with_a_job(world)
    listed = {process.pid: process for process in psutil_backend.everything()}
    for pid in (shell, job):
        assert facts(psutil_backend.get(pid)) == facts(listed[pid]) == facts(procfs.get(pid))
        assert psutil_backend.argv(pid) == procfs.argv(pid)
    for root in (psutil_backend.get(shell), listed[shell], procfs.get(shell)):
        assert facts(root.foreground_leader()) == facts(procfs.get(job))
    assert [child.pid for child in psutil_backend.children(shell)] == [job]


def test_a_terminal_made_after_psutils_first_look_is_found(world, monkeypatch):
    pid = world.pid_of(world.shell())
    with monkeypatch.context() as before_it_was_made:
        before_it_was_made.setattr(glob, "glob", lambda pattern: [])
        psutil._psposix.get_terminal_map.cache_clear()
        assert psutil.Process(pid).terminal() is None
    path = world.tmux("display-message", "-p", "-t", "shell", "#{pane_tty}").strip()
    assert psutil_backend.get(pid).terminal == path


def test_only_the_foreground_and_the_state_cost_a_ps_and_no_reading_is_reused(world, ps_calls):
    shell, job = shell_with_a_job(world)
    ps_calls.clear()
    psutil._psposix.get_terminal_map.cache_clear()  # An earlier test may have filled it.
    root = psutil_backend.get(shell)
    assert root.terminal and root.name == "bash" and psutil_backend.children(shell)
    assert not ps_calls
    assert (root.state, root.foreground, root.foreground_leader().state) == ("S", job, "S")
    assert len(ps_calls) == 1
    os.kill(job, signal.SIGKILL)
    eventually(lambda: psutil_backend.get(shell).foreground == shell)
    assert psutil_backend.get(job) is None


def test_a_living_process_that_ps_leaves_out_is_an_error(monkeypatch):
    monkeypatch.setattr(programs, "run", lambda *_, **__: programs.Output(1, "", ""))
    with pytest.raises(Failed, match="ps does not list"):
        psutil_backend.get(os.getpid()).foreground_leader()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has anything to switch off")
def test_the_switch_is_in_force_exactly_when_it_is_asked_for(world, tools, request):
    on_linux_path = not request.config.getoption("without_proc")
    target, inputs = world.recorder("target", "echo"), world.path / "inputs"
    world.script("tmux", f'readlink /proc/$$/fd/0 >> {inputs}\nexec {tools}/tmux "$@"')
    for _ in range(2):  # The first call of a verb starts cold, and later ones start warm.
        inputs.write_text("")
        world.ok("send", "target", "x")
        assert ("memfd:" in inputs.read_text()) == (on_linux_path and hasattr(os, "memfd_create"))
        reading = world.ok("explain", "target")["evidence"]["blocked_reading"]
        assert (reading is not None) == on_linux_path
    notes = world.call(sys.executable, "-c", WATCHED, "type", "target", "y").err.splitlines()
    assert ("read /proc" in notes, "ran ps" in notes) == (on_linux_path, not on_linux_path)
    assert isinstance(processes.get(os.getpid()), procfs.Stat) == on_linux_path
    target.expect(b"xxy\r")


def test_only_the_system_folder_knows_of_proc_and_psutil():
    files = [file for file in (ROOT / "surrogate").rglob("*.py") if file.parent.name != "system"]
    signs = ('"/proc', "HAS_PROC", "import psutil", "memfd")
    assert [file for file in files if any(sign in file.read_text() for sign in signs)] == []
