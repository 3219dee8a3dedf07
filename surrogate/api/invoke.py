"""How a method of the Client runs: here or over ssh, and with every failure raised as an Error.

The body of a method does its verb on this machine. `@invoked` looks at the arguments and at the
table of verbs, picks that body or another machine, and runs its choice through `invoke`. A call
that stays here imports nothing of remote/.
"""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial, wraps
from typing import Any, Self, TypeVar, cast

from surrogate.api import arguments, this_process
from surrogate.journal import redaction_backlog
from surrogate.model import errors
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Error
from surrogate.model.results import Result
from surrogate.model.results.session import Receipt
from surrogate.model.settings import Settings
from surrogate.model.verbs import BY_METHOD, Route, Verb
from surrogate.store import watch_list
from surrogate.system import diagnostics, polling

T = TypeVar("T")
R = TypeVar("R", bound=Result)
Method = Callable[..., Result]
M = TypeVar("M", bound=Method)

_signature = cache(inspect.signature)


class BaseClient:
    """The base of the Client's parts. It knows who is calling, and with which settings."""

    def __init__(self) -> None:
        # The variables are read once. The caller is made anew for each call, since a Python
        # program can fork or change its folder.
        self._context: Callable[[], Context]
        self._context = partial(this_process.context, Via.API, this_process.settings())

    @classmethod
    def _for(cls, context: Context) -> Self:
        """A client for one of surrogate's own front ends. No public argument sets the caller."""
        client = cls.__new__(cls)
        client._context = lambda: context
        return client


def invoked(method: M) -> M:
    """Make a method of the Client run through `invoke`, on the machines that its arguments name."""
    verb = BY_METHOD[method.__name__]

    @wraps(method)
    def call(client: BaseClient, /, *args: Any, **kwargs: Any) -> Result:
        # This raises the usual TypeError for a wrong call, which `invoke` would take for a bug.
        given = _signature(method).bind(client, *args, **kwargs).arguments
        del given["self"]
        if verb.route == Route.ONE and _names_one_machine(client, method, given):
            run = partial(_on_one_machine, client, verb, method, given)
        elif verb.route == Route.MANY and arguments.machines(given.get("machine")):
            run = partial(_on_many_machines, client, verb, method, given)
        else:
            run = partial(method, client, *args, **kwargs)
        return invoke(client._context(), run, presses_keys=verb.presses_keys)

    return cast(M, call)


def invoke(context: Context, run: Callable[[], R], *, presses_keys: bool = False) -> R:
    """Run a verb, and give its result with the call's warnings, or raise its failure as an Error.

    With `presses_keys`, even the earliest error says that nothing was typed.
    """
    result = None
    try:
        with failing_as_error(context) as warnings:
            result = run()
        return errors.checked(result._warned(warnings))
    except (KeyboardInterrupt, SystemExit) as stop:
        # Until the verb returns, the gate puts the receipt on a Ctrl-C. This is the moment after.
        if isinstance(result, Receipt) and result.id and not isinstance(stop.__cause__, Error):
            raise type(stop)(*stop.args) from errors.Interrupted.after(result)
        raise
    except Error as error:
        if presses_keys:
            error._state_delivery()
        raise


def each_of(context: Context, stream: Iterator[T]) -> Iterator[T]:
    """Give a stream's items, and raise its failures as Errors, but not those of its reader."""
    while True:
        with failing_as_error(context):
            if (item := next(stream, None)) is None:
                return
        yield item


@contextmanager
def failing_as_error(context: Context) -> Iterator[list[str]]:
    """Raise whatever fails inside as an Error. Gives the list that collects the call's warnings."""
    with (
        diagnostics.collected_warnings() as warnings,
        polling.cancelled_by(context.caller.check_cancelled),
    ):
        try:
            _do_upkeep(context.settings)
            yield warnings
        except Exception as cause:
            from surrogate.system import failures

            error = failures.of(context.settings, cause)
            error._known = error._known._warned(warnings)
            # `except surrogate.Error` must not swallow a Ctrl-C or an exit. Each keeps the receipt.
            if stop := error._stop:
                raise type(stop)(*stop.args) from error
            if error is cause:
                raise
            raise error from cause


def _do_upkeep(settings: Settings) -> None:
    """Do what a daemon would, on a call of any kind. An idle step costs one system call."""
    with suppress(OSError):  # Earlier releases could leave the state folder's mode to the umask.
        if (mode := settings.state_dir.stat().st_mode) & 0o077:
            settings.state_dir.chmod(mode & 0o700)
    with suppress(OSError):
        if os.listdir(settings.queue_dir):
            from surrogate import queue

            queue.revive_couriers(settings)
    watch_list.revive(settings)
    redaction_backlog.redact_ended(settings)


# The transport over ssh.


def is_far_end(client: BaseClient) -> bool:
    """Whether this client serves another machine's call.

    A far end never passes a call on, since the next machine would take it for the caller.
    """
    return client._context().caller.via == Via.SSH


def may_be_remote(client: BaseClient, sessions: Sequence[str]) -> bool:
    """Whether a name may be `S@MACHINE`. A session here can have an `@` in its name too."""
    return any("@" in name for name in sessions) and not is_far_end(client)


def without_defaults(method: Method, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments to send. With no defaults, an older release can serve what uses nothing new."""
    parameters = _signature(method).parameters
    return {key: value for key, value in given.items() if value != parameters[key].default}


def _names_one_machine(client: BaseClient, method: Method, given: Mapping[str, Any]) -> bool:
    """Whether the call may be for another machine. A method's `session` outranks its `machine`."""
    if "session" in _signature(method).parameters:
        return isinstance(name := given.get("session"), str) and may_be_remote(client, [name])
    return given.get("machine") is not None and not is_far_end(client)


def _on_one_machine(
    client: BaseClient, verb: Verb, method: Method, given: Mapping[str, Any]
) -> Result:
    from surrogate.remote import addressing, verbs

    context, sent = client._context(), without_defaults(method, given)
    here = addressing.sessions_here(context.settings)
    if "session" in sent:
        arguments.check_one_place(sent["session"], sent.get("machine"))
        machine, sent["session"] = addressing.locate(context.settings, sent["session"], here)
    else:
        machine = addressing.one_machine(context.settings, sent.pop("machine"))
    if machine is None:
        return method(client, **sent)
    return verbs.call(context, machine, verb.wire, sent, verb.action, here)


def _on_many_machines(
    client: BaseClient, verb: Verb, method: Method, given: Mapping[str, Any]
) -> Result:
    from surrogate.remote.fan_out import gather

    sent = without_defaults(method, given)
    machines = arguments.machines(sent.pop("machine"))

    def here(context: Context) -> Result:
        return invoke(context, partial(method, client._for(context), **sent))

    return gather(client._context(), machines, verb.wire, sent, here)
