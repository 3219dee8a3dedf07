"""Tells the hook of keys that may answer a dialog, or it would log them as a person's answer.

A note is left only as its key goes. If a person answers before that, their answer is on record.
"""

import os
from contextlib import suppress

from surrogate.detect import hooked
from surrogate.gateway.guards.call import Call
from surrogate.hook import answers
from surrogate.model.actions import Trait


class KeyNotes:
    """The notes for one call's keys. Their places are found first, so leaving them is quick."""

    def __init__(self, call: Call) -> None:
        self._of_marks: list[str] = []
        self._of_any: list[str] = []
        self._left: list[str] = []
        seen, action = call.seen, call.action
        answering = Trait.ANSWERS, Trait.BY_HAND, Trait.STOPS_TURN
        if not ((action.sends_raw_keys or action.has(*answering)) and seen.dialog and seen.profile):
            return
        from surrogate.detect import dialog_request

        # A look that disagrees with the hook has no record, but the hook still hears of the result.
        if hook := seen.hook or hooked.record_of(seen, seen.profile):
            marks = dialog_request.asking(seen._replace(hook=hook))
            self._of_marks = [answers.note_of(path, answers.PRESSED) for path in marks]
            self._of_any = [] if marks else [answers.note_of_any(hook.folder)]

    def leave(self) -> None:
        for note in self._of_marks + self._of_any:
            answers.leave(note)
        self._left = self._of_marks

    def withdraw(self) -> None:
        """Take back the notes of keys that did not go. The one for any dialog may be another's."""
        for note in self._left:
            with suppress(OSError):
                os.unlink(note)
        self._left = []
