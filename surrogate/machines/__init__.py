"""Calls to surrogate on other machines, over ssh. docs/machines.md has the behaviour."""
