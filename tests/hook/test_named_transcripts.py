"""The transcript that a hook names outranks the searches, unless the evidence is against it."""

import time

import pytest
from support.captures import captured, read, recorded, stored

from surrogate.detect import conversation
from surrogate.detect.transcript import Transcript
from surrogate.hook.records import HookRecord, State
from surrogate.hosts.tmux import host as tmux
from surrogate.system import processes


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "environment", lambda pid: {"HOME": str(tmp_path)})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(conversation, "_COMMAND_LINES", {})
    monkeypatch.setattr(tmux, "commands", lambda session: [])
    return tmp_path


def elsewhere(home):
    """A conversation in a folder that no search knows of."""
    return Transcript("pi", stored(home, "pi", recorded("pi")).path.rename(home / "1_id.jsonl"))


def on_show(screen, named, at):
    hook = HookRecord("", State("", 1, "", str(named.path), False, at))
    return conversation.on_show(read(captured(f"pi/{screen}"), "pi")._replace(hook=hook), None)


def test_it_is_found_anywhere_and_outranks_a_twin_with_the_same_words(home):
    named = elsewhere(home)
    stored(home, "pi", recorded("pi"))
    for screen in ("after-outcomes", "finished"):
        assert on_show(screen, named, time.time()) == named


def test_a_new_conversation_is_not_the_one_whose_words_still_show(home):
    stored(home, "pi", recorded("pi"))
    new = Transcript("pi", home / "unwritten.jsonl")
    assert on_show("after-outcomes", new, time.time() + 1) == new


def test_a_conversation_on_show_that_went_on_later_outranks_a_silent_hook(home):
    shown, named = stored(home, "pi", recorded("pi")), Transcript("pi", home / "unwritten.jsonl")
    assert on_show("after-outcomes", named, time.time() - 60) == shown
