"""The Client, which every front end calls. Users import it from `surrogate` itself.

Nothing below this package reads the environment, stdin or its own ancestry, so one process can
serve several callers. Only a call's warnings and its check for cancellation travel in context
variables.
"""
