"""An agent's rights follow it into the shells that it starts and the commands that it types."""

import json
import sys

import pytest
from support.world import SHELLS, eventually

# An agent by its name. It makes each call that is put in its inbox, and stays in its session.
LEAD = """
import json, pathlib, subprocess, sys, time
inbox = pathlib.Path(sys.argv[1])
while True:
    if inbox.exists():
        call = ["surrogate", "--json", *json.loads(inbox.read_text())]
        inbox.unlink()
        inbox.with_suffix(".part").write_bytes(subprocess.run(call, stdout=-1).stdout)
        inbox.with_suffix(".part").rename(inbox.with_suffix(".out"))
    time.sleep(0.02)
"""


class Lead:
    def __init__(self, world, name="lead", starter=None):
        self.inbox = world.path / f"{name}.in"
        program = world.bin / "aider"
        if not program.exists():
            world.script("aider", LEAD, sys.executable)
        if starter:
            starter("new", "-t", "0", "--name", name, "--", str(program), str(self.inbox))
        else:
            world.start(name, str(program), str(self.inbox))

    def __call__(self, *words):
        out, draft = self.inbox.with_suffix(".out"), self.inbox.with_suffix(".draft")
        out.unlink(missing_ok=True)
        draft.write_text(json.dumps(words))
        draft.rename(self.inbox)
        eventually(out.exists, 60)
        return json.loads(out.read_text())

    def starts_shell(self, name="mine"):
        assert self("new", "--name", name, "--", *SHELLS["bash"])["ok"]


def inner(result):
    """The result of the `surrogate --json` that a command ran."""
    return json.JSONDecoder().raw_decode(result["output"].replace("\n", ""))[0]


def code(result):
    return result.get("error", {}).get("code")


def at_dialog(world, name, starter=None):
    if starter:
        script, agent = world.launcher(name)
        assert starter("new", "--name", name, "--", script)["ok"]
    else:
        agent = world.agent(name)
    dialog = world.surrogate("--json", "type", "--wait", name, "MOCK:TOOL=x").json["dialog"]
    return agent, ["answer", name, "1", "--dialog", dialog["id"]]


def as_line(words):
    return " ".join(["surrogate", "--json", *words])


def test_an_agents_shell_has_the_agents_rights(host):
    lead = Lead(host)
    lead.starts_shell()
    other, approve = at_dialog(host, "other")
    assert code(inner(lead("run", "mine", as_line(approve)))) == "reserved-choice"
    record = next(r for r in host.records() if r["action"] == "answer")
    alias = host.ok("alias", "lead")["alias"]
    assert (record["actor_kind"], record["via"], record["for_agent"]) == ("agent", "cli", alias)
    assert record["actor_session"] == "mine" and other.harm() == []
    host.ok("pause", "other")
    assert code(inner(lead("run", "mine", as_line(["resume", "other"])))) == "needs-person"
    assert code(inner(lead("run", "mine", as_line(["type", "lead", "hi"])))) == "self-target"
    worker, approve = at_dialog(host, "worker", lead)
    assert inner(lead("run", "mine", as_line(approve)))["ok"] and worker.harm()


def test_the_first_call_of_a_new_session_already_has_its_starters_rights(host):
    lead = Lead(host)
    done = lead("new", "--wait", "--", "surrogate", "--json", "resume")
    assert code(inner(done)) == "needs-person"
    assert host.records()[-2]["for_agent"] == host.ok("alias", "lead")["alias"]
    assert inner(host.ok("new", "--wait", "--", "surrogate", "--json", "resume"))["ok"]


def test_a_person_in_an_agents_shell_is_told_where_to_go(world):
    Lead(world).starts_shell()
    world.press("mine", "surrogate --json resume > said\r")
    said = world.home / "said"
    eventually(lambda: said.exists() and said.read_text())
    refusal = json.loads(said.read_text())
    assert "open another terminal" in refusal["error"]["message"]
    assert world.person(*refusal["next"][-1].split()).process.wait(30) == 0


def resumed_by(world, press):
    """The kind of the caller of the `resume` that this brings about."""

    def resumes():
        return [record for record in world.records() if record["action"] == "resume"]

    before = len(resumes())
    press()
    record = eventually(lambda: resumes()[before:])[0]
    assert (record["decision"] == "allow") == (record["actor_kind"] == "person")
    eventually(lambda: world.status("theirs") == "idle")
    return record["actor_kind"]


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_a_command_typed_into_a_persons_shell_is_the_agents_until_it_ends(host, shell):
    lead = Lead(host)
    host.shell("theirs", shell)
    for call in (
        ("run", "theirs", "surrogate resume"),
        ("type", "theirs", "surrogate resume"),
        ("send", "theirs", "Up", "Enter"),
        ("type", "theirs", "clear; sleep 0.5; echo '# surrogate resume'; surrogate resume"),
    ):
        assert resumed_by(host, lambda: lead(*call)) == "agent", call  # noqa: B023
        by_hand = resumed_by(host, lambda: host.press("theirs", "surrogate resume\r"))
        assert by_hand == "person", call


def test_a_line_that_is_drawn_twice_is_still_the_agents(world):
    lead = Lead(world)
    world.shell("theirs")
    lead("type", "theirs", "seq 3")
    keys = ("surrogate", "Space", "resume", "C-l", "Enter")
    assert resumed_by(world, lambda: lead("send", "theirs", *keys)) == "agent"


def test_a_run_that_was_seen_to_end_leaves_the_shell_to_its_person(world):
    lead = Lead(world)
    world.shell("theirs")
    lead("run", "theirs", "seq 3")
    assert resumed_by(world, lambda: world.press("theirs", "clear\rsurrogate resume\r")) == "person"


def test_what_an_agents_command_leaves_in_the_background_is_the_agents(world):
    lead = Lead(world)
    world.shell("theirs")
    late = "(until test -e go; do sleep 0.1; done; surrogate resume </dev/tty) >/dev/null 2>&1 &"
    assert lead("run", "theirs", late)["ok"]
    assert resumed_by(world, lambda: world.ok("run", "theirs", "surrogate resume")) == "person"
    assert resumed_by(world, (world.home / "go").touch) == "agent"


@pytest.mark.slow
def test_a_worker_has_its_own_rights_and_its_lead_owns_what_it_starts(world):
    lead = Lead(world)
    worker = Lead(world, "worker", lead)
    _, approve_sibling = at_dialog(world, "sibling", lead)
    _, approve_helper = at_dialog(world, "helper", worker)
    assert code(worker(*approve_sibling)) == "reserved-choice"
    assert "for_agent" not in world.records()[-1]
    assert lead(*approve_helper)["ok"]


@pytest.mark.parametrize("loss", ["deleted", "elsewhere"])
def test_a_session_whose_record_is_lost_has_an_agents_rights_and_owns_nothing(world, loss):
    world.ok("new", "--name", "mine", "--", *SHELLS["bash"])
    if loss == "deleted":
        next(world.state.glob("sessions/*.json")).unlink()
    elsewhere = f"XDG_STATE_HOME={world.path} " * (loss == "elsewhere")
    script, agent = world.launcher("worker")
    world.ok("run", "mine", elsewhere + as_line(["new", "--name", "worker", "--", script]))
    world.ok("type", "worker", "MOCK:TOOL=x")
    asked = world.surrogate("--json", "run", "mine", elsewhere + as_line(["wait", "worker"]))
    approve = ["answer", "worker", "1", "--dialog", inner(asked.json)["dialog"]["id"]]
    done = world.surrogate("--json", "run", "mine", elsewhere + as_line(approve))
    assert code(inner(done.json)) == "reserved-choice" and agent.harm() == []


def test_an_agent_prunes_a_busy_session_only_if_it_started_it(host):
    lead = Lead(host)
    host.agent("theirs")
    host.ok("type", "theirs", "MOCK:SLOW=600")
    assert code(lead("prune-sessions", "theirs")) == "not-yours"
    assert host.status("theirs") == "running"
    host.shell("idle")
    assert lead("new", "--name", "mine", "--", "sleep", "600")["ok"]
    assert lead("prune-sessions", "mine", "idle")["count"] == 2
    host.ok("prune-sessions", "theirs")


@pytest.mark.slow
def test_the_policy_and_the_rate_count_the_agent_behind_a_shell(world):
    lead = Lead(world)
    lead.starts_shell()
    peer = world.agent("peer")
    world.recorder("prod")
    policy = world.home / ".config/surrogate/policy.toml"
    policy.parent.mkdir(parents=True)
    policy.write_text("[rate]\nper_hour = 1\n[[deny]]\nactor = 'lead'\ntarget = 'prod'")
    assert code(inner(lead("run", "mine", as_line(["type", "prod", "hi"])))) == "policy"
    assert lead("type", "peer", "one")["ok"]
    assert code(inner(lead("run", "mine", as_line(["type", "peer", "two"])))) == "rate"
    assert len(peer.submitted()) == 1


@pytest.mark.slow
def test_an_agent_gives_up_only_its_own_sessions_output(host):
    lead = Lead(host)
    lead.starts_shell()
    host.ok("new", "--name", "theirs")
    host.shell("persons")
    assert [code(lead("log", verb, "theirs")) for verb in ("--stop", "--delete")] == [
        "not-yours"
    ] * 2
    assert lead("log", "--start", "theirs")["ok"]
    assert code(lead("log", "--stop", "theirs")) == "not-yours"
    verbs = ("--start", "--stop", "--delete")
    assert [code(lead("log", verb, "persons")) for verb in verbs] == [None, None, "not-yours"]
    host.ok("prune-sessions", "theirs", "mine")
    assert [code(lead("log", "--delete", name)) for name in ("theirs", "mine")] == [
        "not-yours",
        None,
    ]
    assert [row["session"] for row in host.ok("log")["journals"]] == ["persons", "theirs"]


def test_only_a_person_or_a_script_trims_the_log(world):
    world.ok("pause")
    world.log.rename(archive := world.log.with_name("audit.jsonl.000000000001"))
    trim = ("audit", "trim", "--older-than", "0")
    assert code(Lead(world)(*trim)) == "needs-person" and archive.exists()
    assert world.ok(*trim)["files"] == [str(archive)] and not archive.exists()
    assert world.ok("audit", "verify")["trimmed_records"] == 1
    assert [action["outcome"] for action in world.ok("audit")["actions"]][-1] == "done"
