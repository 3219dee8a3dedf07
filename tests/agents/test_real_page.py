"""Real agents' dialogs, boxes and turns, from the page in Chromium."""

from contextlib import closing

import pytest
from playwright.sync_api import expect
from support.browser import Tab, chromium
from support.receiver import Receiver, configure
from support.rig import say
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
