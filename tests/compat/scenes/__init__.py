"""Scenes use surrogate as a program would. The recorder and the test play the same ones.

A step's name is its key in the pinned data, so add steps freely but keep those that are here.
"""

from compat.scenes import (
    agents,
    audit,
    briefs,
    fleet,
    journals,
    machine,
    mcp_calls,
    oversight,
    page,
    python,
    remote,
    shells,
    teams,
    zmx,
)
from compat.stage import Stage

SCENES = {
    "messages": agents.messages,
    "dialogs": agents.dialogs,
    "commands": shells.commands,
    "keys": shells.keys,
    "launches": shells.launches,
    "listings": fleet.listings,
    "pruning": fleet.pruning,
    "brakes": oversight.brakes,
    "handoffs": oversight.handoffs,
    "audit": audit.log,
    "bridges": zmx.bridges,
    "briefs": briefs.briefs,
    "setup": machine.setup,
    "schedule": machine.schedule,
    "mistakes": machine.mistakes,
    "mcp": mcp_calls.calls,
    "queue": teams.queue,
    "repeats": teams.repeats,
    "turns": teams.turns,
    "waits": teams.waits,
    "events": teams.events,
    "journals": journals.journals,
    "links": page.links,
    "machines": remote.machines,
    "mcp-teams": mcp_calls.team_calls,
    "python": python.client,
}
WORLDS = {"bridges": {"host": "zmx", "zmx": "0.4.1"}}


def play(name, make_world):
    stage = Stage(make_world(**WORLDS.get(name, {})), make_world)
    SCENES[name](stage)
    return stage.results
