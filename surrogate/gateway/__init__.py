"""The one path of every change to a session.

Read gate.py for the path, guards/__init__.py for what is refused, and delivery.py for why a message
goes at most once. The other modules type through the channel that the gate opens.

- A guard sees only a `Call`, so it judges what really goes out and can be tested with no terminal.
- Guards go by an action's traits, never by its name. One that presses keys and declares no purpose
  is judged as `send` is, which is the strictest.
- DCG and the policy are consulted inside their guards. Text that an earlier guard refuses, such as
  a password, must never reach DCG's arguments.
- DCG, a lock or the log can take seconds, and a dialog can open in that time. So each write needs a
  permit from a last look, which only the guards make.
- An action that typed nothing undoes what it put in the state, or a refused `run` would leave a job
  behind.
- A message that was never seen in the box stops `type` and `send` until `clear`. A bridge can die
  in mid-paste, and an agent shows nothing of a paste until its end comes.
"""
