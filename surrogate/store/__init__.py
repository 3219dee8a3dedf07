"""What surrogate keeps on disk between calls, apart from the audit log.

Files follow XDG on macOS too, so platformdirs is not used.
"""
