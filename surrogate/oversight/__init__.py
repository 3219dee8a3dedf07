"""Keeps a person in charge: pauses, handoffs, notices and the audit verbs."""
