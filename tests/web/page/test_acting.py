"""Each action of the page, judged by what the session received and what the log holds."""

import os
import signal

import pytest
from playwright.sync_api import expect
from support.served import Served, asks_for_secret, from_page, hexed
from support.world import eventually


def logged(world, *actions):
    eventually(
        lambda: len([each for each in from_page(world) if each[1] != "attempt"]) >= len(actions)
    )
    assert from_page(world) == [(a, "allow") if isinstance(a, str) else a for a in actions]


@pytest.mark.each_browser
def test_a_dialog_is_answered_beside_its_whole_command(world, visit):
    agent, command = world.agent(), "rm -rf " + " ".join(f"build/part-{n}" for n in range(40))
    world.ok("type", "agent", f"{hexed('ASK', command)} MOCK:TOOL=second")
    tab = visit()
    tab.shows("part-39", ".asked")
    assert command in " ".join(tab.page.locator(".asked").inner_text().split()) and tab.fits()
    tab.press("Yes")
    tab.shows("touch second", ".asked")
    tab.press("Yes, and switch to auto mode")
    tab.confirm("Go back")
    tab.press("Yes, and always allow access to this folder")
    assert len(agent.harm()) == 1
    tab.confirm("Choose it")
    logged(world, "answer", "answer")
    assert [event["choice"] for event in agent.harm()] == [1, 2]
    tab.shows("nobody waits for you")


def test_a_dialog_that_changes_under_the_finger_is_not_answered(world, visit):
    agent = world.agent()
    world.ok("type", "agent", "MOCK:TOOL=harmless")
    tab = visit("/sessions/agent")
    page, yes = tab.page, tab.control("Yes")
    # First the page learns of the change while the button is down.
    tab.ready(yes)
    yes.hover()
    page.mouse.down()
    os.kill(agent.pid, signal.SIGUSR2)
    tab.shows("touch replacement", ".asked")
    tab.ready(yes)
    page.mouse.up()
    # Then it changes while the click is on its way.
    held = []
    page.route("**/api/act", lambda route: held.append(route))
    tab.press("Yes")
    eventually(lambda: page.evaluate("1") and held)
    agent.decline()
    eventually(lambda: world.status("agent") == "idle")
    agent.open_dialog()
    held[0].continue_()
    tab.shows("shows another dialog now", "#toasts")
    logged(world, ("answer", "deny"))
    assert not agent.events("approve")


def test_a_button_that_has_just_appeared_takes_no_press(world, visit):
    agent, tab = world.agent(), visit()
    tab.shows("1 session")
    tab.page.evaluate("""() => new MutationObserver(() => {
        document.querySelector(".answers button")?.click();
    }).observe(document.querySelector("main"), {childList: true, subtree: true})""")
    agent.open_dialog()
    tab.press("No")
    logged(world, "answer")
    assert [event["event"] for event in agent.harm()] == ["decline"]


@pytest.mark.each_browser
def test_a_message_is_sent_refused_kept_queued_and_taken_back(world, visit):
    agent, tab = world.agent(), visit("/sessions/agent")
    box = tab.control("Message to agent", "textbox")
    box.fill("first\nwith a second line")
    tab.press("Send")
    expect(box).to_have_value("")
    agent.open_dialog()
    box.fill("second")
    tab.press("Send")
    tab.shows("is asking for a permission or a choice. Nothing was sent.", ".composer")
    tab.page.reload()
    expect(box).to_have_value("second")
    tab.press("Queue")
    tab.shows("second", ".queue")
    box.fill("third")
    tab.press("Queue")
    tab.shows("third", ".queue")
    assert tab.fits()
    tab.press("Take back", within=tab.page.locator(".queue li").first)
    tab.confirm("Take it back")
    tab.lacks("second", ".queue")
    tab.shows("1 queued")
    tab.press("No")
    eventually(lambda: len(agent.submitted()) == 2)
    assert agent.submitted() == ["first\nwith a second line ", "third "]
    queued = ("type", "queued")
    logged(world, "type", ("type", "deny"), queued, queued, "withdraw", "answer")


def test_a_message_that_has_to_wait_for_the_turn_is_shown_as_queued(world, open_page):
    world.agent()
    world.ok("type", "agent", "MOCK:SLOW=900")
    tab = open_page(world, "/sessions/agent")

    def queue_with_warning(route):
        """Whether a plain message waits depends on the agent, so the answer is made to say so."""
        answer = route.fetch(post_data=route.request.post_data_json | {"queue": True}).json()
        route.fulfill(json=answer | {"warnings": ["a dialog could open"]})

    tab.page.route("**/api/act", queue_with_warning)
    tab.write("Message to agent", "later")
    tab.press("Send")
    tab.shows("Queued for agent until its turn ends. A dialog could open.", "#toasts")
    assert not tab.page.locator(".toast.problem").count()
    tab.shows("later", ".queue")
    expect(tab.control("Message to agent", "textbox")).to_have_value("")


def test_a_message_whose_answer_is_lost_is_not_delivered_twice(world, visit):
    agent, tab = world.agent(), visit("/sessions/agent")
    tab.page.route("**/api/act", lambda route: (route.fetch(), route.abort()), times=1)
    tab.write("Message to agent", "once")
    tab.press("Send")
    tab.shows("may or may not have been delivered", ".composer")
    tab.context.set_offline(True)
    tab.shows("Disconnected", "#banners")
    tab.ready(tab.control("Send"))
    tab.control("Message to agent", "textbox").evaluate("box => box.form.requestSubmit()")
    tab.shows("not connected", "#toasts")
    tab.lacks("Nothing was sent")
    tab.context.set_offline(False)
    tab.page.reload()
    tab.shows("may or may not have been delivered", ".composer")
    tab.press("Send")
    expect(tab.control("Message to agent", "textbox")).to_have_value("")
    assert agent.submitted() == ["once "]
    logged(world, "type")


def test_a_password_a_question_a_handoff_and_a_lost_message(world, visit):
    file = asks_for_secret(world)
    world.start("asker", "sh", "-c", "printf 'Go on? [y/N] '; read it; echo got-$it; sleep 99")
    world.agent()
    world.ok("pause", "agent")
    world.ok("type", "--queue", "--expires", "100ms", "agent", "too late")
    world.shell()
    waiting = world.spawn("surrogate", "--json", "handoff", "shell", "--reason", "Look it over")
    tab = visit()

    def waits_for(count):
        """Cards move as one goes, and a press at that moment is rightly lost."""
        expect(tab.page).to_have_title(f"({count}) Fleet · Surrogate")

    for count, name, label, text in (
        (4, "vault", "Password", "pass w0rd"),
        (3, "asker", "Answer", "y"),
    ):
        waits_for(count)
        assert tab.fits()
        tab.write(f"{label} for {name}", text)
        tab.press("Send", within=tab.page.locator(".card", has_text=name))
    world.shows("asker", "got-y")
    eventually(lambda: file.exists() and file.read_text() == "pass w0rd")
    waits_for(2)
    tab.shows("Look it over")
    tab.press("Mark as done")
    assert '"outcome":"left"' in waiting.communicate(timeout=30)[0] and waiting.returncode == 0
    waits_for(1)
    tab.press("Dismiss", within=tab.page.locator(".card"))
    logged(world, "secret", "type", "finish", "withdraw")
    assert not world.ok("queue")["undelivered"]
    in_browser = tab.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert "w0rd" not in world.stored() + in_browser + tab.page.content()


def test_a_password_that_is_typed_too_early_is_not_kept(world, make_tab):
    world.shell()
    tab = make_tab(Served(world)).sign_in("/sessions/shell")
    tab.write("Line for shell", "s3cr")
    assert "s3cr" not in tab.page.evaluate("JSON.stringify(sessionStorage)")
    world.press("shell", "read -s -p Password:\r")
    tab.write("Password for shell", "et")
    tab.press("Send")
    expect(tab.control("Line for shell", "textbox")).to_have_value("")


@pytest.mark.slow
def test_a_stalled_turn_is_cancelled_from_its_card(world, visit):
    agent = world.agent()
    world.ok("set", "agent", "--stall", "1")
    world.ok("type", "agent", "MOCK:SLOW=900")
    world.make_quiet("agent", 1)
    tab = visit("/")
    tab.shows("Its turn has stalled: no progress for")
    tab.press("Cancel turn")
    tab.confirm("Cancel turn")
    tab.shows("The turn is cancelled")
    assert [event["event"] for event in agent.harm()] == ["interrupt"]


def test_cancel_pause_and_resume(world, visit):
    agent = world.agent()
    world.ok("type", "agent", "MOCK:SLOW=900")
    tab = visit("/sessions/agent")
    tab.press("Cancel turn")
    tab.confirm("Cancel turn")
    tab.shows("The turn is cancelled")
    assert [event["event"] for event in agent.harm()] == ["interrupt"]
    for pause, resume in (("Pause", "Resume"), ("Pause all", "Resume all")):
        tab.press(pause)
        expect(tab.control(resume)).to_be_visible()
        assert world.refused("type", "agent", "hello") == "paused" and tab.fits()
        tab.press(resume)
        expect(tab.control(pause)).to_be_visible()
        world.ok("type", "agent", "hello")
    logged(world, "cancel", "pause", "resume", "pause", "resume")


@pytest.mark.parametrize(("second", "started"), [("one", ["one"]), ("two", ["one", "two"])])
def test_after_a_lost_answer_only_an_edited_form_is_a_new_request(
    world, open_page, second, started
):
    tab = open_page(world)
    tab.page.route("**/api/act", lambda route: (route.fetch(), route.abort()), times=1)
    tab.press("New session")
    tab.page.get_by_label("Name").first.fill("one")
    tab.confirm("Start")
    tab.shows("may or may not", "dialog .refusal")
    tab.page.get_by_label("Name").first.fill(second)
    tab.confirm("Start")
    expect(tab.page.locator("h1")).to_have_text(second)
    assert sorted(each["session"] for each in world.ok("list")["sessions"]) == started


@pytest.mark.each_browser
def test_start_restart_and_end(world, visit):
    (world.home / "my work").mkdir()
    tab, starts = visit(), world.home / "my work/starts"
    tab.press("New session")
    fields = {
        "Command": "sh -c 'echo $0 >>starts; cat' '$HOME;x'",
        "Name": "job",
        "Folder": "~/nope",
    }
    for label, text in fields.items():
        tab.page.get_by_label(label).first.fill(text)
    tab.confirm("Start")
    tab.shows("nope", "dialog .refusal")
    tab.page.get_by_label("Folder").fill("~/my work")
    tab.confirm("Start")
    expect(tab.page.locator("h1")).to_have_text("job")
    eventually(starts.exists)
    tab.press("Restart")
    tab.confirm("Restart")
    tab.shows("Restarted job")
    eventually(lambda: starts.read_text() == "$HOME;x\n" * 2)
    tab.write("Answer for job", "in the second")
    tab.press("Send")
    tab.shows("in the second", ".terminal")
    tab.press("End")
    tab.confirm("Go back")
    assert world.ok("list")["count"] == 1
    tab.press("End")
    tab.confirm("End session")
    tab.shows("No sessions yet")
    logged(world, "new", "restart", "prune", "type", "prune")


@pytest.mark.each_browser
def test_the_keyboard(world, visit):
    target, tab = world.recorder(), visit("/sessions/target")
    tab.press("Take the keyboard")
    tab.page.keyboard.type("sécret")
    for label in ("Esc", "Tab", "Up", "Down", "Left", "Right", "Ctrl-C", "Enter", "Ctrl"):
        expect(tab.control(label)).to_be_in_viewport()
        tab.press(label)
    for key in ("d", "Control+r", "Shift+Tab", "Backspace", "Shift+Escape", "x"):
        tab.page.keyboard.press(key)
    target.expect("sécret\x1b\t\x1b[A\x1b[B\x1b[D\x1b[C\x03\r\x04\x12\x1b[Z\x7f".encode())
    expect(tab.control("Take the keyboard")).to_be_focused()
    assert tab.fits() and "cret" not in world.stored()
    eventually(lambda: set(from_page(world)) == {("keys", "allow")})
    tab.press("Record", "link")
    tab.shows("(18 keys)")


def test_the_keyboard_alone_answers_a_dialog_and_sends_a_message(world, make_tab):
    agent = world.agent()
    agent.open_dialog()
    tab = make_tab(Served(world)).sign_in()
    keyboard = tab.page.keyboard

    def reach(control):
        for _ in range(40):
            if control.evaluate("each => each === document.activeElement"):
                return
            keyboard.press("Tab")
        raise AssertionError(f"Tab never comes to {control}")

    for control in (tab.control("agent", "link"), tab.control("No")):
        reach(control)
        expect(control).to_be_enabled()
        keyboard.press("Enter")
    expect(tab.page.locator("h1")).to_be_focused()
    eventually(lambda: world.status("agent") == "idle")
    reach(tab.control("Message to agent", "textbox"))
    expect(tab.control("Send")).to_be_enabled()
    keyboard.type("hello\n")
    assert eventually(agent.submitted) == ["hello "]
    for path in ("/", "/sessions/agent", "/sessions/agent/journal", "/record"):
        tab.go(path)
        expect(tab.page.locator("h1")).to_be_visible()
        lines = tab.page.locator("body").aria_snapshot().splitlines()
        roles = ("button", "link", "textbox", "searchbox", "combobox")
        assert not [line for line in lines if line.strip("- :").split(":")[0] in roles]
