"""`set`, and the same options of `new`: what they store, who may use them, and who then owns."""

import json
import shlex
import sys

import pytest
from support.mcp_clients import BARE_CLIENT
from support.world import SHELLS, eventually

from surrogate import BadInput
from surrogate.identity.caller import Place
from surrogate.identity.rights import Actor
from surrogate.verbs.set import checked

DEFAULTS = {"tags": {}, "owner": None, "retry": False, "stall_seconds": 1800, "reports": True}
CHOSEN = ("--retry", "--stall", "5min", "--no-reports")


def options(world, name, *words):
    result = world.ok("set", name, *words)
    return {key: result[key] for key in DEFAULTS}


def code(result):
    return result.get("error", {}).get("code")


def alias(world, name):
    return world.ok("alias", name)["alias"]


def names(listing):
    return sorted(row["session"] for row in listing["sessions"])


def new_shell(world, name, *words):
    return world.ok("new", "--name", name, *words, "--", *SHELLS["bash"])


def may_set(agent, name):
    result = agent.call("set", name, "--stall", "1h")
    assert code(result) in (None, "not-yours"), result
    return result["ok"]


def test_set_shows_changes_and_logs_the_options_of_a_persons_pane(host):
    host.shell("pane")
    assert options(host, "pane") == DEFAULTS and host.records() == []
    changed = options(host, "pane", "--tag", "a=1", "--tag", "b=2", *CHOSEN)
    chosen = {"retry": True, "stall_seconds": 300, "reports": False}
    assert changed == {**DEFAULTS, "tags": {"a": "1", "b": "2"}, **chosen}
    record = host.records()[-1]
    assert (record["action"], record["decision"], record["session"]) == ("set", "allow", "pane")
    assert record["detail"] == "--tag a=1 --tag b=2 --stall 5min --retry --no-reports"
    shown = host.surrogate("set", "pane", "--untag", "a", "--untag", "c", "--stall", "0")
    assert " ".join(shown.out.split()) == "tags b=2 owner none retry on stall never reports off"
    assert "no tag with the key 'c'" in shown.err
    back = ("--untag", "b", "--no-retry", "--reports", "--stall", "30min")
    assert options(host, "pane", *back) == DEFAULTS


@pytest.mark.parametrize(
    "wrong",
    [
        {"tags": {"a": 1}},
        {"tags": ["a=1"]},
        {"untag": [""]},
        {"owner": ""},
        {"owner": 3},
        {"retry": "no"},
        {"reports": 0},
        {"stall": "soon"},
        {"stall": -1},
        {"stall": float("nan")},
    ],
)
def test_a_bad_option_is_an_error(wrong):
    empty = dict.fromkeys(("tags", "owner", "retry", "stall", "reports"))
    with pytest.raises(BadInput):
        checked(**{**empty, "untag": [], **wrong})


@pytest.mark.slow
def test_a_refused_set_changes_nothing(world):
    new_shell(world, "one", "--tag", "a=1")
    assert world.surrogate("set", "one", "--retry", "--tag", "a=2", "--untag", "a").code == 2
    assert world.surrogate("--json", "set", "one", "--retry", "--owner", "no").error == "not-found"
    world.write_policy('[[deny]]\naction = "set"\ntext = "--retry"')
    assert world.refused("set", "one", "--retry") == "policy"
    assert options(world, "one") == {**DEFAULTS, "tags": {"a": "1"}}
    world.ok("pause", "one")
    assert options(world, "one", "--untag", "a") == DEFAULTS


@pytest.mark.slow
def test_all_that_goes_by_tags_follows_a_change(world):
    new_shell(world, "one", "--tag", "team=old", "--tag", "extra=1", "--untag", "extra")
    world.shell("pane")
    world.shell("bystander")
    for name in ("one", "pane"):
        assert options(world, name, "--tag", "team=new")["tags"] == {"team": "new"}
    for verb in ("who", "report"):
        assert names(world.ok(verb, "--tag", "team=new")) == ["one", "pane"]
        assert names(world.ok(verb, "--tag", "team=old")) == []
    world.ok("run", "one", "true")
    past = world.surrogate("--json", "events", "one", "--since", "1h", "--no-follow").out
    assert {json.loads(line)["tags"]["team"] for line in past.splitlines()} == {"new"}
    stored = [json.loads(file.read_text()) for file in world.state.glob("sessions/*.json")]
    assert [each["launch"]["tags"] for each in stored if "launch" in each] == [{"team": "old"}]
    world.ok("prune-sessions", "--tag", "team=old")
    assert len(names(world.ok("who"))) == 3
    world.ok("prune-sessions", "--tag", "team=new")
    assert names(world.ok("who")) == ["bystander"]


@pytest.mark.slow
def test_a_secret_in_a_tag_is_stored_nowhere(world):
    new_shell(world, "one")
    secret = "ghp_" + "a1B2" * 9
    tags = options(world, "one", "--tag", "password=hunter2x", "--tag", f"{secret}=1")["tags"]
    assert names(world.ok("who", "--tag", "password=hunter2x")) == ["one"]
    assert len(tags) == 2 and not any(each in world.stored() for each in (secret, "hunter2x"))
    assert options(world, "one", "--untag", secret, "--untag", "password")["tags"] == {}
    assert secret not in world.stored()


@pytest.mark.slow
def test_a_restart_keeps_the_options_also_of_a_lost_session(world):
    world.new_agent("lead")
    new_shell(world, "one", "--tag", "a=1", "--owner", "lead", *CHOSEN)
    before = options(world, "one", "--tag", "a=2")
    assert before["owner"] == alias(world, "lead") and before["retry"]
    assert world.ok("restart", "one", "--force")["tags"] == {"a": "2"}
    assert options(world, "one") == before
    world.tmux("kill-server")
    eventually(lambda: names(world.ok("who", "--lost", "--tag", "a=2")) == ["one"])
    before = options(world, "one", "--tag", "a=3")
    assert names(world.ok("who", "--lost", "--tag", "a=3")) == ["one"]
    assert names(world.ok("restart", "--tag", "a=3")) == ["one"]
    assert options(world, "one") == before


@pytest.mark.slow
def test_a_repeat_of_new_must_have_the_same_options(world):
    first = new_shell(world, "one", "--key", "k", *CHOSEN)
    assert new_shell(world, "one", "--key", "k", *CHOSEN)["id"] == first["id"]
    for other in (CHOSEN[1:], CHOSEN[:-1], (*CHOSEN, "--stall", "0"), (*CHOSEN, "--owner", "one")):
        words = ("new", "--name", "one", "--key", "k", *other, "--", *SHELLS["bash"])
        assert world.surrogate("--json", *words).error == "key-reused"


def test_a_script_gives_its_workers_to_the_lead(world):
    lead, worker = world.new_agent("lead"), world.new_agent("worker")
    dialog = world.surrogate("--json", "type", "--wait", "worker", "MOCK:TOOL=x").json["dialog"]
    approve = ("answer", "worker", "1", "--dialog", dialog["id"])
    assert code(lead.call(*approve)) == "reserved-choice"
    assert options(world, "worker", "--owner", "lead", "--no-reports")["owner"] == alias(
        world, "lead"
    )
    assert lead.call(*approve)["ok"] and worker.harm()


@pytest.mark.slow
def test_all_rights_of_an_owner_go_with_the_session(world):
    starter, lead = world.new_agent("starter"), world.new_agent("lead")
    assert starter.call("new", "--name", "one", "--no-reports", "--", *SHELLS["bash"])["ok"]
    assert may_set(starter, "one") and not may_set(lead, "one")
    world.ok("set", "one", "--owner", "lead")
    world.ok("type", "one", "sleep 600")
    world.runs("one", "sleep")
    uses = [("log", "--stop", "one"), ("restart", "one", "--force"), ("set", "one", "--retry")]
    for use in (*uses, ("prune-sessions", "one")):
        assert code(starter.call(*use)) == "not-yours", use
    world.ok("restart", "lead", "--force", "--fresh")
    for use in uses:
        assert lead.call(*use)["ok"], use
    world.ok("type", "one", "sleep 600")
    world.runs("one", "sleep")
    assert lead.call("prune-sessions", "one")["count"] == 1
    assert code(starter.call("log", "--delete", "one")) == "not-yours"
    assert lead.call("log", "--delete", "one")["ok"]


@pytest.mark.slow
def test_the_leads_above_follow_a_change_of_owner_and_outlast_the_one_between(world):
    old, new = world.agent("old"), world.agent("new")
    middle = world.new_agent("middle", options=["--no-reports"], by=old)
    assert middle.call("new", "--name", "own", "--no-reports", "--", *SHELLS["bash"])["ok"]
    new_shell(world, "given", "--owner", "middle", "--no-reports")
    assert may_set(old, "own") and may_set(old, "given")
    world.ok("set", "middle", "--owner", "new")
    for _ in ("with the middle", "without it"):
        for name in ("own", "given"):
            assert may_set(new, name) and not may_set(old, name)
        world.surrogate("prune-sessions", "middle")


@pytest.mark.slow
def test_an_owner_is_another_agent_and_closes_no_circle(world):
    top = world.new_agent("top")
    world.new_agent("middle", options=["--no-reports"], by=top)
    world.new_agent("low", options=["--no-reports", "--owner", "middle"])
    world.shell("shell")
    assert world.refused("set", "low", "--owner", "shell") == "not-an-agent"
    assert world.refused("new", "--name", "never", "--owner", "shell") == "not-an-agent"
    world.ok("restart", "top", "--force", "--fresh")
    for worker, owner in (("top", "top"), ("top", "middle"), ("top", "low"), ("middle", "low")):
        assert world.surrogate("set", worker, "--owner", owner).code == 2
    assert options(world, "top") == DEFAULTS and "never" not in names(world.ok("who"))


@pytest.mark.slow
def test_a_lead_is_restarted_before_the_sessions_that_it_was_given(world):
    for name in ("low", "middle", "top"):
        world.new_agent(name, options=["--no-reports"])
    world.ok("set", "low", "--owner", "middle")
    world.ok("set", "middle", "--owner", "top")
    team = world.ok("restart", "low", "top", "--force", "--fresh")
    assert [row["session"] for row in team["sessions"]] == ["top", "low"]


@pytest.mark.slow
def test_no_agent_names_an_owner_or_sets_itself_or_its_lead(world):
    lead = world.new_agent("lead")
    worker = world.new_agent("worker", options=["--no-reports"], by=lead)
    assert lead.call("new", "--name", "mine", "--", *SHELLS["bash"])["ok"]
    assert not may_set(worker, "worker") and not may_set(worker, "lead")
    gives = ("set", "mine", "--owner", "worker")
    assert code(lead.call(*gives)) == "needs-person"
    assert code(lead.call("new", "--name", "never", "--owner", "lead")) == "needs-person"
    ran = lead.call("run", "mine", shlex.join(["surrogate", *gives]))
    assert ran["exit_code"] == 4, ran
    assert lead.call("new", "--wait", "--", "surrogate", *gives)["exit_code"] == 4
    assert options(world, "mine")["owner"] == alias(world, "lead")
    world.ok("pause", "mine")
    assert code(lead.call("set", "mine", "--retry")) == "paused"
    assert "never" not in names(world.ok("who"))


@pytest.mark.slow
def test_a_persons_shell_can_be_given_to_the_lead_that_they_started_in_it(world):
    new_shell(world, "desk")
    script, _ = world.launcher("lead")
    assert world.ok("run", "desk", f"surrogate new --name lead -- {script}")["exit_code"] == 0
    world.ok("set", "desk", "--owner", "lead", "--no-reports")
    team = world.ok("restart", "desk", "lead", "--force", "--fresh")
    assert [row["session"] for row in team["sessions"]] == ["lead", "desk"]


@pytest.mark.slow
def test_an_agent_has_the_same_rights_over_mcp(world):
    world.new_agent("other")
    planned, results = (
        [
            ["new", {"name": "mine", "command": SHELLS["bash"], "stall": "5min", "reports": False}],
            ["set", {"session": "mine", "tags": {"a": "1"}, "untag": ["b"], "retry": True}],
            ["set", {"session": "mine", "owner": "other"}],
            ["new", {"name": "never", "owner": "other"}],
            ["set", {"session": "other", "retry": True}],
        ],
        world.path / "results",
    )
    line = shlex.join([sys.executable, "-c", BARE_CLIENT, json.dumps(planned), str(results)])
    world.start("lead", str(world.script("amp", f"{line}; sleep 600")))
    done = json.loads(eventually(lambda: results.exists() and results.read_text(), 60))
    assert [*map(code, done)] == [None, None, "needs-person", "needs-person", "not-yours"]
    assert [done[1][key] for key in DEFAULTS] == [
        {"a": "1"},
        alias(world, "lead"),
        True,
        300,
        False,
    ]


@pytest.mark.slow
def test_a_session_on_another_machine_is_set_with_the_same_rights(world, far):
    far.new_agent("lead")
    far.shell("pane")
    assert options(world, "pane@build") == DEFAULTS and world.records() == []
    assert world.surrogate("set", "pane@build", "--owner", "lead").code == 2
    given = options(world, "pane@build", "--owner", "lead@build", "--stall", "0", "--no-reports")
    assert (given["owner"], given["stall_seconds"]) == (f"{alias(far, 'lead')}@build", 0)
    assert world.records()[-1]["detail"] == "--owner lead --stall 0 --no-reports"
    agent, there = world.agent("lead"), ("new", "--machine", "build", "--name")
    assert agent.call(*there, "mine", "--", *SHELLS["bash"])["ok"]
    assert may_set(agent, "mine@build") and not may_set(agent, "pane@build")
    for words in (("set", "mine@build"), (*there, "never")):
        assert code(agent.call(*words, "--owner", "lead@build")) == "needs-person"
    far.ok("set", "mine", "--owner", "lead", "--no-reports")
    assert not may_set(agent, "mine@build")


def test_a_session_has_one_owner_and_the_leads_above_are_not_it():
    def actor(key):
        agent = {"owner": key, "name": key, "session": key, "leads": []}
        return Actor(Place(), "agent", "cli", key, (), agent)

    def owners(stored):
        return [key for key in ("starter", "lead", "above") if actor(key).is_owner(stored)]

    stored = {
        "launch": {"owner": "starter", "agent": {**actor("starter").agent, "leads": ["above"]}}
    }
    assert owners(stored) == ["starter"]
    stored["options"] = {"owner": {"origin": "lead", "name": "lead", "leads": ["above"]}}
    assert owners(stored) == ["lead"]
