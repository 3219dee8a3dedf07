"""Calls to surrogate on other machines, over ssh. docs/machines.md has the behaviour.

link.py runs ssh, trip.py asks again after a loss, and errand.py adds the caller's rights, pause,
policy and log. The far end calls the same method of the Client, inside settling.py if it changes
something.

- The request waits for the far end's greeting. Until then `none` is certain, and an rc file cannot
  eat it.
- Each request under an id has a number, and a later one stops an earlier one. A far end takes 20 s
  to notice a silent link.
- `type`, `run` and `new` get the id as their key, and other verbs store their receipt. A repeat
  then takes up its wait, and no reply or output lies on disk.
- The caller's log copies each record of the far end. So both agree, and text at a password prompt
  reaches neither.
- Names get their `@MACHINE` as the result arrives, since the far end must store its own aliases.
- Renaming a method that can cross a link, also a private one, needs a new `wire.PROTOCOL`.
"""
