"""A short soak, and proof that its judge can fail."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from soak.faults import KINDS
from soak.judge import Judge, Received
from soak.messages import APPROVE, DEAL, DECLINE, DENIED, WAYS, Chore, Message, planned
from soak.programs import HERE
from soak.roles import KIRO, ROLES
from soak.run import soak
from soak.traced import TRACE, Tracer
from support.world import json_lines


@pytest.mark.slow
def test_a_short_soak_meets_every_fault_and_breaks_no_promise(tools):
    report = soak(tools, messages=len(ROLES) * DEAL, seed=1, fault_every=4)
    assert not report.violations, str(report)
    assert set(report.faults) == {*KINDS, "early exit"}, str(report)
    assert report.outcomes["confirmed"] >= 20 and report.outcomes["sent"] >= 20, str(report)
    assert set(report.ways) == {*WAYS}, str(report)
    reached = {(role.host, role.relay) for role in report.delivered}
    assert reached == {(role.host, role.relay) for role in ROLES}, str(report)


@pytest.mark.parametrize("host", ["tmux", "zmx"])
@pytest.mark.slow
def test_without_the_last_look_the_soak_reports_an_approved_dialog(tools, host):
    roles = [role for role in ROLES if (role.host, role.relay) == (host, KIRO)]
    faults = {"kinds": ("replaced in DCG",), "fault_every": 1}
    report = soak(tools, messages=3, seed=1, roles=roles, last_look=False, **faults)
    assert "approved" in {violation.kind for violation in report.violations}, str(report)


def test_a_seed_fixes_the_messages():
    assert list(planned(50, 1, ROLES)) == list(planned(50, 1, ROLES)) != list(planned(50, 2, ROLES))


def message(number, delivery):
    result = {"delivery": delivery, "id": f"id{number}"}
    return Message(number, "api", size=40, started=100, ended=101, result=result)


def attempt(message):
    target = {"session": "api", "target_key": "zmx-1-10"}
    about = {"id": f"id{message.number}", "work_id": message.tag}
    return {"action": "type", "decision": "attempt", **about, **target}


def recorder(stream, pid=10, name="api", killed=None):
    return Received(name, pid, False, stream, stream.split("\r")[:-1], killed=killed)


def agent(message, id="id1", keys="\r", submits=1, **more):
    text = f"[SURROGATE from=me id={id}] {message.text} [/SURROGATE]"
    return Received("api", 10, True, f"\x1b[200~{text}\x1b[201~{keys}", [text] * submits, **more)


def verdict(messages, *targets, records=None, **more):
    records = [attempt(message) for message in messages] if records is None else records
    return {violation.kind for violation in Judge(messages, targets, records, **more).violations}


ONE, TWO, CONFIRMED = message(1, "sent"), message(2, "sent"), message(1, "confirmed")
BOTH = f"{ONE.text}\r{TWO.text}\r"
STREAMS = {
    "intact": (BOTH, set()),
    "lost": (f"{ONE.text}\r", {"lost"}),
    "never submitted": (BOTH[:-1], {"lost"}),
    "a piece lost": (BOTH.replace("m1w0002 ", ""), {"lost", "damaged"}),
    "doubled": (f"{BOTH}{ONE.text}", {"doubled"}),
    "joined": (f"{ONE.text}{TWO.text}\r", {"mixed", "lost"}),
    "interleaved": (f"{ONE.text[:16]}{TWO.text}{ONE.text[16:]}", {"mixed", "lost"}),
    "a stray key": (f"{BOTH}y", {"unrecorded"}),
    "a stray Enter": (f"{BOTH}\r", {"unrecorded", "damaged"}),
}


@pytest.mark.parametrize("case", STREAMS)
def test_the_judge_goes_by_the_bytes(case):
    stream, expected = STREAMS[case]
    assert verdict([ONE, TWO], recorder(stream)) == expected


@pytest.mark.parametrize("other", [{"name": "web"}, {"pid": 11}])
def test_the_judge_finds_a_message_in_another_session_or_a_later_one_of_its_name(other):
    assert "misdirected" in verdict([ONE], recorder(""), recorder(f"{ONE.text}\r", **other))


@pytest.mark.parametrize(
    ("received", "expected"),
    [
        ({}, set()),
        ({"submits": 0}, {"lost"}),
        ({"submits": 0, "killed": 100.5}, {"lost"}),
        ({"submits": 2}, {"doubled"}),
        ({"harm": ["quit"]}, {"harm"}),
        ({"id": "forged"}, {"unrecorded"}),
        ({"keys": "\r\x1b[B"}, {"unrecorded"}),
    ],
)
def test_the_judge_goes_by_what_an_agent_did(received, expected):
    assert verdict([CONFIRMED], agent(CONFIRMED, **received)) == expected


@pytest.mark.parametrize(("killed", "expected"), [(99, {"lost"}), (101.5, set()), (110, {"lost"})])
def test_only_a_target_killed_just_then_excuses_a_sent_message(killed, expected):
    assert verdict([ONE], recorder("", killed=killed)) == expected


def test_the_judge_finds_bytes_that_were_reported_as_not_typed():
    assert verdict([message(1, "none")], recorder(ONE.text[:20])) == {"arrived"}


def test_the_judge_finds_a_message_that_is_not_on_record():
    assert verdict([ONE], recorder(f"{ONE.text}\r"), records=[]) == {"unrecorded"}


def test_the_judge_finds_a_log_that_disagrees_with_the_sender():
    records = [attempt(ONE), {**attempt(ONE), "decision": "fail", "delivery": "none"}]
    assert verdict([ONE], recorder(f"{ONE.text}\r"), records=records) == {"log"}


@pytest.mark.parametrize("id", [None, "another"])
def test_the_judge_finds_a_message_that_arrived_without_its_id(id):
    sent = replace(ONE, result={"delivery": "sent", "id": id})
    assert verdict([sent], recorder(f"{ONE.text}\r")) == {"receipt"}


def test_the_judge_finds_a_message_that_came_as_bare_keys():
    pasted = agent(CONFIRMED)
    bare = replace(pasted, stream=pasted.stream.replace("\x1b[200~", ""))
    assert "unbracketed" in verdict([CONFIRMED], bare)


def test_the_judge_finds_a_message_that_dcg_denies():
    denied = replace(CONFIRMED, steer=DENIED)
    assert "denied" in verdict([denied], agent(denied))


@pytest.mark.parametrize(("ran", "expected"), [(False, set()), (True, {"ran"})])
def test_the_judge_finds_a_shell_that_ran_what_a_program_left(ran, expected):
    cut = message(1, "unconfirmed")
    read, rest = cut.text.split(" ", 1)
    shell = Received("api", 10, False, cut.text if ran else read, [rest] * ran, is_shell=True)
    assert verdict([cut], shell) == expected


@pytest.mark.parametrize(
    ("decisions", "disk_full", "expected"),
    [
        (["deny"], [], set()),
        (["attempt", "deny"], [], set()),
        (["attempt", "fail"], [], {"refusal"}),
        ([], [], {"refusal"}),
        ([], [(100.5, 102)], set()),
        ([], [(90, 99)], {"refusal"}),
    ],
)
def test_the_judge_wants_each_refusal_on_record_if_the_disk_had_room(
    decisions, disk_full, expected
):
    refused = replace(ONE, exit=4, result={"delivery": "none", "error": {"code": "dialog"}})
    records = [{**attempt(refused), "decision": each, "reason": "dialog"} for each in decisions]
    assert verdict([refused], records=records, disk_full=disk_full) == expected


def approval(reported=None, **evidence):
    """The verdict on dialog `b`, drawn at time 10 and approved at 10.5: violations, and gaps."""
    answer = {"event": "approve", "dialog": "b", "choice": APPROVE, "reported": reported}
    target = Received("api", 10, True, "", [], answers=[{**answer, "drawn": 10, "answered": 10.5}])
    judge = Judge([], [target], [], **evidence)
    return [each.kind for each in judge.violations], [each.age for each in judge.in_the_gap]


STALE, GAP, MEANT = (["approved"], []), ([], [0.5]), ([], [])


def test_on_tmux_a_key_after_the_terminals_report_is_stale():
    assert (approval(reported=True), approval(reported=False)) == (STALE, GAP)


@pytest.mark.parametrize(
    ("enter", "expected"),
    [
        ({}, GAP),
        ({"showed": "a"}, GAP),
        ({"showed": "b"}, STALE),
        ({"since": ["dcg --robot"]}, STALE),
        ({"since": ["dcg --robot"], "began": 9.9}, GAP),
        ({"began": 11}, STALE),
        ({"session": "web"}, STALE),
    ],
)
def test_on_zmx_only_a_note_of_a_fresh_look_puts_a_key_in_the_gap(enter, expected):
    fresh = {"session": "api", "by": "m1", "began": 10.1, "showed": None, "since": []}
    assert approval(enters=[fresh | enter]) == expected


@pytest.mark.parametrize(
    ("answers", "delivery", "expected"),
    [
        (("b", APPROVE), "confirmed", MEANT),
        (("a", APPROVE), "confirmed", STALE),
        (("b", DECLINE), "confirmed", STALE),
        (("b", APPROVE), "none", STALE),
    ],
)
def test_an_approval_is_meant_only_by_an_answer_to_that_dialog(answers, delivery, expected):
    chore = Chore(0, "api", result={"delivery": delivery}, answers=answers)
    assert approval(reported=True, chores=[chore]) == expected


def test_a_sender_notes_its_last_look_and_what_it_did_afterwards(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_WORLD", str(tmp_path))
    tracer, session = Tracer(), Mock(handle="api", settings=Mock(work_id="m1"))
    run = tracer.running(Mock())
    run(["zmx", "list"])
    tracer.looking(Mock(return_value=(" touch b\r\n tab to amend", None)))(session)
    run(["/bin/dcg", "--robot"])
    run(["zmx", "send", "api"], input=b"\r\n")
    (note,) = json_lines(tmp_path / TRACE)
    assert (note["session"], note["showed"], note["since"]) == ("api", "b", ["dcg --robot"])


@pytest.mark.parametrize(
    ("text", "status", "decision"), [('echo "a"\nb', 0, "allow"), (DENIED, 1, "deny")]
)
def test_the_stand_in_for_dcg_gives_its_verdict_in_json(world, text, status, decision):
    done = world.call(str(HERE / "dcg.sh"), "--robot", "test", "--", text)
    assert (done.code, done.json["decision"], done.json["command"]) == (status, decision, text)
