"""No control acts until it has stood still in sight, with the same meaning, for 0.6 s."""

import os
import signal

import pytest
from playwright.sync_api import expect
from support.served import from_page, hexed
from support.world import SHELLS, eventually

IGNORED = "Ignored: this has just moved or changed"
LABEL_AT = "([x, y]) => document.elementFromPoint(x, y).textContent"


def asks_six_times(world, name="asker", is_secret=False):
    """A script that asks `Delete backup N?`. This gives a function that reads its answers."""
    file = world.path / f"{name}.answers"
    prompt, flag = ("Password $n: ", "-s") if is_secret else ("Delete backup $n? [Y/n] ", "")
    ask = f'read -r {flag} -p "{prompt}" it; echo "$it" >>{file}'
    world.start(name, "bash", "-c", f"for n in 1 2 3 4 5 6; do clear; {ask}; done; sleep 600")
    return lambda: file.read_text().splitlines() if file.exists() else []


def two_dialogs(world, open_page):
    """Two equal cards on a phone, scrolled until the lower one's top is out of sight."""
    agents = {name: world.agent(name) for name in ("one", "two")}
    for number in range(10):  # These make the page long enough to stay scrolled.
        world.start(f"idle{number}", "sleep", "600")
    for name in agents:
        world.ok("type", name, hexed("ASK", f"rm -r {name}"))
    tab = open_page(world, size="phone")
    expect(tab.control("Yes")).to_have_count(2)
    tab.shows("12 sessions")
    first = tab.page.locator(".card").last
    name = first.locator("h3").inner_text()
    first.evaluate("card => scrollBy(0, card.getBoundingClientRect().top + 40)")
    return tab, tab.ready(tab.control("Yes", within=first)), agents.pop(name), *agents.values()


def other_card_comes_to(tab, spot):
    """Once the lower card has gone, scroll the upper one's Yes to where its Yes was.

    The upper card keeps its place in the document, as it does when scroll anchoring moves it.
    Which node a browser anchors to is up to the browser, so the test scrolls by itself.
    """
    expect(tab.control("Yes")).to_have_count(1)
    scroll = "(yes, y) => scrollBy(0, yes.getBoundingClientRect().y + yes.offsetHeight / 2 - y)"
    tab.control("Yes").evaluate(scroll, spot[1])
    assert tab.page.evaluate(LABEL_AT, spot) == "Yes"


def test_a_second_tap_does_not_approve_the_other_card(host, open_page):
    tab, spot, first, second = two_dialogs(host, open_page)
    tapped = tab.tap_at(spot)
    other_card_comes_to(tab, spot)
    tab.tap_at(spot, tapped + 0.4)
    tab.shows(IGNORED)
    tab.press("No")
    assert [event["event"] for event in eventually(second.harm)] == ["decline"]
    assert len(first.events("approve")) == 1


def test_a_tap_just_after_another_browser_has_answered_approves_nothing(host, open_page):
    tab, spot, first, second = two_dialogs(host, open_page)
    note_time = """(card) => new MutationObserver(() => {
        if (!card.isConnected) window.wentAt ??= Date.now() / 1000;
    }).observe(document.body, {childList: true, subtree: true})"""
    tab.page.locator(".card").last.evaluate(note_time)
    other = tab.served.sign_in(tab.page.evaluate("localStorage['surrogate.key']"))
    dialog = other.card(first.name)["dialog"]["id"]
    assert other.act("answer", first.name, dialog=dialog, choice="1")["ok"]
    other_card_comes_to(tab, spot)
    tab.tap_at(spot, tab.page.evaluate("wentAt") + 0.5)
    tab.shows(IGNORED)
    tab.press("No")
    assert [event["event"] for event in eventually(second.harm)] == ["decline"]
    assert len(first.events("approve")) == 1


@pytest.mark.parametrize("label", ["Answer", "Password"])
def test_a_second_click_on_send_does_not_take_the_next_default(host, open_page, label):
    answers = asks_six_times(host, is_secret=label == "Password")
    tab = open_page(host)
    tab.write(f"{label} for asker", "n")
    spot = tab.ready(tab.control("Send"))
    clicked = tab.tap_at(spot)
    expect(tab.page.locator(".asked")).to_contain_text("2")
    tab.tap_at(spot, clicked + 0.45)
    tab.shows(IGNORED)
    # Even once the hold is over, neither Send nor Enter sends an empty field.
    tab.press("Send")
    tab.page.get_by_label(f"{label} for asker").press("Enter")
    tab.write(f"{label} for asker", "no")
    tab.press("Send")
    expect(tab.page.locator(".asked")).to_contain_text("3")
    tab.press("Send Enter alone")
    eventually(lambda: len(answers()) == 3)
    assert answers() == ["n", "no", ""]


def test_a_second_click_does_not_reach_the_session_whose_card_takes_the_place(host, open_page):
    for name in ("one", "two"):
        script = "printf 'Delete it? [Y/n] '; read it; echo got-$it-; sleep 600"
        host.start(name, "sh", "-c", script)
    tab = open_page(host)
    buttons = tab.control("Send Enter alone")
    expect(buttons).to_have_count(2)
    first, second = tab.page.locator(".card h3").all_inner_texts()
    spot = tab.ready(buttons.first)
    clicked = tab.tap_at(spot)
    expect(buttons).to_have_count(1)
    tab.tap_at(spot, clicked + 0.45)
    tab.shows(IGNORED)
    tab.write(f"Answer for {second}", "n")
    tab.press("Send")
    host.shows(first, "got--")
    host.shows(second, "got-n-")


def test_pause_all_tapped_twice_stays_paused_and_lifting_it_keeps_single_pauses(host, open_page):
    agent = host.agent()
    host.ok("pause", "agent")
    host.ok("type", "--queue", "agent", "not yet")
    tab = open_page(host, size="phone")
    spot = tab.ready(tab.control("Pause all"))
    tapped = tab.tap_at(spot)
    expect(tab.control("Resume all")).to_be_visible()
    tab.tap_at(spot, tapped + 0.4)
    tab.shows(IGNORED)
    assert (host.state / "paused").exists()
    tab.press("Resume all")
    expect(tab.control("Pause all")).to_be_visible()
    assert from_page(host) == [("pause", "allow"), ("resume", "allow")]
    assert host.refused("type", "agent", "hello") == "paused" and not agent.submitted()
    host.person("surrogate", "resume")
    assert "not yet" in eventually(agent.submitted)[0]


def test_a_key_that_stays_down_presses_once(world, open_page):
    world.shell()
    tab = open_page(world)
    tab.ready(tab.control("Pause all"))
    tab.control("Pause all").focus()
    tab.page.keyboard.down("Enter")
    tab.ready(tab.control("Resume all"))
    expect(tab.control("Resume all")).to_be_focused()
    tab.page.keyboard.down("Enter")  # Playwright sends this as a repeat.
    tab.page.keyboard.up("Enter")
    tab.press("New session")
    tab.confirm("Start")
    tab.shows("The session has started")
    assert [action for action, _ in from_page(world)] == ["pause", "new"]


def test_a_press_that_began_during_the_hold_does_not_act_after_it(world, open_page):
    tab = open_page(world)
    button = tab.control("Pause all")
    tab.page.mouse.move(*tab.ready(button))
    tab.page.mouse.down()
    button.evaluate("button => button.style.translate = '2px'")
    expect(button).to_be_disabled()
    expect(button).to_be_enabled()
    tab.page.mouse.up()
    tab.shows(IGNORED)
    assert not from_page(world)


@pytest.mark.parametrize(
    "change",
    [
        "scrollBy(0, 30)",
        "document.querySelector('h1').style.marginTop = '30px'",
        "document.querySelector('#top').style.marginLeft = '30px'; main.style.translate = '30px'",
        "document.querySelector('dialog').close()",
    ],
    ids=["scrolled", "pushed down", "pushed aside", "uncovered"],
)
def test_a_key_does_not_press_a_button_that_has_just_come_there(world, open_page, change):
    """The browser clicks a button for Enter, Space and a screen reader alike."""
    agent = world.agent()
    agent.open_dialog()
    tab = open_page(world, "/sessions/agent", "phone")
    yes = tab.control("Yes").element_handle()
    tab.ready(tab.control("Yes"))
    if "dialog" in change:
        tab.press("Settings")
    yes.evaluate(f"yes => {{ {change}; yes.click() }}")
    tab.shows(IGNORED)
    tab.press("No")
    assert [event["event"] for event in eventually(agent.harm)] == ["decline"]


def test_every_button_is_held_or_known_to_do_nothing_to_a_session(world, open_page):
    world.ok("new", "--name", "job", "--", *SHELLS["bash"])
    world.surrogate("handoff", "job", "--reason", "Look", "-t", "0")
    asks_six_times(world)
    world.agent().open_dialog()
    world.ok("type", "--queue", "agent", "later")
    tab, free = open_page(world), set()
    harmless = {"Skip to the content", "⋯", "Fit", "Ctrl", "Go back", "Search", "New session"}
    harmless.add("Give a grant")  # It only opens the form.

    def note_free_buttons(beside):
        expect(tab.control(beside).first).to_be_visible()
        found = tab.page.locator("button:not([data-hold], .chips *)").all_text_contents()
        free.update(found)

    tab.press("New session")
    note_free_buttons("Start")
    for path, button in (("agent", "Take back"), ("asker/journal", "Search"), ("job", "Fit")):
        tab.go(f"/sessions/{path}")
        note_free_buttons(button)
    tab.press("End")
    note_free_buttons("End session")
    assert free == harmless


def test_typing_and_enter_work_while_the_composer_moves(world, open_page):
    world.shell()
    tab = open_page(world, "/sessions/shell")
    box = tab.control("Line for shell", "textbox")
    tab.ready(tab.control("Send"))
    box.fill("echo " + "word " * 80 + "$((6 * 7))")
    box.evaluate("box => box.form.style.marginTop = '40px'")
    box.press("Enter")
    world.shows("shell", "word 42")


def test_enter_does_not_run_a_message_in_the_shell_that_takes_its_agents_place(world, open_page):
    world.shell()
    script, agent = world.launcher("shell")
    world.press("shell", f"{script}\r")
    tab = open_page(world, "/sessions/shell")
    tab.write("Message to shell", "touch oops")
    tab.ready(tab.control("Send"))
    enter_on_change = """(label) => new MutationObserver((_, observer) => {
        if (!label.textContent.startsWith("Line")) return;
        observer.disconnect();
        label.control.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
        window.said = document.querySelector(".held")?.textContent ?? "nothing";
    }).observe(label, {childList: true})"""
    tab.page.locator(".composer label").evaluate(enter_on_change)
    os.kill(agent.pid, signal.SIGKILL)
    assert IGNORED in eventually(lambda: tab.page.evaluate("window.said"), 30)
    expect(tab.control("Line for shell", "textbox")).to_have_value("touch oops")
    assert not from_page(world)


def test_live_keys_do_not_answer_a_dialog_that_has_just_appeared(host, open_page):
    agent = host.agent()
    agent.open_dialog()
    tab = open_page(host, "/sessions/agent")
    tab.press("Take the keyboard")
    tab.ready(tab.control("Enter"))
    enter_on_change = """(terminal) => new MutationObserver((_, observer) => {
        if (!/touch replacement.*esc to cancel/.test(terminal.textContent)) return;
        observer.disconnect();
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
        window.said = document.querySelector(".held")?.textContent ?? "nothing";
    }).observe(terminal, {childList: true, subtree: true})"""
    tab.page.locator(".terminal").evaluate(enter_on_change)
    os.kill(agent.pid, signal.SIGUSR2)
    assert IGNORED in eventually(lambda: tab.page.evaluate("window.said"), 30)
    tab.ready(tab.control("Enter"))
    assert not agent.received()
    tab.page.keyboard.press("Enter")
    eventually(lambda: agent.events("approve"))
