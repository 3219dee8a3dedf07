"""Whatever the sessions show and run, every listing has them all.

The hosts, the terminals and the process table are made up. All the rest is the real code.
"""

import os
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.captures import SCREENS, captured

from fuzz.mutating import cases
from surrogate import hosts
from surrogate.detect import state, watermarks
from surrogate.fleet import listings, needs, pruning, survey
from surrogate.fleet.cards import Cards
from surrogate.fleet.dashboard import Monitor
from surrogate.fleet.events import Stream
from surrogate.fleet.fleet_state import FleetState
from surrogate.fleet.screen_feed import Viewer
from surrogate.hosts import holder
from surrogate.hosts.zmx.cli import parse_screen
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.screen import Modes, Screen, unwrapped
from surrogate.model.session import Session, Sessions
from surrogate.model.settings import Settings
from surrogate.store import session_state
from surrogate.system import diagnostics, processes, terminal
from surrogate.system.procfs import Stat
from surrogate.system.terminal import Terminal

FRAMES = [captured(f"{p.parent.name}/{p.stem}") for p in sorted(SCREENS.glob("*/*.json"))]
PIECES = ["", " ", "bash-5.2$ ", "me@box:~/src$ ", "❯ ", "> ", ">>> ", "[$ prod] > ", "Killed"]
PIECES += ["Password: ", "Name: main", "Go on? [y/N] ", "❯ 1. Yes", "  2. No", "→ Yes", "  No"]
PIECES += ["─" * 100, "╭" + "─" * 30 + "╮", "│", "  ┃", "  ╹▀▀▀", "Allow   Reject", "esc to cancel"]
PIECES += ["\x1b[7m \x1b[m", "\x1b[38;5m", "\x1b[38;2;1m", "\x1b[", "\t", "日本語", "\u1112\u1161"]
PIECES += ["\u200d\u0301", "read -s -p 'x: '", "[run 0123456789ab: exit 1]", "[SURROGATE from=a"]
AGENTS = [["claude"], ["codex"], ["pi"], ["node", "/lib/gemini"], ["opencode"], ["aider"]]
SHELLS = [["bash"], ["-zsh"], ["fish"], ["dash"], ["zsh (relay)"], ["bash", "script.sh"]]
OTHERS = [["ssh", "box"], ["sudo"], ["less"], ["python3"], ["sleep", "9"], ["mystery"], [""]]
OTHERS += [
    ["\udc80"],
    holder.around(["x"], "0" * 12, None, Path("/exit")),
    ["sh", "-c", "", f"surrogate-{0:012}-exit-3"],
]
FIRST_PID = 2**23  # No system gives a process so high a number.
EVERYONE = listings.Filters(all=True, detached=True)


def screen_of(chance):
    """A real agent's frame or a blank one, with some of it drawn over."""
    frame = chance.choice(FRAMES) if chance.random() < 0.85 else Screen()
    rows, x, y, modes = [*frame.styled_rows], frame.cursor_x, frame.cursor_y, frame.modes
    for _ in range(chance.choice([0, 0, 1, 1, 2, 8])):
        at, way = chance.randrange(len(rows)), chance.random()
        piece = "".join(chance.choices(PIECES, k=chance.choice([1, 1, 3])))
        if way < 0.4:
            rows[at], x, y = piece + Screen([rows[at]]).rows[0][len(piece) :], len(piece), at
        elif way < 0.6:
            rows, x, y = [*rows, piece], len(piece), len(rows)
        elif way < 0.8:
            rows = chance.choice([rows[at:], rows[: at + 1]])
        else:
            rows[at:] = chance.choice(FRAMES).styled_rows[-chance.randint(1, 20) :]
    if chance.random() < 0.2:
        x, y = chance.randrange(120), chance.randrange(len(rows) + 2)
    if chance.random() < 0.3:
        modes = Modes(chance.random() < 0.5, chance.random() < 0.5)
    width = frame.width if chance.random() < 0.8 else chance.choice([1, 2, 20, 300])
    if chance.random() < 0.2:
        dump = "\x1b[?1049h" * modes.alternate + "\r\n".join(rows) + f"\x1b[{y + 1};{x + 1}H"
        return parse_screen(dump, width, chance.choice([1, 24, 30]))
    above = chance.choices(PIECES, k=chance.choice([0, 16]))
    return Screen(rows, (x, y), width, modes, frame.title, above, len(above))


class Fleet:
    """It stands in for the hosts, the terminals and the process table."""

    def __init__(self, monkeypatch, home):
        variables = {"PATH": "/nonexistent", "HOME": str(home), "TMUX_TMPDIR": str(home)}
        self.context = Context(Caller(Via.API, os.getpid(), "/"), Settings(variables, home, "/"))
        self.sessions, self.shown, self.table, self.argvs, self.devices = [], {}, {}, {}, {}
        began = time.time() - 3600
        self.pid, me = FIRST_PID, Stat(os.getpid(), 0, 1, -1, "", "R", "pytest")
        answers = {
            "get": lambda pid: me if pid == me.pid else self.table.get(pid),
            "exists": self.table.__contains__,
            "everything": lambda: [*self.table.values()],
            "children": lambda pid: [p for p in self.table.values() if p.parent == pid],
            "argv": lambda pid: self.argvs.get(pid, [""]),
            "program_path": lambda pid: "/bin/" + self.argvs.get(pid, [""])[0].lstrip("-"),
            "environment": lambda pid: variables,
            "cwd": lambda pid: str(home),
            "started": lambda pid: began if pid % 2 else time.time(),
            "birth": lambda pid: processes.now() - 3600 * (pid % 2),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(processes, name, answer)
        monkeypatch.setattr(Stat, "foreground_leader", lambda p: self.table.get(p.foreground))
        monkeypatch.setattr(terminal, "inspect", self.devices.get)
        monkeypatch.setattr(terminal, "last_active", lambda path: time.time())
        monkeypatch.setattr(hosts, "sessions", lambda settings: Sessions(self.sessions))
        monkeypatch.setattr(hosts, "named", lambda name: self)
        monkeypatch.setenv("HOME", str(home))

    def screen(self, session):
        return self.shown[session.key]

    def screens(self, sessions, scrollback):
        return ((session, self.screen(session)) for session in sessions)

    def rows(self, session, last=None):
        return [*self.screen(session).scrollback, *self.screen(session).rows]

    def lines(self, session, last=None):
        return unwrapped(self.rows(session), self.screen(session).width)

    def commands(self, session):
        return []

    def add(self, screen, *argvs, clients=0):
        """Each program is a child of the one before, and the last has the keyboard."""
        pids = range(self.pid, self.pid + len(argvs))
        self.pid, name = self.pid + 10, f"s{pids[0]}"
        for pid, argv in zip(pids, argvs, strict=True):
            self.table[pid] = Stat(pid, pid - 1, pid, pids[-1], name, "S", argv[0][:15])
            self.argvs[pid] = argv
        known = {"pid": pids[0], "alias": name, "created": time.time(), "clients": clients}
        session = Session(self.context.settings, "tmux", name, name, f"tmux-1-{pids[0]}", **known)
        self.sessions.append(session)
        self.shown[session.key], self.devices[name] = screen, Terminal()
        return session

    def add_any(self, chance):
        argvs = chance.choices([*AGENTS, *SHELLS, *OTHERS], k=chance.randint(1, 4))
        session = self.add(screen_of(chance), *argvs, clients=chance.randrange(2))
        last = session.pid + len(argvs) - 1
        if chance.random() < 0.5:
            mark = watermarks.make(screen_of(chance), chance.choice(PIECES), None)
            said = {"message": {"id": "0" * 12, "agent": last, "sent": 0.0}, "agent": last}
            session_state.update(session, {"mark": mark, **chance.choice([said, {"line": "x"}])})
        self.stir(chance, session)

    def stir(self, chance, session):
        """Its processes end, stop, or move to another group or terminal."""
        pids = [pid for pid in self.table if 0 <= pid - session.pid < 10]
        for pid in (pid for pid in pids if chance.random() < 0.3):
            changes = [{"state": "R"}, {"state": "T"}, {"group": pid - 1}, {"terminal": ""}]
            changes += [{"foreground": chance.choice([*pids, -1, 0])}, {"terminal": f"t{pid}"}]
            self.table[pid] = self.table[pid]._replace(**chance.choice(changes))
            if chance.random() < 0.15:
                del self.table[pid]
        for path in (session.name, *(f"t{pid}" for pid in pids)):
            line_mode, echo, maps_enter = (chance.random() < 0.2 for _ in range(3))
            device = Terminal(line_mode, echo, int(chance.random() < 0.1), maps_enter=maps_enter)
            self.devices[path] = device._replace(reading=chance.choice([True, False, None]))
            if chance.random() < 0.05:
                del self.devices[path]

    def listings(self):
        """The rows of each listing that has every session."""
        context = self.context
        state = FleetState(context)
        with closing(state.stream):
            cards = Cards(context, state).cards()
        monitor = Monitor(context)
        view = monitor.view(None)
        monitor._fleet.stream.close()
        assert not view.error
        found = {
            "list": listings.list_all(context, None).sessions,
            "who": listings.who(context, listings.Filters(), 10).sessions,
            "active": listings.active(context, True).sessions,
            "peek": listings.peek(context, 5, None).sessions,
            "page": cards,
        }
        statuses = {name: {r.alias: r.status for r in rows} for name, rows in found.items()}
        return statuses | {"watch": {item.session.alias: item.status for item in view.items}}

    def selections(self):
        """The listings that have only some sessions."""
        context, stale = self.context, pruning.criteria("0", None, None)
        return [
            listings.needing_person(context, listings.Filters(), 10),
            listings.live(context, EVERYONE, 10),
            listings.find(context, "e t", 200, 1),
            listings.prime(context),
            listings.listing_of(context, pruning.stale_rows(context, self.sessions, stale)),
        ]


@pytest.fixture
def fleet(monkeypatch, tmp_path):
    return Fleet(monkeypatch, tmp_path)


def test_no_screen_and_no_process_tree_makes_a_session_unreadable(fleet, monkeypatch):
    def fail(session, error):
        raise error

    # Without this, a fault would only make its session `unknown`.
    monkeypatch.setattr(state, "unreadable", fail, raising=False)
    kinds = set()
    for chance in cases("listings", 12):
        for each in (fleet.sessions, fleet.table):
            each.clear()
        for _ in range(12):
            fleet.add_any(chance)
        for statuses in fleet.listings().values():
            assert statuses.keys() == {session.alias for session in fleet.sessions}
            kinds |= {*statuses.values()}
        for listing in fleet.selections():
            assert listing.to_dict()["count"] == len(listing.sessions)
        with closing(Stream(fleet.context)) as stream:
            for session in fleet.sessions * 2:
                fleet.shown[session.key] = screen_of(chance)
                fleet.stir(chance, session)
                Viewer(session).new_frame(is_urgent=True)
                if session is fleet.sessions[-1]:
                    assert all(event.to_dict() for event in stream.step(lambda key: 0.0))
    assert len(kinds) == 8  # The cases reach every status.


@pytest.mark.parametrize(
    ("module", "name"), [(state, "interpret"), (survey, "folder_of"), (survey, "_agent_snippet")]
)
def test_a_fault_in_one_session_makes_only_that_one_unknown(fleet, monkeypatch, module, name):
    odd, sound = (fleet.add(captured("codex/permission-dialog"), ["codex"]) for _ in range(2))
    break_for(monkeypatch, module, name, odd)
    for statuses in fleet.listings().values():
        assert statuses == {odd.alias: "unknown", sound.alias: "awaiting-approval"}
    with diagnostics.collected_warnings() as warnings:
        *selections, stale = fleet.selections()
    assert all(sound.alias in [row.alias for row in each.sessions] for each in selections)
    assert not stale.sessions
    assert any(odd.title in warning and "IndexError" in warning for warning in warnings)


@pytest.mark.parametrize(("module", "name"), [(state, "interpret"), (needs, "asked_on_screen")])
def test_events_tell_once_of_a_session_that_cannot_be_read(fleet, monkeypatch, module, name):
    odd, sound = (fleet.add(captured("codex/permission-dialog"), ["codex"]) for _ in range(2))
    break_for(monkeypatch, module, name, odd)
    with closing(Stream(fleet.context)) as stream:
        del fleet.table[sound.pid]
        events = [event for _ in range(3) for event in stream.step(lambda key: 0.0)]
    (told,) = (event for event in events if event.alias == odd.alias)
    assert (told.event, told.status) == ("unreadable", "unknown") and "IndexError" in told.message
    assert [event.event for event in events if event.alias == sound.alias][-1] == "ended"


def break_for(monkeypatch, module, name, odd):
    sound = getattr(module, name)

    def broken(first, *more):
        is_read = getattr(first, "answered", True)
        if getattr(first, "session", first).key == odd.key and is_read:
            raise IndexError
        return sound(first, *more)

    monkeypatch.setattr(module, name, broken)
