"""A person's place, selection, focus and half-typed text outlast updates, Back and a reload."""

import re

import pytest
from playwright.sync_api import expect
from support.night import Night
from support.served import asks_for_secret
from support.world import SHELLS, eventually

# The first item in sight in the pane, and how far it is from the pane's top.
PLACE = """() => {
    const pane = document.querySelector(".reading").getBoundingClientRect();
    const item = [...document.querySelectorAll(".reading [data-key]")]
        .find((each) => each.getBoundingClientRect().bottom > pane.top + 2);
    const offset = item?.getBoundingClientRect().top - pane.top;
    return item && [item.textContent, Math.round(offset / 4)];
}"""
SELECT = """(item) => {
    const text = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
    while (text.nextNode());
    getSelection().setBaseAndExtent(text.currentNode, 0, text.currentNode, 7);
}"""
# Whether the focus has a ring, and nothing else is on top of it.
IS_SEEN = """() => {
    const focused = document.activeElement;
    const {left, top, width, height} = focused.getBoundingClientRect();
    const there = document.elementFromPoint(left + width / 2, top + Math.min(height / 2, 10));
    const hasRing = getComputedStyle(focused).outlineStyle !== "none";
    return focused !== document.body && hasRing && focused.contains(there);
}"""


def selection(tab):
    return tab.page.evaluate("String(getSelection())")


def keeps_its_place(tab, item, grow):
    """Scroll to the item and select in it. Neither may change, whatever follows."""
    page = tab.page
    item.evaluate("each => each.scrollIntoView({block: 'center'})")
    item.evaluate(SELECT)
    before = page.evaluate(PLACE), selection(tab)
    assert before[0] and len(before[1]) == 7

    def is_as_before():
        return page.locator(".reading").count() and (page.evaluate(PLACE), selection(tab)) == before

    grow()
    assert is_as_before()
    page.reload()
    eventually(is_as_before)
    tab.control("Record", "link").evaluate("link => link.click()")  # A tap would scroll to it.
    tab.shows("Every action")
    page.go_back()
    eventually(is_as_before)


@pytest.mark.each_browser
def test_a_journal_stays_under_its_reader_and_is_paged_forward(world, visit):
    world.ok("new", "--name", "build", "--", *SHELLS["bash"])
    world.ok("run", "build", "seq -f 'Step %g.' 1000")
    tab = visit("/sessions/build/journal")

    def grow():
        world.ok("run", "build", "seq -f 'More %g.' 2000")
        expect(tab.control("Later", "link")).to_be_attached()

    keeps_its_place(tab, tab.page.locator(".numbered", has_text="Step 700."), grow)
    tab.press("Latest", "link")
    expect(tab.page.get_by_text("More 2000.")).to_be_in_viewport()
    world.ok("run", "build", "seq -f 'Last %g.' 3")
    expect(tab.page.get_by_text("Last 3.")).to_be_in_viewport()

    tab.go("/sessions/build/journal?until=5")
    numbers = tab.page.locator(".number")
    expect(numbers.last).to_have_text("5")
    for first in (6, 806):
        tab.press("Later", "link")
        expect(numbers.first).to_have_text(str(first))
        assert tab.page.locator(".reading").evaluate("pane => pane.scrollTop") == 0


@pytest.mark.each_browser
def test_a_conversation_stays_under_its_reader(world, visit):
    world.new_agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=Morning")
    Night(world.home, "agent", 8, [f"the task {number:02}" for number in range(60)])
    tab = visit("/sessions/agent/conversation")
    tab.shows("Morning", ".messages")
    tab.lacks("task 30")
    tab.press("Show earlier messages")

    def grow():
        for word in ("Later", "Latest"):
            world.ok("type", "--wait", "agent", f"MOCK:SAY={word}")
        tab.shows("Latest", ".assistant >> nth=-1")

    keeps_its_place(tab, tab.page.locator(".user", has_text="task 30"), grow)


def test_a_selection_holds_the_screen_still(world, visit):
    world.shell()
    world.ok("run", "shell", "echo selected-$((6 * 7))")
    tab = visit("/sessions/shell")
    tab.page.locator(".line", has_text="selected-42").evaluate(SELECT)
    tab.shows("Held while you select")
    world.ok("run", "shell", "seq -f 'row %g' 100")
    served = tab.served.sign_in(tab.page.evaluate("localStorage['surrogate.key']"))
    served.frame("shell", lambda frame: "row 100" in str(frame["rows"]))
    assert selection(tab) == "selecte"
    tab.page.evaluate("getSelection().removeAllRanges()")
    tab.shows("row 100", ".terminal")


def by_keyboard(tab, control):
    tab.page.keyboard.press("Shift")  # A browser shows a ring only to those who use keys.
    tab.ready(control)
    control.focus()
    tab.page.keyboard.press("Enter")


def test_the_focus_is_in_sight_after_an_answer_a_change_of_view_and_a_pause(world, visit):
    agents = [world.agent(f"agent{number}") for number in range(7)]
    for agent in agents:
        agent.open_dialog()
    tab = visit()
    page = tab.page
    expect(tab.control("No")).to_have_count(7)
    by_keyboard(tab, tab.control("No").last)
    expect(tab.control("No")).to_have_count(6)
    eventually(lambda: page.evaluate(IS_SEEN))
    assert page.evaluate("scrollY") > 0
    page.keyboard.press("Enter")  # No key acts where it has landed.

    button = tab.control("Yes").nth(3)
    button.evaluate("each => (each.focus(), each.scrollIntoView({block: 'start'}))")
    world.ok("pause")
    tab.shows("is paused", "#banners")
    eventually(lambda: page.evaluate(IS_SEEN))
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(IS_SEEN)

    link = page.locator("h3 a").last
    by_keyboard(tab, link)
    expect(page.locator("h1")).to_be_focused()
    assert page.evaluate(IS_SEEN)
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    assert sum(len(agent.harm()) for agent in agents) == 1


def test_no_button_of_the_record_drops_the_focus(world, visit):
    world.recorder()
    typing = "import surrogate\nfor n in range(210): surrogate.Client().pause('target')"
    world.ok("type", "target", "first")
    assert world.call("python3", "-c", typing).code == 0
    tab = visit("/record")
    rows = tab.page.locator(".timeline li")
    expect(rows).to_have_count(200)
    by_keyboard(tab, tab.control("Check again"))
    tab.shows("The log verifies")
    expect(tab.control("Check again")).to_be_focused()
    by_keyboard(tab, tab.control("Show earlier actions"))
    expect(rows).to_have_count(213)  # The server's start and the sign-in are among them.
    eventually(lambda: tab.page.evaluate(IS_SEEN))
    expect(rows.nth(199)).to_be_in_viewport()
    tab.page.reload()
    expect(rows).to_have_count(213)
    expect(rows.nth(199)).to_be_in_viewport()
    by_keyboard(tab, talk := tab.control("a script → target 1"))
    expect(rows).to_have_count(211)
    expect(talk).to_be_focused()


@pytest.mark.each_browser
def test_a_password_takes_the_focus_and_outlasts_what_its_session_prints(world, visit):
    file = asks_for_secret(world)
    tab = visit("/sessions/vault")
    field = tab.page.get_by_label("Password for vault")
    expect(field).to_be_focused()
    tab.page.keyboard.type("pasrd")
    for _ in "rd":
        tab.page.keyboard.press("ArrowLeft")
    with open(world.terminal_of("vault"), "w") as terminal:
        terminal.write("\r\na job is done\r\nPassword: ")
    tab.shows("a job is done", ".asked")
    tab.page.keyboard.type("sw0")
    expect(field).to_have_value("passw0rd")
    assert "w0rd" not in tab.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    tab.press("Send")
    eventually(lambda: file.exists() and file.read_text() == "passw0rd")


def test_a_password_that_was_sent_is_not_offered_to_the_next_prompt(world, open_page):
    asks = 'for which in Old New; do read -rs -p "$which password: " it; echo; done'
    world.start("vault", "bash", "-c", asks)
    tab, held = open_page(world, "/sessions/vault"), []
    tab.page.route("**/api/act", lambda route: held.append((route, route.fetch())), times=1)
    tab.write("Password for vault", "the old one")
    tab.press("Send")
    tab.shows("New password", ".asked")
    expect(tab.page.get_by_label("Password for vault")).to_have_value("")
    route, answer = eventually(lambda: tab.page.evaluate("1") and held)[0]
    route.fulfill(response=answer)
    tab.shows("Sent to vault")


def test_half_typed_text_outlasts_a_search_back_a_reload_and_a_rename(world, visit):
    world.start("asker", "sh", "-c", "printf 'Which name? '; read it; echo got-$it; sleep 99")
    world.agent()
    tab = visit()
    tab.write("Answer for asker", "half")
    tab.write("Search sessions", "no such thing")
    tab.press("Show all")
    tab.press("agent", "link")
    tab.write("Message to agent", "a draft")
    tab.page.go_back()
    tab.page.reload()
    tab.press("Send")
    world.shows("asker", "got-half")
    tab.page.go_forward()
    expect(tab.control("Message to agent", "textbox")).to_have_value("a draft")
    world.ok("rename", "agent", "renamed")
    expect(tab.page).to_have_url(re.compile("/sessions/renamed$"))
    expect(tab.control("Message to renamed", "textbox")).to_have_value("a draft")


def test_a_message_that_starts_like_a_command_keeps_its_lines(world, visit):
    agent, tab = world.agent(), visit("/sessions/agent")
    tab.write("Message to agent", "/api is slow:\n- the cart\n- the tax")
    tab.press("Send")
    assert eventually(agent.messages) == ["/api is slow:\n- the cart\n- the tax"]
    assert agent.submitted()[0].startswith("[SURROGATE ")  # So the agent runs no command.
    tab.shows("Sent to agent")
    (sent,) = world.ok("audit", "--action", "type")["actions"]
    assert world.ok("audit", "show", sent["id"])["in_transcript"] is True
