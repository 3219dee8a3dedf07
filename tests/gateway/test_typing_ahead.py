"""Nothing joins a person's half-typed line, and nothing is typed where no program reads."""

import shutil
import signal

import pytest
from support.world import SHELLS, eventually

linux_only = pytest.mark.linux_only(reason="only Linux tells that nothing reads a terminal")

SECRET = "tulip-garden"
LATE_PROMPT = "bash -c 'sleep 3; read -s -p Passphrase: p'"
# Each waits for a line without being blocked in read().
POLLERS = {
    "select": "select.select([0], [], [])",
    "poll": "p = select.poll(); p.register(0, select.POLLIN); p.poll()",
    "epoll": "p = select.epoll(); p.register(0, select.EPOLLIN); p.poll()",
}
# Each waits for something else.
DEAF = {
    "sleep": "sleep 60",
    "builtin": "while :; do :; done",
    "pipeline": "sleep 60 | cat",
    "tail": "tail -f /etc/passwd",
    "server": "python3 -m http.server --bind 127.0.0.1 0",
    "asyncio": "python3 -c 'import asyncio; asyncio.run(asyncio.sleep(60))'",
}


@pytest.mark.parametrize("kind", SHELLS)
def test_no_key_enters_or_changes_a_persons_half_typed_line(host, kind):
    (host.home / "a.txt").touch()
    host.shell(kind=kind)
    host.press("shell", "rm a.txt ")
    host.shows("shell", "rm a.txt")
    if kind == "dash" and host.status("shell") == "running":
        pytest.skip("without /proc, a line-mode shell is not seen to read")
    for keys in (["ls", "Enter"], ["Enter"], ["C-j"], ["C-o"], ["x"], ["C-u"]):
        assert host.refused("send", "shell", *keys) == "draft"
    assert host.refused("submit", "shell") == "draft"
    assert (host.home / "a.txt").exists() and "rm a.txt" in host.screen("shell")


def test_the_same_holds_in_a_repl(host):
    host.start("repl", "python3", "-q")
    eventually(lambda: host.status("repl") == "idle")
    host.press("repl", "exit()")
    host.shows("repl", "exit()")
    assert host.refused("submit", "repl") == host.refused("send", "repl", "Enter") == "draft"


@pytest.mark.parametrize("kind", SHELLS)
def test_surrogates_own_line_is_entered(host, kind):
    host.shell(kind=kind)
    host.ok("send", "shell", "touch", "Space")
    host.ok("send", "shell", "one", "Enter")
    eventually((host.home / "one").exists)
    host.ok("type", "--stage", "shell", "touch two")
    host.ok("submit", "shell")
    eventually((host.home / "two").exists)


@pytest.mark.each_host
@linux_only
@pytest.mark.parametrize("kind", SHELLS)
@pytest.mark.parametrize("how", [("type", "shell", SECRET), ("send", "shell", SECRET, "Enter")])
def test_text_waits_for_a_late_password_prompt_and_is_refused_there(host, kind, how):
    host.shell(kind=kind)
    host.ok("type", "shell", LATE_PROMPT)
    assert host.refused(*how) == "secret"
    assert SECRET not in host.screen("shell") + host.stored()


@linux_only
def test_the_same_holds_for_the_shells_own_read(host):
    host.shell()
    host.ok("type", "shell", "sleep 2; read -s -p Passphrase: p")
    assert host.refused("type", "shell", SECRET) == "secret"
    assert SECRET not in host.screen("shell") + host.stored()


@linux_only
def test_text_goes_in_once_something_reads_or_the_prompt_is_back(host):
    host.shell()
    host.ok("type", "shell", "sleep 1; read -p 'Name: ' n; touch $n; sleep 1")
    host.ok("type", "shell", "first")
    host.ok("type", "shell", "touch second")
    eventually((host.home / "second").exists)
    assert (host.home / "first").exists() and "Name: first" in host.screen("shell")
    assert host.screen("shell").count("touch second") == 1  # Text typed ahead shows twice.


@linux_only
@pytest.mark.parametrize("job", DEAF)
@pytest.mark.slow
def test_a_job_that_never_reads_gets_nothing(host, job):
    host.shell()
    host.ok("type", "shell", DEAF[job])
    done = host.surrogate("--json", "type", "-t", "2", "shell", SECRET)
    assert (done.code, done.error, done.json["delivery"]) == (3, "timeout", "none")
    assert "--ahead" in done.json["error"]["message"]
    assert SECRET not in host.screen("shell") + host.stored()
    assert host.records()[-1]["decision"] == "deny"


def test_ahead_types_at_once(host):
    host.shell()
    host.ok("type", "shell", "sleep 60")
    host.runs("shell", "sleep")
    assert host.ok("type", "--ahead", "shell", "later")["delivery"] == "sent"
    host.shows("shell", "later")


@linux_only
@pytest.mark.parametrize("how", [*POLLERS, "node", "read -t"])
def test_a_program_that_polls_its_terminal_is_reading(world, how):
    if how == "node" and not shutil.which("node"):
        pytest.skip("there is no Node")
    others = {
        "node": """node -e 'process.stdin.on("data", d => console.log("got " + d))'""",
        "read -t": "read -t 60 line; echo got $line",
    }
    python = f"""python3 -c 'import select; {POLLERS.get(how)}; print("got", input())'"""
    world.shell()
    world.ok("type", "shell", others.get(how, python))
    world.ok("type", "shell", "hello")
    world.shows("shell", "got hello")


@linux_only
def test_an_interrupted_wait_keeps_the_text_out_of_the_log(world):
    world.shell()
    world.ok("type", "shell", "sleep 60")
    call, _ = world.spied_on("surrogate", "--json", "type", "shell", SECRET)
    call.send_signal(signal.SIGINT)
    assert call.wait() != 0
    assert SECRET not in world.screen("shell") + world.stored()
