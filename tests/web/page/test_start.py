"""Starting a session from the page, and going back from that."""

from playwright.sync_api import expect
from support.served import from_page
from support.world import eventually

WATCH_FOR_MISSING = """() => new MutationObserver(() => {
    window.wasMissing ||= document.body.textContent.includes("No session has this name");
}).observe(document.body, {childList: true, subtree: true, characterData: true})"""


def begin(tab, command, name="job"):
    tab.press("New session")
    tab.page.get_by_label("Command").fill(command)
    tab.page.get_by_label("Name").first.fill(name)
    tab.confirm("Start")


def test_a_tilde_is_the_home_and_the_new_session_is_never_missing(world, visit):
    (program := world.home / "run").write_text('#!/bin/sh\necho "$@" >~/given; sleep 600')
    program.chmod(0o755)
    tab = visit()
    tab.page.evaluate(WATCH_FOR_MISSING)
    begin(tab, "~/run ~ '~/a' 'b ~' c~")
    expect(tab.page.locator("h1")).to_have_text("job")
    expect(tab.page.locator(".terminal")).to_be_visible()
    assert not tab.page.evaluate("window.wasMissing")
    assert (world.home / "given").read_text() == f"{world.home} ~/a b ~ c~\n"


def test_going_back_cancels_a_start(world, visit):
    script, _ = world.launcher("slow")
    tab = visit()
    begin(tab, f"{script} --start-delay 600")
    eventually(lambda: world.ok("list")["count"])
    tab.confirm("Go back")
    tab.shows("The start is cancelled")
    assert world.ok("list")["count"] == 0 and from_page(world)[-1] == ("prune", "allow")
    expect(tab.page.locator("h1")).to_have_text("Fleet")


def test_a_refusal_that_comes_after_going_back_is_shown(world, visit):
    tab, held = visit(), []
    tab.page.route("**/api/act", lambda route: held.append(route), times=1)
    begin(tab, "no-such-program")
    eventually(lambda: tab.page.evaluate("1") and held)
    tab.confirm("Go back")
    held[0].continue_()
    tab.shows("no-such-program", "#toasts")
    tab.press("Dismiss")
    tab.press("New session")
    expect(tab.page.get_by_label("Command")).to_have_value("no-such-program")


def test_a_start_that_is_given_up_early_ends_no_lost_session_of_its_name(world, open_page):
    world.new_agent("job")
    world.tmux("kill-server")
    tab, held = open_page(world), []
    tab.shows("job", ".lost-team")
    tab.page.route("**/api/act", lambda route: held.append(route), times=1)
    begin(tab, "sleep 600")
    eventually(lambda: tab.page.evaluate("1") and held)
    tab.confirm("Go back")
    held[0].fulfill(json={"alias": "job", "error": {"code": "cancelled", "message": "cancelled"}})
    tab.shows("The start is cancelled.")
    assert world.ok("who", "--lost")["count"] == 1 and not from_page(world)
