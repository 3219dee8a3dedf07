"""Imports surrogate once, and then runs each call in a forked process of its own.

Imports are two thirds of a call's cost. For each line of JSON on stdin it prints two: the
process's id, and then its exit status and output. With --client it makes the call itself.
"""

import importlib
import json
import os
import pkgutil
import resource
import sys
import threading
import traceback

import surrogate
from surrogate.frontends.cli.main import main as surrogate_main

USED = (
    *("api", "remote", "verbs", "waiting", "queue", "audit", "gateway"),
    *("hosts", "detect", "identity", "system", "frontends.cli.input"),
)


def take_out_last_look():
    """Let every key go out with no second look, to show that the soak can fail."""
    from surrogate.gateway.channel import Channel
    from surrogate.model.session import Expected, Permit

    def first_look(channel, stroke):
        call = channel.call
        is_paste = call.seen.box is not None
        anything = Expected(call.seen.screen, (), False, lambda: None)
        about = call.action, call.id, call.seen.session
        return Permit(*about, stroke, anything, is_paste, call.lock, threading.Lock())

    assert hasattr(Channel, "_last_look")
    Channel._last_look = first_look


def become_sender(request, out, err):
    status = 1
    try:
        os.setsid()
        for number, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), out, err)):
            os.dup2(descriptor, number)
        sys.stderr = os.fdopen(2, "w")  # the old one may take the pipe for a file that can seek
        if limit := request["file_limit"]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        os.environ.update(request["env"])
        sys.argv = ["surrogate", *request["arguments"]]
        surrogate_main()
    except SystemExit as end:
        status = end.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def serve(request):
    (out, out_end), (err, err_end) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        become_sender(request, out_end, err_end)
    os.close(out_end)
    os.close(err_end)
    print(pid, flush=True)
    with open(out) as stdout, open(err) as stderr:
        output = [stdout.read(), stderr.read()]
    print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), *output]), flush=True)


def serve_as_client(request):
    print(os.getpid(), flush=True)
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (request["file_limit"] or hard, hard))
    os.environ.update(request["env"])
    _, verb, *arguments = request["arguments"]
    try:
        result = getattr(surrogate.Client(), verb)(*arguments)
    except surrogate.Error as error:
        result = error.result
    print(json.dumps([result._exit, json.dumps(result.to_dict()), ""]), flush=True)


def main():
    for module in pkgutil.walk_packages(surrogate.__path__, "surrogate."):
        if module.name.removeprefix("surrogate.").startswith(USED):
            importlib.import_module(module.name)
    importlib.import_module("psutil")  # which surrogate imports only once it needs it
    if "--no-last-look" in sys.argv:
        take_out_last_look()
    for line in sys.stdin:
        (serve_as_client if "--client" in sys.argv else serve)(json.loads(line))


if __name__ == "__main__":
    main()
