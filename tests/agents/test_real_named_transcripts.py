"""With the hook, a real agent's conversation is known where no search could find it."""

import pytest
from support.world import eventually

pytestmark = pytest.mark.agents


def say_by_hand(rig, name, word):
    rig.press(name, f"MOCK:SAY={word}")
    rig.shows(name, f"={word}")
    eventually(lambda: rig.press(name, "\r") or any(word in str(new) for new in rig.heard()), 60)
    assert rig.ok("wait", name)["reply"] == word


def test_pi_is_followed_into_a_folder_that_no_command_line_names(rig):
    rig.ok("setup", "pi")
    rig.script("pi", (rig.bin / "pi").read_text().replace('"$@"', '--session-dir chats "$@"'))
    rig.started("pi", "pi")
    first = rig.ok("type", "--wait", "pi", "MOCK:SAY=First")
    assert (first["reply"], first["source"]) == ("First", "transcript")
    rig.press("pi", "/new\r")
    rig.shows("pi", "New session started")
    assert rig.ok("wait", "pi")["reply"] is None
    say_by_hand(rig, "pi", "Second")
    rig.end("pi")
    resumed = rig.inside_ok("restart", "pi")["conversation"]
    (file,) = (rig.demo / "chats").glob(f"*{resumed}.jsonl")
    assert "Second" in file.read_text() and rig.ok("wait", "pi")["reply"] == "Second"


def test_two_with_the_same_words_in_one_folder_each_come_back_with_their_own(rig):
    rig.ok("setup", "pi")
    for name in ("one", "two"):
        rig.started("pi", name)
        rig.press(name, "MOCK:SAY=Same\r")
        eventually(lambda name=name: rig.ok("wait", name)["reply"] == "Same", 60)
    files = sorted(rig.home.glob(".pi/agent/sessions/*/*.jsonl"))
    for name, file in zip(("one", "two"), files, strict=True):
        rig.end(name)
        assert file.stem.endswith("_" + rig.inside_ok("restart", name)["conversation"])
