"""What a soak found, and how that reads."""

from collections import Counter
from dataclasses import dataclass

from soak.dialogs import Pressure

EXAMPLES = 8  # shown of each kind of violation


@dataclass
class Report:
    heading: str
    outcomes: Counter
    chores: Counter
    delivered: Counter  # by role
    ways: Counter  # of those that were delivered
    megabytes: dict  # of each server, after each fifth of the messages
    faults: Counter
    died_unread: int
    pressure: Pressure
    violations: list

    def __str__(self):
        relayed = sum(count for role, count in self.delivered.items() if role.relay)
        lines = [self.heading, f"outcomes: {listed(self.outcomes)}"]
        lines.append(f"delivered: {self.delivered.total()}, of which {relayed} behind a relay")
        lines.append(f"delivered through: {listed(self.ways)}")
        for name, sizes in self.megabytes.items():
            lines.append(f"{name}, in MB after each fifth: {', '.join(f'{s:.1f}' for s in sizes)}")
        lines.append(f"janitor: {listed(self.chores)}")
        lines.append(f"faults: {listed(self.faults)}")
        lines.append(f"sent, but the target was killed before it read: {self.died_unread}")
        lines.append(str(self.pressure))
        return "\n".join(lines + violations_listed(self.violations))


def violations_listed(violations):
    kinds = Counter(violation.kind for violation in violations)
    lines = [f"violations: {listed(kinds)}"]
    for kind in kinds:
        examples = [each.detail for each in violations if each.kind == kind]
        lines += [f"  {kind}: {detail}" for detail in examples[:EXAMPLES]]
    return lines


def listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
