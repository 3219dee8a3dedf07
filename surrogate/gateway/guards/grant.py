"""Guards on a use of a grant. They stand in for the rights that a caller of `answer` needs.

Judging can take seconds, and so can the log. So the last look asks all of them again but DCG, and
asks last whether the grant is still in force.
"""

import re

from surrogate.gateway.guards import answer, policy
from surrogate.gateway.guards.call import Call, Use
from surrogate.model.errors import Refused, Undecided, command

NOT_COVERED = "not-covered"


def covers(call: Call) -> None:
    """Refuse unless the grant covers this session's agent, and each request that may be meant."""
    from surrogate import grants
    from surrogate.grants import coverage, scope

    use, seen = _use(call), call.seen
    if not (grant := grants.load(call.settings, use.grant_id)):
        raise _ended(use)
    if not (folder := scope.own_folder(grant, seen.session, call.state, seen.program)):
        raise not_covered(f"{call.title} runs another agent, or in another folder")
    for request in use.requests:
        if cause := coverage.objection(
            request,
            commands=grant["commands"],
            edits=grant["edits"],
            folder=folder,
            pid=seen.program.pid,
            settings=call.settings,
        ):
            raise not_covered(cause)


def same_request(call: Call) -> None:
    if not _use(call).is_pending(call.seen):
        message = f"{call.title} no longer waits for an answer to this request"
        raise Refused("dialog-changed", message, call.command("read"))


def approves_once(call: Call) -> None:
    """Refuse a key unless it approves, for this once, in the agent's own dialog."""
    dialog, profile = call.seen.dialog, call.seen.profile
    assert dialog and profile
    is_plain = dialog.is_own and dialog.marked and dialog.asks_permission(profile)
    labels = [each.label for each in answer.chosen(call)] if is_plain and not dialog.page else []
    if not (len(labels) == 1 and re.fullmatch(profile.approve_once, labels[0])):
        raise not_covered("the dialog has no choice that is known to approve for this once only")


def dcg(call: Call) -> None:
    for line in dict.fromkeys(request.command for request in _use(call).requests):
        if line and (found := policy.dcg_objection(call.settings, line)):
            kind = Refused if found.is_denial else Undecided
            raise kind("dcg", found.cause, call.ask_a_person())


def same_dcg(now: Call) -> None:
    if policy.dcg_version(now.settings) != _use(now).dcg:
        message = "DCG was installed or replaced while the request was being judged"
        raise Undecided("dcg", message, now.ask_a_person())


def in_force(call: Call) -> None:
    from surrogate import grants

    if not grants.load(call.settings, (use := _use(call)).grant_id):
        raise _ended(use)


def not_covered(cause: str) -> Refused:
    return Refused(NOT_COVERED, f"no grant covers this: {cause}", command("grant"))


def _use(call: Call) -> Use:
    if not (call.request.use and call.request.use.requests):
        raise not_covered("it names no grant")
    return call.request.use


def _ended(use: Use) -> Refused:
    return not_covered(f"the grant {use.grant_id} has expired, or was revoked")
