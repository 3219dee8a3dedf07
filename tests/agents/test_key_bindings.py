"""An agent in vim mode, or with keys that its user has bound."""

import json
import os
import signal
import time

import pytest
from support.world import eventually

from surrogate.agents import homes
from surrogate.agents.profiles import named
from surrogate.gateway import box_keys
from surrogate.model import keys

ENTER, ESCAPE, CTRL_S, CTRL_ENTER = b"\r", b"\x1b", b"\x1b[115;5u", b"\x1b[13;5u"
CLAUDE, OPENCODE = ".claude/keybindings.json", ".config/opencode/tui.json"
CODEX, GEMINI, PI = ".codex/config.toml", ".gemini/keybindings.json", ".pi/agent/keybindings.json"


def chat(**bindings):
    spelled = {key.replace("__", " ").replace("_", "+"): value for key, value in bindings.items()}
    return json.dumps({"bindings": [{"context": "Chat", "bindings": spelled}]})


def save(home, name, text):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(text)


def rebound(world, key="ctrl_s", **more):
    save(world.home, CLAUDE, chat(enter="chat:newline", **{key: "chat:submit"}, **more))
    return world.agent("agent", "--submit-key", keys.of_binding(key.replace("_", "+")).decode())


def test_cancel_leaves_insert_mode_and_then_stops_the_turn(host):
    agent = host.agent("agent", "--vim")
    for escapes in (2, 1):
        host.ok("type", "agent", "MOCK:SLOW=300")
        assert host.ok("cancel", "agent")["interrupted"]
        assert agent.received().endswith(ENTER + ESCAPE * escapes)


def test_the_second_escape_reaches_no_dialog_that_opens_after_the_first(world):
    agent = world.agent("agent", "--vim")
    world.ok("type", "agent", "MOCK:SLOW=300")
    pid = agent.pid
    with world.spawn("surrogate", "cancel", "agent") as call:
        eventually(lambda: agent.events("normal"))
        os.kill(pid, signal.SIGUSR1)
        assert call.wait(30) == 5
    assert agent.received().endswith(ENTER + ESCAPE) and not agent.harm()


def test_the_users_key_submits(host):
    agent = rebound(host)
    assert host.ok("type", "--wait", "agent", "MOCK:SAY=Done")["reply"] == "Done"
    host.ok("type", "--stage", "agent", "staged")
    host.ok("submit", "agent")
    host.ok("wait", "agent")
    host.ok("send", "agent", "/status", "Enter")
    assert agent.messages() == ["MOCK:SAY=Done", "staged", "/status"]
    assert ENTER not in agent.received()


def test_text_is_cleared_after_enters_that_made_new_lines(world):
    agent = world.agent("agent", "--submit-key", CTRL_S.decode())
    world.ok("type", "--stage", "agent", "staged")
    world.press("agent", "\r" * 4)
    eventually(lambda: not world.ok("explain", "agent")["evidence"]["before_cursor"].strip())
    world.ok("clear", "agent")
    assert "staged" not in world.screen("agent") and not agent.submitted()


def test_the_users_keys_are_no_way_round_the_guards(world):
    # By default, C-w only deletes, so it may go in a turn.
    agent = rebound(world, "ctrl_w", ctrl_e="chat:externalEditor", ctrl_o__s="chat:submit")
    for spelling in ("C-w", "0x17", "^W"):
        assert world.refused("send", "agent", "words", spelling) == "prose"
    for words in (["/exit", "C-w"], ["C-e"], ["words", "C-o"]):
        assert world.refused("send", "agent", *words) == "agent-command"
    assert agent.received() == b""
    world.ok("type", "--stage", "agent", "two\twords")
    world.ok("clear", "agent")
    assert not {*keys.presses(agent.received())} & {"\x05", "\x17"}
    world.press("agent", "mine")
    world.shows("agent", "mine")
    assert world.refused("submit", "agent") == "draft"
    assert world.refused("send", "agent", "/status", "C-w") == "draft" and not agent.submitted()


def test_with_no_key_to_press_nothing_is_typed(world):
    agent = world.agent()
    world.ok("type", "agent", "MOCK:SLOW=300")
    before = agent.received()
    unbound = chat(enter="chat:newline", ctrl_d="chat:submit", ctrl_x__enter=None, escape=None)
    save(world.home, CLAUDE, unbound)
    for call in (
        ("type", "agent", "hello"),
        ("type", "--queue", "agent", "x"),
        ("cancel", "agent"),
    ):
        done = world.surrogate("--json", *call)
        assert (done.code, done.error) == (4, "agent-command") and CLAUDE in done.err
    assert agent.received() == before


@pytest.fixture
def keymap_of(tmp_path, monkeypatch):
    """The keymap of an agent that has this home, and that started `age` seconds ago."""

    def read(agent, files, age=0, argv=()):
        for name, text in files.items():
            save(tmp_path, name, text)
        monkeypatch.setattr(homes.processes, "environment", lambda pid: {"HOME": str(tmp_path)})
        monkeypatch.setattr(homes.processes, "cwd", lambda pid: str(tmp_path / "work"))
        monkeypatch.setattr(homes.processes, "argv", lambda pid: [agent, *argv])
        monkeypatch.setattr(homes.processes, "started", lambda pid: time.time() - age)
        return box_keys.keymap_of(named(agent), 1)

    return read


def keybinds(**bound):
    return json.dumps({"keybinds": bound})


@pytest.mark.parametrize(
    ("agent", "files", "submit"),
    [
        ("claude", {CLAUDE: chat(ctrl_s="chat:submit")}, [ENTER]),
        (
            "claude",
            {CLAUDE: "\ufeff" + chat(Return="chat:newline", ctrl_s="chat:submit")},
            [CTRL_S],
        ),
        ("claude", {CLAUDE: chat(enter="chat:newline")}, [b"\x1b[120;5u\r"]),
        ("claude", {CLAUDE: "//\n" + chat(enter="x", ctrl_s="chat:submit")}, [ENTER, CTRL_S]),
        ("codex", {CODEX: '[tui.keymap.global]\nsubmit = ["ctrl-enter"]'}, [CTRL_ENTER]),
        ("gemini", {GEMINI: '[{"command": "-input.submit", "keys": ["Enter"]}]'}, []),
        (
            "opencode",
            {OPENCODE: '{"a": "//", "keybinds": {"input_submit": "f5",},}'},
            [b"\x1b[15~"],
        ),
        ("opencode", {OPENCODE: keybinds(input_submit="x,ctrl+c,hyper+a,none")}, []),
        ("opencode", {OPENCODE: keybinds(input_submit="ctrl+j, ctrl+s")}, [CTRL_S]),
        ("opencode", {OPENCODE: keybinds(input_submit=[{"key": "ctrl+s"}])}, [CTRL_S]),
        (
            "opencode",
            {
                OPENCODE: keybinds(input_submit="f5"),
                "work/tui.json": keybinds(input_submit="return"),
            },
            [ENTER],
        ),
        ("pi", {PI: '{"submit": ["enter", "ctrl+s"], "newLine": "enter"}'}, [CTRL_S]),
    ],
)
def test_files_are_read_as_their_agent_reads_them(keymap_of, agent, files, submit):
    assert [*keymap_of(agent, files).submit] == submit


def test_codex_takes_keys_from_its_arguments(keymap_of):
    argv = ["-c", "tui.keymap.composer.submit=ctrl-s", "--config=tui.keymap.chat.interrupt_turn=[]"]
    found = keymap_of("codex", {CODEX: 'tui.keymap.composer.submit = "f5"'}, argv=argv)
    assert (found.submit, found.cancel) == ([CTRL_S], [])


def test_the_default_comes_first_if_the_file_is_newer_than_the_agent(keymap_of):
    found = keymap_of("opencode", {OPENCODE: keybinds(input_submit="ctrl+s")}, age=60)
    assert found.submit == [ENTER, CTRL_S]


@pytest.mark.parametrize("text", ["", "{", "[[1], null]", '{"bindings": [3], "keybinds": 3}', "\0"])
def test_a_damaged_file_leaves_the_defaults(keymap_of, text):
    files = dict.fromkeys((CLAUDE, CODEX, GEMINI, OPENCODE, PI), text)
    for agent in ("claude", "codex", "gemini", "opencode", "pi"):
        found = keymap_of(agent, files)
        assert ([*found.submit], [*found.cancel]) == ([ENTER], [ESCAPE])
