"""Starts the processes that go on after the hook has returned, so that no agent waits."""

import sys
from collections.abc import Sequence
from contextlib import suppress


def front_end(module: str) -> list[str]:
    """The command that runs this module of `surrogate.frontends`."""
    return [sys.executable, "-EPm", f"surrogate.frontends.{module}"]


def start(*argv: str, descriptors: Sequence[int] = ()) -> bool:
    """Start a program that outlives the hook. The agent waits for any that holds its pipes."""
    import subprocess

    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        subprocess.Popen(
            argv,
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            cwd="/",
            pass_fds=descriptors,
            start_new_session=True,
        )
        return True
    return False
