"""What another machine is told of a caller, and of this machine's policy."""

from surrogate.gateway.guards.policy import policy_files
from surrogate.identity.rights import Actor
from surrogate.model.caller import BroughtLimit, BroughtPolicy, BroughtRule, Context, Visitor
from surrogate.model.settings import Settings
from surrogate.store import machines_file
from surrogate.store.machines_file import Machine
from surrogate.system import paths


def of(context: Context, actor: Actor) -> Visitor:
    session, folder = actor.session, context.caller.folder
    own_elsewhere = actor.agent.get("own", []) if actor.agent else []
    return Visitor(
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
        repo=(folder and paths.git_root(folder)) or "",
    )


def policy(settings: Settings, actor: Actor, machine: Machine) -> BroughtPolicy | None:
    """The rules that are about this caller. A policy that cannot be read refuses here."""
    if not (files := policy_files(settings)):
        return None
    from surrogate.gateway.guards.policy import load_policy

    loaded, own = [load_policy(settings, file) for file in files], machines_file.load(settings)
    rules = [
        BroughtRule(
            place=f"{rule.place} on {own.own}",
            reason=rule.reason,
            conditions=_for_far_end(settings, rule.conditions),
        )
        for each in loaded
        for rule in each.rules
        if rule.is_about(actor)
    ]
    limits = [
        BroughtLimit(place=f"{each.path} on {own.own}", per_hour=each.per_hour)
        for each in loaded
        if each.per_hour is not None
    ]
    return BroughtPolicy(calls_us=machine.name, rules=rules, limits=limits)


def _for_far_end(settings: Settings, conditions: dict[str, list[str]]) -> dict[str, list[str]]:
    """`actor` has been judged. A project under ~ also means the same place in the home there."""
    found = {key: values for key, values in conditions.items() if key != "actor"}
    if projects := found.get("project"):
        home = f"{settings.home}/"
        in_home = (f"~/{each.removeprefix(home)}" for each in projects if each.startswith(home))
        found["project"] = [*projects, *in_home]
    return found
