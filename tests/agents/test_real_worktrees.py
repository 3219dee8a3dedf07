"""The real agents in a worktree from `new`: which ask for trust again, and where they work."""

import re

import pytest
from support.world import eventually

from surrogate.agents import profiles

pytestmark = pytest.mark.agents

ASK_AGAIN = ("pi", "gemini")


def starts_and_asks(rig, agent, name, *options):
    """Start the agent, trust its folder if it asks, and say whether it did."""
    words = ("new", "--name", name, "-t", "90", *options, "--", str(rig.bin / agent))
    done = rig.call(*rig.inside, "surrogate", "--json", *words, cwd=rig.demo, timeout=120)
    assert done.code in (0, 7), done
    if dialog := done.json.get("dialog"):
        labels = (choice["label"] for choice in dialog["choices"])
        label = next(each for each in labels if re.fullmatch(profiles.named(agent).trust, each))
        rig.ok("answer", name, label, "--dialog", dialog["id"])
    eventually(lambda: rig.status(name) == "idle", 120)
    return bool(dialog)


def test_an_agent_works_in_a_worktree_of_a_repository_that_it_trusts(rig, agent):
    rig.script(agent, "export FRESH=1\n" + (rig.bin / agent).read_text())
    rig.make_repository()
    (rig.demo / ".pi").mkdir()  # pi asks only where a folder has settings.
    (rig.demo / ".pi/settings.json").write_text("{}")
    commit = "git add .; git -c user.name=t -c user.email=t@example.com commit -qm settings"
    assert rig.call("sh", "-ec", commit, cwd=rig.demo).code == 0
    assert starts_and_asks(rig, agent, "first") == (agent != "opencode")
    rig.ok("type", "--wait", "first", "MOCK:SAY=Trusted")
    rig.ok("prune-sessions", "first")

    assert starts_and_asks(rig, agent, "w", "--worktree", "fix/cart") == (agent in ASK_AGAIN)
    done = rig.surrogate("--json", "type", "--wait", "w", "MOCK:TOOL=made")
    rig.ok("answer", "w", "yes", "--dialog", done.json["dialog"]["id"])
    eventually((rig.home / "demo.worktrees/fix-cart/made").exists, 60)
    assert not (rig.demo / "made").exists()
