"""`grant`: give a grant, list those in force, and revoke one. Only a person gives one."""

import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from surrogate import grants, hosts
from surrogate.agents import profiles
from surrogate.audit import entry as audit
from surrogate.audit import log, redact
from surrogate.detect import foreground, hooked
from surrogate.detect.observation import Observation
from surrogate.gateway import gate
from surrogate.gateway.delivery import NOTHING
from surrogate.grants import Grant, Member, scope
from surrogate.hook import records
from surrogate.hosts import naming
from surrogate.identity import rights, stored
from surrogate.identity.rights import Actor
from surrogate.model import durations, text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed, Refused, command
from surrogate.model.results import audit_log
from surrogate.model.results import grants as results
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.oversight import permissions
from surrogate.store import session_state, unescaped, xdg_folders
from surrogate.store.session_state import Covered
from surrogate.system import diagnostics, processes

_LEAVES_SANDBOX = "on Codex an approved command leaves the sandbox, as it does after your own Yes"
_ANY_CODE = (
    "an agent can edit what a granted command runs, so tests plus edits amount to any code, "
    "with all of your rights"
)


class Terms(NamedTuple):
    """What a person asks a grant to be, as they gave it."""

    names: Sequence[str]
    tags: Mapping[str, str]
    duration: float | str | None
    commands: Sequence[str]
    edits: bool

    def words(self) -> list[str]:
        """The arguments of the command that gives this grant."""
        options = [
            *(("--tag", f"{key}={value}") for key, value in redact.masked_tags(self.tags).items()),
            *([("--for", str(self.duration))] if self.duration is not None else []),
            *(("--command", redact.redact(prefix)) for prefix in self.commands),
        ]
        words = (word for option in options for word in option)
        return [*self.names, *words, *["--edits"] * self.edits]


def give(context: Context, terms: Terms, previewed: str = "") -> results.Granted:
    """Give a grant. With `previewed`, only if its scope is still the one that `preview` gave."""
    settings, sessions = context.settings, gate.listing(context)
    actor = rights.actor(context, sessions)
    entry = require_person(context, actor, terms.words())
    grant = _draft(context, actor, sessions, entry.id, terms)
    shown, members = _with_warnings(context, grant), grant["members"]
    if previewed and previewed != shown._scope:
        message = "what the grant would cover has changed since it was shown; look at it again"
        raise Refused("changed", message, command("who"))
    if len(members) == 1:
        entry = entry._replace(target=session_state.as_session(settings, members[0]["session"]))
    covers = [f"{each._title} in {each.folder}" for each in shown.sessions]
    entry.write(audit.ALLOW, grant=entry.id, covers=covers, expires=shown.expires)
    try:
        xdg_folders.announce(settings)  # Then a caller with another state folder can revoke it.
        grants.add(settings, grant)
    except OSError as error:
        with suppress(Error):
            entry.write(audit.FAIL, "storage", message=str(error))
        raise
    return shown._replace(next=[command("grant"), command("grant", "--revoke", entry.id)])


def preview(context: Context, terms: Terms) -> results.Granted:
    """What `give` would grant now. It stores and logs nothing."""
    sessions = gate.listing(context)
    actor = rights.actor(context, sessions)
    return _with_warnings(context, _draft(context, actor, sessions, "", terms))


def _draft(
    context: Context, giver: Actor, sessions: Sequence[Session], grant_id: str, terms: Terms
) -> Grant:
    from surrogate.grants import commands

    names, tags, duration, prefixes, edits = terms._replace(tags=redact.masked_tags(terms.tags))
    if bool(names) == bool(tags):
        raise BadInput("a grant is for named sessions or for a --tag; give one of the two")
    if not (prefixes or edits):
        raise BadInput("say what the grant allows, with --command or --edits")
    term = grants.term_from_now(_checked_seconds(duration))
    prefixes = [*dict.fromkeys(map(commands.checked_prefix, prefixes))]
    members = _named(names, sessions) if names else _tagged(tags, sessions)
    if edits:
        _check_folders(context.settings, members)
    return Grant(
        id=grant_id,
        term=term,
        commands=prefixes,
        edits=edits,
        members=members,
        tags=dict(tags),
        later_worktrees=scope.later_worktrees(members) if tags else [],
        giver=stored.stored_sender(context, giver),
    )


def _with_warnings(context: Context, grant: Grant) -> results.Granted:
    shown = _public(context.settings, grant, (), uses=0)
    members = sorted((each["origin"], each["agent"], each["folder"]) for each in grant["members"])
    covered = members, shown.worktrees, grant["commands"], grant["edits"], grant["tags"]
    digest = text.digest(ascii((*covered, grant["term"]["seconds"])))
    warnings = [*_what_it_amounts_to(grant), *_of_hooks(context, grant)]
    return results.Granted._of(shown, warnings=warnings, _scope=f"{digest:x}")


def require_person(context: Context, actor: Actor, words: Sequence[str]) -> audit.Entry:
    """Refuse all but a person, and log that. Gives the audit entry of the giving."""
    entry = permissions.entry(context, Action.GRANT, None, actor, shlex.join(words))
    permissions.require(
        entry, actor, command("grant", *words), command("grant"), what="give a grant"
    )
    if cause := _doubt(context, actor):
        message = f"only a person at a terminal may give a grant: {cause}"
        with suppress(Error):
            entry.write(audit.DENY, "needs-person", message=message)
        raise Refused("needs-person", message, command("grant"))
    return entry


def _doubt(context: Context, actor: Actor) -> str | None:
    """Why a caller with a terminal, and with no agent among its ancestors, may be an agent's.

    An agent gets such a terminal by detaching, or by having tmux or sshd run the command.
    """
    if actor.remote_caller:
        return None  # Its own machine has looked for these signs.
    if actor.at_page:
        return None  # Whoever has signed in can answer every dialog there anyway.
    if left := profiles.own_variables() & context.settings.environment.keys():
        return f"an agent has set {min(left)} here; if you are a person, open another terminal"
    roots = {session.pid for session in actor.place.own}
    for process in actor.place.lineage:
        if foreground.identify(process).is_shell:
            break
        if process.pid in roots or process.name.startswith("sshd"):
            return "a session or ssh runs this as its command; type it at a shell's prompt"
    return None


def _checked_seconds(duration: float | str | None) -> float:
    if duration is None:
        raise BadInput("say how long the grant lasts, as in --for 8h")
    if not 0 < (seconds := durations.seconds_of(duration)) <= grants.LONGEST:
        raise BadInput(f"a grant lasts for more than 0 s and at most 24h, not for {duration}")
    return seconds


def _named(names: Sequence[str], sessions: Sequence[Session]) -> list[Member]:
    members = {}
    for session in (naming.resolve(name, sessions) for name in names):
        if not session.responsive:  # Only its host knows its key.
            raise Failed("unresponsive", f"{session.title} does not answer", [command("doctor")])
        if not (member := scope.member(session)):
            message = f"no agent runs in {session.title}; start it first, and then give the grant"
            raise Failed("not-an-agent", message, [command("explain", session.alias)])
        members[session.key] = member
    return [*members.values()]


def _tagged(tags: Mapping[str, str], sessions: Sequence[Session]) -> list[Member]:
    members = []
    for session in sessions:
        state, left_out = session_state.load(session), f"{session.title} is not covered"
        if not session.responsive:
            diagnostics.warn(f"{left_out}: it does not answer")
        elif not redact.tags_match(tags, session_state.tags(state)):
            continue
        elif not (member := scope.member(session)):
            diagnostics.warn(f"{left_out}: no agent runs in it")
        elif scope.is_planted(member, state):
            cause = f"an agent has started it in {unescaped(member['folder'])}"
            diagnostics.warn(f"{left_out}: {cause}, which is hidden; a grant can name it")
        else:
            members.append(member)
    if not members:
        message = "no agent with these tags runs; start the lead first, and then give the grant"
        raise Failed("not-found", message, [command("who")])
    return members


def _check_folders(settings: Settings, members: Sequence[Member]) -> None:
    """Refuse edits in a folder that holds the home, with its rc files and its keys."""
    for member in members:
        if settings.home.resolve().is_relative_to(folder := unescaped(member["folder"])):
            raise BadInput(
                f"{_title(settings, member)} runs in {folder}, so --edits would cover your whole "
                "home folder; start it in a project's folder"
            )


def _title(settings: Settings, member: Member) -> str:
    return session_state.as_session(settings, member["session"]).title


def _what_it_amounts_to(grant: Grant) -> Iterator[str]:
    may_have_codex = grant["tags"] or any(each["agent"] == "codex" for each in grant["members"])
    if grant["commands"] and may_have_codex:
        yield _LEAVES_SANDBOX
    if grant["commands"] and grant["edits"]:
        yield _ANY_CODE


def _of_hooks(context: Context, grant: Grant) -> Iterator[str]:
    """Warn of each session whose hook cannot use the grant."""
    for member in grant["members"]:
        session = session_state.as_session(context.settings, member["session"])
        if cause := _hook_fault(context, session):
            yield f"{session.title} can use nothing of this grant: {cause}"


def _hook_fault(context: Context, session: Session) -> str | None:
    program = scope.program_in(session)
    setup = profiles.setup(program.profile.name) if program.profile else None
    if not (program.profile and setup and setup.hook):
        return "surrogate has no hook for its agent"
    name = program.profile.name
    variables = processes.environment(program.pid)
    if Path(records.root(variables)).parent.resolve() != context.settings.state_dir.resolve():
        return "its agent has another HOME or XDG_STATE_HOME than you"
    advice = f"run `{command('setup', name)}`, and then restart it"
    # Its own variables say where its settings are.
    its = context._replace(settings=Settings(variables, context.settings.home, None))
    try:
        faults = setup.hook.faults(its)
    except (Error, OSError) as error:
        return f"{error}; see `{command('doctor')}`"
    if faults:
        return f"{faults[0]}; {advice}"
    record = hooked.record_of(Observation(session, Screen(), program=program), program.profile)
    if not record and faults is None:
        return f"its agent lacks surrogate's hook; {advice}"
    # An agent takes up a hook or a plugin as it starts, but may call it only with its first turn.
    plugins = [path for path in record.state.files if path.endswith(".js")] if record else []
    loaded = plugins if record else [str(setup.hook.launcher(its))]
    started = processes.started(program.pid) + processes.START_SLACK
    if any(os.stat(path).st_mtime > started for path in loaded):
        return "its agent started before the present hook was installed; restart it"
    return None


def listing(context: Context) -> results.Grants:
    found: list[tuple[Settings, Grant]] = []
    for place in _places(context.settings):
        found += [(place, grant) for grant in grants.in_force(place)]
        for unusable in (each for each in grants.ids(place) if not grants.load(place, each)):
            way = command("grant", "--revoke", unusable)
            cause = "is damaged, or is from a later release, and covers nothing"
            diagnostics.warn(f"the grant {unusable} {cause}; `{way}` deletes it")
    has_workers = any(grant["tags"] for _, grant in found)
    sessions = listed_if_possible(context.settings) if has_workers else []
    rows = [_public(place, grant, sessions, _uses(context, grant)) for place, grant in found]
    next_commands = [command("audit", "--action", Action.APPROVE)] if rows else []
    return results.Grants(count=len(rows), grants=rows, next=next_commands)


def _places(settings: Settings) -> list[Settings]:
    """The settings for each state folder that may hold a grant."""
    return [settings, *xdg_folders.others(settings)]


def listed_if_possible(settings: Settings) -> list[Session]:
    try:
        return hosts.sessions(settings)
    except Error as error:
        if error._stop:
            raise
        if error.code != "no-host":
            diagnostics.warn(error.message)
        return []


def _uses(context: Context, grant: Grant) -> int | None:
    """How many requests the grant has approved, or may have, by its giver's log."""
    settings = stored.restored_sender(grant["giver"], context, context.caller.via)[0].settings
    last: dict[object, bool] = {}  # This tells by each use's last record whether it went out.
    try:
        for record in takewhile(lambda r: r.get("id") != grant["id"], log.newest_first(settings)):
            if (record.get("action"), record.get("grant")) == (Action.APPROVE, grant["id"]):
                has_failed = record.get("decision") in (audit.DENY, audit.FAIL)
                is_undone = has_failed and record.get("delivery", NOTHING) == NOTHING
                last.setdefault(record.get("id"), not is_undone)
    except (Error, OSError) as error:
        diagnostics.warn(f"the uses of the grant {grant['id']} are not known: {error}")
        return None
    return sum(last.values())


def _public(
    settings: Settings, grant: Grant, sessions: Sequence[Session], uses: int | None
) -> results.Grant:
    """The grant as results show it. Any of `sessions` that it covers has its present names."""
    covered: dict[str, tuple[Session, Covered]] = {
        each["origin"]: (session_state.as_session(settings, each["session"]), each)
        for each in grant["members"]
    }
    for session in sessions:
        state = session_state.load(session)
        if its := scope.covered(grant, session, state):
            covered[session_state.origin(session, state)] = session, its
    worktrees = [unescaped(path) for each in grant["members"] for path in each["worktrees"]]
    for place, inner in grant["later_worktrees"]:
        worktrees.append(os.path.normpath(unescaped(f"{place}/*/{inner}")))
    return results.Grant(
        id=grant["id"],
        given=log.timestamp(grant["term"]["given"]),
        expires=log.timestamp(time.time() + grants.seconds_left(grant)),
        commands=[*map(redact.redact, grant["commands"])],
        edits=grant["edits"],
        tags=grant["tags"],
        sessions=[
            results.CoveredSession(
                **session.fields(), agent=its["agent"], folder=unescaped(its["folder"])
            )
            for session, its in covered.values()
        ],
        worktrees=sorted({*worktrees}),
        uses=uses,
    )


def revoke(context: Context, written: str) -> results.GrantRevoked:
    """Revoke a grant, and do so first, in case a host hangs or the log is broken."""
    grant_id = audit_log.record_id(written)
    places = [place for place in _places(context.settings) if grant_id in grants.ids(place)]
    if not (places or re.fullmatch(r"[0-9a-f]{12}", grant_id)):
        message = f"{grant_id[:40]!r} is not the whole id of a grant, so nothing was revoked"
        raise BadInput(f"{message}; `{command('grant')}` lists them")
    if not places:
        message = f"no grant {grant_id[:40]!r} is in force; it may have expired, or been revoked"
        raise Failed("not-found", message, [command("grant")])
    for place in places:
        grants.remove(place, grant_id)
    actor = rights.actor(context, listed_if_possible(context.settings))
    entry = permissions.entry(context, Action.REVOKE_GRANT, None, actor, f"id={grant_id}")
    try:
        entry.write(audit.ALLOW, grant=grant_id)
    except Error as failure:
        return results.GrantRevoked(id=None, grant=grant_id, warnings=[failure.message])
    return results.GrantRevoked(id=entry.id, grant=grant_id)
