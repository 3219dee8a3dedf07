"""`restart`: start an ended session again, in its own place.

An agent comes back with its conversation, and without its first prompt. team_restart.py does this
for several sessions, and continuing.py sees to a turn that was cut off.
"""

import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from surrogate import history, hosts, queue
from surrogate.agents import arguments, homes
from surrogate.audit.redact import command_line
from surrogate.detect import launched_agent, state
from surrogate.detect.conversation import Clues, id_at_exit
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.history import Agent, History, conversations, noting, tying
from surrogate.hosts import naming
from surrogate.model import names
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, Refused, TimedOut, command
from surrogate.model.results.session import Outcome, Started
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.queue import undelivered
from surrogate.store import launch_specs, session_state, unescaped
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Launch, SessionState
from surrogate.system import polling
from surrogate.verbs import continuing, ends, launching, lost_sessions
from surrogate.verbs.launching import Plan
from surrogate.verbs.prune import forget, prune

LOCK_TIMEOUT = 300.0  # Another call may be starting a large team.
STARTS_WITHIN = 30.0  # By then a host has made a session, or has been given up on.
ENDS_WITHIN = 0.5  # A program that was just killed takes a moment to be seen as ended.


class Command(NamedTuple):
    """What a restart runs, and the conversation that this resumes."""

    argv: list[str]
    folder: str
    variables: Mapping[str, str]
    conversation: str = ""
    warnings: Sequence[str] = ()
    is_agent: bool = False  # It starts an agent, which gets no prompt and so waits for input.


class Options(NamedTuple):
    """The options of `restart`, which `Client.restart` explains."""

    fresh: bool
    force: bool
    continues: bool
    timeout: float
    keeps_pause: bool  # A paused session comes back paused. Otherwise it is refused.


class Launched(NamedTuple):
    """A session that runs again, and may be yet to take input."""

    session: Session
    kind: Kind
    known: Started  # It has what no look can tell. Its error is that of the message to continue.

    def result(self, ready: Outcome) -> Started:
        both = Started._of(self.known, **vars(ready))
        return both._replace(warnings=[*dict.fromkeys([*self.known.warnings, *ready.warnings])])


def restart(context: Context, name: str, options: Options) -> Started:
    with ExitStack() as open_gate:
        with under_way(context, options) as restarts:
            launched = restarts.launch(restarts.resolve(name), open_gate)
        ready = launching.when_ready(launched.session, launched.kind, options.timeout)
        return launched.result(ready)


@contextmanager
def under_way(context: Context, options: Options) -> Iterator["Restarts"]:
    """Hold the lock of restarts, and first finish those whose callers were killed."""
    began = time.time()
    with launch_specs.restarting(context.settings, LOCK_TIMEOUT):
        adopted = _adopt_half_started(context.settings)
        ends.settle(context.settings)
        yield Restarts(context, options, began, hosts.sessions(context.settings), adopted)


class Restarts(NamedTuple):
    """One call's restarts, with the sessions as they were when it had got the lock."""

    context: Context
    options: Options
    began: float
    listed: Sequence[Session]
    adopted: Mapping[str, Launch]  # A killed call had started these. They are here by key.

    def resolve(self, name: str) -> Session:
        return lost_sessions.resolve(self.context.settings, name, self.listed)

    def is_running(self, session: Session) -> bool:
        return session in self.listed and state.observe(session).status != Status.ENDED

    def is_to_continue(self, session: Session) -> bool:
        is_cut = self.options.continues and continuing.cut_turn(session, is_up=True)
        return bool(is_cut) and state.observe(session).kind != Kind.SHELL

    def launch(self, session: Session, open_gate: ExitStack) -> Launched:
        """Start the session again if it needs that, and see to its turn that was cut off.

        The gate stays on `open_gate`, so that a failure of the caller's wait still has the receipt.
        """
        if not session.responsive:
            raise Failed("unresponsive", f"{session.title} does not answer", [command("doctor")])
        force = self.options.force
        if (launch := self.adopted.get(session.key)) and not force:
            return self._as_it_runs(session, launch["id"])
        self._check_not_starting(session)
        is_listed = session in self.listed
        seen = _look(session, force) if is_listed else _gone(session)
        if self.options.continues and seen.status != Status.ENDED and not force:
            return self._as_it_runs(session, None)
        return self._replace_session(seen, self._spec_of(session), open_gate)

    def _check_not_starting(self, session: Session) -> None:
        """Raise if tmux is still making a session of that name, for a caller that was killed."""
        if any(s.is_placeholder and naming.is_called(session, s.name) for s in self.listed):
            message = f"tmux is still starting {session.name} for an earlier call; try again"
            raise TimedOut("busy", message, [command("list")])

    def _spec_of(self, session: Session) -> LaunchSpec:
        spec = launch_specs.load(session.settings, history.origin_of(session))
        if not (spec and "launch" in session_state.load(session)):
            cause = f"no command is on record for {session.title}"
            message = f"{cause}; `new` and the shell block record one for their sessions"
            raise Failed("no-recipe", message, [command("help", "new")])
        latest = spec["session"]
        is_new = "resumed" in spec and self.began < latest["known_at"] <= time.time()
        is_anothers = is_new and session.key not in self.adopted and session_state.is_alive(latest)
        if latest["key"] != session.key or is_anothers:
            message = f"another call has just restarted {session.title}"
            raise Failed("restarted", message, [command("read", session.alias)])
        return spec

    def _as_it_runs(self, session: Session, launch_id: str | None) -> Launched:
        stored = session_state.load(session)
        spec = launch_specs.load(session.settings, session_state.origin(session, stored))
        cut = continuing.cut_turn(session, is_up=True)  # Its look notes the conversation on show.
        shown = _conversations(session)[:1] if cut else []
        resumed = spec.get("resumed", "") if spec else ""
        conversation = shown[0].reader.id(shown[0].path) if shown else resumed
        known = Started(
            **_gone(session).fields(),
            id=launch_id,
            tags=session_state.tags(stored),
            conversation=conversation or None,
        )
        known = self._with_cut_turn(session, known, is_up=True)
        if launch_id:
            known = known._warned(["an earlier restart had started it, and was cut short"])
        elif not (known.continue_id or known.error):
            known = known._warned([f"{session.title} still runs, and has no turn to continue"])
        # One that ran already may be at work, and so is not awaited until it takes input.
        return Launched(session, Kind(spec["kind"]) if spec and launch_id else Kind.UNKNOWN, known)

    def _replace_session(
        self, seen: Observation, spec: LaunchSpec, open_gate: ExitStack
    ) -> Launched:
        """End the old session and start the new one, once the guards have allowed that start."""
        context, options, old = self.context, self.options, seen.session
        listed = hosts.sessions(context.settings)  # This call may have started others by now.
        is_listed = any(each.key == old.key for each in listed)
        old = next((each for each in listed if each.key == old.key), old)
        if names.is_plain(old.name):  # A person may have renamed it on its host.
            spec = {**spec, "name": old.name}
        guests = _added_panes(old, listed)
        for name in (spec["name"], old.own_alias):
            naming.check_free(name, [s for s in naming.neighbours(old, listed) if s not in guests])
        seen = seen if is_listed else _gone(old)
        again, refusal = _command(spec, seen, options.fresh, options.force)

        line, logged = shlex.join(again.argv), command_line(again.argv)
        is_quiet = seen.status == Status.ENDED and (again.is_agent or spec["kind"] == Kind.SHELL)
        request = Request(Action.RESTART, old.alias, line, logged, cwd=again.folder)
        request = request._replace(keeps_pause=options.keeps_pause and (is_quiet or bool(refusal)))
        planned = old._replace(name=spec["name"], handle=spec["name"], clients=0)
        # Beside a person's panes it starts again in its own, so their layout and their client stay.
        if stays := bool(guests) and seen.status == Status.ENDED:
            planned = old._replace(clients=0)
        variables = launching.variables_for_restart(context, spec, again.variables)
        unseen = Observation(planned, Screen(), kind=Kind(spec["kind"]), status=seen.status)
        gate = open_gate.enter_context(Gate(context, request, listed, unseen))
        if refusal:
            if refusal.code == "no-conversation" and options.continues:
                refusal.next = [command("restart", old.alias, "--fresh", "--continue")]
            gate.refuse(refusal)
        _check_command(old, again)
        channel = gate.authorize()
        if not is_listed:  # A second copy would find the first one's port taken.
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
        known = Started(
            **_gone(old).fields(),
            id=channel.call.id,
            tags=session_state.tags(gate.call.state),
            conversation=again.conversation or None,
        )
        if again.is_agent or spec["kind"] == Kind.AGENT:
            known = self._with_cut_turn(old, known, is_up=False)
        elif continuing.cut_turn(old, is_up=False):
            way = command("restart", old.alias, "--continue")
            cut = f"an agent in {old.title} had its turn cut off"
            known = known._warned([f"{cut}; resume its conversation there, and then run `{way}`"])
        session = launching.start(channel, plan, variables)
        forget(old)
        receipt = gate.finish()
        is_paused = session_state.load(session).get("paused")
        paused = f"{old.title} is still paused; `{command('resume', old.alias)}` lifts that"
        warnings = [*again.warnings, *receipt.warnings, *([paused] if is_paused else [])]
        known = known._replace(delivery=receipt.delivery)._warned(warnings)
        return Launched(session, Kind(spec["kind"]), known)

    def _with_cut_turn(self, session: Session, known: Started, is_up: bool) -> Started:
        """Continue the turn that was cut off, or warn of it. A failure must not stop the start."""
        settings, origin = session.settings, history.origin_of(session)
        way = command("restart", session.alias, "--continue")
        if not (self.options.continues or continuing.waiting(settings, origin)):
            if not (cut := continuing.cut_turn(session, is_up)):
                return known
            advice = f"`{way}` continues it"
            if queue.files(queue.folder(settings, origin)):  # The first of them ends the need.
                advice = f"the messages that wait go first, so send its task again: {cut['said']}"
            return known._warned([f"a turn of {session.title} was cut off; {advice}"])
        try:
            sent = continuing.send(self.context, session, self.listed, known.conversation, is_up)
        except Error as error:
            if error._stop:
                raise
            message = f"{session.title} runs, but its turn is not continued: {error.message}"
            return known._failed(error.exit, error.code, message, *error.next)
        return known._replace(continue_id=sent)


def _adopt_half_started(settings: Settings) -> dict[str, Launch]:
    """Finish each restart whose caller died after the start, and return their launches by key."""
    adopted = {}
    for launch, age in launch_specs.announced_launches(settings):
        formerly = session_state.formerly(launch)
        if not (formerly and (spec := launch_specs.load(settings, formerly[0]))):
            continue
        old = lost_sessions.as_session(settings, spec)
        # The host goes on with a start whose caller has been killed.
        may_be_starting = old.key in formerly and age < STARTS_WITHIN
        patience = launching.APPEAR_TIMEOUT if may_be_starting else 0
        if session := launching.await_launch(settings, launch["id"], patience):
            launching.record(session._replace(alias=old.alias), Plan(spec, launch, (), "", old))
            hold = launch_specs.launch_file(settings, launch["id"], launch_specs.HOLD)
            hold.unlink(missing_ok=True)
            if old.key != session.key:
                forget(old)
            adopted[session.key] = launch
    return adopted


def _gone(session: Session) -> Observation:
    return Observation(session, Screen(), status=Status.ENDED)


def _added_panes(old: Session, listed: Sequence[Session]) -> list[Session]:
    """The panes that a person has added to its tmux session."""
    if old not in listed:
        return []
    start = old.name.partition(":")[0] + ":"
    return [s for s in listed if s.is_guest and s.socket == old.socket and s.name.startswith(start)]


def _look(session: Session, force: bool) -> Observation:
    def ended() -> Observation | None:
        return seen if (seen := state.observe(session)).status == Status.ENDED else None

    return polling.until(ended, 0 if force else ENDS_WITHIN) or state.observe(session)


def _check_command(session: Session, again: Command) -> None:
    if not os.path.isdir(again.folder):
        message = f"its folder {again.folder} has gone; make that again, or prune the session"
        raise Failed("no-folder", message, [command("prune-sessions", session.alias)])
    settings, program = session.settings, again.argv[0]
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
        message = f"{seen.session.title} has not ended; --force ends it first"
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
    argv, session, known = spec["argv"], seen.session, _last_agent(seen.session)
    hints = stored.get("remains") or (known[1]["hints"] if known else None)
    as_before = Command(argv, unescaped(spec["folder"]), {"PATH": unescaped(spec["path"])})
    if spec["kind"] == Kind.SHELL or not (hints or spec["kind"] == Kind.AGENT):
        return as_before
    place, profile = launched_agent.agent_in(argv) or (0, None)
    if not (profile and (syntax := arguments.syntax(profile.name))):
        if not fresh:
            raise _no_conversation(session, "surrogate does not know how this command resumes one")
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
        origin = session_state.origin(seen.session, stored)
        named = noting.named_last(seen.session.settings, origin, hints)
        clues = Clues(hints, seen.screen, argv, prompts, stored.get("message"), resumed, named)
        clues = clues._replace(of_others=partial(_of_others, seen.session, hints["started"]))
        conversation = _by_history(seen, id_at_exit(profile, clues))
    elif not fresh:  # The agent was never seen to run.
        conversation = resumed or (None if prompts else "")
    if conversation is None:
        raise _no_conversation(session, "no transcript can be tied to it")
    resume = [syntax.resume, conversation] if conversation else []
    anew = f"{session.title} had no conversation, so it begins one"
    warnings = [] if conversation or fresh else [anew]
    words = [*argv[:place], *resume, *kept]
    return Command(words, folder, variables, conversation, warnings, is_agent=True)


def _last_agent(session: Session) -> tuple[History, Agent] | None:
    """The session's history, and the last agent that it has for this run."""
    past = history.load(session.settings, history.origin_of(session))
    agents = [agent for agent in past["agents"] if agent["key"] == session.key] if past else []
    return (past, agents[-1]) if past and agents else None


def _conversations(session: Session) -> list[Transcript]:
    """The conversations of that agent. The one that it took up last comes first."""
    if not (known := _last_agent(session)):
        return []
    past, agent = known
    return [span.transcript for span in conversations.spans({**past, "agents": [agent]})]


def _of_others(session: Session, since: float) -> set[Path]:
    """The transcripts that other sessions have used since then, as a team in one folder does."""
    found, own = set[Path](), history.origin_of(session)
    for past in history.newest_first(session.settings, since):
        if past["origin"] != own:
            tying.complete(session.settings, past)
            found |= {span.transcript.path for span in conversations.spans(past)}
    return found


def _by_history(seen: Observation, found: str | None) -> str | None:
    """The conversation that a search has `found`, unless the history knows a later one.

    A look may have seen a person begin that one, on a screen that has gone since.
    """
    ids = [each.reader.id(each.path) for each in _conversations(seen.session) if each.last_turn()]
    is_outdated = found in ids[1:] and not any(seen.screen.rows)
    return (ids[0] or found) if ids and (found is None or is_outdated) else found


def _no_conversation(session: Session, cause: str) -> Refused:
    message = f"the conversation of {session.title} cannot be resumed: {cause}"
    message += "; --fresh begins a new one"
    return Refused("no-conversation", message, command("restart", session.alias, "--fresh"))
