"""The log, state and configuration that a pinned release wrote open whole."""

import pytest
from support.world import eventually

from compat.releases import load
from compat.sample_home import restore_sessions


@pytest.fixture
def answers(release):
    """What the release itself said about these files."""
    return load(release, "home/answers")


def includes(now, then):
    return {key: now.get(key, "gone") for key in then} == then


def test_the_rotated_log_reads_the_same_at_its_default_place(upgraded, answers):
    default = {"env": {"SURROGATE_AUDIT_FILE": None}}
    assert len(list(upgraded.state.glob("audit.jsonl*"))) == 2
    actions = upgraded.ok("audit", **default)["actions"]
    for now, then in zip(actions, answers["actions"], strict=True):
        assert includes(now, then), (now, then)
    oldest = answers["actions"][0]
    assert includes(upgraded.ok("audit", "show", oldest["id"], **default), oldest)
    verified = upgraded.ok("audit", "verify", **default)
    assert includes(verified, answers["verify"]), verified


def test_the_log_is_continued(upgraded, answers):
    added, then = upgraded.ok("pause")["id"], answers["verify"]
    last = upgraded.records()[-1]
    assert (last["id"], last["prev"]) == (added, then["head"])
    assert upgraded.ok("audit", "verify", "--head", then["head"])["records"] == then["records"] + 1


@pytest.mark.each_case
def test_sessions_outlive_the_upgrade(upgraded, release):
    sessions = load(release, "home/sessions")
    agent = restore_sessions(upgraded, sessions)
    listing = upgraded.ok("list")
    assert "warnings" not in listing
    tags = {session["session"]: session["tags"] for session in listing["sessions"]}
    assert tags == {"prod-api": {"team": "web"}, "server": {}, "job": {}, "agent": {}}
    finished = upgraded.ok("wait", "my-api")
    assert (finished["session"], finished["exit_code"]) == ("prod-api", 3)
    assert upgraded.refused("type", "my-api", "true") == "paused"
    assert upgraded.ok("wait", "job")["exit_code"] == 5
    upgraded.ok("interrupt", "server")
    assert upgraded.ok("wait", "server")["exit_code"] == 130
    assert upgraded.ok("submit", "agent")["delivery"] == "confirmed"
    (message,) = eventually(agent.submitted)
    assert "please review" in message


@pytest.mark.each_case
def test_the_configuration_applies(upgraded, answers):
    upgraded.shell("prod-db")
    assert upgraded.refused("type", "prod-db", "terraform apply") == "policy"
    assert upgraded.refused("run", "prod-db", "git push origin --force") == "policy"
    upgraded.ok("type", "prod-db", "true")
    brief = upgraded.ok("brief", "--show-config")
    assert brief["model"] == answers["brief"]
    assert any("brief.conf" in source for source in brief["sources"].values())
