"""The door as a browser meets it, and hostile text in every field that the page shows."""

import json

from playwright.sync_api import expect
from support.served import Served, from_page, hexed
from support.world import SHELLS, eventually

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_no_key_a_used_link_and_signing_out(world, make_tab, size):
    world.shell("private")
    served = Served(world)
    first, second = make_tab(served, size), make_tab(served, size)
    second.go("/sessions/x")
    second.shows("surrogate serve --link")
    first.sign_in().shows("private")
    assert first.page.url == f"{served.address}/" and not first.context.cookies()
    second.page.goto(served.link)
    second.shows("This link has been used")
    second.lacks("private")
    assert second.fits()
    second.write("Open the link, or paste it here", f"{served.address}/#{served.another_token()}")
    second.press("Sign in")
    second.shows("private")
    second.press("Settings")
    second.press("Sign out")
    second.confirm("Sign out")
    second.shows("surrogate serve --link")
    first.page.reload()
    first.shows("private")
    world.person("surrogate", "serve", "--revoke")
    first.shows("surrogate serve --link")
    first.lacks("private")


def test_the_file_that_open_gives_the_browser_signs_it_in(world, make_tab):
    tab = make_tab(Served(world, "--open", before=("env", "BROWSER=true")))
    (file,) = eventually(lambda: [*world.home.glob("surrogate-sign-in-*")])
    (page := tab.context.new_page()).goto(file.as_uri())
    expect(page.locator("body")).to_contain_text("No sessions yet")


def test_another_origin_can_neither_act_nor_frame_the_page(world, make_tab):
    """The second server's port stands for a dev server that an agent has started."""
    served, other = Served(world).sign_in(), Served(world)
    tab = make_tab(served)
    elsewhere = tab.context.new_page()
    elsewhere.route(
        f"{other.address}/", lambda route: route.fulfill(body="<p>", content_type="text/html")
    )
    elsewhere.goto(other.address)
    attempt = """async ([address, key, body]) => {
        const headers = {authorization: `Bearer ${key}`};
        const tries = [{headers}, {mode: "no-cors"}].map((more) =>
            fetch(`${address}/api/act`, {method: "POST", body, ...more})
                .then((response) => response.ok, () => false));
        const frame = Object.assign(document.createElement("iframe"), {src: address});
        await new Promise((loaded) => { frame.onload = loaded; document.body.append(frame); });
        return Promise.all(tries);
    }"""
    pause = json.dumps({"verb": "pause", "id": "0" * 32, "run": served.run})
    assert elsewhere.evaluate(attempt, [served.address, served.key, pause]) == [False, False]
    assert not elsewhere.frames[1].locator("#main").count() and not from_page(world)
    assert elsewhere.goto(f"http://rebound.test:{served.port}/").status == 403


def test_read_only_shows_everything_and_offers_nothing(world, visit):
    agent = world.agent()
    agent.open_dialog()
    world.ok("type", "--queue", "agent", "waiting words")
    tab = visit("/", "--read-only")
    tab.shows("Yes, and switch to auto mode")
    tab.shows("Read-only")
    assert tab.fits() and not tab.page.locator(".card button").count()
    tab.press("agent", "link")
    tab.shows("touch signalled", ".terminal")
    tab.shows("waiting words")
    offered = tab.page.get_by_role("button").or_(tab.page.get_by_role("textbox")).all_inner_texts()
    assert {*offered} <= {"Skip to the content", "⋯", "Fit"}
    assert not agent.received()


def test_hostile_text_stays_text(world, visit):
    folder = world.home / HOSTILE.replace("/", "")
    (folder / ".git").mkdir(parents=True)
    name, tag = "<img src=x onerror=alert(3)>", f"{HOSTILE}={HOSTILE}"
    world.start(name, "sh", "-c", f"printf '{HOSTILE} Go? [y/n] '; read it", cwd=folder)
    world.ok("new", "--name", "shell", "--cwd", str(folder), "--tag", tag, "--", *SHELLS["bash"])
    world.ok("run", "shell", f"echo '{HOSTILE}'")
    world.surrogate("handoff", "shell", "--reason", HOSTILE, "-t", "0")
    world.agent(cwd=folder)
    links = "[a](javascript:alert(4)) ![b](http://127.0.0.1:1/x) [c](/record) <javascript:alert(5)>"
    world.ok("type", "--wait", "agent", f"{HOSTILE} " + hexed("SAY", f"{HOSTILE}\n\n{links}"))
    world.ok("type", "agent", hexed("ASK", f"{HOSTILE} safe\u202egnp.sh"))
    eventually(lambda: world.status("agent") == "awaiting-approval")
    world.ok("type", "--queue", "agent", HOSTILE)
    tab = visit()

    def is_text(*selectors):
        for selector in selectors:
            expect(tab.page.locator(selector, has_text="<img src=x").first).to_be_visible()
        assert not tab.page.locator("main :is(img, script, iframe)").count() and tab.fits()

    is_text(".question", ".handoff", ".dialog", ".who")
    tab.shows("safe\\u202egnp.sh")
    tab.write("Search sessions", HOSTILE)
    is_text(".who")
    views = {
        "/sessions/agent": (".facts", ".terminal", ".queue", ".asked"),
        "/sessions/agent/conversation": (".user", ".assistant"),
        "/sessions/shell/journal?search=<img src=x": (".facts", "mark"),
        "/record": (".timeline .said",),
    }
    for path, selectors in views.items():
        tab.go(path)
        is_text(*selectors)
        addresses = tab.page.locator(".markdown a").evaluate_all("all => all.map((a) => a.href)")
        assert addresses == ["http://127.0.0.1:1/x"] * ("conversation" in path)


def test_a_second_key_of_one_browser_ends_its_first(world, visit):
    tab = visit()
    first = tab.page.evaluate("localStorage['surrogate.key']")
    tab.page.goto(f"{tab.served.address}/#{tab.served.another_token()}")
    eventually(lambda: tab.served.request("GET", "/api/grants", first).status_code == 401)
    world.shell("still-in")
    tab.shows("still-in")


def test_it_works_with_site_storage_blocked(world, make_tab, size):
    agent, tab = world.agent(), make_tab(Served(world), size)
    tab.page.add_init_script("""for (const name of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, name, {get() { throw new DOMException("blocked"); }});
    """)
    tab.sign_in("/sessions/agent").shows("blocks site storage", "#banners")
    tab.write("Message to agent", "hello")
    tab.press("Send")
    assert eventually(agent.messages) == ["hello"]
    tab.page.reload()
    tab.shows("surrogate serve --link")
