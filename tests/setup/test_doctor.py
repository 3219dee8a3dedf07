"""The doctor finds what is broken, gives its fix, and keeps away from the user's sessions."""

import pytest
from support.world import eventually

from surrogate.agents.profiles import all_profiles


def examine(world, **options):
    done = world.call("surrogate-doctor", "--json", **options)
    checks = {check["name"]: check for check in done.json["checks"]}
    failures = [check for check in checks.values() if check["status"] == "fail"]
    assert done.code == (1 if failures else 0), done
    assert all(check["fix"] for check in failures)
    return checks


def failing(checks):
    return [name for name, check in checks.items() if check["status"] == "fail"]


def configure(world, name, text):
    (world.home / ".config/surrogate").mkdir(parents=True, exist_ok=True)
    (world.home / ".config/surrogate" / name).write_text(text)


def test_the_round_trip_is_private_and_leaves_nothing_running(route):
    namesake = route.recorder("doctor")
    socket = next(route.path.glob("tmux-*/default"), "")
    inside = {"TMUX": f"{socket},1,0", "TMUX_PANE": "%0", "ZMX_SESSION": "doctor"}
    before = set(route.processes())
    checks = examine(route, env=inside)
    assert failing(checks) == []
    assert checks[f"{route.host} round trip"]["status"] == "ok"
    assert route.records() == []
    eventually(lambda: set(route.processes()) <= before)
    namesake.expect_nothing()


def test_with_no_host_it_says_how_to_install_tmux(world, tools):
    (world.bin / "surrogate-doctor").symlink_to(tools / "surrogate-doctor")
    done = world.call("surrogate-doctor", env={"PATH": str(world.bin)})
    assert done.code == 1
    assert "fix: install tmux 3.2 or later" in done.out


@pytest.mark.parametrize(
    ("script", "name"),
    [("echo tmux 3.1c", "tmux"), ('[ "$2" = -V ] && echo tmux 3.4', "tmux round trip")],
)
def test_an_old_or_broken_tmux(world, script, name):
    world.script("tmux", script)
    assert failing(examine(world)) == [name]


def test_each_broken_part_is_reported(world):
    world.ok("type", world.recorder("target", "line").name, "hello")
    world.log.write_text(world.log.read_text().replace("hello", "hullo"))
    world.ok("shell-setup", "--install")
    (world.home / ".zshrc").write_text("")
    configure(world, "policy.toml", "[[deny]]\ntraget = 'x'\n")
    world.script("dcg", "exit 2")
    checks = examine(world, env={"SURROGATE_ZMX_ROUTE": "sideways"})
    expected = ["variables", "policy", "dcg", "tmux round trip", "log", "shell block"]
    assert failing(checks) == expected
    assert "traget" in checks["policy"]["detail"]
    assert world.call("sh", "-c", checks["shell block"]["fix"]).code == 0
    world.ok("shell-setup", "--check")


def test_each_working_part_is_reported(world):
    world.ok("shell-setup", "--install")
    configure(world, "policy.toml", "[[deny]]\ntarget = '*'\n")
    world.script("dcg", """echo '{"decision": "allow"}'""")
    checks = examine(world)
    assert failing(checks) == []
    assert {checks[name]["status"] for name in ("policy", "dcg", "log", "shell block")} == {"ok"}


@pytest.mark.slow
def test_an_agent_that_is_newer_than_any_tested_is_named(world):
    tested = {name: profile.tested for name, profile in all_profiles().items()}
    world.script("claude", f"echo '{tested['claude']} (Claude Code)'")
    world.script("codex", "echo codex-cli 0.1000.0")  # As text, this would sort before it.
    world.script("pi", "echo 0.9.0 >&2")
    world.script("gemini", "echo 'needs Node 99.0'; exit 1")
    world.script("opencode", f"echo {tested['opencode']}.1")
    done = world.call("surrogate-doctor", "--json")
    checks = {check["name"]: check for check in done.json["checks"]}
    assert done.code == 0 and checks["gemini"]["status"] == "off"
    assert checks["pi"]["detail"].startswith("version 0.9.0;")
    assert [warning.split()[0] for warning in done.json["warnings"]] == ["codex", "opencode"]
    assert f"0.1000.0 is newer than any tested ({tested['codex']})" in checks["codex"]["detail"]


@pytest.mark.slow
def test_a_scheduler_job_that_lost_a_file(world):
    world.env["SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL"] = "1"
    world.ok("auto-prune", "install", "--scheduler", "systemd")
    assert examine(world)["scheduler"]["status"] == "ok"
    next(world.home.rglob("*.service")).unlink()
    assert failing(examine(world)) == ["scheduler"]


def test_a_log_that_cannot_be_written(world):
    world.log.mkdir()
    assert failing(examine(world)) == ["log"]
