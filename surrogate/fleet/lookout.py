"""A survey of all sessions that is kept up to date, with as few calls to the hosts as will do."""

import time
from collections.abc import Callable, Sequence

from surrogate import hosts
from surrogate.fleet.survey import Row, survey
from surrogate.model.caller import Context
from surrogate.model.session import Session, Sessions
from surrogate.model.states import Status
from surrogate.observe.activity import Activity
from surrogate.store import memory
from surrogate.system import polling, terminal

# All times are in seconds.
LIST_GAP = 5.0  # The hosts are asked this often, though nothing points to a new session.
LISTS_FOR = 1.5  # A host can list a session this much later than its terminal appears.
QUIET_GAP = 60.0  # A screen that shows no sign of change is looked at this often.


class Lookout:
    def __init__(self, context: Context, wanted: Callable[[Session], bool] = bool) -> None:
        self._settings, self._is_wanted = context.settings, wanted
        self.rows: dict[str, Row] = {}
        self.sessions: Sequence[Session] = ()
        self._activity: dict[str, Activity] = {}
        self._signs: object = None
        self._stirred, self._relist = polling.Deadline(0), polling.Deadline(0)
        self._state: object = None
        self._versions: dict[str, object] = {}

    def refresh(self, gap_of: Callable[[str], float], restless: Callable[[str], bool]) -> set[str]:
        """Look where something may have changed, and give those sessions' keys.

        `gap_of` says how often a screen in use is worth a look. A `restless` one gets it anyway.
        """
        self._list()
        self._read_state()
        due = []
        for session in self.sessions:
            activity, version = self._activity[session.key], self._versions.get(session.key)
            if restless(session.key) or activity.is_due(version, gap_of(session.key), QUIET_GAP):
                activity.before_look(version)
                due.append(session)
        for row in survey(due) if due else ():
            key, before = row.session.key, self.rows.get(row.session.key)
            self._activity[key].after_look(row.seen)
            self.rows[key] = row
            if row.seen.status == Status.ENDED and before and before.seen.status != Status.ENDED:
                self._relist = polling.Deadline(0)
        return {session.key for session in due}

    def quiet(self, key: str) -> float:
        return time.time() - (self._activity[key].stamp or self.rows[key].session.created)

    def _list(self) -> None:
        signs = terminal.names(), memory.aliases_version(self._settings)
        if signs != self._signs:
            self._stirred = polling.Deadline(LISTS_FOR if self._signs else 0)
        elif self._relist.left() and not self._stirred.left():
            return
        self._signs, self._relist = signs, polling.Deadline(LIST_GAP)
        listed = hosts.sessions(self._settings)
        sessions = [*filter(self._is_wanted, listed)]
        keys = {session.key for session in sessions}
        is_partial = isinstance(listed, Sessions) and listed.hung
        # A host that hangs has not lost its sessions. A zmx daemon that hangs gives no pid.
        silent = {(s.host, s.handle) for s in listed if not s.responsive}
        sessions = [s for s in sessions if s.responsive or not self._knows(s)] + [
            s
            for s in self.sessions
            if s.key not in keys and (is_partial or (s.host, s.handle) in silent)
        ]
        self.sessions = sessions
        self._activity = {s.key: self._activity.get(s.key) or Activity(s) for s in sessions}
        known = ((session, self.rows.get(session.key)) for session in sessions)
        self.rows = {
            s.key: row._replace(seen=row.seen._replace(session=s)) for s, row in known if row
        }

    def _knows(self, silent: Session) -> bool:
        place = silent.host, silent.handle
        return any((s.host, s.handle) == place and s.key != silent.key for s in self.sessions)

    def _read_state(self) -> None:
        """Each write renames a file into one folder, so that folder tells if any has changed."""
        if (state := memory.folder_version(self._settings)) != self._state:
            self._state = state
            self._versions = {session.key: memory.version(session) for session in self.sessions}
