"""The one path of every change to a session. It starts in gate.py."""
