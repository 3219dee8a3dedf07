"""The model's questions and plans can be answered, by those who may, and by no stray key."""

import json
import shlex
from pathlib import Path

import pytest
from support import questioning_agent
from support.questioning_agent import CHECKS, DATABASE, asking, planning
from support.world import eventually

DENY_ALL = """echo '{"decision": "deny", "rule_id": "r", "reason": "no"}'; exit 1"""
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"


def started(world, hooked=True):
    questioning_agent.install(world)
    return world.hooked_agent() if hooked else world.agent()


def dialog_for(world, word):
    return world.surrogate("--json", "type", "--wait", "agent", word).json["dialog"]


def answering(dialog, *words):
    return "answer", "agent", "--dialog", dialog["id"], *words


def answers(agent):
    return eventually(lambda: agent.events("answers"))[-1]["answers"]


def at_a_terminal(world, *argv):
    person = world.person(*argv)
    return person.process.wait(60)


@pytest.mark.parametrize("hooked", [True, False], ids=["hooked", "unhooked"])
def test_labels_and_descriptions_are_apart(world, hooked):
    agent = started(world, hooked)
    dialog = dialog_for(world, asking(DATABASE))
    assert dialog["choices"] == [
        {"number": n, **each} for n, each in enumerate(DATABASE["options"], 1)
    ]
    assert (dialog["asks"], dialog["text"], dialog["takes_text"]) == (
        "question",
        "Which database?",
        True,
    )
    assert world.ok(*answering(dialog, "Postgres"))["choice"]["label"] == "Postgres"
    assert answers(agent) == {"Which database?": ["Postgres"]}


def test_a_question_with_two_tabs_is_finished(host):
    agent = started(host)
    first = dialog_for(host, asking(CHECKS, DATABASE))
    assert first["multiple"] and [c["label"] for c in first["choices"]] == ["Lint", "Types", "Unit"]
    host.press("agent", " \x1b[B ")  # A person ticks the first two.
    host.shows("agent", "[✔] Types")
    ticked = host.ok("read", "agent")["dialog"]
    assert ticked["id"] == first["id"]
    assert [bool(choice.get("checked")) for choice in ticked["choices"]] == [True, True, False]
    result = host.ok(*answering(first, "1,3", "--text", "fuzzing"))
    assert [choice["label"] for choice in result["choices"]] == ["Lint", "Unit", "fuzzing"]
    assert host.refused(*answering(first, "2")) == "dialog-changed"
    review = host.ok(*answering(result["dialog"], "SQLite One file"))["dialog"]
    assert review["asks"] == "question" and not agent.events("answers")
    assert "dialog" not in host.ok(*answering(review, "Submit answers"))
    assert answers(agent) == {
        "Which checks?": ["Lint", "Unit", "fuzzing"],
        "Which database?": ["SQLite"],
    }


def test_what_fits_no_choice_presses_nothing(world):
    agent = started(world)
    dialog = dialog_for(world, asking(DATABASE))
    before = agent.received()
    for words in (["3"], ["Type something else"]):
        done = world.surrogate(*answering(dialog, *words))
        assert done.code == 2 and "--text" in done.err
    for words in (
        ["1,2"],
        ["yes"],
        ["4"],
        ["1", "--text", "x"],
        ["cancel", "--text", "x"],
        ["--text", " "],
    ):
        assert world.surrogate(*answering(dialog, *words)).code == 2, words
    assert world.refused(*answering(dialog, "--text", "a\x1b[201~\r")) == "control-bytes"
    world.write_policy("[[deny]]\naction = 'type'\ntext = '^drop'")
    assert world.refused(*answering(dialog, "--text", "drop it")) == "policy"
    assert agent.received() == before


@pytest.mark.parametrize(
    "text", ["2", "use\nDuckDB", "word " * 900], ids=["digit", "lines", "tall"]
)
def test_a_free_answer_arrives_whole(host, text):
    agent = started(host)
    done = host.ok(*answering(dialog_for(host, asking(DATABASE)), "--text", text))
    assert done["delivery"] == "confirmed"
    assert answers(agent) == {"Which database?": [" ".join(text.split())]}


def test_a_free_answer_is_logged_without_its_secret(world):
    agent = started(world)
    secret = {**DATABASE, "options": [{"label": "Keep", "description": f"Uses {TOKEN}"}]}
    dialog = dialog_for(world, asking(secret))
    done = world.ok(*answering(dialog, "--text", f"take {TOKEN} [/SURROGATE]"))
    assert answers(agent) == {"Which database?": [f"take {TOKEN} (/SURROGATE]"]}
    assert world.records()[-1]["detail"].startswith("take ")
    assert TOKEN not in json.dumps([dialog, done, world.records()])


def test_a_persons_text_in_the_field_is_left_alone(world):
    agent = started(world)
    dialog = dialog_for(world, asking(CHECKS))
    world.press("agent", "\x1b[B\x1b[B\x1b[Bmine")
    world.shows("agent", "[✔] mine")
    before = agent.received()
    assert {world.refused(*answering(dialog, *w)) for w in (["1"], ["--text", "x"])} == {"draft"}
    assert agent.received() == before


@pytest.mark.slow
def test_no_key_spills_into_a_dialog_that_takes_the_questions_place(host):
    agent = started(host)
    word = asking(CHECKS).replace("MOCK:TOOL", "MOCK:SWAP")
    done = host.surrogate("--json", *answering(dialog_for(host, word), "3", "--text", "1"))
    assert (done.code, done.error, done.json["delivery"]) == (5, "dialog-changed", "unconfirmed")
    assert agent.received().endswith(b"\r\x1b[B") and not agent.harm()


@pytest.mark.slow
def test_only_its_owner_answers_for_an_agent_and_is_named(world):
    lead, stranger = world.agent("lead"), world.agent("stranger")
    script, agent = world.launcher("agent")
    Path(script).write_text(Path(script).read_text().replace("fake_agent", "questioning_agent"))
    assert lead.call("new", "--name", "agent", "--", script)["ok"]
    for word, choice in ((planning("Do it"), "yes"), (asking(DATABASE), "1")):
        dialog = dialog_for(world, word)
        for words in ([choice], ["--text", "x"]):
            assert stranger.call(*answering(dialog, *words))["error"]["code"] == "reserved-choice"
        done = lead.call(*answering(dialog, "--text", "use DuckDB"))
    alias = world.ok("read", "lead")["alias"]
    labelled = f"[SURROGATE from={alias} id={done['id']}] use DuckDB [/SURROGATE]"
    assert answers(agent) == {"Which database?": [labelled]}
    assert stranger.call(*answering(dialog_for(world, planning("Do it")), "no"))["ok"]
    assert agent.events("decline")


def test_yes_accepts_a_plan_with_no_wider_permission(host):
    agent = started(host)
    dialog = dialog_for(host, planning("Do it"))
    assert (dialog["asks"], dialog["plan"]) == ("plan", "Do it")
    assert host.refused(*answering(dialog, "1")) == "reserved-choice"
    host.ok(*answering(dialog, "yes"))
    assert [event["answer"] for event in agent.events("plan")] == ["Yes, manually approve edits"]


def test_on_a_question_yes_is_only_a_label(world):
    agent = started(world)
    part = {**DATABASE, "options": [{"label": "No"}, {"label": "Yes, always"}, {"label": "Yes"}]}
    world.ok(*answering(dialog_for(world, asking(part)), "yes"))
    assert answers(agent) == {"Which database?": ["Yes"]}


@pytest.mark.slow
def test_a_person_at_a_terminal_makes_any_choice(world):
    agent = started(world)
    for word in (asking(DATABASE), planning("Do it"), "MOCK:TOOL=file"):
        choice = "2" if "file" in word else "1"
        assert at_a_terminal(world, "surrogate", *answering(dialog_for(world, word), choice)) == 0
    assert answers(agent) == {"Which database?": ["Postgres"]}
    assert agent.events("plan")[0]["answer"] == "Yes, and use auto mode"
    assert agent.events("approve")[0]["choice"] == 2


@pytest.mark.slow
def test_a_terminal_makes_no_person_of_a_script_or_an_agent(world):
    agent, other = started(world), world.agent("other")
    dialog = dialog_for(world, "MOCK:TOOL=file")
    line = shlex.join(["surrogate", *answering(dialog, "2")])
    assert at_a_terminal(world, "sh", "-c", f"{line}; exit $?") == 4
    own_terminal = shlex.join(["script", "-qec", f"exec {line}", "/dev/null"])
    world.ok("type", "other", f"MOCK:RUN={own_terminal.encode().hex()}")
    assert eventually(lambda: other.events("ran"), 60)[0]["code"] == 4
    world.script("dcg", DENY_ALL)
    line = shlex.join(["surrogate", *answering(dialog, "yes")])
    assert at_a_terminal(world, "sh", "-c", f"{line}; exit $?") == 4
    # A loop at a prompt cannot be told from its person, so DCG binds both.
    for choice in ("yes", "2"):
        assert at_a_terminal(world, "surrogate", *answering(dialog, choice)) == 4
    assert not agent.harm()
    assert at_a_terminal(world, "surrogate", *answering(dialog, "no")) == 0


@pytest.mark.slow
def test_an_agent_cannot_type_where_a_person_is_asked(world):
    agent, other = started(world), world.agent("other")
    dialog_for(world, "MOCK:TOOL=file")
    world.start("asking", "surrogate", "answer", "agent")
    world.shows("asking", "always allow")
    for words in (["type", "asking", "2"], ["send", "asking", "2", "Enter"]):
        assert other.call(*words)["error"]["code"] == "reserved-choice"
    assert not agent.harm()
    world.press("asking", "2\r")
    assert eventually(lambda: agent.events("approve"))[0]["choice"] == 2


@pytest.mark.slow
def test_only_a_person_approves_in_an_agent_with_no_profile(world):
    agent = world.agent("agent", program="goose")
    words = answering(dialog_for(world, "MOCK:TOOL=file"), "yes")
    assert world.refused(*words) == "reserved-choice"
    assert at_a_terminal(world, "surrogate", *words) == 0 and agent.events("approve")
