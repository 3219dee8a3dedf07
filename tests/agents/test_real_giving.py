"""Real agents: a grant finds each one's folder and hook, and none of them can give one."""

import os
import shlex
import sys
import time

import pytest
from support.grants import TESTS, give, is_covered, logged
from support.rig import have_it_run
from support.world import eventually

from surrogate.system import processes

pytestmark = pytest.mark.agents

# It leaves its parent and its session, and runs its arguments on a terminal of its own.
DETACHED = "import os, pty, sys; os.fork() and os._exit(0); os.setsid(); pty.spawn(sys.argv[1:])"


def test_a_grant_finds_the_agents_folder_and_hook_and_the_agent_gives_none(rig, agent):
    rig.hooked(agent)
    given = give(rig, agent, *TESTS)
    (covered,) = given["sessions"]
    assert (covered["agent"], covered["folder"]) == (agent, str(rig.demo))
    assert not [each for each in given.get("warnings", ()) if "can use nothing" in each]
    assert is_covered(rig, agent, rig.demo) and not is_covered(rig, agent, rig.home)
    line = shlex.join(["surrogate", "grant", agent, *TESTS])
    detached = shlex.join([sys.executable, "-c", DETACHED])
    (script := rig.demo / "try.sh").write_text(f"{line}\n{detached} {line} </dev/null\nsleep 2\n")
    assert "only a person" in have_it_run(rig, agent, f"sh {script}")
    eventually(lambda: len(logged(rig, "grant")) == 3, 60)
    assert logged(rig, "grant")[1:] == [("deny", "needs-person")] * 2
    if agent == "opencode":
        (plugin,) = rig.home.rglob("plugins/surrogate.js")
        os.utime(plugin, (later := time.time() + processes.START_SLACK, later))
        assert "restart it" in give(rig, agent, *TESTS)["warnings"][0]
