"""How far a message got, and why it goes at most once.

A caller may repeat a call only if its delivery is `none`, and a courier types only a queued message
that no courier has taken. So a message goes at most once as long as neither is ever true of text
that is in the session, and what follows shows that. Doubt always counts as `unconfirmed`.

Every `delivery` in a result, an error or the log comes from this module. While an action is under
way, `Progress` holds its delivery and allows only the changes in `STEPS`. Afterwards `so_far` reads
it from the queue and the log. `queued` means that a courier has the message, and may be typing it.

One call
--------
1. One sender at a time. `gate.session_lock` locks the session's terminal from the first look until
   the outcome is logged. A process that writes inherits the lock, so it outlasts a killed sender.
2. The attempt is in the log before the first byte. `Gate.authorize` logs it, and only then makes
   the `Channel`, which alone can write. It does that once. If the log fails, nothing is typed.
3. Each write has its own permit. `guards.permit` makes it from a last look, for a stroke that the
   guards have judged, and `Permit.use` lets one write pass.
4. A write counts from before it starts. `Progress.writing` goes to `sent` first, and undoes that
   step only if the host proves that no byte left, by raising NotSent or Ended. A host that may have
   sent some raises neither (`errors.after_first_byte`). `Channel.write` tries again only after
   NotSent, and only if the cause is a changed screen.
5. The text is written once. `agent_input.submit` may repeat the Enter, but only while the box still
   shows that very text. Delivery returns to `none` only after the text was seen to be deleted
   again (`Channel.took_back`). `text_input._to_agent` tries that only if no Enter has gone.
6. The caller always learns of it. A receipt travels as a return value, or on an error, and in no
   other way. `Gate.__exit__` turns any failure during the writes into `unconfirmed`, and gives any
   later one the receipt (`raise_with_receipt`). A Ctrl-C is such a failure, and one that comes just
   after the verb has returned gets its receipt in `api.invoke`.

A sender that is killed
-----------------------
| When                          | The log ends in | `so_far` says | The session has             |
|-------------------------------|-----------------|---------------|-----------------------------|
| before the attempt is logged  | nothing         | nothing known | nothing                     |
| after that, or during a write | `attempt`       | `unconfirmed` | nothing, or whole writes    |
| after its message was stored  | any             | `queued`      | nothing yet                 |
| after the outcome is logged   | the outcome     | the outcome   | what the outcome says       |

Text that it left unsubmitted is noted before the write (`agent_input.paste`,
`last_input.remember`), so the guards refuse to type more onto it.

A courier that is killed
------------------------
A queued message is a file. The courier renames it under the session's lock (`queue.take`) before
it logs the attempt, and removes it after it has logged the outcome (`courier._Head._deliver`). Only
a file that is not taken is ever typed. The next courier hands a taken one to `recovery.settle`,
which puts it back only if its last record says `queued`, and no power cut can have lost a later
one. If the log has no outcome, it finds the message in the agent's transcript, or submits it if it
stands whole in the box, or ends it as `unconfirmed`. It never pastes.

A caller that repeats a call with `--key`
-----------------------------------------
`idempotency.Key` locks the key, so of two calls that race only one acts. `Key.use` puts the
action's id on disk before the attempt is logged. A repeat acts only if `of_key` says `none`, and
otherwise gets the first call's receipt. One that fails before it can read its key says `none` of
itself, and must keep the key when it is repeated. Keys last a day.

A broadcast
-----------
Each member gets a call of its own, with a key made of the caller's and the member's origin
(`idempotency.of_member`). The whole says `none` only if each has (`of_broadcast`).

A call to another machine
-------------------------
A request is sent again after a lost link, but under the same id. There, `Deduplicator.once` locks
that id, notes the attempt before the first byte, and answers a later request from its notes. If
they show an attempt and no result, it says `unconfirmed`, or lets the call's key decide. Here, once
a request has left, `AuditedRemoteCall._with_delivery` says `none` only on the far end's word
(`of_lost_call`). Nor does a repeat that cannot get there say `none`, if its key has left before
(`AuditedRemoteCall._in_doubt_if_key_was_sent`).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NoReturn

from surrogate.audit import entry as audit
from surrogate.model.errors import Ended, Error, Failed, NotSent, command
from surrogate.model.results.session import Attempt, Receipt
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.system import failures

if TYPE_CHECKING:
    from surrogate.model.results.audit_log import LoggedAction

NOTHING = Delivery.NONE  # Every action starts here.
IN_DOUBT = Delivery.UNCONFIRMED  # An action may have begun, and its outcome is not known.

# This finds the message with an id in the queue, or gives None. The core does not know the queue.
FindQueued = Callable[[Settings, str], object]


class Step(Enum):
    WRITE = auto()  # Bytes are about to go to the host. `send` may go on after a submit.
    TAKE_BACK = auto()  # All that was written has been seen to be deleted again.
    STAGE = auto()  # The text is in, and the caller wants no Enter.
    CONFIRM = auto()  # The session was seen to take the input.
    AWAIT_VERDICT = auto()  # The text has left the box, but a hook may still reject it.
    REJECT = auto()  # The agent has turned the message away.
    BREAK_OFF = auto()  # Something failed after the first byte.
    FOUND = auto()  # The agent's transcript turned out to have the message.
    QUEUE = auto()  # The message is stored for a courier.
    UNQUEUE = auto()  # It is removed again, before any courier could take it.


# For each step: the deliveries that it may start from, and the one that it leads to.
STEPS: Mapping[Step, tuple[set[Delivery], Delivery]] = {
    Step.WRITE: ({Delivery.NONE, Delivery.SENT, Delivery.CONFIRMED}, Delivery.SENT),
    Step.TAKE_BACK: ({Delivery.SENT}, Delivery.NONE),
    Step.STAGE: ({Delivery.SENT}, Delivery.STAGED),
    Step.CONFIRM: ({Delivery.SENT}, Delivery.CONFIRMED),
    Step.AWAIT_VERDICT: ({Delivery.CONFIRMED}, Delivery.SENT),
    Step.REJECT: ({Delivery.SENT, Delivery.CONFIRMED}, Delivery.REJECTED),
    Step.BREAK_OFF: ({Delivery.SENT, Delivery.STAGED, Delivery.CONFIRMED}, Delivery.UNCONFIRMED),
    Step.FOUND: ({Delivery.UNCONFIRMED}, Delivery.CONFIRMED),
    Step.QUEUE: ({Delivery.NONE}, Delivery.QUEUED),
    Step.UNQUEUE: ({Delivery.QUEUED}, Delivery.NONE),
}


def step(delivery: Delivery, taken: Step) -> Delivery:
    """The delivery after this step. Raises if `STEPS` does not allow it."""
    sources, result = STEPS[taken]
    if delivery not in sources:
        raise _illegal(taken, f"from `{delivery}`")
    return result


class Progress:
    """The delivery of an action that is under way. It changes only by steps, and until `close`."""

    def __init__(self) -> None:
        self._delivery = NOTHING
        self._was_submitted = self._is_closed = False

    @property
    def delivery(self) -> Delivery:
        return self._delivery

    def step(self, taken: Step) -> None:
        if self._is_closed:
            raise _illegal(taken, "after the action has ended")
        if taken == Step.TAKE_BACK and self._was_submitted:
            raise _illegal(taken, "after a submit")
        self._delivery = step(self._delivery, taken)
        if taken == Step.CONFIRM:
            self._was_submitted = True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Count the write in this block as sent, unless the host proves that no byte left."""
        before = self._delivery
        self.step(Step.WRITE)
        try:
            yield
        except (NotSent, Ended):
            self._delivery = before
            raise

    def close(self) -> None:
        """Allow no more steps, and so no more writes, since the outcome is being logged."""
        self._is_closed = True


def _illegal(taken: Step, when: str) -> Error:
    message = f"a bug in surrogate (a delivery cannot take the step {taken.name} {when})"
    return Failed("internal", f"{message}; please report it")


# What is known afterwards.


def logged_action(settings: Settings, record_id: str) -> "LoggedAction | None":
    """The log's records of one action, folded into one."""
    from surrogate.audit import timeline

    records = timeline.find(settings, record_id)
    return timeline.folded(records) if records else None


def of_record(record: Mapping[str, Any]) -> Delivery:
    """The delivery of an action whose last record in the log is this one."""
    if record.get("decision") == audit.ATTEMPT:
        return IN_DOUBT
    return Delivery(record.get("delivery") or NOTHING)


def may_have_acted(last: Mapping[str, Any]) -> bool:
    """Whether an action with this last record may have changed anything. It is empty for none."""
    if last.get("decision") in (audit.DENY, audit.FAIL):
        return of_record(last) != NOTHING
    return bool(last)


def so_far(settings: Settings, record_id: str, find_queued: FindQueued) -> Delivery | None:
    """How far an action has got by now, or None if nothing is known of it.

    The queue is asked before the log, since a courier logs a message before it removes it.
    """
    if find_queued(settings, record_id):
        return Delivery.QUEUED
    if not (action := logged_action(settings, record_id)):
        return None
    if action.decision == audit.QUEUED:  # It has left the queue, and no record says how.
        return IN_DOUBT
    found = of_record(action.to_dict())
    # An action that presses no keys has no delivery, and is done all the same.
    return Delivery.CONFIRMED if (action.decision, found) == (audit.ALLOW, NOTHING) else found


def for_key(outcome: Receipt | Error, presses_keys: bool) -> Delivery:
    """What a key notes of its call. `new` presses no keys, and its start counts as `confirmed`."""
    if presses_keys:
        return outcome.delivery
    if isinstance(outcome, Receipt):
        return Delivery.CONFIRMED
    # A host that hangs, or a caller that is interrupted, may still start the session.
    may_start = outcome.id and outcome.code in ("unresponsive", "interrupted")
    return IN_DOUBT if may_start else NOTHING


def of_key(noted: str | None, logged: Delivery | None) -> Delivery:
    """The delivery of the call that used a key, from what it `noted` and what `so_far` says."""
    if noted is None:  # Its caller was killed. With no record, it has typed nothing.
        return logged or NOTHING
    if noted == Delivery.QUEUED or logged == Delivery.REJECTED:  # It has moved on since.
        return logged or IN_DOUBT
    return Delivery(noted)


def of_queue_file(is_taken: bool) -> Delivery:
    """The delivery of a queued message that has to end on the evidence of its file alone."""
    return IN_DOUBT if is_taken else NOTHING


def of_unread(may_still_be_read: bool) -> Delivery:
    """The delivery of a message that an agent accepted, and had not read when it ended."""
    return step(Delivery.CONFIRMED, Step.BREAK_OFF if may_still_be_read else Step.REJECT)


def of_lost_call(logged_there: Delivery | None) -> Delivery:
    """The delivery of a request that has left for another machine, and brought no result."""
    return IN_DOUBT if logged_there in (None, NOTHING) else Delivery(logged_there)


def of_broadcast(deliveries: Sequence[Delivery], is_whole: bool) -> Delivery:
    """The delivery of a call to several sessions. It is `none` only if none has got anything."""
    made = [each for each in deliveries if each != NOTHING]
    if not made:
        return NOTHING
    least = (each for each in (Delivery.QUEUED, Delivery.SENT) if each in made)
    return next(least, made[0]) if is_whole else IN_DOUBT


def after_wait(delivery: Delivery, saw_rejection: bool) -> Delivery:
    """The delivery after the wait for a reply. Only a message that was typed can be rejected."""
    sources, rejected = STEPS[Step.REJECT]
    return rejected if saw_rejection and delivery in sources else delivery


# A receipt on an error.


@contextmanager
def carrying(settings: Settings, receipt: Receipt) -> Iterator[None]:
    """Put the receipt of a finished action on any failure in this block, which undoes nothing."""
    try:
        yield
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        raise_with_receipt(settings, error, receipt)


def raise_with_receipt(settings: Settings, error: BaseException, receipt: Receipt) -> NoReturn:
    failure = failures.of(settings, error)
    if failure.id != receipt.id:
        kept = ("session", "alias", "host", "id", "delivery", "repeated")
        failure._known = Attempt(**{k: v for k, v in vars(receipt).items() if k in kept})
        when = " after it had acted" if failure.code == "interrupted" else "; only the wait failed"
        failure.message += f"{when}, so do not repeat the call (id={receipt.id})"
        failure.next = failure.next or (command("wait", receipt.alias),)
    failures.raise_from(failure, error)
