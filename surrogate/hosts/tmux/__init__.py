"""tmux as a host."""

OLDEST = (3, 2)
INSTALL_TMUX = "install tmux 3.2 or later (`sudo apt install tmux` or `brew install tmux`)"

# `new` and the shell setup set this session option. `sweep` ends only sessions that have it.
OURS = "@surrogate"
PLACEHOLDER = "placeholder"  # The option has this value until `new` has made the real pane.
