"""What a release stored opens in every later one. Add samples; never edit them.

The audit log's sample is opened in test_audit.py.
"""

import hashlib
import re
import shutil

from remote.requests import as_far_end, request
from support.world import ROOT, eventually

from surrogate.model.settings import Settings
from surrogate.oversight import notices
from surrogate.store import machines_file
from surrogate.web import auth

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


def put_team_sample(world, name, place):
    """It gets the key of the world's one session, and the world's own folders."""
    key = next(world.state.glob("sessions/*.json")).stem
    text = (STORED / f"teams-v1/{name}.json").read_text().replace("KEY", key)
    file = world.state / place.replace("KEY", key)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(re.sub(r"<(\w+)>", lambda variable: world.env[variable[1]], text))


def test_a_queue_a_key_and_needs_of_version_1(world):
    agent = world.new_agent()
    put_team_sample(world, "undelivered", "undelivered/0a1b2c3d4e02.json")
    put_team_sample(world, "handoff", "handoffs/0a1b2c3d4e04.json")
    put_team_sample(world, "key", "keys/f9a1b4367a20d650b25ea631bcba4540.json")
    put_team_sample(world, "queued", "queue/KEY/000000000001-0a1b2c3d4e01.json")
    (row,) = world.ok("who", "--needs-person")["sessions"]
    assert [need["kind"] for need in row["needs"]] == ["handoff", "undelivered"]
    assert world.ok("type", "--key", "k", "agent", "hello")["id"] == "0a1b2c3d4e03"
    sent = "[SURROGATE from=calm-fox id=0a1b2c3d4e01] the report, é 日本 [/SURROGATE]"
    assert eventually(agent.submitted) == [sent]


def test_a_recipe_of_version_1(world):
    world.ok("new", "--name", "job", "--wait", "--", "true")
    put_team_sample(world, "recipe", "recipes/KEY.json")
    world.ok("restart", "job")
    assert world.ok("wait", "job")["output"] == "again"


def test_a_history_of_version_1(world):
    shutil.copy(STORED / "history-v1/talk.jsonl", world.home)
    text = (STORED / "history-v1/history.json").read_text().replace("<HOME>", str(world.home))
    (world.state / "history").mkdir(parents=True)
    (world.state / "history/tmux-1798555000-0-2147483000.json").write_text(text)
    (part,) = world.ok("report", "shy-wren", "--since", "36500d")["sessions"]
    assert (part["session"], part["tags"], part["restarts"]) == ("w1", {"team": "shop"}, 1)
    assert (part["turns"]["answered"], part["last_reply"]) == (1, "done, é 日本")
    assert (part["blocked_seconds"], part["approvals"][0]["command"]) == (7, "make")


def test_a_browsers_key_and_notify_toml_of_version_1(world):
    folders = {"keys": world.state / "page/keys", "config": world.home / ".config/surrogate"}
    for folder in folders.values():
        folder.mkdir(parents=True)
    name = hashlib.sha256(b"sgkey_SAMPLE").hexdigest()
    shutil.copy(STORED / "page-v1/key.json", folders["keys"] / f"{name}.json")
    shutil.copy(STORED / "page-v1/notify.toml", folders["config"])
    settings = Settings(world.env, world.home, None)
    assert auth.find(settings, "keys", "sgkey_SAMPLE", 8795)["read_only"]
    wishes = ("ntfys://ntfy.example/my-topic",), ("needs-person", "ended"), 120, True
    assert notices.load_config(settings) == wishes


def test_machines_toml_and_a_call_of_version_1(world):
    target, config = world.recorder(), world.home / ".config/surrogate"
    config.mkdir(parents=True)
    shutil.copy(STORED / "machines-v1/machines.toml", config)
    shutil.copytree(STORED / "machines-v1/calls", world.state / "calls", copy_function=shutil.copy)
    own, others = machines_file.load(Settings(world.env, world.home, None))
    assert (own, [*others.values()]) == (
        "laptop",
        [
            ("build", "me@build.example", ("~/.local/bin/surrogate",), False),
            ("gpu.example", "gpu.example", ("env", "TMUX_TMPDIR=/run/t", "surrogate"), False),
        ],
    )
    again = as_far_end(world, request("send", number=2, session="target", keys=["x"]))
    assert (again["id"], again["delivery"]) == ("0a1b2c3d4e5f", "sent")
    target.expect_nothing()
