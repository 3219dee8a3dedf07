"""A session gets its caller's variables, less an agent's own, and no other session gets them."""

import json
import shlex
import sys

import psutil
import pytest
from support.shell_block import at_prompt, set_up, starts
from support.world import eventually

KEY = "sk-ant-api03-" + "Zq7x" * 12
DUMP = "import json, os; print(json.dumps({**os.environ}), file=open('seen', 'a')); input()"
# Some of what each agent was seen to set for a command.
SET_BY = {
    "claude": "CLAUDECODE=1 CLAUDE_CODE_CHILD_SESSION=1 CLAUDE_CODE_MESSAGING_TOKEN=692b1a34c140 "
    "CLAUDE_CODE_CHILD_NOTES_DIR=/x AI_AGENT=claude-code_agent GIT_EDITOR=true",
    "codex": "CODEX_THREAD_ID=01a2 CODEX_CI=1 NO_COLOR=1 PAGER=cat LC_ALL=C.UTF-8 "
    'CODEX_SANDBOX_NETWORK_DISABLED=1 PATH="/x/codex-path:$PATH"',
    "gemini": "GEMINI_CLI=1 PAGER=cat DISPLAY= GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath "
    "GIT_CONFIG_VALUE_0= GIT_TERMINAL_PROMPT=0",
    "opencode": "OPENCODE=1 OPENCODE_PID=17 AGENT=1",
    "pi": "PI_CODING_AGENT=true PI_SESSION_ID=01a2 PI_MODEL=mock AI_AGENT=pi",
}


def new(world, *options):
    host = ("--host", world.host)
    return "new", "--name", "job", *host, *options, "--", sys.executable, "-c", DUMP


def seen(world, start=1):
    """The variables of the program, at its first start or a later one."""
    file = world.home / "seen"
    eventually(lambda: file.exists() and file.read_text().count("\n") >= start)
    return json.loads(file.read_text().splitlines()[start - 1])


def of_host(world):
    """Those of the tmux server or the zmx daemon."""
    return world.program_of("job").parent().parent().environ()


def arguments():
    return str([process.info["cmdline"] for process in psutil.process_iter(["cmdline"])])


@pytest.mark.parametrize("agent", SET_BY)
def test_what_an_agent_sets_reaches_neither_the_session_nor_its_host(host, agent):
    users = {"PAGER": "less", "DISPLAY": ":7"}
    call = f"{SET_BY[agent]} SURROGATE_WORK_ID=w CHOSEN=yes {shlex.join(['surrogate', *new(host)])}"
    assert host.call("sh", "-c", f"{call}; exit $?", env=users).code == 0
    names = [word.partition("=")[0] for word in SET_BY[agent].split()] + ["SURROGATE_WORK_ID"]
    session, its_host, before = seen(host), of_host(host), host.env | users
    assert [session.get(name) for name in names] == [before.get(name) for name in names]
    assert all(its_host.get(name) in (None, before.get(name)) for name in names), its_host
    assert session["CHOSEN"] == "yes"


def test_a_users_own_choice_of_such_a_value_stays(host):
    own = {"GIT_EDITOR": "true", "NO_COLOR": "1", "SURROGATE_WORK_ID": "w"}
    host.ok(*new(host), env=own)
    assert own.items() <= seen(host).items()


@pytest.mark.each_host
@pytest.mark.parametrize("is_first", [True, False])
def test_the_callers_variables_reach_that_session_only(host, is_first):
    if not is_first:
        host.shell("earlier")
    odd = "a 'b' \"c\" $(touch pwned) #{x};\n\udcff"
    given = {"CLAUDE_CONFIG_DIR": "/the/other/account", "API_KEY": KEY, "ODD": odd, "EMPTY": ""}
    host.ok(*new(host), env=given | {"UID": "7", "not.a-name": "x", "TMUX_PANE": "%99"})
    assert given.items() <= seen(host).items() and seen(host).get("TMUX_PANE") != "%99"
    assert KEY not in arguments() + host.stored() and "the/other" not in arguments()

    host.start("later", sys.executable, "-c", DUMP)
    assert given.keys().isdisjoint(seen(host, 2))
    if host.host == "tmux":
        stored = host.tmux("show-environment", "-g") + host.tmux("show-environment", "-t", "=job")
        assert KEY not in stored and "the/other" not in stored


def test_an_account_or_an_agents_mark_does_not_come_from_the_tmux_server(world):
    old = {"CLAUDE_CONFIG_DIR": "/old", "CLAUDE_CODE_CHILD_SESSION": "1", "OF_SERVER": "kept"}
    assert world.call("tmux", "new-session", "-d", "cat", env=old).code == 0
    world.ok(*new(world))
    assert old.keys() & seen(world).keys() == {"OF_SERVER"}


def test_a_restart_keeps_the_place_of_the_settings_and_no_secret(host):
    host.ok(*new(host), env={"CLAUDE_CONFIG_DIR": "/first", "API_KEY": KEY})
    seen(host)
    restarters = {"CLAUDE_CONFIG_DIR": "/second", "CODEX_HOME": "/second", "NEW": "yes"}
    again = host.ok("restart", "--force", "job", env=restarters | {"CLAUDECODE": "1"})
    names = "CLAUDE_CONFIG_DIR", "CODEX_HOME", "NEW", "API_KEY", "CLAUDECODE"
    assert [seen(host, 2).get(name) for name in names] == ["/first", None, "yes", None, None]
    assert "API_KEY" in again["warnings"][0]
    assert KEY not in host.stored() and "/first" not in arguments()
    assert "warnings" not in host.ok("restart", "--force", "job", env={"API_KEY": KEY})
    assert seen(host, 3)["API_KEY"] == KEY


def test_a_server_that_the_shell_block_starts_keeps_none_either(world):
    set_up(world, "bash")
    at_prompt(world, "bash").press(f"API_KEY={KEY} claude stay\r")
    assert starts(world)[0]["env"]["API_KEY"] == KEY
    assert "API_KEY" not in world.tmux("show-environment", "-g")


def test_no_variable_goes_to_another_machine(world, far):
    given = {"CLAUDE_CONFIG_DIR": "/here", "API_KEY": KEY}
    world.ok(*new(far, "--machine", "build"), env=given)
    assert given.keys().isdisjoint(seen(far))
