"""Small screens, large text and the home screen. Each view also passes axe-core in both themes."""

import pytest
from playwright.sync_api import expect
from support import questioning_agent
from support.night import Night
from support.served import Served, asks_for_secret

LONG_NAME = "a-worker-with-a-very-long-name-indeed"
VIEWS = {
    "/": ".need.secret",
    "/report": ".track .work >> nth=0",
    "/grants": ".empty strong:text('No grant')",
    "/record": ".timeline li >> nth=0",
    f"/sessions/{LONG_NAME}": ".terminal",
    "/sessions/night/conversation": ".message >> nth=0",
    "/sessions/night/journal": ".lines .empty:text('no journal'), .numbered >> nth=0",
}
# The placeholders that are wider than their fields, and the badges that take over two lines.
SQUEEZED = """() => {
    const pen = document.createElement("canvas").getContext("2d");
    const fields = [...document.querySelectorAll("input[placeholder]")].filter((each) => {
        const style = getComputedStyle(each);
        pen.font = style.font;
        const room = each.clientWidth - 2 * parseFloat(style.paddingLeft);
        return each.checkVisibility() && pen.measureText(each.placeholder).width > room;
    });
    const lines = (each) => each.offsetHeight / parseFloat(getComputedStyle(each).lineHeight);
    const badges = [...document.querySelectorAll(".badge")].filter((each) => lines(each) > 2.5);
    const outside = [...document.querySelectorAll("#top :is(a, button):not(.skip)")]
        .filter((each) => each.getBoundingClientRect().right > document.body.clientWidth);
    return [...fields, ...badges, ...outside].map((each) => each.outerHTML);
}"""


def a_busy_fleet(world):
    world.new_agent("night")
    world.ok("type", "--wait", "night", "hello")
    Night(world.home, "night", 8, [f"task {number}" for number in range(7)])
    questioning_agent.install(world)
    world.hooked_agent(LONG_NAME)
    world.ok("type", LONG_NAME, questioning_agent.asking(questioning_agent.CHECKS))
    asks_for_secret(world)
    world.ok("pause")


def each_view(tab):
    for path, selector in VIEWS.items():
        tab.go(path)
        expect(tab.page.locator(selector)).to_be_visible()
        yield path


@pytest.mark.parametrize(("width", "text"), [(320, 16), (375, 16), (375, 32), (320, 32)])
def test_each_view_fits(world, make_tab, width, text):
    a_busy_fleet(world)
    tab = make_tab(Served(world), "phone", viewport={"width": width, "height": 640})
    devtools = tab.context.new_cdp_session(tab.page)
    devtools.send("Page.setFontSizes", {"fontSizes": {"standard": text}})
    for path in each_view(tab.sign_in()):
        expect(tab.page.locator("html")).to_have_css("font-size", f"{text * 15 // 16}px")
        assert (tab.fits(), tab.page.evaluate(SQUEEZED)) == (True, []), path
    tab.go("/")
    tab.control("Lint Runs ruff", "checkbox").check()
    tab.press("Send answer")
    tab.shows("Answered")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing(world, make_tab, size, theme):
    a_busy_fleet(world)
    tab = make_tab(Served(world), size, color_scheme=theme)
    tab.go("/")
    tab.shows("surrogate serve --link")
    assert not tab.accessibility_faults()
    for path in each_view(tab.sign_in()):
        assert not tab.accessibility_faults(), path
    for button in ("New session", "Settings"):
        tab.go("/")
        tab.press(button)
        assert not tab.accessibility_faults(), button


def test_a_flag_and_a_family_are_each_drawn_whole(world, visit):
    flag, family = "🇩🇪", "👨\u200d👩\u200d👧"
    world.start("art", "sh", "-c", f"echo 'a{flag}b{family}c'; sleep 600")
    tab = visit("/sessions/art")
    expect(tab.page.locator(".line >> nth=0 >> span")).to_have_text(["a", flag, "b", family, "c"])


def test_it_can_be_put_on_the_home_screen(world, visit):
    tab = visit()
    found = tab.context.new_cdp_session(tab.page).send("Page.getAppManifest")
    manifest = found["manifest"]
    assert (found["errors"], manifest["display"]) == ([], "kStandalone")
    assert manifest["scope"] == manifest["startUrl"] == f"{tab.served.address}/"
    icon = tab.page.locator("link[rel=apple-touch-icon]").get_attribute("href")
    assert icon in found["data"] and tab.served.request("GET", icon).content.startswith(b"\x89PNG")
