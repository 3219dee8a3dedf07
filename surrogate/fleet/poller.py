"""A survey of all sessions that is kept up to date, with as few calls to the hosts as will do."""

import time
from collections.abc import Callable, Sequence

from surrogate import hosts
from surrogate.detect.state import Activity
from surrogate.fleet.survey import Row, survey
from surrogate.hosts import holder
from surrogate.model.caller import Context
from surrogate.model.session import Session, Sessions
from surrogate.model.states import Status
from surrogate.store import aliases, launch_specs, session_state
from surrogate.system import polling, terminal

# All times are in seconds.
LIST_INTERVAL = 5.0  # The hosts are asked this often, though nothing points to a new session.
LISTS_FOR = 1.5  # A host can list a session this much later than its terminal appears.
QUIET_INTERVAL = 60.0  # A screen that shows no sign of change is looked at this often.


class Poller:
    def __init__(self, context: Context, wanted: Callable[[Session], bool] = bool) -> None:
        self._settings, self._is_wanted = context.settings, wanted
        self.rows: dict[str, Row] = {}
        self.sessions: Sequence[Session] = ()
        self.version = 0  # It goes up whenever a row may have changed.
        self.hung = ""  # This says what went wrong, if a host did not answer the last listing.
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
            activity = self._activity[session.key]
            version = self._versions.get(session.key), session.clients, session.last_attached
            if restless(session.key) or activity.is_due(
                version, gap_of(session.key), QUIET_INTERVAL
            ):
                activity.before_look(version)
                due.append(session)
        for row in survey(due) if due else ():
            key, before = row.session.key, self.rows.get(row.session.key)
            self._activity[key].after_look(row.seen)
            self.rows[key], self.version = row, self.version + 1
            if row.seen.status == Status.ENDED and before and before.seen.status != Status.ENDED:
                self._relist = polling.Deadline(0)
        return {session.key for session in due}

    def count_in_use(self) -> int:
        recently = time.time() - terminal.STAMP_STEP
        return sum(activity.stamp > recently for activity in self._activity.values())

    def quiet(self, key: str) -> float:
        return time.time() - (self._activity[key].stamp or self.rows[key].session.created)

    def _list(self) -> None:
        signs = terminal.names(), aliases.version(self._settings)
        if signs != self._signs:
            self._stirred = polling.Deadline(LISTS_FOR if self._signs else 0)
        elif self._relist.left() and not self._stirred.left():
            return
        self._signs, self._relist = signs, polling.Deadline(LIST_INTERVAL)
        listed = hosts.sessions(self._settings)
        self.sessions = sessions = self._merged(listed)
        self.hung, self.version = "; ".join(listed.silent.values()), self.version + 1
        self._activity = {s.key: self._activity.get(s.key) or Activity(s) for s in sessions}
        known = ((session, self.rows.get(session.key)) for session in sessions)
        self.rows = {
            s.key: row._replace(seen=row.seen._replace(session=s)) for s, row in known if row
        }

    def _merged(self, listed: Sessions) -> list[Session]:
        """A host that hangs has not lost its sessions, and a zmx daemon that hangs gives no key."""
        silent = {_place(session) for session in listed if not session.responsive}
        keys = {session.key for session in listed}
        unlisted = (session for session in self.sessions if session.key not in keys)
        kept = [s for s in unlisted if s.source in listed.silent or _place(s) in silent]
        places = {_place(session) for session in kept}
        return kept + [
            session
            for session in listed
            if session.key in self._activity
            or (self._is_ready(session) and (session.responsive or _place(session) not in places))
        ]

    def _is_ready(self, session: Session) -> bool:
        """`new` and `restart` store a session's alias and tags just after it appears."""
        launch_id = holder.launch_id(session.pid) if self._stirred.left() else None
        is_early = session.is_placeholder or (
            launch_id and launch_specs.announced_launches(self._settings, launch_id)
        )
        return not is_early and self._is_wanted(session)

    def _read_state(self) -> None:
        """Each write renames a file into one folder, so that folder tells if any has changed."""
        if (state := session_state.folder_version(self._settings)) != self._state:
            self._state = state
            self._versions = {
                session.key: session_state.version(session) for session in self.sessions
            }


def _place(session: Session) -> tuple[str, str]:
    return session.source, session.handle
