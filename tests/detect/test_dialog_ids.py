"""A dialog keeps its id while rows around it blink or count, and no other dialog gets that id."""

import sys

import pytest
from support.captures import captured, read
from support.world import eventually, json_lines

from surrogate.model.screen import Modes, Screen

# Each is one row, as it stands in successive frames.
TICKING = [
    ("● Running a tool", "  Running a tool"),
    ("●", ""),
    ("⠋ Thinking… (9s · esc to interrupt)", "⠙ Thinking… (1m 10s · esc to interrupt)"),
    ("✻ Waiting for 1 second", "* Waiting for 2 seconds"),
    ("| Working.", "/ Working..", "- Working...", "\\ Working"),
    ("Elapsed: 00:59", "Elapsed: 01:00"),
    ("▣ Build · mock-model · 950ms", "▣ Build · mock-model · 1.1s"),
    ("(esc to cancel, 5s)", "(esc to cancel, 6s)"),
    ("waiting 5s", "waiting 6s"),
    ("Compiling the tests 5s", "Compiling the tests 6s"),
    ("[5s]", "[6s]"),
    ("25s left", "24s left"),
]
COMMANDS = [
    ("sleep 5", "sleep 6"),
    ("sleep 5s", "sleep 6s"),
    ("timeout 5s make", "timeout 6s make"),
    ("(sleep 5s; make)", "(sleep 6s; make)"),
    ("kubectl wait --for 5s", "kubectl wait --for 6s"),
    ("shutdown 10:05", "shutdown 10:06"),
    ("rm -rf ./build", "rm -rf /build"),
    ("cat a > b", "cat a >> b"),
    ("cd .", "cd .."),
]
MENU = ["❯ 1. Yes", "  2. No", "esc to cancel"]
LAYOUTS = {
    "no top": lambda command: [command, "Do you want to proceed?", *MENU],
    "in the question": lambda command: [f"Run {command}?", *MENU],
    "as a tool's row": lambda command: [f"● Running {command}", "Proceed?", *MENU],
    "under a rule": lambda command: ["─" * 60, command, "Do you want to proceed?", *MENU],
    "above a rule": lambda command: [f"$ {command}", "─" * 60, "Allow this?", *MENU],
    "no menu": lambda command: [command, "Press enter to confirm, or esc to cancel"],
    "tall, no menu": lambda command: [command, *map(str, range(14)), "Run it? (y/n)"],
}


@pytest.fixture(autouse=True)
def state_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def identity(rows):
    """What `answer` and what the page know a dialog by."""
    earlier = [f"Earlier line {n}" for n in range(14)]
    seen = read(Screen([*earlier, *rows], (0, 0), 80, Modes(True, False)), "generic")
    assert seen.dialog.id
    return seen.dialog.id, seen.question


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_that_blink_or_count_leave_a_dialog_its_id(layout):
    for frames in TICKING:
        assert len({identity([row, "", *LAYOUTS[layout]("make")]) for row in frames}) == 1, frames


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dialogs_for_different_commands_never_share_an_id(layout):
    for pair in COMMANDS:
        first, second = (identity(["Working (5s)", *LAYOUTS[layout](each)])[0] for each in pair)
        assert first != second, pair


def test_a_countdown_after_the_question_leaves_a_dialog_its_id():
    assert identity(["Run make? (9s)", *MENU]) == identity(["Run make? (8s)", *MENU])


def edited(name, profile, *changes):
    screen = captured(name)
    rows = "\n".join(screen.styled_rows)
    for old, new in changes:
        assert old in rows
        rows = rows.replace(old, new)
    cursor = screen.cursor_x, screen.cursor_y
    return read(Screen(rows.split("\n"), cursor, screen.width, screen.modes), profile).dialog


def test_vibes_dialog_keeps_its_id_under_its_spinner_and_clock():
    first = edited("vibe/permission-dialog", "generic")
    later = edited("vibe/permission-dialog", "generic", ("(0s", "(12s"), ("⢰", "⡇"), ("■", "□"))
    assert first.id == later.id != edited("vibe/permission-dialog", "generic", ("marker", "x")).id


def test_a_known_command_counts_whole_though_it_looks_like_a_clock():
    clocks = (("touch marker", f"echo Waiting (1{n}s)") for n in (1, 2))
    first, second = (edited("claude/permission-dialog", "claude", clock) for clock in clocks)
    assert first.id != second.id


TICKING_AGENT = """
import os, select, time, tty
tty.setraw(0)
os.write(1, b"\\x1b[?1049h\\x1b[?25l")
while not os.path.exists("go"):
    time.sleep(0.02)
for tick in range(10**6):
    rows = [f"{'● '[tick // 5 % 2]} Shell", f"{'⠋⠙⠹'[tick % 3]} Working… ({tick / 20:.1f}s)", ""]
    rows += ["Run sleep 5?", "❯ 1. Yes", "  2. No", "esc to cancel"]
    os.write(1, ("\\x1b[H" + "\\x1b[K\\r\\n".join(rows)).encode())
    if select.select([0], [], [], 0.05)[0]:
        break
open("got", "wb").write(os.read(0, 100))
os.write(1, b"\\x1b[2J\\x1b[H\\x1b[?25h> ")
time.sleep(600)
"""


def test_a_dialog_under_a_clock_gives_one_event_and_can_be_cancelled(host):
    host.start("agent", str(host.script("vibe", TICKING_AGENT, sys.executable)))
    eventually(lambda: host.status("agent") == "starting")
    with (file := host.path / "events").open("w") as out:
        host.spied_on("surrogate", "--json", "events", stdout=out)
    (host.home / "go").touch()
    (event,) = eventually(lambda: json_lines(file))
    shown = host.screen("agent")
    eventually(lambda: host.screen("agent") != shown)
    host.ok("answer", "agent", "cancel", "--dialog", event["need"]["id"])
    assert (host.home / "got").read_bytes() == b"\x1b"
    eventually(lambda: "resolved" in file.read_text())
    told = [each["event"] for each in json_lines(file) if "need" in each]
    assert told == ["needs-person", "resolved"]
