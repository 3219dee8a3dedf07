"""Grants: what a person has allowed, for which sessions, and which requests that covers."""
