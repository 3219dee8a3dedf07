"""Finds out what a session runs and what it is doing. Start at `state.observe`.

Nothing in here changes a session. One function writes to disk: `agent.track_dialog`, which keeps
the id of the dialog on show.
"""
