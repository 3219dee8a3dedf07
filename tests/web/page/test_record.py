"""The record's filters: who really acted, and a session under each of its names."""

from playwright.sync_api import expect
from support.world import SHELLS


def test_it_tells_a_person_from_a_script_and_follows_a_rename(world, visit):
    for name in ("w1", "w10"):
        world.ok("new", "--name", name, "--", *SHELLS["bash"])
    world.ok("type", "w1", "# by a script")
    world.ok("type", "w10", "# to another")
    world.person("surrogate", "type", "w1", "# at a terminal").process.wait(30)
    world.ok("rename", "w1", "first")
    world.ok("restart", "--force", "first")
    world.ok("rename", "first", "second")
    tab = visit("/sessions/second")
    tab.write("Line for second", "# at the page")
    tab.press("Send")
    tab.shows("at the page", ".terminal")
    tab.press("Pause all")
    tab.press("Record", "link")
    tab.shows("pause · person at the page → all sessions", ".timeline")
    page, said = tab.page, tab.page.locator(".timeline .said")

    def offered(side):
        return page.locator(f"#{side}-names option").evaluate_all("all => all.map((o) => o.value)")

    expect(page.locator("#to-names option").first).to_be_attached()
    assert {"person at the page", "person at a terminal", "a script"} <= {*offered("from")}
    assert {"w1", "w10", "first", "second", "all sessions"} <= {*offered("to")}
    tab.control("Action", "combobox").select_option("type")
    of_w1 = ["# at the page", "# at a terminal", "# by a script"]
    for sender, target, texts in (
        ("person at the page", "", of_w1[:1]),
        ("", "second", of_w1),
        ("a script", "", ["# to another", "# by a script"]),
        ("", "w1", of_w1),
        ("PERSON", "", of_w1[:2]),
        ("", "irs", of_w1),
        ("", "10", ["# to another"]),
    ):
        tab.write("From", sender)
        tab.write("To", target)
        expect(said).to_have_text(texts)
    assert tab.fits() and not tab.accessibility_faults()
