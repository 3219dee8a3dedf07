"""The `surrogate` command. A far end needs no parser, whose import is much of a call's time."""

import gc
import sys


def main() -> None:
    match sys.argv[1:]:
        case ["far-end"] | ["far-end", "--agent", _]:
            gc.set_threshold(100_000)
            from surrogate.frontends import far_end

            far_end.main(*sys.argv[3:])
        case _:
            from surrogate.frontends.cli import main as command_line

            command_line.main()
