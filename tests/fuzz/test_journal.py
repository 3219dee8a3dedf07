"""Whatever a program prints, its journal holds plain lines, and no cursor passes over a change."""

import re
import tempfile

import pytest
from support.writing import END, START, Writing

from fuzz.mutating import WORDS, cases, torn
from surrogate.journal import files
from surrogate.model.errors import BadInput

TEXT = ["word ", "x" * 30, "日本", "e\u0301", "👩‍🔬", "\r", "\r\n", "\r\n" * 9, "\n", "\b", "\t"]
STRINGS = ["\x1b]0;title\x07", "\x1b]8;;http://a\x1b\\", "\x1bPq#0\x1b\\", "\x1b_G\x1b\\", "\x1b]"]
OTHERS = ["\x1b[?1049h", "\x1b[?1049l", "\x1b[?7l", "\x1b(0", "\x0e", "\x18", "\x9b2J", "\0"]
PARAMETERS = ["", "0", "1", "2", "3", "7", "99", "65536", "9" * 12, "9" * 80, "2;5", ";", "1:2"]
# These follow no character and show nothing. Lines that come whole are not searched for them.
LONE_MARKS = "(?<![^\t])[\u0301\u200d]+"


def printed(chance):
    def piece():
        sequence = f"\x1b[{chance.choice(PARAMETERS)}{chr(chance.randint(0x40, 0x7E))}"
        escape = f"\x1b{chr(chance.randint(0x20, 0x7E))}"
        rare = chance.choice([*STRINGS, *OTHERS, START, END, escape])
        return chance.choice([chance.choice(TEXT), chance.choice(TEXT), sequence, rare])

    data = "".join(piece() for _ in range(chance.randint(1, 40))).encode()
    return torn(chance, data) if chance.random() < 0.3 else data


def journal(folder):
    writing = Writing(folder)
    writing.recorder.terminal.buffer.width, writing.recorder.terminal.buffer.height = 20, 6
    return writing


def visible(lines, marks):
    return [re.sub(LONE_MARKS, "", line).rstrip(" \t") for line in lines], marks


def test_any_output_gives_the_same_plain_lines_wherever_it_is_cut():
    for chance in cases("escapes", 400):
        data, found = printed(chance), []
        for most in (len(data), 60):
            with tempfile.TemporaryDirectory() as folder:
                writing, rest = journal(folder), data
                while rest:
                    size = most if most == len(data) else chance.randint(1, most)
                    writing.feed(rest[:size])
                    rest = rest[size:]
                found.append((writing.lines(), files.read_marks(folder)))
        text = "".join(found[0][0])
        assert visible(*found[0]) == visible(*found[1]), data
        assert not re.search(r"[\0-\x08\n-\x1f\x7f-\x9f]", text), data
        assert len(text) <= 30 * len(data), data


def test_a_cursor_gives_every_line_that_has_changed_since():
    for chance in cases("cursors", 300):
        with tempfile.TemporaryDirectory() as folder:
            writing = journal(folder)
            writing.feed(first := printed(chance))
            before, cursor = writing.lines(), writing.cursor()
            writing.feed(second := printed(chance))
            after, new = writing.lines(), writing.since(cursor)
        old = len(after) - len(new)
        assert (after[:old], after[old:]) == (before[:old], new), (first, second)


def test_a_spoilt_cursor_is_refused_or_names_a_place(tmp_path):
    writing, refused = journal(tmp_path), 0
    writing.feed("".join(f"{n}\r\n" for n in range(200)))
    parts, lines = writing.cursor().split("."), writing.lines()
    for chance in cases("spoilt cursors", 300):
        words = [*parts]
        number = str(chance.choice([0, 1, 64, 65, 200, 202, 300, 10**7, 10**11]))
        words[chance.randrange(4)] = chance.choice([number, number, "0" * 20, *WORDS[:4]])
        cursor = ".".join(words) + chance.choice(["", "", "", chance.choice(WORDS)])
        try:
            found = writing.since(cursor)
        except BadInput as error:
            assert error.code == "bad-cursor"
            refused += 1
        else:
            assert found == lines[len(lines) - len(found) :], cursor
    assert refused
    with pytest.raises(BadInput):
        writing.since(None)
