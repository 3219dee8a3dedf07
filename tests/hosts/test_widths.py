"""Widths are wcwidth's, and agree with where tmux puts the cursor."""

import sys

from support.world import eventually
from wcwidth import wcwidth

from surrogate import hosts
from surrogate.model import widths
from surrogate.model.settings import Settings


def test_what_counts_as_narrow_without_wcwidth_is_narrow_to_it():
    narrow = [chr(code) for first, last in widths._NARROW for code in range(first, last + 1)]
    assert [each for each in narrow if each.isprintable() and wcwidth(each) != 1] == []


def test_an_agents_frame_does_not_import_wcwidth(world):
    code = "import sys; from surrogate.model.widths import cells; "
    code += "print(cells('╭─❯ é⏺✻…⎿›┃'), 'wcwidth' in sys.modules, cells('日本'))"
    assert world.call(sys.executable, "-c", code).out == "11 False 4\n"


def test_tmux_puts_the_cursor_at_the_width_of_the_text(world):
    text = "日本語 🙂 e\u0301 ─❯ \u1112\u1161\u11ab का 🇸🇪"
    world.start("wide", "sh", "-c", 'printf "%s|" "$0"; exec cat', text)
    session = hosts.find(Settings(world.env, world.home, "/"), "wide")
    eventually(lambda: "|" in world.screen("wide"))
    assert hosts.of(session).screen(session).cursor_x == widths.cells(text) + 1
