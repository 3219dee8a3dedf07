"""The types that every layer shares. Nothing in here touches a terminal, a process or a file."""
