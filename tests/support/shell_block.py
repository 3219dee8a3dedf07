"""Shells whose rc file has the block of `shell-setup`, on terminals of their own."""

import sys

from support.world import eventually, json_lines

RC = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
PROMPT = {
    "bash": "PS1='ready> '\n",
    "zsh": "PS1='ready> '\n",
    "fish": "function fish_prompt; echo 'ready> '; end\n",
}

# Reports how it was started. Given `stay` it waits for a line; it always ends with status 3.
PROGRAM = """
import json, os, sys
with open(os.environ["TEST_WORLD"] + "/starts", "a") as file:
    print(json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "env": {**os.environ}}), file=file)
print("last", "words")
if "stay" in sys.argv:
    input()
sys.exit(3)
"""

# The tests may themselves run in tmux. This gives the shell a terminal and none of their parents.
ORPHAN = """
import fcntl, os, signal, sys, termios, time
signal.signal(signal.SIGHUP, signal.SIG_IGN)
fcntl.ioctl(0, termios.TIOCNOTTY)
parent = os.getpid()
if not os.fork():
    while os.getppid() == parent:
        time.sleep(0.01)
    os.login_tty(0)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
"""


def write(world, name, content):
    path = world.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def set_up(world, shell, *options):
    write(world, RC[shell], PROMPT[shell])
    (world.home / ".local/share/fish/generated_completions").mkdir(parents=True)  # or fish does
    world.script("claude", PROGRAM, sys.executable)
    world.ok("shell-setup", "--install", *options)


def terminal(world, *argv, **env):
    env = {"TMPDIR": str(world.path), **env}
    return world.person(sys.executable, "-Sc", ORPHAN, *argv, env=env)


def at_prompt(world, shell, **env):
    person = terminal(world, shell, **env)
    person.sees("ready>")
    return person


def starts(world, count=1):
    eventually(lambda: len(json_lines(world.path / "starts")) >= count)
    return json_lines(world.path / "starts")
