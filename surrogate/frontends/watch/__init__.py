"""`surrogate watch`: the dashboard."""
