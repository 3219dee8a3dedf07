"""`type --queue --after`: a message is held until its time, and is in nobody's way until then."""

import time

import pytest
from support.world import eventually

from surrogate import queue


def hold(world, after, text, *options):
    result = world.ok("type", "--queue", "--after", after, *options, "agent", text)
    assert (result["delivery"], result["waits_for"]) == ("queued", "time"), result
    return result["id"]


@pytest.mark.slow
def test_a_held_message_is_listed_holds_nothing_up_and_can_be_cancelled(world):
    agent = world.agent()
    held = hold(world, "30min", "later", "--expires", "10min")
    (row,) = world.ok("queue", "agent")["messages"]
    assert (row["id"], row["waits_for"], row["session"]) == (held, "time", "agent")
    assert "held until" in row["reason"] and 30 * 60 < row["expires_in_seconds"] <= 40 * 60
    assert world.ok("type", "--queue", "agent", "MOCK:SAY=Now")["delivery"] == "confirmed"
    assert world.ok("wait", "agent")["reply"] == "Now"
    # A courier of release 1.0 types whatever it finds in these folders.
    assert not [*world.state.glob("queue/[!.]*/*")]
    assert world.ok("queue", "--cancel", held)["messages"] == []
    eventually(lambda: not world.couriers())
    assert agent.messages() == ["MOCK:SAY=Now"] and not [*world.state.glob("queue/*/*")]


@pytest.mark.slow
def test_it_goes_once_at_its_time_though_its_courier_is_killed_and_wait_gets_the_reply(world):
    agent = world.agent()
    hold(world, "1h", "much later")
    (courier,) = eventually(world.couriers)
    courier.kill()
    eventually(lambda: not world.couriers())
    began = time.time()
    result = world.ok("type", "--queue", "--after", "2s", "--wait", "agent", "MOCK:SAY=Late")
    assert (result["delivery"], result["reply"]) == ("confirmed", "Late")
    assert time.time() - began >= 2 and agent.messages() == ["MOCK:SAY=Late"]
    assert [row["text"] for row in world.ok("queue")["messages"]] == ["much later"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--after", "1s"], "goes with --queue"),
        (["--queue", "--after", "8d"], "at most 7d"),
        (["--queue", "--after", "soon"], "not a duration"),
    ],
)
def test_a_bad_time_is_refused(world, options, words):
    assert words in world.surrogate("type", *options, "agent", "hello").err


def test_a_held_message_joins_the_end_of_its_own_queue(tmp_path):
    own = tmp_path / "queue" / "tmux-1-2"
    first = queue.add(own, {"id": "aa"})
    due, late = (queue.add(own, {"id": "bb", "after": time.time() + n}) for n in (-1, 60))
    assert (queue.is_due(due), queue.is_due(late), queue.origin_of(due)) == (True, False, own.name)
    assert queue.files(own) == [first] and queue.release(due) == own
    queue.release(due)  # It has gone, as after a cancel.
    assert [*map(queue.id_of, queue.files(own))] == ["aa", "bb"]
