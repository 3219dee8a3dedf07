"""Every captured screen of the real agents is read as what it is."""

import time

import pytest
from support.captures import SCREENS, captured, read
from support.rig import AGENTS, WITHOUT_PROFILE

from surrogate.detect import input_box
from surrogate.hosts.zmx.cli import parse_screen
from surrogate.model.screen import Screen
from surrogate.system import processes

NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in SCREENS.glob("*/*.json"))
EMPTY = "idle-empty finished working queued-message queued-follow-up suggestion declined"
EMPTY += " interrupted shortcuts running-command starting failed reply-quotes-working"
EMPTY += " idle-empty-no-frame after-outcomes reconnecting retrying"
DRAFT = "idle-with-draft big-paste-staged one-line-paste-staged wrapped-draft multiline-draft"
DRAFT += " tall-draft-80x24 working-with-draft shell-mode slash-popup draft-no-frame"


@pytest.fixture(autouse=True)
def a_new_agent_with_no_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "birth", lambda pid: processes.now())
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def takes_a_message(seen):
    return bool(seen.kind == "agent" and seen.box and not seen.box.text and not seen.dialog)


def unnamed(name):
    """A bare prompt, as aider's is, could be any REPL's when no process names the agent."""
    return not name.startswith("aider/") and "no-frame" not in name


@pytest.mark.parametrize(
    ("name", "as_itself"),
    [*((name, True) for name in NAMES), *((name, False) for name in NAMES if unnamed(name))],
    ids=lambda value: {True: "by-name", False: "behind-ssh"}.get(value, value),
)
def test_only_an_empty_box_takes_a_message(name, as_itself):
    agent, shown = name.split("/")
    profile = "generic" if agent in WITHOUT_PROFILE else agent
    seen = read(captured(name), profile) if as_itself else read(captured(name), program="ssh")
    loading = name in ("codex/starting", "codex/reconnecting") and as_itself
    assert takes_a_message(seen) == (shown in EMPTY.split() and not loading)
    if name == "opencode/shell-mode":
        assert seen.dialog.kind == "view"
    elif shown in DRAFT.split():
        assert seen.box.text and not seen.dialog
    if "dialog" in shown:
        assert (seen.kind, seen.status) == ("agent", "awaiting-approval")


@pytest.mark.parametrize("agent", AGENTS)
def test_working_and_finished_are_told_apart(agent):
    assert read(captured(f"{agent}/working"), agent).status == "running"
    assert read(captured(f"{agent}/finished"), agent).status == "idle"
    assert read(captured(f"{agent}/idle-with-draft"), agent).box.text == "half typed draft"


def test_opencode_is_at_work_while_it_waits_for_a_limit_though_its_hint_is_pushed_out():
    assert read(captured("opencode/retrying"), "opencode").status == "running"


@pytest.mark.parametrize("agent", AGENTS)
def test_the_popups_marked_command_is_found(agent):
    screen = captured(f"{agent}/slash-popup")
    assert input_box.highlighted_commands(screen, read(screen, agent).box)[0].startswith("model")


@pytest.mark.parametrize(
    ("name", "question", "first", "last", "count"),
    [
        ("claude/permission-dialog", "touch marker", "Yes", "No", 4),
        ("claude/file-dialog", "create note?", "Yes", "No", 3),
        ("claude/trust-dialog", "Trust this folder?", "No, exit", "Yes, I trust this folder", 2),
        ("codex/permission-dialog", "$ touch marker", "Yes, proceed (y)", "No, and tell", 3),
        ("codex/trust-dialog", "Trust this folder?", "Trust and continue", "Back to", 2),
        ("claude/worktree-trust-dialog", "repository?", "No, exit", "Yes, I trust this repo", 2),
        ("gemini/permission-dialog", "touch marker", "Allow once", "No, suggest changes", 3),
        ("gemini/trust-dialog", "Do you trust", "Trust folder (demo)", "Don't trust", 3),
        ("opencode/permission-dialog", "$ touch marker", "Allow once", "Reject", 3),
        ("pi/permission-dialog", "Run touch marker?", "Yes", "No", 2),
        ("pi/trust-dialog", "Trust project folder?", "Trust", "Do not trust (this", 5),
    ],
)
def test_a_dialogs_text_and_choices_are_read(name, question, first, last, count):
    dialog = read(captured(name), name.split("/")[0]).dialog
    assert question in dialog.text and "Mock reply" not in dialog.text
    assert (len(dialog.choices), dialog.choices[0].label) == (count, first)
    assert dialog.choices[-1].label.startswith(last)
    assert [choice.selected for choice in dialog.choices] == [True] + [False] * (count - 1)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("claude/usage-panel", "panel"),
        ("claude/transcript-view", "panel"),
        ("codex/status-panel", "panel"),
        ("opencode/status-panel", "panel"),
        ("claude/subagent-view", "view"),
        ("opencode/subagent-view", "view"),
    ],
)
def test_a_panel_or_a_subagents_view_asks_for_no_approval(name, kind):
    seen = read(captured(name), name.split("/")[0])
    assert (seen.status, seen.dialog.kind) == ("awaiting-input", kind)


def test_a_picker_that_is_drawn_over_the_conversation_is_a_dialog():
    dialog = read(captured("opencode/model-picker"), "opencode").dialog
    assert dialog.asks and dialog.text.startswith("Select model") and "Mock" not in dialog.text


def test_a_box_with_no_frame_keeps_its_text_above_a_new_row():
    rows = [" > half a thought", "   \x1b[7m \x1b[m", " workspace"]
    screen = Screen(rows, (3, 1), 40, captured("gemini/draft-no-frame").modes)
    assert read(screen, "gemini").box.text == "half a thought"


def test_a_reversed_cell_in_a_tools_output_is_not_the_cursor():
    idle = captured("gemini/idle-empty-no-frame")
    rows = [*framed("\x1b[7m \x1b[m"), *idle.styled_rows[idle.cursor_y - 1 :]]
    assert takes_a_message(read(Screen(rows, (idle.cursor_x, 4), 100, idle.modes), "gemini"))


def test_an_answered_dialog_that_stays_during_a_restart_is_none():
    asked = captured("gemini/trust-dialog")
    rows = [*asked.rows, " Gemini CLI is restarting to apply the trust changes..."]
    seen = read(Screen(rows, (0, len(rows) - 1), 100, asked.modes), "gemini")
    assert (seen.status, seen.dialog) == ("starting", None)


@pytest.mark.parametrize("footer", ["  ^c quit", "  ^r reconnect · ^c quit"])
def test_a_codex_that_has_lost_its_daemon_is_not_idle(footer):
    shown = captured("codex/reconnecting")
    screen = Screen([*shown.styled_rows[:-1], footer], (2, shown.cursor_y), 100, shown.modes)
    assert read(screen, "codex").status == "starting"


def test_a_half_drawn_frame_leaves_a_dialog_its_id(monkeypatch):
    whole, now = captured("gemini/permission-dialog"), time.time()
    last_choice = next(y for y, row in enumerate(whole.rows) if "3. No" in row)
    half = Screen(whole.styled_rows[:last_choice], (0, 0), 100, whole.modes, whole.title)

    def id_at(seconds, screen):
        monkeypatch.setattr(time, "time", lambda: now + seconds)
        return read(screen, "gemini").dialog.id

    first = id_at(0, whole)
    assert id_at(1, half) != first and id_at(1.01, whole) == first
    assert id_at(2, half) != first and id_at(3, whole) != first


@pytest.mark.parametrize("marked", [3, 4])
def test_zmx_keeps_a_dialogs_top_wherever_its_pointer_is(marked):
    rows = ["Trust this folder?", "", "Files can run code.", "   No", "   Yes", "", "esc to cancel"]
    rows[marked] = " ❯" + rows[marked][2:]
    dump = "\r\n".join(rows) + f"\x1b[{marked + 1};2H"
    assert parse_screen(dump, 80, 24).rows == rows


def test_a_shell_or_a_pager_that_prints_an_agents_screen_is_no_agent():
    for name in ("claude/idle-empty", "codex/permission-dialog"):
        assert read(captured(name), program="bash", is_shell=True).kind == "shell"
        assert read(captured(name), program="less").kind == "unknown"


def test_a_dialog_quoted_in_the_conversation_is_no_dialog():
    quoted, idle = captured("claude/permission-dialog"), captured("claude/idle-empty")
    rows = [*quoted.styled_rows[-24:], "", "", *idle.styled_rows[-4:]]
    assert takes_a_message(read(Screen(rows, (2, 27), 100, idle.modes), "claude"))


FRAME = "╭" + "─" * 38 + "╮", "╰" + "─" * 38 + "╯"


def framed(*rows):
    return [FRAME[0], *(f"│ {row}{' ' * 8}│" for row in rows), FRAME[1]]


@pytest.mark.parametrize(
    ("rows", "cursor", "takes"),
    [
        (framed("> \x1b[38;2;120;120;120mHow can I help?\x1b[m"), (4, 1), True),
        (framed("> \x1b[35mPlan, search, build\x1b[m"), (4, 1), True),
        (framed(""), (2, 1), True),
        (["Aider v1", "", "> "], (2, 2), True),
        (["architect> "], (11, 0), True),
        (["( O)> \x1b[2mPress Enter to send\x1b[m"], (6, 0), True),
        (["  ┃", "  ┃  \x1b[90mAsk anything\x1b[m", "  ┃", "  ┃  Build"], (5, 1), True),
        (framed("> half a thought"), (18, 1), False),
        (framed("> half a thought"), (4, 1), False),  # the person pressed Home
        *(  # and the agent colours what is typed, as Gemini CLI and opencode do
            (framed(f"> \x1b[{colour}mhalf a thought\x1b[m"), (4, 1), False)
            for colour in ("97", "30", "38;5;231", "38;5;255", "38;2;26;26;26", "38:2::248:248:242")
        ),
        (["> half a thought"], (16, 0), False),
        (["\x1b[38;5;40m> half a thought"], (2, 0), False),  # aider draws both in green
        (["\x1b[90m> Ask me to build something"], (2, 0), True),
        (["> first row", "> "], (2, 1), False),
        (["  ┃  first row", "  ┃  "], (5, 1), False),
        (["Run shell command? (Y)es/(N)o [Yes]: "], (37, 0), False),
        (framed("Allow execution?", "● 1. Yes, allow once", "  2. No (esc)"), (0, 5), False),
        (["Apply?", "❯ Allow", "  Deny", *framed("> ")], (4, 4), False),
        (["  Allow once   Allow always   Reject", *framed("> ")], (4, 2), False),
        (["Pick one", "> \x1b[36m1. Continue\x1b[m", "  2. Stop"], (2, 1), False),
        ([*framed("> "), "  ↑↓ navigate · enter to select"], (4, 1), False),
        (["Thinking…"], (9, 0), False),
    ],
)
def test_an_unknown_agent_is_judged_by_shape(rows, cursor, takes):
    assert takes_a_message(read(Screen(rows, cursor, 40), "generic")) == takes
