"""Requests, plans and the model's questions on the page."""

import pytest
from playwright.sync_api import expect
from support.prompts import TWO_PARTS, answers, asker
from support.questioning_agent import CHECKS, asking, editing, planning
from support.served import hexed
from support.world import eventually

OWN_ANSWER = "Your own answer for agent"


@pytest.mark.each_browser
def test_a_question_with_two_tabs_is_finished_and_no_redraw_loses_a_draft(world, visit):
    agent, _ = asker(world, TWO_PARTS)
    tab = visit()
    tab.press("Send answer")
    tab.shows("Tick a choice first")
    for name in ("Lint Runs ruff", "Unit Pytest"):
        tab.control(name, "checkbox").check()
    tab.write(OWN_ANSWER, "fuzz")
    world.press("agent", "\x1b[B ")  # A tick in the pane has the dialog drawn anew.
    served = tab.served.sign_in(tab.page.evaluate("localStorage['surrogate.key']"))
    served.card("agent", lambda card: card["dialog"]["choices"][1].get("checked"))
    world.shell("later")
    tab.shows("later")
    tab.page.keyboard.type("ing")
    tab.go("/sessions/agent")
    expect(tab.control(OWN_ANSWER, "textbox")).to_have_value("fuzzing")
    tab.press("Send answer")
    tab.shows("Needs a server", ".described small >> nth=0")
    expect(tab.control(OWN_ANSWER, "textbox")).to_have_value("")
    assert tab.fits()
    tab.press("SQLite One file")
    tab.press("Submit answers")
    assert answers(agent) == [["Lint", "Unit", "fuzzing"], ["SQLite"]]


def test_a_second_click_never_answers_the_next_part(world, open_page):
    twins = [{**CHECKS, "multiSelect": False, "question": f"Which {n}?"} for n in ("one", "two")]
    asker(world, asking(*twins))
    tab = open_page(world)
    spot = tab.ready(tab.control("Lint Runs ruff"))
    tab.tap_at(spot)
    tab.page.mouse.down()  # The finger is down before the next part comes.
    tab.shows("Which two?", ".asked")
    tab.ready(tab.control("Lint Runs ruff"))
    tab.page.mouse.up()
    tab.press("Types Runs mypy")
    tab.shows("Which two? Types", ".asked")


def test_a_plan_is_rendered_safely_and_a_wider_permission_is_confirmed(world, open_page):
    plan = "# Cache\n\n- keep **hot** rows\n\n<img src=x onerror=alert(1)> ![a](http://x.test/a)"
    agent, _ = asker(world, planning(f"{plan} \x1b]0;hidden\x07\u202e"))
    tab = open_page(world, size="phone")
    tab.shows("Cache", ".plan h3")
    tab.shows("hot", ".plan li strong")
    tab.shows("<img src=x", ".plan")
    tab.shows(r"\x1b]0;hidden\x07\u202e", ".plan")
    expect(tab.page.locator(".plan img")).to_have_count(0)
    tab.shows("Yes, manually approve edits", ".answers .primary")
    tab.press("Yes, and use auto mode")
    tab.shows("may hold for more than this once", "dialog")
    assert agent.events("plan") == []
    tab.confirm("Choose it")
    assert eventually(lambda: agent.events("plan"))[0]["answer"] == "Yes, and use auto mode"


def test_a_permission_shows_its_tool_and_all_of_its_command(world, open_page):
    command = "\n".join(f"touch <b>{n}" for n in range(60))
    asker(world, hexed("ASK", command))
    tab = open_page(world)
    tab.shows("Asks to use Bash", ".request")
    expect(tab.page.locator(".whole")).to_have_text(command)
    tab.lacks("only a part")


def test_an_edit_shows_as_a_diff_of_its_file(world, open_page, size):
    (file := world.home / "cart.py").write_text("def total():\n    return <b>1\n# end\n")
    agent, _ = asker(world, editing(file, "<b>1", "2 \x1b[8m"))
    tab = open_page(world, size=size)
    expect(tab.page.locator(".diff > *")).to_have_text(
        ["@@ -1,3 +1,3 @@", "def total():", "- return <b>1", r"+ return 2 \x1b[8m", "# end"]
    )
    expect(tab.page.locator(".diff del")).to_have_count(1)
    assert tab.fits() and not tab.accessibility_faults()
    tab.press("Yes")
    assert eventually(agent.harm)[0]["event"] == "approve"
