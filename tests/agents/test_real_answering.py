"""A person answers real Claude Code's questions and plans: on the page, and at a terminal."""

import pytest
from agents.test_real_questions import CHECKS, DATABASE, Asker, named, plan_of
from support.browser import Tab, chromium
from support.dashboard import Dashboard
from support.prompts import reply
from support.rig import call
from support.served import Served
from support.world import eventually

pytestmark = pytest.mark.agents


def test_a_question_with_two_tabs_is_finished_on_the_page(rig):
    asker = Asker(rig, "claude", is_hooked=True)
    asker.ask(CHECKS, DATABASE)
    with chromium() as browser:
        tab = Tab(browser, Served(rig), "phone").sign_in("/sessions/claude")
        for name in ("Lint Runs Lint", "Unit Runs Unit"):
            tab.control(name, "checkbox").check()
        tab.write("Your own answer for claude", "fuzzing")
        tab.press("Send answer")
        tab.press("SQLite One file")
        tab.press("Submit answers")
        heard = asker.heard()
        assert named(heard, CHECKS) + named(heard, DATABASE) == ["Lint", "Unit", "SQLite"]
        assert "fuzzing" in heard

        asker.turn(call("EnterPlanMode"))
        plan_of(asker)
        tab.shows("Do it", ".plan")
        tab.press("Yes, manually approve edits")
        assert "approved" in asker.heard()
        tab.close()


def test_a_person_at_a_terminal_answers_a_question_and_a_plan(rig):
    asker = Asker(rig, "claude", is_hooked=True)
    asker.ask(CHECKS, DATABASE)
    person = rig.person("surrogate", "answer", "claude")
    assert reply(person, "1, 3", "t", "use DuckDB", "1") == 0
    assert named(asker.heard(), CHECKS) == ["Lint", "Unit"] and "use DuckDB" in asker.heard()

    asker.ask(CHECKS, DATABASE)
    watch = Dashboard(rig)
    watch.shows("1 needs a person")
    for keys, words in [
        ("d", "Runs Lint"),
        ("24\r", "One file"),
        ("t1 at a time\r", "Submit answers"),
    ]:
        watch.person.press(keys)
        watch.shows(words, "Close it with no answer")
    watch.person.press("1\r")
    assert named(asker.heard(), CHECKS) == ["Types", "Docs"] and "1 at a time" in asker.heard()

    asker.turn(call("EnterPlanMode"))
    asker.answer(plan_of(asker), "no")
    (file,) = rig.home.glob(".claude/plans/*.md")
    file.write_text("\n".join(f"- step {n}." for n in range(80)))  # The screen has no room for it.
    asker.dialog_for(call("ExitPlanMode"), "plan")
    person = rig.person("surrogate", "answer", "claude")
    person.sees("│ - step 0.")
    assert reply(person, "1") == 0  # Only a person may widen what the agent is allowed.
    eventually(lambda: "approved" in asker.heard())  # The first plan's decline comes before it.
