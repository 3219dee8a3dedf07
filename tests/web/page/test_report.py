"""The report's view: its figures, its timeline and its table, and where each mark leads."""

import re

import pytest
from playwright.sync_api import expect
from support.grants import git, project
from support.night import OUTAGE, Night
from support.world import SHELLS, eventually

TASKS = [f"task {number:02}" for number in range(1, 41)]


def with_a_night(world, name="api", *options):
    agent = world.new_agent(name, "--hook", world.hook(), options=options)
    world.ok("type", "--wait", name, "MOCK:SAY=Morning")
    Night(world.home, name, 8, TASKS)
    return agent


@pytest.mark.each_browser
def test_a_night_has_its_figures_and_each_mark_leads_to_its_place(world, visit):
    shop = project(world)
    with_a_night(world, "api", "--cwd", str(shop))
    git(world, shop, "commit", "--allow-empty", "-m", "Add <b>coupons")
    (part,) = world.ok("report")["sessions"]
    tab = visit()
    tab.press("Report", "link")
    page, marks = tab.page, tab.page.locator(".track")
    for kind, count in {"work": 41, "failure": 5, "waiting": 13, "approval": 13, "gap": 0}.items():
        expect(marks.locator(f".{kind}")).to_have_count(count)
    figures = [str(len(part["git"]["commits"])), re.compile(r"M\+$"), f"${part['cost_usd']:.2f}+"]
    expect(page.locator(".figures dd")).to_have_text(figures)
    expect(page.locator(".totals dd").first).to_have_text("41")
    assert tab.fits() and not tab.accessibility_faults()

    for kind, words in {"failure": OUTAGE, "work": "task 01", "approval": "Bash: "}.items():
        mark = marks.locator(f".{kind}").first
        mark.scroll_into_view_if_needed()
        # The first turn is thin on a phone, so the press is at its very start.
        mark.click(position={"x": 1, "y": 3} if kind == "work" else None)
        expect(page.locator(".chosen")).to_contain_text(words)
        expect(page.locator(".chosen")).to_be_in_viewport()
        page.go_back()

    tab.press_on(page.locator("summary"))
    expect(page.locator("tbody tr")).to_have_count(41 + 5 + 13 + 13)
    tab.shows("Add <b>coupons", "details")
    assert tab.fits() and not tab.accessibility_faults()
    link = page.locator("tr", has_text="task 20").get_by_role("link")
    tab.press_on(link)
    tab.shows("task 20", ".chosen")
    tab.lacks("Morning", ".messages")
    tab.press("Show later messages")
    tab.shows("Morning", ".messages")
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    page.get_by_label("Period").select_option("Last hour")
    eventually(lambda: 0 < marks.locator(".work").count() < 10)


def test_a_gone_session_has_its_gap_and_a_mark_finds_an_earlier_conversation(world, open_page):
    with_a_night(world)
    world.ok("send", "api", "/clear", "Enter")
    world.ok("type", "--wait", "api", "MOCK:SAY=Afterwards")
    world.ok("prune-sessions", "api")
    tab = open_page(world, "/report")
    expect(tab.page.locator(".track .gap")).to_have_attribute("title", re.compile("on purpose"))
    tab.page.locator(".track .failure").last.click()
    tab.shows(OUTAGE, ".chosen")
    tab.shows("Afterwards", ".messages")


def test_what_could_not_be_seen_is_a_gap_and_never_zero(world, open_page):
    with_a_night(world)
    world.ok("report")
    for transcript in world.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    tab = open_page(world, "/report")
    expect(tab.page.locator(".figures dd").last).to_have_text("unknown")
    expect(tab.page.locator(".totals dd").first).to_have_text("unknown")
    expect(tab.page.locator(".track .gap")).to_have_attribute("title", re.compile("deleted"))


def test_a_failed_command_leads_to_the_journal_also_by_a_tap_beside_it(world, open_page):
    world.ok("new", "--name", "build", "--", *SHELLS["bash"])
    world.surrogate("run", "build", "echo broken; false")
    tab = open_page(world, "/report", "phone")
    x, y = tab.ready(tab.page.locator(".track .failure"))
    tab.tap_at((x - 10, y))
    tab.shows("broken", ".lines")
