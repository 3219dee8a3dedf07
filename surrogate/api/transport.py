"""The transport under the Client: a call that names another machine goes there, over ssh.

Only the methods that are marked here can be called from another machine. A call that stays on this
one pays for a look at its arguments, and imports nothing.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from surrogate.api import arguments
from surrogate.api.calling import Calling
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Context, Via
from surrogate.model.errors import BadInput
from surrogate.model.results import Result

C = TypeVar("C", bound=Calling)
P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# These are the methods that the far end serves, each with the action that it is logged as.
SERVED: dict[str, Action | None] = {}


def served(action: Action | None = None) -> Callable[[F], F]:
    """For a method that finds its way to other machines by itself, or is only for the far end."""

    def decorate(method: F) -> F:
        SERVED[method.__name__] = action
        return method

    return decorate


def reaches(
    action: Action | None = None,
) -> Callable[[Callable[Concatenate[C, P], R]], Callable[Concatenate[C, P], R]]:
    """For a method whose `session` may be `S@MACHINE`, or that takes one `machine`."""

    def decorate(method: Callable[Concatenate[C, P], R]) -> Callable[Concatenate[C, P], R]:
        served(action)(method)
        takes_session = method.__code__.co_varnames[1] == "session"

        @wraps(method)
        def routed(self: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
            name = args[0] if args and takes_session else kwargs.get("session")
            is_plain = not (isinstance(name, str) and "@" in name)
            if (is_plain and (takes_session or kwargs.get("machine") is None)) or is_far_end(self):
                return method(self, *args, **kwargs)
            call = self._press if action and action.has(Trait.PRESSES_KEYS) else self._call
            given = _given(method, self, args, kwargs)
            return cast(R, call(_route, self, method, action, given))

        return routed

    return decorate


def gathers(method: Callable[Concatenate[C, P], R]) -> Callable[Concatenate[C, P], R]:
    """For a listing that takes `machine`. The method itself lists this machine."""
    served()(method)

    @wraps(method)
    def routed(self: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if not (names := arguments.machines(cast(Any, kwargs.get("machine")))):
            return method(self, *args, **kwargs)
        from surrogate.remote.fan_out import gather

        given = _given(method, self, args, kwargs)
        del given["machine"]

        def here(context: Context) -> Result:
            return cast(Callable[..., Result], method)(self._for(context), **given)

        return cast(R, self._call(gather, names, method.__name__, given, here))

    return routed


def is_far_end(client: Calling) -> bool:
    """A far end never passes a call on, since the next machine would take it for the caller."""
    return client._context().caller.via == Via.SSH


def may_be_far(client: Calling, names: list[str]) -> bool:
    return any("@" in name for name in names) and not is_far_end(client)


def not_default(method: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """An older release there can then serve a call that uses nothing new."""
    import inspect

    parameters = inspect.signature(method).parameters
    return {key: value for key, value in given.items() if value != parameters[key].default}


def check_one_place(session: str | None, machine: arguments.Machines) -> None:
    if session is not None and arguments.machines(machine):
        raise BadInput("give a session or --machine, but not both; S@MACHINE names one there")


def _given(
    method: Callable[..., Any], client: Calling, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    import inspect

    _, *named = inspect.signature(method).bind(client, *args, **kwargs).arguments.items()
    return not_default(method, dict(named))


def _route(
    context: Context,
    client: Calling,
    method: Callable[..., Any],
    action: Action | None,
    given: dict[str, Any],
) -> Result:
    from surrogate.remote import addressing, verbs

    here = addressing.sessions_here(context.settings)
    if "session" in given:
        check_one_place(given["session"], given.get("machine"))
        machine, given["session"] = addressing.placed(context.settings, given["session"], here)
    else:
        machine = addressing.only(context.settings, given.pop("machine"))
    if machine is None:
        return cast(Result, method(client, **given))
    return verbs.call(context, machine, method.__name__, given, action, here)
