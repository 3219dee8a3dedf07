"""A sweep takes an idle agent, but none whose command still runs in the background."""

import pytest
from support.rig import call
from support.world import eventually

from surrogate.system import processes

pytestmark = pytest.mark.agents

COMMAND = "sleep 601"
# Each agent's arguments, and the tool call that leaves a command running after its turn.
CASES = {
    "claude": (["--allowedTools", "Bash"], call("Bash", command=COMMAND, run_in_background=True)),
    "codex": (["--no-daemon"], call("exec_command", cmd=COMMAND, yield_time_ms=500)),
    "gemini": (["--yolo"], call("run_shell_command", command=COMMAND, is_background=True)),
}


def stale(rig):
    return [row["session"] for row in rig.ok("stale", "--older-than", "0")["sessions"]]


@pytest.mark.parametrize("agent", CASES)
def test_a_command_in_the_background_keeps_its_agent(rig, agent):
    arguments, tool_call = CASES[agent]
    rig.started(agent, "worker", *arguments)
    rig.ok("type", "--wait", "worker", f"go {tool_call}")
    assert rig.status("worker") == "idle" and stale(rig) == []


def test_an_idle_agent_is_swept_and_leaves_nothing_on_its_terminal(rig_on_each_host, agent):
    rig = rig_on_each_host
    rig.started(agent, "worker")
    program = rig.program_of("worker")

    def sweep():  # An agent that has just started may run git, which keeps it for a moment.
        result = rig.ok("sweep", "--yes", "--older-than", "0")
        return result["count"] and result

    assert not eventually(sweep, 60).get("warnings") and not processes.get(program.pid)
