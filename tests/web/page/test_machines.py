"""Sessions on another machine, in the browser."""

from playwright.sync_api import expect
from support.grants import project
from support.served import hexed
from support.world import eventually


def test_a_far_session_is_started_shown_and_answered(world, far, visit):
    script, agent = far.launcher("worker")
    tab = visit()
    tab.press("New session")
    tab.page.get_by_label("Machine").first.select_option("build")
    tab.page.get_by_label("Command").fill(script)
    tab.page.get_by_label("Name").fill("worker")
    tab.confirm("Start")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("worker@build")
    tab.shows("lacks surrogate's hook", "#toasts")
    tab.press("Dismiss")
    tab.shows("──", ".pane")
    agent.open_dialog()
    tab.shows("Do you want to proceed?", ".pane")
    tab.press("Yes")
    eventually(agent.harm)
    assert tab.fits()
    tab.press("Pause")
    tab.shows("Paused", ".badges")
    tab.press("Pause all")
    eventually(lambda: (far.state / "paused").exists() and (world.state / "paused").exists())
    tab.shows("input on build is paused")
    tab.press("Resume all")
    tab.lacks("input on build is paused")
    assert not (far.state / "paused").exists() and far.refused("type", "worker", "hi") == "paused"


def test_a_far_session_has_its_report_conversation_grant_and_home(world, far, open_page):
    shop = project(far)
    script, agent = far.launcher("worker")
    (far.home / "claude").symlink_to(script)
    tab = open_page(world)
    tab.press("New session")
    tab.page.get_by_label("Machine").first.select_option("build")
    tab.page.get_by_label("Command").fill(f"~/claude --hook {far.hook()}")
    tab.page.get_by_label("Name").fill("worker")
    tab.page.get_by_label("Folder").fill(str(shop))
    tab.confirm("Start")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("worker@build")
    far.ok("type", "worker", f"the task {hexed('ASK', 'pytest -q')}")
    tab.go("/")
    tab.press("Allow this for 8 h…")
    tab.shows(f"worker@build (claude), in {shop}", "dialog")
    tab.confirm("Give the grant")
    eventually(lambda: agent.events("approve", "granted"), 30)
    tab.go("/report")
    tab.page.locator(".track .work").dispatch_event("click")
    tab.shows("the task", ".chosen")
    tab.go("/grants")
    tab.press("Revoke")
    tab.shows("No grant is in force")
    assert not far.ok("grant")["grants"]
