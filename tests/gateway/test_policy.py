"""policy.toml: rules that add refusals, and the rate limit between agents."""

import json
import os
import shlex
import sys
import time

import pytest
from support.core import NOWHERE, context
from support.world import ROOT, eventually

from surrogate.audit import log
from surrogate.detect.observation import Observation
from surrogate.gateway.guards import GUARDS, Asked, grant, last_look, policy, policy_file
from surrogate.gateway.guards.call import Call, Request
from surrogate.identity.caller import Place
from surrogate.identity.rights import Actor
from surrogate.model.actions import Action
from surrogate.model.errors import Refused
from surrogate.model.screen import Screen
from surrogate.model.session import Session, Stroke

EXAMPLE = ROOT / "shell-setup/policy.example.toml"
PROD = Session(NOWHERE, "tmux", "prod-db", "%1", "tmux-1", alias="calm-fox")
BOT = Session(NOWHERE, "zmx", "bot", "bot", "zmx-2", alias="brisk-otter")


@pytest.fixture
def file(tmp_path, monkeypatch):
    """The user's policy, for guards that are called in this process."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(policy, "SYSTEM_POLICY", tmp_path / "system.toml")
    (tmp_path / "surrogate").mkdir()
    return tmp_path / "surrogate/policy.toml"


def refusal(action="type", text="terraform  apply", cwd="/srv/shop", by=BOT, line=""):
    caller = Actor(Place(by), "script", "cli", "owner", (by,) if by else ())
    seen = Observation(PROD, Screen(), kind="shell")
    request = Request(Action(action), PROD.name, text, cwd=cwd)
    call = Call("id", context(), request, caller, seen, {"line": line}, (Stroke(text.encode()),))
    try:
        policy.policy(call)
    except Refused as refused:
        return refused.message
    return None


def install(world, content):
    file = world.home / ".config/surrogate/policy.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)
    return file


@pytest.mark.parametrize(
    ("key", "matching", "other"),
    [
        ("target", "prod-*", "prod"),
        ("target", "calm-fox", "bot"),
        ("target", "tmux:*", "zmx:*"),
        ("actor", "brisk-*", "outside"),
        ("actor", ["x", "bot"], ["x", "y"]),
        ("project", "shop", "sho"),
        ("project", "/srv/shop/", "/srv/other"),
        ("kind", "shell", "agent"),
        ("action", ["run", "type"], "send"),
        ("text", "terraform +apply", "terraform plan"),
    ],
)
def test_each_key_narrows_a_rule(file, key, matching, other):
    file.write_text(f"[[deny]]\n{key} = {json.dumps(matching)}\nreason = 'Ask Ann'")
    assert refusal() == f"deny rule 1 of {file} denies this: Ask Ann"
    file.write_text(f"[[deny]]\n{key} = {json.dumps(other)}")
    assert refusal() is None


def test_a_rule_needs_all_its_keys_and_any_rule_will_do(file):
    file.write_text("[[deny]]\ntarget='prod-*'\naction='run'\n[[deny]]\nactor='outside'")
    assert refusal() is None
    assert "rule 1" in refusal("run")
    assert "rule 2" in refusal(by=None)


def test_values_are_read_as_people_mean_them(file, tmp_path):
    file.write_text("[[deny]]\nproject='~/shop'\n[[deny]]\naction='sweep'\n[[deny]]\ntext='^rm '")
    assert "rule 1" in refusal(cwd=str(tmp_path / "shop"))
    assert "rule 2" in refusal("prune")
    assert "rule 3" in refusal("run", "cd /\nrm x")
    assert "rule 3" in refusal("send", "m x", line="r")


def test_the_users_file_takes_nothing_from_the_systems(file):
    policy.SYSTEM_POLICY.write_text("[[deny]]\naction = 'type'")
    file.write_text("deny = []")
    assert str(policy.SYSTEM_POLICY) in refusal()


def test_a_file_from_windows_reads_the_same(file):
    file.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert "Production changes go through review" in refusal()
    assert "forced push" in refusal(text="git push origin main --force")
    assert refusal(text="git push --force-with-lease") is None


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("[[deny]]\ntraget = 'x'", "'traget' in deny rule 1"),
        ("[[denny]]\ntarget = 'x'", "'denny'"),
        ("[[allow]]\ntext = 'C-c'", "'allow'"),
        ("[deny]\ntarget = 'x'", "[[deny]]"),
        ("[[deny]]\naction = 'typ'", "'typ'"),
        ("[[deny]]\nkind = 'robot'", "'robot'"),
        ("[[deny]]\ntarget = 5", "target in deny rule 1"),
        ("[[deny]]\ntarget = []", "target in deny rule 1"),
        ("[[deny]]\ntext = '('", "not a regular expression"),
        ("[[deny]]\ntext = 'a{99999999999}'", "not a regular expression"),
        ('[[deny]]\ntext = "\\brm\\b"', "single quotes"),
        ("[[deny]]\ntext = 'rm\xa0-r'", "no-break space"),
        ("[[deny]]\ntarget = prod", "line 2"),
        ("[rate]\nper_huor = 5", "'per_huor'"),
        ("[rate]\nper_hour = '5'", "per_hour"),
        ("[rate]\nper_hour = true", "per_hour"),
        ("[rate]\nper_hour = -1", "per_hour"),
    ],
)
def test_a_mistake_refuses_everything_and_is_named(file, content, named):
    file.write_text(content)
    assert f"all input is refused until {file} is mended" in refusal()
    assert named in refusal()


@pytest.mark.parametrize(
    "make",
    [
        os.mkfifo,
        os.mkdir,
        lambda file: file.symlink_to("gone"),
        lambda file: file.write_text("[rate]", encoding="utf-16"),
    ],
    ids=["fifo", "folder", "dead link", "utf-16"],
)
def test_an_unreadable_policy_refuses_everything(file, make):
    make(file)
    assert "all input is refused" in refusal()


def test_a_policy_speaks_only_after_every_built_in_guard(world):
    # What the last guard refuses is queued, so a policy must have spoken by then.
    at_first = [guard.check for guard in GUARDS if guard.asked != Asked.LAST_LOOK_ONLY]
    # A grant can end while the slow guards run, so it is looked at once more after them.
    assert at_first[-4:] == [policy.policy, policy.rate, grant.in_force, last_look.in_turn]
    target = world.recorder()
    for content in ("deny = []", "[[allow]]\naction = 'send'"):
        file = install(world, content)
        assert world.refused("send", "target", "C-c") == "reserved-key"
    file.unlink()
    target.expect_nothing()


def test_a_denied_call_types_nothing_and_a_dry_run_names_the_rule(world):
    target = world.recorder("prod-db")
    file = install(world, EXAMPLE.read_text())
    done = world.surrogate("type", "--dry-run", "prod-db", "terraform apply")
    assert (done.code, world.records()) == (4, [])
    assert f"deny rule 1 of {file}" in done.err
    assert world.refused("type", "prod-db", "terraform apply") == "policy"
    assert world.refused("send", "prod-db", "terraform", "Space", "apply", "Enter") == "policy"
    assert [(r["decision"], r["reason"]) for r in world.records()] == [("deny", "policy")] * 2
    target.expect_nothing()


def test_a_policy_covers_new_sessions(world):
    install(world, "[[deny]]\naction = 'new'\ntext = 'sleep'")
    assert world.refused("new", "--", "sleep", "600") == "policy"
    assert world.ok("list")["count"] == 0


# In an agent's own session: answer each message that the agent takes, until one is refused.
ANSWERING = """
import json, pathlib, subprocess, sys, time
events, other, verdict = pathlib.Path(sys.argv[1]), sys.argv[2], pathlib.Path(sys.argv[3])
for answered in range(1000):
    while not events.exists() or events.read_text().count('"submit"') <= answered:
        time.sleep(0.02)
    done = subprocess.run(["surrogate", "--json", "type", other, "thanks"], capture_output=True)
    if done.returncode:
        verdict.with_suffix(".part").write_bytes(done.stdout)
        verdict.with_suffix(".part").rename(verdict)
        break
"""


@pytest.mark.slow
def test_the_examples_rate_limit_ends_an_endless_exchange(world):
    limit = policy_file.load(NOWHERE, EXAMPLE).per_hour
    install(world, EXAMPLE.read_text())
    verdict, agents = world.path / "verdict", {}
    for name, other in (("ann", "bob"), ("bob", "ann")):
        argv, agents[name] = world.agent_command(name)
        answering = [sys.executable, "-c", ANSWERING, str(agents[name].file), other, str(verdict)]
        world.start(name, "sh", "-c", f"{shlex.join(answering)} & exec {shlex.join(argv)}")
        eventually(lambda name=name: world.status(name) == "idle")
    world.ok("type", "ann", "greet bob")
    eventually(verdict.exists, timeout=180)
    refused = json.loads(verdict.read_text())
    assert (refused["error"]["code"], refused["session"]) == ("rate", "bob")
    assert [len(agent.submitted()) for agent in agents.values()] == [limit + 1, limit]
    assert world.ok("type", "bob", "a person is not limited")["delivery"] == "confirmed"


def test_the_rate_counts_one_pair_of_agents_for_one_hour(world, monkeypatch):
    monkeypatch.setenv("SURROGATE_AUDIT_FILE", str(world.log))
    world.agent("ann")
    world.agent("bob")
    world.recorder("program")
    file = install(world, "[rate]\nper_hour = 1")
    # The log is aged in the middle of one agent's run, since another run is another sender.
    ageing = f'sed -E \'s/"ts":"[^"]*/"ts":"{log.timestamp(time.time() - 3700)}/\''
    caller = world.path / "claude"
    caller.write_text(f"""
        for target in ann ann bob program program; do surrogate --json type $target hi; done
        {ageing} {world.log} > aged && cat aged > {world.log}
        surrogate --json type ann hi
    """)
    results = [json.loads(line) for line in world.call("sh", str(caller)).out.splitlines()]
    assert [result["ok"] for result in results] == [True, False, True, True, True, True]
    assert results[1]["error"]["code"] == "rate"
    assert str(file) in results[1]["error"]["message"]


def test_a_policy_in_a_shells_own_config_folder_also_stops_a_job_from_cron(world):
    target, config = world.recorder(), world.path / "config"
    (config / "surrogate").mkdir(parents=True)
    (config / "surrogate/policy.toml").write_text("[[deny]]\ntext = 'rm'")
    shell, cron = {"XDG_CONFIG_HOME": str(config)}, {"XDG_CONFIG_HOME": ""}
    assert world.refused("type", "target", "rm by a script", env=shell) == "policy"
    world.person("surrogate", "type", "--dry-run", "target", "rm", env=shell).sees("denies")
    world.ok("type", "target", "rm one", env=cron)
    world.person("surrogate", "type", "target", "rm by a person", env=shell).sees("denies")
    assert world.refused("type", "target", "rm two", env=cron) == "policy"
    (config / "surrogate/policy.toml").unlink()
    world.ok("type", "target", "rm three", env=cron)
    target.expect(b"rm one\rrm three\r")
