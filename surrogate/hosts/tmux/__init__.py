"""tmux as a host."""
