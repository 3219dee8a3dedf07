"""Finds out what a session runs and what it is doing. Start at `state.observe`.

Nothing in here changes a session. Only `agent.with_status` writes to disk, to keep the id of the
dialog on show.
"""
