"""`new`: a detached session, ready for input."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from shutil import which
from typing import NamedTuple

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import entry as audit
from surrogate.audit.redact import command_line
from surrogate.gateway import gate
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts import holder, naming
from surrogate.model import text
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.result import Result
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Kind, Status
from surrogate.observe import foreground, rights, state
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.store.memory import Launch
from surrogate.system import polling
from surrogate.verbs.waiting import ending, outcome

TIMEOUT = 30.0
APPEAR_PATIENCE = 5.0
SETTLE = 0.25  # a program that only runs shows no prompt to wait for; nor does one about to ask
LONGEST_SETTLE = 3.0


class Options(NamedTuple):
    name: str | None = None
    host: str | None = None
    cwd: str | None = None
    tags: Mapping[str, str] | None = None
    timeout: float = TIMEOUT
    wait: bool = False


def start(argv: Sequence[str], options: Options) -> Result:
    if options.wait and not argv:
        raise BadInput("--wait needs a command: surrogate new --wait -- CMD…")
    words = list(argv) or [os.environ.get("SHELL") or "/bin/sh"]
    cwd = _checked_folder(options.cwd, words[0])
    existing = hosts.sessions(this_process.settings())
    name = _free_name(options.name, words[0], existing)
    planned = Session(
        this_process.settings(), _chosen_host(options.host), name, name, key="new", alias=name
    )
    request = Request("new", name, text.checked(shlex.join(words)), command_line(words), cwd=cwd)
    kind = _kind_of(words)
    unseen = Observation(planned, Screen(), kind=kind)
    call = Call(
        audit.new_id(),
        request,
        rights.actor(this_process.context(), existing),
        unseen,
        {},
        this_process.settings().typing,
    )
    launch = Launch(
        id=call.id,
        owner=call.caller.owner,
        agent=call.caller.agent,
        is_job=kind == Kind.UNKNOWN,
        tags=dict(options.tags or {}),
    )
    made = []

    def deliver(channel: Channel) -> Result:
        memory.announce(this_process.settings(), launch)
        hosts.of(planned).start(channel.permit, holder.around(words, call.id), cwd)
        session = _appeared(planned, call.id)
        channel.seen = Observation(session, Screen(), kind=kind)
        made.append(session)
        try:
            memory.update(session, {"launch": launch})
            memory.withdraw(this_process.settings(), call.id)
        except (OSError, Error) as error:  # The session runs, so this is no failure to start it.
            return Result(warnings=[f"its owner and tags could not be stored: {error}"])
        return Result()

    logged = gate.carry_out(call, deliver)
    with gate.keeping_receipt(logged.fields):
        if options.wait:
            result = ending.of_launch(made[0], options.timeout)
        else:
            result = _when_ready(made[0], kind, options.timeout)
    return result._replace(warnings=logged.warnings).adding(id=call.id, tags=launch["tags"])


def _checked_folder(cwd: str | None, program: str) -> str:
    folder = this_process.context().caller.absolute(cwd or ".")
    if not os.path.isdir(folder):
        raise BadInput(f"{folder} is not a folder")
    if not which(os.path.join(folder, program) if "/" in program else program):
        hint = "for a shell line use sh -c '…'" if " " in program else "--name names a session"
        raise Failed("no-command", f"{program!r} is not a program; {hint}")
    return folder


def _chosen_host(host: str | None) -> str:
    installed = hosts.installed(this_process.settings())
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
        named = (
            s
            for s in hosts.sessions(this_process.settings())
            if (s.host, s.name) == (planned.host, planned.name)
        )
        return next((s for s in named if holder.launch_id(s.pid) == launch_id), None)

    if session := polling.until(look, APPEAR_PATIENCE):
        return session
    message = (
        f"{planned.host} did not start {planned.name}; is the name taken, or its path too long?"
    )
    raise Failed("host", message, next=[command("list")])


def _when_ready(session: Session, kind: Kind, timeout: float) -> Result:
    unchanged, unchanged_status = polling.Steady(), polling.Steady()
    young = polling.Deadline(min(timeout, LONGEST_SETTLE))

    def look() -> Observation | None:
        seen = state.observe(session)
        quiet = unchanged.seconds((seen.status, seen.screen.rows, seen.program.busy))
        if seen.status == Status.ENDED or (seen.status == Status.IDLE and seen.kind != Kind.AGENT):
            return seen
        if seen.kind == Kind.AGENT:  # some show their box for a moment, and then a dialog
            steady = unchanged_status.seconds(seen.status) >= SETTLE
            return seen if steady and (seen.box or seen.dialog) else None
        if seen.status in ASKING:
            return seen if quiet >= ending.ASKING_FOR else None
        settled = quiet >= SETTLE and not seen.program.busy
        return seen if kind == Kind.UNKNOWN and (settled or not young.left()) else None

    seen = polling.until(look, timeout)
    if seen is None:
        result = outcome.timed_out(state.observe(session), timeout, "take input")
    elif seen.status in (Status.AWAITING_APPROVAL, Status.AWAITING_SECRET):
        result = outcome.asking(seen)
    elif seen.status == Status.ENDED and kind != Kind.UNKNOWN:
        result = outcome.ended(seen)
    else:
        ended = {"exit_code": seen.exit_code} if seen.status == Status.ENDED else {}
        result = Result(fields={**seen.fields(), **ended})
    return result._replace(text=session.alias)  # it exists, however things stand
