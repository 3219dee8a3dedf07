"""The real agents in vim mode, and with keys that their user has bound."""

import json

import pytest
from support.world import eventually, relayed

pytestmark = pytest.mark.agents

BOM = "\ufeff"
INSERTING = {"claude": "-- INSERT --", "codex": "  INSERT", "gemini": "[INSERT]"}
TEXTS = ("short", "first row\nsecond row", "word " * 100, "x" * 5000)
# In each of these Enter makes a new line, and Ctrl-S submits. Ctrl-Q stops a turn where it can.
CHAT = {"enter": "chat:newline", "ctrl+s": "chat:submit", "escape": None, "ctrl+q": "chat:cancel"}
OWN_KEYS = {
    "claude": (
        ".claude/keybindings.json",
        BOM + json.dumps({"bindings": [{"context": "Chat", "bindings": CHAT}]}),
    ),
    "codex": (
        "demo/.codex/config.toml",
        """# Mine
        [tui.keymap]
        composer = { submit = "ctrl-s", history_search_next = [] }
        editor = { insert_newline = ["enter"] }
        chat = { interrupt_turn = "ctrl-q" }""",
    ),
    "gemini": (
        ".gemini/keybindings.json",
        BOM
        + """[ // Mine
        {"command": "-input.submit", "key": "enter"}, {"command": "input.newline", "key": "enter"},
        {"command": "-app.toggleMouseMode", "key": "ctrl+s"},
        {"command": "input.submit", "key": "ctrl+s"}, ]""",
    ),
    "opencode": (
        ".config/opencode/tui.json",
        BOM
        + """{ /* Mine */ "keybinds": {
        "input_submit": "ctrl+s", "input_newline": "return", "session_interrupt": "ctrl+q", }}""",
    ),
    "pi": (
        ".pi/agent/keybindings.json",
        BOM
        + '{"tui.input.submit": "ctrl+s", "tui.input.newLine": "enter", "app.interrupt": "ctrl+q"}',
    ),
}
COMMANDS = {
    "claude": "/clear",
    "codex": "/new",
    "gemini": "/clear",
    "opencode": "/new",
    "pi": "/new",
}


def save(rig, name, text):
    file = rig.home / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def bind_in_claude(rig, chat, before=""):
    bindings = json.dumps({"bindings": [{"context": "Chat", "bindings": chat}]})
    save(rig, ".claude/keybindings.json", before + bindings)


def in_vim_mode(rig, agent, is_behind_ssh=False):
    save(rig, ".claude/settings.json", '{"editorMode": "vim"}')
    save(rig, "demo/.gemini/settings.json", '{"general": {"vimMode": true}}')
    arguments = ("-c", "tui.vim_mode_default=true") if agent == "codex" else ()
    if is_behind_ssh:
        rig.start(agent, *relayed(str(rig.bin / agent), *arguments, name="ssh"), cwd=rig.demo)
        eventually(lambda: INSERTING[agent] in rig.screen(agent), 180)
    else:
        rig.real(agent, agent, *arguments)
    rig.shows(agent, INSERTING[agent])


def set_mode(rig, agent, is_insert):
    if (INSERTING[agent] in rig.screen(agent)) != is_insert:
        rig.press(agent, "i" if is_insert else "\x1b")
        eventually(lambda: (INSERTING[agent] in rig.screen(agent)) == is_insert)


def last_heard(rig):
    (said,) = (text for text in rig.heard()[-1] if "SURROGATE" in text)
    return said[said.rindex("[SURROGATE") :].strip()


def delivers(rig, agent, text="hello"):
    result = rig.ok("type", "--wait", agent, text)
    whole = f"[SURROGATE from=outside id={result['id']}] {text} [/SURROGATE]"
    assert whole in [text.strip() for text in rig.heard()[-1]]


def begin_turn(rig, agent):
    requests = len(rig.heard())
    rig.ok("type", agent, "MOCK:SLOW=200")
    eventually(lambda: len(rig.heard()) > requests, 60)
    rig.shows(agent, "word1")


def cancels(rig, agent):
    assert rig.ok("cancel", agent)["interrupted"]
    assert rig.ok("wait", agent, "-t", "20")["interrupted"]


@pytest.mark.parametrize("agent", INSERTING)
def test_vim_mode(rig_on_each_host, agent):
    rig = rig_on_each_host
    in_vim_mode(rig, agent)
    for is_insert in (True, False):
        begin_turn(rig, agent)
        set_mode(rig, agent, is_insert)
        cancels(rig, agent)
        assert "edit previous" not in rig.screen(agent)
        delivers(rig, agent, "after a cancel MOCK:SLOW=0")
        for text in TEXTS:
            set_mode(rig, agent, True)
            rig.ok("type", "--stage", "--keep-newlines", agent, text)
            rig.shows(agent, INSERTING[agent])  # A hint about a long paste may cover it at first.
            set_mode(rig, agent, is_insert)
            rig.ok("clear", agent)
        set_mode(rig, agent, is_insert)
        rig.ok("type", "--stage", agent, "takes no part")
        rig.ok("clear", agent)
        set_mode(rig, agent, is_insert)
        delivers(rig, agent)
        staged = rig.ok("type", "--stage", agent, "staged")
        set_mode(rig, agent, is_insert)
        rig.ok("submit", agent)
        rig.ok("wait", agent)
        assert last_heard(rig) == f"[SURROGATE from=outside id={staged['id']}] staged [/SURROGATE]"


def test_cancel_in_insert_mode_behind_ssh(rig):
    in_vim_mode(rig, "claude", is_behind_ssh=True)
    begin_turn(rig, "claude")
    assert rig.ok("cancel", "claude")["interrupted"]
    rig.shows("claude", "Interrupted")


def test_cancel_where_claude_code_hides_its_vim_mode(rig):
    line = {"type": "command", "command": "echo my line", "hideVimModeIndicator": True}
    save(rig, ".claude/settings.json", json.dumps({"editorMode": "vim", "statusLine": line}))
    agent = rig.real("claude")
    rig.shows(agent, "my line")
    begin_turn(rig, agent)
    assert "INSERT" not in rig.screen(agent)
    cancels(rig, agent)
    delivers(rig, agent)


def test_the_users_own_keys(rig_on_each_host, agent):
    rig = rig_on_each_host
    save(rig, *OWN_KEYS[agent])
    rig.real(agent)
    delivers(rig, agent)

    rig.ok("type", "--stage", agent, "taken out")
    rig.press(agent, "\r")  # This shows that the agent has loaded the file.
    rig.surrogate("wait", agent, "--idle", "0.5", "-t", "2")
    rig.ok("clear", agent)
    rig.ok("type", "--stage", agent, "staged")
    rig.ok("submit", agent)
    rig.ok("wait", agent)
    assert last_heard(rig).endswith("] staged [/SURROGATE]") and len(rig.heard()) == 2

    assert rig.refused("send", agent, "word", "C-s") == "prose"
    begin_turn(rig, agent)
    if agent != "claude":  # It alone keeps its dialogs back while its box holds text.
        assert rig.refused("send", agent, "/compact", "C-s") == "turn"
    cancels(rig, agent)

    asking = "MOCK:SLOW=0 MOCK:TOOL=marker"
    dialog = rig.surrogate("--json", "type", "--wait", agent, asking).json["dialog"]
    assert rig.refused("submit", agent) == "dialog"
    assert rig.refused("send", agent, "C-s") == "prose" and not (rig.demo / "marker").exists()
    rig.ok("answer", agent, "1", "--dialog", dialog["id"])
    eventually((rig.demo / "marker").exists)
    rig.ok("wait", agent)

    assert rig.ok("send", agent, COMMANDS[agent], "Enter")["delivery"] == "confirmed"
    delivers(rig, agent, "anew")
    assert asking not in (rig.path / "mock.jsonl.last-main").read_text()


@pytest.mark.parametrize(
    "chat",
    [
        {"enter": "chat:newline"},
        {"enter": "chat:newline", "ctrl+enter": "chat:submit"},
        {"enter": "chat:newline", "meta+enter": "chat:submit"},
        {"enter": "chat:newline", "ctrl+j": "chat:submit"},
        {"enter": "chat:newline", "ctrl+e": "chat:submit", "ctrl+u": "chat:externalEditor"},
    ],
    ids=lambda chat: [*chat][-1],
)
def test_other_keys_of_claude_code(rig, chat):
    bind_in_claude(rig, chat)
    agent = rig.real("claude")
    for text in TEXTS:
        rig.ok("type", "--stage", "--keep-newlines", agent, text)
        rig.ok("clear", agent)
    delivers(rig, agent, "MOCK:SLOW=3")
    assert len(rig.heard()) == 1


def test_a_file_that_claude_code_rejects_leaves_enter_to_submit(rig):
    bind_in_claude(rig, {"enter": "chat:newline", "ctrl+s": "chat:submit"}, before="// Mine\n")
    delivers(rig, rig.real("claude"))


def test_opencode_with_a_leader_key_and_then_with_no_key(rig):
    keybinds = {"leader": "ctrl+o", "input_submit": "<leader>return", "input_newline": "return"}
    save(rig, "demo/tui.jsonc", json.dumps({"keybinds": keybinds}))
    delivers(rig, rig.real("opencode"))
    rig.end("opencode")
    save(rig, "demo/tui.jsonc", json.dumps({"keybinds": {**keybinds, "input_submit": "none"}}))
    agent = rig.real("opencode", "second")
    assert rig.refused("type", agent, "hello") == "agent-command"
    assert "hello" not in rig.screen(agent)
