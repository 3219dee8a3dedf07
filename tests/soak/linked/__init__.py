"""The soak of messages to another machine."""
