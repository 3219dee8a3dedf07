"""How the uses of a grant count among a session's dialogs."""

from surrogate.audit import log
from surrogate.history import dialogs
from surrogate.model.results.audit_log import LoggedAction

USE = {"action": "approve", "actor_kind": "grant", "id": "use", "call": "c1", "command": "pytest"}


def action(at, decision="allow", **facts):
    return LoggedAction(ts=log.timestamp(at), decision=decision, outcome="", reason="", **facts)


def past_dialogs(*actions, needs=()):
    return dialogs.oldest_first({"needs": [*needs], "agents": [], "runs": []}, actions)


def test_a_use_that_was_refused_is_no_approval_and_one_with_no_outcome_is_unknown():
    assert past_dialogs(action(100, "deny", **USE)) == []
    assert [each.is_approval for each in past_dialogs(action(100, "attempt", **USE))] == [None]


def test_a_person_who_answered_before_the_agent_took_the_reply_outranks_it():
    facts = {"action": "answer", "via": "terminal", "id": "own", "call": "c1", "approves": False}
    declined = action(101, asked_at=log.timestamp(99.5), **facts)
    (found,) = past_dialogs(action(100, **USE), declined)
    assert (found.by, found.is_approval) == ("terminal", False)


def test_only_a_dialog_that_stood_before_its_grant_has_kept_a_person_waiting():
    stood = {"kind": "dialog", "id": "d1", "detail": "", "since": 40, "until": 100, "call": "c1"}
    for needs, seconds in (([], 0), ([stood], 60)):
        found = past_dialogs(action(100, **USE), needs=needs)
        assert [each.by for each in found] == ["grant"]
        assert dialogs.blocked_seconds(found, 0) == seconds
