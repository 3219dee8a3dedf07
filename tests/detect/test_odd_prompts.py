"""Prompts and questions that are easy to take for a half-typed line, and the other way round."""

import sys
import unicodedata

import pytest
from support.world import SHELLS, eventually

from surrogate.detect import prompts
from surrogate.detect.prompts import Line
from surrogate.model.screen import Screen

HANGUL = unicodedata.normalize("NFD", "한글 문서")
ASKS = "read -e -i main -p '{}' x; touch deleted-$x"


@pytest.mark.parametrize(
    ("shell", "prompt"),
    [("bash", f"~/{HANGUL} $ "), ("zsh", f"~/{HANGUL} $ "), ("bash", "[$ prod] > ")],
    ids=["hangul-bash", "hangul-zsh", "sign-in-brackets"],
)
def test_an_odd_prompt_takes_commands_but_not_onto_a_persons_line(host, shell, prompt):
    if HANGUL in prompt and host.host == "zmx" and not (host.bin / "zmx").is_symlink():
        pytest.skip("pyte, which draws for the stand-in, stops at a Hangul vowel")
    host.start("shell", "env", f"PS1={prompt}", *SHELLS[shell])
    eventually(lambda: host.status("shell") == "idle")
    assert host.surrogate("run", "shell", "echo one").out == "one\n"
    assert host.ok("type", "--wait", "shell", "echo two")["output"] == "two"
    host.press("shell", "rm mine > ")
    host.shows("shell", "rm mine >")
    assert host.refused("type", "shell", "x") == "draft"
    assert host.refused("run", "shell", "x") == "not-at-prompt"


@pytest.mark.parametrize("prompt", ["[$ prod] > ", "(# 12) ~ $ ", "[me $ box] % ", "{% vi}❯ "])
def test_a_sign_in_brackets_is_part_of_the_prompt(prompt):
    def line_of(text):
        return prompts.read_line(Screen([text], (len(text), 0)))

    assert line_of(prompt) == Line.PROMPT
    typed = ["rm a", "rm a ", "cat a > ", "echo $ ", "test [ a ] # ", "echo (a) > "]
    assert {line_of(prompt + each) for each in typed} == {Line.TYPED}


@pytest.mark.parametrize(
    ("picture", "widths"), [("👩‍💻", (2, 4)), ("👨‍👩‍👧", (2, 6)), ("👍🏽", (2, 4)), ("❤️", (1, 2))]
)
def test_a_prompt_is_empty_however_wide_the_terminal_draws_its_emoji(picture, widths):
    for width in widths:
        assert prompts.read_line(Screen([f"{picture} ~ $"], (width + 5, 0))) == Line.PROMPT
        for back in range(4):
            typed = Screen([f"{picture} ~ $ ls"], (width + 7 - back, 0))
            assert prompts.read_line(typed) == Line.TYPED


PYTHON = """import readline
readline.set_startup_hook(lambda: readline.insert_text("main"))
open("deleted-" + input("Branch to delete: "), "w")"""


@pytest.mark.parametrize("asker", ["script", "script with no colon", "shell", "python"])
def test_a_question_with_its_answer_filled_in_needs_a_person(host, asker):
    host.shell()
    question = "Branch to delete: " if asker in ("script", "python") else "Branch> "
    if asker == "python":
        host.script("ask", PYTHON, sys.executable)
    else:
        host.script("ask", ASKS.format(question), "/usr/bin/env bash")
    host.press("shell", (ASKS.format(question) if asker == "shell" else "ask") + "\r")
    host.shows("shell", f"{question}main")
    (row,) = eventually(lambda: host.ok("who", "--needs-person")["sessions"])
    assert row["status"] == "awaiting-input"
    assert [(n["kind"], n["detail"]) for n in row["needs"]] == [("question", f"{question}main")]
    refusal = host.surrogate("--json", "type", "shell", "dev").json  # That would make "maindev".
    assert refusal["error"]["code"] == "draft"
    host.follow(next(way for way in refusal["next"] if way.endswith("C-u")))
    host.ok("type", "shell", "dev")
    eventually((host.home / "deleted-dev").exists)


def test_submit_takes_the_answer_that_is_filled_in(world):
    world.shell()
    world.script("ask", ASKS.format("Branch to delete: "), "/usr/bin/env bash")
    asked = world.surrogate("--json", "run", "shell", "ask").json
    assert asked["prompt"].endswith("Branch to delete: main")
    world.ok("submit", "shell")
    eventually((world.home / "deleted-main").exists)


@pytest.mark.parametrize("prompt", ["ready? ", "box ", "/src "])
def test_type_does_not_add_to_a_persons_line_after_a_prompt_with_no_sign(world, prompt):
    world.start("shell", "env", f"PS1={prompt}", *SHELLS["bash"])
    world.shows("shell", prompt.strip())
    for half in ("rm mine", "rm mine "):
        world.ok("type", "shell", "touch made")
        eventually((world.home / "made").exists)
        (world.home / "made").unlink()
        eventually(lambda: world.screen("shell").rstrip().endswith(prompt.strip()))
        world.press("shell", half)
        eventually(lambda: world.screen("shell").rstrip().endswith("rm mine"))
        refusal = world.surrogate("--json", "type", "shell", "x").json
        assert refusal["error"]["code"] == "draft"
        world.ok("send", "shell", "C-l")
        assert world.refused("type", "shell", "x") == "draft"
        world.press("shell", "\x15")
        eventually(lambda: "rm mine" not in world.screen("shell").split()[-2:])


def test_a_line_from_the_history_is_surrogates_own_at_a_prompt_with_no_sign(world):
    world.start("shell", "env", "PS1=box ", *SHELLS["bash"])
    world.shows("shell", "box")
    world.ok("type", "shell", "touch a")
    eventually(lambda: world.screen("shell").split() == ["box", "touch", "a", "box"])
    world.ok("send", "shell", "Up")
    world.ok("type", "shell", "b")
    eventually((world.home / "ab").exists)


@pytest.mark.parametrize("half", ["", "rm mine "])
def test_type_needs_a_redraw_where_a_job_has_printed_over_the_prompt(host, half):
    host.shell()
    host.ok("run", "shell", "(until test -e go; do sleep 0.1; done; expr 1200 + 34; sleep 600) &")
    host.press("shell", half or "\x15")
    host.shows("shell", half.strip())
    (host.home / "go").touch()
    host.shows("shell", "1234")
    refusal = host.surrogate("--json", "type", "shell", "echo hi").json
    assert refusal["error"]["code"] == "draft"
    host.follow(next(way for way in refusal["next"] if way.endswith("C-l")))
    if half:
        assert host.refused("type", "shell", "echo hi") == "draft"
    else:
        assert host.ok("type", "--wait", "shell", "echo hi")["output"] == "hi"


def test_a_repl_in_vis_command_mode_gets_the_text_as_given(host):
    (host.home / ".inputrc").write_text("set editing-mode vi\nset keyseq-timeout 1\n")
    host.start("repl", "env", "PYTHON_BASIC_REPL=1", "python3", "-q")
    eventually(lambda: host.status("repl") == "idle")
    assert host.ok("type", "--wait", "repl", "print(6 * 7)")["output"] == "42"
    host.ok("send", "repl", "Escape")
    assert host.ok("type", "--wait", "repl", "print(6 * 9)")["output"] == "54"
