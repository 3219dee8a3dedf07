"""What the dashboard of `watch` shows."""

from collections.abc import Sequence
from typing import NamedTuple

from surrogate.model.results.fleet import Need
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import NeedKind, Status


def urgency(needs: Sequence[Need]) -> int:
    """The most urgent has the lowest number. A kind from a later release comes after ours."""
    ranks: dict[str, int] = {kind: rank for rank, kind in enumerate(NeedKind)}
    return min((ranks.get(need.kind, len(ranks)) for need in needs), default=len(ranks) + 1)


class Item(NamedTuple):
    session: Session
    status: Status
    screen: Screen
    program: str
    project: str
    snippet: str
    paused: bool
    quiet: float = 0.0  # Its terminal has been still for so many seconds.
    needs: Sequence[Need] = ()

    @property
    def needs_person(self) -> bool:
        return bool(self.needs)

    def rank(self) -> tuple[object, ...]:
        """Within a group the order is fixed, so that rows do not jump as sessions work and rest."""
        session = self.session
        return urgency(self.needs), self.status == Status.ENDED, -session.created, session.name


class View(NamedTuple):
    items: Sequence[Item] = ()
    log: Sequence[str] = ()
    all_paused: bool = False
    trouble: str = ""
