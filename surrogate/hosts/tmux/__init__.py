"""tmux as a host.

- Pane ids repeat across servers, so a session carries its socket.
- `send-keys` eats a final `;`, fails above 16 KB and is swallowed in copy mode, so bytes go by
  `paste-buffer`.
- Looks go over the server's socket, but a write is a process. That outlives a sender who is killed,
  and holds the lock until the write is whole.
- tmux 3.3a drops what it has not yet read from a pane whose program ends. The holder of a session
  from `new` outlives its program, so those lose nothing.
- libtmux only makes sessions, in a process of its own. Its import takes longer than a whole call.
"""

OLDEST = (3, 2)
INSTALL_TMUX = "install tmux 3.2 or later (`sudo apt install tmux` or `brew install tmux`)"

SCROLLBACK = 50_000

# `new` and the shell setup set this session option. `sweep` ends only sessions that have it.
OURS = "@surrogate"
PLACEHOLDER = "placeholder"  # The option has this value until `new` has made the real pane,
FROM_NEW = "new"  # and then this one. The shell setup and earlier releases set it to 1.
# This format is 1 for the pane that they made in such a session. Any other is a person's: a guest.
IS_LAUNCHED = "m:*/bin/sh?*surrogate*,#{pane_start_command}"
