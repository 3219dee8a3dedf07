"""What a release stored opens in every later one. Add samples; never edit them.

The audit log's sample is opened in test_audit.py.
"""

import shutil

from support.world import ROOT

STORED = ROOT / "tests/stored"


def test_state_of_version_1(world):
    world.shell("api")
    world.ok("rename", "api", "anything")
    state = world.home / ".local/state/surrogate"
    (session,) = state.glob("sessions/*.json")
    # A session's key is its identity, so the samples get this one's.
    aliases = (STORED / "state-v1/aliases.json").read_text().replace("KEY", session.stem)
    (state / "aliases.json").write_text(aliases)
    shutil.copy(STORED / "state-v1/session.json", session)
    (listed,) = world.ok("list")["sessions"]
    assert (listed["alias"], listed["tags"]) == ("my-api", {"team": "web"})
    assert world.ok("wait", "my-api")["exit_code"] == 3
    assert world.refused("type", "my-api", "true") == "paused"


def test_configuration_of_version_1(world):
    shutil.copytree(STORED / "config-v1", world.home / ".config/surrogate")
    world.shell("prod-db")
    assert world.refused("type", "prod-db", "terraform apply") == "policy"
    world.ok("type", "prod-db", "true")
    brief = world.ok("brief", "--show-config")
    assert all("brief.conf" in source for source in brief["sources"].values())
    assert (brief["model"], brief["lines"], brief["allow_fallbacks"]) == ("maker/model", 300, False)
    assert "aider" in world.surrogate("shell-setup", "--show").out


def test_a_journal_of_version_1(world):
    shutil.copytree(STORED / "journal-v1", world.state / "journals", copy_function=shutil.copy)
    found = world.ok("log", "build", "--cmd", "last")
    assert (found["text"], found["exit_code"], found["ended"]) == ("é 日本\nfailed", 2, True)
    assert world.ok("log", "build", "-n", "1")["text"] == "$"
