"""The queue, keys, recipes, journals and all else that a pinned release stored for a team."""

from contextlib import closing

import pytest
from remote.requests import as_far_end
from support.receiver import Receiver
from support.served import Served
from support.world import eventually

from compat import team_home
from compat.releases import TEAM_RELEASES, load


class Team:
    """A world with the release's files, and what the release itself said about them."""

    def __init__(self, world, release):
        self.world, self.then = world, load(release, "team-home/answers")
        files = load(release, "team-home/files")
        self.worker, self.lead, self.port = team_home.restore(world, files, self.then)


@pytest.fixture(params=TEAM_RELEASES)
def team(request, world):
    # The sample's machines.toml names hosts that no test may try to reach.
    world.script("ssh", f'echo "$@" >> {world.path}/ssh-calls; exit 255')
    yield Team(world, request.param)
    assert not (world.state / "damaged").exists()


def test_the_lead_restarts_and_its_queued_message_arrives_once(team):
    world, then = team.world, team.then
    (waiting,) = world.ok("queue")["messages"]
    assert (waiting["id"], waiting["waits_for"]) == (then["queued"], "paused")
    again = world.ok("restart", "lead")
    assert (again["alias"], again["tags"]) == (then["lead"], {"team": "shop"})
    assert team.lead.starts() == [f"--resume {then['conversation']}"]
    repeat = team.lead.call(*team_home.LEADS_TASK)
    assert repeat["repeated"] and (repeat["id"], repeat["delivery"]) == (then["queued"], "queued")
    assert world.person("surrogate", "resume", "worker").process.wait(30) == 0
    world.ok("wait", "worker")
    label = f"[SURROGATE from={then['lead']} id={then['queued']}]"
    assert team.worker.submitted() == [f"{label} the task, é 日本 [/SURROGATE]"]
    assert world.ok("audit", "show", then["queued"])["outcome"] == "confirmed"
    world.ok("audit", "verify", "--head", then["verify"]["head"])


def test_keys_and_calls_from_another_machine_repeat_and_do_nothing_again(team):
    world, logged = team.world, team.world.records()
    repeats = {}
    for verb, words in team_home.KEYED.items():
        repeats[verb] = world.surrogate("--json", *(w for w in words if w != "--wait")).json
        assert (repeats[verb]["id"], repeats[verb]["repeated"]) == (team.then[verb], True)
    assert (repeats["type"]["delivery"], repeats["run"]["exit_code"]) == ("confirmed", 2)
    for asked, answer in team.then["far calls"]:
        again = as_far_end(world, {**asked, "number": 2})
        for key in ("id", "session", "delivery"):
            assert again.get(key) == answer.get(key), (key, again)
    assert world.records() == logged and not team.worker.received()


def test_the_journal_reads_the_same_and_its_shell_restarts(team):
    world, then = team.world, team.then["journal"]
    whole = world.ok("log", "build", "--all")
    assert whole["ended"] and whole["text"].startswith(then["text"])
    ran = world.ok("log", "build", "--cmd", team.then["run"], "--all")
    assert ran["text"].split("\n") == [*map(str, range(1, 301)), "é 日本"] and ran["exit_code"] == 2
    later = world.ok("log", "build", "--since", then["cursor"])["text"]
    assert "from afar" in later and "日本" not in later
    world.ok("restart", "build")
    assert world.ok("run", "build", "pwd")["output"] == "/"


def test_a_handoff_and_an_undelivered_message_need_a_person_until_dealt_with(team):
    world, then = team.world, team.then
    (row,) = world.ok("who", "--needs-person")["sessions"]
    needs = [(need["kind"], need["id"]) for need in row["needs"]]
    assert needs == [("handoff", then["handoff"]), ("undelivered", then["expired"])]
    assert "please look" in row["needs"][0]["detail"]
    world.ok("handoff", "--cancel", "worker")
    world.ok("queue", "--cancel", then["expired"])
    assert world.ok("who", "--needs-person")["sessions"] == []


def test_the_browser_stays_signed_in_and_notices_go_out(team):
    with closing(Receiver()) as receiver:
        notify = team.world.path / team_home.CONFIG / "notify.toml"
        notify.write_text(notify.read_text().replace("@RECEIVER@", receiver.url()))
        served = Served(team.world, port=team.port).sign_in(team.then["page key"])
        assert served.card("worker")
        eventually(lambda: any("please look" in each["message"] for each in receiver.notices), 60)


def test_machines_toml_names_this_machine_and_the_others(team):
    found = team.world.surrogate("--json", "machines").json
    names = {row["name"]: row["ssh"] for row in found["machines"]}
    assert found["name"] == "desk"
    assert names == {"build": "me@build.example", "gpu.example": "gpu.example"}
    calls = (team.world.path / "ssh-calls").read_text()
    assert ".local/bin/surrogate" in calls and "TMUX_TMPDIR=/run/user/1000" in calls


def test_its_sessions_are_reported_with_what_is_unknown_marked(team):
    parts = {part["session"]: part for part in team.world.ok("report")["sessions"]}
    assert parts.keys() >= {"lead", "worker", "build"}
    assert (parts["lead"]["lost"], parts["lead"]["tags"]) == (True, {"team": "shop"})
    assert parts["lead"]["restarts"] is None and "turns" in parts["lead"]["unknown"]
