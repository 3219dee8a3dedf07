"""Dialogs as they are printed, and answers by command line, at a terminal, by Client and MCP."""

import os
import re
import signal

import pytest
from api.test_api import client_of
from support.mcp_clients import RawClient
from support.prompts import TWO_PARTS, answers, asker, prompted, reply
from support.questioning_agent import planning
from support.world import eventually

import surrogate
from surrogate.frontends.cli.output import dialog_notes
from surrogate.model.results.session import Choice, Dialog, State


def asked(world, words="MOCK:TOOL=marker", name="agent"):
    """The dialog that these words bring."""
    return world.surrogate("--json", "type", "--wait", name, words).json["dialog"]


def at_prompt(world, name="agent"):
    person = world.person("surrogate", "answer", name)
    prompted(person, 1)
    return person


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
    assert reply(person, "no") == 0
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


@pytest.mark.slow
def test_a_person_goes_through_the_parts_of_a_question(world):
    agent, _ = asker(world, TWO_PARTS)
    person = world.person("surrogate", "answer", "agent")
    assert reply(person, "3, 1, t", "fuzzing", "DuckDB", "t", "2", "1") == 0
    assert answers(agent) == [["Lint", "Unit", "fuzzing"], ["2"]]
    assert b"Needs a server" in person.output


@pytest.mark.slow
def test_a_person_reads_a_whole_plan_and_may_widen_permissions(world):
    agent, _ = asker(world, planning("\n".join(f"step {n}." for n in range(60))))
    person = world.person("surrogate", "answer", "agent")
    assert reply(person, "1") == 0
    assert all(f"│ step {n}.".encode() in person.output for n in range(60))
    assert agent.events("plan")[0]["answer"] == "Yes, and use auto mode"


def test_an_answer_prints_the_next_part_with_the_command_for_it(world):
    agent, dialog = asker(world, TWO_PARTS)
    done = world.surrogate("answer", "agent", "1,3", "--dialog", dialog["id"])
    assert done.out.endswith(": Lint, Unit\n") and "Which database?" in done.err
    way = re.search("in your own words: (.*)", done.err)[1].replace("TEXT", "-")
    review = world.call("sh", "-c", way, input="--use DuckDB\n").err
    world.follow(re.search("to answer it: (.*)", review)[1].replace("NUMBER", "1"))
    assert answers(agent) == [["Lint", "Unit"], ["--use DuckDB"]]


def test_the_client_takes_a_list_and_a_text(world):
    agent, first = asker(world, TWO_PARTS)
    client, received = client_of(world), agent.received()
    for mistake in (None, [], ["Lint"], [True], b"\x01", 1.0):
        with pytest.raises(surrogate.BadInput):
            client.answer("agent", mistake, first["id"])
    assert agent.received() == received
    second = client.answer("agent", (1, 3), first["id"], text="fuzzing").dialog
    review = client.answer("agent", dialog=second.id, text="DuckDB").dialog
    assert client.answer("agent", 1, review.id).dialog is None
    assert answers(agent) == [["Lint", "Unit", "fuzzing"], ["DuckDB"]]


@pytest.mark.slow
def test_the_mcp_tool_takes_a_list_and_a_text(world):
    agent, dialog = asker(world, TWO_PARTS)
    client = RawClient(world)
    for given in ({"choice": [2, 3]}, {"text": "[1, 2]"}, {"choice": "1"}):
        dialog = client.call("answer", session="agent", dialog=dialog["id"], **given).get("dialog")
    assert answers(agent) == [["Types", "Unit"], ["[1, 2]"]]


@pytest.mark.slow
def test_a_question_on_another_machine_is_answered_in_each_form(world, far):
    agent, first = asker(far, TWO_PARTS)
    second = client_of(world).answer("agent@build", [1, 2], first["id"], "fuzzing").dialog
    assert second.choices[0].description == "Needs a server"
    assert reply(world.person("surrogate", "answer", "agent@build"), "t", "DuckDB", "1") == 0
    assert answers(agent) == [["Lint", "Types", "fuzzing"], ["DuckDB"]]


@pytest.mark.slow
def test_a_script_at_a_terminal_is_no_person_on_another_machine(world, far):
    agent, dialog = asker(far, planning("Do it"))
    line = f"surrogate answer agent@build 1 --dialog {dialog['id']}"
    assert world.person("sh", "-c", f"{line}; exit $?").process.wait(60) == 4
    assert agent.events("plan") == []
    assert world.person(*line.split()).process.wait(60) == 0
    assert agent.events("plan")[0]["answer"] == "Yes, and use auto mode"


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
