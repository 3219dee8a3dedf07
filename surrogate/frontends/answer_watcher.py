"""`TASK MARK PID [ANSWER or AGENT]`: what hook/answers.py starts for a call that asks."""

import sys

from surrogate.api import this_process
from surrogate.hook import answers
from surrogate.model.caller import Via
from surrogate.oversight import approvals


def main(task: str, path: str, pid: str, word: str = "") -> None:
    context = this_process.context(Via.HOOK, this_process.settings())
    if task == answers.APPROVE:
        approvals.by_key(context, word, path, int(pid))
        return
    from surrogate.oversight import terminal_answers  # An approval must not wait for this import.

    if task == answers.WATCH:
        terminal_answers.watch(context, path, int(pid))
        return
    try:
        terminal_answers.log(context, path, int(pid), word)
    finally:
        answers.forget(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
