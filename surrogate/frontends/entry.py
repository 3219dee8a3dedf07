"""The `surrogate` command, under the name by which installed scripts call it."""

from surrogate.frontends.cli.main import main

__all__ = ["main"]
