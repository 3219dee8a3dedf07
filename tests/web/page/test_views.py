"""What the fleet, a session and the record show."""

import re

import psutil
import pytest
from playwright.sync_api import expect
from support.receiver import configure
from support.served import Served, hexed
from support.world import SHELLS, eventually


def project(world, name):
    (world.home / name / ".git").mkdir(parents=True)
    return world.home / name


@pytest.mark.each_browser
def test_the_fleet_follows_its_sessions_and_can_be_narrowed(world, visit):
    tab = visit()
    page, names = tab.page, tab.page.locator("h3:visible")
    tab.shows("No sessions yet")
    shop = project(world, "shop")
    api = world.agent("api", cwd=shop)
    world.agent("docs", cwd=shop)
    world.shell("build", cwd=project(world, "billing"))
    world.ok("type", "--wait", "docs", "MOCK:SAY=Finished")
    tab.shows("Finished", "section[aria-label=shop]")
    expect(page.locator("h2")).to_have_text(["billing", "shop"])
    expect(page).to_have_title("Fleet · Surrogate")

    api.open_dialog()
    queued = world.ok("type", "--queue", "api", "next")
    expect(page.locator("h2")).to_have_text(["Needs you", "billing", "shop"])
    for words in ("touch signalled", "claude · shop", "1 queued"):
        tab.shows(words, ".waiting")
    expect(page).to_have_title("(1) Fleet · Surrogate")
    tab.shows("api: Needs an answer", "#spoken")
    assert tab.fits()

    tab.press("Idle 2")
    expect(names).to_have_text(["build", "docs"])
    tab.write("Search sessions", "SHOP finish")
    expect(names).to_have_text(["docs"])
    tab.press("docs", "link")
    expect(page.locator("h1")).to_be_focused()
    page.go_back()
    expect(names).to_have_text(["docs"])
    tab.write("Search sessions", "nothing like it")
    tab.press("Show all")
    world.ok("queue", "--cancel", queued["id"])  # Undelivered, it would need a person.
    world.end("api")
    expect(names).to_have_text(["build", "docs"])
    expect(page).to_have_title("Fleet · Surrogate")


def test_the_screen_has_its_colours_cursor_and_widths_and_keeps_its_size(world, visit):
    drawn = (
        r"\033[31mred\033[0m \033[1;38;2;1;2;3mtrue\033[0m\n漢字é🍵|\n1234567|\n\033[7mon\033[0m 漢"
    )
    world.start("art", "sh", "-c", f"printf '{drawn}'; read line; echo changed; cat")
    tab = visit("/sessions/art")
    page = tab.page

    def run(text):
        return page.locator(".line span").get_by_text(text, exact=True)

    expect(run("red")).to_have_css("color", "rgb(239, 107, 115)")
    expect(run("true")).to_have_css("color", "rgb(1, 2, 3)")
    expect(run("true")).to_have_css("font-weight", "700")
    expect(run("on")).to_have_css("background-color", "rgb(220, 223, 228)")
    ruler, bar = run("1234567|").bounding_box(), run("|").bounding_box()
    cursor, cell = page.locator(".cursor").bounding_box(), ruler["width"] / 8
    assert abs(bar["x"] - ruler["x"] - 7 * cell) < 1
    assert abs(cursor["x"] - ruler["x"] - 5 * cell) < 1
    assert abs(cursor["y"] - ruler["y"] - ruler["height"]) < 1
    world.press("art", "\r")
    tab.shows("changed", ".terminal")
    assert tab.fits()
    # tmux 3.2 ignores the size that was asked for a session's first window.
    size = "80 23" if world.tmux("-V").startswith("tmux 3.2") else "100 30"
    facts = "#{pane_width} #{pane_height} #{session_attached}"
    assert world.tmux("display", "-p", "-t", "art", facts) == f"{size} 0\n"


@pytest.mark.each_browser
def test_the_conversation_is_markdown_and_each_view_has_its_address(world, visit):
    world.agent()
    reply = "# Plan\n\n**Bold** `code` [site](https://example.com/a)\n\n|a|b|\n|-|-|\n|1|2|\n\n```\nx\n```"
    world.ok("type", "--wait", "agent", f"Please plan {hexed('SAY', reply)}")
    tab = visit("/sessions/agent")
    page = tab.page
    tab.press("Conversation", "link")
    for selector, text in {"h3": "Plan", "strong": "Bold", "code": "code", "pre": "x"}.items():
        tab.shows(text, f".assistant .markdown {selector}")
    expect(page.locator(".markdown td")).to_have_text(["1", "2"])
    expect(tab.control("site", "link")).to_have_attribute("href", "https://example.com/a")
    tab.shows("Labelled from outside", ".user h2")
    world.ok("type", "agent", "MOCK:SAY=Later")
    expect(page.locator(".assistant").last).to_contain_text("Later")
    assert tab.fits()
    page.reload()
    tab.shows("Later", ".messages")
    tab.press("Journal", "link")
    expect(page).to_have_url(re.compile("/sessions/agent/journal$"))
    page.go_back()
    page.go_back()
    expect(page.locator(".terminal")).to_be_visible()
    tab.go("/sessions/nobody")
    tab.shows("No session has this name now")


def test_code_in_a_conversation_loses_no_character(world, open_page):
    code = r"src/__init__.py 2*3*4 rm *.py lib/* a/**/b/**/c \d\.\d &amp; __all__"
    world.agent()
    sent = f"**Read** [a](b) {code} {hexed('SAY', f'**Done:** *all* {code}')}"
    world.ok("type", "--wait", "agent", sent)
    page = open_page(world, "/sessions/agent/conversation").page
    expect(page.locator(".user .markdown")).to_have_text(sent)
    expect(page.locator(".assistant .markdown")).to_have_text(f"Done: all {code}")


@pytest.mark.parametrize("width", [96, 1500])
def test_every_line_of_a_journal_is_shown_under_its_own_number(host, open_page, width):
    program = (
        f"for (1..2000) {{ printf qq(%s\\n), substr(qq(line $_ ) . q(x) x {width}, 0, {width}) }}"
    )
    host.ok("new", "--wait", "--name", "build", "--", "perl", "-e", program)
    tab = open_page(host, "/sessions/build/journal?search=line+300+")
    tab.page.locator(".number a").click()
    expect(tab.page.locator(".chosen span")).to_have_text(["300", "line 300 ".ljust(width, "x")])
    tab.press("Latest", "link")
    shown, first = {}, 2001
    while first > 1:
        tab.shows(f"line {first - 1} ", ".lines")
        rows = tab.page.locator(".lines span").all_text_contents()
        shown |= dict(zip(map(int, rows[::2]), rows[1::2], strict=True))
        if (first := min(shown)) > 1:
            tab.press("Earlier", "link")
    assert all(shown[n] == f"line {n} ".ljust(width, "x") for n in range(1, 2001))
    tab.lacks("Earlier")


def test_the_journal_is_paged_searched_and_started(world, visit):
    world.ok("new", "--name", "build", "--", *SHELLS["bash"])
    world.ok("run", "build", "seq -f 'Step %g (a+b)' 1000")
    world.shell("plain")
    tab = visit("/sessions/build/journal")
    tab.shows("Step 1000", ".lines")
    tab.lacks("Step 500 ", ".lines")
    tab.press("Earlier", "link")
    tab.shows("Step 500 ", ".lines")
    tab.write("Search its journal", "step 77 (a+")
    tab.press("Search")
    expect(tab.page.locator("mark")).to_have_text(["Step 77 (a+"])
    tab.page.locator(".number a").click()
    tab.shows("Step 77 ", ".chosen")
    tab.page.go_back()
    tab.shows("Matches: 1")
    assert tab.fits()
    world.ok("prune-sessions", "build")
    tab.go("/sessions/build/journal")
    tab.shows("Step 1000", ".lines")

    tab.go("/sessions/plain/journal")
    tab.press("Keep its output from now on")
    tab.lacks("only the scrollback")
    assert world.ok("log", "plain")["source"] == "journal"


@pytest.mark.each_browser
def test_the_record_is_filtered_says_who_spoke_and_is_verified(world, visit):
    lead = world.agent("lead")
    world.agent("worker")
    for words in ("first task", "second task"):
        lead.call("type", "worker", words)
    world.refused("send", "worker", "C-c")
    tab = visit()
    tab.press("Record", "link")
    rows = tab.page.locator(".timeline li")
    tab.shows("The log verifies")
    assert tab.fits()
    tab.press("lead → worker 2")
    expect(rows).to_have_text([re.compile("second task"), re.compile("first task")])
    tab.write("From", "")
    tab.page.get_by_label("Outcome").select_option("Refused")
    expect(rows).to_have_text([re.compile("refused: reserved-key")])
    world.refused("send", "worker", "C-d")
    expect(rows).to_have_count(2)
    tab.page.reload()
    expect(rows).to_have_count(2)
    tab.control("Action", "combobox").select_option("run")
    tab.shows("No action matches")

    world.log.write_text(world.log.read_text().replace("first task", "other task"))
    tab.press("Check again")
    tab.shows("The log does not verify")


def test_it_says_when_it_is_cut_off_and_comes_back_by_itself(world, visit):
    agent, tab = world.agent(), visit("/sessions/agent")
    tab.write("Message to agent", "kept")
    tab.served.terminal.leave()
    tab.shows("Disconnected. What you see may be out of date", "#banners")
    tab.press("Send")
    tab.shows("not connected. Nothing was sent")
    agent.open_dialog()
    Served(world, port=tab.served.port)
    tab.lacks("Disconnected")
    tab.shows("touch signalled", ".terminal")
    tab.context.set_offline(True)
    tab.shows("Disconnected", "#banners")
    tab.context.set_offline(False)
    tab.press("No")
    eventually(agent.harm)
    expect(tab.control("Message to agent", "textbox")).to_have_value("kept")
    assert not agent.submitted()


def test_it_says_when_a_host_hangs(world, make_tab):
    world.shell()
    tab = make_tab(Served(world)).sign_in()
    host = psutil.Process(int(world.tmux("display", "-p", "#{pid}")))
    host.suspend()
    tab.shows("cannot read the sessions just now", "#banners")
    host.resume()
    tab.shows("Live", ".link")


def test_the_browser_notifies_and_both_themes_apply(world, make_tab):
    configure(world, after=0)
    agent = world.agent()
    tab = make_tab(Served(world), permissions=["notifications"], color_scheme="dark").sign_in()
    body = tab.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(18, 20, 23)")
    tab.press("Settings")
    tab.page.get_by_label("Theme").select_option("Light")
    expect(body).to_have_css("background-color", "rgb(246, 246, 244)")
    tab.page.get_by_label("Notify me").check()
    eventually(lambda: tab.page.evaluate("localStorage['surrogate.notices']"))
    agent.open_dialog()
    shown = """async () => {
        const worker = await navigator.serviceWorker.getRegistration("/static/");
        return (await worker.getNotifications()).map((each) => [each.title, each.data.path]);
    }"""
    alias = world.ok("alias", "agent")["alias"]
    notice = [f"agent ({alias}) needs a person: dialog", f"/sessions/{alias}"]
    assert eventually(lambda: tab.page.evaluate(shown), 30) == [notice]


def test_the_record_has_both_times_of_a_message_that_waited(world, open_page):
    world.agent()
    world.ok("pause", "agent")
    queued = world.ok("type", "--queue", "agent", "later")["id"]
    world.person("surrogate", "resume", "agent").sees("resumed")
    eventually(lambda: world.ok("audit", "show", queued)["outcome"] == "confirmed", 30)
    rows = open_page(world, "/record?to=agent").page.locator(".timeline li")
    expect(rows).to_have_text([*map(re.compile, ("later.*Queued at ", "resume", "pause"))])
    delivered = world.ok("audit", "show", queued)["delivered_at"]
    expect(rows.first.locator("time")).to_have_attribute("datetime", delivered)


def test_the_conversation_of_an_agent_shows_after_it_has_ended_and_after_it_is_lost(
    world, open_page
):
    agent = world.new_agent("w1")
    world.ok("type", "--wait", "w1", "MOCK:SAY=Finished")
    agent.kill()
    world.new_agent("w2")
    world.ok("type", "--wait", "w2", "MOCK:SAY=Half")
    tab = open_page(world, "/sessions/w1/conversation")
    tab.shows("Finished", ".messages")
    world.tmux("kill-server")
    tab.go("/sessions/w2/conversation")
    tab.shows("Half", ".messages")
    for transcript in world.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    tab.shows("the transcript of its last conversation is not at")
