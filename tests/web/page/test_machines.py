"""Sessions on another machine, in the browser."""

from playwright.sync_api import expect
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
