"""An agent in a sandbox leads a team through MCP alone."""

import anyio
import pytest
from compat.mcp_tools import connected
from mcp import Client
from mcp.types import Implementation
from support.world import eventually

from surrogate.api import this_process
from surrogate.frontends import mcp
from surrogate.model.results import Result


def caller(request):
    def call(tool, /, **arguments):
        return request("tools/call", name=tool, arguments=arguments)["structuredContent"]

    return call


@pytest.mark.slow
def test_a_team_is_run_through_the_tools(world):
    script, agent = world.launcher("worker")
    (world.home / "task").write_text("MOCK:TOOL=marker")
    with connected(world) as request:
        call = caller(request)
        assert call(
            "new", name="worker", command=[script], tags={"team": "a"}, key="k", timeout="1min"
        )["ok"]
        asked = call(
            "type", session="worker", file="task", wait=True, or_message=True, timeout="30s"
        )
        assert call("who", needs_person=True)["sessions"][0]["needs"][0]["kind"] == "dialog"
        first, second = (
            call("type", session="worker", text=text, queue=True, expires="1h")
            for text in ("no", "MOCK:SLOW=300")
        )
        assert call("queue", cancel=first["id"])["messages"][0]["id"] == second["id"]
        assert call("audit", id=first["id"])["actions"][0]["outcome"] == "cancelled"
        assert call("find", query="touch marker")["count"] == 1
        assert call("handoff", session="worker", timeout="100ms")["error"]["code"] == "timeout"
        assert call("handoff", session="worker", cancel=True)["outcome"] == "withdrawn"
        assert call("answer", session="worker", choice=1, dialog=asked["dialog"]["id"])["ok"]
        eventually(lambda: call("queue")["count"] == 0)
        assert call("cancel", session="worker")["interrupted"]
        assert call("restart", session="worker", force=True)["conversation"]
        assert call("pause", session="worker")["paused"]
        refused = call("type", session="worker", text="hello")
        (way,) = refused["next_tools"]
        assert call(way["tool"], **way["arguments"])["actions"][0]["action"] == "pause"
        assert call("prune", tags={"team": "a"})["count"] == 1
    assert agent.messages() == ["MOCK:TOOL=marker", "MOCK:SLOW=300"]


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("read api", ("read", {"session": "api"})),
        ("list", ("who", {})),
        ("restart a --continue", ("restart", {"session": "a", "continue_turn": True})),
        ("restart --lost --continue", ("restart", {"lost": True, "continue_turn": True})),
        ("restart a b --continue", ("restart", {"session": ["a", "b"], "continue_turn": True})),
        ("handoff api --notify", ("handoff", {"session": "api", "notify": True})),
        ("wait --any a b --or-message", ("wait", {"session": ["a", "b"], "or_message": True})),
        ("send api C-u", ("send", {"session": "api", "keys": ["C-u"]})),
        ("answer api cancel", ("answer", {"session": "api", "choice": "cancel"})),
        ("answer api --text hi", ("answer", {"session": "api", "text": "hi"})),
        ("answer api", None),
        ("audit show 0a1b", ("audit", {"id": "0a1b"})),
        (
            "log a --lines 1:9 '--grep=-x y' -C 2",
            ("log", {"session": "a", "lines": "1:9", "grep": "-x y", "context": 2}),
        ),
        *(
            (other, None)
            for other in ("help type", "doctor", "audit verify", "log", "log --start a")
        ),
    ],
)
def test_a_way_forward_becomes_a_call_if_a_tool_does_the_same(command, call):
    known = {name: mcp._as_tool(name, None, None) for name in mcp.BY_TOOL}
    found = mcp.call_for(f"surrogate {command}", known)
    assert (found and (found["tool"], found["arguments"])) == call


@pytest.mark.parametrize(
    ("client", "asked", "waited"),
    [
        ("codex-mcp-client", {}, 110),
        ("codex-mcp-client", {"timeout": 500}, 110),
        ("codex-mcp-client", {"timeout": "10min"}, 110),
        ("codex-mcp-client", {"timeout": 5}, 5),
        ("claude-code", {}, 600),
    ],
)
def test_only_for_codex_a_wait_ends_before_its_limit(monkeypatch, tmp_path, client, asked, waited):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    given = []
    monkeypatch.setattr(
        "surrogate.verbs.type.type_text", lambda *a: given.append(a[-1].timeout) or Result()
    )

    async def main():
        own = mcp._Server(this_process.context("mcp", this_process.settings()))
        async with Client(own, client_info=Implementation(name=client, version="1")) as session:
            await session.call_tool("type", {"session": "s", "text": "t", "wait": True, **asked})

    anyio.run(main)
    assert given == [waited]
