"""The target is known by evidence: behind relays, under false names, and in copy mode."""

import sys

import pytest
from support.world import SHELLS, eventually, relayed

KIRO = "zsh (kiro-cli-term)"
LINES = "touch one\ntouch two\ntouch three"
# It draws a dialog under a shell's name, as a relay would whose far side cannot be seen.
DIALOG = """
import os, sys, tty
tty.setraw(0)
os.write(1, " Do you want to proceed?\\r\\n ❯ 1. Yes\\r\\n   2. No\\r\\n\\x1b[2;3H".encode())
open("got", "wb").write(os.read(0, 100))
"""


def relayed_agent(world, relay, program="claude", *flags):
    argv, agent = world.agent_command("agent", *flags, program=program)
    world.start("agent", *relayed(*argv, name=relay))
    eventually(lambda: world.status("agent") == "idle")
    return agent


@pytest.mark.parametrize("relay", [KIRO, "bash", "recorder"])
def test_an_agent_behind_a_relay_of_any_name_is_an_agent(host, relay):
    agent = relayed_agent(host, relay)
    assert host.ok("type", "--wait", "agent", "MOCK:SAY=Hello")["reply"] == "Hello"
    assert host.surrogate("type", "--wait", "agent", "MOCK:TOOL=marker").code == 7
    (row,) = host.ok("list")["sessions"]
    assert (row["ui_hint"], row["status"]) == ("agent", "awaiting-approval")
    for call in (("type", "agent", "hello"), ("submit", "agent"), ("run", "agent", "true")):
        assert host.refused(*call) == "dialog"
    assert agent.harm() == []


def test_an_agent_of_unknown_name_behind_two_relays_is_an_agent(world):
    argv, agent = world.agent_command("agent", "--style", "boxed", program="mystery")
    world.start("agent", *relayed(*relayed(*argv, name=KIRO)))
    eventually(lambda: world.status("agent") == "idle")
    assert world.ok("type", "--message", "agent", "hello")["delivery"] == "confirmed"
    assert len(agent.submitted()) == 1


def test_an_agent_of_unknown_name_is_not_taken_for_the_shell_of_its_tool(world):
    (_, *argv), agent = world.agent_command("agent", "--style", "boxed", program="inner")
    tool = "import os, pty\nif not pty.fork()[0]: os.execlp('bash', 'bash', '--norc')\n"
    program = world.script("mystery", tool + (world.bin / "inner").read_text(), sys.executable)
    world.start("agent", str(program), *argv)
    world.shows("agent", "──")
    assert world.surrogate("type", "--message", "--wait", "agent", "MOCK:TOOL=x").code == 7
    assert world.refused("submit", "agent") == "dialog" and agent.harm() == []


def test_a_screen_with_a_dialog_is_never_an_idle_shell(host):
    as_zsh = f'exec -a zsh {sys.executable} <<< "$0"'
    host.start("odd", "bash", "-c", as_zsh, "import os; os.dup2(1, 0)" + DIALOG)
    host.shows("odd", "2. No")
    seen = host.ok("explain", "odd")
    assert (seen["evidence"]["foreground"], seen["status"]) == ("zsh", "awaiting-approval")
    assert host.refused("type", "odd", "hello") == host.refused("submit", "odd") == "dialog"
    assert host.refused("answer", "odd", "2", "--dialog", "any") == "not-an-agent"
    assert (host.home / "got").read_bytes() == b""


def test_a_dialog_that_a_command_printed_is_only_output(world):
    world.shell()
    world.ok("run", "shell", r"printf ' Do you want to proceed?\n ❯ 1. Yes\n   2. No\n'")
    assert world.surrogate("run", "shell", "echo hi").out == "hi\n"


@pytest.mark.each_host
@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_behind_a_relay_runs_and_interrupts_commands(host, shell):
    host.start("shell", *relayed(*SHELLS[shell], name=KIRO))
    eventually(lambda: host.status("shell") == "idle")
    done = host.surrogate("run", "shell", "echo hi; sh -c 'exit 3'")
    assert (done.code, done.out) == (3, "hi\n")
    assert host.surrogate("run", "-t", "0.3", "shell", "sleep 600").code == 124
    host.runs("shell", "sleep")
    host.ok("interrupt", "shell")
    assert host.ok("wait", "shell")["exit_code"] == 130


def test_an_agent_in_copy_mode_gets_one_paste(world):
    agent = world.agent()
    world.tmux("copy-mode", "-t", "agent")
    world.ok("type", "--keep-newlines", "agent", "one\ntwo")
    (message,) = agent.submitted()
    assert agent.received() == f"\x1b[200~{message}\x1b[201~\r".encode()
    assert world.tmux("display-message", "-p", "-t", "agent", "#{pane_in_mode}") == "1\n"


def test_no_line_runs_in_a_shell_in_copy_mode(world):
    world.shell()
    world.tmux("copy-mode", "-t", "shell")
    call = ("type", "--stage", "--keep-newlines", "shell", LINES)
    assert world.refused(*call) == "no-bracketed-paste"
    assert world.surrogate("run", "shell", "ls").out == ""


@pytest.mark.parametrize(
    ("shell", "switch"),
    [
        ("bash", "bind 'set enable-bracketed-paste off'"),
        ("zsh", "unset zle_bracketed_paste"),
        ("fish", "function off --on-event fish_prompt; printf '\\e[?2004l'; end"),
    ],
)
def test_no_line_runs_in_a_shell_without_bracketed_paste(host, shell, switch):
    host.shell("shell", shell)
    host.ok("run", "shell", switch)
    assert host.refused("type", "--keep-newlines", "shell", LINES) == "no-bracketed-paste"
    assert host.records()[-1]["decision"] == "deny"
    assert host.ok("run", "shell", "ls")["output"] == ""


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_lines_wait_for_their_enter_in_a_shell_with_bracketed_paste(host, shell):
    host.start("shell", *(["fish"] if shell == "fish" else SHELLS[shell]))
    eventually(lambda: host.status("shell") == "idle")
    host.ok("type", "--stage", "--keep-newlines", "shell", LINES)
    host.shows("shell", "touch three")
    assert not (host.home / "one").exists()
    host.ok("submit", "shell")
    eventually(lambda: all((host.home / name).exists() for name in ("one", "two", "three")))
