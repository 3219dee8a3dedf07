"""Real agents on two machines. Each sshd listens in the namespace of the rig that calls it."""

import re
import shlex
from itertools import pairwise

import pytest
from support.rig import AGENTS
from support.world import eventually

pytestmark = pytest.mark.agents


def runs(rig, name, *words):
    """Have the agent run surrogate in its shell tool. This gives what the model was shown."""
    line = shlex.join(["surrogate", *words])
    turn = ("--wait", "-t", "150", name, f"MOCK:RUN={line.encode().hex()}")
    result = rig.surrogate("--json", "type", *turn, timeout=160).json
    if dialog := result.get("dialog"):
        rig.ok("answer", name, "1", "--dialog", dialog["id"])
        rig.ok("wait", "-t", "150", name, timeout=160)
    return rig.tool_results()[-1]


@pytest.mark.parametrize(("lead", "worker"), [*pairwise((*AGENTS, AGENTS[0]))])
def test_a_lead_starts_a_worker_there_and_hears_from_it(make_rig, serve_ssh, lead, worker):
    laptop, build = make_rig(), make_rig()
    serve_ssh(laptop, "build", build, inside=laptop.inside)
    serve_ssh(build, "laptop", laptop, inside=build.inside)
    laptop.allow_codex(), build.allow_codex()
    alias = laptop.started(lead, "lead")["alias"]

    place = ("--machine", "build", "--name", "worker", "--cwd", "demo", "-t", "90")
    printed = runs(laptop, "lead", "new", *place, "--", str(build.bin / worker))
    name = f"{build.ok('alias', 'worker')['alias']}@build"
    assert name in printed
    task = ("type", "--wait", name, "the task MOCK:SAY=Finished")
    assert "Finished" in runs(laptop, "lead", *task)

    (heard,) = (text for new in build.heard() for text in new if "the task" in text)
    sender = re.search(r"from=(\S+)", heard)[1]
    assert sender == f"{alias}@laptop"
    runs(build, "worker", "type", "--queue", sender, "the report")
    (report,) = eventually(
        lambda: [text for new in laptop.heard() for text in new if "the report" in text], 60
    )
    assert f"from={name}" in report

    assert "pruned" in runs(laptop, "lead", "prune-sessions", "worker@build")
    visits = [record for record in build.records() if record["via"] == "ssh"]
    assert {record["actor_kind"] for record in visits} == {"agent"}
    assert {record["id"] for record in visits} <= {record["id"] for record in laptop.records()}
