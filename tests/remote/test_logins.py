"""Logins as people really have them, and machines that cannot be reached."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.machine import OWN_USERS, new_key, write_machines
from support.world import SHELLS, eventually

from surrogate import __version__

needs_own_user = pytest.mark.skipif(not OWN_USERS, reason="it needs libnss_wrapper")


def trouble(world):
    """What `doctor` says of the machine, once a call has failed with nothing typed."""
    failed = world.surrogate("--json", "type", "target@build", "x")
    assert (failed.code, failed.json["delivery"]) == (1, "none"), failed
    row = world.ok("machines")["machines"][0]
    assert row["error"]["code"] == failed.error and row["error"]["message"] in failed.err
    checks = {each["name"]: each for each in world.surrogate("--json", "doctor").json["checks"]}
    assert checks["machine build"]["status"] == "fail"
    return f"{checks['machine build']['detail']}: {checks['machine build']['fix']}"


def test_calls_share_one_login(world, build, far):
    far.shell()
    for _ in range(3):
        world.ok("read", "shell@build")
    listed = world.ok("machines")
    (row,) = listed["machines"]
    assert (listed["name"], row["name"], row["version"]) == ("laptop", "build", __version__)
    assert row["round_trip_ms"] > 0 and build.logins() == 1
    assert __version__ in world.surrogate("machines").out.splitlines()[2]


@needs_own_user
@pytest.mark.parametrize(
    ("shell", "rc"), [("bash", ".bashrc"), ("fish", ".config/fish/config.fish"), ("zsh", ".zshenv")]
)
def test_a_login_that_prints_a_banner(world, serve_ssh, shell, rc):
    (banner := world.path / "banner").write_text("Authorised use only\n")
    build = serve_ssh(world, shell=shell, config=[f"Banner {banner}"])
    far, target = build.world, build.world.recorder()
    (far.home / rc).parent.mkdir(parents=True, exist_ok=True)
    noise = """echo '{"result": 1}'; echo warning >&2; printf '\\377 no line end'"""
    (far.home / rc).write_text(f"touch ~/ran-{shell}; {noise}\n")
    world.ok("type", "target@build", "one")
    odd = far.home / "it's a \\ $path!"
    build.program.rename(odd)
    write_machines(world, build={"command": f"~/{odd.name}"})
    world.ok("type", "target@build", "two")
    target.expect(b"one\rtwo\r")
    assert (far.home / f"ran-{shell}").exists()


@pytest.mark.parametrize(
    "lines",
    [
        "RequestTTY force\nRemoteCommand tmux new -A\nControlMaster no",
        "SessionType none",
        "StdinNull yes",
        "ForkAfterAuthentication yes",
        "IgnoreUnknown UseKeychain\nUseKeychain yes",
    ],
)
def test_a_config_for_other_logins_does_no_harm(world, far, lines):
    far.shell()
    with (world.path / "ssh_config").open("a") as config:
        config.write(f"{lines}\n")
    assert world.ok("run", "shell@build", "echo hi")["output"] == "hi"


@pytest.mark.parametrize("entry", [{}, {"forward_agent": True}])
def test_the_ssh_agent_is_forwarded_only_if_machines_toml_asks(world, far, entry):
    socket, config = world.path / "agent", world.path / "ssh_config"
    world.spawn("ssh-agent", "-D", "-a", str(socket))
    eventually(socket.exists)
    with_agent = f"IdentityAgent {socket}\n  ForwardAgent yes"
    config.write_text(config.read_text().replace("IdentityAgent none", with_agent))
    write_machines(world, build=entry)
    world.ok("new", "--machine", "build", "--name", "job", "--", *SHELLS["bash"])
    said = far.ok("run", "job", "ssh-add -l || true")["output"]
    assert ("has no identities" if entry else "Could not open a connection") in said


@pytest.mark.parametrize("folder", ["x" * 80, "a %h ${HOME}", "b %h c"])
def test_any_state_folder_will_do(world, far, folder):
    far.shell()
    assert world.ok("read", "shell@build", env={"XDG_STATE_HOME": str(world.path / folder)})["ok"]


@pytest.mark.slow
def test_thirty_calls_at_once(world, build, far):
    agents = [far.agent(f"agent{number}") for number in range(3)]

    def send(number):
        return world.ok("type", f"agent{number % 3}@build", f"message {number}", timeout=200)

    with ThreadPoolExecutor(30) as pool:
        done = [*pool.map(send, range(30))]
    assert {each["delivery"] for each in done} == {"confirmed"}
    got = sorted(text for agent in agents for text in agent.messages())
    assert got == sorted(f"message {number}" for number in range(30))
    assert "MaxStartups" not in build.log()


def test_surrogate_is_found_on_path_too(world, build, far):
    far.shell()
    build.program.unlink()
    assert world.ok("read", "shell@build")["ok"]


@pytest.mark.slow
def test_an_unknown_host_key(world, build):
    (build.folder / "known_hosts").write_text("")
    assert "host key is unknown: run `ssh build` once" in trouble(world)
    assert (build.folder / "known_hosts").read_text() == ""


@pytest.mark.slow
def test_a_changed_host_key(world, build):
    known = build.folder / "known_hosts"
    known.write_text(known.read_text().replace(build.host_key, new_key(world.path / "other")))
    assert "host key has changed" in trouble(world)


@pytest.mark.slow
def test_a_login_that_wants_a_password(world, serve_ssh):
    build = serve_ssh(world, config=["PasswordAuthentication yes"])
    (build.folder / "authorized_keys").write_text("")
    world.env |= {"SSH_ASKPASS": str(world.script("ask", "touch ~/asked")), "DISPLAY": ":9"}
    assert "wants a password: run `ssh-copy-id build`" in trouble(world)
    world.person("surrogate", "read", "target@build").sees("wants a password")
    assert not (world.home / "asked").exists()


@pytest.mark.slow
def test_a_missing_surrogate(world, build):
    write_machines(world, build={"command": "/opt/nowhere/surrogate"})
    assert "no surrogate at '/opt/nowhere/surrogate': install" in trouble(world)


@pytest.mark.slow
def test_the_first_release(world, build, far):
    said = "surrogate: error: No such command 'far-end'"
    shutil.move(far.script("old", f'echo "{said}" >&2; exit 2'), build.program)
    assert "too old" in trouble(world)


def test_a_release_that_speaks_otherwise_gets_no_request(world, build, far):
    hello = {"protocols": [2], "version": "9.0", "program": "x", "restricted": False}
    greeting = f"echo 'surrogate-far-end {json.dumps({'hello': hello})}'; cat >> ~/asked"
    shutil.move(far.script("new", greeting), build.program)
    assert "'9.0' does not understand" in trouble(world)
    assert not (far.home / "asked").exists() or not (far.home / "asked").read_text()


def test_a_machine_that_is_down_costs_a_warning(world, build, serve_ssh):
    world.shell("here"), serve_ssh(world, "other").world.shell("there")
    build.shut_down()
    listing = world.ok("who", "--machine", "all")
    assert [row["session"] for row in listing["sessions"]] == ["here", "there@other"]
    assert ["build cannot be reached" in each for each in listing["warnings"]] == [True]
    assert world.surrogate("--json", "who", "--machine", "build").error == "unreachable"
    assert "Connection refused" in trouble(world)
    assert world.ok("audit")["actions"][0]["outcome"] == "failed: unreachable"
    paused = world.surrogate("--json", "pause", "--machine", "all")
    assert paused.error == "unreachable" and world.refused("run", "here", "true") == "paused"


@pytest.mark.slow
@pytest.mark.parametrize("where", ["login", "shared connection", "rc file"])
def test_a_machine_that_hangs_costs_a_warning(world, serve_ssh, where):
    build = serve_ssh(world, cuttable=True)
    world.shell("here")
    if where == "shared connection":
        world.ok("machines")
        build.cable.strand()
    elif where == "rc file":
        shutil.move(build.world.script("asks", "echo Update?; read answer"), build.program)
    build.cable.is_silent = where != "rc file"
    listing = world.ok("who", "--machine", "all")
    assert listing["count"] == 1
    assert ["build cannot be reached" in each for each in listing["warnings"]] == [True]


def test_a_caller_with_other_keys_gets_its_own_login(world, build):
    for agent in ("/nowhere/mine", "/nowhere/mine", "/nowhere/theirs"):
        world.ok("machines", env={"SSH_AUTH_SOCK": agent})
    assert build.logins() == 2


@pytest.mark.slow
def test_a_machine_whose_tmux_hangs_costs_a_listing_one_warning(world, far):
    world.shell()
    far.script("tmux", "exec sleep 60")
    listing = world.ok("who", "--machine", "all")
    assert listing["count"] == 1
    assert listing["warnings"] == ["build cannot be reached: it did not answer in 4.5 s"]


def test_a_restricted_key_with_a_bad_name_is_named(world, build):
    build.authorize("""restrict,command="~/.local/bin/surrogate far-end --agent 'a b'\"""")
    assert (
        "--agent takes a machine's name" in world.ok("machines")["machines"][0]["error"]["message"]
    )
