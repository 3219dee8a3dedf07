"""The verbs, arguments and options of the command line, as its help shows them."""

import re

HIDDEN_VERBS = ("cull", "cleanup", "far-end")


def of_verb(world, verb):
    """`verb` is empty for surrogate itself, and has two words for a sub-verb."""
    done = world.surrogate("help", *verb.split())
    assert done.code == 0, done
    arguments = [
        {"required": "[required]" in about, "repeats": bool(re.search(r"\.\.\.|…", name))}
        for name, about in _rows(done.out, "Arguments")
    ]
    options = {
        flag: _option(names, about)
        for names, about in _rows(done.out, "Options")
        for flag in re.findall(r"(?<![\w-])--?[\w-]+", names)
    }
    headings = re.findall(r"(?m)^(?!Arguments|Options)(\w[\w ]+):$", done.out)
    verbs = [name for heading in headings for name, _ in _rows(done.out, heading)]
    return {"verbs": verbs, "arguments": arguments, "options": options}


def of_all(world):
    found, verbs = {}, ["", *HIDDEN_VERBS]
    while verbs:
        verb = verbs.pop(0)
        found[verb] = of_verb(world, verb)
        verbs += [f"{verb} {below}".strip() for below in found[verb]["verbs"]]
    return found


def breaks(pinned, now):
    yield from (f"{verb} is gone" for verb in pinned["verbs"] if verb not in now["verbs"])
    count = len(pinned["arguments"])
    pairs = zip(now["arguments"], pinned["arguments"], strict=False)
    # A program that had to give an argument still may.
    given = [{**new, "required": new["required"] or old["required"]} for new, old in pairs]
    if len(given) == count > 0 and given[-1]["repeats"]:  # One word still fits the last argument.
        given[-1]["repeats"] = pinned["arguments"][-1]["repeats"]
    if given != pinned["arguments"]:
        yield f"the arguments are {now['arguments']}, not {pinned['arguments']}"
    if any(argument["required"] for argument in now["arguments"][count:]):
        yield "a new argument is required"
    for flag, option in pinned["options"].items():
        found = now["options"].get(flag)
        if found and option["required"]:  # A program that had to give it still may.
            found = {**found, "required": True}
        if found is None:
            yield f"{flag} is gone"
        elif changed := [key for key, value in option.items() if found.get(key) != value]:
            yield f"{flag} has another {' and '.join(changed)}: {found}, not {option}"
    for flag, option in now["options"].items():
        if option["required"] and flag not in pinned["options"]:
            yield f"the new {flag} is required"


def _rows(text, heading):
    """The two columns of a section, with wrapped lines joined."""
    section = re.search(rf"(?m)^{heading}:\n((?: .*\n)+)", text)
    for row in re.split(r"(?m)^  (?=\S)", section[1])[1:] if section else ():
        names, *about = re.split(r"\s{2,}", row.strip())
        yield names, " ".join(about)


def _option(names, about):
    option = {"takes_value": not names.split()[-1].startswith("-")}
    option["required"] = "[required]" in about
    # Typer prints a default in brackets. One that the verb applies itself is in the sentence.
    if default := re.search(r"\[default: ([^];]+)|Default: \D*(\d+)", about):
        option["default"] = default[1] or default[2]
    return option
