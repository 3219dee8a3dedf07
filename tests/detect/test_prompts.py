"""What counts as a shell at its empty prompt, and that ordinary prompts still do."""

import os
import shutil
import sys

import pytest
from support.world import SHELLS, eventually, relayed

from surrogate.detect import prompts
from surrogate.detect.prompts import Line
from surrogate.model.screen import Screen

PROMPTS = [
    *("$ ", "# ", "> ", "bash-5.2$ ", "box% ", "box1% ", "me@box ~ % ", "me@box:~/src$ "),
    *("me@box ~/s (main)> ", "root@box ~ [7]# ", "[I] me@box ~> ", "[me@box ~]$ ", "└─$ ", "❯ "),
    *("(venv) me@box:~$ ", "➜  src git:(main) ✗ ", "~/password-reset › ", "85% ~/src $ ", "λ "),
    *("me ❯ src ❯ ", "me -> src $ ", "<me> src # ", "/src ", "a > b > "),
]
TYPED = ["echo mine", "echo mine ", "touch x #", "touch x # ", "pg_dump prod >", "a | ", "fix: "]
QUESTIONS = ["Name: ", "Name ", "ready? ", "Go on [y/N] ", "Enter # of copies: ", "Path [~/x] "]


def line_of(text):
    return prompts.read_line(Screen([text], (len(text), 0)))


@pytest.mark.parametrize("prompt", PROMPTS)
def test_a_prompt_is_told_from_a_prompt_with_typing(prompt):
    assert line_of(prompt) == Line.PROMPT
    if prompt[-2] in "$#%>❯›":  # With no sign, nothing shows where the prompt ends.
        assert {line_of(prompt + typed) for typed in TYPED} == {Line.TYPED}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_is_neither_a_prompt_nor_typing(question):
    assert line_of(question) in (Line.QUESTION, Line.UNCLEAR)


def test_typing_after_a_coloured_prompt_with_no_sign_is_seen():
    prompt = "\x1b[32m➜  \x1b[36msrc\x1b[0m "
    assert prompts.read_line(Screen([prompt], (7, 0))) == Line.PROMPT
    assert prompts.read_line(Screen([prompt + "echo mine"], (17, 0))) == Line.TYPED


def typed_by_a_person(world, keys, shown):
    world.press("shell", keys)
    eventually(lambda: world.screen("shell").rstrip().endswith(shown.rstrip()))


@pytest.mark.each_host
@pytest.mark.parametrize(
    ("shell", "asks", "question"),
    [
        ("bash", "read -n1 -p 'Press any key to deploy ' x", "Press any key to deploy"),
        ("bash", "read -n1 -p '$ ' x", "\n$"),
        ("bash", "read -e -p 'Name: ' x", "Name:"),
        ("bash", "read -e -p 'name> ' x", "name>"),
        ("bash", "read -p 'name> ' x", "name>"),
        ("zsh", "read -k1 'x?key> '", "key>"),
        ("zsh", "vared -c -p 'Name: ' x", "Name:"),
        ("fish", "read -P 'Name: ' x", "Name:"),
    ],
)
def test_a_builtins_question_is_no_prompt_but_type_answers_it(host, shell, asks, question):
    host.shell("shell", shell)
    typed_by_a_person(host, f"{asks}; touch answered-$x\r", question)
    assert host.refused("run", "shell", "echo hi") == "not-at-prompt"
    assert host.ok("list")["sessions"][0]["status"] == "awaiting-input"
    host.ok("type", "shell", "y")
    eventually((host.home / "answered-y").exists)


def test_a_question_inside_a_function_of_a_job_is_no_prompt(world):
    world.shell()
    world.ok("run", "shell", "ask() { read -e -p 'name> ' x; }")
    assert world.surrogate("run", "shell", "ask; echo hi $x").code == 124
    assert world.refused("run", "shell", "true") == "not-at-prompt"
    assert world.ok("type", "--wait", "shell", "Ada")["output"].endswith("hi Ada")


@pytest.mark.each_host
@pytest.mark.parametrize("shell", SHELLS)
def test_a_persons_half_typed_line_is_joined_by_nothing(host, shell):
    host.shell("shell", shell)
    for half in ("touch x #", "touch mine "):
        typed_by_a_person(host, "\x15" + half, half)
        assert host.refused("run", "shell", "touch whole") == "not-at-prompt"
        assert host.refused("type", "shell", "touch whole") == "draft"
        assert host.status("shell") == "awaiting-input"
    assert not [name for name in os.listdir(host.home) if not name.startswith(".")]


def test_the_way_past_a_persons_line_is_a_handoff(world):
    world.shell()
    typed_by_a_person(world, "echo mine ", "echo mine")
    way = world.surrogate("--json", "type", "shell", "echo hi").json["next"][-1]
    handoff = world.spawn(*way.split(), stderr=-3)
    eventually(lambda: world.records()[-1]["action"] == "handoff")
    world.press("shell", "\r")
    assert handoff.wait(30) == 0
    assert world.ok("type", "--wait", "shell", "echo hi")["output"] == "hi"


@pytest.mark.parametrize("shell", SHELLS)
def test_type_adds_to_its_own_text_until_a_person_does(world, shell):
    world.shell("shell", shell)
    world.ok("type", "--stage", "shell", "touch ")
    world.ok("send", "shell", "a")
    world.ok("type", "shell", "b")
    eventually((world.home / "ab").exists)
    world.ok("type", "--stage", "shell", "touch c")
    refused = world.surrogate("--json", "run", "shell", "true").json
    assert refused["next"][-1].endswith("C-u")
    typed_by_a_person(world, "d", "touch cd")
    assert world.refused("type", "shell", "e") == "draft"


def test_type_adds_to_a_line_that_send_took_from_the_history(world):
    world.shell()
    world.ok("type", "--wait", "shell", "echo one")
    world.ok("send", "shell", "Up")
    assert world.ok("type", "--wait", "shell", " two")["output"].endswith("one two")


def test_type_works_at_an_odd_prompt(host):
    host.start("shell", "env", "PS1=ready? ", *SHELLS["bash"])
    host.shows("shell", "ready?")
    host.ok("type", "shell", "echo $((6 * 7)) > got")
    eventually(lambda: (host.home / "got").exists() and (host.home / "got").read_text() == "42\n")


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_type_in_vi_command_mode_gives_the_text_as_given(host, shell):
    host.shell("shell", shell)
    host.ok("run", "shell", "set -o vi")
    host.ok("send", "shell", "Escape")
    host.ok("type", "shell", "echo hello > f")
    eventually(lambda: (host.home / "f").exists() and (host.home / "f").read_text() == "hello\n")


def assert_works(world, name="shell"):
    eventually(lambda: world.status(name) == "idle")
    assert world.surrogate("run", name, "echo one").out == "one\n"
    assert world.surrogate("run", name, "false").code == 1
    assert world.ok("type", "--wait", name, "expr 1200 + 34")["status"] == "idle"
    assert "1234" in world.screen(name)
    assert world.ok("list")["sessions"][0]["status"] == "idle"


ORDINARY = {
    "bash": ("bash", r"PS1='\[\e[32m\]\u@\h\[\e[m\]:\w\$ '"),
    "folder named password": ("bash", "PS1='~/password-reset › '"),
    "two lines": ("bash", r"PS1='# \u in \w [\t]\n\$ '"),
    "a full first line": ("zsh", "setopt promptsubst; PS1=$'$ ${(l:COLUMNS-2::─:)}\\n❯ '"),
    "on the right": ("zsh", "RPROMPT='%~ %*'"),
    "on the right in fish": ("fish", "function fish_right_prompt; date; end"),
    "virtualenv": ("bash", f"{sys.executable} -m venv --without-pip v && . v/bin/activate"),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_an_ordinary_prompt_takes_commands(host, case):
    shell, setting = ORDINARY[case]
    host.shell("shell", shell)
    host.ok("run", "shell", setting)
    assert_works(host)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_with_its_default_setup_takes_commands(world, shell):
    (world.home / ".zshrc").touch()  # Without it, zsh asks a new user questions.
    world.start("shell", shell)
    assert_works(world)


@pytest.mark.skipif(not shutil.which("starship"), reason="starship is not on PATH")
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_starship_takes_commands(host, shell):
    host.shell("shell", shell)
    posix = f'eval "$(starship init {shell})"'
    host.ok("run", "shell", "starship init fish | source" if shell == "fish" else posix)
    host.shows("shell", "❯")
    assert_works(host)


@pytest.mark.skipif(os.getuid() != 0 or not shutil.which("sudo"), reason="needs root and sudo")
def test_a_shell_behind_sudo_takes_commands(world):
    world.sudo_shell()
    assert_works(world)


@pytest.mark.parametrize("behind_relay", [False, True])
@pytest.mark.parametrize(
    ("repl", "line"), [("python3", "print(6 * 7)"), ("node", "6 * 7"), ("sqlite3", "select 6 * 7;")]
)
def test_a_repl_takes_lines_but_not_onto_a_persons(world, repl, line, behind_relay):
    if not shutil.which(repl):
        pytest.skip(f"{repl} is not on PATH")
    world.start("shell", *(relayed(repl) if behind_relay else [repl]))
    eventually(lambda: world.status("shell") == "idle")
    for _ in range(2):
        assert world.ok("type", "--wait", "shell", line)["output"].split()[-1] == "42"
    assert world.records()[-1]["detail"] == line
    world.press("shell", "1 +")
    world.shows("shell", "1 +")
    assert world.refused("type", "shell", line) == "draft"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_prompt_that_a_background_job_has_printed_over_takes_commands(host, shell):
    host.shell("shell", shell)
    host.ok("run", "shell", "(until test -e go; do sleep 0.1; done; expr 1200 + 34; sleep 600) &")
    (host.home / "go").touch()
    host.shows("shell", "1234")
    assert host.surrogate("run", "shell", "echo hi").out == "hi\n"


def test_output_with_no_line_end_before_the_prompt_is_no_typing(host):
    host.shell()
    for output in ("<p>a</p> <p>b</p>", "# Title"):
        host.ok("type", "--wait", "shell", f"printf '{output}'")
    assert host.surrogate("run", "shell", "echo hi").out == "hi\n"


def test_output_that_looks_like_typing_goes_with_the_redraw_that_next_offers(world):
    world.shell()
    world.ok("run", "shell", "(until test -e go; do sleep 0.1; done; printf 4%s 2; sleep 600) &")
    (world.home / "go").touch()
    eventually(lambda: world.screen("shell").rstrip().endswith(" 42"))
    redraw = world.surrogate("--json", "run", "shell", "true").json["next"][1]
    assert world.call(*redraw.split()).code == 0
    assert world.surrogate("run", "shell", "echo hi").out == "hi\n"


def test_type_adds_to_its_own_text_after_a_completion(world):
    (world.home / "completed").mkdir()
    world.shell()
    world.ok("send", "shell", "touch", "Space", "comp", "Tab")
    world.ok("type", "--stage", "shell", "a")
    world.ok("type", "shell", "b")
    eventually((world.home / "completed/ab").exists)


def test_a_silent_menu_of_one_key_is_no_secret(world):
    world.shell()
    typed_by_a_person(world, "read -s -n1 -p 'Choose 1-3: ' x; touch chose-$x\r", "1-3:")
    assert "no Enter" in world.ok("send", "shell", "2", "Enter")["warnings"][0]
    eventually((world.home / "chose-2").exists)
