"""Waiting: for a turn, a command, a prompt, silence or a pattern. No wait holds a lock."""
