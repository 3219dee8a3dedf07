"""Chromium and Firefox, and a tab that fails its test on a script error or a foreign request."""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager, nullcontext

from playwright.sync_api import expect, sync_playwright
from support.world import ROOT, eventually

SIZES = {
    "wide": {"viewport": {"width": 1360, "height": 860}},
    "phone": {"viewport": {"width": 375, "height": 720}, "has_touch": True, "is_mobile": True},
}
TIMEOUT = 30_000  # This is in milliseconds.
TRIES = 5
_TO_MIDDLE = """async (control) => {
    const {left, top, width, height} = control.getBoundingClientRect();
    if (!control.contains(document.elementFromPoint(left + width / 2, top + height / 2)))
        control.scrollIntoView({block: "center"});
    await new Promise(requestAnimationFrame);
}"""
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


_AXE = ROOT / ".ci/node_modules/axe-core/axe.min.js"
FIREFOX = shutil.which("firefox-esr")


@contextmanager
def driver():
    """While it is open, its event loop holds this thread, and `asyncio.run` cannot be used."""
    expect.set_options(timeout=TIMEOUT)
    with sync_playwright() as playwright:
        yield playwright


@contextmanager
def chromium(playwright=None):
    program = shutil.which("chromium") or shutil.which("google-chrome") or _ON_MACOS
    assert os.path.exists(program), "./test.sh installs Chromium"
    only_loopback = "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    options = [f"--host-resolver-rules={only_loopback}", "--disable-gpu", "--no-proxy-server"]
    with nullcontext(playwright) if playwright else driver() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=options))
        browser.close()


@contextmanager
def firefox(playwright, preferences=()):
    """Debian's Firefox, over WebDriver BiDi. It looks up no name, so it reaches only addresses."""
    with tempfile.TemporaryDirectory() as home:
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=FIREFOX,
            env={"HOME": home, "PATH": os.defpath},
            firefox_user_prefs={"network.dns.disabled": True, **dict(preferences)},
        )
        yield browser
        browser.close()


class Tab:
    def __init__(self, browser, served, size="wide", **options):
        is_firefox = browser.browser_type.name == "firefox"  # It emulates no touch screen.
        self.served, self.is_phone, self.faults = served, size == "phone" and not is_firefox, []
        device = {"viewport": SIZES[size]["viewport"]} if is_firefox else SIZES[size]
        self.context = browser.new_context(**device | options)
        self.context.set_default_timeout(TIMEOUT)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda alert: self.faults.append(alert.message))
        self.page.on("console", self._note_violation)
        self.page.on("request", self._note_request)

    def _note_violation(self, message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith(self.served.address):
            self.faults.append(request.url)

    def sign_in(self, path="/"):
        self.page.goto(f"{self.served.address}{path}#{self.served.token}")
        expect(self.page.locator(".link.live")).to_be_visible()
        return self

    def go(self, path):
        self.page.goto(self.served.address + path)

    def control(self, name, role="button", within=None):
        return (within or self.page).get_by_role(role, name=name, exact=True)

    def press(self, name, role="button", within=None):
        self.press_on(self.control(name, role, within))

    def press_on(self, control):
        """Press as a person would: again, if the page says that the control had just moved."""
        for _ in range(TRIES):
            self.ready(control)
            control.tap() if self.is_phone else control.click()
            if not self.page.locator(".held").count():
                return
        raise AssertionError(f"{control} never stands still")

    def ready(self, control):
        """Bring a control into sight, and wait until it takes a press. This gives its middle."""

        def is_ready():
            control.evaluate(_TO_MIDDLE)
            return control.is_enabled()

        eventually(is_ready, TIMEOUT / 1000)
        box = control.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def tap_at(self, spot, when=None):
        """Tap or click whatever is at this spot, and give the time at which that happened.

        With `when`, the input bears that time, so that a busy machine cannot stretch a gap.
        """
        when = when or time.time()
        time.sleep(max(0, when - time.time()))
        devtools, place = self.context.new_cdp_session(self.page), {"x": spot[0], "y": spot[1]}
        if self.is_phone:
            for kind, points in (("touchStart", [place]), ("touchEnd", [])):
                touch = {"type": kind, "touchPoints": points, "timestamp": when}
                devtools.send("Input.dispatchTouchEvent", touch)
        else:
            for kind in ("mousePressed", "mouseReleased"):
                click = {"type": kind, "button": "left", "clickCount": 1, "timestamp": when}
                devtools.send("Input.dispatchMouseEvent", click | place)
        return when

    def confirm(self, name):
        self.press(name, within=self.page.get_by_role("dialog"))

    def write(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def shows(self, text, selector="body"):
        expect(self.page.locator(selector)).to_contain_text(text)

    def lacks(self, text, selector="body"):
        expect(self.page.locator(selector)).not_to_contain_text(text)

    def fits(self):
        """Whether nothing sticks out at the side."""
        width = self.page.viewport_size["width"]
        return self.page.evaluate("document.documentElement.scrollWidth") <= width

    def accessibility_faults(self):
        """What axe-core finds in the view as it stands: each rule, with its first element."""
        self.page.evaluate(_AXE.read_text())
        found = self.page.evaluate("axe.run()")["violations"]
        return [(each["id"], each["nodes"][0]["html"][:200]) for each in found]

    def close(self):
        self.context.close()
        assert not self.faults
