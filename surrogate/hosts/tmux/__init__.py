"""tmux as a host."""

OLDEST = (3, 2)
INSTALL_TMUX = "install tmux 3.2 or later (`sudo apt install tmux` or `brew install tmux`)"
