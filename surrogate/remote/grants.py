"""Giving and revoking a grant on another machine. The grant is kept there."""

from typing import cast

from surrogate.identity import rights
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.grants import Granted, GrantRevoked
from surrogate.oversight import grant
from surrogate.remote import addressing, verbs


def give(context: Context, machine: str | None, terms: grant.Terms) -> Granted:
    here = addressing.sessions_here(context.settings)
    words, (names, tags, duration, commands, edits) = terms.words(), terms
    if machine is not None:
        chosen, words = (
            addressing.one_machine(context.settings, machine),
            [*words, "--machine", machine],
        )
    else:
        (chosen, names), *others = addressing.group_by_machine(
            context.settings, names, here
        ).items()
        if others:
            raise BadInput("a grant is for sessions on one machine; give one for each machine")
    if chosen is None:
        return grant.give(context, terms._replace(names=names))
    # Only this machine can see the signs of an agent behind the caller.
    grant.require_person(context, rights.actor(context, here), words)
    sent = {"sessions": names, "tags": tags, "duration": duration, "commands": commands}
    return cast(
        Granted, verbs.call(context, chosen, "grant", {**sent, "edits": edits}, Action.GRANT, here)
    )


def revoke(context: Context, machine: str, grant_id: str) -> GrantRevoked:
    if not (chosen := addressing.one_machine(context.settings, machine)):
        return grant.revoke(context, grant_id)
    here = grant.listed_if_possible(context.settings)
    done = verbs.call(context, chosen, "revoke_grant", {"id": grant_id}, Action.REVOKE_GRANT, here)
    return cast(GrantRevoked, done)
