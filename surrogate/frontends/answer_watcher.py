"""`TASK MARK PID [ANSWER]`: the process that hook/answers.py starts for a call that asks."""

import sys

from surrogate.api import this_process
from surrogate.hook import answers
from surrogate.model.caller import Via
from surrogate.oversight import terminal_answers


def main(task: str, path: str, pid: str, answer: str = "") -> None:
    context = this_process.context(Via.CLI, this_process.settings())
    if task == answers.WATCH:
        terminal_answers.watch(context, path, int(pid))
        return
    try:
        terminal_answers.log(context, path, int(pid), answer)
    finally:
        answers.forget(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
