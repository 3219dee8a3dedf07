"""A call of each MCP tool."""

import json
from functools import partial

from compat.mcp_tools import connected


def calls(stage):
    stage.world.agent()
    with connected(stage.world) as request:
        step = partial(_step, stage, request)
        step("new", "new", name="shell", command=["bash", "--norc"], tags={"team": "web"})
        step("who", "who", tags={"team": "web"}, recent="5")
        step("run", "run", session="shell", command="echo out; (exit 3)")
        step("read", "read", session="shell", lines=5)
        step("wait for text", "wait", session="shell", pattern="out", literal=True, scrollback=True)
        step("send", "send", session="shell", keys=["Enter"], dry_run=True)
        step("a refusal", "send", session="shell", keys=["C-c"])
        step("run times out", "run", session="shell", command="sleep 600", timeout=0.5)
        step("interrupt", "interrupt", session="shell")
        step("type", "type", session="agent", text="MOCK:SAY=hi", message=True, wait=True)
        step("stage", "type", session="agent", text="never mind", stage=True)
        step("clear", "clear", session="agent")
        step("stage again", "type", session="agent", text="MOCK:TOOL=a", stage=True)
        step("submit", "submit", session="agent")
        dialog = step("wait meets a dialog", "wait", session=["agent"])["dialog"]["id"]
        step("answer", "answer", session="agent", choice=1, dialog=dialog)
        step("not-found", "read", session="nowhere")


def team_calls(stage):
    stage.world.new_agent(options=("--tag", "team=web"))
    stage.world.ok("new", "--name", "job", "--wait", "--", "echo", "out")
    with connected(stage.world) as request:
        step = partial(_step, stage, request)
        step("log", "log", session="job", grep="out")
        step("find", "find", query="manual")
        step("type with a key", "type", session="agent", text="MOCK:SLOW=600", key="k")
        step("cancel", "cancel", session="agent")
        step("restart", "restart", session="agent", force=True)
        step("audit", "audit", action="restart")
        step("handoff", "handoff", session="agent", reason="please look", timeout=0)
        step("pause", "pause", session="agent")
        step("type into the queue", "type", session="agent", text="later", queue=True)
        step("queue", "queue")
        step("prune", "prune", sessions=["job"])


def _step(stage, request, name, tool, /, **arguments):
    result = request("tools/call", name=tool, arguments=arguments)
    body = result["structuredContent"]
    assert json.loads(result["content"][0]["text"]) == body
    # Over MCP, whether it is a tool error stands for the exit status.
    return stage.keep(name, int(result.get("isError", False)), body)
