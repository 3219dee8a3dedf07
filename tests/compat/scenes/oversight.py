"""Pauses, policy and handoffs."""

import subprocess
import sys

POLICY = ".config/surrogate/policy.toml"
CALL_SURROGATE = "import subprocess, sys; sys.exit(subprocess.call(['surrogate', *sys.argv[1:]]))"


def brakes(stage):
    world, step = stage.world, stage.json
    world.agent()
    step("pause one", "pause agent")
    step("paused", "type agent hello")
    step("needs-person", "resume agent")
    stage.as_person("resume one", "resume agent")
    step("pause all", "pause")
    step("new is paused", "new --name more")
    stage.as_person("resume all", "resume")
    step("attach needs a person", "attach agent")
    stage.write(POLICY, '[[deny]]\ntext = "no"\nreason = "No"\n[rate]\nper_hour = 0\n')
    step("policy", "type agent no")
    world.script("codex", CALL_SURROGATE, sys.executable)
    stage.program("rate", "codex", "--json", "type", "agent", "hello")
    world.script("dcg", """echo '{"decision": "deny", "rule_id": "x", "reason": "No"}'; exit 1""")
    step("dcg", "type agent hello")


def handoffs(stage):
    world = stage.world
    world.agent().open_dialog()
    stage.json("handoff times out", "handoff agent -t 0 --notify")
    argv = ("surrogate", "--json", "handoff", "agent", "--reason", "please decide")
    waiting = world.spawn(*argv, stderr=subprocess.PIPE)
    assert "please decide" in waiting.stderr.readline()
    world.press("agent", "4")
    stage.finish("handoff is answered", waiting)
