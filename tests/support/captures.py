"""Screens and records that were captured from the real agents."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from support.world import ROOT, json_lines

from surrogate.agents.profiles import all_profiles
from surrogate.detect import state
from surrogate.detect.foreground import Program
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript
from surrogate.model.screen import Modes, Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system.terminal import Terminal

SCREENS, TRANSCRIPTS = ROOT / "tests/screens", ROOT / "tests/transcripts"
_PLACES = {
    "claude": ".claude/projects/demo/demo.jsonl",
    "codex": ".codex/sessions/2026/12/29/rollout-demo.jsonl",
    "pi": ".pi/agent/sessions/demo/demo.jsonl",
    "gemini": ".gemini/tmp/demo/chats/session-demo.jsonl",
    "opencode": ".local/share/opencode/opencode.db",
}


def captured(name):
    path = SCREENS / f"{name}.json"
    facts = json.loads(path.read_text())
    rows = path.with_suffix(".ansi").read_text().split("\n")[: facts["height"]]
    modes = Modes(facts["alternate_on"], facts["cursor_visible"])
    cursor = facts["cursor_x"], facts["cursor_y"]
    return Screen(rows, cursor, facts["width"], modes, facts["title"])


def read(screen, profile=None, program="mystery", **more):
    """A dialog's id is stored, so the test must have set a folder of its own for state."""
    settings = Settings({"PATH": "/nonexistent"}, Path(os.environ["XDG_STATE_HOME"]), "/")
    running = Program(name=program, profile=profile and all_profiles()[profile], **more)
    return state.interpret(
        Observation(Session(settings, "tmux", "s", "%0", "key"), screen, Terminal(), running)
    )


def recorded(name):
    return json_lines(TRANSCRIPTS / f"outcomes/{name}.jsonl")


def stored(home, agent, records):
    """Put the records where the agent keeps them. opencode's are rows of its database."""
    path = home / _PLACES[agent]
    path.parent.mkdir(parents=True, exist_ok=True)
    if agent != "opencode":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return Transcript(agent, path)
    with closing(sqlite3.connect(path)) as database, database:
        for record in records:
            row = {k: json.dumps(v) if k == "data" else v for k, v in record.items()}
            table = row.pop("table")
            database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
            marks = ", ".join("?" * len(row))
            database.execute(f"INSERT INTO {table} VALUES ({marks})", [*row.values()])
    return Transcript(agent, path / records[0]["id"])
