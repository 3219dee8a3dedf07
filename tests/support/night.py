"""Gives a fake agent's session a night that it never had, for tests of the report and for the demo.

The session must be idle, and have had a turn. Usage: night.py HOME NAME HOURS TASK…
"""

import json
import random
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

MODEL = "claude-opus-4-5"
COMMANDS = ("npm test", "npm run lint", "git commit -am wip", "npx tsc --noEmit")
OUTAGE = "API Error: 529 Overloaded"


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def backdate(home, name, began, lines, needs=()):
    """Have the session start at `began`, with these lines at the start of its transcript."""
    for file in Path(home, ".local/state/surrogate/history").glob("*.json"):
        past = json.loads(file.read_text())
        if past["runs"][-1]["session"]["names"][0] == name:
            break
    else:
        raise LookupError(f"{name} has no history")
    past["runs"][0]["started"] = past["agents"][0]["started"] = began
    past["needs"][:0] = needs
    transcript = Path(past["agents"][0]["conversations"][0])
    _replace(transcript, lines + transcript.read_text())
    _replace(file, json.dumps(past))


def _replace(file, text):
    (new := file.with_suffix(".new")).write_text(text)
    new.replace(file)


class Night:
    """Turns that are spread over so many last hours. Each third asks, and each seventh fails."""

    def __init__(self, home, name, hours, tasks):
        self.chance, self.records, self.needs = random.Random(name), [], []
        self.began = time.time() - hours * 3600
        slot = (hours * 3600 - 60) / len(tasks)
        for number, task in enumerate(tasks, 1):
            start = self.began + slot * (number - 1 + self.chance.uniform(0.02, 0.2))
            self._turn(number, task, start, slot * self.chance.uniform(0.3, 0.75))
        lines = "".join(json.dumps(record) + "\n" for record in self.records)
        backdate(home, name, self.began, lines, self.needs)

    def _turn(self, number, task, start, seconds):
        command, call = self.chance.choice(COMMANDS), f"toolu_{uuid.uuid4().hex}"
        asked, end = start + seconds * 0.3, start + seconds
        answered = asked + seconds * self.chance.uniform(0.1, 0.5)
        self._add("user", start, task, origin={"kind": "human"}, promptSource="typed")
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
        self._add("assistant", asked, [use], "tool_use")
        self._add("user", answered, [{"type": "tool_result", "tool_use_id": call, "content": ""}])
        if number % 3 == 0:
            need = {"kind": "dialog", "id": call[-8:], "detail": command, "asked": command}
            need |= {"since": asked, "until": answered, "until_is_exact": True}
            self.needs.append(need | {"approved": True, "outlasted_agent": False})
        if number % 7 == 0:
            self._add("assistant", end, [{"type": "text", "text": OUTAGE}], isApiErrorMessage=True)
        else:
            self._add("assistant", end, [{"type": "text", "text": f"Done: {task}"}], "end_turn")
            self.records.append({"type": "system", "subtype": "turn_duration"})
            self.records[-1]["timestamp"] = stamp(end)

    def _add(self, kind, at, content, stop=None, **fields):
        message = {"role": kind, "content": content}
        if stop:
            usage = {"input_tokens": 900, "output_tokens": self.chance.randint(1000, 9000)}
            usage["cache_read_input_tokens"] = self.chance.randint(100_000, 190_000)
            message |= {"id": uuid.uuid4().hex, "model": MODEL, "usage": usage, "stop_reason": stop}
        own = {"type": kind, "isSidechain": False, "uuid": str(uuid.uuid4()), "message": message}
        self.records.append(own | {"timestamp": stamp(at), **fields})


if __name__ == "__main__":
    Night(*sys.argv[1:3], float(sys.argv[3]), sys.argv[4:])
