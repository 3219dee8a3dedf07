"""Reads from the source of 250e42e what it sends over ssh, and prints that as JSON.

usage: python source_facts.py FOLDER > sources/250e42e.json

FOLDER holds the release's files, from `git archive`. The output is kept, since a shallow clone does
not have the release. The module names here are that release's.
"""

import inspect
import json
import pkgutil
import sys
from importlib import import_module


def classes():
    """The attributes of each class, by its name on the wire, and those that have no default."""
    from surrogate.model import page, results, wire

    names = (f"{results.__name__}.{each.name}" for each in pkgutil.iter_modules(results.__path__))
    for module in (page, *map(import_module, names)):
        for _, kind in inspect.getmembers(module, inspect.isclass):
            is_record = issubclass(kind, wire.Frozen) and kind is not wire.Frozen
            if is_record and kind.__module__ == module.__name__:
                attributes = sorted(kind._attributes)
                required = [name for name in attributes if not hasattr(kind, name)]
                facts = {"attributes": attributes, "required": required}
                yield f"class {wire.encoded(kind())['class']}", facts


def verbs():
    from surrogate.api import far_end, page, reaching

    for verb in sorted(reaching.SERVED):
        _, *names = inspect.signature(getattr(page.Page, verb)).parameters
        yield f"verb {verb}", [name for name in names if name not in far_end._NEVER_GIVEN]


def enums():
    from surrogate.model import states

    for name in ("Delivery", "EventKind", "Kind", "NeedKind", "Status"):
        yield f"enum {name}", [*getattr(states, name)]


if __name__ == "__main__":
    sys.path[0] = sys.argv[1]
    facts = (*classes(), *verbs(), *enums())
    print("{", ",\n".join(": ".join(map(json.dumps, pair)) for pair in facts), "}", sep="\n")
