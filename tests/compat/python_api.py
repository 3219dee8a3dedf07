"""The names that docs/python.md promises: classes, their attributes, and the Client's methods.

Modules are internal, so nothing here says where a name is defined.
"""

import enum
import inspect

import surrogate

POSITIONAL = inspect.Parameter.POSITIONAL_OR_KEYWORD.name


def of_all():
    found = {name: _class(getattr(surrogate, name)) for name in surrogate.__all__}
    found["Client()"] = _method(surrogate.Client)
    for name in attributes(surrogate.Client):
        found[f"Client.{name}"] = _method(getattr(surrogate.Client(), name))
    return found


def attributes(cls):
    """The public names of a class, less those that it has from Python's own classes."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("surrogate")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_"))


def exported_bases(cls):
    """The exported classes that `isinstance` accepts for it, and `str` or `Exception`."""
    known = [*(getattr(surrogate, name) for name in surrogate.__all__), str, Exception]
    return sorted(base.__name__ for base in known if issubclass(cls, base))


def breaks(pinned, now):
    if "parameters" in pinned:
        yield from _parameter_breaks(pinned["parameters"], now["parameters"])
        return
    yield from (f"it is no {base}" for base in pinned["bases"] if base not in now["bases"])
    yield from (f"{name} is gone" for name in pinned["attributes"] if name not in now["attributes"])
    for name, value in pinned["members"].items():
        if now["members"].get(name) != value:
            yield f"{name} is no longer {value!r}"


def _parameter_breaks(pinned, now):
    by_position = [name for name, parameter in pinned.items() if parameter["kind"] == POSITIONAL]
    now_by_position = [name for name, parameter in now.items() if parameter["kind"] == POSITIONAL]
    if now_by_position[: len(by_position)] != by_position:
        yield f"it takes {now_by_position} by position, not {by_position}"
    for name, parameter in pinned.items():
        if name not in now:
            yield f"{name} is gone"
        elif "default" in parameter and now[name].get("default", "nothing") != parameter["default"]:
            yield f"{name} defaults to {now[name].get('default', 'nothing')}"
    for name, parameter in now.items():
        if name not in pinned and "default" not in parameter:
            yield f"the new {name} is required"


def _class(cls):
    is_enum = issubclass(cls, enum.Enum)
    return {
        "bases": exported_bases(cls),
        "attributes": [] if is_enum else attributes(cls),
        "members": {member.name: member.value for member in cls} if is_enum else {},
    }


def _method(method):
    parameters = {}
    for name, parameter in inspect.signature(method).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            continue  # A caller never spells this name. The scene `python` passes such options.
        parameters[name] = {"kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            default = parameter.default
            parameters[name]["default"] = [*default] if isinstance(default, tuple) else default
    return {"parameters": parameters}
