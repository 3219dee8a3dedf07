"""Programs that ask, prompts that are slow, and what a wait shows of either."""

import shutil
import sys

import pytest
from support.world import SHELLS, eventually

from surrogate.system import processes

RAW = "import select, tty; tty.setcbreak(0); "
POLL = "select.select([0], [], [])"  # Not even Linux sees this as a read.
# Whether output comes from the journal or from the scrollback.
either_source = pytest.mark.parametrize("flags", [[], ["--no-journal"]], ids=["journal", "none"])


def new(world, flags=(), argv=SHELLS["bash"]):
    world.ok("new", "--name", "it", *flags, "--", *argv)
    return "it"


def asked(world, *arguments):
    done = world.surrogate("--json", *arguments, "-t", "20")
    assert (done.code, done.error) == (124 if arguments[0] == "run" else 7, "awaiting-input"), done
    return done.json


def sleeps_long(world):
    eventually(lambda: processes.argv(world.pid_of("it")) == ["sleep", "600"])


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdbs_questions_end_the_wait(host):
    new(host, argv=["gdb", "-q", "-nx", "-iex", "set debuginfod enabled off", "sleep"])
    host.ok("wait", "it")
    assert "for more" in asked(host, "type", "--wait", "it", "help all")["prompt"]
    assert host.surrogate("wait", "it", "never").code == 7
    assert host.ok("type", "--wait", "it", "q")["status"] == "idle"
    started = host.ok("type", "--wait", "it", "starti 600")["output"]
    question = "quit" if "Program stopped" in started else "symbol-file"
    assert asked(host, "type", "--wait", "it", question)["prompt"].endswith("(y or n)")


def test_an_editor_under_another_command_ends_the_wait(host):
    git = "git -c user.name=n -c user.email=n@example.org"
    host.ok("run", new(host), "git init -q .")
    asked(host, "run", "it", f"EDITOR='vim -u NONE' {git} commit -q --allow-empty")
    assert host.status("it") == "awaiting-input"
    host.ok("send", "it", "i", "done", "Escape", ":wq", "Enter")
    assert host.ok("wait", "it")["exit_code"] == 0


@pytest.mark.parametrize(
    "program",
    [
        "input('Project name: ')",
        RAW + "print('weiter mit einer Taste', end='', flush=True); " + POLL,
        RAW + "print('\\x1b[?1049hsome editor', flush=True); " + POLL,
    ],
)
def test_a_program_that_has_gone_quiet_at_a_prompt_is_asking(host, program):
    (host.home / "ask.py").write_text(program)
    asked(host, "run", new(host), "python3 ask.py")


@pytest.mark.parametrize(
    "program",
    [
        "print('Building... ', end='', flush=True)",
        RAW + "print('Building...', end='', flush=True)",
        RAW + "print('ready')",
        RAW + "print('\\x1b[?1049h\\x1b[?25la dashboard', flush=True)",
    ],
)
def test_a_program_that_is_only_quiet_is_running(world, program):
    (world.home / "work.py").write_text(f"{program}; import time; time.sleep(2)")
    assert world.ok("run", new(world), "python3 work.py")["exit_code"] == 0


@either_source
def test_no_mark_is_shown_as_a_prompt_or_as_output(host, flags):
    host.ok("run", new(host, flags), "echo earlier")
    results = [host.surrogate("--json", "run", "-t", "1.5", "it", "cat > x").json]
    results.append(host.surrogate("--json", "wait", "it", "--all", r"\[run|_s=", "-t", "0.2").json)
    assert [result["ok"] for result in results] == [False, False] and not results[0].get("prompt")
    results[1].pop("error")
    assert "[run" not in str(results) and "_s=" not in str(results)


@either_source
def test_a_right_prompt_hides_no_output(host, flags):
    new(host, flags, [*SHELLS["fish"], "-C", "function fish_right_prompt; echo right; end"])
    assert host.ok("type", "--wait", "it", "seq 3")["output"] == "1\n2\n3"


def test_run_waits_for_a_slow_prompt(host):
    host.ok("run", new(host), "PROMPT_COMMAND='sleep 1.5'")
    assert [host.surrogate("run", "it", f"echo {n}").out for n in (1, 2)] == ["1\n", "2\n"]


@either_source
@pytest.mark.parametrize("left", [r"\033(0", r"\033)0\016", r"\033]0;"])
def test_a_terminal_left_in_another_state_keeps_the_exit_code(host, flags, left):
    assert host.surrogate("run", new(host, flags), f"printf '{left}'; (exit 3)").code == 3


def test_line_breaks_that_become_spaces_bring_a_warning(host):
    new(host)
    two = host.ok("type", "--wait", "it", "-", input="echo one # note\necho two")
    assert two["output"] == "one" and "line breaks became spaces" in two["warnings"][0]
    assert "warnings" not in host.ok("type", "--wait", "it", "-", input="echo one\n")


@either_source
@pytest.mark.parametrize("starter", ["new", "run"])
def test_the_last_words_to_a_repl_give_only_what_is_new(host, flags, starter):
    if starter == "new":
        new(host, flags, [sys.executable, "-q"])
    else:
        asked(host, "run", new(host, flags), "python3 -q")
    assert host.ok("type", "--wait", "it", "6 * 7")["output"] == "42"
    left = host.ok("type", "--wait", "it", "print('bye'); exit(3)")
    assert (left["output"], left["exit_code"]) == ("bye", 3)


@pytest.mark.parametrize("command", ["sleep 600", "true; clear; sleep 600", "sleep 1.2; sleep 600"])
def test_a_job_that_type_started_can_be_interrupted(host, command):
    host.ok("type", new(host), command)
    sleeps_long(host)
    assert host.ok("interrupt", "it")["status"] == "idle"


@pytest.mark.parametrize("keys", ["sleep 600\r", "sleep 1.2; clear; sleep 600\r"])
def test_a_persons_later_job_is_not_the_typists(host, keys):
    host.ok("type", "--wait", new(host), "sleep 0")
    host.press("it", keys)
    sleeps_long(host)
    assert host.refused("interrupt", "it") == "not-yours"


def test_new_takes_an_argument_of_20_kb(host):
    word = "it's é $x;\n" * 1700
    count = "import sys; print(len(sys.argv[1]))"
    assert (
        host.surrogate("new", "--wait", "--", "python3", "-c", count, word).out == f"{len(word)}\n"
    )
    assert not [
        file for file in host.state.glob("sessions/*") if file.suffix in (".command", ".hold")
    ]


@pytest.mark.parametrize("hook", ["after-new-window", "after-new-session"])
def test_new_starts_under_a_hook_that_splits_each_window(world, hook):
    (world.home / ".tmux.conf").write_text(f"set-hook -g {hook} 'split-window sleep 600'\n")
    started = world.ok("new", "--", *SHELLS["bash"])
    ran = world.ok("run", started["alias"], "echo hi")
    assert ran["output"] == "hi" and "warnings" not in started
