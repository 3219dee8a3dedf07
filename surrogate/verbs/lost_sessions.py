"""Sessions that no host has but that still count, and finding them by name.

They are those that `restart` can bring back, and those whose turn was cut off. Only the history
says which of them are lost: `origins`. The program of any other had ended before its session went.
"""

from collections.abc import Iterator, Sequence

from surrogate import history, queue
from surrogate.history import History
from surrogate.hosts import naming
from surrogate.model.errors import command
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import aliases, launch_specs, session_state
from surrogate.store.launch_specs import LaunchSpec
from surrogate.system import diagnostics, polling, processes

EXITS_WITHIN = 3.0  # A program whose host has just died gets this long to end.


def origins(settings: Settings) -> set[str]:
    """The origins of the lost sessions, as far as `ends.settle` has found them. No file is read.

    One stops counting once its launch spec has expired, unless its turn was cut off.
    """
    if not (lost := history.origins(settings, history.LOST)):
        return lost
    return lost & (launch_specs.origins(settings) | history.origins(settings, history.CUT_OFF))


def warning(settings: Settings) -> str:
    """What to tell whoever lists the sessions, or "" if none is lost."""
    if not (count := len(origins(settings))):
        return ""
    some = "1 session was lost with its" if count == 1 else f"{count} sessions were lost with their"
    return f"{some} host; `{command('who', '--lost')}` says which, and how to restart"


def resolve(settings: Settings, name: str, listed: Sequence[Session]) -> Session:
    """The session with this name: a listed one, or else the newest of `sessions`."""
    # The name of a session from `new` also fits the panes that a person has added to it.
    own = [session for session in naming.fitting(name, listed) if not session.is_guest]
    meant = own[0].key if len(own) == 1 else name
    found = naming.resolve_or_recall(meant, listed, lambda: sessions(settings, listed))
    if queue.folders(settings):
        for other in naming.fitting(name, [*sessions(settings, listed)]):
            if other.key != found.key and _has_messages(other):
                diagnostics.warn(
                    f"messages wait for an earlier {name}, which is now {other.alias}; "
                    f"`{command('restart', other.alias)}` brings that one back"
                )
    return found


def sessions(settings: Settings, listed: Sequence[Session] = ()) -> Iterator[Session]:
    """The sessions that have gone, each under names that no newer or listed one has.

    Those that can be restarted come first, and among them the newest. One that is not listed but
    still runs is only out of reach, and is left out.
    """
    taken = naming.Taken(listed)
    for spec in launch_specs.newest_first(settings):
        if not session_state.is_alive(spec["session"]):
            yield taken.add(as_session(settings, spec))
    for origin in sorted(history.origins(settings, history.CUT_OFF)):
        past = not launch_specs.file(settings, origin).exists() and history.load(settings, origin)
        if past and "gone" in past["runs"][-1]:
            yield taken.add(of_history(settings, past))


def of_history(settings: Settings, past: History) -> Session:
    """The session of a history. Once its state is forgotten, its key has to lead to its origin."""
    session = history.session_of(settings, past)
    is_known = history.origin_of(session) == past["origin"]
    return session if is_known else session._replace(key=past["origin"])


def told_apart(session: Session, listed: Sequence[Session]) -> Session:
    """The session under the names that lead to it now, if its host no longer has it."""
    if any(each.key == session.key for each in listed):
        return session
    lost = [*sessions(session.settings, listed)]
    known = next((each for each in lost if each.key == session.key), None)
    return known or naming.Taken([*listed, *lost]).add(session)


def as_session(settings: Settings, spec: LaunchSpec) -> Session:
    """The session of a launch spec. It has no pid, since another process may have that by now."""
    known = spec["session"]
    alias = aliases.chosen(settings).get(known["key"], known["alias"])
    return session_state.as_session(settings, {**known, "alias": alias, "pid": 0})


def check_program_ended(session: Session) -> None:
    """Raise if the program of this lost session has outlived its host."""
    from surrogate.hosts import hangup

    spec = launch_specs.load(
        session.settings, session_state.origin(session, session_state.load(session))
    )
    if not spec or processes.get(spec["session"]["pid"]):  # Another process has taken the pid.
        return
    known = spec["session"]

    def survivors() -> list[processes.Process]:
        # A group's id is reused, so one member must be as old as the session.
        members = hangup.members_of({known["pid"]})
        is_its_group = any(processes.still_runs(each.pid, known["known_at"]) for each in members)
        return members if is_its_group else []

    polling.until(lambda: None if survivors() else True, EXITS_WITHIN)
    if left := survivors():
        raise hangup.still_running(f"{session.host} has lost {session.title}", left)


def _has_messages(session: Session) -> bool:
    origin = session_state.origin(session, session_state.load(session))
    return bool(queue.files(queue.folder(session.settings, origin)))
