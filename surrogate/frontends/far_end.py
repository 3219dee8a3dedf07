"""`surrogate far-end`, which ssh runs for a call from another machine.

It reads one request on stdin, has the Client serve it, and answers on stdout. Only the verbs that
have a wire name in model/verbs.py are served.
"""

import inspect
import os
import re
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

from surrogate import __version__
from surrogate.api import this_process
from surrogate.api.client import Client
from surrogate.api.invoke import failing_as_error
from surrogate.identity import rights
from surrogate.model import durations, errors
from surrogate.model.actions import BRAKES
from surrogate.model.caller import MACHINE, Context, IncomingCall, Via
from surrogate.model.errors import BadInput, Cancelled, Error, Failed
from surrogate.model.results import Exit, Result
from surrogate.model.verbs import BY_WIRE, Verb
from surrogate.remote import wire
from surrogate.system import json_io

Say = Callable[[Mapping[str, object]], None]

# A login's PATH is bare. Agents, zmx and DCG are installed in these places.
_USUAL_FOLDERS = ("~/.local/bin", "~/bin", "~/.cargo/bin", "/opt/homebrew/bin", "/usr/local/bin")
# These would open a file here, call a function, or pass the call on.
_NEVER_GIVEN = ("file", "announce", "machine")


def main(agent_of: str | None) -> None:
    """Greet the caller and serve its request."""
    if agent_of is not None and not re.fullmatch(MACHINE, agent_of):
        print(f"--agent takes a machine's name, not {agent_of!r}", file=sys.stderr)
        sys.exit(Exit.USAGE)
    link, program = _Link(), os.path.abspath(sys.argv[0])
    with suppress(OSError):
        os.chdir(os.path.expanduser("~"))
    hello = wire.Hello(
        protocols=[wire.PROTOCOL],
        version=__version__,
        program=program,
        restricted=agent_of is not None,
    )
    link.say({"hello": hello})
    threading.Thread(target=link.beat, daemon=True).start()
    request = sys.stdin.buffer.readline(wire.LONGEST_REQUEST + 1)
    if len(request) > wire.LONGEST_REQUEST:
        link.say({"result": wire.encoded(BadInput("the request is too long", "too-long").result)})
    elif request.endswith(b"\n"):  # Otherwise the link was lost before all of it had come.
        link.say({"result": wire.encoded(serve(request, agent_of, link.say, link.check))})


def serve(line: bytes, agent_of: str | None, say: Say, check: Callable[[], None]) -> Result:
    """Give the result of one request. `say` sends what comes before it, such as a stream's items.

    With `agent_of`, every caller is an agent on the machine of that name. `check` raises Cancelled
    once the caller has gone.
    """
    request = None
    try:
        with failing_as_error(this_process.context(Via.SSH, this_process.settings())):
            request = _request(line)
            return _answer(_context(request, agent_of, check), request, say)
    except Error as error:
        verb = BY_WIRE.get(request["verb"]) if request else None
        if request and request["number"] > 1 and verb and verb.action:
            from surrogate.remote.deduplicate import in_doubt

            return in_doubt(request)._warned([error.message])
        return error.result


def _request(line: bytes) -> wire.Request:
    try:
        content = wire.parsed(line)
    except ValueError:
        raise BadInput("the request is not JSON") from None
    if content.get("protocol") != wire.PROTOCOL:
        raise _incompatible("this kind of request")
    request = cast(wire.Request, content)
    if not (json_io.fits(content, wire.Request) and re.fullmatch("[0-9a-f]{12}", request["id"])):
        raise BadInput("the request lacks a part, or has one of the wrong type")
    return request


def _context(request: wire.Request, agent_of: str | None, check: Callable[[], None]) -> Context:
    """The context of this request, with the remote caller's rights and notes."""
    folders = [*os.get_exec_path(), *map(os.path.expanduser, _USUAL_FOLDERS)]
    variables = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
    told = {"SURROGATE_WORK_ID": request["work_id"], "SURROGATE_REASON": request["reason"]}
    variables |= {name: value.replace("\0", "") for name, value in told.items() if value}
    context = this_process.context(Via.SSH, this_process.settings({**os.environ, **variables}))
    remote_caller = rights.admitted(request["visitor"], agent_of)
    file = request["file"] and f"{remote_caller['machine']}:{request['file']}"
    incoming = IncomingCall(remote_caller, request["id"], request["waits"], file)
    caller = context.caller._replace(
        incoming=incoming, policy=request["policy"], check_cancelled=check
    )
    return context._replace(caller=caller)


def _answer(context: Context, request: wire.Request, say: Say) -> Result:
    """Call the verb's method. One that acts does so at most once, however often it is asked."""
    if not (verb := BY_WIRE.get(request["verb"])):
        raise _incompatible(f"the verb {request['verb'][:40]!r}")
    kind, given = _client_for(verb), dict(request["arguments"])
    defaults = _checked_defaults(method := getattr(kind, verb.method), given)
    if request["number"] > 1 and "timeout" in defaults:
        whole = durations.seconds_of(cast(str, given.get("timeout", defaults["timeout"])))
        given["timeout"] = round(max(0.0, whole - request["age"]), 1)
    action = None if given.get("dry_run") else verb.action
    has_own_key = action and "key" in defaults and given.get("key") is None
    if has_own_key:
        given["key"] = f"link-{request['id']}"
    run = partial(_result, say, lambda context: method(kind._for(context), **given))
    if action is None:
        return run(context)
    from surrogate.remote.deduplicate import Deduplicator

    try:
        deduplicator = Deduplicator(context, request, action, is_keyed="key" in defaults)
        result = deduplicator.once(run, lambda record: say({"record": record}))
    except OSError:
        if action not in BRAKES:  # A full disk must not keep the brake off.
            raise
        return run(context)
    if has_own_key:
        return type(result)(**{k: v for k, v in vars(result).items() if k != "repeated"})
    is_same_call = getattr(result, "repeated", False) and vars(result)["id"] == request["id"]
    return result._replace(repeated=False) if is_same_call else result


def _checked_defaults(method: Callable[..., Any], given: Mapping[str, object]) -> dict[str, Any]:
    """Check that the given arguments suit the method, and give the default of each."""
    _, *parameters = inspect.signature(method).parameters.values()
    takes = {each.name: each for each in parameters if each.name not in _NEVER_GIVEN}
    if unknown := given.keys() - takes.keys():
        raise _incompatible(f"the argument {min(unknown)[:40]!r} of `{method.__name__}`")
    for name, each in takes.items():
        is_missing = name not in given and each.default is each.empty
        if is_missing or (name in given and not json_io.fits(given[name], each.annotation)):
            raise BadInput(f"`{name}` of `{method.__name__}` is missing, or of the wrong type")
    return {name: each.default for name, each in takes.items()}


def _client_for(verb: Verb) -> type[Client]:
    """The class with this verb. The page's is slow to import, and is for a signed-in person."""
    if hasattr(Client, verb.method):
        return Client
    from surrogate.web.client import Page

    return Page


def _result(say: Say, call: Callable[[Context], Any], context: Context) -> Result:
    """The call's result, also of a failure. A stream's items are sent as they come."""
    try:
        if not isinstance(found := call(context), Iterator):
            return cast(Result, found)
        say({"item": None})
        for item in found:
            say({"item": wire.encoded(item)})
    except Error as error:
        return error.result
    return Result()


def _incompatible(what: str) -> Error:
    message = f"surrogate {__version__} does not serve {what}; install the same release on both"
    return Failed("incompatible", message, [errors.command("doctor")])


class _Link:
    """Stdin and stdout, which lead to the caller."""

    def __init__(self) -> None:
        self._writing, self._is_broken = threading.Lock(), False
        self._reading = threading.Lock()
        self._heard_at: float | None = None

    def say(self, answer: Mapping[str, object]) -> None:
        """Send one line. A lost caller must not stop a delivery halfway, so this never fails."""
        unsent = memoryview(b"\n" + wire.MARKER + wire.line(answer))
        with self._writing:
            try:
                while unsent and not self._is_broken:
                    unsent = unsent[os.write(1, unsent) :]
            except OSError:
                self._is_broken = True

    def check(self) -> None:
        """Raise Cancelled if the caller has gone. sshd sends no signal then, but stdin ends."""
        now = time.monotonic()
        with self._reading:
            is_readable = bool(select.select([0], [], [], 0)[0])
            has_ended = is_readable and not os.read(0, 4096)
            if is_readable or self._heard_at is None:
                self._heard_at = now
            # A link can die with no end of stdin. A caller that was only asleep then asks again.
            self._is_broken |= now - self._heard_at > wire.TIMEOUT
        if has_ended or self._is_broken:
            raise Cancelled

    def beat(self) -> None:
        """Keep telling the caller that this end lives."""
        while True:
            time.sleep(wire.BEAT_INTERVAL)
            self.say({"beat": True})
