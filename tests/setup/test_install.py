"""Every way of installing, each from a temporary clone into a temporary home."""

import os
import re
import sys

import httpx
import psutil
import pytest
from support.installing import AUTHOR, SLOW, commit, succeed
from support.manual import example
from support.served import LINK, Served
from support.world import eventually

from surrogate.model.states import NeedKind

COMMANDS = ("surrogate", "surrogate-brief", "surrogate-doctor", "surrogate-shell-setup")


def delivers(world, surrogate, name):
    agent = world.agent(name)
    succeed(world, surrogate, "type", "--message", name, "please review my patch")
    (message,) = eventually(agent.submitted)
    assert "please review my patch" in message


def serves_a_users_program(world, python):
    """The manual's examples pass a strict type check, a slip does not, and the first one runs."""
    for number, heading in enumerate(("Start here", "Errors", "Several agents")):
        (world.home / f"example{number}.py").write_text(example("docs/python.md", heading))
    slips = "import surrogate\nturn = surrogate.Client().wait('a')\nturn.replay\nturn.reply = ''\n"
    (world.home / "slips.py").write_text(slips)
    checked = world.call(
        *(sys.executable, "-m", "mypy", "--strict", "--python-executable", str(python), "."),
        timeout=SLOW,
    )
    assert re.findall(r"(?m)^(\S+): error", checked.out) == ["slips.py:3", "slips.py:4"], checked
    reviewer = world.agent("reviewer")
    world.script("make", "echo 2 passed")
    assert "Reply to: 2 passed confirmed" in succeed(world, python, "example0.py")
    assert len(reviewer.submitted()) == 1


def runs_the_demo(world, surrogate, name):
    """The steps of demo.sh, and then the page."""
    argv, agent = world.agent_command(name)
    succeed(world, surrogate, "new", "--name", name, "--", *argv)
    reply = succeed(world, surrogate, "type", "--message", "--wait", name, "please review")
    assert "Reply to: please review" in reply and agent.messages() == ["please review"]
    assert "please review" in succeed(world, surrogate, "read", name, "--conversation")
    assert world.call(str(surrogate), "send", name, "C-c").code == 4
    assert "reserved-key" in succeed(world, surrogate, "audit")
    succeed(world, surrogate, "audit", "verify")
    served = Served(world, before=("env", f"PATH={surrogate.parent}:{world.env['PATH']}")).sign_in()
    assert str(surrogate) in psutil.Process(served.terminal.process.pid).cmdline()
    page = served.request("GET", "/").text
    files = {*re.findall(r"/static/[\w.]+", page)}
    assert files and all(served.request("GET", file).status_code == 200 for file in files)
    assert served.act("say", name, text="from the page", to_agent=True)["ok"]
    assert eventually(lambda: agent.messages()[1:]) == ["from the page"]
    served.stop()


def hook_runs(world, agent):
    """Whether the launcher that `setup` once wrote records an event."""
    (launcher,) = world.home.glob(f".{agent}/**/surrogate-hook")
    succeed(world, launcher, "start", input="{}")
    states = [*world.state.glob(f"hooks/{agent}-*/state.json")]
    for state in states:
        state.unlink()
    return bool(states)


def diagnosis(world):
    checks = world.call("surrogate-doctor", "--json").json["checks"]
    return [check["status"] for check in checks if check["name"] in ("commands", "git hook")]


@pytest.mark.slow
def test_from_a_wheel_and_from_a_git_url(machine, clone):
    venv, pip = machine.path / "venv", (sys.executable, "-m", "pip")
    succeed(machine, sys.executable, "-m", "venv", "--without-pip", venv)
    succeed(machine, *pip, "wheel", "--no-deps", "--wheel-dir", machine.path, clone)
    pip = (*pip, "--python", venv / "bin/python")
    sources = {"wheel": next(machine.path.glob("*.whl")), "git": f"git+{clone.as_uri()}"}
    for name, source in sources.items():
        succeed(machine, *pip, "install", "--no-compile", source)
        if name == "wheel":
            serves_a_users_program(machine, venv / "bin/python")
            machine.person(venv / "bin/surrogate", "serve").sees("pip install '.[web]'", 60)
            succeed(machine, *pip, "install", "--no-compile", f"{source}[web]")
        runs_the_demo(machine, venv / "bin/surrogate", name)
        succeed(machine, venv / "bin/surrogate-shell-setup", "--install")
        if name == "wheel":
            for agent in ("opencode", "pi"):
                succeed(machine, venv / "bin/surrogate", "setup", agent)
        assert hook_runs(machine, "pi")
        succeed(machine, *pip, "uninstall", "--yes", "surrogate-gateway")
        assert not hook_runs(machine, "pi")


@pytest.mark.slow
def test_install_sh_and_its_git_hook(machine, clone):
    """One story, since each fresh install takes a while."""
    bin, data = machine.home / ".local/bin", machine.path / "it's data"
    machine.env |= {"PATH": f"{bin}:{machine.env['PATH']}", "XDG_DATA_HOME": str(data)}
    original = machine.script("original", "echo the Bash tool")
    bin.mkdir(parents=True)
    (bin / "surrogate").symlink_to(original)
    machine.script("hook", 'echo ran >>"$HOME/own-hook"').rename(clone / ".git/hooks/post-commit")

    def version():
        return succeed(machine, "surrogate", "--version").split()[1]

    succeed(machine, clone / "install.sh")
    for name in COMMANDS:
        assert "Usage" in succeed(machine, bin / name, "--help")
    assert succeed(machine, bin / "surrogate.backup.1") == "the Bash tool\n"
    succeed(
        machine,
        data / "surrogate/venv/bin/python",
        "-c",
        "import apprise, genai_prices, mcp, textual",
    )
    served = Served(machine)
    assert "surrogate.key" in served.request("GET", "/static/server.js").text
    served.stop()
    assert list(
        data.glob("surrogate/venv/lib/*/site-packages/surrogate/gateway/__pycache__/gate.*")
    )
    delivers(machine, bin / "surrogate", "agent")
    assert diagnosis(machine) == ["ok", "ok"]
    succeed(machine, "surrogate", "setup", "claude")
    succeed(machine, "surrogate-shell-setup", "--install")
    (data / "surrogate/shell/session.sh").write_text("# of an earlier release")

    # A commit on main installs that commit, and not the work tree.
    (clone / "surrogate/__init__.py").write_text('__version__ = "7.0"\n')
    assert diagnosis(machine) == ["fail", "ok"]
    succeed(machine, "git", "add", ".", cwd=clone)
    (clone / "surrogate/__init__.py").write_text('__version__ = "7.1"\n')
    succeed(machine, "git", *AUTHOR, "commit", "-qm", "A change", cwd=clone)
    assert version() == "7.0"
    assert diagnosis(machine) == ["ok", "ok"]
    succeed(machine, "surrogate-shell-setup", "--check")

    # Neither a broken commit nor one on another branch replaces it.
    gateway = (clone / "surrogate/gateway/gate.py").read_text()
    (clone / "surrogate/gateway/gate.py").write_text("not Python (")
    commit(machine, clone, "8.0")
    (clone / "surrogate/gateway/gate.py").write_text(gateway)
    succeed(machine, "git", "switch", "-qc", "topic", cwd=clone)
    commit(machine, clone, "9.0")
    assert version() == "7.0"
    assert len(list(data.glob("surrogate/build.*"))) == 1 and hook_runs(machine, "claude")
    assert [path.name for path in bin.glob("*.backup.*")] == ["surrogate.backup.1"]
    assert (machine.home / "own-hook").read_text() == "ran\n" * 3

    (clone / ".git/hooks/post-commit").unlink()
    assert diagnosis(machine) == ["fail", "fail"]


@pytest.mark.slow
def test_install_sh_names_the_python_that_it_needs(machine, clone):
    for name in ("python3", "python3.11", "python3.12", "python3.13", "python3.14"):
        machine.script(name, "exit 1")
    done = machine.call(str(clone / "install.sh"))
    assert done.code == 1
    assert "Python 3.11 or later is needed" in done.err
    assert not [path for path in machine.home.rglob("*") if path.is_file()]


@pytest.mark.slow
def test_the_demo_shows_a_round_trip_and_touches_no_other_session(machine, clone):
    namesake = machine.recorder("reviewer")
    shown, logged = succeed(machine, clone / "demo.sh").split("$ surrogate audit\n")
    assert "stand-in" in shown
    assert "Reply to: please review my patch" in shown
    assert "please review my patch" in logged
    assert "reserved-key" in logged
    assert machine.records() == []
    namesake.expect_nothing()


@pytest.mark.slow
def test_the_demo_serves_a_fleet_in_every_state_with_no_terminal(machine, clone):
    own = machine.recorder("api")
    demo = machine.spawn(clone / "demo.sh", "--serve", start_new_session=True)
    try:
        address, token = next(filter(None, (re.match(LINK, line) for line in demo.stdout))).groups()
        with httpx.Client(base_url=f"{address}/api/", trust_env=False, timeout=60) as client:
            key = client.post("sign-in", json={"token": token}).json()["key"]
            client.headers["authorization"] = f"Bearer {key}"

            def fleet():
                cards = client.get("live").json()["fleet"]["sessions"]
                needs = {need["kind"] for card in cards for need in card["needs"]}
                # A draft or a stall takes minutes, and the demo kills only a host.
                absent = {NeedKind.DRAFT, NeedKind.STALLED, NeedKind.CUT_OFF}
                return needs == set(NeedKind) - absent and cards

            cards = eventually(fleet)
            night = client.get("report", params={"since": "12h"}).json()["totals"]
            (grant,) = client.get("grants").json()["grants"]
    finally:
        demo.terminate()
        demo.communicate(timeout=60)
    assert {"idle", "running", "ended"} < {card["status"] for card in cards} and len(cards) == 12
    asked = {card["dialog"]["asks"] for card in cards if "dialog" in card}
    assert asked == {"permission", "question", "plan"} and len(grant["sessions"]) == 4
    assert night["working_seconds"] > 8 * 3600 and night["commits"] == 12 and night["cost_usd"]
    assert any(card["queue"] for card in cards) and any(card["paused"] for card in cards)
    assert not os.path.exists(next(card["folder"] for card in cards if card["folder"]))
    assert machine.records() == []
    own.expect_nothing()
