"""The part of a JSON value that a program can rely on, and the ways in which it can be broken."""

from collections import defaultdict

# Programs branch on the values of these keys, so those are pinned along with every boolean.
WORDS = {"schema", "code", "delivery", "status", "ui_hint", "host", "verdict", "outcome", "source"}
WORDS |= {"health", "decision", "action", "scheduler", "mode", "state", "priority", "role"}
WORDS |= {"exit_code", "reply", "output", "count", "session"}
TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "float"}
TYPES |= {bool: "boolean", type(None): "null"}
ABSENT = "absent"  # Some of a list's objects lack the key.


def shape_of(body):
    """The types and the pinned values, by paths such as `.sessions[].alias`."""
    types, values = defaultdict(set), defaultdict(set)

    def visit(path, found):
        types[path] |= {TYPES[type(value)] for value in found}
        is_word = path.rpartition(".")[2] in WORDS
        for value in found:
            if isinstance(value, bool) or (is_word and isinstance(value, str | int)):
                values[path].add(value)
        objects = [value for value in found if isinstance(value, dict)]
        for key in dict.fromkeys(key for one in objects for key in one):
            visit(f"{path}.{key}", [one[key] for one in objects if key in one])
            if not all(key in one for one in objects):
                types[f"{path}.{key}"].add(ABSENT)
        if items := [item for value in found if isinstance(value, list) for item in value]:
            visit(f"{path}[]", items)

    visit("", [body])
    return {
        "types": {path: sorted(names) for path, names in types.items()},
        "values": {path: sorted(found, key=str) for path, found in values.items()},
    }


def breaks(pinned, now):
    """What a program that knows the pinned result would trip over. New keys are no break."""
    if now["exit"] != pinned["exit"]:
        yield f"exits {now['exit']}, not {pinned['exit']}"
    for path, types in pinned["types"].items():
        if path not in now["types"]:
            yield f"{path} is gone"
        elif path == ".id" and now["types"][path] == ["string"]:
            continue  # It is null only if nothing was logged, and a later release may log more.
        elif path == ".evidence.bracketed_paste" and now["types"][path] == ["boolean"]:
            continue  # tmux tells this from 3.7, and the release was recorded on an older one.
        elif not set(types) - {ABSENT} <= set(now["types"][path]) <= set(types):
            yield f"{path} is {now['types'][path]}, not {types}"
    for path, values in pinned["values"].items():
        found = now["values"].get(path, [])
        if path in now["types"] and not set(values) <= set(found):
            yield f"{path} holds {found}, not {values}"
