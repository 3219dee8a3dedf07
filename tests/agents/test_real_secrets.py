"""A secret that a real agent's dialog wraps reaches no file, output or request."""

import random

import pytest
from support import wrapping
from support.leaks import LETTERS_AND_DIGITS, all_that_leaves, invented, leaked
from support.world import eventually

pytestmark = pytest.mark.agents

RNG = random.Random(1)
KEY, TOKEN = invented(RNG, 95, LETTERS_AND_DIGITS + "-_"), invented(RNG, 36)
COMMAND = (
    f"export ANTHROPIC_API_KEY=sk-ant-api03-{KEY}\n"
    f"cd {'go/' * 25}; git clone https://ghp_{TOKEN}@example.test/a.git && rm -rf build"
)


def shows_as_modelled(rig, agent, width):
    """Whether the dialog has the rows by which the property test stands in for this agent."""
    dialog = rig.tmux("capture-pane", "-p", "-t", agent)
    rows = [row.strip(" │┃") for row in dialog.split("\n")]
    first, *wanted = (row.strip() for row in wrapping.command_rows(agent, COMMAND, width)[:4])
    return any(rows[y : y + 3] == wanted and first in rows[y - 1] for y in range(len(rows)))


def test_a_wrapped_secret_goes_nowhere_and_the_command_can_be_judged(rig, agent):
    rig.real(agent)
    rig.tmux("resize-window", "-t", agent, "-x", "120", "-y", "50")
    rig.ok("type", agent, f"go MOCK:RUNESC={COMMAND.encode().hex()}")
    eventually(lambda: rig.status(agent) == "awaiting-approval", 90)
    for width, height in ((61, 50), (100, 16), (150, 50), (120, 50)):
        rig.tmux("resize-window", "-t", agent, "-x", str(width), "-y", str(height))
        if height == 50 and width <= 120:
            eventually(lambda width=width: shows_as_modelled(rig, agent, width))
        dialog = eventually(lambda: rig.ok("read", agent).get("dialog"))
        assert not leaked(KEY, str(dialog)) + leaked(TOKEN, str(dialog)), dialog
    assert "example.test/a.git" in "".join(dialog["text"].split()) and "rm -rf" in dialog["text"]
    for way, said in all_that_leaves(rig, agent).items():
        assert not leaked(KEY, said) + leaked(TOKEN, said), (way, said)
