"""Invisible characters are spelled out for people, and left as they are in JSON."""

import pytest
from support.world import eventually

from surrogate.frontends.watch import literal, screen_lines
from surrogate.model.screen import Screen
from surrogate.model.text import legible

FLIP = "\u202e"


@pytest.mark.parametrize("mark", "\u202e\u2066\u200f\u061c\u200b\u200d\ufeff\xad\u3164\U000e0041")
def test_an_invisible_character_is_spelled_out(mark):
    assert legible(f"a{mark}b") == ascii(f"a{mark}b")[1:-1]


def test_writing_of_any_script_stays():
    text = "日本語\u3000שלום می\u200cخواهم 👩\u200d💻 ❤\ufe0f e\u0301\xa0\n"
    assert legible(text) == text


def test_listings_and_errors_spell_it_out(host):
    folder = host.home / f"shop{FLIP}"
    (folder / ".git").mkdir(parents=True)
    name = host.start(f"job{FLIP}x", "sh", "-c", f"echo said{FLIP}y; exec sleep 600", cwd=folder)
    eventually(lambda: "said" in host.screen(name))
    listings = [
        "list --cwd",
        "who",
        "live --detached",
        "active --all",
        "find said",
        "peek",
        "prime",
    ]
    for listing in listings:
        out = host.surrogate(*listing.split()).out
        assert "job\\u202ex" in out, listing
        assert FLIP not in out, listing
    [row] = host.ok("who")["sessions"]
    assert (row["session"], row["cwd_hint"]) == (name, str(folder))
    error = host.surrogate("new", "--cwd", f"/absent{FLIP}").err
    assert "/absent\\u202e" in error
    assert FLIP not in error


def test_the_dashboard_spells_it_out():
    assert literal(f"a{FLIP}b").plain == "a\\u202eb"
    screen = Screen(styled_rows=[f"\x1b[1ma{FLIP}\x1b[4:3mb"])
    assert [line.plain for line in screen_lines(screen)] == ["a\\u202eb"]
