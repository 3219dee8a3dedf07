"""What surrogate keeps on disk between calls, apart from the audit log."""
