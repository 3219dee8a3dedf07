"""A suggestion is no draft, and a draft that holds up a queue needs a person."""

import os
import time

from support.stream import Events
from support.world import eventually

SUGGESTED = "run the tests"


def needs(world):
    rows = world.ok("who", "--needs-person")["sessions"]
    return [need["kind"] for row in rows for need in row["needs"]]


def test_with_no_colour_a_suggestion_is_told_from_a_draft_of_the_same_words(host):
    agent = host.agent("agent", "--no-colour", "--suggestion", SUGGESTED)
    host.ok("type", "--wait", "agent", "hello")
    assert agent.messages() == ["hello"]

    host.press("agent", SUGGESTED + "\x1b[H")
    eventually(lambda: agent.received().endswith(b"\x1b[H"))
    eventually(lambda: SUGGESTED not in host.ok("explain", "agent")["evidence"]["before_cursor"])
    for call in (("type", "agent", "next"), ("submit", "agent"), ("clear", "agent")):
        assert host.refused(*call) == "draft"
    assert agent.received().endswith(b"\x1b[H\x05") and agent.messages() == ["hello"]


def test_a_queue_that_a_draft_has_held_for_minutes_needs_a_person(host):
    agent = host.agent()
    host.press("agent", "mine")
    host.shows("agent", "mine")
    assert host.ok("type", "--queue", "agent", "hello")["waits_for"] == "draft"
    (mark,) = eventually(lambda: [*host.state.rglob("draft")])
    events = Events(host)
    assert needs(host) == []

    os.utime(mark, (time.time() - 180,) * 2)
    assert needs(host) == ["draft"]
    host.press("agent", "!")  # Otherwise a still screen gets its next look in a minute.
    assert events.until("needs-person")["need"]["kind"] == "draft"

    host.press("agent", "\x15")
    assert events.until("resolved")["need"]["kind"] == "draft"
    eventually(lambda: agent.messages() == ["hello"])
    assert needs(host) == []
