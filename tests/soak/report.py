"""What a soak found, and how that reads."""

from collections import Counter
from dataclasses import dataclass

EXAMPLES = 8  # shown of each kind of violation


@dataclass
class Report:
    heading: str
    outcomes: Counter
    chores: Counter
    delivered: Counter  # by role
    faults: Counter
    died_unread: int
    in_the_gap: list
    violations: list

    def __str__(self):
        kinds = Counter(violation.kind for violation in self.violations)
        relayed = sum(count for role, count in self.delivered.items() if role.relay)
        lines = [self.heading, f"outcomes: {_listed(self.outcomes)}"]
        lines.append(f"delivered: {self.delivered.total()}, of which {relayed} behind a relay")
        lines.append(f"janitor: {_listed(self.chores)}")
        lines.append(f"faults: {_listed(self.faults)}")
        lines.append(f"sent, but the target was killed before it read: {self.died_unread}")
        lines.append(f"dialogs answered inside the gap: {len(self.in_the_gap)}")
        lines += [f"  {each.detail} at {each.age * 1000:.1f} ms" for each in self.in_the_gap]
        lines.append(f"violations: {_listed(kinds)}")
        for kind in kinds:
            examples = [each.detail for each in self.violations if each.kind == kind]
            lines += [f"  {kind}: {detail}" for detail in examples[:EXAMPLES]]
        return "\n".join(lines)


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
