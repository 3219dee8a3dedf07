"""Switches off the evidence that macOS lacks, in each Python that has this folder on its path."""

try:
    from surrogate.system import machine
except ModuleNotFoundError:
    pass  # This Python is not the one that runs surrogate.
else:
    machine.HAS_PROC = machine.HAS_MEMORY_FILES = machine.REPORTS_READERS = False
    machine.HAS_HIGH_SPACE_BYTES = True
