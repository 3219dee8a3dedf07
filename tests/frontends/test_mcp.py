import json
import os
import shutil
import sys
from types import SimpleNamespace

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.mcp_clients import BARE_CLIENT
from support.world import eventually

from surrogate.api import this_process
from surrogate.model.errors import Error


def connected(world, story):
    async def main():
        program = shutil.which("surrogate", path=world.env["PATH"])
        server = StdioServerParameters(command=program, args=["mcp"], env=world.env, cwd=world.home)
        async with Client(server) as client:
            return await story(client)

    return anyio.run(main)


def calls(world, *planned):
    async def story(client):
        return [await client.call_tool(*call) for call in planned]

    return connected(world, story)


def comparable(records):
    varying = ("id", "ts", "seq", "hash", "prev", "via")
    return [{key: value for key, value in r.items() if key not in varying} for r in records]


def test_the_tools_are_the_verbs_and_say_which_only_look(world):
    tools = connected(world, lambda client: client.list_tools()).tools
    looking = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert looking == {"who", "read", "wait", "log", "find", "audit", "report", "grants"}
    changing = {"type", "submit", "clear", "send", "run", "interrupt", "answer", "new"}
    changing |= {"queue", "cancel", "restart", "prune", "handoff", "pause", "set", "revoke_grant"}
    assert {tool.name for tool in tools} - looking == changing
    schemas = {tool.name: tool.input_schema for tool in tools}
    assert "required" not in schemas["type"]  # It takes a session or tags, and a text or a file.
    assert schemas["read"]["required"] == ["session"]
    assert schemas["send"]["required"] == ["session", "keys"]


@pytest.mark.slow
def test_it_searches_and_follows_a_journal(host):
    host.ok("new", "--name", "shell")

    async def story(client):
        async def log(**arguments):
            done = await client.call_tool("log", {"session": "shell", **arguments})
            return done.structured_content

        cursor = host.ok("run", "shell", "seq 1000")["cursor"]
        assert (await log(grep="^777$"))["text"] == "778:777"
        assert (await log(lines="2:3"))["text"] == "1\n2"
        assert (await log(since=cursor, follow=True, timeout=0.1))["text"] == ""
        host.ok("type", "shell", "sleep 0.3; echo la''te")
        return await log(since=cursor, grep="^late", follow=True)

    assert connected(host, story)["text"].endswith(":late")


def test_it_lists_delivers_runs_and_is_refused_with_the_command_lines_records(host):
    agent = host.agent()
    host.shell()
    who, typed, ran, refused = calls(
        host,
        ("who", {}),
        ("type", {"session": "agent", "text": "hello MOCK:SAY=hi", "wait": True}),
        ("run", {"session": "shell", "command": "echo out; (exit 3)"}),
        ("send", {"session": "shell", "keys": ["C-c"]}),
    )
    assert {row["session"] for row in who.structured_content["sessions"]} == {"agent", "shell"}
    message = typed.structured_content
    assert (message["delivery"], message["reply"]) == ("confirmed", "hi")
    opening = f"[SURROGATE from=outside id={message['id']}]"
    assert agent.submitted() == [f"{opening} hello MOCK:SAY=hi [/SURROGATE]"]
    assert not ran.is_error
    assert (ran.structured_content["output"], ran.structured_content["exit_code"]) == ("out", 3)
    assert refused.is_error
    through_mcp = host.records()
    host.ok("type", "--wait", "agent", "hello MOCK:SAY=hi")
    host.surrogate("run", "shell", "echo out; (exit 3)")
    same_refusal = host.surrogate("--json", "send", "shell", "C-c").json
    assert comparable(host.records()[len(through_mcp) :]) == comparable(through_mcp)
    told = json.loads(refused.content[0].text)
    assert told["error"]["code"] == "reserved-key"
    assert (told["error"], told["next"]) == (same_refusal["error"], same_refusal["next"])


def test_a_job_can_be_started_read_interrupted_and_awaited(world):
    results = calls(
        world,
        ("new", {"name": "job", "command": ["sh", "-c", "echo up; sleep 600"], "tags": {"a": "b"}}),
        ("wait", {"session": "job", "pattern": "^up$"}),
        ("read", {"session": "job", "lines": 1}),
        ("who", {"tags": {"a": "b"}}),
        ("interrupt", {"session": "job"}),
        ("wait", {"session": ["job"]}),
    )
    _, matched, read, who, _, ended = (result.structured_content for result in results)
    assert (matched["line"], read["text"], who["count"], ended["exit_code"]) == ("up", "up", 1, 130)


def test_a_staged_message_can_be_cleared_or_submitted_and_a_dialog_declined(world):
    agent, to_agent = world.agent(), {"session": "agent"}

    async def story(client):
        await client.call_tool("type", {**to_agent, "text": "first", "stage": True})
        await client.call_tool("clear", to_agent)
        await client.call_tool("type", {**to_agent, "text": "MOCK:TOOL=touch", "stage": True})
        await client.call_tool("submit", to_agent)
        dialog = (await client.call_tool("wait", to_agent)).structured_content["dialog"]
        await client.call_tool("answer", {**to_agent, "choice": 4, "dialog": dialog["id"]})

    connected(world, story)
    assert ["first" in text for text in agent.submitted()] == [False]
    assert [event["event"] for event in agent.harm()] == ["decline"]


def test_a_mistake_types_nothing_and_is_named(world):
    target = world.recorder()
    misspelt, missing = calls(
        world,
        ("type", {"session": "target", "text": "hello", "dryrun": True}),
        ("type", {"session": "targt", "text": "hello"}),
    )
    assert misspelt.is_error and "'dryrun'" in misspelt.content[0].text
    assert missing.is_error and missing.structured_content["delivery"] == "none"
    target.expect_nothing()


@pytest.mark.slow
def test_a_long_wait_reports_progress_and_a_cancelled_one_stops(world):
    world.start("busy", "sleep", "600")
    looks = world.path / "looks"
    tmux = shutil.which("tmux", path=world.env["PATH"])
    world.script("tmux", f'echo >> {looks}; exec {tmux} "$@"')

    async def story(client):
        with anyio.CancelScope() as scope:

            async def on_progress(*_):
                scope.cancel()

            endless = {"session": "busy", "timeout": 600}
            await client.call_tool("wait", endless, progress_callback=on_progress)
        assert scope.cancelled_caught
        with anyio.fail_after(30):
            seen = None
            while seen != (seen := looks.read_text()):
                await anyio.sleep(2.5)  # longer than a live wait goes without a look
        return await client.call_tool("read", {"session": "busy"})

    assert connected(world, story).structured_content["status"] == "running"


def test_inside_a_session_a_server_with_no_variables_knows_its_caller(host):
    agent, answers = host.agent(), host.path / "answers"
    planned = [("type", {"session": name, "text": "hello"}) for name in ("me", "agent")]
    argv = (sys.executable, "-c", BARE_CLIENT, json.dumps(planned), str(answers))
    host.start("me", "sh", "-c", '"$@"; sleep 600', "sh", *argv)
    eventually(lambda: answers.exists() and answers.read_text().endswith("\n"), 60)
    own, other = json.loads(answers.read_text())
    assert own["error"]["code"] == "self-target"
    me = host.ok("alias", "me")["alias"]
    assert agent.submitted() == [f"[SURROGATE from={me} id={other['id']}] hello [/SURROGATE]"]
    assert {record["actor_alias"] for record in host.records()} == {me}


def test_the_clients_sockets_never_outrank_the_servers_own():
    client = {"HOME": "/h", "TMUX": "/real,1,0", "ZMX_DIR": "/z", "XDG_STATE_HOME": "/s", "K": "v"}
    own = {"HOME": "/h", "TMUX_TMPDIR": "/test", "XDG_RUNTIME_DIR": "/run"}
    assert this_process.missing_for_mcp(own, client) == {"XDG_STATE_HOME": "/s"}


def test_a_server_with_a_home_of_its_own_never_gets_the_users_tmux():
    client = {"HOME": "/real", "TMUX": "/real,1,0", "XDG_STATE_HOME": "/real/state"}
    assert this_process.missing_for_mcp({"HOME": "/test", "TMUX_TMPDIR": "/test"}, client) == {}
    with pytest.raises(Error, match="TMUX_TMPDIR"):
        this_process.missing_for_mcp({"HOME": "/test"}, client)


@pytest.mark.parametrize(("other_user", "found"), [(0, {"TMUX": "/client"}), (1, {})])
def test_the_search_for_variables_passes_a_shell_that_macos_hides(monkeypatch, other_user, found):
    lineage = [SimpleNamespace(pid=2, name="sh"), SimpleNamespace(pid=1, name="codex")]
    monkeypatch.setattr(this_process.processes, "lineage", lambda pid: lineage)
    monkeypatch.setattr(this_process.processes, "environment", {2: {}, 1: {"TMUX": "/client"}}.get)
    monkeypatch.setattr(this_process.processes, "user", lambda pid: os.getuid() + other_user)
    assert this_process._of_client() == found


@pytest.mark.slow
def test_the_tools_are_the_same_when_python_drops_docstrings(world):
    code = (
        "from surrogate.frontends import mcp;"
        "made = [mcp._as_tool(name, None, None) for name in mcp.BY_TOOL];"
        "print([(each.description, each.function.__signature__) for each in made])"
    )
    usual, optimized = (
        world.call(sys.executable, "-c", code, env={"PYTHONOPTIMIZE": level}) for level in "02"
    )
    assert "A session's exact name" in optimized.out and optimized.out == usual.out


@pytest.mark.parametrize(("verb", "module"), [("mcp", "mcp"), ("watch", "textual")])
def test_without_its_extra_a_verb_says_how_to_get_it(world, verb, module):
    code = f"import sys; sys.modules['{module}'] = None; import surrogate.__main__"
    done = world.call(sys.executable, "-c", code, verb)
    assert done.code == 1
    assert f"./install.sh or pip install '.[{verb}]'" in done.err
