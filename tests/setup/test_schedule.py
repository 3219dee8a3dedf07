"""`auto-prune`, against stand-ins for the schedulers' control programs."""

import plistlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support.world import SHELLS

MANAGED = ("systemd", "launchd")
AWKWARD = ["my tools 100%h", 'it\'s "$HOME" a=b \\%']

# Each keeps its calls in a file, and in another whether the job is loaded.
SYSTEMCTL = """
case "$2" in
  is-active) test -e "$0.loaded"; exit ;;
  show-environment) exit ;;
  enable) touch "$0.loaded" ;;
  disable) rm "$0.loaded" ;;
esac
echo "$*" >> "$0.calls"
"""
LAUNCHCTL = """
case "$1" in
  print) test -e "$0.loaded"; exit ;;
  bootstrap) test ! -e "$0.loaded" && touch "$0.loaded" || exit 5 ;;
  bootout) rm "$0.loaded" ;;
esac
echo "$*" >> "$0.calls"
"""


def supply(world, scheduler):
    name, body = ("systemctl", SYSTEMCTL) if scheduler == "systemd" else ("launchctl", LAUNCHCTL)
    return world.script(name, body)


def files_in(world):
    files = (path for path in world.home.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def surrogate_in(world, name):
    path = world.path / name / "surrogate"
    path.parent.mkdir()
    path.write_text(f"#!{sys.executable}\nfrom surrogate.frontends.cli.main import main\nmain()\n")
    path.chmod(0o755)
    return path


def install_from(world, program, *options, env=None):
    done = world.call(str(program), "auto-prune", "install", "--json", *options, env=env)
    assert done.code == 0, done
    return done.json


def job_of(installed):
    """The command and variables, read as that scheduler reads them."""
    if installed["scheduler"] == "launchd":
        with open(installed["files"][0], "rb") as file:
            agent = plistlib.load(file)
        return agent["ProgramArguments"], agent["EnvironmentVariables"]
    if installed["scheduler"] == "systemd":
        with open(installed["files"][0]) as file:
            unit = re.sub("%(.)", lambda m: "%" if m[1] == "%" else "SPECIFIER", file.read())
        pairs = [shlex.split(value)[0] for value in re.findall("^Environment=(.*)", unit, re.M)]
        line = re.search("^ExecStart=(.*)", unit, re.M)[1]
        line = re.sub(r"\$(.)", lambda m: "$" if m[1] == "$" else "VARIABLE", line)
        return shlex.split(line), dict(pair.split("=", 1) for pair in pairs)
    line = installed["command"]
    if installed["scheduler"] == "cron":
        line = re.match(r"(?:\\.|[^%])*", line.split(maxsplit=5)[5])[0].replace("\\%", "%")
    return ["/bin/sh", "-c", line], {}


def run_bare(world, installed):
    argv, variables = job_of(installed)
    # A job that had lost its socket folders would reach the machine's own sessions.
    written = " ".join([*argv, *(f"{name}={value}" for name, value in variables.items())])
    assert f"TMUX_TMPDIR={world.path}" in written
    assert f"ZMX_DIR={world.path}" in written
    bare = {"PATH": "/nonexistent", **variables}
    return subprocess.run(argv, env=bare, cwd="/", capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("scheduler", [*MANAGED, "cron", "none"])
def test_the_job_prunes_in_a_bare_environment(host, scheduler):
    if scheduler in MANAGED:
        supply(host, scheduler)
    host.ok("new", "--name", "idle", "--", *SHELLS["bash"])
    host.ok("new", "--name", "busy", "--", "sleep", "600")
    installed = host.ok("auto-prune", "install", "--older-than", "0", "--scheduler", scheduler)
    done = run_bare(host, installed)
    assert (done.returncode, done.stderr) == (0, "")
    assert host.surrogate("list", "--bare").out == "busy\n"
    assert host.records()[-1]["intent_reason"] == "auto-prune"
    host.ok("sweep", "--yes")  # one by hand is not the schedule's result
    last = host.ok("auto-prune", "status")["last_result"]
    assert (last["ok"], last["pruned"]) == (True, 1)


@pytest.mark.parametrize("folder", AWKWARD)
@pytest.mark.parametrize("scheduler", [*MANAGED, "cron", "none"])
def test_awkward_paths_stay_text(world, scheduler, folder):
    if scheduler in MANAGED:
        supply(world, scheduler)
    world.ok("new", "--name", "idle", "--", *SHELLS["bash"])
    program = surrogate_in(world, folder)
    log = program.with_name("audit.jsonl")
    options = ("--older-than", "0", "--scheduler", scheduler)
    installed = install_from(world, program, *options, env={"SURROGATE_AUDIT_FILE": str(log)})
    assert run_bare(world, installed).returncode == 0
    assert '"prune"' in log.read_text()
    assert world.ok("list")["count"] == 0


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's verifier")
@pytest.mark.parametrize("folder", ["plain", *AWKWARD])
def test_systemd_accepts_the_units(world, folder):
    program = surrogate_in(world, folder)
    env = {"SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL": "1", "XDG_STATE_HOME": f"{program}-state"}
    service, timer = install_from(world, program, "--every", "30min", env=env)["files"]
    runtime = {"XDG_RUNTIME_DIR": str(world.path)}
    done = world.call("systemd-analyze", "--user", "verify", service, timer, env=runtime)
    assert done.code == 0, done
    assert "surrogate" not in done.err
    with open(timer) as file:
        assert {"OnActiveSec=300s", "OnUnitActiveSec=1800s"} <= set(file.read().splitlines())


@pytest.mark.parametrize("scheduler", MANAGED)
def test_install_is_repeatable_and_disable_removes_everything(world, scheduler):
    control = supply(world, scheduler)
    calls, loaded = control.with_suffix(".calls"), control.with_suffix(".loaded")
    assert world.ok("auto-prune", "status")["installed"] is False
    assert world.ok("auto-prune", "install")["scheduler"] == scheduler
    before = files_in(world), calls.read_text()
    assert world.ok("auto-prune", "install")["changed"] is False
    assert (files_in(world), calls.read_text()) == before
    installed = world.ok("auto-prune", "install", "--every", "90min", "--older-than", "2d")
    assert calls.read_text() != before[1]
    assert loaded.exists()
    assert run_bare(world, installed).returncode == 0
    shown = world.surrogate("auto-prune", "status").out
    assert f"{scheduler}, every 90min, for sessions quiet for 2d" in shown
    assert "pruned 0 session(s)" in shown
    assert "problem" not in shown
    assert world.ok("auto-prune", "disable")["removed"] == installed["files"]
    assert (files_in(world), loaded.exists()) == ({}, False)
    assert world.ok("auto-prune", "disable")["removed"] == []


@pytest.mark.parametrize("scheduler", MANAGED)
def test_a_variable_keeps_the_control_program_uncalled(world, scheduler):
    control = supply(world, scheduler)
    env = {f"SURROGATE_AUTO_PRUNE_NO_{control.name.upper()}": "1"}
    world.ok("auto-prune", "install", "--scheduler", scheduler, env=env)
    assert files_in(world)
    world.ok("auto-prune", "disable", env=env)
    assert not control.with_suffix(".calls").exists()


@pytest.mark.parametrize("scheduler", MANAGED)
def test_a_failed_install_leaves_what_was_there(world, scheduler):
    install = ("auto-prune", "install", "--scheduler", scheduler)
    assert world.surrogate(*install).code == 2
    assert files_in(world) == {}
    control = supply(world, scheduler)
    world.ok(*install)
    before = {path: path.read_bytes() for path in files_in(world)}
    world.script(control.name, "echo no bus >&2; exit 1")
    done = world.surrogate(*install, "--every", "2h")
    assert (done.code, "no bus" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in files_in(world)} == before


def test_changing_scheduler_leaves_one_job(world):
    for scheduler in MANAGED:
        supply(world, scheduler)
        world.ok("auto-prune", "install", "--scheduler", scheduler)
    assert world.ok("auto-prune", "status")["scheduler"] == "launchd"
    assert not (world.bin / "systemctl.loaded").exists()


def test_status_names_each_problem(world):
    def problem():
        return world.ok("auto-prune", "status")["problem"]

    control = supply(world, "systemd")
    program = surrogate_in(world, "elsewhere")
    installed = install_from(world, program, "--older-than", "0")
    assert problem() is None
    world.ok("new", "--", *SHELLS["bash"])
    world.log.unlink()
    world.log.mkdir()
    assert run_bare(world, installed).returncode == 1
    assert "last sweep failed" in problem()
    control.with_suffix(".loaded").unlink()
    assert "not running" in problem()
    world.script("zmx", "exit 1")
    assert "zmx is not on the job's PATH" in problem()
    program.unlink()
    assert str(program) in problem()


def test_cron_unasked_exits_2_and_its_line_is_recognised(world):
    world.script("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    done = world.surrogate("auto-prune", "install")
    assert (done.code, files_in(world)) == (2, {})
    assert done.out.startswith("0 * * * * ")
    world.script("crontab", f"printf %s {shlex.quote(done.out)}")
    status = world.ok("auto-prune", "status")
    assert (status["installed"], status["scheduler"]) == (True, "cron")
    assert "crontab -e" in world.ok("auto-prune", "disable")["warnings"][0]


@pytest.mark.parametrize(
    ("every", "times"), [("15min", "*/15 * * * *"), ("6h", "0 */6 * * *"), ("1d", "0 0 * * *")]
)
def test_cron_times(world, every, times):
    line = world.ok("auto-prune", "install", "--scheduler", "cron", "--every", every)["command"]
    assert line.startswith(f"{times} /")


@pytest.mark.parametrize(
    "options",
    [
        ("--every", "0"),
        ("--older-than", "1h\nExecStart=/bin/true"),
        ("--scheduler", "at"),
        ("--scheduler", "cron", "--every", "7min"),
    ],
)
def test_bad_input_writes_nothing(world, options):
    supply(world, "systemd")
    assert world.surrogate("--json", "auto-prune", "install", *options).error == "usage"
    assert files_in(world) == {}
