"""Every cut in what a person decides on is marked, and the rest is one click away."""

from playwright.sync_api import expect
from support.served import hexed
from support.world import eventually

LEFT_OUT = "Part of its screen is left out. Show all"
CUT_SHORT = "This is cut short. Show all"
EARLIER = "Earlier output is left out. Open its journal"
LONG = "start " + "and so on " * 50 + "the end"


def asks_to_drop(world, count):
    script = f"seq -f 'drop db-%g;' {count}; printf 'Continue? [y/N] '; read it; sleep 600"
    world.start("asker", "sh", "-c", script)


def unfolds(tab, mark, hidden, selector):
    """Check that a click on the mark shows words that were not to be seen before."""
    part = tab.page.locator(selector)
    expect(part.get_by_text(mark)).to_be_visible()
    assert hidden not in part.inner_text()
    tab.press_on(part.get_by_text(mark))
    expect(part).to_contain_text(hidden, use_inner_text=True)
    assert tab.fits()


def test_a_list_that_is_longer_than_its_card(host, open_page, size):
    asks_to_drop(host, 12)
    tab = open_page(host, size=size)
    unfolds(tab, LEFT_OUT, "drop db-1;", ".need")
    assert tab.page.locator(".need").inner_text().count("drop db-") == 12
    expect(tab.control(EARLIER, "link")).to_be_hidden()


def test_a_list_that_is_longer_than_its_screen(host, open_page):
    asks_to_drop(host, 200)
    tab = open_page(host)
    tab.press(EARLIER, "link")
    tab.shows("drop db-1;", ".lines")
    expect(tab.control("Answer for asker", "textbox")).to_be_visible()


def test_a_question_that_is_whole_has_no_mark(host, open_page):
    asks_to_drop(host, 3)
    tab = open_page(host)
    tab.shows("drop db-1;", ".need")
    assert "left out" not in tab.page.locator(".need").inner_text()


def test_rows_below_the_cursor(world, open_page):
    draw = r"printf 'Continue? [y/N] \nThis erases the disk\033[1;17H'"
    world.start("asker", "sh", "-c", f"{draw}; read it")
    unfolds(open_page(world), LEFT_OUT, "This erases the disk", ".need")


def test_a_command_whose_own_rule_hides_its_start_from_the_dialog(world, open_page):
    world.agent()
    world.ok("type", "agent", hexed("ASK", f"rm -r precious\n{'─' * 60}\nls"))
    tab = open_page(world)
    tab.press_on(tab.page.get_by_text(LEFT_OUT))
    expect(tab.page.locator(".screen-text")).to_contain_text("rm -r precious", use_inner_text=True)


def test_a_long_reason_for_a_handoff(world, open_page, size):
    world.shell()
    world.surrogate("handoff", "shell", "--reason", LONG, "-t", "0")
    unfolds(open_page(world, size=size), CUT_SHORT, "the end", ".need")


def test_a_long_message_in_the_queue(world, open_page):
    world.agent().open_dialog()
    world.ok("type", "--queue", "agent", LONG)
    unfolds(open_page(world, "/sessions/agent", "phone"), CUT_SHORT, "the end", ".queue")


def test_a_screen_that_is_larger_than_its_pane(world, open_page):
    asks_to_drop(world, 28)
    tab = open_page(world, "/sessions/asker", "phone")
    tab.shows("Cut off", ".tools")
    tab.press("Fit")
    tab.shows("100 × 30", ".tools")
    shows_all = "t => t.scrollHeight <= t.clientHeight && t.scrollWidth <= t.clientWidth"
    eventually(lambda: tab.page.locator(".terminal").evaluate(shows_all))
