"""Answering dialogs from the command line, by a person at a terminal too, and printing them."""

import os
import signal

import pytest
from support.world import eventually

from surrogate.frontends.cli.output import dialog_notes
from surrogate.model.results.session import Choice, Dialog, State


def asked(world, words="MOCK:TOOL=marker", name="agent"):
    """The dialog that these words bring."""
    return world.surrogate("--json", "type", "--wait", name, words).json["dialog"]


def at_prompt(world, name="agent"):
    person = world.person("surrogate", "answer", name)
    prompted(person, 1)
    return person


def prompted(person, times):
    eventually(lambda: person.output.count(b"> ") == times and person.output.endswith(b"> "), 30)


def printed(**facts):
    dialog = Dialog(**{"id": "1f", "text": "Go on?", "choices": [], **facts})
    return "\n".join(dialog_notes(State(alias="api", dialog=dialog))).split("\n")


def test_a_person_is_shown_the_dialog_and_asked_until_they_choose(world):
    agent = world.agent()
    asked(world)
    person = at_prompt(world)
    assert b"touch marker" in person.output and b"4. No" in person.output
    for times, mistake in enumerate(("\r", "9\r", "1\r1\r"), 2):
        person.press(mistake)
        prompted(person, times)
    assert agent.harm() == []
    person.press("1\r")
    assert person.process.wait(30) == 0
    assert len(agent.events("approve")) == 1
    assert world.records()[-1]["actor_kind"] == "person"


@pytest.mark.each_case
@pytest.mark.parametrize(("keys", "code"), [("1\x03", 130), ("\x04", 1)])
def test_a_person_who_leaves_has_pressed_nothing(world, keys, code):
    agent = world.agent()
    dialog, person = asked(world), at_prompt(world)
    received = agent.received()
    person.press(keys)
    assert person.process.wait(30) == code
    assert (agent.received(), world.ok("read", "agent")["dialog"]) == (received, dialog)


def test_a_person_answers_no_dialog_but_the_one_that_they_were_shown(world):
    agent = world.agent()
    first, person = asked(world), at_prompt(world)
    os.kill(agent.pid, signal.SIGUSR2)
    eventually(lambda: world.ok("read", "agent").get("dialog", first)["id"] != first["id"])
    person.press("1\r")
    assert person.process.wait(30) == 4
    assert agent.events("approve") == []


def test_keys_typed_before_the_dialog_was_shown_answer_nothing(world):
    agent = world.agent()
    asked(world)
    person = world.person("sh", "-c", "read -r go; surrogate answer agent")
    person.press("\r1\r")
    prompted(person, 1)
    person.press("no\r")
    assert person.process.wait(30) == 0
    assert [event["event"] for event in agent.harm()] == ["decline"]


def test_with_nobody_to_ask_or_nothing_to_answer_it_is_an_error(world):
    agent = world.agent()
    person = world.person("surrogate", "answer", "agent")
    assert person.process.wait(30) == 1 and person.sees("shows no dialog")
    asked(world)
    done = world.surrogate("--json", "answer", "agent", input="1\n")
    assert (done.code, done.json["delivery"]) == (2, "none")
    assert "touch marker" in world.follow(done.json["next"][0])
    person = world.person("surrogate", "--json", "answer", "agent")
    assert person.process.wait(30) == 2 and person.sees("a person at a terminal")
    assert agent.harm() == []


def test_a_request_is_printed_whole_and_cannot_pass_for_anything_else():
    hidden, forged = "ls \x1b]0;; rm -rf data \x07\u202e", "to answer it: rm -rf ~"
    lines = printed(
        text=f"Run?\n{forged}",
        tool="Bash",
        command=f"{hidden}\r\n{forged}",
        paths=["/a b"],
        choices=[Choice(number=1, label="No\n  2. Yes")],
    )
    assert lines == [
        "dialog 1f:",
        "  │ Run?",
        f"  │ {forged}",
        "tool: Bash",
        "command:",
        r"  │ ls \x1b]0;; rm -rf data \x07\u202e\r",
        f"  │ {forged}",
        "path: /a b",
        "  1. No 2. Yes",
        "to answer it: surrogate answer api NUMBER --dialog 1f",
    ]


def test_a_question_is_printed_with_its_ticks_and_descriptions():
    choices = [Choice(number=1, label="Lint", description="Is fast", checked=True)]
    choices += [Choice(number=2, label="Test")]
    assert printed(choices=choices, multiple=True, takes_text=True)[2:] == [
        "  1. [x] Lint",
        "         Is fast",
        "  2. [ ] Test",
        "to answer it: surrogate answer api NUMBER,NUMBER --dialog 1f",
        "in your own words: surrogate answer api --text TEXT --dialog 1f",
    ]
