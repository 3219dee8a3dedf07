"""Journals and `log`, on real terminals."""

import json
import os
import shutil
import stat
import sys
import zipfile

import pytest
from support.world import SHELLS, eventually

BUILD = "seq 20000 | sed 's/^9877$/FAILED here/'"
FANCY = r"""
import sys
for n in range(1, int(sys.argv[1]) + 1):
    if n % 1000 == 0:
        for done in range(0, 100, 10):
            print(f"\r\x1b[K{n} {'█' * done}"[:70], end="", flush=True)
        print("\r\x1b[K", end="")
    print(f"\x1b[3{n % 8}m{n}\x1b[0m 日本語 é✓\t" + "w" * (300 * (n % 777 == 0)) + ".")
"""


def new(world, name="shell", *argv):
    world.ok("new", "--name", name, "--", *(argv or SHELLS["bash"]))
    return name


def is_stand_in(world):
    return world.host == "zmx" and not (world.bin / "zmx").is_symlink()


def lines_of(world, *arguments):
    return world.ok("log", *arguments)["text"].split("\n")


@pytest.mark.each_host
@pytest.mark.parametrize("starter", ["new", "person"])
def test_the_failure_in_the_middle_of_a_long_build_is_found(host, starter):
    new(host) if starter == "new" else host.shell()
    ran = host.ok("run", "shell", BUILD)
    assert "FAILED" not in ran["output"] and (ran["omitted_lines"], ran["start_lost"]) == (
        19600,
        False,
    )
    found = host.ok("log", "shell", "--grep", "FAIL+ED here$", "-C", "1")
    number = found["first_line"] + 1
    assert found["text"] == f"{number - 1}-9876\n{number}:FAILED here\n{number + 1}-9878"
    assert lines_of(host, "shell", "--lines", f"{number}:{number + 1}") == ["FAILED here", "9878"]
    wanted = [str(n) if n != 9877 else "FAILED here" for n in range(1, 20001)]
    assert host.follow(*ran["next"]).splitlines() == wanted


@pytest.mark.slow
def test_a_long_output_is_kept_line_for_line(host):
    count = 12_000 if is_stand_in(host) else 120_000  # The stand-in's screen is slow.
    (host.home / "fancy.py").write_text(FANCY)
    ran = host.ok("run", new(host), f"python3 fancy.py {count}")
    wanted = [f"{n} 日本語 é✓\t{'w' * (300 * (n % 777 == 0))}." for n in range(1, count + 1)]
    assert lines_of(host, "shell", "--cmd", ran["id"], "--all") == wanted


@pytest.mark.each_host
def test_it_has_the_first_byte_and_outlives_the_session(host):
    done = host.surrogate("new", "--wait", "--name", "job", "--", "sh", "-c", "echo first; seq 9")
    assert done.out.split() == ["first", *"123456789"]
    host.ok("rename", "job", "mine")
    host.ok("prune-sessions", "job")
    eventually(lambda: not host.writers())
    for name in ("job", "mine"):
        found = host.ok("log", name)
        assert (found["text"].split(), found["ended"]) == (done.out.split(), True)
        assert (found["first_line"], found["last_line"], "warnings" in found) == (1, 10, False)
    host.surrogate("new", "--wait", "--name", "job", "--", "echo", "second")
    host.end("job")
    newer, older = host.ok("log")["journals"]
    assert lines_of(host, "job") == ["second"] and lines_of(host, older["id"])[0] == "first"
    assert newer["bytes"] > 0 and newer["lines"] == 1
    for path in (host.state / "journals").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("starter", ["new", "person"])
def test_no_mark_shows_and_the_command_reads_as_typed(host, shell, starter):
    new(host, "shell", *SHELLS[shell]) if starter == "new" else host.shell("shell", shell)
    command = f"printf '%s\\n' 'it is {'long ' * 40}'; printf end"
    ran = host.ok("run", "shell", command)
    lines = lines_of(host, "shell")
    start = next(n for n, line in enumerate(lines) if line.endswith(command))
    assert lines[start + 1 : start + 3] == ran["output"].split("\n") and ran["output"].endswith(
        "\nend"
    )
    assert "[run" not in "".join(lines) and ran["id"] not in "".join(lines)


def test_ranges_and_bounds(host):
    first = host.ok("run", new(host), "seq 1000; false || :")
    host.surrogate("run", "shell", "echo two; (exit 4)")
    last = host.ok("log", "shell", "--cmd", "last")
    assert (last["text"], last["exit_code"], last["next"]) == ("two", 4, [])
    assert len(lines_of(host, "shell")) == 100 and lines_of(host, "shell", "-n", "2")[0] == "two"
    assert lines_of(host, "shell", "--cmd", first["id"], "-n", "2") == ["999", "1000"]
    assert lines_of(host, "shell", "--cmd", first["id"], "--grep", "^7.7$", "-n", "1") == [
        "798:797"
    ]
    for options, count in ((["--cmd", first["id"]], 1000), (["--grep", r"^\d{3}$"], 900)):
        cut = host.ok("log", "shell", *options)
        assert cut["omitted_lines"] == count - 400 and len(cut["text"].split("\n")) == 401
        assert len(host.follow(*cut["next"]).splitlines()) == count
    assert host.ok("log", "shell", "--grep", "nowhere")["matches"] == 0
    assert host.surrogate("--json", "log", "shell", "--cmd", "0" * 12).error == "not-found"


def test_bad_options_are_named(world):
    ran, other = world.ok("run", new(world), "echo " + "a" * 40 + "b"), new(world, "other")
    for options in (
        ["--lines", "5:2"],
        ["--lines", "0:2"],
        ["--lines", "x"],
        ["--lines", ""],
        ["-n", "0"],
        ["-C", "2"],
        ["--grep", "("],
        ["--grep", ""],
        ["--grep", "(a|a)+$"],
        ["--since", "12"],
        ["--since", ran["cursor"], "--cmd", "last"],
        ["--cmd", "../x"],
        ["--follow", "--lines", "1:2"],
        ["--start", "--stop"],
        ["--delete", "-n", "1"],
    ):
        assert world.surrogate("log", "shell", *options).code == 2, options
    for verb in (["log", other], ["wait", other, "x"]):
        assert world.surrogate("--json", *verb, "--since", ran["cursor"]).error == "bad-cursor"
    assert world.surrogate("--json", "log", "nobody").error == "not-found"


@pytest.mark.each_host
def test_a_cursor_gives_only_what_came_after_it(host):
    os.mkfifo(requests := host.home / "requests")
    new(host, "web", "sh", "-c", "exec cat <>requests")

    def serve(line):
        requests.write_text(f"{line}\n")

    serve("GET /a 404")
    first = host.ok("wait", "web", "404")
    assert host.surrogate("wait", "web", "404", "--since", first["cursor"], "-t", "0.2").code == 3
    serve("GET /ok 200\nGET /b 404\nGET /c 404")
    second = host.ok("wait", "web", "404", "--since", first["cursor"])
    third = host.ok("wait", "web", "404", "--since", second["cursor"])
    assert [it["line"] for it in (first, second, third)] == [f"GET /{n} 404" for n in "abc"]
    assert lines_of(host, "web", "--since", second["cursor"]) == ["GET /c 404"]
    nothing = host.ok("log", "web", "--since", third["cursor"])
    assert (nothing["text"], nothing["first_line"]) == ("", None)
    late = host.surrogate("--json", "wait", "web", "404", "--since", "now", "-t", "0.2")
    serve("GET /d 404")
    assert late.code == 3
    assert host.ok("wait", "web", "404", "--since", late.json["cursor"])["line"] == "GET /d 404"


def test_a_wait_after_a_cursor_does_not_match_what_was_typed(host):
    cursor = host.ok("run", new(host), "true")["cursor"]
    host.ok("run", "shell", ": needle")
    host.ok("type", "shell", "echo needle | tr n N; printf 'a\\tneedle\\n'")
    assert host.ok("wait", "shell", "needle", "--since", cursor)["line"] == "a\tneedle"
    assert host.ok("wait", "shell", "^a +needle")["line"] == "a\tneedle"


def test_waits_reach_what_the_scrollback_has_lost(host):
    new(host)
    (host.home / "out").write_text("early\n" + "\n" * 60_000 * (not is_stand_in(host)) + "late\n")
    typed = host.ok("type", "--wait", "shell", "cat out; clear; seq 500")
    assert typed["output"].startswith("early") and typed["output"].endswith("\n500")
    assert "late" in host.follow(*typed["next"]).split()
    assert host.ok("wait", "shell", "^early")["line"] == "early"


def test_follow_gives_each_line_once_until_the_end(host):
    steps = (
        "echo one; printf tw; until test -e go; do sleep 0.05; done; echo o; seq 900; printf end"
    )
    new(host, "job", "sh", "-c", steps)
    plain = host.spawn("surrogate", "log", "job", "--follow")
    as_json = host.spawn("surrogate", "--json", "log", "job", "--follow", "--grep", "o")
    assert (
        plain.stdout.readline() == "one\n" and json.loads(as_json.stdout.readline())["matches"] == 1
    )
    (host.home / "go").touch()
    assert plain.stdout.read().split() == ["two", *map(str, range(1, 901)), "end"]
    batches = [json.loads(line) for line in as_json.stdout]
    assert [b["text"] for b in batches if b["text"]] == ["2:two"] and batches[-1]["ended"]
    assert (plain.wait(), as_json.wait()) == (0, 0)


@pytest.mark.each_host
def test_in_a_persons_session_only_what_was_asked_for_is_kept(host):
    host.shell()

    def person_says(word):
        host.press("shell", f"echo {word}$((1+1))\r")
        host.shows("shell", f"{word}2")

    person_says("before")
    assert host.ok("log", "shell")["source"] == "scrollback" and "before2" in lines_of(
        host, "shell"
    )
    host.ok("run", "shell", "echo one")
    eventually(lambda: not host.writers())
    person_says("between")
    assert host.surrogate("run", "-t", "0.2", "shell", "echo two; sleep 600").code == 124
    host.runs("shell", "sleep")
    host.press("shell", "\x03")
    eventually(lambda: not host.writers())
    person_says("after")
    started = host.ok("log", "--start", "shell")
    person_says("started")
    host.ok("log", "--stop", "shell")
    person_says("stopped")
    assert host.ok("run", "shell", "echo three")["output"] == "three"
    found = host.ok("log", "shell")
    assert {"one", "two", "started2"} <= {*found["text"].split("\n")}
    assert "the journal was stopped" in found["text"] and "--start" in found["warnings"][0]
    assert not [
        w for w in ("before", "between", "after", "stopped2", "three") if w in found["text"]
    ]
    logged = [(r["action"], r["id"]) for r in host.records() if r["decision"] == "allow"]
    assert ("log-start", started["id"]) in logged and "log-stop" in dict(logged)
    assert not host.writers()


def test_an_interrupted_command_ends_its_writer_whatever_the_prompt_shows(host):
    host.shell()
    host.ok("run", "shell", "PS1='$? $ '")
    assert host.surrogate("run", "-t", "0.2", "shell", "echo out; sleep 600").code == 124
    host.runs("shell", "sleep")
    host.ok("interrupt", "shell")
    assert host.ok("wait", "shell")["output"] == "out"
    eventually(lambda: not host.writers())


def test_where_none_is_wanted_nothing_is_kept(host):
    argv, _ = host.agent_command("agent")
    new(host, "agent", *argv)
    host.ok("new", "--name", "private", "--no-journal")
    off = {"env": {"SURROGATE_JOURNAL": "off"}}
    host.ok("new", "--name", "off", **off)
    assert host.ok("run", "private", "echo hi")["output"] == "hi"
    assert host.ok("run", "off", "echo hi", **off)["output"] == "hi"
    assert host.surrogate("--json", "log", "--start", "off", **off).error == "no-journal"
    assert not (host.state / "journals").exists()
    bad = host.surrogate("--json", "run", "off", "true", env={"SURROGATE_JOURNAL": "no"})
    assert (bad.error, bad.json["delivery"]) == ("bad-variable", "none")


def test_a_secret_and_a_full_screen_program_are_in_no_journal(host):
    (host.home / "file").write_text("inside-the-editor\n")
    assert host.surrogate("run", new(host), "read -s x; vim -u NONE file; echo ${#x}").code == 124
    host.press("shell", "hunter2\r")
    host.shows("shell", "inside-the-editor")
    assert "full-screen" in host.ok("log", "shell")["warnings"][0]
    host.press("shell", ":q\r")
    assert host.ok("wait", "shell", "^7$") and host.ok("wait", "shell")["output"] == "7"
    assert "hunter2" not in host.stored() and "inside-the-editor" not in host.stored()


def test_the_writer_is_no_attached_person(host):
    new(host)
    assert len(host.writers()) == 1 and not host.ok("list")["sessions"][0]["attached"]
    person = host.attach("shell")
    eventually(lambda: host.ok("list")["sessions"][0]["attached"])
    assert host.refused("prune-sessions", "shell") == "attached"
    host.detach(person)
    eventually(lambda: host.surrogate("prune-sessions", "shell").code == 0)
    eventually(lambda: not host.writers())


def test_a_persons_own_pipe_is_left_alone(world):
    world.shell()
    world.tmux("pipe-pane", "-t", "shell", f"cat >> {world.home}/theirs")
    ran = world.ok("run", "shell", "echo hi$((1+1))")
    assert ran["output"] == "hi2" and "pipe-pane" in ran["warnings"][0]
    assert world.surrogate("--json", "log", "--start", "shell").error == "no-journal"
    found = world.ok("log", "shell", "--cmd", "last")
    assert (found["text"], found["source"]) == ("hi2", "scrollback")
    assert "[run" not in world.ok("log", "shell")["text"]
    world.ok("log", "--stop", "shell")
    world.ok("type", "shell", "echo later$((1+1))")
    eventually(lambda: "later2" in (world.home / "theirs").read_text())


def test_an_old_zmx_says_that_it_has_only_the_scrollback(make_world):
    world = make_world(host="zmx", zmx="0.4.1")
    assert "0.6 or later" in world.ok("new", "--name", "shell")["warnings"][0]
    assert world.ok("run", "shell", "echo hi")["output"] == "hi"
    found = world.ok("log", "shell", "--grep", "^hi")
    assert (found["source"], found["matches"], found["cursor"]) == ("scrollback", 1, None)
    assert world.surrogate("wait", "shell", "^hi", "--since", "now", "-t", "0.2").code == 3


def test_a_state_folder_with_any_name_gets_its_journal(host):
    odd = {"env": {"XDG_STATE_HOME": str(host.home / "a b'\"$(touch x)#{pane_id}%H;")}}
    host.ok("new", "--wait", "--name", "job", "--", "echo", "kept", **odd)
    found = host.ok("log", "job", **odd)
    assert (found["source"], found["text"]) == ("journal", "kept")
    assert not list(host.path.rglob("x"))


def wheel(folder):
    with zipfile.ZipFile(path := folder / "tiny-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(
            "tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n"
        )
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return path


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["pytest", "pip", "npm", "make"])
def test_real_tools_read_as_they_looked(host, tool):
    if tool in ("npm", "make") and not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    (host.home / "test_it.py").write_text("def test_a(): pass\ndef test_b(): assert 'é' == '日'\n")
    (host.home / "Makefile").write_text("all:\n\techo built\n\t@ls --color=always /nowhere\n")
    (host.home / "dep").mkdir()
    (host.home / "dep/package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    command, last_words = {
        "pytest": (f"{sys.executable} -m pytest -q --tb=short test_it.py", "1 failed, 1 passed"),
        "pip": (f"{sys.executable} -m pip install --no-index -t to {wheel(host.home)}", "tiny-1.0"),
        "npm": ("npm install --offline --no-audit --no-update-notifier ./dep", "added 1 package"),
        "make": ("make", "Error"),
    }[tool]
    ran = host.surrogate("--json", "run", new(host), command).json
    screen = host.screen("shell") if host.host == "zmx" else host.tmux("capture-pane", "-pJS-")
    screen = "\n".join(line.rstrip() for line in screen.split("\n"))  # tmux 3.2 pads its lines.
    shown = screen.partition(f"[run {ran['id']}]\n")[2].partition(f"[run {ran['id']}: exit")[0]
    # zmx does not say which rows have wrapped.
    same = (lambda text: "".join(text.split())) if host.host == "zmx" else str.split
    assert last_words in ran["output"] and same(ran["output"]) == same(shown)
    if host.host == "tmux":
        assert ran["output"].split("\n") == shown.rstrip().split("\n")
