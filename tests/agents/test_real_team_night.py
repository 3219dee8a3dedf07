"""A lead hands out tasks and ends its turn. Grants, the watcher and notices do the rest."""

import json
import re
import shlex

import pytest
from support.receiver import Receiver, configure
from support.rig import call, say
from support.world import REAL_ZMX, eventually, json_lines

pytestmark = pytest.mark.agents

TIMEOUT = 240
DCG = """case "$4" in
  "mkdir forbidden") echo '{"decision": "deny", "rule_id": "r", "reason": "no"}'; exit 1 ;;
  *) echo '{"decision": "allow"}' ;;
esac"""


def runs(command):
    return f"MOCK:RUNESC={command.encode().hex()}"


def allow_claude(rig):
    """Add the rule that `setup` prints."""
    file = rig.home / ".claude/settings.json"
    rule = {"permissions": {"allow": ["Bash(surrogate *)"]}}
    file.write_text(json.dumps(json.loads(file.read_text()) | rule))


def said_by_surrogate(rig):
    """The texts of surrogate's own messages that reached a model, by their ids."""
    said = (text for request in rig.heard() for text in request)
    pattern = r"\[SURROGATE from=surrogate\.watcher id=(\w+)\](.*?)\[/SURROGATE\]"
    return dict(found for text in said for found in re.findall(pattern, text, re.DOTALL))


def told(rig, words):
    return sum(len(re.findall(words, text)) for text in said_by_surrogate(rig).values())


@pytest.fixture
def receiver():
    yield (made := Receiver())
    made.close()


@pytest.mark.parametrize(
    ("host", "asker", "hanger"), [("tmux", "gemini", "opencode"), ("zmx", "opencode", "pi")]
)
def test_a_team_runs_itself(make_rig, receiver, host, asker, hanger):
    if host == "zmx" and not REAL_ZMX:
        pytest.skip("there is no real zmx")
    rig = make_rig(host=host, zmx=REAL_ZMX[0] if host == "zmx" else None)
    rig.make_repository()
    rig.script("dcg", DCG)
    rig.hooked("codex")  # Its person has trusted the hook once.
    for agent in ("claude", asker, hanger):
        rig.ok("setup", agent)
    allow_claude(rig)
    configure(rig, urls=[receiver.url()], after="1s")
    rig.spawn("surrogate", "serve", "--notify-only")

    def new(name, agent, *options):
        usual = "--name", name, "--host", host, "--tag", "team=shop", "-t", "100"
        return ["new", *usual, *options, "--", str(rig.bin / agent)]

    rig.inside_ok(*new("lead", "claude"))
    allowed = "--command", "touch", "--command", "tail"
    rig.person("surrogate", "grant", "--tag", "team=shop", "--for", "1h", *allowed)
    eventually(lambda: rig.ok("grant")["grants"], TIMEOUT)

    def task(name, *words):
        return ["type", "--queue", "--follow-up", name, " ".join(words)]

    orders = [
        new("w1", asker, "--worktree", "cart"),
        new("w2", "codex", "--worktree", "tax", "--retry"),
        new("w3", hanger, "--worktree", "ship", "--stall", "20s"),
        task("w1", "MOCK:TOOL=routine", runs("mkdir uncovered"), "MOCK:THEN=last", say("Cart.")),
        task("w1", runs("mkdir forbidden")),
        task("w2", "MOCK:TOOL=routine", say("Tax.")),
        task("w2", "MOCK:LIMIT=20"),
        task("w3", "MOCK:TOOL=routine", runs("tail -f /dev/null")),
    ]
    calls = [call("Bash", command=shlex.join(["surrogate", *words])) for words in orders]
    rig.ok("type", "lead", " ".join(["MOCK:OBEY=1 MOCK:SERIES=1", *calls, say("Handed out.")]))

    # From here on, nobody types but the lead and surrogate.
    things = {
        "a dialog for the lead": r"w1 waits at a dialog\. Its words: [^.]*mkdir uncovered",
        "a dialog for a person": r"You may not answer it",
        "the first result": r'w1 has finished [^"]*"Cart\."',
        "the second result": r'w2 has finished [^"]*"Tax\."',
        "the limit": r"w2 has failed",
        "the result after it": r'w2 has finished [^"]*"Mock reply',
        "the stall": r"w3 has stalled",
    }
    for words in things.values():
        eventually(lambda: told(rig, words), TIMEOUT)  # noqa: B023
    eventually(lambda: rig.status("w3") == "idle", TIMEOUT)
    receiver.titles(1)
    rig.ok("wait", "-t", "80", "lead")

    assert {name: told(rig, words) for name, words in things.items()} == dict.fromkeys(things, 1)
    assert told(rig, "waits at a dialog") == 2, said_by_surrogate(rig)
    (title,) = receiver.titles(1)
    assert title.startswith("w1 ") and "dialog" in title
    rows = {row["session"]: row for row in rig.ok("who", "--tag", "team=shop")["sessions"]}
    branches = {"w1": "cart", "w2": "tax", "w3": "ship"}
    assert {name: rows[name]["branch"] for name in branches} == branches
    made = {name: rig.call("ls", rows[name]["cwd_hint"]).out.split() for name in branches}
    assert made == {"w1": ["last", "routine", "uncovered"], "w2": ["routine"], "w3": ["routine"]}

    def by(action):
        found = rig.ok("audit", "--action", action)["actions"]
        return [each["actor_session"] for each in found if each["decision"] == "allow"]

    assert len(by("approve")) == 5 and by("answer") == by("cancel") == ["lead"]
    assert [row["session"] for row in rig.ok("who", "--needs-person")["sessions"]] == ["w1"]
    limited = [row for row in json_lines(rig.path / "mock.jsonl") if row["reset"]]
    (go_on,) = (row for row in limited if "from=surrogate.watcher " in "".join(row["new"]))
    assert go_on["t"] >= go_on["reset"]
