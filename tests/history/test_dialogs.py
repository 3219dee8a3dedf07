"""A session's dialogs in its history: who answered, whether that approved, how long each stood."""

import json
import time
from pathlib import Path

import pytest
from support.past import dialogs_of
from support.world import eventually

from surrogate.agents import profiles
from surrogate.audit import log, timeline
from surrogate.detect import dialog_request
from surrogate.detect.dialog import Choice, Dialog
from surrogate.detect.transcript import Transcript
from surrogate.gateway import audit_records
from surrogate.history import dialogs
from surrogate.history.conversations import Span, Use

T = 1_700_000_000.0


def history_with(*needs, hooked=True, **agent):
    hints = {"pid": 7, "profile": "claude"}
    agents = [{"hints": hints, "started": T - 100, "hooked": hooked, **agent}]
    return {"agents": agents, "runs": [], "needs": [*needs]}


def need(name, since, until=None, **more):
    found = {"kind": "dialog", "id": name, "detail": "?", "since": T + since, "call": f"c-{name}"}
    return found | ({"until": T + until, "until_is_exact": True} if until else {}) | more


def answer(name, asked, at, **more):
    """A record of an answer. One with no actor was given in the terminal."""
    times = {"asked_at": log.timestamp(T + asked), "ts": log.timestamp(T + at)}
    record = {"id": f"a-{name}-{at}", "action": "answer", "decision": "allow", "call": f"c-{name}"}
    by = {"dialog_id": name} if "actor_kind" in more else {"via": "terminal"}
    return timeline.folded([{**record, **times, "approves": True, **by, **more}])


def told(found):
    return [(each.by, each.is_approval) for each in found]


@pytest.mark.parametrize(
    ("agent", "label", "is_permission", "expected"),
    [
        ("claude", "Yes", True, True),
        ("claude", "Yes, and don't ask again for touch commands", True, True),
        ("codex", "No, and tell Codex what to do differently (esc)", True, False),
        ("opencode", "Reject", True, False),
        ("gemini", "cancel", True, False),
        ("gemini", "Modify with external editor", True, None),
        ("claude", "Yes", False, False),  # The model's own question, or a plan.
        ("claude", "Yes, I trust this folder", None, False),
        ("claude", "Dark mode", None, False),
        ("generic", "Yes", None, None),
    ],
)
def test_only_consent_to_a_tool_call_is_an_approval(agent, label, is_permission, expected):
    assert dialog_request.approves(profiles.named(agent), label, is_permission) is expected


@pytest.mark.parametrize(
    ("presses", "label"),
    [
        (["\r"], "Yes (y)"),
        (["y"], "Yes (y)"),
        (["2"], "No"),
        (["\x1b"], "cancel"),
        (["\x1b[B"], ""),
    ],
)
def test_a_key_from_the_page_chooses_what_it_would_at_the_keyboard(presses, label):
    dialog = Dialog("?", (Choice(1, "Yes (y)", True), Choice(2, "No", False)), numbered=True)
    assert audit_records._chosen_by(presses, dialog) == label


def test_a_dialog_that_several_sources_tell_of_counts_once():
    past = history_with(need("a", 0, 11), need("b", 20, 25))
    broken = answer("a", 0, 5, actor_kind="agent", decision="fail", delivery="unconfirmed")
    refused = answer("b", 20, 21, actor_kind="agent", decision="deny")
    moved = answer("b", 20, 22, actor_kind="person", action="keys", answers=False)
    logged = [broken, answer("a", 0, 10, actor_kind="script"), refused, moved, answer("b", 20, 900)]
    found = dialogs.oldest_first(past, logged)
    assert told(found) == [("script", True), ("terminal", True)]
    assert dialogs.blocked_seconds(found, 0) == 10 + 5  # The long run of `b` is no waiting.
    assert dialogs.unknown(past, found, 0) == {}


def test_blocked_time_counts_overlaps_once_and_only_from_the_start():
    past = history_with(need("a", 0, 30), need("b", 10, 40), need("c", 12, 13), need("d", -9, -8))
    assert dialogs.blocked_seconds(dialogs.oldest_first(past, [], T + 5), T + 5) == 35


def test_a_dialog_that_stands_counts_up_to_now_unless_its_agent_has_ended():
    before = time.time()
    (found,) = dialogs.oldest_first(history_with(need("a", 0)), [])
    assert found.stands and told([found]) == [(None, False)]
    assert dialogs.blocked_seconds([found], 0) >= before - T
    past = history_with(need("a", 0), ended=T + 50)
    found = dialogs.oldest_first(past, [])
    assert dialogs.blocked_seconds(found, 0) is None
    assert "blocked_seconds" in dialogs.unknown(past, found, 0)


def test_what_an_agent_with_no_hook_was_answered_is_not_claimed_to_be_whole():
    assert {*dialogs.unknown(history_with(hooked=False), [], T)} == {"approvals", "blocked_seconds"}
    assert dialogs.unknown(history_with(hooked=False, ended=T - 1), [], T) == {}


@pytest.mark.parametrize("pid", [7, 8], ids=["known agent", "unknown agent"])
def test_the_answers_of_an_earlier_release_are_read_by_their_words(pid):
    def logged(choice, text):
        record = {"id": choice + text, "action": "answer", "decision": "allow", "agent_pid": pid}
        said = {"choice": choice, "asked": "touch x", "dialog": f"{text}\n  1. Yes\n  2. No"}
        return timeline.folded([{**record, **said, "ts": log.timestamp(T), "actor_kind": "agent"}])

    asks = "Do you want to proceed?"
    actions = [logged(label, asks) for label in ("Yes", "No", "cancel")]
    actions += [logged("Yes, I trust this folder", "Trust?"), logged("Yes", "Is it blue?")]
    found = dialogs.oldest_first(history_with(), actions)
    assert [each.is_approval for each in found] == [True, False, False, False, None]
    assert dialogs.blocked_seconds(found, 0) is None


def test_a_persons_decisions_in_a_transcript_count_unless_the_log_has_them(tmp_path):
    def call(name, at, source):
        use = {"type": "tool_use", "id": f"c-{name}", "name": "Bash", "input": {"command": name}}
        result = {"type": "tool_result", "tool_use_id": f"c-{name}"}
        decided = {"permissionDecision": {"decision": "accept", "source": source}}
        for kind, block, late, more in (("assistant", use, 0, {}), ("user", result, 9, decided)):
            stamp = log.timestamp(T + at + late)
            yield {"type": kind, "timestamp": stamp, "message": {"content": [block]}, **more}

    sources = {
        "a": "user_temporary",
        "b": "user_temporary",
        "rule": "config",
        "d": "user_temporary",
    }
    lines = [r for n, each in enumerate(sources.items()) for r in call(each[0], 10 * n, each[1])]
    (path := Path(tmp_path, "t.jsonl")).write_text("".join(f"{json.dumps(r)}\n" for r in lines))
    past = history_with(hooked=False)
    span = Span(Transcript("claude", path), [Use(0.0, float("inf"))])
    decisions = dialogs.Decisions(past, 0.0)
    assert len([*decisions.noting(span, span.records())]) == len(lines)
    logged = [
        answer("a", 0, 3, actor_kind="agent"),
        answer("b", 10, 13, actor_kind="script", call=None),
    ]
    found = dialogs.oldest_first(past, logged, 0.0, decisions)
    assert told(found) == [("agent", True), ("script", True), ("terminal", True)]
    assert found[-1].asked == "d"


def watched(world, word):
    """Have the agent ask, and wait until the hook's watcher has seen the dialog."""
    dialog = world.surrogate("--json", "type", "--wait", "agent", word).json["dialog"]
    eventually(lambda: any(each.stands for each in dialogs_of(world)))
    return dialog


@pytest.mark.slow
@pytest.mark.parametrize("hooked", [True, False])
def test_answers_through_surrogate_have_their_times_and_meaning(world, hooked):
    (world.hooked_agent if hooked else world.agent)()
    for choice in ("yes", "no"):
        before = time.time()
        dialog = world.surrogate("--json", "type", "--wait", "agent", "MOCK:TOOL=x").json["dialog"]
        seen = time.time()
        world.ok("answer", "agent", choice, "--dialog", dialog["id"])
        eventually(lambda: world.status("agent") == "idle")
        last = dialogs_of(world)[-1]
        assert before < last.opened < seen < last.closed and last.asked == "touch x"
    assert told(dialogs_of(world)) == [("script", True), ("script", False)]


@pytest.mark.slow
def test_a_dialog_that_stood_when_its_agent_died_was_not_answered(world):
    agent = world.hooked_agent()
    watched(world, "MOCK:TOOL=marker")
    agent.kill()
    (found,) = eventually(lambda: [each for each in dialogs_of(world) if each.closed])
    assert found.outlasted_agent and told([found]) == [(None, False)]
    eventually(lambda: not world.running(lambda argv: "answer_watcher" in " ".join(argv)))


@pytest.mark.slow
def test_an_answer_in_the_pane_outlasts_an_agent_that_dies_before_it_tells(world):
    agent = world.hooked_agent()
    watched(world, "MOCK:TOOL=marker")
    before = time.time()
    agent.decline()
    eventually(lambda: not world.running(lambda argv: "answer_watcher" in " ".join(argv)))
    agent.kill()
    (found,) = dialogs_of(world)
    assert (found.by, found.outlasted_agent) == ("terminal", False) and not found.is_approval
    assert found.opened < before < found.closed


@pytest.mark.slow
def test_any_look_at_a_dialog_shows_that_no_rule_has_answered_it(world):
    world.hooked_agent()
    watched(world, "MOCK:TOOL=marker")
    for watcher in world.running(lambda argv: "answer_watcher" in " ".join(argv)):
        watcher.kill()
    for note in world.state.glob("hooks/*/shown-*"):
        note.unlink()
    assert world.status("agent") == "awaiting-approval"
    world.press("agent", "\r")
    (logged,) = eventually(lambda: world.ok("audit", "--action", "answer")["actions"])
    assert (logged["via"], logged["approves"]) == ("terminal", True)
