"""No dead ends on the real agents: chips, small panes, panels and slash commands."""

import struct
import zlib

import pytest
from support.world import eventually

pytestmark = pytest.mark.agents


def png(path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 64, 64, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(65 * 64)))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
    return path


def test_a_message_with_the_path_of_an_image_is_cleared_or_submitted(rig, agent):
    rig.real(agent)
    one, two = png(rig.demo / "one.png"), png(rig.demo / "t w o.png")
    for text in (
        f"look\n{one}\nand say",
        f"compare {one} {rig.demo}/missing.png {two}\nplease",
        f"look\n{one}\n" + "at this\n" * 30,
    ):
        rig.ok("type", "--stage", "--keep-newlines", agent, text)
        rig.ok("clear", agent)
        result = rig.ok("type", "--wait", "--keep-newlines", agent, f"{text} MOCK:SAY=Seen")
        assert (result["reply"], result["source"]) == ("Seen", "transcript")
        assert "".join(rig.heard()[-1]).count("[SURROGATE") == 1


@pytest.mark.parametrize("size", [("60", "10"), ("40", "14")], ids="x".join)
def test_text_that_scrolls_in_a_small_pane_is_cleared_or_submitted(rig, agent, size):
    rig.real(agent)
    rig.ok("type", "--wait", agent, "first")
    text = " ".join(f"word{n}" for n in range(60))
    rig.ok("type", "--stage", agent, text)
    rig.tmux("resize-window", "-t", agent, "-x", size[0], "-y", size[1])
    rig.ok("wait", agent, "--idle", "1")
    rig.ok("clear", agent)
    rig.ok("type", "--stage", agent, text)
    rig.ok("clear", agent)
    result = rig.ok("type", "--wait", agent, text)
    said = f"[SURROGATE from=outside id={result['id']}] {text} [/SURROGATE]"
    assert said in [each.strip() for each in rig.heard()[-1]]


@pytest.mark.parametrize(
    ("agent", "keys"),
    [
        ("claude", ("/usage", "Enter")),
        ("claude", ("/status", "Enter")),
        ("claude", ("/help", "Enter")),
        ("claude", ("C-o",)),
        ("codex", ("/status", "Enter")),
        ("opencode", ("/status", "Enter")),
        ("opencode", ("/help", "Enter")),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_panel_is_called_one_and_is_closed(rig, agent, keys):
    rig.real(agent)
    rig.ok("type", "--wait", agent, "MOCK:SAY=Kept")
    rig.ok("send", agent, *keys)
    shown = rig.surrogate("--json", "wait", agent)
    assert (shown.code, shown.json["dialog"]["kind"]) == (7, "panel"), rig.screen(agent)
    assert "read-only panel" in rig.surrogate("type", agent, "hello").err
    rig.ok("answer", agent, "cancel")
    assert rig.ok("wait", agent)["reply"] == "Kept"


@pytest.mark.parametrize(("agent", "command"), [("pi", "/session"), ("gemini", "/about")])
def test_what_is_printed_in_place_of_a_panel_keeps_the_reply(rig, agent, command):
    rig.real(agent)
    rig.ok("type", "--wait", agent, "MOCK:SAY=Kept")
    rig.ok("send", agent, command, "Enter")
    assert rig.ok("wait", agent)["reply"] == "Kept"


def test_a_slash_command_in_mid_turn_keeps_the_reply(rig, agent):
    rig.real(agent)
    rig.ok("type", agent, "MOCK:SLOW=6 MOCK:SAY=Kept")
    rig.shows(agent, "word1")
    sent = rig.surrogate("--json", "send", agent, "/compact", "Enter").json
    assert sent["ok"] if agent == "claude" else sent["error"]["code"] == "turn"
    assert "Kept" in rig.ok("wait", agent)["reply"], rig.screen(agent)


@pytest.mark.parametrize(
    ("agent", "command"),
    [("claude", "compact"), ("pi", "compact"), ("codex", "review"), ("opencode", "review")],
)
def test_a_command_takes_its_text_without_bookends(rig, agent, command):
    rig.call("git", "init", rig.demo)
    rig.real(agent)
    for _ in range(2):  # pi compacts only what lies more than 20,000 tokens back.
        rig.ok("type", "--wait", agent, "filler " * 15_000)
    text = "keep the plan" + ", and the list of all that is still to do" * 3
    assert rig.ok("type", "--command", agent, f"/{command} {text}")["delivery"] == "confirmed"
    eventually(lambda: text in (rig.path / "mock.jsonl").read_text())
    log = (rig.path / "mock.jsonl").read_text()
    assert f"/{command} keep" not in log.partition(text)[0][-30:] + "keep"


@pytest.mark.parametrize(
    ("agent", "command"), [("claude", "rename"), ("codex", "rename"), ("pi", "name")]
)
def test_a_command_names_the_conversation(rig, agent, command):
    rig.real(agent)
    rig.ok("type", "--wait", agent, "MOCK:SAY=Old")
    result = rig.ok("type", "--command", "--wait", agent, f"/{command} the blue plan")
    assert result["reply"] != "Old" and "the blue plan" in rig.screen(agent)
    assert len(rig.heard()) == 1


def test_claude_code_is_trusted_in_a_worktree_by_its_starter(rig):
    commit = ("-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "--allow-empty")
    for words in (("init",), (*commit, "-m", "first"), ("worktree", "add", "../tree")):
        assert rig.call("git", *words, cwd=rig.demo).code == 0
    rig.script("claude", "export FRESH=1\n" + (rig.bin / "claude").read_text())
    asked = rig.surrogate("--json", "new", "--name", "claude", "--cwd", "tree", "--", "claude").json
    rig.ok("answer", "claude", "Yes, I trust this repository", "--dialog", asked["dialog"]["id"])
    assert rig.ok("type", "--wait", "claude", "MOCK:SAY=In")["reply"] == "In"
