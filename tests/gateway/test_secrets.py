"""A secret is refused where its prompt can be known, and is in no file where it cannot."""

import shutil
import sys

import pytest
from support.world import eventually, relayed

from surrogate.detect import prompts

# A raw-mode prompt, as inquirer and prompt_toolkit draw one. It writes down what it was given.
MASKED = """
import os, sys, tty
prompt, mask = sys.argv[1:]
tty.setraw(0)
line = b""
os.write(1, prompt.encode())
while (key := os.read(0, 1)) != b"\\r":
    line = line[:-1] if key == b"\\x7f" else line + key
    shown = line.decode() if mask == "echo" else mask * len(line)
    os.write(1, f"\\r\\x1b[K{prompt}{shown}".encode())
open("got", "wb").write(line)
os.read(0, 1)
"""


def masked(world, prompt, mask=""):
    world.start("asks", str(world.script("masked", MASKED, sys.executable)), prompt, mask)
    world.shows("asks", prompt.strip())


def got(world):
    world.press("asks", "\r")
    eventually((world.home / "got").exists)
    return (world.home / "got").read_text()


def assert_refused(world, name="asks"):
    assert world.refused("type", name, "hunter2") == "secret"
    assert world.records()[-1]["decision"] == "deny"
    assert "hunter" not in world.stored()


@pytest.mark.each_case
@pytest.mark.parametrize(
    ("prompt", "mask"),
    [
        ("? Password: [input is masked] ", ""),
        ("API key: ", "*"),
        ("? Enter your password ", "*"),
        ("? Losung [input is masked]", ""),
        ("? Losung ", "*"),
        ("Password> ", "*"),
        ("Losung ", "*"),
        ("Losung: ", "*"),
        ("Wort? ", "•"),
    ],
)
def test_a_masked_prompt_is_known_by_its_words_or_by_its_masks(host, prompt, mask):
    masked(host, prompt, mask)
    assert_refused(host)
    assert got(host) == ""


@pytest.mark.parametrize(
    ("shell", "asks"),
    [
        ("bash", "read -s -n 40 -p 'Token: ' x"),
        ("bash", "read -s -n 40 -p 'Losung ' x"),
        ("zsh", "read -s -k 40 'x?Losung '"),
        ("fish", "read -s x"),
        ("fish", "function ask; read -g -s -P 'Losung> ' x; end\rask"),
        ("bash", "ask() { read -e -s -p 'Password> ' x; }\rask"),
        ("fish", "function ask; read -g -s -P 'Losung: ' x; end\rask"),
    ],
)
def test_a_builtin_that_hides_its_input_gets_none(host, shell, asks):
    host.shell("asks", shell)
    host.press("asks", asks + "\r")
    eventually(lambda: host.screen("asks").rstrip().endswith(("Token:", "Losung", "g:", ">")))
    assert_refused(host)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not on PATH")
def test_a_wrapped_passphrase_prompt_behind_a_relay_is_a_secret(host):
    key = host.home / ("k" * 150)
    assert host.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "opensesame", "-f", key).code == 0
    socket = str(host.path / "agent")
    host.start("asks", *relayed("ssh-agent", "-a", socket, "ssh-add", str(key), name="relay"))
    host.shows("asks", "k:")
    assert_refused(host)


def test_a_wrapped_prompt_behind_ssh_is_known_by_its_earlier_row(world):
    ssh = f'exec -a ssh {sys.executable} -c "$0" "$1" ""'
    world.start("asks", "bash", "-c", ssh, MASKED, f"Enter passphrase for /home/{'k' * 150}: ")
    world.shows("asks", "k:")
    assert_refused(world)


@pytest.mark.parametrize(
    "call", [("type", "asks", "hunter2"), ("send", "asks", "hun", "t", "0x65", "r2", "Enter")]
)
def test_text_that_an_unknown_prompt_does_not_echo_is_in_no_file(host, call):
    masked(host, "Losung: ")
    assert host.ok(*call)["delivery"] == "sent"
    eventually(lambda: (host.home / "got").exists() and (host.home / "got").read_text())
    assert (host.home / "got").read_text() == "hunter2"
    assert "hun" not in host.stored().replace("hung", "")
    assert [record["detail_length"] for record in host.records()] == [7, 7]


def test_staged_or_refused_text_at_an_unknown_prompt_is_in_no_file(world):
    masked(world, "Losung: ")
    world.ok("type", "--stage", "asks", "hunter2")
    world.ok("pause")
    assert world.refused("type", "asks", "hunter3") == "paused"
    assert "hunter" not in world.stored()


def test_text_is_logged_once_the_screen_has_echoed_it(host):
    masked(host, "Name: ", "echo")
    host.ok("type", "asks", "Ada Lovelace")
    attempt, outcome = host.records()
    assert (attempt["detail"], attempt["detail_length"]) == ("", 12)
    assert outcome["detail"] == "Ada Lovelace" and "Ada Lovelace" in host.surrogate("audit").out


def test_a_command_of_new_is_redacted_before_it_is_quoted(host):
    job = host.ok("new", "--wait", "--", "sh", "-c", "export TOKEN='Aa1secret'")
    (recipe,) = host.state.glob("recipes/*.json")  # `restart` needs it until the session is pruned.
    assert "Aa1secret" in recipe.read_text() and recipe.stat().st_mode & 0o777 == 0o600
    host.ok("prune-sessions", job["alias"])
    host.shell()
    host.ok("run", "shell", "export TOKEN='Aa1secret'")
    assert "TOKEN" in host.records()[0]["detail"]
    assert "Aa1secret" not in host.stored(journals=False)  # A journal has what the screen showed.


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("[sudo] password for me: ", True),
        ("me@box's password: ", True),
        ("Username/password: ", True),
        ("? Password › ", True),
        ("Personal access token (will be hidden): ", True),
        ("Code: ****", True),
        ("~/password-reset › ", False),
        ("$ grep password: ", False),
        ("Save the password? [y/N]: ", False),
        ("Number of tokens: ", False),
        ("? Token name: ", False),
    ],
)
def test_the_wording_of_a_secret(line, is_secret):
    assert prompts.is_secret(line) == is_secret
