"""Which failures pass, and when a limit is reset. The words are from agents and their reports."""

import json
import subprocess
from datetime import datetime

import pytest

from surrogate.agents import limits
from surrogate.detect.transcript import Transcript, Turn


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


NOON = at("2026-07-04T12:00:00Z")
CODEX = "You've hit your usage limit. Visit the settings to purchase more credits or try again"


@pytest.mark.parametrize(
    "words",
    [
        "API Error: 529 Overloaded",
        "API Error: Request rejected (429) · This request would exceed your account's rate limit.",
        '429 {"type":"error","error":{"type":"rate_limit_error"}}',
        '[API Error: {"error":{"code":503,"message":"The model is busy."}}]',
        "unexpected status 502 Bad Gateway: x",
        "exceeded retry limit, last status: 429 Too Many Requests",
        "stream disconnected before completion: error sending request",
        "API Error: Unable to connect to API (ECONNRESET)",
        "[API Error: exception TypeError: fetch failed sending request]",
        "Connection error.",
    ],
)
def test_these_pass_and_name_no_time(words):
    assert limits.public_facts(limits.cause(words, NOON)) == {"retryable": True}


@pytest.mark.parametrize(
    "words",
    [
        "Please run /login · API Error: 401 overloaded, try again in 5s",
        "Credit balance is too low",
        '429 {"error":{"type":"insufficient_quota","message":"Check your plan and billing."}}',
        "Quota exceeded. Check your plan and billing details.",
        f"{CODEX} later.",
        "[API Error: You have exhausted your daily quota on this model.]",
        '[API Error: {"code":429,"message":"Quota exceeded, limit: 0. Please retry in 40s."}]',
        "429 Request too large for this model on tokens per min. Try again in 1s.",
        "Prompt is too long: 503000 tokens",
        "API Error: Claude Code is unable to respond, since this may violate our Usage Policy",
        "it wrote 500 lines, and something new went wrong",
        "",
    ],
)
def test_these_last(words):
    assert limits.public_facts(limits.cause(words, NOON)) == {"retryable": False}


@pytest.mark.parametrize(
    ("words", "written", "reset"),
    [
        ("limit · resets 5:40pm (Europe/Berlin)", "2026-07-04T12:00Z", "2026-07-04T15:41Z"),
        ("limit · resets 12:50am (America/Los_Angeles)", "2026-07-04T05:00Z", "2026-07-04T07:51Z"),
        ("limit · resets 12pm (UTC)", "2026-07-04T13:00Z", "2026-07-05T12:01Z"),
        # The minute that is under way, or just over, is not tomorrow's.
        ("limit · resets 11:16am (UTC)", "2026-07-04T11:16:30Z", "2026-07-04T11:17Z"),
        ("limit · resets 11:59pm (UTC)", "2026-07-05T00:01Z", "2026-07-05T00:00Z"),
        ("limit · resets Apr 1 at 9am (Asia/Tokyo)", "2026-03-28T00:00Z", "2026-04-01T00:01Z"),
        ("limit · resets Jan 3, 6:52pm (UTC)", "2026-12-30T00:00Z", "2027-01-03T18:53Z"),
        # Summer time begins in this night, and ends in the next two, where 2:30 comes twice.
        ("limit · resets 4am (Europe/Berlin)", "2026-03-28T23:00Z", "2026-03-29T02:01Z"),
        ("limit · resets 2:30am (Europe/Berlin)", "2026-10-24T23:00Z", "2026-10-25T00:31Z"),
        ("limit · resets 2:30am (Europe/Berlin)", "2026-10-25T00:50Z", "2026-10-25T01:31Z"),
        (f"{CODEX} in 5 days 22 hours 11 minutes.", "2026-07-04T00:00Z", "2026-07-09T22:12Z"),
        (
            "Your usage limit is hit. Try again in ~42 min.",
            "2026-07-04T00:00Z",
            "2026-07-04T00:43Z",
        ),
        ("Your quota will reset after 1h2m3s.", "2026-07-04T00:00Z", "2026-07-04T01:02:03Z"),
        ("429 Check your billing. Retry in 40.5s.", "2026-07-04T00:00Z", "2026-07-04T00:00:40.5Z"),
        ("Rate limit. Try again in 250ms.", "2026-07-04T00:00Z", "2026-07-04T00:00:00.25Z"),
    ],
)
def test_a_reset_is_counted_from_when_the_failure_was_written(words, written, reset):
    cause = limits.cause(words, at(written))
    assert (cause.is_passing, cause.reset) == (True, at(reset))


@pytest.mark.parametrize(
    "words",
    [
        "429 resets 5pm (Nowhere/Land)",
        "429 resets Feb 31, 5pm (UTC)",
        "429 resets 5:99pm (UTC)",
        "429 try again in 999999999 days",
    ],
)
@pytest.mark.parametrize("written", [NOON, float("inf")])
def test_a_time_that_cannot_be_read_is_left_out(words, written):
    assert limits.public_facts(limits.cause(words, written)) == {"retryable": True}


@pytest.mark.parametrize(
    ("zone", "clock", "reset"),
    [
        ("Asia/Tokyo", "11:16 PM", "2026-07-04T14:17:00.000Z"),
        (":America/New_York", "Jul 6th, 2026 6:53 PM", "2026-07-06T22:54:00.000Z"),
        ("XYZ-9", "11:16 PM", None),
    ],
)
def test_a_clock_with_no_zone_is_the_agents(zone, clock, reset):
    cause = limits.cause(f"{CODEX} at {clock}.", NOON)
    assert limits.public_facts(cause) == {"retryable": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/bin/sh", "-c", "echo; read x"], env={"TZ": zone}, **pipes) as agent:
        agent.stdout.readline()
        assert limits.public_facts(cause.for_process(agent.pid)).get("retry_at") == reset


def failed(tmp_path, agent, *records):
    file = tmp_path / "transcript.jsonl"
    stamped = ({"timestamp": "2026-07-04T12:00:00Z", **record} for record in records)
    file.write_text("".join(json.dumps(record) + "\n" for record in stamped))
    return limits.public_facts(Transcript(agent, file).last_turn().cause)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (
            {"error": "rate_limit", "quotaLimits": {"status": "rejected", "resetsAt": NOON + 42}},
            {"retryable": True, "retry_at": "2026-07-04T12:00:42.000Z"},
        ),
        ({"error": "billing_error", "apiErrorStatus": 429}, {"retryable": False}),
        ({"error": "unknown", "apiErrorStatus": 400}, {"retryable": False}),
    ],
)
def test_the_record_of_claude_code_outranks_its_words(tmp_path, facts, expected):
    asked = {"type": "user", "message": {"content": "go"}}
    words = {"content": "You've hit your limit · resets 3pm (UTC)"}
    error = {"type": "assistant", "isApiErrorMessage": True, "message": words, **facts}
    assert failed(tmp_path, "claude", asked, error) == expected


@pytest.mark.parametrize(
    ("words", "info", "expected"),
    [
        (
            f"{CODEX} at 3:00 PM.",
            "usage_limit_exceeded",
            {"retryable": True, "retry_at": "2026-07-04T12:00:42.000Z"},
        ),
        ("Your workspace is out of credits.", "usage_limit_exceeded", {"retryable": False}),
        ("x", {"http_connection_failed": {"http_status_code": 401}}, {"retryable": False}),
        ("x", {"http_connection_failed": {"http_status_code": None}}, {"retryable": True}),
        ("x", "internal_server_error", {"retryable": True}),
        ("overloaded", "context_window_exceeded", {"retryable": False}),
    ],
)
def test_the_records_of_codex_outrank_its_words(tmp_path, words, info, expected):
    windows = {"primary": {"used_percent": 100.0, "resets_at": NOON + 42}}
    windows["secondary"] = {"used_percent": 80.0, "resets_at": NOON + 9000}
    payloads = [
        {"type": "user_message", "message": "go"},
        {"type": "token_count", "rate_limits": windows},
        {"type": "task_complete", "error": {"message": words, "codex_error_info": info}},
    ]
    records = ({"type": "event_msg", "payload": payload} for payload in payloads)
    assert failed(tmp_path, "codex", *records) == expected


def test_the_message_by_which_claude_code_goes_on_by_itself_begins_a_turn(tmp_path):
    file = tmp_path / "transcript.jsonl"
    own = {"type": "user", "isMeta": True, "turnOrigin": "auto_continuation"}
    records = [
        {"type": "user", "message": {"content": "go"}},
        {"type": "assistant", "isApiErrorMessage": True, "message": {"content": "429"}},
        {**own, "message": {"content": "Your claude.ai usage limit has reset."}},
    ]
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert Transcript("claude", file).last_turn() == Turn()
