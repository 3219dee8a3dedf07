"""A team that runs itself: the watcher, what it tells owners, and retries.

The watcher is one process for each state folder, which lives while store/watch_list.py names a
session. It may be killed at any moment, so all that it knows is on disk. Its successor replays the
history from where it stopped, and knows each thing again by its identity.

It types nothing itself. It queues messages, whose couriers ask once more whether they are needed.
"""
