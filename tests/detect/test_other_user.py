"""A shell that sudo runs as another user, whose terminal and jobs are out of the caller's reach."""

import os
import shutil
import sys

import pytest
from support.world import eventually

pytestmark = pytest.mark.skipif(
    os.getuid() != 0 or not (shutil.which("sudo") and shutil.which("setpriv")),
    reason="needs root, sudo and setpriv",
)


@pytest.fixture
def other(host):
    # Without its capabilities, root is an ordinary user to the terminals and jobs of others.
    plain = "setpriv --bounding-set -all --inh-caps -all"
    host.script("surrogate", f'exec {plain} {sys.executable} -m surrogate "$@"')
    host.sudo_shell()
    return host


def test_it_takes_commands(other):
    done = other.surrogate("run", "shell", "id -un; sh -c 'exit 3'")
    assert (done.code, done.out) == (3, "nobody\n")


@pytest.mark.parametrize(
    ("keys", "shown"), [("echo mine ", "echo mine"), ("read -n1 -p 'Deploy? '\r", "\nDeploy?")]
)
def test_a_half_typed_line_or_a_question_is_no_prompt(other, keys, shown):
    other.press("shell", keys)
    other.shows("shell", shown)
    before = other.screen("shell")
    assert other.refused("run", "shell", "echo hi") == "not-at-prompt"
    assert "no empty prompt" in other.records()[-1]["message"]
    assert other.screen("shell") == before


def test_interrupt_says_that_only_a_person_can_stop_its_job(other):
    assert other.surrogate("run", "-t", "0.3", "shell", "sleep 600").code == 124
    eventually(lambda: other.ok("explain", "shell")["evidence"]["foreground"] == "sleep")
    done = other.surrogate("--json", "interrupt", "shell")
    assert (done.code, done.error) == (4, "not-yours")
    assert "runs as another user" in done.json["error"]["message"]
    assert other.records()[-1]["decision"] == "deny"
    other.press("shell", "\x03")
    assert other.ok("wait", "shell")["exit_code"] == 130


def test_interrupt_gives_the_true_reason_for_a_job_that_type_started(other):
    other.ok("type", "shell", "sleep 600")
    other.runs("shell", "sleep")
    assert "runs as another user" in other.surrogate("interrupt", "shell").err


@pytest.mark.parametrize("verb", [["type"], ["run", "-t", "0"]])
def test_ones_own_job_behind_sudo_is_interrupted(host, verb):
    host.shell()
    host.surrogate(*verb, "shell", f"sudo -u nobody TEST_WORLD={host.path} sleep 600")
    host.runs("shell", "sleep")
    assert host.ok("interrupt", "shell")["status"] == "idle"
