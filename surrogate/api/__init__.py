"""The Client, which every front end calls. Users import it from `surrogate` itself.

Nothing below this package reads the environment, stdin or its own ancestry, so one process can
serve several callers. Only a call's warnings, its receipts, its check for cancellation and a module
to import meanwhile travel in context variables.
"""
