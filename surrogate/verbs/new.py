"""`new`: a detached session, ready for input."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from surrogate import hosts
from surrogate.audit.redact import command_line
from surrogate.gateway import failing, journaling
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.hosts import holder, naming
from surrogate.journal.files import NOTHING
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.results.session import (
    Outcome,
    Started,
)
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import ASKING, Kind, Status
from surrogate.observe import foreground, state
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.store.memory import Launch, Memory
from surrogate.system import paths, polling
from surrogate.verbs.waiting import ending, outcome

APPEAR_PATIENCE = 5.0
# A program that only runs shows no prompt to wait for, and nor does one that is about to ask.
SETTLE, LONGEST_SETTLE = 0.25, 3.0


def new(
    context: Context,
    name: str | None,
    *,
    argv: Sequence[str],
    host: str | None,
    cwd: str,
    tags: Mapping[str, str],
    wait: bool,
    journal: bool,
    timeout: float | str,
) -> Started:
    settings, seconds, tags = context.settings, durations.seconds_of(timeout), _checked_tags(tags)
    if wait and not argv:
        raise BadInput("--wait needs a command: surrogate new --wait -- CMD…")
    words = list(argv) or [settings.environment.get("SHELL") or "/bin/sh"]
    folder = _checked_folder(context, cwd, words[0])
    existing = hosts.sessions(settings)
    name, kind = _free_name(name, words[0], existing), _kind_of(words)
    planned = Session(settings, _chosen_host(settings, host), name, name, key="new", alias=name)
    line = text.checked(shlex.join(words))
    keeps_all = journal and settings.keeps_journals and kind != Kind.AGENT
    request = Request(Action.NEW, name, line, command_line(words), cwd=folder)

    with Gate(context, request, existing, Observation(planned, Screen(), kind=kind)) as gate:
        channel = gate.authorize()
        record_id, actor = channel.call.id, channel.call.actor
        is_job = kind == Kind.UNKNOWN
        launch = Launch(
            id=record_id, owner=actor.owner, agent=actor.agent, is_job=is_job, tags=tags
        )
        memory.announce(settings, launch)
        with _holding(settings, record_id) if keeps_all else nullcontext() as hold:
            hosts.start(channel.permit(), holder.around(words, record_id, hold), folder)
            session = _appeared(planned, record_id)
            channel.seen = Observation(session, Screen(), kind=kind)
            channel.memory["launch"] = launch
            _store(channel, Memory(launch=launch) | ({} if journal else {"journal": NOTHING}))
            if keeps_all:
                _start_journal(channel)

    with failing.keeping_receipt(channel):
        if wait:
            result = ending.of_launch(context, session, seconds)
        else:
            result = _when_ready(session, kind, seconds)
    return Started._of(result, id=record_id, tags=tags, warnings=channel.warnings)


@contextmanager
def _holding(settings: Settings, launch_id: str) -> Iterator[Path]:
    """The program waits for the end of this block, so that its journal has its first byte."""
    hold = memory.hold_file(settings, launch_id)
    paths.replace_file(hold, b"")
    try:
        yield hold
    finally:
        hold.unlink(missing_ok=True)


def _store(channel: Channel, remembered: Memory) -> None:
    try:
        memory.update(channel.seen.session, remembered)
        memory.withdraw(channel.call.settings, channel.call.id)
    except (OSError, Error) as error:  # The session runs, so this is no failure to start it.
        channel.warnings.append(f"its owner and tags could not be stored: {error}")


def _start_journal(channel: Channel) -> None:
    try:
        journaling.keep_all(channel, from_start=True)
    except (OSError, Error) as error:
        channel.warnings.append(str(error))


def _checked_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Anything else would be stored, and then read back as damage."""
    if not all(isinstance(part, str) for pair in tags.items() for part in pair):
        raise BadInput("the keys and values of tags must be text")
    return dict(tags)


def _checked_folder(context: Context, cwd: str, program: str) -> str:
    folder = context.caller.absolute(cwd)
    if not os.path.isdir(folder):
        raise BadInput(f"{folder} is not a folder")
    if not context.settings.which(os.path.join(folder, program) if "/" in program else program):
        hint = "for a shell line use sh -c '…'" if " " in program else "--name names a session"
        raise Failed("no-command", f"{program!r} is not a program; {hint}")
    return folder


def _chosen_host(settings: Settings, host: str | None) -> str:
    installed = hosts.installed(settings)
    if host is not None and host not in hosts.NAMES:
        raise BadInput(f"--host is zmx or tmux, not {host!r}")
    if host is not None and host not in installed:
        raise Failed("no-host", f"{host} is not on PATH")
    return host or installed[0]


def _free_name(name: str | None, program: str, existing: Sequence[Session]) -> str:
    if name is None:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", os.path.basename(program))[:20]
        return f"{stem}-{os.urandom(3).hex()}"
    naming.check_chosen(name, "a name")
    if any(naming.answers_to(session, name) for session in existing):
        raise Failed("name-taken", f"a session is already called {name}", next=[command("list")])
    return name


def _kind_of(words: list[str]) -> Kind:
    program = foreground.by_argv(words)
    return Kind.AGENT if program.profile else Kind.SHELL if program.is_shell else Kind.UNKNOWN


def _appeared(planned: Session, launch_id: str) -> Session:
    def look() -> Session | None:
        # A user's tmux hook may have split the window, and then each pane has a longer name.
        listed = (s for s in hosts.sessions(planned.settings) if s.host == planned.host)
        named = (s for s in listed if naming.answers_to(s, planned.name))
        return next((s for s in named if holder.launch_id(s.pid) == launch_id), None)

    if session := polling.until(look, APPEAR_PATIENCE):
        return session
    message = (
        f"{planned.host} did not start {planned.name}; is the name taken, or its path too long?"
    )
    raise Failed("host", message, next=[command("list")])


def _when_ready(session: Session, kind: Kind, timeout: float) -> Outcome:
    unchanged, unchanged_status = polling.Steady(), polling.Steady()
    young = polling.Deadline(min(timeout, LONGEST_SETTLE))

    def look() -> Observation | None:
        seen = state.observe(session)
        quiet = unchanged.seconds((seen.status, seen.screen.rows, seen.program.busy))
        if seen.status == Status.ENDED or (seen.status == Status.IDLE and seen.kind != Kind.AGENT):
            return seen
        if seen.kind == Kind.AGENT:  # Some agents show their box for a moment, and then a dialog.
            steady = unchanged_status.seconds(seen.status) >= SETTLE
            return seen if steady and (seen.box or seen.dialog) else None
        if seen.status in ASKING:
            return seen if quiet >= ending.ASKING_FOR else None
        settled = quiet >= SETTLE and not seen.program.busy
        return seen if kind == Kind.UNKNOWN and (settled or not young.left()) else None

    seen = polling.until(look, timeout)
    if seen is None:
        return outcome.timed_out(state.observe(session), timeout, "take input")
    if seen.dialog or seen.status == Status.AWAITING_SECRET:
        return outcome.asking(seen)
    if seen.status != Status.ENDED:
        return Outcome(**seen.fields())
    is_job = kind == Kind.UNKNOWN
    return Outcome(**seen.fields(), exit_code=seen.exit_code) if is_job else outcome.ended(seen)
