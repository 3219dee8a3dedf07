"""The command line, in typer. main.py runs it, and model/verbs.py names each command's module.

Imports are most of a command's time, so only the module of the command in use is imported.
"""
