"""The captured pages of each agent's questions and plans are read, from the screen alone."""

import re

import pytest
from support.captures import SCREENS, captured, read

from surrogate.agents.interface import Option, Question, ToolRequest
from surrogate.agents.profiles import named
from surrogate.detect import question_page
from surrogate.detect.dialog import steady
from surrogate.model.states import Asks

WITH_TICKS = ("claude", "gemini", "opencode")
CHECKS = [("Lint", "Runs ruff"), ("Types", "Runs mypy"), ("Tests", "Runs pytest")]


@pytest.fixture(autouse=True)
def no_memory(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def shown(agent, name):
    return read(captured(f"{agent}/{name}-dialog"), agent).dialog


def options(dialog):
    return [(choice.label, choice.description) for choice in dialog.choices]


def as_asked(agent, name, *parts):
    dialog = shown(agent, name)._replace(request=ToolRequest(Asks.QUESTION, questions=parts))
    return question_page.with_request(captured(f"{agent}/{name}-dialog"), named(agent), dialog)


@pytest.mark.parametrize("agent", [*WITH_TICKS, "codex"])
def test_a_part_has_its_options_and_a_free_answer(agent):
    dialog = shown(agent, "question-first-part")
    assert options(dialog) == [("Postgres", "Needs a server"), ("SQLite", "One file")]
    assert (dialog.text, dialog.marked, dialog.page.free) == ("Which database?", 1, 3)
    assert dialog.page.tab in ("Database", "1/2") and not dialog.is_own


@pytest.mark.parametrize("agent", WITH_TICKS)
def test_ticks_are_read_and_change_no_id(agent):
    fresh, ticked = shown(agent, "question-several"), shown(agent, "question-ticked")
    assert options(fresh) == options(ticked) == CHECKS and fresh.public().multiple
    assert (fresh.page.checked, ticked.page.checked, ticked.marked) == (set(), {1, 3}, 3)
    typed = shown(agent, "question-typed")
    assert (typed.page.draft, typed.page.is_open, fresh.page.draft) == ("more", True, "")
    assert fresh.id == ticked.id == typed.id != shown(agent, "question-first-part").id


@pytest.mark.parametrize("agent", WITH_TICKS)
def test_a_review_shows_the_answers(agent):
    dialog = shown(agent, "question-review").public()
    assert (dialog.asks, dialog.choices[0].label) == ("question", "Submit answers")
    assert "Lint, Tests, more" in dialog.text and not dialog.takes_text


def test_wrapped_columns_stay_apart():
    long_label = "443" + " long label" * 8
    wanted = [("80", " ".join(["Plain"] * 25)), (long_label, "Secure")]
    assert options(shown("codex", "question-last-part")) == wanted


@pytest.mark.parametrize(
    "name", ["codex/question-notes", "opencode/question-field", "gemini/question-text"]
)
def test_a_placeholder_is_no_draft(name):
    page = shown(*name.split("/")).page
    assert page.is_open and page.field and not page.draft


def test_the_request_gives_the_options_that_are_out_of_sight():
    part = Question("Which checks?", [Option(*each) for each in CHECKS], True, "Checks")
    dialog = as_asked("gemini", "question-typed", part)
    assert options(dialog) == CHECKS and (dialog.page.free, dialog.page.draft) == (5, "more")


def test_only_its_request_makes_a_question_of_an_extensions_dialog():
    listed = Question("Which?", [Option("Postgres"), Option("SQLite")])
    assert shown("pi", "question").page is None
    assert as_asked("pi", "question", listed).public().asks == "question"
    assert as_asked("pi", "permission", listed).page is None
    assert not shown("pi", "question-text").public().takes_text
    assert as_asked("pi", "question-text", Question("Name?")).public().takes_text


@pytest.mark.parametrize(
    "path", sorted(SCREENS.glob("*/*.json")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_nothing_else_passes_for_a_question_or_a_plan(path):
    agent = path.parent.name
    profile = named("generic" if agent in ("aider", "vibe") else agent)
    if dialog := question_page.find(captured(f"{agent}/{path.stem}"), profile):
        assert dialog.page.asks.replace("other", "question") in path.stem


@pytest.mark.parametrize("name", ["permission", "file", "mcp"])
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_request_for_a_permission_has_one_label_for_yes_and_one_for_no(agent, name):
    dialog, profile = shown(agent, name), named(agent)
    assert dialog.is_own and dialog.asks_permission(profile)
    for meaning, number in ((profile.approve_once, 1), (profile.decline, len(dialog.choices))):
        assert [c.number for c in dialog.choices if re.fullmatch(meaning, c.label)] == [number]


def test_a_forms_count_is_no_part_of_its_id():
    assert steady("Field 1/1 (1 required unanswered)") == steady("Field 1/1") != steady("Field 1/2")
