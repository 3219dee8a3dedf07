"""The soak of what an owner is told, while the watcher is killed."""
