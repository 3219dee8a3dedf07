"""What each verb gives back. Text and JSON are both made from these.

They are no dataclasses. The JSON must tell a key that is null from one that does not apply, and
building some fifty dataclasses would slow every command.
"""
