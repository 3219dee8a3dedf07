"""What the dashboard of `watch` shows."""

from collections.abc import Sequence

from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.model.struct import Struct

_URGENCY = (Status.AWAITING_SECRET, Status.AWAITING_APPROVAL, Status.AWAITING_INPUT)


class Item(Struct):
    session: Session
    status: Status
    screen: Screen
    program: str
    project: str
    snippet: str
    paused: bool
    quiet: float = 0.0  # Its terminal has been still for so many seconds.
    handoff: str | None = None  # This is the reason, while someone waits for a person.

    @property
    def needs_person(self) -> bool:
        return self.handoff is not None or self.status in _URGENCY

    def rank(self) -> tuple[object, ...]:
        """Within a group the order is fixed, so that rows do not jump as sessions work and rest."""
        status, session = self.status, self.session
        urgency = _URGENCY.index(status) if status in _URGENCY else len(_URGENCY)
        return self.handoff is None, urgency, status == Status.ENDED, -session.created, session.name


class View(Struct):
    items: Sequence[Item] = ()
    log: Sequence[str] = ()
    all_paused: bool = False
    trouble: str = ""
