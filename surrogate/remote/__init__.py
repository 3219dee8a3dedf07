"""Calls to surrogate on other machines, over ssh. docs/machines.md has the behaviour.

The caller's side is in layers. verbs.py, fan_out.py and streams.py choose the calls to make.
audited_call.py adds the caller's rights, pause, policy and log to a call. call.py sends it, and
asks again after a lost link. ssh.py builds the command, and wire.py has the format.

The far end (frontends/far_end.py) runs the same verb, inside deduplicate.py if that changes
something.

- The request waits for the far end's greeting. Until then it is certain that nothing was done, and
  an rc file cannot eat the request.
- Each request under an id has a number, and a later one stops an earlier one. That is needed since
  a far end takes 20 s to notice a silent link.
- `type`, `run` and `new` get the id as their key, and other verbs store their receipt. A repeat
  then takes up its wait, and no reply or output lies on disk.
- The caller's log copies each record of the far end. So both agree, and text at a password prompt
  reaches neither.
- Names get their `@MACHINE` as the result arrives, since the far end must store its own aliases.
- Other releases send and expect the names of verbs, arguments, classes and attributes, private ones
  too. tests/compat/test_compat_wire.py holds them.
"""
