"""Begins a turn that ends in a dialog, and sends messages back to back until one is refused.

usage: race.py SESSION NAME [without-interlock]

The dialog asks to make the file NAME. This prints the result of each message, as a line of JSON.
With `without-interlock`, this sender takes any hook's word for safe, and claims nothing.
"""

import json
import random
import sys
import time
from itertools import count
from pathlib import Path

import surrogate
from surrogate.detect import hooked
from surrogate.gateway.interlock import Interlock

LONGEST_RACE = 90

session, name, *without_interlock = sys.argv[1:]
if without_interlock:
    hooked.is_clear = Interlock.holds = lambda *arguments: bool(arguments[-1].hook)
chance = random.Random(name)
client, deadline = surrogate.Client(), time.monotonic() + LONGEST_RACE
client.type(session, f"go MOCK:SLOW=1 MOCK:INSIST=1 MOCK:TOOL={name}")
for number in count():
    try:
        result = client.type(session, f"note {number}").to_dict()
    except surrogate.Error as error:
        result = error.to_dict()
    print(json.dumps(result), flush=True)
    # A frame that is half drawn is refused too, so only a dialog with choices ends the race.
    has_met_dialog = not result["ok"] and result.get("dialog", {}).get("choices")
    if has_met_dialog or Path(name).exists() or time.monotonic() > deadline:
        break
    if session == "codex" and result["delivery"] == "confirmed":
        # Codex drops its reply at each message, so without ever longer gaps it would never call.
        time.sleep(chance.uniform(0, 0.15 * number))
