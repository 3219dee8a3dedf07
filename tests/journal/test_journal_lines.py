"""From a terminal's bytes to a journal's lines, with no terminal."""

import os
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pyte
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.writing import END, ID, START, Writing

from surrogate.detect import shell_jobs
from surrogate.journal import escapes, excerpts, files, line_buffer
from surrogate.journal.escapes import Terminal
from surrogate.journal.reading import Journal, Lines
from surrogate.model.errors import Failed
from surrogate.system import diagnostics, patterns

WIDTH = 20


def drawn(*pieces):
    terminal = Terminal()
    terminal.buffer.width, terminal.buffer.height = WIDTH, 50
    for piece in pieces:
        terminal.feed(piece)
    terminal.buffer.finish()
    return terminal.buffer.take_finished().split("\n")[:-1]


CASES = {
    "colours": ("\x1b[1;31mred\x1b[0m\x1b[K plain\r\n", ["red plain"]),
    "a progress bar": ("10%\r55%\r100%\r\ndone", ["100%", "done"]),
    "a shorter last state": ("downloading\r\x1b[Kdone\r\n", ["done"]),
    "a spinner": ("⠋\x1b[1G\x1b[0K⠙\x1b[1G\x1b[0Kadded 3\r\n", ["added 3"]),
    "bars on two lines": ("a 1\r\nb 1\r\n\x1b[2A\x1b[2Ka 9\r\n\x1b[2Kb 9\r\n", ["a 9", "b 9"]),
    "backspaces": ("wait |\b/\b-\bok\r\n", ["wait ok"]),
    "a wrapped line": ("x" * 50 + "\r\nnext", ["x" * 50, "next"]),
    "a line as wide as the window": ("x" * WIDTH + "\r\nnext", ["x" * WIDTH, "next"]),
    "wide characters": ("日本語\rab\r\né́\r\n", ["ab本語", "é́"]),
    "half a wide character": ("日本\ra\r\n", ["a 本"]),
    "tabs and trailing spaces": ("a\tb  \r\n\r\n\tc\r\n", ["a\tb", "", "\tc"]),
    "a file with CRLF": ("one\r\r\ntwo\r\r\n", ["one", "two"]),
    "a full-screen program": ("a\r\n\x1b[?1049h\x1b[Hsecret\r\n\x1b[?1049lb\r\n", ["a", "b"]),
    "clear": ("old\r\n\x1b[H\x1b[2J\x1b[3Jnew\r\n\x1b[H\x1b[Jnewer", ["old", "new", "newer"]),
    "top": ("\x1b[H\x1b[2Jload 1\r\nidle\r\n\x1b[Hload 2\r\nbusy\r\n", ["load 2", "busy"]),
    "a status line": ("a\r\n\x1b7\x1b[24;0f[ 40%]\x1b8b\r\n", ["a", "b"]),
    "zsh after no line end": (f"abc%{' ' * (WIDTH - 1)}\r \r\x1b[J$ ", ["abc%", "$"]),
    "a title and a link": ("\x1b]0;title\x07\x1b]8;;http://x\x1b\\a\x1b]8;;\x1b\\", ["a"]),
    "a string that never ends": ("\x1b]0;oops\r\nnext\r\n", ["", "next"]),
}


@pytest.mark.parametrize("case", CASES)
def test_output_reads_as_it_looked_however_it_is_cut_up(case):
    printed, lines = CASES[case]
    assert drawn(printed) == lines
    assert drawn(*printed) == lines


EDITS = [
    "\r",
    "\r\n",
    "\b",
    *(f"\x1b[{code}" for code in ["K", "2K", "1K", "J", "A", "2C", "D", "5G", "2X", "31m"]),
]


@given(st.lists(st.sampled_from([*EDITS, "\x1b[P", "\x1b[2@"]) | st.text("ab c", max_size=7)))
@settings(max_examples=300)
def test_within_a_row_it_agrees_with_a_terminal_emulator(pieces):
    screen = pyte.Screen(180, 26)
    pyte.Stream(screen).feed("".join(pieces[:25]))
    terminal = Terminal()
    terminal.buffer.width, terminal.buffer.height = 180, 26
    terminal.feed("".join(pieces[:25]))
    shown = "\n".join(row.rstrip() for row in screen.display).rstrip()
    assert "\n".join(terminal.buffer.open_lines()[0]).rstrip() == shown


@given(
    st.lists(st.sampled_from([*EDITS, START, END, "\t", "日", "\u0301", "x" * 13])), st.randoms()
)
def test_where_the_stream_is_cut_changes_nothing(pieces, chance):
    data, found = "".join(pieces).encode(), []
    for most in (len(data) + 1, 9):
        with tempfile.TemporaryDirectory() as folder:
            writing, rest = Writing(folder), data
            writing.recorder.terminal.buffer.width = WIDTH
            while rest:
                size = most if most > 9 else chance.randint(1, most)
                writing.feed(rest[:size])
                rest = rest[size:]
            found.append((writing.lines(), files.read_marks(folder)))
    assert found[0] == found[1]


FRAME = st.tuples(
    st.sampled_from(["", "", "", "\x1b[K", "\x1b[2K"]),
    st.text("ab █", max_size=WIDTH + 1) | st.text("a日", max_size=3),
    st.sampled_from(["", "", "", "\x1b[K"]),
).map("".join)


@given(st.text("x", max_size=30), st.lists(FRAME, min_size=escapes.MANY_FRAMES + 2, max_size=30))
def test_passing_over_hidden_frames_changes_nothing(before, states):
    pieces = [before, *(f"\r{state}" for state in states)]
    assert drawn("".join(pieces)) == drawn(*pieces)


def test_only_the_last_of_many_frames_is_drawn():
    bar = "".join(f"\r{n} ███" for n in range(1000))
    assert escapes.without_hidden_frames(bar, WIDTH) == "\r998 ███\r999 ███"


@given(st.lists(st.binary(max_size=6) | st.sampled_from([b"\x1b", b"\x1b[", b"9;", b"\n"])))
@settings(max_examples=300)
def test_any_bytes_give_plain_lines(pieces):
    with tempfile.TemporaryDirectory() as folder:
        writing = Writing(folder)
        for piece in pieces:
            writing.feed(piece)
        assert not re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", "".join(writing.lines()))


@pytest.mark.parametrize("end", ["", "\r\n"])
def test_markers_become_a_range_and_never_show(tmp_path, end):
    writing = Writing(tmp_path)
    writing.feed(f"before\r\n{START}one\r\n[run {ID}]\r\ntwo{end}{END}$ ")
    with writing.read() as journal:
        ran = journal.command(ID)
        assert (journal.text(ran.lines), ran.exit_code) == (["one", f"[run {ID}]", "two"], 3)
    assert writing.lines() == ["before", "one", f"[run {ID}]", "two", "$"]


def test_output_that_quotes_part_of_a_command_line_hides_no_later_line(tmp_path):
    typed, writing = shell_jobs.command_line("make", ID, "bash"), Writing(tmp_path)
    writing.feed(f"7 {typed[:60]}\r\nkept\r\n$ {typed[:70]}\r\n{typed[70:]}\r\n{START}")
    assert writing.lines()[1:] == ["kept", "$ make"]


def test_a_command_that_dies_in_full_screen_hides_nothing_later(tmp_path):
    writing = Writing(tmp_path)
    writing.feed(f"{START}a\r\n\x1b[?1049hhidden{END}later\r\n")
    assert writing.lines() == ["a", "later"]


def test_a_writer_for_one_command_keeps_nothing_around_it(tmp_path):
    writing = Writing(tmp_path, files.COMMAND)
    writing.feed("private\r\n" * 100 + f"{START}out\r\n{END}private\r\n")
    assert writing.lines() == ["out"] and "private" not in (tmp_path / "head").read_text()


def test_a_cursor_gives_what_is_new_and_what_was_drawn_over(tmp_path):
    writing = Writing(tmp_path)
    writing.feed("old\r\n" * 100 + "bar 1\r\nbar 2\r\n")
    cursor = writing.cursor()
    assert writing.since(cursor) == []
    writing.feed("\x1b[2A\x1b[Jerror\r\n")
    assert writing.since(cursor) == ["error"]
    writing.feed("Name: ")
    cursor = writing.cursor()
    assert writing.since(cursor) == []
    writing.feed("Ada\r\nhi\r\n")
    assert writing.since(cursor) == ["Name: Ada", "hi"]


@given(st.data())
def test_ranges_give_their_lines_across_segments_and_the_cap(data):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "SEGMENT_BYTES", 200)
        patch.setattr(files, "JOURNAL_BYTES", 1500)
        patch.setattr(files, "make_room", lambda root: None)
        writing, count = Writing(folder), 0
        for size in data.draw(st.lists(st.integers(1, 40), max_size=30)):
            writing.feed("".join(f"{n}\r\n" for n in range(count + 1, count + size + 1)))
            count += size
        wanted = range(data.draw(st.integers(1, count + 2)), data.draw(st.integers(1, count + 2)))
        with writing.read() as journal:
            kept = [str(n) for n in wanted if n in journal.kept]
            assert journal.kept.stop == count + 1 and journal.text(wanted) == kept
            assert journal.warn_of_losses(wanted) == len([n for n in wanted if n <= count]) - len(
                kept
            )
        assert sum(file.stat().st_size for file in Path(folder).glob("*.txt")) <= 1500


def test_an_overlong_line_keeps_its_ends_and_says_so(tmp_path):
    writing = Writing(tmp_path)
    writing.feed("before\r\nstart")
    for _ in range(30):
        writing.feed("x" * 100_000)
    writing.feed("end\r\nafter\r\n")
    before, line, after = writing.lines()
    cut = re.fullmatch(r"start(x+)\[… (\d+) characters left out …\](x+)end", line)
    assert (before, after) == ("before", "after") and len(line) < 2 * line_buffer.LONGEST_LINE
    assert len(cut[1]) + int(cut[2]) + len(cut[3]) == 3_000_000
    with writing.read() as journal:
        assert [gap.line for gap in journal.gaps(journal.kept)] == [2]


def test_a_journal_leaves_the_last_of_the_disk_to_the_audit_log(tmp_path, monkeypatch):
    writing = Writing(tmp_path)
    disk = SimpleNamespace(f_frsize=files.MIB, f_blocks=1000, f_bavail=15)
    monkeypatch.setattr(os, "statvfs", lambda folder: disk)
    writing.feed(f"{START}one\r\ntwo\r\n{END}")
    disk.f_bavail = 17
    writing.feed(f"{START}three\r\n{END}")
    gap, *rest = writing.lines()
    assert "2 lines not kept" in gap and "nearly full" in gap and rest == ["three"]


def test_damaged_files_are_named_and_the_rest_is_read(tmp_path):
    writing = Writing(tmp_path)
    writing.feed("".join(f"{n}\r\n" for n in range(1, 201)))
    with writing.read() as journal, diagnostics.collected_warnings() as warnings:
        segment = tmp_path / files.segment_name(1)
        segment.write_bytes(segment.read_bytes()[:100])
        lines = journal.text(journal.kept)
    assert (lines[0], lines[-1], len(lines)) == ("1", "200", 200) and "damaged" in warnings[0]
    (tmp_path / "head").write_bytes(bytes(4096))
    with Journal(str(tmp_path)) as journal:
        assert journal.text(range(1, 3)) == ["1", "2"] and journal.was_killed
    (tmp_path / "head").write_bytes(b"surrogate journal 2\n")
    with pytest.raises(Failed, match="later release"):
        Journal(str(tmp_path))


PARTS = ["a", "B", "é", "ab", ".", "a?", "b+", "(a|é)", "(?:ab|)", "(?i:b)", "[ab]", "|", "^", "$"]


@given(
    st.sampled_from(["", "(?i)"]),
    st.lists(st.sampled_from([*PARTS, "(?!a)", "s", r"\b"]), min_size=1, max_size=4),
    st.lists(st.text("aAbBéÉſ ", max_size=5), max_size=8),
)
@settings(max_examples=300)
def test_a_search_finds_what_trying_every_line_finds(flags, parts, lines):
    pattern, source = patterns.compiled(flags + "".join(parts)), Lines(lines)
    wanted = [n for n, line in enumerate(lines, 1) if pattern.expression.search(line)]
    assert list(excerpts.matches(pattern, source.blocks(source.kept))) == wanted


@pytest.mark.parametrize("end", [("\r\n",), ("\r", "\n"), ("\x1bE",)])
def test_a_line_that_fills_its_row_does_not_indent_the_next(end):
    assert drawn("x" * WIDTH, *end, "next") == ["x" * WIDTH, "next"]
