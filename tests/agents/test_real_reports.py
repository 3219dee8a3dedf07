"""Each real agent as a lead that has ended its turn, and as a worker that it is told about."""

import shlex

import pytest
from support.rig import AGENTS, have_it_run, say
from support.team import FROM_SURROGATE, commands_in, fates, task
from support.world import eventually

pytestmark = pytest.mark.agents


def test_an_idle_lead_is_woken_once_for_each_thing(rig, agent):
    lead, worker = rig.real(agent, "lead"), rig.hooked(AGENTS[AGENTS.index(agent) - 1], "w1")
    rig.ok("set", worker, "--owner", lead)
    (rig.demo / "private.txt").write_text("kept-from-the-model")

    def reports():
        return [text for new in rig.heard() for text in new if FROM_SURROGATE in text]

    def hears(words):
        return eventually(lambda: [text for text in reports() if words in text], 120)[0]

    def in_lead(line):
        eventually(lambda: rig.status(lead) == "idle" and not rig.couriers(), 120)
        return have_it_run(rig, lead, line)

    in_lead(task(worker, f"MOCK:TOOL=made {say('see @private.txt')}"))
    (approval,) = (line for line in commands_in(hears("w1 waits at a dialog")) if " yes " in line)
    in_lead(approval)
    assert "private.txt" in hears("w1 has finished the task")
    assert (rig.demo / "made").exists() and "kept-from-the-model" not in str(rig.heard())

    assert "known" in in_lead(shlex.join(["surrogate", "type", "--wait", worker, say("known")]))
    in_lead(task(worker, "MOCK:FAIL=400"))
    hears("w1 has failed the task")
    rig.end(worker)
    hears("w1 has ended")
    eventually(lambda: not (rig.watchers() or rig.couriers()), 60)
    assert len(reports()) == 4, reports()
    assert ("finished", "heard") in fates(rig)
