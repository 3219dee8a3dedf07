"""What each pinned release promised, checked from outside the package."""
