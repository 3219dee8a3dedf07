"""The command line. Only the module of the verb in use is imported."""
