"""The command line. Only the module of the verb in use is imported.

Imports are most of a command's time. plain_call.py spares a usual call that of typer, and
deferred.py some of the standard library's.
"""
