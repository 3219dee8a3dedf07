"""An agent that looks idle is between turns only if its records agree."""

import json
import time
from datetime import UTC, datetime

import pytest
from support.captures import captured, read

from surrogate.detect import agent
from surrogate.detect.agent import TurnObserver, TurnState
from surrogate.system import processes

ID = "0123456789ab"
SAID = {"type": "user_message", "message": f"[SURROGATE from=outside id={ID}] go [/SURROGATE]"}
STARTED = {"type": "task_started"}
ASIDE = {"type": "agent_message", "message": "Let me see."}
ENDED = {"type": "task_complete", "last_agent_message": "Done."}


@pytest.fixture
def rollout(monkeypatch, tmp_path):
    """Writes the transcript of a thread of Codex."""
    monkeypatch.setattr(processes, "environment", lambda pid: {"HOME": str(tmp_path)})
    monkeypatch.setattr(processes, "started", lambda pid: 0.0)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def write(thread, *events):
        now = datetime.now(UTC).isoformat()
        rows = [{"type": "session_meta", "payload": {"session_id": thread}}]
        rows += [{"type": "event_msg", "payload": event} for event in events]
        path = tmp_path / f".codex/sessions/2026/12/31/rollout-{thread}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps({**row, "timestamp": now}) + "\n" for row in rows))

    return write


def state(seconds_ago, observer=None):
    """Of an idle Codex that got a message so long ago."""
    seen, sent = read(captured("codex/finished"), "codex"), time.time() - seconds_ago
    seen.screen.title = "go | demo"  # A thread that has had a message is named in the title.
    memory = {"entered": sent, "message": {"id": ID, "agent": seen.program.pid, "sent": sent}}
    return (observer or TurnObserver()).state(seen, memory)


@pytest.mark.parametrize(
    ("events", "seconds_ago", "expected"),
    [
        ([STARTED, SAID, ASIDE, ENDED], 1, TurnState.OVER),
        ([], 1, TurnState.UNCLEAR),
        ([], 5, TurnState.UNCLEAR),
        ([], 60, TurnState.OVER),
        ([STARTED, SAID], 5, TurnState.UNDER_WAY),
        ([STARTED, SAID, ASIDE], 5, TurnState.UNCLEAR),
    ],
)
def test_the_last_messages_turn_must_have_ended(rollout, events, seconds_ago, expected):
    rollout("main", *events)
    assert state(seconds_ago) == expected


def test_a_turn_with_no_end_on_record_is_over_once_the_screen_has_stood_still(rollout, monkeypatch):
    monkeypatch.setattr(agent, "QUIET_AFTER_TEXT", 0.05)
    rollout("main", STARTED, SAID, ASIDE)
    observer = TurnObserver()
    assert state(5, observer) == TurnState.UNCLEAR
    time.sleep(0.06)
    assert state(5, observer) == TurnState.OVER
