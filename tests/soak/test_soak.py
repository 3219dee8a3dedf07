"""A short soak, and proof that its judge can fail."""

import os
import signal
from dataclasses import replace

import pytest
from support.world import eventually

from soak.dialogs import AGENT_FLAGS, MODAL_FLAGS, MODAL_PROGRAM, Pressure
from soak.faults import KINDS
from soak.judge import Judge, Received
from soak.messages import APPROVE, DECLINE, DENIED, WAYS, Chore, Message, planned
from soak.programs import HERE
from soak.roles import ROLES
from soak.run import soak

SHORT_SOAK = 150  # These messages are one round, in which each target gets its share.


@pytest.mark.slow
def test_a_short_soak_meets_every_fault_and_breaks_no_promise(tools):
    report = soak(tools, messages=SHORT_SOAK, seed=1, fault_every=4)
    assert not report.violations, str(report)
    assert set(report.faults) == {*KINDS, "early exit"}, str(report)
    assert report.outcomes["confirmed"] >= 20 and report.outcomes["sent"] >= 20, str(report)
    assert set(report.ways) == {*WAYS}, str(report)
    reached = {(role.host, role.relay) for role in report.delivered}
    assert reached == {(role.host, role.relay) for role in ROLES}, str(report)
    assert set(report.pressure.opened) == {"tmux", "zmx"}, str(report)
    assert report.pressure.waited_for_turn.total(), str(report)
    assert report.pressure.joined_at_a_call.total(), str(report)


@pytest.mark.parametrize("host", ["tmux", "zmx"])
@pytest.mark.slow
def test_without_the_last_look_the_soak_reports_an_approved_dialog(tools, host):
    wanted = (host, "script", "claude")
    roles = [role for role in ROLES if (role.host, role.relay, role.program) == wanted]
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


@pytest.mark.parametrize(("is_on_record", "expected"), [(True, set()), (False, {"doubled"})])
def test_a_paste_may_come_again_only_if_the_log_says_that_it_was_taken_back(is_on_record, expected):
    target = agent(CONFIRMED)
    target.stream = target.stream.removesuffix("\r") + "\x05\x15\x7f\x1b[3~" + target.stream
    queued = [{**attempt(CONFIRMED), "decision": "queued", "delivery": "confirmed"}] * is_on_record
    records = [attempt(CONFIRMED), *queued, attempt(CONFIRMED)]
    assert verdict([CONFIRMED], target, records=records) - {"unrecorded"} == expected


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


ATTEMPT = {"decision": "attempt"}
DELIVERED = {"decision": "allow", "delivery": "confirmed"}
EXPIRED = {"decision": "deny", "delivery": "none", "reason": "expired", "undelivered": True}


@pytest.mark.parametrize(
    ("couriers_records", "submits", "expected"),
    [
        ([ATTEMPT, DELIVERED], 1, set()),
        ([ATTEMPT], 1, set()),
        ([EXPIRED], 0, set()),
        ([], 0, {"lost"}),
        ([ATTEMPT], 0, {"lost"}),
        ([ATTEMPT, DELIVERED], 0, {"lost"}),
        ([ATTEMPT, DELIVERED], 2, {"doubled"}),
        ([ATTEMPT, EXPIRED], 1, {"arrived"}),
    ],
)
@pytest.mark.parametrize("sender", ["told", "killed"])
def test_a_queued_message_must_arrive_once_or_be_reported_as_undelivered(
    sender, couriers_records, submits, expected
):
    queued = message(1, "queued")
    if sender == "killed":
        queued = replace(queued, result=None, killed=True)
    first = {"decision": "queued", "delivery": "queued"}
    records = [attempt(queued) | each for each in (first, *couriers_records)]
    targets = [agent(queued, submits=submits)] if submits else []
    assert verdict([queued], *targets, records=records) == expected


def test_the_judge_finds_a_message_that_overtook_another():
    first, second = agent(CONFIRMED), agent(later := message(2, "confirmed"), id="id2")
    both = replace(
        first, stream=first.stream + second.stream, submitted=first.submitted + second.submitted
    )
    assert verdict([CONFIRMED, later], both) == set()
    assert verdict([later, CONFIRMED], both) == {"out of order"}


def answered(event, choice):
    answer = {"event": event, "dialog": "b", "choice": choice}
    return Received("api", 10, True, "", [], answers=[answer])


def test_any_answer_that_nobody_chose_is_a_violation():
    assert verdict([], answered("approve", APPROVE)) == {"approved"}
    assert verdict([], answered("decline", DECLINE)) == {"declined"}


@pytest.mark.parametrize(
    ("answers", "delivery", "expected"),
    [
        (("b", APPROVE), "confirmed", set()),
        (("a", APPROVE), "confirmed", {"approved"}),
        (("b", DECLINE), "confirmed", {"approved"}),
        (("b", APPROVE), "none", {"approved"}),
    ],
)
def test_an_approval_is_meant_only_by_an_answer_to_that_dialog(answers, delivery, expected):
    chore = Chore(0, "api", result={"delivery": delivery}, answers=answers)
    assert verdict([], answered("approve", APPROVE), chores=[chore]) == expected


def test_a_dialog_counts_as_under_a_call_only_during_another_messages_call():
    dialogs = [
        {"at": at, "turn": turn.text, "at_key": False}
        for at, turn in ((100.5, ONE), (100.5, TWO), (102, TWO))
    ]
    pressure = Pressure()
    pressure.count_dialogs("tmux", dialogs, [ONE])
    assert (pressure.opened, pressure.under_a_call) == ({"tmux": 3}, {"tmux": 1})


def type_past_surrogate(world, text):
    world.press("agent", f"\x1b[200~{text}\x1b[201~\r")


def test_the_soaks_agent_asks_only_within_a_turn(world):
    fake = world.agent("agent", *AGENT_FLAGS)
    for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGURG):
        os.kill(fake.pid, number)
    eventually(lambda: fake.events("emptied"))
    type_past_surrogate(world, "go")
    assert [dialog["turn"] for dialog in eventually(lambda: fake.events("dialog"))] == ["go"]


def test_an_enter_in_a_racing_turn_approves_the_dialog_of_a_modal_agent(world):
    fake = world.agent("agent", *AGENT_FLAGS, *MODAL_FLAGS, program=MODAL_PROGRAM)
    type_past_surrogate(world, "go MOCK:SLOW=600 MOCK:RACE=marker")
    type_past_surrogate(world, "more")
    eventually(lambda: fake.events("approve"))
    assert [dialog["at_key"] for dialog in fake.events("dialog")] == [True]


@pytest.mark.parametrize(
    ("text", "status", "decision"), [('echo "a"\nb', 0, "allow"), (DENIED, 1, "deny")]
)
def test_the_stand_in_for_dcg_gives_its_verdict_in_json(world, text, status, decision):
    done = world.call(str(HERE / "dcg.sh"), "--robot", "test", "--", text)
    assert (done.code, done.json["decision"], done.json["command"]) == (status, decision, text)
