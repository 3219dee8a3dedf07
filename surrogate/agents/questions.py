"""How an agent draws the model's questions and plans, and which keys work them: questions.toml.

That file has a `[[page]]` for each kind of page, and the first that fits is taken. A key above them
holds for all. Patterns are matched in multi-line mode.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.profiles import NEVER

FILE = "questions.toml"


class Layout(NamedTuple):
    """The keys of a `[[page]]`. All but `foot` and `top` see a frame's sides as spaces."""

    # This is `question` or `plan`. With `other`, only the call behind it can make it a question.
    asks: str
    # The last paragraph, on one line. The model cannot draw there, so this tells the page apart
    # from a request for a permission.
    hint: str
    sign: str = ""  # The rows above the hint must also have this.
    foot: str = r"\Z"  # This stands under the hint.
    # The question begins after this. Group `tabs` is the row of tabs, and `part` a part's number.
    top: str = NEVER
    noise: str = NEVER  # Such a row says nothing of the question.
    scrolls: str = NEVER  # This row says that only some of the list shows.
    column: int = 4  # The choices' numbers stand in this column.
    side_by_side: bool = False  # A description stands beside its label, and not under it.
    submits: bool = False  # It has no list, and Enter submits the answers that it shows.
    plain_menu: bool = False  # It is an ordinary menu, with no numbers or descriptions.

    # The last row of the list is for a free answer.
    free: str = ""  # This is its label until text is typed in its place.
    editing: str = NEVER  # The hint has this while that row is marked.
    opens: str = ""  # If the text goes into a field of its own, this key opens that.
    field: str = NEVER  # Group 1 is what such a field shows.
    placeholder: str = NEVER  # An empty one shows this.

    # These are for a question that takes several choices.
    toggles: str = "Space"
    tick_all: str = NEVER  # The agent adds a row with this label and description.
    done: str = NEVER  # This row is the button that ends the part.
    ends: str = ""  # With no such button, this key does.

    # These are for a plan. With no label to decline it, Escape does.
    accept: str = NEVER  # This label accepts it with no wider permission.
    decline: str = NEVER


@cache
def layouts(agent: str) -> Sequence[Layout]:
    if agent not in profiles.having(FILE):
        return ()
    shared = profiles.toml(agent, FILE)
    return [Layout(**shared | page) for page in shared.pop("page")]
