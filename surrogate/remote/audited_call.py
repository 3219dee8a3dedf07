"""A call to another machine that carries its caller's rights and policy, and is logged here too."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from surrogate.audit import entry as audit
from surrogate.gateway import delivery, idempotency
from surrogate.gateway.guards import policy, policy_file
from surrogate.identity import rights
from surrogate.identity.rights import Actor
from surrogate.model import text
from surrogate.model.actions import BRAKES, TRAITS, Action
from surrogate.model.caller import Context, RemoteCaller, RemoteLimit, RemotePolicy, RemoteRule
from surrogate.model.errors import (
    BadInput,
    Cancelled,
    Error,
    Refused,
    Unconfirmed,
    Waiting,
    command,
)
from surrogate.model.results import Exit, Result
from surrogate.model.results.session import Attempt
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.remote.call import Link, RemoteCall
from surrogate.store import machines_file, session_state
from surrogate.store.machines_file import Machine
from surrogate.system import diagnostics, failures, paths, polling
from surrogate.waiting import deadlock

LAST_ANSWER_TIMEOUT = 5.0  # A caller that gives up waits this long to learn what was done.

_RECEIPT_KEYS = ("session", "alias", "host", "machine", "id", "delivery")
# These keys of the far end's records are copied, the first ones with `@MACHINE` added.
_NAMES = ("session", "target_alias", "target_key")
_COPIED = (
    *("host", "server", "detail", "detail_length", "ui_hint", "status", "dialog", "dialog_id"),
    *("choice", "asked", "file", "by_hand", "delivery", "message", "exit_code"),
    *("tool", "command", "paths", "grant", "covers", "expires"),
)


class AuditedRemoteCall(RemoteCall):
    """A RemoteCall for a verb that waits, or may change something on the other machine."""

    def __init__(
        self,
        context: Context,
        machine: Machine,
        verb: str,
        arguments: Mapping[str, Any],
        action: Action | None,
        here: Sequence[Session],
    ) -> None:
        """Set up the call, which only waits if it has no `action`. `here` are our sessions."""
        super().__init__(context, machine, verb, arguments)
        if action == Action.SET and all(
            v in (None, {}, []) for k, v in arguments.items() if k != "session"
        ):
            action = None  # It only shows the options.
        self.actor, self._action = rights.actor(context, here), action
        self._name = str(arguments.get("session") or arguments.get("name") or "")
        self.mirror = LogMirror(
            context, self.actor, machine, action or Action.TYPE, self._name, self.request["id"]
        )
        self._is_logged = bool(action) and not arguments.get("dry_run")
        self.on_attempt: Callable[[], None] = lambda: None
        self.listen: Callable[[], None] = lambda: None  # It raises Waiting to end the wait.
        self._last_answer: Result | None = None
        self._last_answer_due: polling.Deadline | None = None

    def result(self) -> Result:
        try:
            with self._as_wait():
                result = super().result()
        except (Exception, KeyboardInterrupt, SystemExit) as cause:
            failure = self._with_delivery(failures.of(self.context.settings, cause))
            if self._is_logged and (self.was_sent or not isinstance(failure, BadInput)):
                self.mirror.end(failure.result)
            failures.raise_from(failure, cause)
        if self._is_logged:
            self.mirror.end(result)
        return result

    def _as_wait(self) -> AbstractContextManager[None]:
        """Have an agent's `wait` or `type` on record as a wait for as long as it lasts."""
        if self.actor.agent and self.actor.session and self._action in (None, Action.TYPE):
            return deadlock.on_machine(self.context.settings, self.actor, self.machine.name)
        return nullcontext()

    def prepare(self) -> None:
        settings, arguments = self.context.settings, self.request["arguments"]
        if arguments.get("file") is not None:
            self._read_file()
        elif isinstance(said := arguments.get("text"), str) and len(said) > text.MAX_BYTES:
            raise text.too_long()
        if isinstance(owner := arguments.get("owner"), str):
            arguments["owner"] = self._name_there(owner)
        self.request["visitor"] = _remote_caller(self.context, self.actor)
        if self.actor.session:
            self.request["waits"] = [*deadlock.under_way(settings)]
        if self._action in TRAITS:
            self._check_pause()
        if self._action in TRAITS or self._action == Action.GRANT:  # Its uses go by the policy.
            self.request["policy"] = _remote_policy(settings, self.actor, self.machine)

    def before_first_request(self) -> None:
        try:
            if self._is_logged:
                self.mirror.begin()
        except Error as failure:
            if self._action not in BRAKES:  # A broken log must not keep a brake off.
                raise
            diagnostics.warn(failure.message)
        if file := self._key_file():
            idempotency.note_sent(self.context.settings, file, self.request["id"])

    def tick(self) -> None:
        if self._last_answer_due:
            if not self._last_answer_due.left():
                raise Cancelled
            return
        super().tick()
        if self._is_logged and self.mirror.decision in ("", audit.DENY):
            self._check_pause()  # The far end may wait for a turn or a lock before it types.
        if self.was_sent:
            self.listen()

    def on_record(self, record: Mapping[str, Any]) -> None:
        is_first = self.mirror.decision == ""
        if self._is_logged:
            self.mirror.take(record)
        if is_first and self.mirror.decision == audit.ATTEMPT:
            self.on_attempt()

    def _await_result(self, link: Link) -> Result:
        """Wait for the result. A caller that gives up still learns how far the call has got."""
        try:
            return super()._await_result(link)
        except (Refused, Waiting, KeyboardInterrupt, SystemExit) as stop:
            link.hang_up()
            self._last_answer_due = polling.Deadline(LAST_ANSWER_TIMEOUT if self._is_logged else 0)
            with suppress(Error):
                self._last_answer = last = super()._await_result(link)
                was_cancelled = last.error and last.error.code == Cancelled.CODE
                if isinstance(stop, Error) and not was_cancelled:
                    return last._warned([stop.message]) if isinstance(stop, Waiting) else last
            raise

    def _with_delivery(self, failure: Error) -> Error:
        """Give the error its receipt. Once a request is sent, only the far end may say `none`."""
        if not self._is_logged:
            return failure
        facts, record_id = self.mirror.facts, self.request["id"]
        known = Attempt(session=facts["session"], machine=self.machine.name, id=record_id)
        known = known._replace(alias=facts.get("target_alias"), delivery=delivery.NOTHING)
        if not self.was_sent and isinstance(failure, BadInput):
            failure._known = Attempt()
            return failure
        if not self.was_sent:
            failure._known = known
            return self._in_doubt_if_key_was_sent(failure, known)
        if last := self._last_answer:
            copied = {key: value for key in _RECEIPT_KEYS if (value := vars(last).get(key))}
            failure._known = known._replace(**copied)
            return failure
        logged = self.mirror.delivery
        if not (failure.code == "interrupted" or (logged and isinstance(failure, Waiting))):
            how = f"it was done (id={record_id})" if logged else "it may have been done"
            next_commands = [command("audit", "show", record_id)]
            if self._name:
                next_commands.append(command("read", known.alias or facts["session"]))
            message = f"{failure.message}; {how}, so do not repeat the call"
            failure = Unconfirmed("unconfirmed", message, next_commands)
        failure._known = known._replace(delivery=delivery.of_lost_call(logged))
        return failure

    def _in_doubt_if_key_was_sent(self, failure: Error, known: Attempt) -> Error:
        """Make the error `unconfirmed` if an earlier call with the same key may have arrived."""
        file = self._key_file()
        first = idempotency.sent_before(file) if file else None
        if not first or failure._stop:
            return failure
        return idempotency.as_unconfirmed(failure, known, first)

    def _key_file(self) -> Path | None:
        """The file that says that the caller's key was sent. It is apart from keys used here."""
        if not self._is_logged or (key := self.request["arguments"].get("key")) is None:
            return None
        owners = [f"{owner} to {self.machine.name}" for owner in self.actor.owners]
        return idempotency.key_file(self.context.settings, owners, str(key))

    def _check_pause(self) -> None:
        is_paused = session_state.pause_file(self.context.settings).exists()
        if is_paused and self._action in TRAITS and policy.minds_pause(self._action, self.actor):
            raise policy.pause_refusal("all input")

    def _name_there(self, owner: str) -> str:
        """The owner's name on the other machine. A bare name means a session here."""
        if (name := owner.removesuffix(f"@{self.machine.name}")) == owner:
            raise BadInput(
                f"the owner must be on the session's machine, as in S@{self.machine.name}"
            )
        return name

    def _read_file(self) -> None:
        """Replace `file` by its text, since a far end never opens a path."""
        from surrogate.verbs.text_file import text_of

        arguments = self.request["arguments"]
        if arguments.get("text") is not None:
            raise BadInput("give a text or --file, but not both")
        path = self.request["file"] = self.context.caller.absolute(str(arguments["file"]))
        arguments["text"] = text_of(path, self.actor)
        del arguments["file"]


class LogMirror:
    """Copies the far end's records of one call into this machine's log, under the same id."""

    def __init__(
        self, context: Context, actor: Actor, machine: Machine, action: Action, name: str, id: str
    ) -> None:
        self._entry = audit.Entry(context, id, action, None, actor.session, rights=actor.fields())
        self._machine, self._seen = machine.name, list[Mapping[str, Any]]()
        # By id. Only the far end knows whether a text may be logged, so none is here at first.
        self._facts: dict[str, dict[str, Any]] = {id: {"session": f"{name}@{machine.name}"}}
        self.decision = ""  # The far end has last logged this for the call's own action.

    @property
    def facts(self) -> Mapping[str, Any]:
        """What is known so far of the call's own action."""
        return self._facts[self._entry.id]

    @property
    def delivery(self) -> Delivery | None:
        """The delivery that the far end has logged; None until it logs the action as done."""
        is_done = self.decision in (audit.ALLOW, audit.QUEUED)
        return delivery.of_record(self.facts) if is_done else None

    def begin(self) -> None:
        self._entry.write(audit.ATTEMPT, **self.facts, target_machine=self._machine)

    def take(self, record: Mapping[str, Any]) -> None:
        """Copy one record of the far end."""
        if record in self._seen:  # After a lost link, the far end tells everything again.
            return
        self._seen.append(record)
        record_id, decision = str(record.get("id")), str(record.get("decision"))
        is_own = record_id == self._entry.id
        if decision == audit.RESULT and not is_own:
            return  # The call has only noticed the end of somebody's earlier command.
        copied = {key: record[key] for key in _COPIED if key in record}
        copied |= {key: f"{record[key]}@{self._machine}" for key in _NAMES if record.get(key)}
        facts = self._facts.setdefault(record_id, {})
        facts.pop("message", None)
        facts |= copied
        if is_own and decision != audit.RESULT:
            self.decision = decision
        if decision != audit.ATTEMPT:  # What an attempt says goes into the record that follows it.
            entry = self._entry._replace(id=record_id, action=str(record.get("action")))
            outcome = {"delivery": delivery.NOTHING} if decision == audit.DENY else {}
            self._try_to_write(entry, decision, str(record.get("reason")), outcome | facts)

    def end(self, result: Result) -> None:
        """Log the call's outcome, if the far end has logged none or its refusal is in doubt."""
        outcome = getattr(result, "delivery", delivery.NOTHING)
        is_in_doubt = result._exit == Exit.UNCONFIRMED and self.decision == audit.DENY
        if self.decision not in ("", audit.ATTEMPT) and not is_in_doubt:
            return
        if getattr(result, "repeated", False):
            decision, reason, outcome = audit.ALLOW, audit.REPEATED, delivery.NOTHING
            more = {"message": f"id={getattr(result, 'id', '')} had the same key"}
        elif result.error and outcome not in (Delivery.SENT, Delivery.CONFIRMED):
            decision = audit.DENY if result._exit == Exit.REFUSED else audit.FAIL
            reason, more = result.error.code, {"message": result.error.message}
        elif self._entry.action == Action.RESTART and not self.decision:
            decision, reason, more = audit.ALLOW, "", {"detail": "nothing had to be started"}
        else:
            decision, reason, more = audit.ALLOW, "", {}
        self.decision = decision
        facts = {**self.facts, **more, "delivery": outcome}
        self._try_to_write(self._entry, decision, reason, facts)

    def _try_to_write(
        self, entry: audit.Entry, decision: str, reason: str, facts: Mapping[str, Any]
    ) -> None:
        """Write a record, or else warn. An error would make the caller repeat what is done."""
        try:
            entry.write(decision, reason, **facts, target_machine=self._machine)
        except Error as failure:
            diagnostics.warn(failure.message)


def _remote_caller(context: Context, actor: Actor) -> RemoteCaller:
    """What the far end is told of the caller and its rights."""
    session, folder = actor.session, context.caller.folder
    own_elsewhere = actor.agent.get("own", []) if actor.agent else []
    return RemoteCaller(
        machine=machines_file.load(context.settings).own,
        kind=actor.kind,
        alias=actor.signature(),
        session=session.name if session else "",
        key=session.key if session else "",
        own=[*(each.key for each in actor.own), *own_elsewhere],
        names=actor.names,
        owners=[*actor.owners],
        agent=actor.agent["name"] if actor.agent else "",
        leads=actor.agent["leads"] if actor.agent else [],
        in_agents_shell=actor.in_agents_shell,
        at_page=actor.at_page,
        by_hand=rights.is_by_hand(context, actor),
        repo=(folder and paths.git_root(folder)) or "",
    )


def _remote_policy(settings: Settings, actor: Actor, machine: Machine) -> RemotePolicy | None:
    """The rules and limits here that are about this caller. An unreadable policy refuses."""
    if not (files := policy.policy_files(settings)):
        return None
    loaded = [policy_file.load(settings, file) for file in files]
    own = machines_file.load(settings).own
    rules = [
        RemoteRule(
            place=f"{rule.place} on {own}",
            reason=rule.reason,
            conditions=_for_far_end(settings, rule.conditions),
        )
        for each in loaded
        for rule in each.rules
        if rule.is_about(actor)
    ]
    limits = [
        RemoteLimit(place=f"{each.path} on {own}", per_hour=each.per_hour)
        for each in loaded
        if each.per_hour is not None
    ]
    return RemotePolicy(calls_us=machine.name, rules=rules, limits=limits)


def _for_far_end(settings: Settings, conditions: dict[str, list[str]]) -> dict[str, list[str]]:
    """A rule's conditions less `actor`, which is judged here. ~ also means the home there."""
    found = {key: values for key, values in conditions.items() if key != "actor"}
    if projects := found.get("project"):
        home = f"{settings.home}/"
        in_home = (f"~/{each.removeprefix(home)}" for each in projects if each.startswith(home))
        found["project"] = [*projects, *in_home]
    return found
