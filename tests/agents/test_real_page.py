"""Real agents' dialogs, boxes and turns, from the page in Chromium."""

import os
import shlex
import shutil
from contextlib import closing

import pytest
from agents.test_real_grants import running
from agents.test_real_questions import CHECKS, Asker, named, plan_of
from agents.test_real_recovery import anchor_to_mock, approve, power_cut, task
from playwright.sync_api import expect
from support.browser import Tab, chromium
from support.receiver import Receiver, configure
from support.rig import call, say
from support.served import Served, from_page, hexed
from support.world import eventually

pytestmark = pytest.mark.agents


@pytest.fixture
def visit():
    with chromium() as browser:
        tabs = []

        def visit(rig, path, size):
            tabs.append(Tab(browser, Served(rig), size).sign_in(path))
            return tabs[-1]

        yield visit
        for tab in tabs:
            tab.close()


def send(tab, agent, text, how="Send"):
    tab.write(f"Message to {agent}", text)
    tab.press(how)
    expect(tab.control(f"Message to {agent}", "textbox")).to_have_value("")


def test_a_person_runs_a_turn_with_dialogs_from_the_page(rig_on_each_host, agent, visit):
    rig = rig_on_each_host
    rig.started(agent, agent)
    with closing(Receiver()) as receiver:
        configure(rig, urls=[receiver.url()], after=0, on=["needs-person"], text=True)
        tab = visit(rig, f"/sessions/{agent}", "phone" if rig.host == "zmx" else "wide")
        send(tab, agent, f"Make it\nplease MOCK:TOOL=approved {say('**Made** it')}")
        tab.shows("touch approved", ".asked")
        assert receiver.titles(1)[0].endswith("needs a person: dialog")
        assert "touch approved" in receiver.notices[0]["message"]
    send(tab, agent, "And another MOCK:TOOL=declined", "Queue")
    tab.press_on(tab.page.locator(".answers button.primary"))
    tab.shows("touch declined", ".asked")
    assert (rig.demo / "approved").exists()
    served = tab.served.sign_in(tab.page.evaluate("localStorage['surrogate.key']"))
    choices = served.card(agent, lambda card: card["buttons"])
    tab.press(next(each["label"] for each in choices["buttons"] if each["effect"] == "decline"))
    eventually(lambda: rig.status(agent) == "idle", 30)
    assert not (rig.demo / "declined").exists()

    tab.press("Take the keyboard")
    tab.page.keyboard.type("by hand MOCK:SAY=Typed", delay=20)
    tab.shows("by hand MOCK:SAY=Typed", ".terminal")
    tab.press("Enter")
    tab.press("Conversation", "link")
    tab.shows("Typed", ".assistant >> nth=-1")
    tab.shows("Made", ".assistant strong")
    heard = [text for new in rig.heard() for text in new]
    assert sum("Make it\nplease" in text for text in heard) == 1
    assert not [text for text in heard if "SURROGATE" in text]
    assert {action for action, _ in from_page(rig)} == {"type", "answer", "keys"}
    first = next(record for record in rig.records() if record["action"] == "type")
    assert rig.ok("audit", "show", first["id"])["in_transcript"] is True


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_command_that_is_taller_than_the_screen(rig, agent, visit):
    rig.real(agent)
    command = "\n".join(f"touch part-{number}-end" for number in range(60))
    rig.ok("type", agent, hexed("RUNESC" if agent == "codex" else "RUN", command))
    tab = visit(rig, f"/sessions/{agent}", "wide")
    expect(tab.page.locator(".whole")).to_have_text([command])
    rig.script("dcg", """echo '{"decision": "allow"}'""")
    dialog = rig.ok("read", agent)["dialog"]["id"]
    assert rig.refused("answer", agent, "1", "--dialog", dialog) == "reserved-choice"
    tab.press_on(tab.page.locator(".answers button.primary"))
    eventually((rig.demo / "part-59-end").exists)


def test_keys_that_a_slow_link_has_bunched_up_still_submit(rig, agent):
    rig.real(agent)
    served = Served(rig).sign_in()
    assert served.act("keys", agent, keys=[["text", "MOCK:SAY=Bunched"], ["key", "Enter"]])["ok"]
    eventually(lambda: any("Bunched" in text for new in rig.heard() for text in new))


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_question_and_a_plan_are_answered(rig, agent, visit):
    asker = Asker(rig, agent, is_hooked=True)
    asker.ask(CHECKS)
    tab = visit(rig, "/", "phone")
    if agent == "claude":
        for label in ("Lint", "Unit"):
            tab.control(f"{label} Runs {label}", "checkbox").check()
        tab.write(f"Your own answer for {agent}", "fuzzing")
        tab.press("Send answer")
        assert named(asker.heard(), CHECKS) == ["Lint", "Unit"] and "fuzzing" in asker.heard()
        eventually(lambda: rig.status(agent) == "idle", 90)
        asker.turn(call("EnterPlanMode"))
    else:  # Codex has no question that takes several choices.
        tab.press("Unit Runs Unit")
        assert named(asker.heard(), CHECKS) == ["Unit"]
    plan_of(asker)
    tab.shows("Do it", ".plan")
    tab.press_on(tab.page.locator(".answers button.primary").first)
    if agent == "codex":
        eventually(lambda: "Implement the plan" in str(rig.heard()), 90)
    else:
        assert "approved" in asker.heard()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_grant_is_given_from_a_dialog_and_revoked(rig_on_each_host, agent, visit):
    rig = rig_on_each_host
    rig.hooked(agent)
    rig.ok("type", agent, running(agent, "touch first"))
    tab = visit(rig, "/", "wide")
    tab.press("Allow this for 8 h…")
    tab.shows("touch first, with any further arguments", "dialog")
    tab.confirm("Give the grant")
    eventually((rig.demo / "first").exists, 90)
    rig.ok("wait", agent)
    rig.ok("type", "--wait", agent, running(agent, "touch first second"))
    assert (rig.demo / "second").exists()
    tab.press("Grants", "link")
    tab.shows("2 uses")
    tab.press("Revoke")
    tab.shows("No grant is in force")
    assert rig.surrogate("type", "--wait", agent, running(agent, "touch first third")).code == 7
    assert not (rig.demo / "third").exists()
    tab.press("Report", "link")
    expect(tab.page.locator(".track .approval")).to_have_count(2)
    tab.page.locator(".track .approval").last.dispatch_event("click")
    tab.shows("touch first second", ".chosen")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_a_change_to_a_file_shows_as_a_diff(rig, agent, visit):
    (file := rig.demo / "cart.txt").write_text("one\ntwo\nthree\n")
    # Otherwise opencode and Codex change a file in their folder without asking.
    (rig.demo / "opencode.json").write_text('{"permission": {"edit": "ask"}}')
    rig.hooked(agent, agent, *(["-s", "read-only"] if agent == "codex" else []))
    change = {"file_path": str(file), "old_string": "two", "new_string": "deux"}
    patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n one\n-two\n+deux\n*** End Patch"
    if agent == "claude":
        rig.ok("type", "--wait", agent, call("Read", file_path=str(file)))
    words = {
        "opencode": call("edit", filePath=str(file), oldString="two", newString="deux"),
        "claude": call("Edit", **change),
        "gemini": call("replace", instruction="French", **change),
        "codex": call("exec_command", cmd=f"apply_patch <<'END'\n{patch}\nEND"),
    }
    rig.ok("type", agent, words[agent])
    tab = visit(rig, "/", "wide")
    expect(tab.page.locator(".diff del").last).to_have_text("-two")
    expect(tab.page.locator(".diff ins").last).to_have_text("+deux")
    tab.press_on(tab.page.locator(".answers button.primary"))
    eventually(lambda: file.read_text() == "one\ndeux\nthree\n", 90)


def test_a_lost_team_is_brought_back(rig_on_each_host, visit):
    rig, agents = rig_on_each_host, ("claude", "codex")
    mock = anchor_to_mock(rig)
    for agent in agents:
        rig.started(agent, agent)
        rig.ok("type", agent, task(agent))
    for agent in agents:
        eventually(lambda: approve(rig, agent) or (rig.demo / f"{agent}-begun").exists(), 90)  # noqa: B023
    eventually(lambda: len(rig.tool_results()) >= len(agents), 90)
    power_cut(rig, mock)
    # The server stays where the browser can reach it, but its host must start in the rig.
    program = os.path.realpath(shutil.which(rig.host, path=rig.env["PATH"]))
    (rig.bin / rig.host).unlink(missing_ok=True)
    rig.script(rig.host, f'exec {shlex.join([*rig.inside, program])} "$@"')
    tab = visit(rig, "/", "phone")
    tab.press("Bring back 2 sessions")
    tab.confirm("Bring back")
    tab.shows("2 sessions came back")
    (rig.path / "go").touch()
    for agent in agents:
        log = rig.demo / f"{agent}.log"
        eventually(lambda: approve(rig, agent) or log.exists(), 120)  # noqa: B023
        assert rig.ok("wait", "-t", "80", agent)["reply"] == "Done"
        assert log.read_text() == "finished\n"
