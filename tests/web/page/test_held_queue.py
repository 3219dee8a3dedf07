"""A queue that a draft holds up shows wherever a person looks for what needs them."""

import os
import time
from contextlib import closing

from support.dashboard import Dashboard
from support.receiver import Receiver, configure
from support.world import eventually


def test_the_page_watch_and_a_notice_tell_of_it(world, open_page):
    world.agent()
    world.press("agent", "mine")
    world.shows("agent", "mine")
    world.ok("type", "--queue", "agent", "hello")
    (mark,) = eventually(lambda: [*world.state.rglob("draft")])
    os.utime(mark, (time.time() - 180,) * 2)

    with closing(Receiver()) as receiver:
        configure(world, urls=[receiver.url()], after=0)
        tab = open_page(world)
        tab.shows("wait for the text in its box", ".need.draft")
        (title,) = receiver.titles(1)
    assert title.endswith("needs a person: draft")
    assert Dashboard(world).shows("1 needs a person", "draft: queued")
