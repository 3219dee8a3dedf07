"""A secret in a caller's variable reaches no log, label, queue or other machine."""

from support.world import eventually

TOKEN = "ghp_" + "q7Zk2mXv9Lp4" * 3
NOTES = {"SURROGATE_WORK_ID": f"job-7 {TOKEN}", "SURROGATE_REASON": f"API_KEY={TOKEN}"}
VARIABLES = {**NOTES, "SURROGATE_LABEL": "verbose", "XDG_ACTIVATION_TOKEN": TOKEN}


def test_it_is_masked_in_the_log_the_queue_and_the_label(host):
    agent = host.agent()
    host.ok("pause", "agent")
    assert host.ok("type", "agent", "--queue", "hello", env=VARIABLES)["delivery"] == "queued"
    assert TOKEN[4:12] not in host.stored()
    assert host.person("surrogate", "resume", "agent").process.wait(30) == 0
    [message] = eventually(agent.submitted, 30)
    assert " work=job-7__REDACTED_] hello" in message
    assert {r["work_id"] for r in host.records() if r["action"] == "type"} == {"job-7 [REDACTED]"}


def test_it_is_masked_on_both_machines(world, far):
    far.shell()
    world.ok("type", "shell@build", "true", env=VARIABLES)
    assert far.records()[-1]["work_id"] == "job-7 [REDACTED]"
    assert TOKEN[4:12] not in world.stored() + far.stored()
