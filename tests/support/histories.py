"""Reads the histories that a world has stored."""

import json
from pathlib import Path


def histories(world):
    return [json.loads(file.read_text()) for file in (world.state / "history").glob("*.json")]


def history_of(world, name):
    """The history of the session that was last called so, or None."""
    named = (past for past in histories(world) if past["runs"][-1]["session"]["names"][0] == name)
    return next(named, None)


def conversations_of(world, name):
    """The file names, without suffixes, of the conversations of the session's last agent."""
    agents = (history_of(world, name) or {}).get("agents")
    return [Path(path).stem for path in agents[-1]["conversations"]] if agents else []
