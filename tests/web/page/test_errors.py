"""An error speaks the page's language, and goes when its cause does. So does a notice."""

import os
import re
import signal

from playwright.sync_api import expect
from support.receiver import configure
from support.served import Served
from support.world import SHELLS, eventually

NOT_FOR_THE_PAGE = re.compile(r"`|--[a-z]|id=|\b[0-9a-f]{8}\b|\bkey\b")
MESSAGES = {
    "w1 shows another dialog now, not 0a1b2c3d": "w1 shows another dialog now.",
    "w1 has not ended; --force ends it first": "w1 has not ended.",
    "it has no conversation; --fresh begins a new one": (
        "It has no conversation; tick “Start afresh” for a new one."
    ),
    "the key 'web-1' was used for another text (id=0a1b2c3d4e5f)": (
        "It was sent before, with another text."
    ),
    "it ended first; send it again, with another key if it had one": "It ended first.",
    "on far: w1 is still paused; `ssh far surrogate resume w1` lifts that": (
        "On far: w1 is still paused."
    ),
    "w1 lacks the hook; run `surrogate setup pi`": "w1 lacks the hook; run `surrogate setup pi`.",
    "DCG denies this (git): it rewrites history; use --force-with-lease": (
        "DCG denies this (git): it rewrites history; use --force-with-lease."
    ),
    "no; `surrogate serve --origin URL` does": "no; `surrogate serve --origin URL` does.",
}
NOTIFICATIONS = """async () => {
    const worker = await navigator.serviceWorker.getRegistration("/static/");
    return (await worker.getNotifications()).map((each) => each.title);
}"""


def test_a_message_loses_what_only_a_script_can_use(world, open_page):
    reword = "async (all) => all.map((await import('/static/wording.js')).sentence)"
    assert open_page(world).page.evaluate(reword, [*MESSAGES]) == [*MESSAGES.values()]


def test_a_refusal_goes_with_its_cause_and_covers_no_banner(world, visit):
    agent = world.agent()
    agent.open_dialog()
    world.ok("pause", "agent")
    world.ok("pause")
    tab = visit("/sessions/agent")
    page, problems = tab.page, tab.page.locator(".toast.problem")
    tab.write("Message to agent", "hello")
    tab.press("Send")
    tab.shows("is asking for a permission", ".composer")
    tab.press("Resume")
    expect(problems).to_have_text([re.compile(r"^All input is still paused\.Dismiss$")])
    banner = page.locator("#banners").bounding_box()
    assert problems.bounding_box()["y"] >= banner["y"] + banner["height"]
    world.person("surrogate", "resume").sees("resumed")
    expect(problems).to_have_count(0)
    tab.shows("is asking for a permission", ".composer")  # Its own cause is still there.

    held = []
    page.route("**/api/act", lambda route: held.append(route), times=1)
    tab.press("Yes")
    eventually(lambda: page.evaluate("1") and held)
    os.kill(agent.pid, signal.SIGUSR2)
    tab.shows("touch replacement", ".asked")
    held[0].continue_()
    tab.shows("shows another dialog now", "#toasts")
    assert not NOT_FOR_THE_PAGE.search(problems.inner_text())
    agent.decline()
    expect(problems).to_have_count(0)
    expect(page.locator(".composer .refusal")).to_have_text("")

    tab.context.set_offline(True)
    tab.shows("Disconnected", "#banners")
    tab.press("Pause")
    tab.shows("not connected", "#toasts")
    tab.context.set_offline(False)
    expect(problems).to_have_count(0)
    expect(tab.control("Message to agent", "textbox")).to_have_value("hello")
    assert not agent.submitted() and not agent.events("approve")


def test_a_message_that_was_not_delivered_is_shown_with_its_cause(world, visit):
    world.agent()
    world.ok("pause", "agent")
    world.ok("type", "--queue", "--expires", "100ms", "agent", "Use the final names")
    tab = visit()
    tab.shows("Use the final names", ".undelivered")
    tab.shows("input to agent is paused.", ".undelivered")
    assert not NOT_FOR_THE_PAGE.search(tab.page.locator(".undelivered").inner_text())


def notified(world, make_tab, size, served):
    tab = make_tab(served, size, permissions=["notifications"]).sign_in()
    tab.press("Settings")
    tab.page.get_by_label("Notify me").check()
    eventually(lambda: tab.page.evaluate("localStorage['surrogate.notices']"))
    return tab


def test_the_delay_of_a_notice_is_mentioned(world, visit):
    tab = visit()
    tab.press("Settings")
    tab.shows("within 30 s", "dialog")


def test_a_notice_goes_with_its_need_and_is_not_repeated_by_a_new_server(world, make_tab, size):
    configure(world, after=0)
    agent = world.agent()
    world.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    tab = notified(world, make_tab, size, Served(world))

    def titles():
        return tab.page.evaluate(NOTIFICATIONS)

    agent.open_dialog()
    assert eventually(titles, 30)[0].endswith("dialog")
    agent.decline()
    eventually(lambda: not titles(), 30)

    agent.open_dialog()
    world.press("shell", "read -s -p Password:\r")
    eventually(lambda: re.search("secret|2 events", str(titles())), 30)
    tab.served.stop()
    served = Served(world, port=tab.served.port)
    served.sign_in(tab.page.evaluate("localStorage['surrogate.key']"))
    world.start("asker", "sh", "-c", "printf 'Go on? [y/N] '; read it")
    notices = eventually(lambda: served.get("live")["fleet"]["notices"], 30)
    assert [each["title"].split()[0] for each in notices] == ["asker"]
