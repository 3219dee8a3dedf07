"""`set`: show or change a session's tags, owner and other options. `new` takes the same ones."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from surrogate import hosts
from surrogate.audit import redact
from surrogate.detect import state
from surrogate.detect.observation import Observation
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.history import noting
from surrogate.hosts import naming
from surrogate.identity import rights
from surrogate.identity.rights import Actor
from surrogate.journal import catalog
from surrogate.model import durations, text
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Failed, Refused, command
from surrogate.model.results.session import Configured, Receipt
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.store import launch_specs, session_state, watch_list
from surrogate.store.session_state import STALLS_AFTER, Agent, Lead, Options, SessionState
from surrogate.verbs import lost_sessions, names

LOCK_TIMEOUT = 60.0


class Changes(NamedTuple):
    """The options that a call names. Each that is empty or None stays as it is."""

    tags: dict[str, str]  # Secrets in these are masked.
    untag: list[str]
    owner: str | None
    retry: bool | None
    stall: float | None
    reports: bool | None

    def words(self) -> list[str]:
        """The changes as options of the command line, for the log and the policy."""
        words = [word for tag in self.tags.items() for word in ("--tag", "=".join(tag))]
        words += [word for key in self.untag for word in ("--untag", key)]
        words += [] if self.owner is None else ["--owner", self.owner]
        words += (
            []
            if self.stall is None
            else ["--stall", durations.exactly(self.stall) if self.stall else "0"]
        )
        for name, is_on in (("retry", self.retry), ("reports", self.reports)):
            words += [] if is_on is None else [f"--{name}" if is_on else f"--no-{name}"]
        return words

    def applied_to(self, tags: Mapping[str, str]) -> dict[str, str]:
        both = {**tags, **self.tags}
        return {key: value for key, value in both.items() if key not in self.untag}

    def off_defaults(self) -> "Changes":
        """What a new session needs to store, beside its tags."""
        reports = None if self.reports else self.reports
        return self._replace(tags={}, untag=[], retry=self.retry or None, reports=reports)

    def options(self, actor: Actor, session: Session, listed: Sequence[Session]) -> Options:
        """All but the tags, as they are stored. It raises if the owner is not allowed."""
        options = Options()
        if self.owner is not None:
            options["owner"] = _lead(self.owner, actor, session, listed)
        if self.retry is not None:
            options["retry"] = self.retry
        if self.stall is not None:
            options["stall"] = self.stall
        if self.reports is not None:
            options["reports"] = self.reports
        return options


def checked(
    tags: Mapping[str, str] | None,
    untag: Sequence[str],
    owner: str | None,
    retry: bool | None,
    stall: float | str | None,
    reports: bool | None,
) -> Changes:
    """A caller's options. A value of another type would be read back as damage to the state."""
    if not isinstance(tags := tags or {}, Mapping):
        raise BadInput("tags must be a mapping of keys to values")
    if not all(isinstance(part, str) for pair in tags.items() for part in pair):
        raise BadInput("the keys and values of tags must be text")
    if not all(isinstance(each, bool | None) for each in (retry, reports)):
        raise BadInput("`retry` and `reports` must be True or False")
    if not (owner is None or (isinstance(owner, str) and owner)):
        raise BadInput("--owner needs the name of an agent's session")
    if not all(untag):
        raise BadInput("--untag needs the key of a tag")
    seconds = None if stall is None else float(durations.seconds_of(stall))
    keys = [*redact.masked_tags(dict.fromkeys(untag, ""))]
    return Changes(redact.masked_tags(tags), keys, owner, retry, seconds, reports)


def set_options(context: Context, name: str, changes: Changes) -> Configured:
    """Change the session's options, if any is named, and give them all."""
    settings = context.settings
    if both := changes.tags.keys() & {*changes.untag}:
        raise BadInput(f"{min(both)!r} is in both --tag and --untag; --tag alone replaces a value")
    if not changes.words():
        listed = hosts.sessions(settings)
        seen = _look(_resolve(settings, name, listed), listed)
        return _with_options(Receipt(**seen.fields(), id=None), seen.session, listed)
    # Without this lock a restart could copy the old options, or two calls could close a circle.
    with launch_specs.restarting(settings, LOCK_TIMEOUT):
        listed = hosts.sessions(settings)
        seen = _look(_resolve(settings, name, listed), listed)
        request = Request(Action.SET, name, text.checked(shlex.join(changes.words())))
        with Gate(context, request, listed, seen) as gate:
            try:
                options = changes.options(gate.call.actor, seen.session, listed)
            except Refused as refusal:
                gate.refuse(refusal)
            channel = gate.authorize()
            channel.permit().use(Trait.SETS_OPTIONS)
            with session_state.editing(seen.session) as stored:
                channel.warnings += _apply(changes, options, stored)
            if changes.owner is not None:
                _note_new_owner(seen.session, stored)
            noting.note_options(seen, stored, is_listed=seen.session in listed)
            watch_list.note(seen.session, stored)
            return _with_options(gate.finish(), seen.session, listed)


def _resolve(settings: Settings, name: str, listed: Sequence[Session]) -> Session:
    """The session with this name. Only if no host has it are the lost ones read."""
    found = naming.fitting(name, listed)
    return found[0] if len(found) == 1 else lost_sessions.resolve(settings, name, listed)


def _look(session: Session, listed: Sequence[Session]) -> Observation:
    if not session.responsive:  # Its state goes by its key, which only its host knows.
        raise Failed("unresponsive", f"{session.title} does not answer", [command("doctor")])
    if session in listed:
        return state.observe(session)
    return Observation(session, Screen(), status=Status.ENDED)


def _apply(changes: Changes, options: Options, stored: SessionState) -> list[str]:
    """Put the changes into the state, and give any warnings."""
    tags = redact.masked_tags(session_state.tags(stored))  # An earlier release has masked none.
    stored["options"] = stored.get("options", {}) | options
    if changes.tags or changes.untag:
        stored["options"]["tags"] = changes.applied_to(tags)
    return [f"it had no tag with the key {key!r}" for key in changes.untag if key not in tags]


def _lead(name: str, actor: Actor, worker: Session, listed: Sequence[Session]) -> Lead:
    """The lead with this name, if the actor may give the worker to it."""
    if actor.agent:
        message = "only a person or their script may give a session to a lead"
        raise Refused("needs-person", message, command("help", "set"))
    settings = worker.settings
    session = _resolve(settings, name, listed)
    stored = session_state.load(session)
    origin = session_state.origin(session, stored)
    own_ids = _ids_of(worker, session_state.load(worker))
    if origin in own_ids:
        raise BadInput(f"{session.title} cannot be its own owner")
    # An agent that is starting, or is yet to be restarted, is known by its command.
    spec = launch_specs.load(settings, origin)
    if not ((spec and spec["kind"] == Kind.AGENT) or _look(session, listed).kind == Kind.AGENT):
        message = f"{session.title} runs no agent, so it cannot be an owner"
        raise Refused("not-an-agent", message, command("who"))
    above = rights.lead_ids(settings, stored)
    if not own_ids.isdisjoint(above):
        raise BadInput(f"{worker.title} is above {session.title}, so each would own the other")
    return Lead(origin=origin, name=session.alias, leads=above)


def _ids_of(session: Session, stored: SessionState) -> set[str]:
    return {session.key, *session_state.formerly(stored.get("launch"))}


def _note_new_owner(session: Session, stored: SessionState) -> None:
    """Update what outlives the session: its journal, and the leads on record for those below it."""
    settings, own_ids = session.settings, _ids_of(session, stored)
    catalog.update(session, stored)
    above = rights.lead_ids(settings, stored)
    for key, other in session_state.load_all(settings):
        lead, record = session_state.lead(other), _record_of_lead(other)
        chain = [lead["origin"], *record.get("leads", ())] if lead and record else []
        if places := [place for place, each in enumerate(chain) if each in own_ids]:
            with session_state.editing(session_state.with_key(settings, key)) as latest:
                if record := _record_of_lead(latest):
                    record["leads"] = [*chain[1 : places[-1] + 1], *above]


def _record_of_lead(stored: SessionState) -> Lead | Agent | None:
    return session_state.given_to(stored) or session_state.starter_of(stored)


def _with_options(receipt: Receipt, session: Session, listed: Sequence[Session]) -> Configured:
    stored = session_state.load(session)
    options = stored.get("options", {})
    return Configured._of(
        receipt,
        tags=redact.masked_tags(session_state.tags(stored)),
        owner=_owners_alias(stored, listed),
        _owner_title=lead.title if (lead := names.lead_of(stored, listed)) else None,
        retry=session_state.has_retry(stored),
        stall_seconds=options.get("stall", STALLS_AFTER),
        reports=options.get("reports", True),
    )


def _owners_alias(stored: SessionState, listed: Sequence[Session]) -> str | None:
    """The owner's present alias, or else its last known one. It may be on another machine."""
    if session := names.lead_of(stored, listed):
        return session.alias
    record = _record_of_lead(stored)
    return record["name"] if record else None
