"""Many sessions at once: listings, searches, pruning and what the dashboard shows."""
