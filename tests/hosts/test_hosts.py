"""The contract of a host, on tmux and on zmx by each route: judged by what the target received."""

import os
import signal
import sys

import pytest
from support.world import REAL_ZMX, eventually

from surrogate.hosts.zmx.cli import parse_screen
from surrogate.system import terminal

AWKWARD = [
    "ends in a semicolon;",
    ";",
    "-R starts with a dash",
    "--help",
    "back\\slash \\; and 'quotes' \"too\"",
    "#{pane_id} $HOME `id` %s ~",
    "C-c Enter ^C 0x3",
    "naïve 日本語 👩‍👩‍👧",
    "  spaces   kept ",
]


def size_of(world, name):
    with terminal.opened(world.terminal_of(name)) as device:
        return tuple(os.get_terminal_size(device))


def test_text_arrives_byte_for_byte(route):
    target = route.recorder("target", "echo")
    for text in AWKWARD:
        assert route.ok("type", "target", "--", text)["delivery"] == "sent"
    target.expect("".join(f"{text}\r" for text in AWKWARD).encode())


def test_the_longest_text_arrives_whole(route):
    target = route.recorder()
    text = "".join(f"{n:05}é " for n in range(128 * 1024 // 8))
    route.ok("type", "--stage", "target", "-", input=text)
    target.expect(text.encode())


def test_keys_arrive_in_the_programs_cursor_mode(route):
    normal, application = route.recorder("normal"), route.recorder("application", "cursor")
    for name in ("normal", "application"):
        route.ok("send", name, "Up", "Escape", "C-u", "-x", "M-b", "F5", "C-j", "Home", "Enter")
    normal.expect(b"\x1b[A\x1b\x15-x\x1bb\x1b[15~\n\x1b[H\r")
    application.expect(b"\x1bOA\x1b\x15-x\x1bb\x1b[15~\n\x1bOH\r")


def test_line_breaks_and_tabs_become_spaces(host):
    target = host.recorder("target", "echo")
    host.ok("type", "target", "-", input=b"\xef\xbb\xbfone\r\ntwo\n\nthree\tfour\r\n")
    target.expect(b"one two  three four\r")


def test_newlines_are_kept_only_inside_a_paste_that_was_asked_for(zmx):
    asked, plain = zmx.recorder("asked", "paste"), zmx.recorder("plain")
    zmx.ok("type", "--keep-newlines", "asked", "a\n\tb")
    asked.expect(b"\x1b[200~a\n\tb\x1b[201~\r")
    assert zmx.refused("type", "--keep-newlines", "plain", "a\nb") == "no-bracketed-paste"
    plain.expect_nothing()


def test_a_long_line_to_a_program_that_reads_lines_is_whole_or_refused(route):
    target = route.recorder("target", "line")
    assert route.refused("type", "target", "x" * 5000) == "line-too-long"
    longest = 4095 if sys.platform == "linux" else 1023
    route.ok("type", "target", "y" * longest)
    target.expect(b"y" * longest + b"\n")


def test_a_line_made_too_long_by_an_earlier_call_is_refused(world):
    world.recorder("target", "line")
    world.ok("type", "--stage", "target", "x" * 1000)
    eventually(lambda: "x" * 1000 in world.screen("target"))
    assert world.refused("type", "target", "y" * 3500) == "line-too-long"


def test_text_arrives_while_the_person_has_scrolled_back(world):
    target = world.recorder()
    world.tmux("copy-mode", "-t", "target")
    world.ok("type", "target", "still here")
    target.expect(b"still here\r")


def test_synchronised_panes_get_no_copy(world):
    target = world.recorder()
    copy = world.path / "copy"
    world.tmux("split-window", "-t", "target", f"cat > {copy}")
    world.tmux("set-option", "-w", "-t", "target", "synchronize-panes", "on")
    world.ok("type", "target:0.0", "just one")
    target.expect(b"just one\r")
    world.ok("type", "target:0.1", "probe")
    assert eventually(copy.read_text) == "probe\n"


def test_a_pane_with_input_off_is_refused(world):
    world.recorder()
    world.tmux("select-pane", "-d", "-t", "target")
    assert world.refused("type", "target", "hello") == "input-off"


def test_a_dead_pane_is_reported_and_the_server_survives(world):
    world.shell()
    world.tmux("set-option", "-g", "remain-on-exit", "on")
    world.start("done", "sh", "-c", "echo last words; read line; exit 3")
    # tmux drops output that it has not read by the time that it sees the program end.
    world.shows("done", "last words")
    world.press("done", "\r")
    eventually(lambda: world.status("done") == "ended")
    assert world.surrogate("type", "done", "hello").code == 6
    assert "last words" in world.ok("read", "done", "-n", "100")["text"]


def test_the_attached_person_keeps_their_size_and_their_ctrl_c(route):
    target = route.recorder("target", "echo")
    person = route.attach("target", size=(170, 50))
    eventually(lambda: size_of(route, "target")[0] == 170)
    size = size_of(route, "target")
    route.ok("type", "target", "hello")
    target.expect(b"hello\r")
    assert size_of(route, "target") == size
    person.press("\x03")
    target.expect(b"hello\r\x03")


def test_a_bridge_opened_ahead_costs_a_later_person_nothing(zmx):
    target = zmx.recorder("target", "echo")
    zmx.ok("bridge", "target")
    assert [row["health"] for row in zmx.ok("status")["bridges"]] == ["healthy"]
    assert zmx.ok("list")["sessions"][0]["clients"] == 0
    person = zmx.attach("target", size=(150, 45))
    eventually(lambda: size_of(zmx, "target") == (150, 45))
    zmx.ok("type", "target", "hello")
    person.press("\x03")
    target.expect(b"hello\r\x03")
    assert size_of(zmx, "target") == (150, 45)


def test_a_busy_daemon_still_gives_the_person_their_ctrl_c_back(make_world, tools):
    """A daemon that wakes to the bridge's end and the person's claim may read the claim first."""
    world = make_world(host="zmx", zmx=REAL_ZMX[0] if REAL_ZMX else "0.7.0", route="bridge")
    target = world.recorder("target", "echo")
    daemon = world.program_of("target").parent().pid
    world.ok("bridge", "target")
    person = world.attach("target", size_of(world, "target"))  # The older bridge is then used.
    nap = f"kill -STOP {daemon}; (sleep 0.5; kill -CONT {daemon}) >/dev/null 2>&1 &"
    world.script("tmux", f'case "$*" in *kill-session*) {nap} ;; esac; exec {tools}/tmux "$@"')
    world.ok("send", "target", "x")
    target.expect(b"x")
    person.press("\x03")
    target.expect(b"x\x03")


def test_a_write_leaves_the_clients_of_a_namesake_in_another_folder_alone(make_world):
    here, other = (make_world(host="zmx", zmx="0.7.0", route="bridge") for _ in range(2))
    target = here.recorder("target", "echo")
    here.attach("target")
    other.recorder("target", "echo")
    other.ok("bridge", "target")
    here.ok("type", "target", "hello")
    target.expect(b"hello\r")
    # A signal would have made the other bridge the leader, which then keeps its own size.
    other.attach("target", size=(150, 45))
    eventually(lambda: size_of(other, "target") == (150, 45))


def test_pruning_bridges_ends_no_session(zmx):
    zmx.recorder("stays")
    zmx.recorder("goes")
    for name in ("stays", "goes"):
        zmx.ok("bridge", name)
    zmx.call("zmx", "kill", "goes")
    eventually(lambda: "dead" in zmx.surrogate("status").out)
    assert zmx.ok("prune-bridges", "--dead")["count"] == 1
    assert "is now `prune-bridges`" in zmx.surrogate("cleanup", "--all").err
    assert zmx.ok("status")["count"] == 0
    eventually(lambda: zmx.surrogate("list", "--bare").out == "stays\n")


def test_the_callers_zmx_variables_move_and_rename_nothing(zmx):
    target, mine = zmx.recorder("target", "echo"), zmx.recorder("mine", "echo")
    person = zmx.attach("mine")
    zmx.ok("type", "target", "hello", env={"ZMX_SESSION": "mine", "ZMX_SESSION_PREFIX": "p."})
    target.expect(b"hello\r")
    person.press("still mine")
    mine.expect(b"still mine")
    assert sorted(zmx.surrogate("list", "--bare").out.split()) == ["mine", "target"]


@pytest.mark.slow
def test_one_hung_daemon_leaves_the_others_usable_and_is_not_orphaned(zmx):
    hung, target = zmx.recorder("hung", "echo"), zmx.recorder("target", "echo")
    daemon = zmx.program_of("hung").parent()
    daemon.send_signal(signal.SIGSTOP)
    assert "unresponsive" in zmx.surrogate("list").out
    zmx.ok("type", "target", "hello")
    target.expect(b"hello\r")
    failed = zmx.surrogate("--json", "type", "hung", "lost")
    assert (failed.code, failed.error, failed.json["delivery"]) == (1, "unresponsive", "none")
    daemon.send_signal(signal.SIGCONT)
    hung.expect_nothing()


@pytest.mark.slow
def test_a_printing_session_that_old_zmx_takes_for_dead_is_still_reached(make_world):
    world = make_world(host="zmx", zmx="0.4.1")
    target, working = world.recorder("target", "echo"), world.bin / "zmx-working"
    (world.bin / "zmx").rename(working)
    mark = f'{world.path}/missed-"$1"'  # every other call of each verb
    missed = f"rmdir {mark} 2>/dev/null || {{ mkdir {mark}; export FAKE_ZMX_OUTPUT_FIRST=1; }}"
    world.script("zmx", f'{missed}\nexec {working} "$@"')
    world.ok("type", "target", "hello")
    target.expect(b"hello\r")
    assert world.ok("status")["count"] == 0
    world.ok("prune-sessions", "target")
    eventually(lambda: world.ok("list")["sessions"] == [])


@pytest.mark.parametrize("name", ["a b", "v1.2:x", "job*"])
def test_odd_zmx_names_work(zmx, name):
    target = zmx.recorder(name, "echo")
    zmx.ok("type", name, "hello")
    target.expect(b"hello\r")


def test_read_gives_the_last_lines_with_wrapped_ones_whole(host):
    host.shell()
    host.ok("type", "--wait", "shell", "seq 100; printf '\\033[31m%0300d\\033[m\\n' 7")
    lines = host.surrogate("read", "shell", "-n", "60").out.splitlines()
    assert lines[:-1] == [*map(str, range(43, 101)), "7".zfill(300)]


def test_with_no_host_it_says_how_to_install_tmux(world, tools):
    (world.bin / "surrogate").symlink_to(tools / "surrogate")
    done = world.surrogate("list", env={"PATH": str(world.bin)})
    assert done.code == 1 and "apt install tmux" in done.err


def test_with_no_server_there_are_no_sessions(world):
    assert world.ok("list")["sessions"] == []


def test_on_zmx_a_drawn_cursor_outranks_a_footer_that_ends_at_its_column():
    rows = ["scrolled away", "", " > a draft\x1b[0m\x1b[7m \x1b[0m", "", " workspace"]
    screen = parse_screen("\r\n".join(rows) + "\x1b[2;11H", 80, 24)
    assert screen.before_cursor == " > a draft"


def test_a_fork_during_a_look_keeps_no_connection_to_zmx(zmx):
    """The daemon would count that as an attached person for as long as the child lives."""
    zmx.recorder()
    program = """
import os, sys, time
from surrogate.hosts.zmx import sockets
ask = sockets._Question.ask
def ask_and_fork(question, path):
    ask(question, path)
    if not os.fork():
        os.closerange(0, 3)
        time.sleep(600)
sockets._Question.ask = ask_and_fork
print(*sockets.histories([sys.argv[1]], 10))
"""
    assert "recording" in zmx.call("python3", "-c", program, f"{zmx.path}/zmx/target").out
    eventually(lambda: not zmx.is_attached("target"))
