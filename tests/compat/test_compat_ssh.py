"""250e42e and the present code call each other, over a real sshd.

The release runs from its source with this venv's libraries, which is far quicker than the install
in test_compat_in_place.py. A shallow clone skips these tests, but not test_compat_wire.py.
"""

import os
import subprocess
import sys
import time

import pytest
from support.prompts import TWO_PARTS, answers, asker, reply
from support.served import Served
from support.stream import Events
from support.world import ROOT, SHELLS, eventually

from surrogate import __version__

pytestmark = pytest.mark.slow

RELEASE = "250e42e"


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone has no commit {RELEASE}")
    folder = tmp_path_factory.mktemp(RELEASE)
    subprocess.run(["tar", "-x", "surrogate"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture
def old(make_world, source):
    """A world whose `surrogate` is the release."""
    world, start = make_world(), "from surrogate.frontends.entry import main; main()"
    body = f"import sys; sys.path.insert(0, {str(source)!r}); {start}"
    world.script("surrogate", body, sys.executable)
    assert world.ok("--version")["version"] != __version__
    return world


@pytest.fixture(params=["calls the release", "is called by the release"])
def pair(request, world, old, serve_ssh):
    near, far = (world, old) if request.param == "calls the release" else (old, world)
    serve_ssh(near, "far", far)
    return near, far


def test_verbs_work_or_are_refused_as_on_one_machine(pair):
    near, far = pair
    agent = far.agent()
    near.ok("new", "--machine", "far", "--name", "build", "--", *SHELLS["bash"])
    rows = near.ok("who", "--machine", "far")["sessions"]
    assert {row["session"] for row in rows} == {"agent@far", "build@far"}
    assert near.ok("run", "build@far", "echo there")["output"] == "there"
    assert "there" in near.ok("read", "build@far")["text"]

    said = near.ok("type", "--wait", "agent@far", "hello")
    assert (said["reply"], said["delivery"]) == ("Reply to: hello", "confirmed")
    assert near.ok("audit", "show", said["id"])["in_transcript"]
    assert near.refused("send", "build@far", "C-c") == "reserved-key"
    assert agent.messages() == ["hello"]

    assert near.ok("prune-sessions", "build@far")["count"] == 1
    assert far.status("build") is None
    assert [(r["action"], r["decision"]) for r in near.records()][-1] == ("prune", "allow")


def test_a_stream_and_the_page_follow_the_other_machine(pair):
    near, far = pair
    far.agent()
    events, page = Events(near, "agent@far"), Served(near).sign_in()
    assert page.act("say", "agent@far", text="hello", to_agent=True)["ok"]
    assert events.until("turn-ended")["reply"] == "Reply to: hello"
    page.card("agent@far", lambda card: card["snippet"] == "Reply to: hello")
    page.frame("agent@far", lambda frame: "Reply to: hello" in str(frame["rows"]))


def test_an_argument_that_the_release_lacks_is_refused_with_nothing_done(world, old, serve_ssh):
    serve_ssh(world, "far", old)
    target = old.recorder()
    done = world.surrogate("--json", "type", "--ahead", "target@far", "hello")
    assert (done.code, done.error) == (1, "incompatible")
    assert done.json.get("delivery", "none") == "none"
    assert old.records() == []
    target.expect_nothing()


def test_the_release_says_that_it_has_no_replay(world, old, serve_ssh):
    serve_ssh(world, "far", old)
    done = world.surrogate("--json", "events", "--since", "1h", "--machine", "all")
    assert done.error == "incompatible" and "on far" in done.json["error"]["message"]


def test_the_release_takes_the_events_of_a_lost_session(world, old, serve_ssh):
    serve_ssh(old, "far", world)
    world.new_agent()
    events = Events(old, "--machine", "far")
    world.ok("type", "agent", "MOCK:SLOW=300")
    events.until("turn-started")
    world.end("agent")
    assert "cut off" in events.until("needs-person")["need"]["detail"]
    assert events.kinds() == ["turn-started", "turn-failed", "ended", "needs-person"]
    assert Served(old).sign_in().card("agent@far")["status"] == "ended"


def test_the_release_takes_only_the_forms_of_an_answer_that_it_has(world, old, serve_ssh):
    serve_ssh(world, "far", old)
    agent = old.agent()
    asked = world.surrogate("--json", "type", "--wait", "agent@far", "MOCK:TOOL=a MOCK:THEN=b")
    answer, received = (
        ("answer", "agent@far", "--dialog", asked.json["dialog"]["id"]),
        agent.received(),
    )
    for words, code in ((["--text", "x"], "incompatible"), (["1,2"], "bad-choice")):
        done = world.surrogate("--json", *answer, *words)
        assert (done.error, done.json["delivery"]) == (code, "none")
    assert agent.received() == received
    assert world.ok(*answer, "1")["choice"]["label"] == "Yes"
    old.shows("agent", "touch b")
    assert reply(world.person("surrogate", "answer", "agent@far"), "4") == 0
    assert [event["event"] for event in agent.harm()] == ["approve", "decline"]


def test_the_release_reads_and_answers_a_dialog_with_keys_that_it_lacks(world, old, serve_ssh):
    serve_ssh(old, "far", world)
    agent, _ = asker(world, TWO_PARTS)
    (row,) = old.ok("who", "--machine", "far")["sessions"]
    assert old.ok("explain", "agent@far")["dialog"] == row["dialog"]
    assert Served(old).sign_in().card("agent@far")["buttons"][0]["label"] == "Lint"
    dialog = row["dialog"]
    for choice in ("1,3", "2", "1"):
        dialog = old.ok("answer", "agent@far", choice, "--dialog", dialog["id"]).get("dialog")
    assert answers(agent) == [["Lint", "Unit"], ["SQLite"]]


def test_the_release_shows_a_need_of_a_kind_that_it_lacks(world, old, serve_ssh):
    serve_ssh(old, "far", world)
    world.agent()
    world.press("agent", "mine")
    world.shows("agent", "mine")
    assert old.ok("type", "--queue", "agent@far", "hello")["waits_for"] == "draft"
    (mark,) = eventually(lambda: [*world.state.rglob("draft")])
    os.utime(mark, (time.time() - 180,) * 2)
    (row,) = old.ok("who", "--needs-person", "--machine", "far")["sessions"]
    assert "text in its box" in row["needs"][0]["detail"]
    assert Served(old).sign_in().card("agent@far")["needs"] == row["needs"]


def test_a_report_does_without_the_release_and_says_why(world, old, serve_ssh):
    serve_ssh(world, "far", old)
    found = world.ok("report", "--machine", "all")
    (warning,) = found["warnings"]
    assert found["unanswered"] == ["far"] and "on far" in warning and "same release" in warning
    assert world.surrogate("--json", "report", "agent@far").error == "incompatible"


def test_one_session_is_restarted_as_before(pair):
    near, far = pair
    far.new_agent().kill()
    assert near.ok("restart", "agent@far")["status"] == "idle"


def test_the_release_says_that_it_cannot_bring_a_team_back(world, old, serve_ssh):
    serve_ssh(world, "far", old)
    agent = old.new_agent()
    agent.kill()
    for words in (["--lost", "--machine", "far"], ["--continue", "agent@far"]):
        assert world.surrogate("--json", "restart", *words).error == "incompatible"
    assert len(agent.starts()) == 1
