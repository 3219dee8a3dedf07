"""Markdown on stdout."""

_verdicts = []  # (row, met), for the summary


def note(text):
    print(f"{text}\n")


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print()


def timings(figures, targets):
    """`targets` has a list for each of the figures that have any."""
    rows = [
        [
            name,
            f"{figure.seconds * 1e3:,.{1 if figure.seconds >= 1e-3 else 3}f} ms",
            f"{figure.seconds / figure.f:.2f}",
            _megabytes(figure.megabytes),
            *_judged(name, targets.get(name, [])),
        ]
        for name, figure in figures.items()
    ]
    table(["What", "Median", "× F", "Peak memory", "Target", "Result"], rows)


def loads(figures, targets):
    rows = [
        [
            name,
            f"{load.share:.1%}",
            f"{load.host_share:.1%}",
            _megabytes(load.megabytes),
            *_judged(name, targets[name]),
        ]
        for name, load in figures.items()
    ]
    table(["What", "Share of a core", "Of that, the host", "Peak memory", "Target", "Result"], rows)


def facts(rows):
    """Each row is what was measured, its value, and its target."""
    judged = [[name, value, *_judged(name, [target])] for name, value, target in rows]
    table(["What", "Measured", "Target", "Result"], judged)


def summary(failed, seconds):
    missed = [name for name, met in _verdicts if not met]
    print("## Summary\n")
    met = len(_verdicts) - len(missed)
    note(f"{met} of {len(_verdicts)} rows met their targets. The run took {seconds:.0f} s.")
    for line in [f"MISS: {name}" for name in missed] + [f"FAILED: {name}" for name in failed]:
        print(f"- {line}")


def _megabytes(value):
    return "" if value is None else f"{value:.1f} MB"


def _judged(name, targets):
    if not targets:
        return ["", ""]
    met = all(target.met for target in targets)
    _verdicts.append((name, met))
    texts = (target.text if target.met else f"**{target.text}**" for target in targets)
    return ["; ".join(texts), "met" if met else "MISS"]
