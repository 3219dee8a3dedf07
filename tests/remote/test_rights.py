"""A caller has the same rights on another machine, and both machines' brakes hold."""

import json
import re
import shlex

import pytest
from support.manual import example
from support.world import eventually

from remote.requests import PERSON, as_far_end, request, result_in

OVER_SSH = ("ssh", "build", "surrogate far-end")


def ask(far, name):
    """A dialog in that agent, and the words that approve it from the laptop."""
    done = far.surrogate("--json", "type", "--wait", name, "MOCK:TOOL=marker")
    return "answer", f"{name}@build", "1", "--dialog", done.json["dialog"]["id"]


def start(lead, far, name):
    script, agent = far.launcher(name)
    assert lead.call("new", "--machine", "build", "--name", name, "--", script)["ok"]
    return agent


@pytest.mark.slow
def test_an_agent_owns_only_what_it_started(world, far):
    lead, rival = world.agent("lead"), world.agent("rival")
    worker, stranger = start(lead, far, "worker"), far.new_agent("stranger")
    approve = ask(far, "worker")
    assert rival.call(*approve)["error"]["code"] == "reserved-choice"
    assert rival.call("prune-sessions", "worker@build")["error"]["code"] == "not-yours"
    assert lead.call(*ask(far, "stranger"))["error"]["code"] == "reserved-choice"
    assert lead.call("resume", "worker@build")["error"]["code"] == "needs-person"
    assert not worker.harm() and not stranger.harm()
    assert lead.call(*approve)["ok"] and len(worker.harm()) == 1
    alias = world.ok("alias", "lead")["alias"]
    last = far.records()[-1]
    assert (last["actor_kind"], last["actor_alias"]) == ("agent", f"{alias}@laptop")


@pytest.mark.slow
def test_a_worker_writes_back_by_the_name_in_the_bookend(world, far, serve_ssh):
    serve_ssh(far, "laptop", world)
    lead = world.agent("lead")
    worker = start(lead, far, "worker")
    assert lead.call("type", "--wait", "worker@build", "MOCK:SAY=done")["reply"] == "done"
    sender = re.search(r"from=(\S+)", worker.submitted()[0])[1]
    assert worker.call("type", sender, "the report")["delivery"] == "confirmed"
    signature = world.ok("alias", "worker@build")["alias"]
    assert lead.submitted()[-1].startswith(f"[SURROGATE from={signature} id=")


@pytest.mark.slow
def test_a_lead_owns_what_its_far_worker_starts_on_either_machine(world, far, serve_ssh):
    serve_ssh(far, "laptop", world)
    lead = world.agent("lead")
    worker = start(lead, far, "worker")
    for name, place in (("there", ()), ("here", ("--machine", "laptop"))):
        assert worker.call("new", *place, "--name", name, "--", "sleep", "600")["ok"]
    assert world.agent("rival").call("restart", "--force", "here")["exit"] == 4
    assert lead.call("restart", "--force", "here")["ok"]
    assert lead.call("restart", "--force", "there@build")["ok"]


def test_an_agent_stays_an_agent_in_a_far_shell(world, far):
    lead, stranger = world.agent("lead"), far.new_agent("stranger")
    far.shell()
    approve = shlex.join(["surrogate", *ask(far, "stranger")]).replace("@build", "")
    assert lead.call("run", "shell@build", approve)["exit_code"] == 4
    assert far.records()[-2]["for_agent"].endswith("@laptop") and not stranger.harm()


def test_an_agent_cannot_reach_itself_under_a_machines_name(world, serve_ssh):
    serve_ssh(world, "loop", world)
    (world.home / ".config/surrogate/machines.toml").write_text('name = "a"\n[machines.loop]\n')
    assert world.agent().call("type", "agent@loop", "hi")["error"]["code"] == "self-target"


def test_an_agents_file_is_judged_here(world, far):
    lead, worker = world.agent("lead"), far.agent()
    assert lead.call("type", "--file", "/etc/passwd", "agent@build")["error"]["code"] == "file"
    assert world.records()[-1]["reason"] == "file" and not worker.submitted()


@pytest.mark.parametrize(
    ("rule", "is_denied"),
    [
        ('target = "prod"', True),
        ('target = "*@build"', True),
        ('target = "*@other"', False),
        ('kind = "shell"\ntext = "^touch"', True),
        ('kind = "agent"', False),
        ('project = "~/shop"', True),
        ('actor = "outside"', True),
        ('actor = "lead"', False),
    ],
)
def test_this_machines_policy_holds_there(world, far, rule, is_denied):
    (far.home / "shop").mkdir()
    far.shell("prod", cwd=far.home / "shop")
    world.write_policy(f"[[deny]]\n{rule}\n")
    done = world.surrogate("--json", "run", far.ok("alias", "prod")["alias"] + "@build", "touch it")
    assert (far.home / "shop/it").exists() != is_denied
    assert not is_denied or (done.error == "policy" and "on laptop denies" in done.err)


def test_that_machines_policy_knows_the_caller(world, far):
    lead = world.agent("lead")
    far.shell()
    for names in ("lead@laptop", "*@laptop", "lead"):
        far.write_policy(f'[[deny]]\nactor = "{names}"\n')
        assert lead.call("run", "shell@build", "true")["error"]["code"] == "policy"
    far.ok("run", "shell", "true")


@pytest.mark.slow
def test_this_machines_rate_holds_there(world, far):
    lead, worker = world.agent("lead"), far.agent()
    world.write_policy("[rate]\nper_hour = 1\n")
    assert lead.call("type", "agent@build", "one")["ok"]
    assert lead.call("type", "agent@build", "two")["error"]["code"] == "rate"
    assert worker.messages() == ["one"]


def test_a_pause_a_broken_policy_or_a_broken_log_here_lets_nothing_leave(world, far):
    target = far.recorder()
    broken = {"SURROGATE_AUDIT_FILE": str(world.path)}
    assert world.surrogate("--json", "type", "target@build", "x", env=broken).error == "audit"
    world.write_policy("broken")
    assert world.refused("type", "target@build", "x") == "policy"
    world.write_policy("")
    world.ok("pause")
    assert world.refused("type", "target@build", "x") == "paused"
    assert world.refused("type", "--dry-run", "target@build", "x") == "paused"
    assert [r["reason"] for r in world.records() if r["decision"] == "deny"] == ["policy", "paused"]
    assert not far.records()
    target.expect_nothing()
    assert world.ok("pause", "target@build", env=broken)["paused"]


def test_dcg_is_found_on_a_logins_bare_path(world, far):
    far.shell()
    verdict = json.dumps({"decision": "deny", "reason": "it destroys"})
    far.script("dcg", f"echo '{verdict}'; exit 1").rename(far.home / ".local/bin/dcg")
    assert world.refused("run", "shell@build", "true") == "dcg"


@pytest.mark.slow
def test_a_message_ends_a_wait_for_another_machine(world, far):
    lead, worker = world.agent("lead"), far.agent("worker")
    result = lead.begin_call("type", "--wait", "--or-message", "worker@build", "MOCK:SLOW=300")
    eventually(worker.submitted, 30)
    sent = world.ok("type", "--queue", "lead", "news")
    done = result()
    assert (done["exit"], done["message_id"], done["delivery"]) == (7, sent["id"], "confirmed")
    assert (done["session"], done["status"]) == ("worker@build", "running")


@pytest.mark.slow
def test_two_agents_do_not_wait_for_each_other_across_the_link(world, far, serve_ssh):
    serve_ssh(far, "laptop", world)
    lead, worker = world.agent("lead"), far.agent("worker")
    back = "until [ -e go ]; do sleep 0.05; done; surrogate --json wait -t 60 lead@laptop"
    far.ok("type", "worker", f"MOCK:RUN={back.encode().hex()}")
    result = lead.begin_call("wait", "-t", "60", "worker@build")
    eventually(lambda: [*far.state.glob("waits/*.json")], 30)
    (far.home / "go").touch()
    assert result()["ok"]
    assert json.loads(worker.events("ran")[0]["out"])["error"]["code"] == "mutual-wait"


def test_a_claim_counts_only_under_sshd(world, far):
    far.ok("pause")
    assert as_far_end(far, request("resume"))["error"]["code"] == "needs-person"
    named_sshd = far.script("sshd", "surrogate far-end; true")
    assert as_far_end(far, request("resume", id="1" * 12), [named_sshd])["ok"] is False
    assert [(r["actor_kind"], r["actor_alias"]) for r in far.records()[1:]] == [("script", "")] * 2
    assert as_far_end(world, request("resume", id="2" * 12), OVER_SSH)["paused"] is False


def test_an_agent_that_runs_the_far_end_is_judged_as_itself(far):
    agent = far.agent()
    (far.home / "asked").write_text(json.dumps(request("resume")) + "\n")
    far.ok(
        "type", "--wait", "agent", "MOCK:RUN=" + b"(cat asked; sleep 3) | surrogate far-end".hex()
    )
    assert result_in(agent.events("ran")[0]["out"].split("\n"))["error"]["code"] == "needs-person"
    assert far.records()[-1]["actor_session"] == "agent"


def test_an_agent_is_not_promoted_where_no_sshd_vouches(far):
    far.shell()
    agent = {**PERSON, "kind": "agent", "agent": "lead", "alias": "lead"}
    assert as_far_end(far, request("run", visitor=agent, session="shell", command="true"))["ok"]
    assert (far.records()[0]["actor_kind"], far.records()[0]["actor_alias"]) == ("agent", "")


@pytest.fixture
def restricted(build):
    options, _ = example("docs/machines.md", "A restricted key").split(" ssh-ed25519 ")
    build.authorize(options.replace("laptop", "guest"))


def test_a_restricted_key_has_an_agents_rights_and_a_fixed_name(world, far, restricted):
    stranger = far.new_agent("stranger")
    assert world.refused(*ask(far, "stranger")) == "reserved-choice" and not stranger.harm()
    script, worker = far.launcher("worker")
    world.ok("new", "--machine", "build", "--name", "worker", "--", script)
    world.ok(*ask(far, "worker"))
    world.ok("wait", "worker@build")
    world.ok("type", "worker@build", "hello")
    assert "from=outside@guest " in worker.submitted()[-1]
    world.person("surrogate", "resume", "worker@build").sees("only a person")
    world.person("surrogate", "attach", "worker@build").sees("may only run")
    assert world.ok("machines")["machines"][0]["restricted"] is True


@pytest.mark.slow
def test_a_restricted_key_runs_nothing_else(world, far, restricted):
    target = far.recorder()
    assert (
        "hello" in world.call("ssh", "build", "touch ran").out and not (far.home / "ran").exists()
    )
    (far.home / "secret").write_text("private")
    at_page = {**PERSON, "at_page": True}
    keys = {"presses": [["text", "x"]], "dialog": "", "question": ""}
    asked = {
        "incompatible": [
            request("shell_setup", action="install"),
            request("setup", agent="claude"),
            request("link", port=1),
            request("_for", context=1),
            request("type", session="target", file="secret"),
            request("who", machine="all"),
        ],
        "needs-person": [
            request("press", visitor=at_page, id="1" * 12, session="target", **keys),
            request(
                "finish_handoff", visitor=at_page, id="2" * 12, session="target", handoff_id=""
            ),
        ],
        "usage": [
            request("type", visitor={**PERSON, "alias": "a id=1] x"}, session="target", text="x"),
            request("type", id="../../x", session="target", text="x"),
            {**request("who"), "visitor": 1},
            "not JSON",
        ],
    }
    for code, requests in asked.items():
        for each in requests:
            assert as_far_end(world, each, OVER_SSH)["error"]["code"] == code, each
    target.expect_nothing()


@pytest.mark.slow
def test_an_agent_is_still_itself_when_it_calls_back_from_a_far_shell(world, far, serve_ssh):
    serve_ssh(far, "laptop", world)
    lead, prod = world.agent("lead"), world.recorder("prod")
    far.shell()
    world.write_policy('[[deny]]\nactor = "lead"\ntarget = "prod"\n')
    for name, code in (("prod", "policy"), ("lead", "self-target")):
        ran = lead.call("run", "shell@build", f"surrogate --json type {name}@laptop x")
        assert f'"code":"{code}"' in ran["output"].replace(" ", ""), ran
    prod.expect_nothing()
