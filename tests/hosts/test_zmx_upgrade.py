"""After an upgrade, old daemons run under a new zmx command, and ignore its `send`."""

import re
import shutil
import subprocess
import sys
import time

import pytest
from support.world import REAL_ZMX, eventually, zmx_stand_in

WITHOUT_PROC = """
import sys
from surrogate import system
system.HAS_PROC = False
from surrogate.frontends.cli.main import main
sys.exit(main())
"""


def release(binary, folder):
    env = {"HOME": str(folder), "ZMX_DIR": str(folder)}
    said = subprocess.run([binary, "version"], env=env, capture_output=True, text=True).stdout
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", said).groups()))


@pytest.fixture(params=["stand-in", "real"])
def releases(request, tmp_path):
    """A zmx from before the quiet `send`, and one from after."""
    if request.param == "stand-in":
        return "0.6.0", "0.7.0"
    real = {release(binary, tmp_path): binary for binary in REAL_ZMX}
    if not {(0, 6), (0, 7)} <= real.keys():
        pytest.skip("SURROGATE_TEST_ZMX does not name both zmx 0.6 and 0.7")
    return real[0, 6], real[0, 7]


@pytest.fixture(params=["with-proc", "without-proc"])
def machine(request, make_world):
    world = make_world(host="zmx")
    if request.param == "without-proc":
        world.script("surrogate", WITHOUT_PROC, sys.executable)
    return world


def install(world, zmx, name="zmx-binary"):
    """Put a new file in the old one's place, behind a command that notes each verb."""
    binary = world.bin / name
    binary.unlink(missing_ok=True)
    if "/" in zmx:
        shutil.copy(zmx, binary)
    else:
        world.script(name, *zmx_stand_in(zmx))
    world.script("zmx", f'echo "$1" >> {world.path}/verbs\nexec {binary} "$@"')


def verbs_of(world, *arguments):
    """What a surrogate command asks of zmx."""
    (world.path / "verbs").write_text("")
    world.ok(*arguments)
    return (world.path / "verbs").read_text().split()


@pytest.mark.parametrize("name", ["zmx-binary", "renamed"])
def test_text_reaches_an_old_daemon_under_a_new_command(machine, releases, name):
    old, new = releases
    install(machine, old, name)
    target = machine.recorder("target", "echo")
    install(machine, new, name)
    assert machine.call("zmx", "send", "target", "ignored").code == 0
    assert verbs_of(machine, "type", "target", "hello").count("get") <= 1
    target.expect(b"hello\r")


def test_a_control_key_to_an_old_daemon_arrives_or_is_refused(make_world, releases):
    world = make_world(host="zmx")
    install(world, releases[0])
    target = world.recorder("target", "echo")
    install(world, releases[1])
    delivery = world.surrogate("--json", "send", "target", "Escape").json["delivery"]
    world.ok("type", "target", "probe")
    eventually(lambda: target.received().endswith(b"probe\r"))
    assert target.received() == (b"" if delivery == "none" else b"\x1b") + b"probe\r"


def test_the_person_at_an_old_daemon_keeps_their_ctrl_c(machine, releases):
    old, new = releases
    install(machine, old)
    target = machine.recorder("target", "echo")
    person = machine.attach("target")
    install(machine, new)
    machine.ok("type", "target", "hello")
    target.expect(b"hello\r")
    dropped = machine.surrogate("--json", "send", "target", "Escape")
    assert (dropped.code, dropped.json["delivery"]) == (1, "none")
    person.press("\x03")
    target.expect(b"hello\r\x03")


@pytest.mark.parametrize("name", ["zmx-binary", "renamed"])
def test_a_new_daemon_needs_no_bridge_even_after_a_reinstall(machine, releases, name):
    install(machine, releases[1], name)
    target = machine.recorder("target", "echo")
    install(machine, releases[1], name)
    verbs = verbs_of(machine, "type", "target", "hello")
    assert "send" in verbs and "attach" not in verbs
    target.expect(b"hello\r")


def test_a_daemon_whose_binary_is_unchanged_is_not_asked_its_age(machine, releases):
    if "/" not in releases[1]:
        pytest.skip("the stand-in has no binary of its own")
    install(machine, releases[1])
    installed = int(time.time())
    eventually(lambda: time.time() > installed + 1.1)  # zmx notes a session's start in seconds
    target = machine.recorder("target", "echo")
    verbs = verbs_of(machine, "type", "target", "hello")
    assert "send" in verbs and not {"get", "attach"} & set(verbs)
    target.expect(b"hello\r")


@pytest.mark.parametrize(("misses", "route"), [(2, "send"), (100, "attach")])
def test_a_new_daemon_whose_output_drowns_its_answer_is_still_reached(make_world, misses, route):
    world = make_world(host="zmx")
    install(world, "0.7.0")
    target = world.recorder("target", "echo")
    (world.bin / "zmx").rename(world.bin / "zmx-working")
    missed = f'[ "$(grep -c get {world.path}/verbs)" -lt {misses} ]'
    world.script("zmx", f'{missed} && export FAKE_ZMX_OUTPUT_FIRST=1\nexec zmx-working "$@"')
    assert {"send", "attach"} & set(verbs_of(world, "type", "target", "hello")) == {route}
    target.expect(b"hello\r")


@pytest.mark.parametrize(("claimed", "runs_history"), [("0.7.0", False), ("0.7.1", True)])
def test_only_a_known_release_is_asked_on_its_socket(make_world, claimed, runs_history):
    world = make_world(host="zmx")
    install(world, "0.7.0")
    world.recorder()
    claim = f'[ "$1" != version ] || echo "zmx {claimed}"'
    world.script("zmx", f'echo "$1" >> {world.path}/verbs\n{claim}\nexec zmx-binary "$@"')
    assert ("history" in verbs_of(world, "read", "target")) == runs_history
    assert "recording" in world.ok("read", "target")["text"]
