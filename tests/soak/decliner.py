"""Declines the agents' dialogs in the second and third part, where none is ever approved."""

import re

from soak.dialogs import AGENTS, declining
from soak.messages import DECLINE
from soak.violations import unmeant_answers


class Decliner:
    def __init__(self, call):
        """`call` runs surrogate with the words that it is given, and returns the JSON."""
        self._call, self._meant = call, set()

    def clear_way(self, name):
        """Decline the session's dialog, and clear text that a killed sender has left."""
        waiting = self._call("queue", name).get("messages") or [{}]
        dialog = self._call("read", name).get("dialog")
        is_hidden = dialog and self._decline(name, dialog) == "draft"
        if is_hidden or waiting[0].get("waits_for") == "draft":
            self._call("clear", name)

    def unmeant(self, agents):
        """A violation for each dialog that was approved, or declined by another's key."""
        for name, agent in agents.items():
            yield from unmeant_answers(name, agent.events("approve", "decline"), self._meant)

    def _decline(self, name, dialog):
        """Decline, and give the code of the error if there is one."""
        _, program, _ = AGENTS[name]
        answered = self._call("answer", name, declining(program), "--dialog", dialog["id"])
        asked = re.search(r"touch (\S+)", dialog["text"])
        if asked and answered.get("delivery", "none") != "none":
            self._meant.add((asked[1], DECLINE))
        return answered.get("error", {}).get("code")
