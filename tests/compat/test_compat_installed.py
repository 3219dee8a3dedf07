"""The commands, hooks and jobs that a pinned release installed work with the present code."""

import json
import plistlib
import re
import shlex
import shutil

import pytest
from support.world import ROOT


def test_the_commands_from_install_sh(upgraded):
    def run(name, *arguments):
        return upgraded.call(str(upgraded.home / ".local/bin" / name), "--json", *arguments).json

    assert run("surrogate", "--version")["version"]
    assert run("surrogate-brief", "--show-config")["model"]
    assert run("surrogate-shell-setup", "--show")["blocks"]
    assert run("surrogate-doctor", "--nonsense")["next"] == ["surrogate help doctor"]


def test_the_git_hook_reinstalls(upgraded):
    """A stand-in plays install.sh, which test_install.py runs for real."""
    clone, called = upgraded.path / "clone", upgraded.path / "called"
    shutil.copytree(ROOT / "hooks", clone / "hooks")
    (clone / "install.sh").write_text(f'echo "$@" > {called}\n')
    author = "-c user.name=Test -c user.email=test@example.com"
    commit = f"git init -q -b main && git add . && git {author} commit -qm Change"
    assert upgraded.call("sh", "-c", commit, cwd=clone).code == 0
    assert called.read_text() == f"--head-of {clone}\n"


def test_claudes_hook_runs_and_setup_knows_it_as_its_own(upgraded):
    def commands():
        settings = json.loads((upgraded.home / ".claude/settings.json").read_text())
        groups = settings.get("hooks", {}).get("PreToolUse", [])
        return [hook["command"] for group in groups for hook in group["hooks"]]

    def answer():
        (command,) = commands()
        call = {"tool_name": "Bash", "tool_input": {"command": "tmux send-keys hi"}}
        return upgraded.call("sh", "-c", command, input=json.dumps(call)).out

    assert '"deny"' in answer()
    assert "warnings" not in upgraded.ok("setup", "claude")
    assert '"deny"' in answer()
    for agent in ("claude", "codex"):
        upgraded.ok("setup", agent, "--remove")
    assert commands() == []
    assert not [*upgraded.home.rglob("SKILL.md*"), *upgraded.home.glob(".claude/hooks/*")]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_shell_block_works_with_the_present_scripts(upgraded, shell):
    """install.sh replaces the scripts, and leaves the block that calls them."""
    for script in (upgraded.home / ".local/share/surrogate/shell").glob("*.*"):
        shutil.copy(ROOT / "shell-setup" / script.name, script)
    (upgraded.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    upgraded.script("claude", 'echo "got $1"')
    done = upgraded.call(shell, "-ic", "type claude; claude hello")
    assert "function" in done.out
    assert done.out.endswith("got hello\n")


def test_the_shell_block_comes_out_whole(upgraded):
    upgraded.ok("shell-setup", "--uninstall")
    assert (upgraded.home / ".bashrc").read_text() == "PS1='ready> '\n"
    assert not (upgraded.home / ".zshrc").exists()
    assert not (upgraded.home / ".config/fish/config.fish").exists()


def cron_job(world):
    return (world.path / "crontab").read_text().split(maxsplit=5)[5]


def systemd_job(world):
    unit = (world.home / ".config/systemd/user/surrogate-auto-prune.service").read_text()
    return " ".join(["env", *re.findall("(?m)^(?:Environment|ExecStart)=(.*)", unit)])


def launchd_job(world):
    agent = plistlib.loads((world.path / "launchd.plist").read_bytes())
    variables = map("=".join, agent["EnvironmentVariables"].items())
    return shlex.join(["env", *variables, *agent["ProgramArguments"]])


@pytest.mark.parametrize("job", [cron_job, systemd_job, launchd_job])
def test_the_scheduled_job_prunes(upgraded, job):
    upgraded.shell("idle")
    upgraded.tmux("set-option", "-t", "=idle:", "@surrogate", "1")
    # A job that had lost its socket folder would reach the machine's own sessions.
    assert f"TMUX_TMPDIR={upgraded.path}" in job(upgraded)
    done = upgraded.call("sh", "-c", job(upgraded))
    assert (done.code, done.err) == (0, "")
    last = upgraded.records()[-1]
    assert (last["session"], last["decision"]) == ("idle", "allow")
    assert last["intent_reason"] == "auto-prune"


def test_the_schedule_is_shown_and_can_be_disabled(upgraded):
    status = upgraded.ok("auto-prune", "status")
    assert (status["scheduler"], status["every_seconds"]) == ("systemd", 3600)
    assert (status["older_than"], status["problem"]) == ("0", None)
    assert status["last_result"]["ok"]
    assert len(upgraded.ok("auto-prune", "disable")["removed"]) == 2
    assert not list(upgraded.home.glob(".config/systemd/user/*"))
