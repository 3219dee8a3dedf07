"""The soak of queued and keyed messages."""
