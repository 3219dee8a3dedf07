"""The caller's side of each verb that is aimed at another machine.

Most verbs need only `call`. The other functions are for those with work on this machine too, or on
several machines. A parameter `here` is this machine's sessions, or what runs the verb on it.
"""

import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, cast

from surrogate import __version__
from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.identity import rights
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import (
    Cancelled,
    Error,
    Failed,
    Refused,
    TimedOut,
    Waiting,
    checked,
    command,
)
from surrogate.model.results import Exit, Problem, Result, audit_log
from surrogate.model.results.audit_log import ShownAction
from surrogate.model.results.fleet import Pruned, Skipped
from surrogate.model.results.machine import MachineList, MachineRow
from surrogate.model.results.session import (
    Member,
    Members,
    Named,
    NoneFinished,
    Outcome,
    Outcomes,
    Restarted,
    State,
)
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.oversight import permissions
from surrogate.remote import addressing, fan_out, ssh
from surrogate.remote.addressing import Groups
from surrogate.remote.audited_call import AuditedRemoteCall
from surrogate.remote.call import LISTING_TIMEOUT, Link, RemoteCall
from surrogate.remote.ssh import Unreachable
from surrogate.store import machines_file
from surrogate.store.machines_file import ALL, Machine
from surrogate.system import diagnostics, polling
from surrogate.waiting import every, waiter
from surrogate.waiting.wait import check_kind


def call(
    context: Context,
    machine: Machine,
    verb: str,
    arguments: Mapping[str, Any],
    action: Action | None,
    here: Sequence[Session],
) -> Result:
    """Run one verb on one other machine. `action` is what it is logged as, if anything."""
    if action is None and verb != "wait":
        return RemoteCall(context, machine, verb, arguments).result()
    if action == Action.HANDOFF:
        return _handoff(context, machine, arguments, here)
    remote = AuditedRemoteCall(context, machine, verb, arguments, action, here)
    return _or_message(remote, arguments) if arguments.get("or_message") else remote.result()


def _or_message(remote: AuditedRemoteCall, arguments: Mapping[str, Any]) -> Result:
    """Make the call, and end its wait if the caller's session, which is here, gets a message."""
    listener, arrivals = waiter.Listener(remote.actor), []
    is_typing = remote.request["verb"] == "type"

    def listen() -> None:
        may_end = not is_typing or remote.mirror.delivery or arguments.get("follow_up")
        with polling.cancelled_by(None):
            if may_end and (arrival := listener.arrival()):
                arrivals.append(arrival.id)
                show = command("audit", "show", arrival.id)
                raise Waiting("message-waiting", arrival.advice, [show])

    remote.listen = listen
    try:
        return remote.result()
    except Waiting as woken:
        names = [arguments["session"]] if is_typing else arguments["session"]
        receipt = {k: v for k, v in vars(woken._known).items() if k in ("id", "delivery")}
        far = [f"{name}@{remote.machine.name}" for name in names]
        again = command("wait", *(["--any", *far] if len(far) > 1 else far), "--or-message")
        result = Outcome(**_state_or_unknown(remote, names[0]), **receipt, message_id=arrivals[0])
        return result._failed(Exit.WAITING, woken.code, woken.message, *woken.next, again)


def _state_or_unknown(remote: RemoteCall, name: str) -> Mapping[str, Any]:
    """The session's state. A failed look must not cost the message or the receipt."""
    reading = RemoteCall(remote.context, remote.machine, "read", {"session": name, "lines": 1})
    try:
        return State._shared_by(checked(reading.result()))
    except Error:
        name = f"{name}@{remote.machine.name}"
        unknown = {"host": "", "ui_hint": Kind.UNKNOWN, "status": Status.UNKNOWN}
        return {"session": name, "alias": name, **unknown}


def _handoff(
    context: Context, machine: Machine, arguments: Mapping[str, Any], here: Sequence[Session]
) -> Result:
    """`handoff`. It waits there, but calls the person from here, by the names that work here."""
    from surrogate.oversight import handoff

    sent = {key: value for key, value in arguments.items() if key not in ("notify", "announce")}
    remote = AuditedRemoteCall(context, machine, "_handoff", sent, Action.HANDOFF, here)
    with ExitStack() as asking:

        def ask() -> None:
            facts = remote.mirror.facts
            how = bool(arguments.get("notify")), arguments.get("announce")
            session = Session(context.settings, "", facts["session"], "", "")
            session = session._replace(alias=facts["target_alias"])
            about = remote.request["id"], str(facts.get("detail", ""))
            asking.enter_context(handoff.asking(session, *about, remote.actor.session, *how))

        remote.on_attempt = ask
        return remote.result()


def wait(
    context: Context,
    names: Sequence[str],
    arguments: Mapping[str, Any],
    here: Callable[..., Result],
) -> Result:
    """`wait`. The first result of any machine counts, and the others stop waiting."""
    listed = addressing.sessions_here(context.settings)
    groups = addressing.group_by_machine(context.settings, names, listed)

    def on(machine: Machine | None, context: Context, **more: float | bool) -> Result:
        if machine is None:
            return here(context, groups[None], **more)
        given = {**arguments, **more, "session": groups[machine]}
        return checked(call(context, machine, "wait", given, None, listed))

    if arguments.get("every"):
        return _every(context, groups, on, arguments)
    if len(groups) == 1:
        return on(next(iter(groups)), context)
    check_kind(arguments.get("pattern"), arguments.get("idle"), True)
    # Every name is tried first, or a quick end on one machine would hide a mistake on another.
    tried = fan_out.each(context, {each: partial(on, each, timeout=0) for each in groups})
    for end in tried.values():
        if isinstance(end, Error) and end.result._exit == Exit.ERROR:
            raise end
    if finished := [end for end in tried.values() if not isinstance(end, Error)]:
        return finished[0]
    late: dict[Machine | None, Result] = {}
    jobs = {machine: fan_out.once(partial(on, machine)) for machine in groups}
    with closing(fan_out.merged(context, jobs)) as ends:
        for machine, end in ends:
            if not isinstance(end, Error):
                return end
            if end.code != "timeout":
                raise end
            late[machine] = end.result
    states = [state for machine in groups for state in _states(late[machine])]
    aliases = [state.alias for state in states]
    message = f"none of {', '.join(state._title for state in states)} finished in time"
    error = TimedOut("timeout", message, [command("wait", "--any", *aliases)])
    error._known = NoneFinished(sessions=states)
    raise error


def _every(
    context: Context, groups: Groups, on: Callable[..., Result], arguments: Mapping[str, Any]
) -> Outcomes:
    """`wait --every`. The machines are waited for in turn, which takes no longer than at once."""
    deadline = polling.Deadline(durations.seconds_of(arguments["timeout"]))
    rows: dict[Machine | None, Sequence[Outcome]] = {}
    early = None

    def look_at(machines: Sequence[Machine | None]) -> dict[Machine | None, Result | Error]:
        jobs = {each: partial(on, each, timeout=0, or_message=False) for each in machines}
        return fan_out.each(context, jobs)

    def note(machine: Machine | None, end: Result | Error) -> Result:
        """Keep a machine's rows. If it gives none, those that were open get its error."""
        result = end.result if isinstance(end, Error) else end
        for warning in result.warnings:
            diagnostics.warn(warning)
        if isinstance(result, Outcomes):
            rows[machine] = result.sessions
        elif machine not in rows:
            checked(result)
        elif result.error and result.error.code not in waiter.EARLY_ENDS:
            lost = {"status": Status.UNKNOWN, "error": result.error, "next": result.next}
            rows[machine] = [row._replace(**lost) if is_open(row) else row for row in rows[machine]]
        return result

    def is_open(row: Outcome) -> bool:
        return row._exit in (Exit.TIMEOUT, Exit.WAITING)

    # Every name is tried first, or a long wait on one machine would hide a mistake on another.
    for machine, end in look_at([*groups]).items():
        note(machine, end)
    # The second round is for a dialog that was answered during the wait for a later machine.
    for machine in [*groups, *[*groups][:-1]]:
        if early or not any(map(is_open, rows[machine])):
            continue
        try:
            end = on(machine, context, timeout=round(deadline.left(), 1))
        except Error as failure:
            if failure._stop or isinstance(failure, Cancelled):
                raise
            end = failure
        if (result := note(machine, end)).error and result.error.code in waiter.EARLY_ENDS:
            early = result
    if early:
        for machine, end in look_at([m for m in groups if any(map(is_open, rows[m]))]).items():
            note(machine, end)
    found = [row for machine in groups for row in rows[machine]]
    return every.joined(found, early, bool(arguments.get("or_message")))


def members(
    context: Context,
    names: Sequence[str],
    tags: Mapping[str, str],
    look: bool,
    here: Callable[[Context], Members],
) -> Members:
    """The members of a broadcast on these machines. One that does not answer is `unknown`."""
    machines, chosen = addressing.chosen_machines(context.settings, names)

    def ask(machine: Machine | None, context: Context) -> Members:
        if machine is None:
            own = here(context)
            return own._replace(sessions=[fan_out.labelled(m, machines.own) for m in own.sessions])
        given = {"tags": tags, "look": look}
        call = RemoteCall(context, machine, "_members", given, LISTING_TIMEOUT)
        found = cast(Members, checked(call.result()))
        return found._replace(unknown=[f"on {machine.name}: {each}" for each in found.unknown])

    sessions, unknown = list[Member](), list[str]()
    for end in fan_out.each(context, {each: partial(ask, each) for each in chosen}).values():
        if not isinstance(end, Error):
            sessions += end.sessions
            unknown += end.unknown
            for warning in end.warnings:
                diagnostics.warn(warning)
        elif end.code != "no-host":
            unknown.append(end.message)
    return Members(sessions=sessions, unknown=unknown)


def _states(late: Result) -> Sequence[State]:
    if isinstance(late, NoneFinished):
        return late.sessions
    return [State(**State._shared_by(late))]


def attach(context: Context, name: str) -> Named:
    """`attach`. For a remote session it runs ssh on the terminal, and `attach` there."""
    here = addressing.sessions_here(context.settings)
    machine, name = addressing.locate(context.settings, name, here)
    if machine is None:
        from surrogate.oversight.attach import attach as attach_here

        return attach_here(context, name)
    actor, written = rights.actor(context, here), f"{name}@{machine.name}"
    target = Session(context.settings, "", written, "", "")
    entry = permissions.entry(context, Action.ATTACH, target, actor)
    permissions.require(entry, actor, command("attach", written), command("handoff", written))
    # The name goes by stdin. Only the alias that comes back, which is plain, enters a command.
    lookup = RemoteCall(context, machine, "alias", {"session": name})
    named = checked(lookup.result())
    assert isinstance(named, Named)
    if lookup.hello["restricted"]:
        message = (
            f"the key for {machine.name} may only run surrogate's far end; log in with another"
        )
        raise Refused("needs-person", message, command("read", named.alias))
    argv = ssh.at_terminal(machine, "attach", "--", named.alias.rpartition("@")[0])
    if status := subprocess.call(argv, stdout=0, env=context.settings.environment):
        message = f"ssh could not attach to {named._title} (status {status})"
        raise Failed("host", message, [command("read", named.alias)])
    return named


def switch_pause(
    context: Context, names: Sequence[str], action: Action, here: Callable[[Context], Result]
) -> Result:
    """`pause` or `resume` with `--machine`. To miss a machine is a failure, not a warning."""
    try:
        _, chosen = addressing.chosen_machines(context.settings, names)
    except Error:
        if ALL in names and action == Action.PAUSE:
            here(context)  # A broken file must not stop the pause on this machine.
        raise

    def on(machine: Machine, context: Context) -> Result:
        with diagnostics.collected_warnings() as warnings:
            result = AuditedRemoteCall(context, machine, action, {}, action, listed).result()
        return checked(result._warned(warnings))

    first = [here(context)] if None in chosen else []
    try:
        listed = addressing.sessions_here(context.settings) if any(chosen) else []
    except Error:  # A hung host here must not stop the pause elsewhere.
        listed = []
    found = fan_out.each(context, {m: partial(on, m) for m in chosen if m})
    results = [*first, *(each for each in found.values() if not isinstance(each, Error))]
    failed = [each for each in found.values() if isinstance(each, Error)]
    warnings = [warning for each in results[1:] for warning in each.warnings]
    warnings += [each.message for each in failed[1:]]
    if not failed:
        return results[0]._warned(warnings)
    if results:
        failed[0].message += f"; `{action}` has worked on the {len(results)} other(s)"
    failed[0]._known = failed[0]._known._warned(warnings)
    raise failed[0]


def prune(
    context: Context, names: Sequence[str], dry_run: bool, here: Callable[[list[str], bool], Result]
) -> Result:
    """`prune-sessions`. Each remote session gets its own call, and so its own id in both logs."""
    listed = addressing.sessions_here(context.settings)
    groups = addressing.group_by_machine(context.settings, names, listed)

    def on(machine: Machine | None, names: list[str], dry_run: bool) -> Result:
        try:
            if machine is None:
                return here(names, dry_run)
            given = {"session": names[0], "dry_run": dry_run}
            return call(context, machine, "_prune", given, Action.PRUNE, listed)
        except Error as failure:
            if failure._stop:
                raise
            return failure.result

    parts = [
        (machine, part)
        for machine, names in groups.items()
        for part in ([[name] for name in dict.fromkeys(names)] if machine else [names])
    ]
    if dry_run or len(parts) > 1:  # Every name is resolved first, so a mistyped one ends nothing.
        tried = [on(machine, names, dry_run=True) for machine, names in parts]
        if unknown := [each for each in tried if not isinstance(each, Pruned)]:
            return unknown[0]
    done = tried if dry_run else [on(machine, names, dry_run=False) for machine, names in parts]
    return done[0] if len(done) == 1 else _all_pruned(parts, done, dry_run)


def _all_pruned(
    parts: Sequence[tuple[Machine | None, list[str]]], done: Sequence[Result], dry_run: bool
) -> Pruned:
    """Join the results. The first failure is the error, but one that is in doubt outranks it."""
    failures = [each for each in done if each.error]
    failures.sort(key=lambda each: each._exit != Exit.UNCONFIRMED)
    pruned = [row for each in done if isinstance(each, Pruned) for row in each.sessions]
    skipped = [row for each in done if isinstance(each, Pruned) for row in each.skipped]
    for (machine, names), each in zip(parts, done, strict=True):
        if each.error and not isinstance(each, Pruned):
            name = f"{names[0]}@{machine.name}" if machine else names[0]
            problem = Problem(code=each.error.code, message=each.error.message)
            record_id = getattr(each, "id", None)
            skipped.append(Skipped(session=name, alias=name, host="", id=record_id, error=problem))
    warnings = [warning for each in done for warning in each.warnings]
    warnings += [each.error.message for each in failures[1:] if each.error]
    return Pruned._of(
        failures[0] if failures else Result(),
        dry_run=dry_run,
        count=len(pruned),
        sessions=pruned,
        skipped=skipped,
        warnings=warnings,
    )


def restart(
    context: Context,
    names: Sequence[str],
    machines: Sequence[str],
    arguments: Mapping[str, Any],
    here: Callable[..., Result],
) -> Result:
    """`restart` of several sessions. This machine goes first, since a lead is here as a rule."""
    listed = addressing.sessions_here(context.settings)
    groups = addressing.group_by_machine(context.settings, names, listed)
    if machines:
        groups = {each: [] for each in addressing.chosen_machines(context.settings, machines)[1]}

    def on(machine: Machine | None, context: Context, dry_run: bool) -> Result:
        if machine is None:
            return here(groups[None], dry_run=dry_run)
        given = {**arguments, "dry_run": dry_run, "sessions": groups[machine]}
        with diagnostics.collected_warnings() as warnings:
            result = call(context, machine, "_restart_team", given, Action.RESTART, listed)
        return checked(result._warned(warnings))

    def on_each(dry_run: bool) -> list[Result]:
        first: list[Result | Error] = []
        try:
            first += [on(None, context, dry_run)] if None in groups else []
        except Error as failure:
            first.append(failure)
        others = fan_out.each(context, {m: partial(on, m, dry_run=dry_run) for m in groups if m})
        ends = [*first, *others.values()]
        return [end.result if isinstance(end, Error) else end for end in ends]

    if names and len(groups) > 1:  # Every name is tried first, so a mistyped one starts nothing.
        for tried in on_each(dry_run=True):
            if tried.error and tried.error.code in ("not-found", "ambiguous"):
                return tried
    return _all_restarted(on_each(dry_run=False))


def _all_restarted(done: Sequence[Result]) -> Restarted:
    """Join the results. A machine that failed as a whole has no rows, so it gives its message."""
    parts = [each for each in done if isinstance(each, Restarted)]
    failures = sorted((each for each in done if each.error), key=lambda each: each in parts)
    warnings = [warning for each in done for warning in each.warnings]
    warnings += [each.error.message for each in failures[1:] if each.error and each not in parts]
    return Restarted._of(
        Result(ok=False, error=failures[0].error) if failures else Result(),
        count=sum(each.count for each in parts),
        sessions=[row for each in parts for row in each.sessions],
        skipped=[row for each in parts for row in each.skipped],
        warnings=warnings,
        next=[*dict.fromkeys(way for each in done for way in each.next)],
    )


def as_shown_there(context: Context, shown: ShownAction) -> Result:
    """`audit show` of an action on another machine, whose log knows what came later.

    If that machine does not answer, or never got the request, this one's records stand.
    """
    if not (shown.host or shown.records[0].get("decision") == audit.ATTEMPT):
        return shown
    try:
        if machine := machines_file.load(context.settings).others.get(str(shown.target_machine)):
            asked = RemoteCall(context, machine, "audit_show", {"id": shown.id}, LISTING_TIMEOUT)
            return checked(asked.result())
    except Error as failure:
        # With a `host`, that machine has once told of the action, and has only lost its record.
        if failure.code == "not-found" and not shown.host:
            return shown._warned([f"{shown.target_machine} has not done it: it has no such record"])
        return shown._warned([f"{failure.message}; these are only this machine's records"])
    return shown


def machine_of_message(settings: Settings, message_id: str) -> str | None:
    """The other machine on which a caller from here has queued this message, if any."""
    if not machines_file.path(settings).exists():
        return None
    records = timeline.find(settings, audit_log.record_id(message_id))
    return records[-1].get("target_machine") if records else None


def machines(context: Context) -> MachineList:
    """`machines`: whether each one answers, and how fast."""
    machines = machines_file.load(context.settings)
    jobs = {machine: partial(_row_by_greeting, machine) for machine in machines.others.values()}
    found = fan_out.each(context, jobs).items()
    rows = [_row_of_error(each, end) if isinstance(end, Error) else end for each, end in found]
    next_commands = [command("doctor")] if any(row.error for row in rows) else []
    return MachineList(
        name=machines.own, version=__version__, count=len(rows), machines=rows, next=next_commands
    )


def _row_by_greeting(machine: Machine, context: Context) -> MachineRow:
    began = time.monotonic()
    with Link(context.settings, machine, LISTING_TIMEOUT) as link:
        link.greet()
    return _row(machine)._replace(
        version=link.hello["version"],
        round_trip_ms=round((time.monotonic() - began) * 1000),
        restricted=link.hello["restricted"],
    )


def _row_of_error(machine: Machine, error: Error) -> MachineRow:
    cause, fix = (error.cause, error.fix) if isinstance(error, Unreachable) else (str(error), None)
    return _row(machine)._replace(error=Problem(code=error.code, message=cause), fix=fix)


def _row(machine: Machine) -> MachineRow:
    unknown = dict.fromkeys(("version", "round_trip_ms", "restricted", "error", "fix"))
    return MachineRow(name=machine.name, ssh=machine.destination, **unknown)
