"""The real agents' records tell how each turn went, and outrank their screens."""

import json
import re
import time

import pytest
from support.captures import TRANSCRIPTS, captured, read, recorded, stored
from support.rig import AGENTS

from surrogate.detect import conversation, watermarks
from surrogate.detect.transcript import Transcript
from surrogate.gateway import hook_verdict
from surrogate.hosts.tmux import host as tmux
from surrogate.model.screen import Screen
from surrogate.store import session_state
from surrogate.system import polling, processes
from surrogate.verbs import read as verbs_read
from surrogate.waiting.turn import TurnWatch


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "environment", lambda pid: {"HOME": str(tmp_path)})
    monkeypatch.setattr(processes, "started", lambda pid: 0.0)
    monkeypatch.setattr(tmux, "commands", lambda session: [])
    monkeypatch.setattr(conversation, "_COMMAND_LINES", {})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return tmp_path


def message(records, word, sent=0):
    """The captured message that starts with this word."""
    return {
        "id": re.search(rf"id=(\w+)\] {word}", json.dumps(records))[1],
        "agent": 0,
        "sent": sent,
    }


@pytest.mark.parametrize("format", ["claude", "codex", "pi"])
def test_a_transcript_is_read_past_unknown_and_torn_records(tmp_path, format):
    path = tmp_path / "t.jsonl"
    real = (TRANSCRIPTS / f"{format}.jsonl").read_text()
    labelled = real.replace("A tool call", "[SURROGATE from=a-b id=0123456789ab] A tool call")
    path.write_text(labelled + '{"type":"novel","message":7}\n[1]\n{"type":"assis')
    transcript = Transcript(format, path)
    turn = transcript.turn_of({"id": "0123456789ab", "agent": 0, "sent": 0})
    assert (turn.finished, turn.reply, turn.followed) == (True, "Touched", True)
    assert transcript.turn_of({"id": "ffffffffffff", "agent": 0, "sent": 0}) is None
    events = list(transcript.newest_first())
    assert any(kind == "tool" and text.endswith(": touch marker") for kind, text, _ in events)
    assert not any("<" in text[:1] for kind, text, _ in events if kind == "user")
    assert "abort" in {kind for kind, _, _ in events}


@pytest.mark.parametrize("agent", AGENTS)
def test_each_outcome_is_read(home, agent):
    records = recorded(agent)
    transcript = stored(home, agent, records)
    words = ("full", "next", "tool", "failing", "retried", "interrupted", "last")
    turns = {word: transcript.turn_of(message(records, word)) for word in words}
    assert all(turn.finished for turn in turns.values())
    assert [word for word in words if turns[word].failure] == ["failing"]
    assert [word for word in words if turns[word].aborted] == ["interrupted"]
    assert "The mock refuses." in turns["failing"].failure and turns["failing"].reply is None
    assert turns["full"].reply.startswith("Full")  # A compaction follows it.
    replies = [turns[word].reply for word in ("next", "tool", "retried", "last")]
    assert replies == ["Next", "Touched", "Recovered", "Later"]
    assert transcript.last_turn() == turns["last"] and transcript.last_words() == "Later"
    said = [text for kind, text, _ in transcript.newest_first() if kind == "user"]
    assert all(text.startswith("[SURROGATE") for text in said) and len(said) == len(set(said))


def test_a_failure_that_pi_will_retry_has_not_ended_the_turn(home):
    records = recorded("pi")
    retry = next(n for n, record in enumerate(records) if record["type"] == "context_edit")
    ours = message(records, "retried")
    assert stored(home, "pi", records[:retry]).turn_of(ours).may_resume
    assert not stored(home, "pi", records[: retry + 1]).turn_of(ours).finished


def test_claude_code_records_a_rejection(home):
    records = recorded("claude")
    transcript = stored(home, "claude", records)
    turn = transcript.turn_of(message(records, "rejected"))
    assert turn.rejected and turn.failure.endswith("No secrets here")
    assert not any("secret" in text for _, text, _ in transcript.newest_first())


def test_codex_in_its_legacy_history_mode(home):
    records = recorded("codex-legacy")
    turn = stored(home, "codex", records).turn_of(message(records, "MOCK:SAY=Legacy"))
    assert (turn.finished, turn.reply) == (True, "Legacy")


def test_a_reply_that_quotes_the_words_for_working_is_not_work(home):
    screen = captured("codex/reply-quotes-working")
    rows = [row.replace("To stop it, press", "Working (3s •") for row in screen.styled_rows]
    working = Screen(rows, (screen.cursor_x, screen.cursor_y), 100, screen.modes, screen.title)
    assert read(screen, "codex").status == "idle" and read(working, "codex").status == "running"
    asked = re.search(r"MOCK:SAY=\w+", "".join(screen.rows))[0]
    text = json.dumps(recorded("codex-legacy"), ensure_ascii=False)
    text = text.replace("MOCK:SAY=Legacy", asked).replace(
        "Legacy", "Working (3s • esc to interrupt"
    )
    stored(home, "codex", json.loads(text))
    assert read(working, "codex").status == "idle"


@pytest.mark.parametrize("agent", ["codex", "pi", "gemini", "opencode"])
def test_a_conversation_is_known_by_what_the_screen_shows_of_it(home, agent):
    transcript = stored(home, agent, recorded(agent))
    for name, shown in (("idle-empty", None), ("finished", None), ("after-outcomes", transcript)):
        assert conversation.on_show(read(captured(f"{agent}/{name}"), agent), None) == shown


def test_pi_is_followed_into_the_folder_that_its_command_named(home, monkeypatch):
    (home / "my chats").mkdir()
    path = stored(home, "pi", recorded("pi")).path.rename(home / "my chats/demo.jsonl")
    monkeypatch.setattr(tmux, "commands", lambda session: ["$ pi --session-dir '~/my chats'"])
    assert conversation.on_show(read(captured("pi/after-outcomes"), "pi"), None).path == path


@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_a_rejection_that_has_no_record_is_read_from_the_screen_only_if_it_is_new(agent):
    seen, ours = read(captured(f"{agent}/after-outcomes"), agent), {"id": "f" * 12, "sent": 0}
    before = watermarks.make(captured(f"{agent}/finished"), "", None)
    assert "No secrets here" in hook_verdict.rejection_on_screen(seen, ours, before)
    assert (
        hook_verdict.rejection_on_screen(seen, ours, watermarks.make(seen.screen, "", None)) is None
    )


def test_a_turn_that_has_yet_to_begin_is_not_called_interrupted(home, monkeypatch):
    """Gemini CLI has recorded a long message, and looks idle while it parses it."""
    records = recorded("gemini")
    ours = message(records, "last", sent=time.time())
    asked = next(n for n, record in enumerate(records) if ours["id"] in json.dumps(record))
    stored(home, "gemini", [{**records[asked], "timestamp": None}])
    monkeypatch.setattr(polling.Steady, "seconds", lambda self, value: 60.0)
    seen = read(captured("gemini/finished"), "gemini")
    assert TurnWatch({"message": ours}, own_turn_only=True).look(seen) is None
    monkeypatch.setattr(session_state, "load", lambda session: {"message": ours})
    assert read(captured("gemini/finished"), "gemini").status == "running"
    old = {**ours, "sent": time.time() - 600}
    assert TurnWatch({"message": old}, own_turn_only=True).look(seen).interrupted


def test_a_screen_that_lags_behind_the_records_is_no_new_conversation(home):
    records = recorded("gemini")
    stored(home, "gemini", records)
    watch = TurnWatch({"message": message(records, "last")}, own_turn_only=False)
    assert watch.look(read(captured("gemini/idle-empty"), "gemini")) is None


def test_records_that_disagree_with_the_screen_are_named(home, monkeypatch):
    transcript = stored(home, "gemini", recorded("gemini"))
    monkeypatch.setattr(conversation, "on_show", lambda seen, message: transcript)
    assert verbs_read._drift(read(captured("gemini/finished"), "gemini"))[1] == []
    stored(home, "gemini", [r for r in recorded("gemini") if r.get("type") != "gemini"])
    (warning,) = verbs_read._drift(read(captured("gemini/finished"), "gemini"))[1]
    assert warning.endswith("the last turn has not ended, but its screen says idle")


@pytest.mark.parametrize(
    ("sent", "shown", "reply"),
    [("try again", "go", "First\n\nSecond"), ("see @a.txt, which has: x", "see @a.txt", "First")],
    ids=["a hook's retry", "the next message"],
)
def test_a_prompt_from_a_users_hook_goes_on_with_geminis_turn(tmp_path, sent, shown, reply):
    records = [
        {"type": "user", "content": [{"text": "[SURROGATE from=a-b id=0123456789ab] go"}]},
        {"type": "gemini", "content": "First"},
        {"type": "warning", "content": "Agent execution blocked: Once more"},
        {"type": "info", "content": "This request failed."},
        {"type": "user", "content": [{"text": sent}], "displayContent": [{"text": shown}]},
        {"type": "gemini", "content": "Second"},
    ]
    path = tmp_path / "t.jsonl"
    path.write_text("".join(json.dumps({"id": n, **r}) + "\n" for n, r in enumerate(records)))
    turn = Transcript("gemini", path).turn_of({"id": "0123456789ab", "agent": 0, "sent": 0})
    assert (turn.finished, turn.reply) == (True, reply)
