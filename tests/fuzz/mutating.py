"""Sound input, spoilt a little. Random bytes alone would never get past a parser's first check."""

import copy
import os
import random

TIMES = int(os.environ.get("SURROGATE_TEST_FUZZ", "1"))
NUMBERS = [0, 1, -1, 2, 0.5, -0.5, 2**31, 2**63, 10**30, 1e300, float("inf"), float("nan")]
WORDS = ["", " ", "x", "-x", "0", "-1", "1:", "1h", "(", "@", "a@b", "../x", "é日", "%s {0}"]
WORDS += ["\0", "\n", "\x1b[2J", "\ud800", "\udc80", "\u202e", "9" * 5000, "0001-01-01T00:00:00"]
ODD = [None, True, False, *NUMBERS, *WORDS, [], [None], [""], [[]], ["x", 1], {}, {"": None}]


def cases(name, count):
    """Each case has a generator of its own, so a larger run begins with the same cases."""
    return (random.Random(f"{name} {number}") for number in range(count * TIMES))


def spoilt(chance, value):
    """A copy of this JSON value, with one to three of its parts dropped, changed or replaced."""
    value = copy.deepcopy(value)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        if not (places := [*_places(value)]):
            break
        holder, key = chance.choice(places)
        way = chance.random()
        if way < 0.15:
            del holder[key]
        elif way < 0.5 and isinstance(old := holder[key], str):
            cut = chance.randint(0, len(old))
            holder[key] = old[:cut] + chance.choice(WORDS) + chance.choice(["", old[cut:]])
        else:
            holder[key] = copy.deepcopy(chance.choice(ODD))
    return value


def torn(chance, data):
    """These bytes, with a stretch cut out, repeated or overwritten."""
    start = chance.randint(0, len(data))
    stop = min(len(data), start + chance.choice([0, 1, 1, 4, 1000]))
    middle = chance.choice([b"", data[start:stop] * 3, chance.randbytes(chance.randint(1, 4))])
    return data[:start] + middle + data[stop:]


def _places(value):
    keys = range(len(value)) if isinstance(value, list) else value
    for key in keys if isinstance(value, list | dict) else ():
        yield value, key
        yield from _places(value[key])
