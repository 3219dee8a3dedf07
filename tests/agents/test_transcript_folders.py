"""An agent's transcripts are found, whatever its folder is called and wherever it keeps them."""

import json
import time

import pytest

from surrogate.agents.claude import transcript as claude
from surrogate.agents.pi import transcript as pi
from surrogate.detect import conversation
from surrogate.store import escaped


def ended(home, folder):
    facts = {"pid": 1, "started": time.time(), "folder": escaped(folder)}
    return {"profile": "", **facts, "variables": {"HOME": str(home)}}


def touched(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("folder", "project"),
    [
        ("/" + "a" * 136 + "/" + "b" * 135, "-" + "a" * 136 + "-" + "b" * 62 + "-1x2y3z"),
        ("/" + "a" * 199, "-" + "a" * 199),
        ("/é/🙂", "-----"),
    ],
    ids=["273 characters", "200 characters", "an emoji"],
)
def test_claude_codes_name_for_a_project(tmp_path, folder, project):
    agent = ended(tmp_path, folder)
    touched(tmp_path / ".claude/sessions/1.json", json.dumps({"sessionId": "now"}))
    earlier = touched(tmp_path / ".claude/projects" / project / "earlier.jsonl")
    assert [*claude.FORMAT.files(agent)] == [earlier]
    assert claude.FORMAT.version(claude.FORMAT.current(agent)) == (0.0, 0)
    current = touched(earlier.with_name("now.jsonl"))
    assert claude.FORMAT.current(agent) == current


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("pi\0--agent-dir\0my agent", "my agent/sessions/--demo--"),
        ("$ pi --agent-dir ~/work", "work/sessions/--demo--"),
        ("$ pi --agent-dir moved", "chats"),
        ("$ pi --session-dir 'my chats' --agent-dir " + "x" * 300, "my chats"),
    ],
    ids=["arguments", "typed", "its settings name a folder", "no path"],
)
def test_the_folders_that_pis_options_name(tmp_path, line, place):
    touched(tmp_path / "moved/settings.json", json.dumps({"sessionDir": "chats"}))
    file = touched(tmp_path / place / "1_a.jsonl")
    assert conversation.files_of(pi.FORMAT, ended(tmp_path, str(tmp_path)), [line]) == {file}
