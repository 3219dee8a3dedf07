"""A program that makes one tmux session with libtmux. `creation.create` runs it, by its path.

libtmux runs tmux with no timeout and in its own process's environment, and is slow to import. So
it gets a process to itself, which also finishes both steps if the caller is killed in between.
Like tmux, it ends with the output and the status of its last call. It imports no surrogate.

Each step is one `cmd` with several commands. `Server.new_session` would not do: a user's
`destroy-unattached` ends the session before it returns, and it takes a failing hook for failure.
"""

import os
import pickle
import re
import signal
import sys

import libtmux


def main() -> None:
    request = pickle.load(sys.stdin.buffer)
    # A server that tmux starts hands its variables and ignored signals to its panes.
    os.environ.clear()
    os.environ.update(request["environment"])
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)

    server = libtmux.Server(**request["server"])
    done = server.cmd(*request["placeholder"])
    if made := re.search(r"(?m)^session (\$\d+) \D*(?:(\d+)\.(\d+))?", "\n".join(done.stdout)):
        session = libtmux.Session(server=server, session_id=made[1])
        # A build from tmux's source has no number, and counts as new enough.
        if made[2] and (int(made[2]), int(made[3])) < request["oldest"]:
            session.cmd("kill-session")
            sys.exit(request["too_old"])
        done = server.cmd(*request["program"])
        has_pane = re.search(r"(?m)^%\d+ \d+$", "\n".join(done.stdout))
        if not has_pane or (done.returncode and request["mark"] not in done.stdout):
            session.cmd("kill-session")
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in done.stdout)
    sys.stderr.buffer.writelines(f"{line}\n".encode() for line in done.stderr)
    sys.exit(done.returncode)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:  # A traceback could quote the command.
        sys.exit(f"no session was made ({type(error).__name__})")
