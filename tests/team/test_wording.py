"""A worker's words cannot leave their quotation."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from surrogate.model import text
from surrogate.model.settings import Settings
from surrogate.team import wording

NO_DCG = Settings({"PATH": ""}, Path("/nonexistent"), "/")
PIECES = ['"', "\\", "`", "@", "\n", "\r", "\x1b[201~", "\u202e", "\u2028", "”", "/exit", " ", "a"]
PIECES += ["[", "\u200b", "/", "SURROGATE]", text.CLOSING, text.OPENING, "x" * 299]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_quotation_is_one_line_with_nothing_that_an_agent_acts_on(said):
    shown = wording.quoted(NO_DCG, f"a{said}")
    assert shown[0] == shown[-1] == '"' and shown.isprintable()
    assert not {'"', "`", "@", "”"} & {*shown[1:-1]}
    assert text.without_bookends(shown) == shown
    assert len(shown.encode("ascii", "ignore").decode("unicode_escape")) <= wording.QUOTED_CHARS + 2
