"""A message goes at most once: the steps in gateway/delivery.py, shown with no terminal."""

import itertools
from functools import partial

import pytest
from support.seam import Seam, raising

from surrogate import queue
from surrogate.gateway import audit_records, delivery, guards, text_input
from surrogate.gateway.delivery import STEPS, Progress, Step
from surrogate.gateway.guards import GUARDS, Asked, Guard
from surrogate.gateway.guards.call import Request
from surrogate.gateway.idempotency import Key
from surrogate.model.actions import TRAITS, Action, Trait
from surrogate.model.errors import Changed, Ended, Error, Failed, NotSent, Refused, Unconfirmed
from surrogate.model.session import Permit, Stroke
from surrogate.model.states import Delivery, Status
from surrogate.queue import enqueue

ENTER = Stroke(b"\r")
FAILURES = [partial(Failed, "host", "broken"), OSError, KeyboardInterrupt, SystemExit]


@pytest.fixture
def seam(tmp_path):
    return Seam(tmp_path)


def failure_of(action, *arguments, **options):
    """The Error that a call ends in. Any other exception tells its caller of no delivery."""
    with pytest.raises((Error, OSError, KeyboardInterrupt, SystemExit)) as caught:
        action(*arguments, **options)
    return caught.value if isinstance(caught.value, Error) else Failed("raw", "")


def pastes(seam):
    return sum(b"hello" in data for data in seam.received)


# The steps.


@pytest.mark.parametrize(("start", "step"), [*itertools.product(Delivery, Step)])
def test_only_a_listed_step_is_taken(start, step):
    sources, result = STEPS[step]
    if start in sources:
        assert delivery.step(start, step) == result
    else:
        assert failure_of(delivery.step, start, step).code == "internal"


def test_no_series_of_steps_makes_a_submitted_or_doubtful_message_safe_to_repeat():
    reached = set()
    for series in itertools.product(Step, repeat=4):
        progress, is_spent = Progress(), False
        for step in series:
            try:
                progress.step(step)
            except Error:
                break
            is_safe = progress.delivery in (Delivery.NONE, Delivery.QUEUED)
            assert not (is_spent and is_safe), series
            is_spent = is_spent or not (is_safe or progress.delivery == Delivery.SENT)
            reached.add(progress.delivery)
    assert reached == {*Delivery}


def test_a_wait_cannot_reject_a_message_that_is_still_queued():
    assert delivery.after_wait(Delivery.CONFIRMED, saw_rejection=True) == Delivery.REJECTED
    assert delivery.after_wait(Delivery.QUEUED, saw_rejection=True) == Delivery.QUEUED


# One call.


def test_the_attempt_is_logged_before_the_first_byte_and_the_outcome_under_the_lock(
    seam, monkeypatch
):
    found, write_success = [], audit_records.write_success
    seam.before_write[1] = lambda: found.append(seam.logged())
    monkeypatch.setattr(
        audit_records, "write_success", lambda c: (write_success(c), found.append(seam.is_locked))
    )
    receipt = seam.type("hello")
    assert found == [[("attempt", None)], True]
    assert (receipt.delivery, pastes(seam), len(seam.submitted)) == ("confirmed", 1, 1)
    assert seam.logged()[-1] == ("allow", "confirmed") and not seam.is_locked


def test_nothing_is_typed_if_the_attempt_cannot_be_logged(tmp_path):
    (tmp_path / "file").touch()
    seam = Seam(tmp_path, SURROGATE_AUDIT_FILE=str(tmp_path / "file/audit.jsonl"))
    assert failure_of(seam.type, "hello").delivery == "none"
    assert seam.received == []


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_at_any_look_says_none_only_if_nothing_was_typed(tmp_path, failure):
    whole, said = Seam(tmp_path / "whole"), set()
    whole.type("hello")
    for look in range(1, whole.looks + 1):
        seam = Seam(tmp_path / str(look))
        seam.before_look[look] = raising(failure())
        error = failure_of(seam.type, "hello")
        assert error.delivery == ("unconfirmed" if seam.received else "none"), look
        assert pastes(seam) <= 1 and not seam.is_locked
        if seam.received:
            assert error.id == seam.records()[0]["id"]
            assert seam.logged()[-1] == ("fail", "unconfirmed")
        said.add(error.delivery)
    assert said == {"none", "unconfirmed"}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("when", ["before_write", "after_write"])
@pytest.mark.parametrize("write", [1, 2])
def test_a_write_that_fails_with_no_proof_is_in_doubt_and_not_repeated(seam, write, when, failure):
    getattr(seam, when)[write] = raising(failure())
    error = failure_of(seam.type, "hello")
    assert isinstance(error, Unconfirmed) and len(seam.permits) == write
    assert (error.delivery, error.id) == ("unconfirmed", seam.records()[0]["id"])
    assert bool(error._stop) == (failure in (KeyboardInterrupt, SystemExit))


@pytest.mark.parametrize(("write", "expected"), [(1, "none"), (2, "unconfirmed")])
@pytest.mark.parametrize("proof", [lambda: NotSent("host", "no socket"), lambda: Ended("agent")])
def test_proof_that_no_byte_left_undoes_only_that_write(seam, proof, write, expected):
    seam.before_write[write] = raising(proof())
    assert failure_of(seam.type, "hello").delivery == expected
    assert len(seam.permits) == write and seam.logged()[-1] == ("fail", expected)


def test_a_write_is_repeated_with_a_new_permit_if_the_screen_had_changed(seam):
    seam.before_write = {1: raising(Changed()), 3: raising(Changed())}
    assert seam.type("hello").delivery == "confirmed"
    assert (len(seam.permits), pastes(seam), len(seam.submitted)) == (4, 1, 1)


def test_a_screen_that_never_stands_still_gets_nothing(seam):
    seam.before_write = {number: raising(Changed()) for number in range(1, 10_000)}
    error = failure_of(seam.type, "hello")
    assert (error.code, error.delivery, seam.received) == ("changed", "none", [])


CHANGES = {
    "dialog": Seam.open_dialog,
    "draft": lambda seam: setattr(seam, "box", seam.box + " mine"),
    "not-an-agent": lambda seam: setattr(seam, "pid", seam.pid + 1),
    "secret": lambda seam: setattr(seam, "status", Status.AWAITING_SECRET),
    "turn": lambda seam: setattr(seam, "status", Status.RUNNING),
    "ended": lambda seam: setattr(seam, "status", Status.ENDED),
}


@pytest.mark.parametrize("code", CHANGES)
def test_a_change_after_the_first_judgement_is_refused_at_the_last_look(seam, code):
    seam.before_look[2] = lambda: CHANGES[code](seam)
    error = failure_of(seam.type, "hello")
    assert (error.code, error.delivery, seam.permits) == (code, "none", [])
    assert seam.records()[0]["decision"] == "attempt"


@pytest.mark.parametrize("code", ["dialog", "draft"])
@pytest.mark.parametrize(("write", "expected"), [(1, "none"), (2, "unconfirmed")])
def test_a_change_between_the_last_look_and_the_write_gets_no_key(seam, code, write, expected):
    seam.before_write[write] = lambda: CHANGES[code](seam)
    error = failure_of(seam.type, "hello")
    assert (error.code, error.delivery) == (code, expected)
    assert len(seam.received) == write - 1 and seam.submitted == []


def test_only_the_enter_is_repeated(seam):
    seam.ignores_enters = 2
    assert seam.type("hello").delivery == "confirmed"
    assert seam.received[1:] == [b"\r"] * 3 and len(seam.submitted) == 1


def test_text_that_stays_in_the_box_is_in_doubt_and_stops_the_next_message(seam):
    seam.ignores_enters = 99
    assert failure_of(seam.type, "hello").delivery == "unconfirmed"
    assert failure_of(seam.type, "hello").code == "draft"
    assert pastes(seam) == 1


def test_a_message_is_none_again_only_once_it_was_seen_to_be_deleted(seam):
    seam.after_write[1] = lambda: CHANGES["turn"](seam)
    error = failure_of(seam.type, "hello")
    assert (error.code, error.delivery, seam.box, seam.submitted) == ("turn", "none", "", [])
    assert len(seam.received) == 2


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_after_the_outcome_carries_the_receipt(seam, failure):
    def type_and_wait():
        with seam.gate(text="hello") as gate:
            text_input.deliver(gate.authorize(text_input.strokes(gate.call)))
            gate.finish()
            assert not seam.is_locked
            raise failure()

    error = failure_of(type_and_wait)
    assert (error.delivery, error.id) == ("confirmed", seam.records()[0]["id"])
    assert "do not repeat" in error.message
    assert seam.logged() == [("attempt", None), ("allow", "confirmed")]


@pytest.mark.parametrize("expected", ["confirmed", "unconfirmed"])
def test_ctrl_c_while_the_outcome_is_logged_carries_the_receipt(seam, monkeypatch, expected):
    def last_write():
        monkeypatch.setattr(audit_records, "write", lambda *a, **k: raising(KeyboardInterrupt())())
        if expected == "unconfirmed":
            raise Failed("host", "broken")

    seam.after_write[2] = last_write
    error = failure_of(seam.type, "hello")
    assert (error.delivery, error.id) == (expected, seam.records()[0]["id"]) and error._stop


def test_nothing_is_written_after_the_outcome(seam):
    with seam.gate(Action.SEND) as gate:
        channel = gate.authorize([Stroke(b"\x1b[A")])
        gate.finish()
        assert failure_of(channel.write, Stroke(b"\x1b[A")).code == "internal"
    assert seam.permits == []


# Permits.


def test_a_permit_is_good_once_and_so_is_any_copy_of_it(seam):
    seam.type("hello")
    for permit in (seam.permits[0], seam.permits[0]._replace(stroke=ENTER)):
        assert failure_of(seam.write, permit).code == "no-permit"
    assert len(seam.received) == 2


def test_a_permit_is_frozen_and_has_no_default(seam):
    seam.type("hello")
    assert seam.permits[0].expects.rows and Permit._field_defaults == {}
    with pytest.raises(AttributeError):
        seam.permits[0].expects = None


def test_a_permit_with_no_conditions_allows_no_write(seam):
    with seam.gate(Action.SEND) as gate:
        permit = gate.authorize([Stroke(b"\x1b[A")])._last_look(Stroke(b"\x1b[A"))
        assert failure_of(seam.write, permit._replace(expects=None)).code == "no-permit"
    assert seam.received == []


# Keys and the queue.


def type_with_key(seam):
    """The first call's delivery if this is a repeat. Otherwise it types, or queues."""
    request = Request(Action.TYPE, "agent", "hello")
    with Key(seam.context, "k", seam.actor, request, "hello", 0) as key:
        if key.is_used([seam.session], queue.find):
            return f"repeat of {key.call['delivery']}"
        with seam.gate(text="hello") as gate:
            return key.settle(enqueue.type_or_queue(gate, key, None), {}).delivery


@pytest.fixture
def no_courier(monkeypatch):
    monkeypatch.setattr(queue, "start_courier", lambda *arguments: None)


def test_a_repeat_with_a_key_types_only_if_the_first_call_typed_nothing(tmp_path):
    whole = Seam(tmp_path / "whole")
    assert [type_with_key(whole), type_with_key(whole)] == ["confirmed", "repeat of confirmed"]
    for look in range(1, whole.looks + 1):
        seam = Seam(tmp_path / str(look))
        seam.before_look[look] = raising(KeyboardInterrupt())
        failure_of(type_with_key, seam)
        expected = "repeat of unconfirmed" if seam.received else "confirmed"
        assert (type_with_key(seam), pastes(seam)) == (expected, 1)


@pytest.mark.parametrize("write", [1, 2])
def test_a_repeat_after_a_killed_sender_types_nothing(seam, monkeypatch, write):
    def kill():
        """From here on, this sender stores nothing."""
        monkeypatch.setattr(audit_records, "write", lambda *a, **k: None)
        monkeypatch.setattr(Key, "_note", lambda *a: None)
        raise SystemExit

    seam.after_write[write] = kill
    failure_of(type_with_key, seam)
    monkeypatch.undo()
    assert seam.logged() == [("attempt", None)]
    assert (type_with_key(seam), pastes(seam)) == ("repeat of unconfirmed", 1)


@pytest.mark.parametrize("look", [1, 2])
def test_a_message_that_meets_a_turn_is_queued_once(seam, no_courier, look):
    seam.before_look[look] = lambda: CHANGES["turn"](seam)
    assert [type_with_key(seam), type_with_key(seam)] == ["queued", "repeat of queued"]
    assert len(queue.files(queue.folder(seam.settings, "key"))) == 1 and seam.received == []


@pytest.mark.parametrize("look", [1, 2])
@pytest.mark.parametrize("name", ["add", "start_courier"])
def test_ctrl_c_while_a_message_is_queued_says_none_only_if_it_will_not_go(
    seam, no_courier, monkeypatch, look, name
):
    step = getattr(queue, name)
    monkeypatch.setattr(queue, name, lambda *a: (step(*a), raising(KeyboardInterrupt())()))
    seam.before_look[look] = lambda: CHANGES["turn"](seam)
    said = failure_of(type_with_key, seam).delivery
    waiting = queue.files(queue.folder(seam.settings, "key"))
    assert (said, len(waiting)) == (("none", 0) if name == "add" else ("queued", 1))


# The table of guards.


def asked_of(seam, action):
    """The names of the guards that apply to this action in an agent, by when they are asked."""
    with seam.gate(action) as gate:
        call = gate.call._replace(stroke=ENTER)
    first = {guard.check.__name__ for guard in guards._at_first(call)}
    return first, {guard.check.__name__ for guard in guards._at_last_look(call)}


@pytest.mark.parametrize("action", TRAITS)
def test_a_guard_that_declares_nothing_is_asked_at_every_moment(seam, monkeypatch, action):
    def new_guard(call):
        raise Refused("new", "refused")

    monkeypatch.setattr(guards, "GUARDS", (Guard(new_guard),))
    with seam.gate(action, may_queue=True) as gate:
        call = gate.call
    assert failure_of(guards.judge, call).code == "new"
    assert failure_of(guards.obstacle, call, True).code == "new"
    assert failure_of(guards.permit_without_keys, call).code == "new"
    for written in (b"", b"x"):
        now = call._replace(written=written)
        assert failure_of(guards.permit, now, ENTER, lambda: None).code == "new"


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (Asked.ALWAYS, ["first", "paste", "enter"]),
        (Asked.UNTIL_FIRST_BYTE, ["first", "paste"]),
        (Asked.FIRST_ONLY, ["first"]),
        (Asked.LAST_LOOK_ONLY, ["paste", "enter"]),
    ],
)
def test_a_guard_is_asked_when_its_row_says_and_only_if_it_applies(
    seam, monkeypatch, asked, expected
):
    moments = []

    def note(call):
        moments.append("enter" if call.written else "paste" if call.stroke else "first")

    rows = Guard(note, asked=asked), Guard(note, lambda call: False)
    monkeypatch.setattr(guards, "GUARDS", (*GUARDS, *rows))
    seam.type("hello")
    assert moments == expected


@pytest.mark.parametrize("action", TRAITS)
def test_each_action_meets_the_guards_that_its_traits_call_for(seam, action):
    first, last = asked_of(seam, action)
    assert {"declared", "policy"} <= first and {"declared", "planned"} <= last
    assert not {"dcg", "policy", "rate", "reserved_choice"} & last  # These are slow.
    if action.has(Trait.BY_HAND):
        by_hand = {"at_the_page", "ended", "detach_key", "same_dialog", "input_off"}
        assert first - {"declared", "policy", "same_secret_prompt"} == by_hand
        return
    assert "self_target" in first and "paused" in first & last
    assert ({"secret", "same_program", "draft"} <= last) == action.has(Trait.PRESSES_KEYS)
    meets_dialog = action.has(Trait.PRESSES_KEYS) and action not in (Action.ANSWER, Action.CLEAR)
    assert ("dialog" in first & last) == meets_dialog
    assert ("stroke_in_turn" in last) == (action in ("type", "send", "submit", "run"))
    assert ("dcg" in first) == (action in ("type", "send", "run", "new", "restart", "approve"))
    of_action = {
        "dialog_changed": Action.ANSWER,
        "is_next_key": Action.ANSWER,
        "same_turn": Action.CANCEL,
        "not_yours": Action.INTERRUPT,
        "not_yours_to_end": Action.PRUNE,
        "attached": Action.PRUNE,
    }
    assert last & {*of_action} == {name for name, its in of_action.items() if its == action}


@pytest.mark.parametrize(
    ("code", "without_queue", "with_queue"),
    [
        ("turn", True, True),
        ("dialog", False, True),
        ("draft", False, True),
        ("secret", False, False),
    ],
)
def test_what_a_message_waits_for(seam, code, without_queue, with_queue):
    CHANGES[code](seam)
    for may_queue, waits in ((False, without_queue), (True, with_queue)):
        with seam.gate(text="hello", may_queue=may_queue) as gate:
            strokes = text_input.strokes(gate.call)
            refusal = gate.obstacle(strokes) if waits else failure_of(gate.obstacle, strokes)
        assert refusal.code == guards.quick_obstacle(gate.call).code == code
