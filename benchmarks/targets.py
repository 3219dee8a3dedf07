"""The kinds of target. Each gives its wording and whether a figure meets it."""

from typing import NamedTuple

COMMAND_MB = 50
NOISE = 1.1  # two medians of the same work differ a little, so "the same" needs a margin


class Target(NamedTuple):
    text: str
    met: bool


def times_f(figure, most):
    return Target(f"≤ {most} F", figure.seconds <= most * figure.f)


def within(figure, seconds):
    return Target(f"≤ {seconds * 1e3:.0f} ms", figure.seconds <= seconds)


def memory(figure, most=COMMAND_MB):
    return Target(f"< {most} MB", figure.megabytes < most)


def no_slower(figure, other, name, factor=1):
    times = "" if factor == 1 else f"{factor} × "
    text = f"≤ {times}{name} (is {figure.seconds / other.seconds:.2f} ×)"
    return Target(text, figure.seconds <= factor * other.seconds)


def no_bigger(figure, other, name):
    return Target(f"memory ≤ {NOISE} × {name}", figure.megabytes <= NOISE * other.megabytes)


def linear(figure, size, smaller, smaller_size, unit):
    """Start-up hides much of the growth, so the cost of each added unit is shown too."""
    factor = size / smaller_size
    each = (figure.seconds - smaller.seconds) / (size - smaller_size)
    text = (
        f"time and memory ≤ {factor:g} × those at {smaller_size:,} ({each * 1e6:+,.1f} µs/{unit})"
    )
    in_time = figure.seconds <= factor * smaller.seconds
    return Target(text, in_time and figure.megabytes <= factor * smaller.megabytes)
