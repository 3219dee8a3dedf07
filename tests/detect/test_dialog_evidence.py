"""On the real agents' screens and records: who wrote a dialog's labels, and what it is about.

Each transcript in `pending/` has two commands that were declined, and a third that is pending.
"""

import json

import pytest
from support.captures import SCREENS, TRANSCRIPTS, captured, read, stored
from support.rig import AGENTS
from support.world import json_lines

from surrogate.detect import conversation, dialog, dialog_command, tool_calls
from surrogate.model.screen import Screen

NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in SCREENS.glob("*/*dialog*.json"))
QUESTIONS = [name for name in NAMES if "question" in name]
# A draft hides the hint under these. pi's need its transcript, and the last two have no profile.
UNCERTAIN = ("-after-paste", "-over-draft", "-returning", "pi/perm", "pi/six", "aider/", "vibe/")
OWN = [n for n in NAMES if n not in QUESTIONS and not any(part in n for part in UNCERTAIN)]
CUTTING = [agent for agent in AGENTS if agent != "pi"]
PENDING = "".join(f"touch part-{n}-end\n" for n in range(60)) + "git push --force"


@pytest.fixture(autouse=True)
def converse(monkeypatch, tmp_path_factory):
    """Gives a function that makes these records the conversation on show. At first none is."""

    def converse(agent, records):
        transcript = stored(tmp_path_factory.mktemp("home"), agent, records)
        monkeypatch.setattr(conversation, "on_show", lambda seen, message: transcript)
        return transcript

    for variable in ("HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("state")))
    monkeypatch.setattr(conversation, "on_show", lambda seen, message: None)
    return converse


def seen_as_itself(name):
    return read(captured(name), name.split("/")[0])


def command_of(seen):
    return seen.public_dialog().command


def records_of(agent):
    return json_lines(TRANSCRIPTS / f"pending/{agent}.jsonl")


def edited(records, old, new):
    return json.loads(json.dumps(records).replace(old, new))


def without_the_pending_call(agent):
    return [record for record in records_of(agent) if "--force" not in json.dumps(record)]


def with_another_call(agent, **changes):
    """A second call of the same turn, whose command differs from the last in one row."""
    records = records_of(agent)
    return [*records, edited(edited(records[-1], "toolu_", "other_"), "-7-", "-x-") | changes]


@pytest.mark.parametrize("name", OWN)
def test_an_agents_own_dialog_is_known_as_that(name):
    assert seen_as_itself(name).dialog.is_own


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_models_question_is_never_the_agents_own(name):
    assert not seen_as_itself(name).dialog.is_own
    assert not read(captured(name), program="ssh").dialog.is_own


@pytest.mark.parametrize("agent", AGENTS)
def test_without_a_profile_a_dialog_is_known_only_behind_ssh(agent):
    screen = captured(f"{agent}/permission-dialog")
    assert read(screen, program="ssh").dialog.is_own == (agent != "pi")
    assert not read(screen, "generic").dialog.is_own


def test_pis_dialog_is_its_own_only_while_its_own_tools_are_pending(converse):
    def is_own(records):
        converse("pi", records)
        return seen_as_itself("pi/six-line-dialog").dialog.is_own

    assert is_own(records_of("pi"))
    assert not is_own(edited(records_of("pi"), '"bash"', '"ask"'))
    assert not is_own(without_the_pending_call("pi"))
    both = with_another_call("pi")
    assert not is_own([*both[:-1], edited(both[-1], '"bash"', '"ask"')])


def test_a_list_inside_a_label_is_not_the_menu():
    rows = ["› 1. Yes", "  2. Yes, always for", "     › 1. No", "       2. No", "  3. No, stop"]
    choices = dialog.lowest_menu(rows).choices
    assert [(c.label[:3], c.selected) for c in choices] == [
        ("Yes", True),
        ("Yes", False),
        ("No,", False),
    ]


def test_hints_beside_the_buttons_are_no_choices():
    dialog = seen_as_itself("opencode/permission-dialog-80x24").dialog
    assert [choice.label for choice in dialog.choices] == ["Allow once", "Allow always", "Reject"]


@pytest.mark.parametrize("agent", AGENTS)
def test_only_the_call_without_a_result_is_pending(converse, agent):
    calls = tool_calls.in_transcript(converse(agent, records_of(agent)))
    assert [call.command for call in calls.pending] == [PENDING]
    assert not tool_calls.in_transcript(converse(agent, without_the_pending_call(agent))).pending


@pytest.mark.parametrize("agent", CUTTING)
def test_a_tall_dialog_gives_the_pending_command_and_no_other(converse, agent):
    converse(agent, records_of(agent))
    seen = seen_as_itself(f"{agent}/tall-dialog")
    assert dialog_command.is_cut(seen) and command_of(seen) == PENDING
    assert dialog_command.for_dcg(seen) is None  # A hook may have changed it since.
    converse(agent, without_the_pending_call(agent))
    seen = seen_as_itself(f"{agent}/tall-dialog")
    assert dialog_command.is_cut(seen) and command_of(seen) is None


@pytest.mark.parametrize("agent", CUTTING)
def test_a_tall_dialog_is_cut_without_any_transcript(agent):
    assert dialog_command.is_cut(seen_as_itself(f"{agent}/tall-dialog"))


@pytest.mark.parametrize("name", [name for name in OWN if "tall" not in name])
def test_a_dialog_that_fits_is_not_cut(name):
    assert not dialog_command.is_cut(seen_as_itself(name))


@pytest.mark.parametrize("agent", CUTTING)
def test_another_call_behind_the_same_screen_has_another_id(converse, agent):
    def id_with(records):
        converse(agent, records)
        return seen_as_itself(f"{agent}/tall-dialog").dialog.id

    transcript = converse(agent, records_of(agent))
    (call,) = tool_calls.in_transcript(transcript).pending
    first = id_with(records_of(agent))
    assert (
        first == id_with(records_of(agent)) != id_with(edited(records_of(agent), call.id, "next"))
    )


def test_a_call_that_a_killed_agent_left_is_not_pending_in_the_next_turn(converse):
    records = records_of("claude")
    converse("claude", [*records, records[0]])
    assert command_of(seen_as_itself("claude/tall-dialog")) is None


def test_one_of_two_pending_calls_is_not_shown(converse):
    converse("claude", with_another_call("claude"))
    assert command_of(seen_as_itself("claude/tall-dialog")) is None


def test_a_dialog_that_a_subagent_may_have_opened_gives_no_command(converse):
    transcript = converse("claude", records_of("claude"))
    alone = seen_as_itself("claude/tall-dialog")
    (folder := transcript.path.with_suffix("") / "subagents").mkdir(parents=True)
    call = with_another_call("claude", isSidechain=True)[-1]
    (folder / "agent-1.jsonl").write_text(json.dumps(call) + "\n")
    seen = seen_as_itself("claude/tall-dialog")
    assert command_of(seen) is None and seen.dialog.id != alone.dialog.id


def test_a_pending_call_that_lacks_a_row_of_the_screen_is_not_shown(converse):
    converse("claude", records_of("claude"))
    tall = captured("claude/tall-dialog")
    rows = [row.replace("--force", "--mirror") for row in tall.rows]
    seen = read(Screen(rows, (0, 0), 100, tall.modes), "claude")
    assert dialog_command.is_cut(seen) and command_of(seen) is None


def test_a_dialog_counts_as_cut_while_its_transcript_cannot_be_read(converse):
    path = converse("claude", []).path
    seen = seen_as_itself("claude/permission-dialog")
    assert not dialog_command.is_cut(seen)
    path.unlink()
    assert not dialog_command.is_cut(seen_as_itself("claude/permission-dialog"))
    path.mkdir()
    seen = seen_as_itself("claude/permission-dialog")
    assert dialog_command.is_cut(seen) and command_of(seen) is None
