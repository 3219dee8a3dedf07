"""One queued message, with its sender's rights and settings, which are stored with it."""

import time
from collections.abc import Sequence
from pathlib import Path

from surrogate import hosts, queue
from surrogate.audit import entry as audit
from surrogate.audit.redact import redact
from surrogate.detect import state
from surrogate.detect.agent import TurnObserver
from surrogate.detect.observation import Observation
from surrogate.gateway import text_input
from surrogate.gateway.delivery import NOTHING
from surrogate.gateway.guards.call import Call
from surrogate.identity.caller import ITSELF
from surrogate.identity.stored import restored_sender
from surrogate.model.actions import Action
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Failed
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Delivery, Status
from surrogate.queue import TAKEN, WAITING, Queued, blockers, undelivered
from surrogate.store import launch_specs, session_state

RENEWAL_INTERVAL = 60.0  # In a turn, a message's file is written anew once in so many seconds.


class PendingMessage:
    def __init__(self, own: Context, file: Path, message: Queued) -> None:
        self.file, self.message, self.id = file, message, message["id"]
        self.origin = queue.origin_of(file)
        self.context, self.actor = restored_sender(message["sender"], own, Via.QUEUE)
        self.settings = self.context.settings
        self.target = session_state.as_session(self.settings, message["target"])
        self.sessions: Sequence[Session] = ()
        self.turns = TurnObserver()

    @property
    def is_own(self) -> bool:
        """Whether surrogate itself sent it. Its loss is no need, since what it was about is one."""
        return self.actor.owner == ITSELF

    def find_target(self) -> bool:
        """Find the session or its restart, and say whether a host lists it."""
        self.sessions = hosts.sessions(self.settings)
        found = launch_specs.successor(self.origin, self.message["target"]["key"], self.sessions)
        self.target = found or self.target
        if found is None and session_state.is_alive(self._latest()):
            raise Failed("unresponsive", f"{self.target.title} runs, but no host lists it")
        return found is not None

    def look(self, is_listed: bool) -> Call:
        """The call that the guards would be given, but from a look with no lock."""
        gone = Observation(self.target, Screen(), status=Status.ENDED)
        seen = state.observe(self.target) if is_listed else gone
        request = blockers.request(self.message, self.target.alias)
        call = Call(
            self.id, self.context, request, self.actor, seen, session_state.load(self.target)
        )
        turn = self.turns.state(seen, call.state)
        return call._replace(strokes=tuple(text_input.strokes(call)), turn=turn)

    def outlast_turn(self) -> None:
        """Put the expiry off, since the agent is in a turn. Most calls need not write anything."""
        expires = time.time() + queue.LIFETIME
        if (
            self.message.get("outlasts_turn")
            and expires - self.message["expires"] > RENEWAL_INTERVAL
        ):
            self.message["expires"] = expires
            queue.rewrite(self.file, self.message)

    def outlast_loss(self) -> None:
        """Put the expiry off while the session is lost, and begin it anew with its restart."""
        spec = launch_specs.load(self.settings, self.origin)
        if not (spec and self.message.get("outlasts_turn")):
            return
        if not session_state.is_alive(latest := spec["session"]):
            self.message["expires"] = time.time() + RENEWAL_INTERVAL
        elif latest["key"] != self.message["target"]["key"]:
            self.message["expires"] = latest["known_at"] + queue.LIFETIME

    def log(self, decision: str, reason: str = "", **more: object) -> None:
        self._follow_restart()
        actor, said = self.actor, self.message["text"]
        entry = audit.Entry(self.context, self.id, Action.TYPE, self.target, actor.session, said)
        entry._replace(rights=actor.fields()).write(decision, reason, **more)

    def log_undelivered(self, reason: str, cause: str, delivery: Delivery = NOTHING) -> None:
        decision = audit.DENY if delivery == Delivery.NONE else audit.FAIL
        mark = {} if self.is_own else {"undelivered": True}
        self.log(decision, reason, message=cause, delivery=delivery, **mark)

    def give_up(self, reason: str, cause: str, delivery: Delivery = NOTHING) -> None:
        """End the message. On a full disk this raises, and the message stays until there is room.

        The note comes first, so that it tells a person even while the log cannot be written.
        """
        self._follow_restart()
        self.tell_person(reason, cause)
        self.log_undelivered(reason, cause, delivery)
        self.remove()

    def tell_person(self, reason: str, cause: str) -> None:
        if self.is_own:
            return
        note = undelivered.Undelivered(
            id=self.id,
            origin=self.origin,
            target=session_state.reference(self.target),
            sender=self.actor.alias,
            sender_title=self.actor.title,
            owners=[*self.actor.owners],
            reason=reason,
            message=redact(cause.encode(errors="replace").decode()),
            ended=time.time(),
        )
        undelivered.add(self.settings, note)

    def remove(self) -> None:
        for suffix in (TAKEN, WAITING):
            self.file.with_suffix(suffix).unlink(missing_ok=True)

    def _follow_restart(self) -> None:
        if (latest := self._latest())["key"] != self.target.key:
            self.target = session_state.as_session(self.settings, latest)

    def _latest(self) -> session_state.KnownSession:
        spec = launch_specs.load(self.settings, self.origin)
        return spec["session"] if spec else self.message["target"]
