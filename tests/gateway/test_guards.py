"""The guards that need no agent, and bad input."""

import shlex
import sys

import pytest
from support.world import eventually

DCG = """
import json, os, sys, time
text = sys.argv[-1]
assert sys.argv[1:4] == ["--robot", "test", "--"] and os.getcwd() == "/"
if "DCG_QUIET" in os.environ or text in ("-h", "--help", "-V", "--version"):
    sys.exit(0)
if "hang" in text:
    time.sleep(60)
if "crash" in text:
    sys.exit(1)
denied = "rm -rf /" in text
verdict = {"decision": "deny", "rule_id": "core:rm", "reason": "it destroys"} if denied else {}
print(json.dumps({"command": text, "decision": "allow", **verdict}, indent=2))
sys.exit(denied)
"""


def from_inside(world, name, command):
    """Run a command line in this session; its output and status."""
    out = world.path / "inside"
    out.unlink(missing_ok=True)
    world.ok("type", name, f"{{ {command}; echo status=$?; }} > {out}.tmp 2>&1; mv {out}.tmp {out}")
    eventually(out.exists)
    return out.read_text()


@pytest.mark.each_host
@pytest.mark.parametrize(
    "stale", ["", "env -u TMUX_PANE -u ZMX_SESSION", "TMUX_PANE=%1 ZMX_SESSION=other"]
)
def test_a_session_cannot_type_to_itself_but_can_to_another(host, stale):
    host.shell("me")
    other = host.recorder("other", "echo")
    alias = host.ok("alias", "me")["alias"]
    said = from_inside(host, "me", f"{stale} surrogate type me hello")
    assert "you are me" in said and "status=4" in said
    assert "status=0" in from_inside(host, "me", f"{stale} surrogate type other hello")
    other.expect(b"hello\r")
    sent = [record for record in host.records() if record["session"] == "other"][-1]
    assert (sent["actor_session"], sent["actor_alias"]) == ("me", alias)
    assert from_inside(host, "me", f"{stale} surrogate whoami").startswith(f"{alias} (")


def test_the_sender_is_named_in_the_bookend(host):
    host.shell("me")
    agent = host.agent()
    from_inside(host, "me", "surrogate type agent hello")
    assert agent.submitted()[0].startswith(f"[SURROGATE from={host.ok('alias', 'me')['alias']} ")


def test_a_tmux_pane_that_shows_the_callers_zmx_session_is_the_callers(zmx):
    zmx.shell("me")
    zmx.start("window", "zmx", "attach", "me", host="tmux")
    eventually(lambda: "bash" in zmx.screen("window", "tmux"))
    assert "status=4" in from_inside(zmx, "me", "surrogate type window hello")


def test_whoami_says_when_only_the_ancestry_shows_a_session(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.shell("me")
    assert "ancestry-only" in from_inside(world, "me", f"ZMX_DIR={world.home} surrogate whoami")
    assert world.ok("whoami")["session"] is None


@pytest.mark.each_case
@pytest.mark.each_host
@pytest.mark.parametrize(
    "ask",
    [
        ["bash", "-c", "read -s -p 'Kennwort eingeben ' word; sleep 60"],
        [sys.executable, "-c", "import tty; tty.setraw(0); input('me@far away password: ')"],
    ],
    ids=["echo-off", "raw"],
)
def test_nothing_is_typed_or_logged_at_a_password_prompt(host, ask):
    host.start("login", *ask)
    eventually(lambda: host.status("login") == "awaiting-secret")
    for call in (("type", "login", "hunter2"), ("send", "login", "hunter2"), ("submit", "login")):
        assert host.refused(*call) == "secret"
    ways = host.surrogate("--json", "type", "login", "hunter2").json["next"]
    assert {way.split()[1] for way in ways} == {"handoff", "read"}
    assert len(host.records()) == 4 and "hunter2" not in host.log.read_text()


@pytest.mark.each_host
def test_reserved_keys_are_refused_and_the_whole_call_with_them(route):
    target = route.recorder()
    for keys in (["C-c"], ["a", "Enter", "^D"], ["0x1a"], ["Escape", "[92;5u"]):
        assert route.refused("send", "target", *keys) == "reserved-key"
    assert route.refused("type", "target", "a\x03b") == "reserved-key"
    assert route.refused("type", "target", "a\x1b[201~b") == "control-bytes"
    assert route.refused("send", "target", "two words") == "prose"
    assert route.refused("send", "target", "x" * 41) == "prose"
    target.expect_nothing()


def test_a_reserved_key_cannot_be_spelled_over_two_calls(world):
    target = world.recorder()
    world.ok("send", "target", "M-[", "99")
    assert world.refused("send", "target", ";5u") == "reserved-key"
    target.expect(b"\x1b[99")


def test_a_key_that_stty_made_the_interrupt_is_reserved(world):
    world.start("odd", "sh", "-c", "stty intr ^X; echo ready; cat")
    eventually(lambda: "ready" in world.screen("odd"))
    assert world.refused("send", "odd", "C-x") == "reserved-key"


def test_dcg_judges_every_way_of_spelling_a_command(world):
    world.script("dcg", DCG, sys.executable)
    target = world.recorder()
    quiet = {"DCG_QUIET": "1"}
    assert world.refused("type", "target", "rm -rf /", env=quiet) == "dcg"
    spelled = ["r", "m", "x", "BSpace", "Space", "-rf", "0x20", "/", "Enter"]
    assert world.refused("send", "target", *spelled) == "dcg"
    assert world.refused("new", "--", "sh", "-c", "true || rm -rf /nowhere") == "dcg"
    for trouble in ("crash", "hang"):
        assert world.refused("type", "target", trouble) == "dcg"
    world.ok("type", "target", "--", "--help")
    world.ok("type", "--stage", "target", "rm -rf")
    assert world.refused("type", "target", " /") == "dcg"
    target.expect(b"--help\rrm -rf")


def test_a_dry_run_shows_the_bytes_and_types_nothing(world):
    target, agent = world.recorder(), world.agent()
    assert world.ok("type", "--dry-run", "target", "a\nb")["bytes"] == "a b\r"
    assert world.ok("send", "--dry-run", "target", "Up", "x")["bytes"] == "\x1b[Ax"
    message = world.ok("type", "--dry-run", "agent", "hi")["bytes"]
    assert message.startswith("\x1b[200~[SURROGATE from=") and message.endswith("\x1b[201~\r")
    assert world.refused("send", "--dry-run", "target", "C-c") == "reserved-key"
    assert world.records() == [] and agent.received() == b""
    target.expect_nothing()


def test_a_shell_that_rejects_the_line_brings_a_warning(host):
    host.shell()
    slow = {"SURROGATE_TYPE_POSTCHECK_SECS": "10"}
    assert "not found" in host.ok("type", "shell", "please review", env=slow)["warnings"][0]
    assert "warnings" not in host.ok("type", "shell", "true not found: not found", env=slow)


@pytest.mark.each_case
@pytest.mark.parametrize(
    ("call", "options", "code", "cause"),
    [
        ("type nobody hi", {}, 1, "no session is named"),
        ("type target ''", {}, 2, "empty"),
        ("type target -", {"input": " \n"}, 2, "empty"),
        ("type target -", {"input": "x" * (128 * 1024 + 1)}, 2, "over 128 KiB"),
        ("type target -", {"input": b"caf\xe9"}, 2, "not valid UTF-8"),
        ("type target caf\udce9", {}, 2, "not valid UTF-8"),
        ("send target caf\udce9", {}, 2, "not valid UTF-8"),
        ("send target" + " a" * 257, {}, 2, "256 keys"),
        ("type target -x", {}, 2, "put `--` before"),
        ("type --steering --follow-up target hi", {}, 2, "choose one"),
        ("wait target (", {}, 2, "not a regular expression"),
        ("wait target x -t soon", {}, 2, "not a duration"),
        ("read target -n 0", {}, 2, "1 or more"),
        ("new --name a.b", {}, 2, "cannot be a name"),
        ("new --name target", {}, 1, "already called"),
        ("new --cwd /no/such", {}, 2, "not a folder"),
        ("new -- no-such-program", {}, 1, "not a program"),
        ("frobnicate", {}, 2, "No such command"),
        ("typ", {}, 2, "the nearest is 'type'"),
        ("help tpye", {}, 2, "the nearest is 'type'"),
        ("type target hi", {"env": {"SURROGATE_TYPE_ENTER_DELAY_SECS": "nan"}}, 1, "DELAY_SECS"),
        ("type target hi", {"env": {"SURROGATE_ZMX_ROUTE": "pigeon"}}, 1, "ZMX_ROUTE"),
        ("type target hi", {"env": {"XDG_STATE_HOME": "/dev/null"}}, 1, "Not a directory"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_gets_one_clear_line(world, call, options, code, cause):
    target = world.recorder()
    done = world.surrogate(*shlex.split(call), **options)
    first, *rest = done.err.splitlines()
    assert (done.code, done.out) == (code, "")
    assert first.startswith("surrogate: error: ") and cause in first
    assert all(line.startswith("  next: ") for line in rest)
    assert world.surrogate("--json", *shlex.split(call), **options).json["ok"] is False
    target.expect_nothing()


def test_endless_input_is_refused_without_reading_it(world):
    world.recorder()
    done = world.call("sh", "-c", "yes | surrogate type target -")
    assert done.code == 2 and "over 128 KiB" in done.err


def test_json_after_the_session_is_a_key_to_send(world):
    target = world.recorder()
    assert world.surrogate("send", "--json", "target", "a").json["schema"] == "surrogate.v1"
    assert world.surrogate("send", "target", "--json").out.startswith("sent ")
    target.expect(b"a--json")


def test_help_version_and_completion(world):
    world.recorder()
    assert world.surrogate("help", "type").out == world.surrogate("type", "--help").out
    assert "prune-bridges" in world.surrogate("help").out
    assert "cleanup" not in world.surrogate("--help").out
    assert world.surrogate("--version").out.startswith("surrogate 1.")
    for line, expected in (("surrogate type tar", "target"), ("surrogate subm", "submit")):
        env = {"_SURROGATE_COMPLETE": "complete_bash", "COMP_WORDS": line}
        assert world.surrogate(env={**env, "COMP_CWORD": str(line.count(" "))}).out.split() == [
            expected
        ]
