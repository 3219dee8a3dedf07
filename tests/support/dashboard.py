"""`surrogate watch`, running beside a test."""

import re

import pyte
from support.world import eventually


class Dashboard:
    """`surrogate watch` on a real terminal, and what a person would see there."""

    def __init__(self, world, size=(110, 30)):
        self.person = world.person("surrogate", "watch", size=size)
        self._screen, self._fed = pyte.Screen(*size), 0
        self._stream = pyte.ByteStream(self._screen)
        self.shows("q quit")

    def text(self):
        output = self.person.output
        # pyte fails on private status requests, which tmux sends from 3.6.
        self._stream.feed(re.sub(rb"\x1b\[\?\d+n", b"", output[self._fed :]))
        self._fed = len(output)
        return "\n".join(self._screen.display)

    def shows(self, *words):
        """The screen, once it has all of these."""
        return eventually(lambda: all(word in self.text() for word in words) and self.text(), 30)
