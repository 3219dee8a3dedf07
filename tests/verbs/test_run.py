"""`run`, `new` and `interrupt`, in real shells."""

import signal
import socket
import sys
import urllib.request

import pytest
from support.world import SHELLS, eventually

POSIX = [
    ("echo out; echo err >&2; sh -c 'exit 7'", "out\nerr", 7),
    ("echo $?", "7", 0),
    ("printf 'no newline'", "no newline", 0),
    ("cd /usr && x='it'\\''s'; f() { echo \"$x in $PWD\"; }; alias hi='echo hello'", "", 0),
    ("f; hi", "it's in /usr\nhello", 0),
    ("echo 'wow!' \\\\ \"a  b\" %s é日;", "wow! \\ a  b %s é日", 0),
    ("cat <<'END'\n\ttabbed! \"$HOME\" \\n\nEND", '\ttabbed! "$HOME" \\n', 0),
    ("for n in 1 2\ndo echo $n\ndone", "1\n2", 0),
    ("printf '%0250d\\n' 1", "1".zfill(250), 0),
]
FISH = [
    ("echo out; echo err >&2; sh -c 'exit 7'", "out\nerr", 7),
    ("echo $status", "7", 0),
    ("cd /usr; set x 'it\\'s'; function f; echo $x in $PWD; end", "", 0),
    ("f # a comment", "it's in /usr", 0),
    ("for n in 1 2\n\techo $n\\\\\nend", "1\\\n2\\", 0),
]


@pytest.mark.each_case
@pytest.mark.parametrize("shell", SHELLS)
def test_a_command_gives_its_output_and_code_and_the_shell_keeps_its_state(host, shell):
    host.shell("shell", shell)
    for command, output, code in FISH if shell == "fish" else POSIX:
        done = host.surrogate("--json", "run", "shell", command)
        assert (done.json["output"].split(), done.code) == (output.split(), code), command
        assert done.json["exit_code"] == code and done.json["duration_ms"] >= 0
    assert host.surrogate("run", "shell", "echo 'unclosed").code not in (0, 124, 125)
    assert host.surrogate("run", "shell", "no-such-command").code == 127
    assert host.surrogate("run", "shell", "true; sleep 60 &").code == 0
    assert host.surrogate("run", "shell", "echo last").out == "last\n"
    ends = [record for record in host.records() if record["decision"] == "result"]
    assert ends[0]["exit_code"] == 7 and len(ends) == len(host.records()) / 3


@pytest.mark.parametrize("shell", SHELLS)
def test_a_job_that_outlasts_the_wait_can_be_awaited_or_interrupted(host, shell):
    host.shell("shell", shell)
    wait_for_file = "sh -c 'echo started; until test -e go; do sleep 0.05; done; exit 3'"
    late = host.surrogate("--json", "run", "-t", "1", "shell", wait_for_file)
    assert (late.code, late.json["status"], late.json["output"]) == (124, "running", "started")
    assert host.refused("run", "shell", "true") == "not-at-prompt"
    (host.home / "go").touch()
    assert [host.ok("wait", "shell")["exit_code"] for _ in range(2)] == [3, 3]
    assert host.surrogate("run", "-t", "0.3", "shell", "sleep 600").code == 124
    host.runs("shell", "sleep")
    host.ok("interrupt", "shell")
    assert host.ok("wait", "shell")["exit_code"] == 130
    assert host.refused("interrupt", "shell") == "not-yours"
    assert host.surrogate("run", "shell", "echo next").out == "next\n"


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.linux_only(reason="its wording is no known question, so only the blocked read tells")
def test_a_question_from_the_shell_itself_ends_the_wait(world, shell):
    world.shell("shell", shell)
    asked = world.surrogate("--json", "run", "shell", "printf 'Wie heißt du '; read x; echo hi $x")
    assert (asked.code, asked.json["status"]) == (124, "awaiting-input")
    assert world.refused("run", "shell", "true") == "not-at-prompt"
    answered = world.ok("type", "--wait", "shell", "Ada")
    assert answered["output"].endswith("hi Ada") and answered["exit_code"] == 0


@pytest.mark.parametrize("shell", SHELLS)
def test_a_persons_ctrl_c_ends_the_job(world, shell):
    world.shell("shell", shell)
    assert world.surrogate("run", "-t", "0.3", "shell", "sleep 600").code == 124
    world.runs("shell", "sleep")
    world.tmux("send-keys", "-t", "shell", "C-c")
    assert world.ok("wait", "shell")["exit_code"] == 130
    assert world.surrogate("run", "shell", "true").code == 0


@pytest.mark.parametrize("shell", SHELLS)
def test_a_half_typed_line_is_never_run(world, shell):
    world.shell("shell", shell)
    for number, end in enumerate(["", " ", "; ", " && ", " | ", " > "]):
        world.tmux("send-keys", "-t", "shell", "C-u", f"touch half{number}{end}")
        eventually(lambda: f"half{number}" in world.screen("shell"))  # noqa: B023
        assert world.surrogate("run", "shell", "touch whole").code == 125
    assert not [*world.home.glob("half*"), *world.home.glob("whole")]
    assert {record["decision"] for record in world.records()} == {"deny"}


def test_a_half_typed_line_after_the_cursor_is_seen(world):
    world.shell()
    world.tmux("send-keys", "-t", "shell", "a; touch half", "C-a")
    eventually(lambda: "half" in world.screen("shell"))
    assert world.refused("run", "shell", "true") == "not-at-prompt"


@pytest.mark.parametrize("prompt", ["➜  src git:(main) ✗ ", "a > b > ", "[me@box ~]$ ", "/src "])
def test_a_prompt_of_any_usual_shape_takes_a_command(world, prompt):
    world.shell()
    world.ok("run", "shell", f"PS1='{prompt}'")
    assert world.surrogate("run", "shell", "echo hello").out == "hello\n"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_in_vi_command_mode_takes_a_command(world, shell):
    world.start("shell", *(["fish"] if shell == "fish" else SHELLS[shell]))  # it needs its config
    eventually(lambda: world.status("shell") == "idle")
    world.ok("run", "shell", "fish_vi_key_bindings" if shell == "fish" else "set -o vi")
    assert world.surrogate("run", "shell", "echo inserting").out == "inserting\n"
    world.tmux("send-keys", "-t", "shell", "Escape")
    eventually(lambda: shell != "fish" or "[N]" in world.screen("shell"))
    assert world.surrogate("run", "shell", "echo hello").out == "hello\n"


@pytest.mark.linux_only(reason="only Linux tells that nothing is reading the terminal")
def test_a_question_that_nothing_reads_does_not_end_the_wait(world):
    world.shell()
    done = world.surrogate("run", "shell", "printf 'Is it up? '; sleep 1; echo yes")
    assert (done.code, done.out) == (0, "Is it up? yes\n")


def test_no_word_of_a_text_is_taken_for_an_option(world):
    target = world.recorder()
    for text in ("git checkout -- f", "tmux ls -t 5", "gh pr list --json", "git --help", "ls -h"):
        for verb, code in (("type", 2), ("run", 125)):
            done = world.surrogate(verb, "target", *text.split())
            assert done.code == code and "quote the text" in done.out + done.err
    world.ok("type", "target", "--", "git", "checkout", "--", "f")
    world.ok("type", "target", "one text", "-t", "5")
    target.expect(b"git checkout -- f\rone text\r")


def test_run_passes_the_guards(world):
    world.agent()
    world.recorder()
    world.shell()
    assert world.refused("run", "agent", "true") == "not-at-prompt"
    assert world.refused("run", "target", "true") == "not-at-prompt"
    assert world.refused("run", "shell", "echo \x03") == "reserved-key"
    assert world.refused("run", "shell", "echo \x1b") == "control-bytes"
    assert world.surrogate("run", "nobody", "true").code == 125


def test_long_output_keeps_both_ends_and_says_what_is_missing(world):
    world.ok("new", "--name", "roomy")
    result = world.ok("run", "roomy", "seq 5000")
    lines = result["output"].split("\n")
    assert (lines[0], lines[-1], result["omitted_lines"]) == ("1", "5000", 4600)
    assert "4600 lines left out" in result["output"] and not result["start_lost"]
    world.shell()
    assert world.ok("run", "shell", "seq 5000", env={"SURROGATE_JOURNAL": "off"})["start_lost"]


def test_runs_at_once_do_not_mix(host):
    host.shell()
    runs = [host.spawn("surrogate", "run", "shell", f"echo {n}", stderr=-3) for n in range(4)]
    results = [(run.communicate()[0], run.returncode) for run in runs]
    assert all(result in ((f"{n}\n", 0), ("", 125)) for n, result in enumerate(results))
    assert any(code == 0 for _, code in results)


def test_only_the_callers_own_job_can_be_interrupted(world):
    world.agent()
    world.shell("theirs")
    world.shell("other")
    assert world.refused("interrupt", "agent") == "not-yours"
    world.press("theirs", "sleep 600\r")
    world.runs("theirs", "sleep")
    assert world.refused("interrupt", "theirs") == "not-yours"
    world.shell("mine")
    world.surrogate("run", "-t", "0.3", "mine", "sleep 600")
    assert world.surrogate("run", "other", "surrogate interrupt mine").code == 4
    assert [world.status(name) for name in ("theirs", "mine")] == ["running", "running"]


@pytest.mark.each_host
def test_new_starts_a_command_with_its_arguments_folder_and_tags(host):
    folder = host.home / "odd #{dir} 100%;"
    folder.mkdir()
    show = "import os, sys; print(os.getcwd(), sys.argv[1:]); sys.exit(3)"
    arguments = ["a;", ";", "", "#{x} $y", "-t"]
    options = ("--wait", "--name", "job", "--cwd", str(folder), "--tag", "k=v")
    done = host.surrogate("new", *options, "--", sys.executable, "-c", show, *arguments)
    assert (done.code, done.out) == (3, f"{folder} {arguments}\n")
    assert host.ok("read", "job")["status"] == "ended" and "'a;'" in host.ok("read", "job")["text"]
    assert host.ok("wait", "job")["exit_code"] == 3
    assert host.surrogate("type", "job", "hello").code == 6
    logged = [(r["decision"], r.get("exit_code")) for r in host.records() if r["action"] == "new"]
    assert logged == [("attempt", None), ("allow", None), ("result", 3)]
    assert host.ok("list")["sessions"][0]["tags"] == {"k": "v"}


def test_new_returns_when_the_program_takes_input(host):
    alias = host.surrogate("new").out.strip()
    assert host.ok("explain", alias)["host"] == host.host
    assert host.surrogate("run", alias, "echo ready").out == "ready\n"
    argv, _ = host.agent_command("agent", "--start-delay", "1")
    assert host.ok("new", "--", *argv)["status"] == "idle"
    asking = host.surrogate("new", "--", "bash", "-c", "read -s")
    assert asking.code == 7 and host.status(asking.out.strip()) == "awaiting-secret"


def test_a_shell_that_exits_gives_its_status(host):
    host.ok("new", "--name", "shell")
    assert host.surrogate("run", "shell", "exit 9").code == 9


@pytest.mark.parametrize("starter", ["run", "new"])
def test_a_dev_server_is_started_awaited_and_stopped(host, starter):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
    if starter == "run":
        host.shell("web")
        assert host.surrogate("run", "-t", "0", "web", " ".join(serve)).code == 124
    else:
        host.ok("new", "--name", "web", "--", *serve)
    assert f"port {port}" in host.ok("wait", "web", r"Serving HTTP")["line"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://127.0.0.1:{port}/").status == 200
    host.ok("interrupt", "web")
    assert host.ok("wait", "web")["exit_code"] in (0, 128 + signal.SIGINT)
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", port))


def test_new_wait_does_not_say_that_a_shell_at_its_prompt_has_ended(world):
    done = world.surrogate("--json", "new", "--wait", "--", "bash", "--norc")
    assert (done.code, done.json["ok"], done.json["status"]) == (124, False, "idle")
    assert "error" not in done.json
