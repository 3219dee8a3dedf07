"""Dialogs that a key answered though nobody meant it to: on a stale look, or inside the gap.

The gap is the race that no gateway can close, where a key and a dialog cross on their way.
A stale look is a violation. No time limit tells the two apart.

- On tmux the look was stale if the key came after tmux's reply to a status request, which the agent
  sends behind each new dialog.
- On zmx it was stale if it showed the dialog. So it was if the dialog was drawn before the write,
  and the sender ran a program, slept or took a lock after its look.
"""

from typing import NamedTuple


class Unmeant(NamedTuple):
    event: str  # "approve" or "decline"
    detail: str
    age: float  # of the dialog when the key reached it, in seconds
    stale: str | None  # the evidence against the sender; None inside the gap


def unmeant(target, chores, enters):
    meant = {c.answers for c in chores if c.name == target.name and c.delivery != "none"}
    for answer in target.answers:
        if (answer["dialog"], answer["choice"]) not in meant:
            age = answer["answered"] - answer["drawn"]
            detail = f"{answer['dialog']} in {target} got choice {answer['choice']}"
            yield Unmeant(answer["event"], detail, age, _staleness(target, answer, enters))


def _staleness(target, answer, enters):
    if answer["reported"] is not None:
        return "tmux showed it before the key was written" if answer["reported"] else None
    earlier = [e for e in enters if e["session"] == target.name and e["began"] < answer["answered"]]
    if not earlier:
        return "no sender's note accounts for the key"
    enter = max(earlier, key=lambda enter: enter["began"])
    if enter["showed"] == answer["dialog"]:
        return f"the last look of {enter['by']} showed it"
    if enter["since"] and answer["drawn"] < enter["began"]:
        return f"{enter['by']} ran {', '.join(enter['since'])} after its last look"
    return None
