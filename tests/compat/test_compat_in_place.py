"""A release is installed for real and put to work, and the present code is installed over it."""

import subprocess

import pytest
from support.installing import succeed
from support.served import Served
from support.world import ROOT, SHELLS, eventually

from compat import mcp_tools
from compat.releases import TEAM_RELEASES
from surrogate import __version__


@pytest.fixture
def installed(machine, release):
    """A world whose `surrogate` is that of the release, from its own install.sh."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", release], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone has no commit {release}")
    (machine.path / release).mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=machine.path / release, check=True)
    machine.env["PATH"] = f"{machine.home}/.local/bin:{machine.env['PATH']}"
    succeed(machine, machine.path / release / "install.sh")
    return machine


def is_present_code(world):
    return world.call("sh", "-c", "surrogate --json --version").json["version"] == __version__


def tool(request, name, **arguments):
    return request("tools/call", name=name, arguments=arguments)["structuredContent"]


def builds(world):
    return len([*world.home.glob(".local/share/surrogate/build.*")])


@pytest.mark.slow
def test_sessions_and_all_that_was_set_up_go_on(installed, clone):
    world, go = installed, installed.path / "go"
    agent = world.agent()
    for name in ("build", "held", "idle"):
        world.ok("new", "--name", name, "--", *SHELLS["bash"])
    world.ok("rename", "build", "my-build")
    world.ok("type", "--stage", "agent", "staged before")
    world.ok("pause", "held")
    world.ok("shell-setup", "--install")
    cron = succeed(
        world, "surrogate", "auto-prune", "install", "--older-than", "1h", "--scheduler", "cron"
    )
    command = f"until [ -e {go} ]; do sleep 0.1; done; echo built"
    assert world.surrogate("run", "my-build", command, "-t", "0").code == 124
    assert not is_present_code(world)

    succeed(world, clone / "install.sh")
    assert is_present_code(world)

    assert world.status("my-build") == "running"
    go.touch()
    assert world.ok("wait", "my-build")["output"] == "built"
    assert world.ok("run", "my-build", "echo new")["output"] == "new"
    assert world.refused("type", "held", "x") == "paused"
    world.ok("submit", "agent")
    assert eventually(agent.messages) == ["staged before"]
    assert "function" in world.call("bash", "-ic", "type claude").out
    world.make_quiet("idle", hours=2)
    succeed(world, "sh", "-c", cron.split(maxsplit=5)[5])
    assert world.status("idle") is None and world.records()[-1]["intent_reason"] == "auto-prune"
    checks = {check["name"]: check for check in world.surrogate("doctor", "--json").json["checks"]}
    assert checks["commands"]["status"] == "ok"
    assert world.ok("audit", "verify")["records"] == len(world.records())


@pytest.mark.slow
@pytest.mark.parametrize("release", TEAM_RELEASES)
def test_sessions_that_it_left_behind_are_listed_restarted_and_reported(installed):
    world = installed
    agents = {name: world.new_agent(name, options=("--tag", "team=a")) for name in ("cut", "on")}
    world.agent("typed")
    for name in ("cut", "on", "typed"):
        world.ok("type", "--wait", name, "MOCK:SAY=before")
    task = world.ok("type", "cut", "the task MOCK:SLOW=300")["id"]
    world.ok("new", "--name", "job", "--wait", "--", "true")
    for name in ("cut", "job"):
        world.end(name)
    assert not is_present_code(world) and not (world.state / "history").exists()

    world.env["PATH"] = world.env["PATH"].partition(":")[2]  # The present code comes next on it.
    assert is_present_code(world)
    (row,) = world.ok("who", "--lost", "--tag", "team=a")["sessions"]
    assert (row["session"], row["needs"][0]["kind"], row["needs"][0]["id"]) == ("cut", "lost", task)
    assert world.ok("who", "--lost")["count"] == 1
    parts = {part["session"]: part for part in world.ok("report")["sessions"]}
    for name in ("cut", "on", "typed"):
        assert parts[name]["turns"]["answered"] == 1 and "turns" in parts[name]["unknown"]
    assert parts["cut"]["turns"]["cut_off"] == 1
    world.ok("restart", "--lost")
    assert agents["cut"].starts()[1].startswith("--resume ") and len(agents["on"].starts()) == 1
    world.end("on")
    eventually(lambda: [r["session"] for r in world.ok("who", "--lost")["sessions"]] == ["on"])


@pytest.mark.slow
@pytest.mark.parametrize("release", TEAM_RELEASES)
def test_a_wait_and_an_mcp_server_go_on_in_their_own_build(installed, clone):
    world, go = installed, installed.path / "go"
    agent = world.agent()
    for name in ("build", "held"):
        world.ok("new", "--name", name, "--", *SHELLS["bash"])
    world.ok("pause", "held")
    command = f"until [ -e {go} ]; do sleep 0.1; done; echo built; (exit 3)"
    run = world.spawn("surrogate", "run", "build", command, "-t", "900")
    world.shows("build", "[run ")

    # The server has made no call yet, so it has most of its imports still to come.
    with mcp_tools.connected(world) as old_server:
        succeed(world, clone / "install.sh")
        assert is_present_code(world) and builds(world) == 2

        go.touch()
        assert (run.communicate(timeout=60)[0], run.returncode) == ("built\n", 3)
        assert tool(old_server, "run", session="build", command="echo old")["output"] == "old"
        said = tool(old_server, "type", session="agent", text="by the old server", wait=True)
        assert said["ok"] and agent.messages() == ["by the old server"]
        assert tool(old_server, "type", session="held", text="x")["error"]["code"] == "paused"
    assert world.ok("audit", "verify")["records"] == len(world.records())

    # The next upgrade finds a server of the present code, and none of the release.
    with mcp_tools.connected(world) as server:
        (clone / "surrogate/verbs/run.py").write_text("")
        succeed(world, clone / "install.sh")
        assert tool(server, "run", session="build", command="echo on")["output"] == "on"
    assert builds(world) == 2


@pytest.mark.slow
@pytest.mark.parametrize("release", TEAM_RELEASES)
def test_a_courier_a_journal_and_the_page_go_on(installed, clone):
    world = installed
    agent = world.new_agent()
    world.ok("new", "--name", "build", "--", *SHELLS["bash"])
    before = world.ok("run", "--key", "k", "build", "echo before")
    world.ok("pause", "agent")
    world.ok("type", "--queue", "agent", "queued before")
    old_page = Served(world).sign_in()
    assert world.couriers() and world.writers() and not is_present_code(world)

    succeed(world, clone / "install.sh")
    assert is_present_code(world)

    world.ok("type", "--queue", "--after", "1h", "agent", "not for the old courier to type")
    world.ok("type", "--queue", "agent", "queued after")
    assert world.person("surrogate", "resume", "agent").process.wait(30) == 0
    world.ok("wait", "agent")
    assert agent.messages() == ["queued before", "queued after"]
    assert [row["waits_for"] for row in world.ok("queue")["messages"]] == ["time"]
    assert world.ok("run", "--key", "k", "build", "echo before")["id"] == before["id"]
    world.ok("run", "build", "echo after")
    assert world.ok("log", "build", "--grep", "^(before|after)$")["matches"] == 2
    assert world.ok("restart", "--force", "agent")["conversation"]
    assert old_page.card("build")
    old_page.stop()
    assert Served(world, port=old_page.port).sign_in(old_page.key).card("agent")


@pytest.mark.slow
@pytest.mark.parametrize("release", TEAM_RELEASES)
def test_a_machine_with_the_release_and_one_with_the_present_code_call_each_other(
    installed, make_world, serve_ssh
):
    present = make_world()
    for near, far, name in ((present, installed, "old"), (installed, present, "new")):
        agent = far.agent()
        serve_ssh(near, name, far)
        found = near.ok("machines")
        (row,) = found["machines"]
        assert (found["version"] == __version__) != (row["version"] == __version__)
        checks = {each["name"]: each for each in near.surrogate("--json", "doctor").json["checks"]}
        assert checks[f"machine {name}"]["status"] == "ok"
        near.ok("new", "--machine", name, "--name", "build", "--", *SHELLS["bash"])
        assert near.ok("run", f"build@{name}", "echo far")["output"] == "far"
        assert "far" in near.ok("log", f"build@{name}", "--cmd", "last")["text"]
        said = near.ok("type", "--wait", f"agent@{name}", "hello")
        assert (said["reply"], agent.messages()) == ("Reply to: hello", ["hello"])
        assert near.refused("send", f"build@{name}", "C-c") == "reserved-key"
        assert near.ok("who", "--machine", name)["count"] == 2
