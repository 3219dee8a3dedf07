"""Which conversations are an agent's when no hook names them."""

import json
import time
import uuid

import pytest

from surrogate import history
from surrogate.audit import entry, log
from surrogate.detect.transcript import Transcript
from surrogate.history import Agent, conversations, turns, tying
from surrogate.model.settings import Settings
from surrogate.store import launch_specs

START = time.time() - 1000


class Folder:
    """A folder in which several Claude Codes work. Times are seconds after `START`."""

    def __init__(self, home):
        self.settings = Settings({"SURROGATE_AUDIT_FILE": str(home / "audit.jsonl")}, home, "/")
        self.home, self.transcripts = home, home / ".claude/projects/-shop"
        self.transcripts.mkdir(parents=True)
        self.ids = {}

    def agent(self, pid, ended=None, **more):
        hints = {"profile": "claude", "pid": pid, "started": START, "folder": "/shop"}
        hints["variables"] = {"HOME": str(self.home)}
        facts = {"process": "", "started": START, "hooked": False, "conversations": []}
        agent = Agent(key=f"k{pid}", hints=hints, **facts | more)
        agent |= {"ended": START + ended} if ended else {}
        return {"origin": f"k{pid}", "agents": [agent]}

    def path(self, name):
        return self.transcripts / f"{self.ids.setdefault(name, uuid.uuid4())}.jsonl"

    def launched(self, pid, *words, **more):
        session = dict.fromkeys(("host", "handle", "alias"), "")
        session |= {"key": f"k{pid}", "names": [], "pid": pid, "known_at": 0}
        spec = {"session": session, "name": "", "argv": ["claude", *words], "folder": "/shop"}
        spec |= {"path": "", "kind": "agent", "journal": False, **more}
        launch_specs.save(self.settings, f"k{pid}", spec)
        assert launch_specs.load(self.settings, f"k{pid}")

    def typed(self, pid, at, words):
        name = entry.new_id()
        facts = {"ts": log.timestamp(START + at), "id": name, "action": "type", "detail": words}
        target = {"target_key": f"k{pid}", "agent_pid": pid, "ui_hint": "agent"}
        log.append(self.settings, {**facts, **target, "decision": "attempt"})
        log.append(self.settings, {**facts, "decision": "allow", "delivery": "confirmed"})
        return f"[SURROGATE from=outside id={name}] {words} [/SURROGATE]"

    def turn(self, name, at, words, pid=None, ends=True):
        """With no pid, a person has typed it."""
        said = self.typed(pid, at, words) if pid else words
        records = [
            {"type": "user", "promptSource": "typed", "message": {"content": said}},
            {"type": "assistant", "message": {"content": [{"type": "text", "text": words}]}},
            {"type": "system", "subtype": "turn_duration"},
        ]
        with self.path(name).open("a") as file:
            for record in records if ends else records[:1]:
                print(json.dumps({**record, "timestamp": log.timestamp(START + at + 1)}), file=file)

    def replies(self, past):
        tying.complete(self.settings, past)
        return " ".join(turn.words or turn.outcome for turn in sorted(turns.newest_first(past)))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_its_messages_tie_each_of_its_conversations_in_the_order_of_their_use(folder):
    folder.turn("a", 10, "one", pid=1)
    folder.turn("theirs", 15, "other", pid=2)
    folder.turn("b", 20, "two", pid=1)
    folder.turn("b", 25, "by-hand")
    folder.turn("a", 30, "three", pid=1, ends=False)
    past = folder.agent(1, ended=40, conversations=[str(folder.path("b"))])
    assert folder.replies(past) == "one two by-hand cut_off"
    assert past["agents"][0]["conversations"] == [str(folder.path(name)) for name in "ba"]
    assert not [*conversations.gaps(past)]


def test_a_conversation_is_anothers_from_a_message_to_that_one(folder):
    folder.turn("a", -10, "before")
    folder.turn("b", 5, "first-theirs", pid=2)
    folder.turn("a", 10, "one", pid=1)
    folder.turn("b", 20, "two", pid=1)
    folder.turn("b", 30, "dies", pid=1, ends=False)
    folder.turn("b", 50, "resumed-there", pid=3)
    folder.turn("b", 60, "by-hand-there")
    assert folder.replies(folder.agent(1, ended=100)) == "one two cut_off"


def test_a_message_that_only_quotes_anothers_leaves_the_conversation_its_own(folder):
    folder.turn("a", 10, "one", pid=1)
    folder.turn("a", 20, f"see {folder.typed(2, 15, 'theirs')}")
    assert folder.replies(folder.agent(1)).startswith("one see ")


def test_a_search_goes_on_from_the_last_and_a_hooked_agent_needs_none(folder, monkeypatch):
    folder.turn("a", 10, "one", pid=1)
    past = folder.agent(1)
    assert folder.replies(past) == "one"
    earliest, messages = [], Transcript.messages

    def spy(self, since, **more):
        earliest.append(since)
        return messages(self, since, **more)

    monkeypatch.setattr(Transcript, "messages", spy)
    path = str(folder.path("a"))
    hooked = folder.agent(1, hooked=True, conversations=[path], named={"transcript": path, "at": 0})
    assert folder.replies(hooked) == "one" and not earliest
    folder.turn("b", time.time() - START, "two", pid=1)
    assert folder.replies(past) == "one two"
    assert earliest[0] > START + 900


def test_its_first_prompt_ties_a_conversation_unless_a_twin_may_have_begun_that(folder):
    folder.launched(1, "fix the tests")
    folder.turn("theirs", 2, "fix the docs")
    folder.turn("a", 3, "fix the tests")
    assert folder.replies(folder.agent(1)) == "fix the tests"
    folder.launched(2, "fix the tests")
    running = folder.home / ".local/state/surrogate/history" / history.RUNNING
    running.mkdir(parents=True)
    (running / "k2@2@").touch()
    assert folder.replies(past := folder.agent(1)) == ""
    assert "no conversation could be tied" in next(conversations.gaps(past))


@pytest.mark.parametrize("how", ["--resume", "restart", "--fork-session"])
def test_the_conversation_that_it_was_started_in_counts_from_then_on(folder, how):
    folder.turn("a", -10, "before")
    folder.turn("a", 10, "by-hand")
    name = folder.path("a").stem
    if how == "restart":
        folder.launched(1, resumed=name)
    else:
        folder.launched(1, *dict.fromkeys([how, "--resume"]), name)
    assert folder.replies(folder.agent(1)) == ("" if "fork" in how else "by-hand")


def test_the_state_file_of_a_killed_claude_names_its_last_conversation(folder):
    folder.turn("a", 10, "by-hand")
    (states := folder.home / ".claude/sessions").mkdir()
    (states / "1.json").write_text(json.dumps({"sessionId": folder.path("a").stem}))
    assert folder.replies(folder.agent(1, ended=20)) == "by-hand"


def test_what_is_missing_has_a_reason_but_a_message_that_died_unread_is_not_missing(folder):
    folder.turn("a", 10, "one", pid=1, ends=False)
    folder.typed(1, 15, "unread")
    past = folder.agent(1, ended=20, conversations=[str(folder.path("never written"))])
    folder.replies(past)
    assert not [*conversations.gaps(past)]
    folder.path("a").unlink()
    assert [*conversations.gaps(past)] == ["one of its transcripts has been deleted or emptied"]
    assert not [*conversations.gaps(past, since=START + 30)]
    folder.replies(unseen := folder.agent(1, ended=20))
    assert [*conversations.gaps(unseen)] == [
        "it got a message that is in no transcript to be found"
    ]


def test_a_second_file_under_the_resumed_id_does_not_take_the_place_of_the_first(folder):
    folder.turn("a", 10, "task", pid=1, ends=False)
    first = folder.path("a")
    past = folder.agent(1, ended=20, conversations=[str(first)], searched=START + 20)
    past["agents"] += folder.agent(2, started=START + 30)["agents"]
    folder.launched(2, resumed=first.stem)
    past["origin"] = "k2"
    (other := folder.transcripts.with_name("-other")).mkdir()
    past["agents"][1]["hints"]["folder"] = "/other"
    (other / first.name).write_text("{}\n")
    assert folder.replies(past) == "cut_off"
