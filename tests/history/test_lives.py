"""Turns and tokens from the records of the real Gemini CLI, opencode and pi.

Each `life` is a run of tests/agents/test_real_report.py, and `mock.usage` is what the mock model
logged in it. In `deaths`, the agent dies in each turn but the first and the last, and is resumed.
"""

import json
import math
import shutil
import tracemalloc
from collections import Counter

import pytest
from support.captures import TRANSCRIPTS, stored
from support.world import json_lines

from surrogate import history
from surrogate.agents.transcript_events import time_of
from surrogate.audit import log
from surrogate.detect.transcript import Transcript
from surrogate.history import conversations, dying, turns, usage
from surrogate.history.conversations import Span, Use
from surrogate.model.settings import Settings

LIVES = TRANSCRIPTS / "lives"
AGENTS = ("gemini", "opencode", "pi")
TOKENS = ("input", "output", "cache_read", "cache_write")


def opencode_rows():
    return json_lines(LIVES / "opencode/life.jsonl")


@pytest.fixture
def life(tmp_path):
    """Gives an agent's two conversations: the one before its /clear, and the one after."""

    def transcripts(agent):
        if agent == "opencode":
            first, second, *_ = rows = opencode_rows()
            database = stored(tmp_path, agent, rows).path.parent
            return [Transcript(agent, database / each["id"]) for each in (first, second)]
        folder = shutil.copytree(LIVES / agent, tmp_path / agent)
        return [Transcript(agent, path) for path in sorted(folder.glob("life-*"))]

    return transcripts


def whole(found):
    return Span(found, [Use(0.0, math.inf, runs=False)])


def turns_in(found):
    return [*turns.of_span(whole(found), whole(found).records())][::-1]


def requests_in(span, since=0.0):
    requests = []
    for _ in usage.counting(span, span.records(), since, lambda each, _: requests.append(each)):
        pass
    usage.count_subagents(span, since, lambda each, _: requests.append(each))
    return requests


def figures(request):
    return request["model"], *(request[key] for key in TOKENS)


@pytest.mark.parametrize("agent", AGENTS)
def test_each_recorded_request_counts_once_with_its_model(life, agent):
    kinds = {"turn"} if agent == "gemini" else {"turn", "compaction"}
    logged = json_lines(LIVES / agent / "mock.usage")
    wanted = [each for each in logged if each["kind"] in kinds]
    if agent == "pi":  # It has counted the reply that was interrupted, as far as that got.
        wanted.append(next(each for each in logged if each["kind"] == "broken"))
    found = [each._asdict() for one in life(agent) for each in requests_in(whole(one))]
    assert Counter(map(figures, found)) == Counter(map(figures, wanted))


@pytest.mark.parametrize("agent", AGENTS)
def test_each_outcome_is_told(life, agent):
    declined = "answered" if agent == "pi" else "interrupted"
    outcomes = f"answered failed answered {declined} answered interrupted answered"
    assert [turn.outcome for turn in turns_in(life(agent)[0])] == outcomes.split()


@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_a_subagent_counts_only_for_its_own_time(life, agent):
    found = life(agent)[1]
    delegated = next(turn for turn in turns_in(found) if turn.words == "Outer")
    counts = [
        len(requests_in(whole(found), at)) for at in (delegated.began, delegated.ended + 0.001)
    ]
    # Gemini CLI asks a subagent once more, for its report.
    assert counts[0] - counts[1] == (4 if agent == "gemini" else 3)


def test_an_opencode_turn_ends_when_its_last_reply_does(life):
    rows = (row["data"] for row in opencode_rows() if row["table"] == "message")
    times = next(row["time"] for row in rows if "Aborted" in str(row.get("error")))
    assert turns_in(life("opencode")[0])[-2].ended == pytest.approx(
        times["completed"] / 1000, abs=0.001
    )


def test_opencode_may_go_on_after_a_declined_call(tmp_path):
    rows = opencode_rows()
    asked = next(row["message_id"] for row in rows if "TOOL=by-hand" in str(row))
    found = stored(tmp_path, "opencode", [row for row in rows if row["id"] != asked])
    assert [turn.outcome for turn in turns_in(found)][2:5] == ["answered"] * 2 + ["interrupted"]


def test_geminis_made_up_reply_answers_no_turn():
    found = Transcript("gemini", LIVES / "gemini/deaths.jsonl")
    replies = [turn.words for turn in turns_in(found) if turn.outcome == "answered"]
    assert replies == ["Mock reply 1.", "End"] and len(turns_in(found)) == 8


def test_a_fork_of_pi_counts_nothing_that_it_has_copied(life):
    found = life("pi")[0]
    header, *records = json_lines(found.path)
    asked = [each for each in records if each.get("message", {}).get("role") == "user"][-1]
    header |= {"parentSession": "earlier.jsonl", "timestamp": asked["timestamp"]}
    found.path.write_text("".join(json.dumps(each) + "\n" for each in (header, *records)))
    agent = {"hints": {"profile": "pi"}, "conversations": [str(found.path)], "started": 0.0}
    (span,) = conversations.spans({"agents": [agent]})
    assert len(requests_in(span)) == len([*turns.of_span(span, span.records())]) == 1


def test_a_count_that_is_no_number_costs_only_its_request(life):
    found = life("pi")[0]
    before = requests_in(whole(found))
    found.path.write_text(found.path.read_text().replace('"output":21,', '"output":"21",', 1))
    assert requests_in(whole(found)) == before[:-1]


@pytest.mark.parametrize("agent", ["opencode", "pi"])
@pytest.mark.parametrize(
    ("evidence", "outcome"),
    [
        (None, "cut_off"),
        ("seen as it died", "cut_off"),
        ("seen later", "interrupted"),
        ("cancel", "interrupted"),
        ("cancel of another", "cut_off"),
    ],
)
def test_a_last_abort_is_a_death_unless_shown_to_be_none(
    life, tmp_path, monkeypatch, agent, evidence, outcome
):
    found = life(agent)[0]
    *_, aborted, later = turns_in(found)
    ended = later.began - 0.001
    alive = aborted.ended + {"seen as it died": 1, "seen later": 60}.get(evidence, -60)
    monkeypatch.setattr(history, "last_alive", lambda *_: alive)
    cancel = {"action": "cancel", "decision": "allow", "ts": log.timestamp(aborted.ended)}
    monkeypatch.setattr(log, "since", lambda *_: [{**cancel, "target_key": evidence}])
    its = {"hints": {"profile": agent}, "conversations": [str(found.path)], "key": "cancel"}
    past = {"origin": "", "runs": [], "agents": [its | {"started": 0.0, "ended": ended}]}
    (span,) = conversations.spans(past)
    dying.note(
        Settings({}, tmp_path, "/"), past, past["agents"][0], span.transcript, span.records()
    )
    assert turns.last(past).outcome == outcome


@pytest.mark.parametrize(("before", "is_its"), [(0.02, True), (60, False), (-60, False)])
def test_opencodes_log_tells_a_cancel_of_that_very_reply(life, before, is_its):
    found, other = life("opencode")
    at = turns_in(found)[-2].ended
    assert not found.reader.was_cancelled(found.path, at)
    (file := found.path.parents[1] / "log/opencode.log").parent.mkdir()
    line = "timestamp={} level=INFO run=3db8da4c message=cancel session.id={}\n"
    file.write_text(
        line.format(log.timestamp(at - before), found.path.name)
        + line.format(log.timestamp(at - 0.01), other.path.name)
    )
    assert found.reader.was_cancelled(found.path, at) == is_its


@pytest.mark.slow
def test_reading_gemini_takes_no_more_memory_for_a_longer_chat(tmp_path):
    def peak(count):
        reply = next(r for r in json_lines(LIVES / "gemini/life-1.jsonl") if r.get("tokens"))
        asked = {"type": "user", "content": "a", "timestamp": reply["timestamp"]}
        records = [*[asked, reply] * count, {**asked, "displayContent": "other words"}]
        found = stored(tmp_path, "gemini", [{**r, "id": str(n)} for n, r in enumerate(records)])
        span = whole(found)
        tracemalloc.start()
        counted = usage.counting(span, span.records(), time_of(reply), lambda *_: None)
        assert sum(1 for _ in turns.of_span(span, counted)) == count + 1
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    _, short, long = map(peak, (1, 2_000, 6_000))  # The first one imports what the others need.
    assert long < 1.2 * short
