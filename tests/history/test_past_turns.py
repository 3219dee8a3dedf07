"""Turns, tokens and conversations, from the records of the real Claude Code and Codex.

The captures come from the rig, with long strings cut short and bulky records left out. In those
named `deaths`, the agent dies in each turn but the last, and is resumed.
"""

import fcntl
import json
import math
import os
import shutil
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from support.captures import TRANSCRIPTS
from support.world import json_lines

from surrogate.agents.transcript_events import ToolResult
from surrogate.detect import transcript
from surrogate.detect.transcript import Transcript
from surrogate.history import conversations, turns, usage
from surrogate.history.conversations import Span, Use

CAPTURES = TRANSCRIPTS / "history"
ROLLOUTS = "codex/sessions/2027/01/01/rollout-2027-01-01T"
NAMES = {
    "claude-mixed": "claude/mixed.jsonl",
    "claude-deaths": "claude/deaths.jsonl",
    "claude-resumed": "claude/resumed.jsonl",
    "claude-queued": "claude/queued.jsonl",
    "claude-branch": "claude/branch.jsonl",
    "codex-mixed": f"{ROLLOUTS}07-46-07-01a2d036-92fa-73e1-b46e-fa518ffc5ac8.jsonl",
    "codex-deaths": f"{ROLLOUTS}07-44-40-01a2d035-4160-7703-818d-44322eefc49f.jsonl",
}
# The agent of each was started anew at these times, a moment after the one before had died.
CLAUDE_STARTS = "44:37 44:44 44:50.2 44:56.2 45:02.6 45:10 45:17.4 45:23.6 45:29.8 45:36"
CODEX_STARTS = "44:37 44:54 45:08.5 45:25 45:40.2 45:54.3 46:08.6 46:26.1 46:41"


@pytest.fixture
def captured(tmp_path):
    shutil.copytree(CAPTURES, tmp_path / "home")
    for file in (tmp_path / "home").rglob("*"):
        os.utime(file, (at("59:00"), at("59:00")))
    return lambda name: Transcript(name.partition("-")[0], tmp_path / "home" / NAMES[name])


def at(minute_and_second):
    return (
        datetime.fromisoformat(f"2027-01-01T07:{minute_and_second}").replace(tzinfo=UTC).timestamp()
    )


def history_of(found, *starts, ended=None, **more):
    """A history whose agents had this conversation. The last one runs, unless it has `ended`."""
    times = [*map(at, starts or ["00:00"]), at(ended) if ended else None]
    agents = [
        {"hints": {"profile": found.format}, "conversations": [str(found.path)], "started": start}
        | ({"ended": end} if end else {})
        for start, end in pairwise(times)
    ]
    agents[-1] |= more
    return {"agents": agents}


def outcomes(past, since=0.0):
    return " ".join(turn.outcome for turn in [*turns.newest_first(past, since)][::-1])


def requests(past):
    found = []
    for span in conversations.spans(past):
        for _ in usage.counting(span, span.records(), 0.0, lambda each, _: found.append(each)):
            pass
        usage.count_subagents(span, 0.0, lambda each, _: found.append(each))
    return found


def cut_at(found, when):
    """Take out the records from this time on."""
    stamp = f'"timestamp":"2027-01-01T07:{when}'
    lines = found.path.read_text().splitlines(keepends=True)
    place = next(place for place, line in enumerate(lines) if stamp in line)
    found.path.write_text("".join(lines[:place]))
    return found


def test_each_kind_of_claudes_turns(captured):
    """Two declines, a cancel, one with no record, retries, a queue, compactions, a subagent."""
    past = history_of(captured("claude-mixed"))
    assert outcomes(past) == "answered " + "interrupted " * 4 + "answered " * 5 + "answered"
    delegating = [*turns.newest_first(past)][1]
    assert delegating.words == "Mock reply 24." and 2 < delegating.ended - delegating.began < 3


def test_claudes_queued_messages_share_one_turn(captured):
    found = [*turns.newest_first(history_of(captured("claude-queued")))]
    assert [(turn.outcome, len(turn.messages)) for turn in found] == [
        ("answered", 3),
        ("answered", 1),
    ]


def test_a_branch_of_claudes_has_only_its_own_turns_and_requests(captured):
    past = history_of(captured("claude-branch"))
    assert [turn.words for turn in turns.newest_first(past)] == ["After"]
    assert len(requests(past)) == 1


def test_each_kind_of_codexs_turns(captured):
    past = history_of(captured("codex-mixed"))
    expected = "answered failed answered answered failed answered answered answered"
    assert outcomes(past) == "answered " + "interrupted " * 4 + expected
    delegating, compacted = [*turns.newest_first(past)][2:4]
    assert delegating.words.startswith("Outer\n\nIts subagent reported:")
    assert compacted.ended == at("46:26.045")  # A compaction by hand follows, and is no part of it.


def test_claude_is_cut_off_however_it_dies(captured):
    """SIGHUP, SIGTERM and SIGKILL, each as the model writes, in a tool call and at a dialog."""
    past = history_of(captured("claude-deaths"), *CLAUDE_STARTS.split())
    assert outcomes(past) == "cut_off " * 9 + "answered"


def test_codex_is_cut_off_only_when_its_daemon_is_killed(captured):
    past = history_of(captured("codex-deaths"), *CODEX_STARTS.split())
    expected = (
        "answered answered interrupted interrupted answered cut_off answered cut_off answered"
    )
    assert outcomes(past) == expected


def test_a_turn_in_the_daemon_counts_to_its_end_but_the_next_is_not_the_sessions(captured):
    past = history_of(captured("codex-deaths"), "44:37", ended="44:45")
    assert outcomes(past) == "answered"
    assert [each.id for each in requests(past)] == ["resp_1"]


def test_a_turn_is_under_way_for_as_long_as_the_daemon_holds_its_thread(captured):
    found = cut_at(captured("codex-deaths"), "44:51")
    past = history_of(found, "44:37", ended="44:45")
    lock = found.path.parents[4] / f"thread-writer-locks/{found.reader.id(found.path)}.lock"
    lock.parent.mkdir()
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        os.utime(lock, (at("44:41"), at("44:41")))
        assert outcomes(past) == "under_way"
        os.utime(lock, (at("44:50"), at("44:50")))  # A later daemon has it.
        assert outcomes(past) == "cut_off"
        os.utime(lock, (at("44:41"), at("44:41")))
    assert outcomes(past) == "cut_off"


@pytest.mark.parametrize(
    ("facts", "outcome"),
    [
        ({}, "under_way"),
        ({"ended": "48:20"}, "cut_off"),
        ({"ended": "48:20", "rested": at("48:15")}, "interrupted"),
        ({"ended": "48:20", "rested": at("48:13")}, "cut_off"),
        ({"rested": at("48:15")}, "interrupted"),
    ],
)
def test_a_last_turn_with_no_end(captured, facts, outcome):
    past = history_of(captured("claude-resumed"), "48:00", "48:11", **facts)
    assert outcomes(past) == f"cut_off answered {outcome}"


def test_a_conversation_that_is_left_in_mid_turn_is_not_cut_off(captured):
    past = history_of(captured("claude-resumed"), "48:11", ended="48:20")
    past["agents"][0]["conversations"].append("/unwritten.jsonl")
    assert turns.last(past).outcome == "interrupted"


def test_a_turn_waits_for_its_subagent_while_others_pass(captured):
    found = cut_at(captured("claude-mixed"), "47:49")
    *_, waits = records = json_lines(found.path)
    other = {"type": "user", "promptSource": "typed", "message": {"content": "meanwhile"}}
    others = [{**each, "timestamp": "2027-01-01T07:47:48Z"} for each in (other, waits)]
    found.path.write_text("".join(f"{json.dumps(each)}\n" for each in records + others))
    assert outcomes(history_of(found), at("47:47")) == "under_way answered"
    assert outcomes(history_of(found, ended="47:50"), at("47:47")) == "cut_off answered"


def test_only_the_turns_of_the_sessions_own_time_count(captured):
    found = captured("claude-mixed")
    assert outcomes(history_of(found, "47:33", ended="47:36")) == "answered cut_off"
    assert outcomes(history_of(found), at("47:48")) == "answered answered"
    lent = {str(found.path): [at("47:35.2"), at("47:51")]}
    past = history_of(found, "47:33", lent=lent)
    assert outcomes(past) == "answered answered"
    assert [each.id for each in requests(past)] == ["msg_25", "msg_11"]


@pytest.mark.parametrize("name", NAMES)
def test_the_outline_has_all_that_the_history_needs(captured, name):
    found = captured(name)
    span, format = Span(found, [Use(0.0, math.inf)]), found.reader

    def read(records):
        counted, decided, calls = [], set(), set()
        records = [*usage.counting(span, records, 0.0, lambda each, _: counted.append(each))]
        for record in (each for each in records if "message" in each):
            for step in format.tool_steps(record):
                if not isinstance(step, ToolResult):
                    calls.add(step.id)
                elif step.by_user:
                    decided.add(step.id)
        return [*turns.of_span(span, records)], counted, decided & calls

    assert read(span.records()) == read(format.records(found.path))


@pytest.mark.parametrize("name", ["claude-mixed", "codex-mixed"])
def test_the_turns_are_those_that_a_stream_of_events_sees(captured, name):
    found = captured(name)
    live = [(turn.reply or turn.failure) for _, turn in transcript.turns_in(found.since(0.0))]
    assert [turn.words for turn in turns.newest_first(history_of(found))][::-1] == live


def test_claudes_requests_count_once_with_subagents_and_compactions(captured):
    found = requests(history_of(captured("claude-mixed")))
    names = Counter(each.id if each.id.startswith("msg_") else "compaction" for each in found)
    served = (2, 4, 6, 7, 11, 13, 14, 15, 18, 21, 22, 23, 24, 25)
    assert names == {**{f"msg_{n}": 1 for n in served}, "compaction": 4}
    assert {each.model for each in found} == {"claude-opus-5-6"}
    assert next(each for each in found if each.id == "msg_15")[2:6] == (999_000, 35, 665, 65)


def test_codexs_requests_count_once_with_subagents_and_compactions(captured):
    found = requests(history_of(captured("codex-mixed")))
    served = (1, 3, 4, 10, 12, 13, 14, 15, 17, 18, 19, 20, 21, 22)
    assert Counter(each.id for each in found) == {f"resp_{n}": 1 for n in served}
    assert {each.model for each in found} == {"mock-model"}


def test_an_older_codex_has_only_its_running_count(captured):
    found = captured("codex-deaths")
    cut_at(found, "45:56")
    expected = [each[1:] for each in requests(history_of(found))]
    lines = found.path.read_text().splitlines(keepends=True)
    found.path.write_text("".join(line for line in lines if "token_usage_record" not in line))
    assert [each[1:] for each in requests(history_of(found))] == expected
