"""`restart`: start an ended session from `new` again, in its own place.

An agent comes back with its conversation, and without its first prompt.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from surrogate import hosts
from surrogate.agents import arguments, homes
from surrogate.audit.redact import command_line
from surrogate.detect import launched_agent, state
from surrogate.detect.conversation import Clues, id_at_exit
from surrogate.detect.observation import Observation
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.hosts import holder, naming
from surrogate.model import durations
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Failed, Refused, command
from surrogate.model.results.session import Receipt, Started
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.queue import undelivered
from surrogate.store import launch_specs, session_state, unescaped
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Launch, SessionState
from surrogate.system import polling
from surrogate.verbs import ends, launching, lost_sessions
from surrogate.verbs.launching import Plan
from surrogate.verbs.prune import forget, prune
from surrogate.waiting import completion

LOCK_TIMEOUT = 60.0
ENDS_WITHIN = 0.5  # A program that was just killed takes a moment to be seen as ended.


class Command(NamedTuple):
    """What a restart runs, and the conversation that this resumes."""

    argv: list[str]
    folder: str
    variables: Mapping[str, str]
    conversation: str = ""
    warnings: Sequence[str] = ()


def restart(context: Context, name: str, fresh: bool, force: bool, timeout: float | str) -> Started:
    settings, seconds = context.settings, durations.seconds_of(timeout)
    listed = hosts.sessions(settings)
    adopted = _adopt_half_started(listed)
    first = lost_sessions.resolve(settings, name, hosts.sessions(settings) if adopted else listed)
    if not first.responsive:
        raise Failed("unresponsive", f"{first.alias} does not answer", [command("doctor")])
    origin = session_state.origin(first, session_state.load(first))
    kind = Kind(_spec_of(first, origin)["kind"])
    if (launch := adopted.get(first.key)) and not force:
        ready = launching.when_ready(first, kind, seconds)
        warning = "an earlier restart had started it, and was cut short"
        return Started._of(ready, id=launch["id"], tags=launch["tags"])._warned([warning])
    with ExitStack() as lock, ExitStack() as open_gate:
        lock.enter_context(launch_specs.restarting(settings, LOCK_TIMEOUT))
        spec = _spec_of(first, origin)  # Another restart may have held the lock.
        receipt, channel, again = _replace(context, first, spec, fresh, force, open_gate)
        lock.close()
        ready = launching.when_ready(channel.seen.session, kind, seconds)
        tags = channel.state["launch"]["tags"]
        started = Started._of(completion.with_receipt(ready, receipt), tags=tags)
        return started._replace(conversation=again.conversation or None)._warned(again.warnings)


def _adopt_half_started(listed: Sequence[Session]) -> dict[str, Launch]:
    """Finish each restart whose caller died after the start, and return their launches by key."""
    adopted = {}
    for session in listed:
        settings, launch_id = session.settings, holder.launch_id(session.pid)
        launch = launch_specs.announced_launch(settings, launch_id) if launch_id else None
        if not (launch and session_state.formerly(launch)):
            continue
        origin = launch["formerly"][0]
        with launch_specs.restarting(settings, LOCK_TIMEOUT):
            spec = launch_specs.load(settings, origin)
            # If it is still announced, no other caller has finished it.
            if spec and launch_specs.announced_launch(settings, launch["id"]):
                old = lost_sessions.as_session(settings, spec)
                plan = Plan(spec, launch, (), "", replaces=old)
                launching.record(session._replace(alias=old.alias), plan)
                hold = launch_specs.launch_file(settings, launch["id"], launch_specs.HOLD)
                hold.unlink(missing_ok=True)
                adopted[session.key] = launch
    return adopted


def _replace(
    context: Context,
    first: Session,
    spec: LaunchSpec,
    fresh: bool,
    force: bool,
    open_gate: ExitStack,
) -> tuple[Receipt, Channel, Command]:
    """End the old session and start the new one, once the guards have allowed that start.

    The gate stays on `open_gate`, so that a failure of the caller's wait still has the receipt.
    """
    listed = hosts.sessions(context.settings)
    old = next((session for session in listed if session.key == first.key), first)
    if naming.is_plain(old.name):  # A person may have renamed it on its host.
        spec = {**spec, "name": old.name}
    guests = _added_panes(old, listed)
    for name in (spec["name"], old.own_alias):
        naming.check_free(name, [s for s in naming.neighbours(old, listed) if s not in guests])
    seen = _look(old, force) if old in listed else Observation(old, Screen(), status=Status.ENDED)
    again, refusal = _command(spec, seen, fresh, force)

    line, logged = shlex.join(again.argv), command_line(again.argv)
    request = Request(Action.RESTART, old.alias, line, logged, cwd=again.folder)
    planned = old._replace(name=spec["name"], handle=spec["name"], clients=0)
    # Beside a person's panes it starts again in its own, so their layout and their client stay.
    if stays := bool(guests) and seen.status == Status.ENDED:
        planned = old._replace(clients=0)
    variables = launching.variables_for_restart(context, spec, again.variables)
    unseen = Observation(planned, Screen(), kind=Kind(spec["kind"]), status=seen.status)
    gate = open_gate.enter_context(Gate(context, request, listed, unseen))
    if refusal:
        gate.refuse(refusal)
    _check_command(context.settings, again)
    channel = gate.authorize()
    if old not in listed:  # A second copy would find the first one's port taken.
        lost_sessions.check_program_ended(old)
    elif not stays:
        channel.warnings += prune(context, old, listed, is_replaced=True).warnings
    ends.settle(context.settings)
    plan = _plan(spec, old, again, channel.call.id, gate.call.state["launch"])
    channel.warnings += undelivered.warnings_for(old)
    channel.warnings += launching.variable_warnings(spec, variables)
    # If this call dies from here on, the next one has all that it needs.
    interim: LaunchSpec = {**plan.spec, "session": session_state.reference(old)}
    launch_specs.save(context.settings, gate.call.origin, interim)
    launching.start(channel, plan, variables)
    forget(old)
    return gate.finish(), channel, again


def _added_panes(old: Session, listed: Sequence[Session]) -> list[Session]:
    """The panes that a person has added to its tmux session."""
    if old not in listed:
        return []
    start = old.name.partition(":")[0] + ":"
    return [s for s in listed if s.is_guest and s.socket == old.socket and s.name.startswith(start)]


def _spec_of(session: Session, origin: str) -> LaunchSpec:
    spec = launch_specs.load(session.settings, origin)
    if spec and spec["session"]["key"] != session.key:
        message = f"another call has just restarted {session.alias}"
        raise Failed("restarted", message, [command("read", session.alias)])
    if not (spec and "launch" in session_state.load(session)):
        message = f"no command is on record for {session.alias}; `new` records one for its sessions"
        raise Failed("no-recipe", message, [command("help", "new")])
    return spec


def _look(session: Session, force: bool) -> Observation:
    def ended() -> Observation | None:
        return seen if (seen := state.observe(session)).status == Status.ENDED else None

    return polling.until(ended, 0 if force else ENDS_WITHIN) or state.observe(session)


def _check_command(settings: Settings, again: Command) -> None:
    if not os.path.isdir(again.folder):
        raise Failed("no-folder", f"its folder {again.folder} has gone")
    program = again.argv[0]
    original = Settings({**settings.environment, **again.variables}, settings.home, again.folder)
    if not original.which(os.path.join(again.folder, program) if "/" in program else program):
        raise Failed("no-command", f"{program!r} is no longer a program")


def _plan(spec: LaunchSpec, old: Session, again: Command, record_id: str, launch: Launch) -> Plan:
    formerly = [*session_state.formerly(launch), old.key, *_other_ids(old)]
    launch = {**launch, "id": record_id, "formerly": [*dict.fromkeys(formerly)]}
    spec = {**spec, "resumed": again.conversation}
    spec.pop("gone", None)
    return Plan(spec, launch, again.argv, again.folder, replaces=old)


def _other_ids(old: Session) -> Sequence[str]:
    """The thread ids under which the old session's agent started sessions through its daemon."""
    starters = (launch.get("agent") for launch in session_state.launches(old.settings))
    return [agent["owner"] for agent in starters if agent and agent["session"] == old.key]


def _command(
    spec: LaunchSpec, seen: Observation, fresh: bool, force: bool
) -> tuple[Command, Refused | None]:
    """The command to run, or a refusal with the original one for the guards and the log."""
    original = Command(spec["argv"], unescaped(spec["folder"]), {})
    if seen.status != Status.ENDED and not force:
        message = f"{seen.session.alias} has not ended; --force ends it first"
        next_commands = command("read", seen.session.alias), command("help", "restart")
        return original, Refused("not-ended", message, *next_commands)
    launching.save_transcript_hints(seen)
    if launched_agent.has_prompt(spec["argv"]):
        # An agent behind `env` or `npx` may have ended unseen. Its prompt must not be repeated.
        spec = {**spec, "kind": Kind.AGENT}
    try:
        return _resuming_command(spec, seen, session_state.load(seen.session), fresh), None
    except Refused as refusal:
        return original, refusal


def _resuming_command(
    spec: LaunchSpec, seen: Observation, stored: SessionState, fresh: bool
) -> Command:
    """The original command, changed so that an agent resumes and gets no prompt."""
    argv, alias, hints = spec["argv"], seen.session.alias, stored.get("remains")
    as_before = Command(argv, unescaped(spec["folder"]), {"PATH": unescaped(spec["path"])})
    if spec["kind"] == Kind.SHELL or not (hints or spec["kind"] == Kind.AGENT):
        return as_before
    place, profile = launched_agent.agent_in(argv) or (0, None)
    if not (profile and (syntax := arguments.syntax(profile.name))):
        if not fresh:
            raise _no_conversation(alias, "surrogate does not know how this command resumes one")
        return as_before._replace(warnings=["the command is repeated as it was, with any prompt"])
    kept, left_out = arguments.repeatable(syntax, argv[place:])
    folder, variables = as_before.folder, {**as_before.variables}
    if hints:
        variables |= homes.variables(hints)
        has_moved = any(option in left_out for option in syntax.worktree)
        folder = homes.cwd(hints) if has_moved else folder
    # A restart was given none of these words.
    prompts = [] if "resumed" in spec else [word for each in left_out.values() for word in each]
    resumed = spec.get("resumed", "")
    conversation: str | None = ""
    if hints and not fresh:
        clues = Clues(hints, seen.screen, argv, prompts, stored.get("message"), resumed)
        conversation = id_at_exit(profile, clues)
    elif not fresh:  # The agent was never seen to run.
        conversation = resumed or (None if prompts else "")
    if conversation is None:
        raise _no_conversation(alias, "no transcript can be tied to it")
    resume = [syntax.resume, conversation] if conversation else []
    warnings = [] if conversation or fresh else [f"{alias} had no conversation, so it begins one"]
    return Command([*argv[:place], *resume, *kept], folder, variables, conversation, warnings)


def _no_conversation(alias: str, cause: str) -> Refused:
    message = f"the conversation of {alias} cannot be resumed: {cause}; --fresh begins a new one"
    return Refused("no-conversation", message, command("restart", alias, "--fresh"))
