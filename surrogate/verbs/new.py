"""`new`: start a detached session, and wait until it is ready for input."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from surrogate import history, hosts, queue
from surrogate.agents import profiles
from surrogate.agents.arguments import UnclearPrompt
from surrogate.audit import redact
from surrogate.detect import foreground, launched_agent
from surrogate.detect.observation import Observation
from surrogate.gateway import delivery
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.agent import unlabelled_prompt
from surrogate.gateway.guards.call import Request
from surrogate.gateway.idempotency import Key, KeyedCall
from surrogate.hosts import naming
from surrogate.identity import rights
from surrogate.identity.rights import AGENT, Actor
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed, Refused, command
from surrogate.model.results import Exit
from surrogate.model.results.session import Receipt, Started
from surrogate.model.screen import Screen
from surrogate.model.session import Session, Sessions, Variables
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import escaped, launch_specs, session_state, unescaped
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Launch
from surrogate.system import diagnostics, processes
from surrogate.verbs import launching
from surrogate.verbs.launching import Plan
from surrogate.verbs.set import Changes
from surrogate.waiting import completion
from surrogate.waiting.waiter import Waiter


def new(
    context: Context,
    name: str | None,
    *,
    argv: Sequence[str],
    host: str | None,
    cwd: str,
    branch: str | None,
    changes: Changes,
    key: str | None,
    wait: bool,
    journal: bool,
    timeout: float | str,
) -> Started:
    settings, seconds = context.settings, durations.seconds_of(timeout)
    tags, changes = changes.applied_to({}), changes.off_defaults()
    if wait and not argv:
        raise BadInput("--wait needs a command: surrogate new --wait -- CMD…")
    words = list(argv) or [settings.environment.get("SHELL") or "/bin/sh"]
    folder, kind = _checked_folder(context, cwd, words[0]), _kind_of(words)
    existing = hosts.sessions(settings)
    actor = rights.actor(context, existing)
    line = text.checked(shlex.join(words))
    options = [*changes.words(), *([] if branch is None else ["--worktree", str(branch)])]
    logged = redact.command_line(words)
    logged = f"{shlex.join(options)} -- {logged}" if options else logged
    request = Request(Action.NEW, name or "", line, logged, cwd=folder)

    variables = launching.variables_for_new(context)
    job = _Job(words, folder, kind, journal, tags, changes, actor, variables)
    # With none of these options, a key that an earlier release has stored still fits.
    asked = name, host, [*argv], folder, sorted(tags.items()), *options

    def when_ready(session: Session, receipt: Receipt) -> Started:
        if wait:
            result = completion.launch_end(Waiter(context, existing, seconds, actor=actor), session)
        else:
            result = launching.when_ready(session, kind, seconds)
        started = Started._of(completion.with_receipt(result, receipt), tags=tags)
        if branch is None:
            return started
        spec = launch_specs.load(settings, history.origin_of(session))
        return started._replace(branch=branch, folder=unescaped(spec["folder"]) if spec else None)

    with Key(context, key, actor, request, asked, seconds) as keyed:
        if keyed.is_used(existing, queue.find):
            session, receipt = _repeat(settings, keyed.call, job, branch)
            if receipt.error:
                return Started._of(receipt, tags=tags)
            with delivery.carrying(settings, receipt):
                return when_ready(session, receipt)
        name = _free_name(name, words[0], existing)
        host = _chosen_host(settings, host, existing)
        place = _place(context, job, branch, seconds)
        planned = Session(settings, host, name, name, "new", alias=name)
        unseen = Observation(planned, Screen(), kind=kind)
        with Gate(context, request._replace(target=name), existing, unseen, actor) as gate:
            try:
                plan = job.plan(planned, gate.call.id, existing)
            except Refused as refusal:
                gate.refuse(refusal)
            keyed.use(gate.call)
            channel = gate.authorize()
            with place as final:
                session = launching.start(channel, job.placed(plan, final), job.variables)
            receipt = keyed.settle(gate.finish(), {}, session)
            launch_specs.expire_if_due(settings)
            _warn_of_missing_hook(context, words)
            return when_ready(session, receipt)


class _Job(NamedTuple):
    """What is to run, and for whom."""

    words: list[str]
    folder: str
    kind: Kind
    journal: bool
    tags: dict[str, str]
    changes: Changes
    actor: Actor
    variables: Variables

    def plan(self, planned: Session, record_id: str, listed: Sequence[Session]) -> Plan:
        actor, is_job = self.actor, self.kind == Kind.UNKNOWN
        argv = self._labelled(planned, record_id) if actor.kind == AGENT else self.words
        launch = Launch(
            id=record_id, owner=actor.owner, agent=actor.agent, is_job=is_job, tags=self.tags
        )
        secrets = launching.secret_variables(self.variables)
        spec = LaunchSpec(
            session=session_state.reference(planned),
            name=planned.name,
            argv=argv,
            folder=escaped(self.folder),
            path=escaped(self.variables.given.get("PATH", os.defpath)),
            kind=self.kind,
            journal=self.journal,
            variables=launching.variables_to_keep(self.variables, secrets),
            secrets=secrets,
        )
        options = self.changes.options(actor, planned, listed)
        return Plan(spec, launch, argv, self.folder, options=options)

    def placed(self, plan: Plan, folder: str) -> Plan:
        """The plan for its final folder. A worktree is made only once the guards have judged."""
        if self.actor.agent and self.tags:
            from surrogate.grants import scope

            if passed := scope.passed_on(self.actor, folder, self.tags, self.words):
                plan = plan._replace(launch={**plan.launch, "grants": passed})
        return plan._replace(spec={**plan.spec, "folder": escaped(folder)}, folder=folder)

    def _labelled(self, planned: Session, record_id: str) -> list[str]:
        """The command with bookends around its first prompt, as `type` would put them."""
        settings, sender = planned.settings, self.actor.signature(planned.socket)
        work_id = settings.work_id if settings.typing.work_id_in_label else ""

        def label(prompt: str) -> str:
            if prompt.lstrip().startswith(("/", "!")):
                diagnostics.warn(
                    "the first prompt is labelled, so it is text and runs as no command"
                )
            return text.checked(text.bookended(prompt, sender, record_id, work_id))

        try:
            return launched_agent.with_labelled_prompt(self.words, self.folder, label)
        except UnclearPrompt as cause:
            raise unlabelled_prompt(cause) from None


def _repeat(
    settings: Settings, call: KeyedCall, job: _Job, branch: str | None
) -> tuple[Session, Receipt]:
    """Answer a call whose `--key` was used before, with the session that the first call started."""
    first = session_state.as_session(settings, call["session"])
    if first.pid:
        session = launch_specs.successor(first.key, first.key, hosts.sessions(settings))
    elif session := launching.await_listed(first, call["id"]):
        # The first call was killed while its host was starting the session.
        if launch_specs.load(settings, session.key) is None:
            plan = job.plan(first, call["id"], hosts.sessions(settings))
            folder = job.folder if branch is None else processes.cwd(session.pid)
            launching.record(session, job.placed(plan, folder))
        launch_specs.launch_file(settings, call["id"], launch_specs.HOLD).unlink(missing_ok=True)
    named = Observation(session or first, Screen(), status=Status.ENDED).fields()
    receipt = Receipt(**named, id=call["id"], repeated=True)
    if session:
        return session, receipt
    next_commands = command("audit", "show", call["id"]), command("log", first.name)
    if call["delivery"] == Delivery.CONFIRMED:
        message = f"{first.name} was started once, and has gone since"
        return first, receipt._failed(Exit.ENDED, "ended", message, *next_commands)
    message = f"the first call broke off, and {first.name} may have run; look, and use another key"
    return first, receipt._failed(Exit.UNCONFIRMED, "unconfirmed", message, *next_commands)


def _checked_folder(context: Context, cwd: str, program: str) -> str:
    # A shell on the caller's machine cannot know the home folder here.
    folder = context.caller.absolute(
        context.settings.expanded(cwd) if context.caller.incoming else cwd
    )
    if not os.path.isdir(folder):
        raise BadInput(f"{folder} is not a folder")
    if not context.settings.which(os.path.join(folder, program) if "/" in program else program):
        hint = "for a shell line use sh -c '…'" if " " in program else "--name names a session"
        raise Failed("no-command", f"{program!r} is not a program; {hint}")
    return folder


def _place(
    context: Context, job: _Job, branch: str | None, timeout: float
) -> AbstractContextManager[str]:
    """Gives the folder to start in. Only entering it makes a worktree."""
    if branch is None:
        return nullcontext(job.folder)
    from surrogate.verbs import worktree

    return worktree.planned(context.settings, job.variables.given, job.folder, branch).made(
        timeout, job.words[0]
    )


def _chosen_host(settings: Settings, host: str | None, existing: Sessions) -> str:
    installed = hosts.installed(settings)
    if host is not None and host not in hosts.NAMES:
        raise BadInput(f"--host is zmx or tmux, not {host!r}")
    if host is not None and host not in installed:
        raise Failed("no-host", f"{host} is not on PATH")
    if cause := existing.silent.get(host := host or installed[0]):  # It may have that name already.
        raise Failed("unresponsive", cause, [command("doctor")])
    return host


def _free_name(name: str | None, program: str, existing: Sequence[Session]) -> str:
    if name is None:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", os.path.basename(program))[:20]
        return f"{stem}-{os.urandom(3).hex()}"
    naming.check_chosen(name, "a name")
    naming.check_free(name, [session for session in existing if not session.is_elsewhere])
    return name


def _warn_of_missing_hook(context: Context, words: list[str]) -> None:
    profile = foreground.by_argv(words).profile
    setup = profiles.setup(profile.name) if profile else None
    if not (profile and setup and setup.hook):
        return
    try:
        faults = setup.hook.faults(context)
    except (Error, OSError) as error:
        return diagnostics.warn(f"{error}; see `{command('doctor')}`")
    if faults != []:
        cause = faults[0] if faults else f"{profile.name} lacks surrogate's hook"
        diagnostics.warn(f"{cause}; run `{command('setup', profile.name)}`, and then restart it")


def _kind_of(words: list[str]) -> Kind:
    program = foreground.by_argv(words)
    return Kind.AGENT if program.profile else Kind.SHELL if program.is_shell else Kind.UNKNOWN
