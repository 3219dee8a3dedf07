"""At the far end: doing a remote call once, however often its caller asks again under the same id.

A call's file has one JSON object a line: the number of each request, each record that was logged,
and the result. It is only ever appended to, and whoever runs the call holds its lock.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, cast

from surrogate import store
from surrogate.audit import entry as audit
from surrogate.gateway import delivery, idempotency
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import Cancelled, Error, Failed, Unconfirmed, command
from surrogate.model.results import Frozen, Result
from surrogate.model.results.session import Attempt
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.remote import wire
from surrogate.system import paths, polling
from surrogate.system.json_io import Record

CHECKS_EVERY = 0.25  # A request looks this often, in seconds, for a later one under its id.
_OF_SCREEN = ("dialog", "tail", "prompt", "output", "reply")


class _CallFiles(store.RecordKind[Record]):
    """The files of far calls. Each is appended to and never replaced, so it is its own lock."""

    def read(self, file: Path) -> Record:
        """All values of each key, in the order of their lines. A torn line is left out."""
        noted: Record = {}
        for line in filter(None, file.read_bytes().splitlines()):
            with suppress(ValueError):
                self.check_format(file, entry := wire.parsed(line))
                for key, value in entry.items():
                    noted.setdefault(key, []).append(value)
        return noted

    def lock_of(self, file: Path) -> Path:
        return file


_CALLS = _CallFiles(
    "calls", Record, lifetime=idempotency.KEPT_FOR, sweeps_every=HOUR, suffix=".jsonl"
)


class FarCall:
    """The notes on one call from another machine."""

    def __init__(self, settings: Settings, machine: str, record_id: str) -> None:
        self._file = _CALLS.file(settings, f"{text.digest(machine):x}-{record_id}")
        paths.make_folder(self._file.parent)
        with suppress(FileNotFoundError):
            _CALLS.read(self._file)  # Nothing may be added to a file of a later format.
        _CALLS.sweep(settings)

    def note(self, kind: str, value: object) -> None:
        """Append a line. It begins with a line end, so one that a crash tore spoils no other."""
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            file.write(b"\n" + wire.line({"v": _CALLS.version, kind: value}))

    def noted(self, kind: str) -> list[Any]:
        return list(_CALLS.read(self._file).get(kind, []))

    def held(self) -> AbstractContextManager[None]:
        """Lock the call. This waits while an earlier request runs, unless its own caller leaves."""
        return _CALLS.locked(self._file, math.inf)


class Deduplicator:
    """Runs one request, or answers it from what an earlier request under its id has done."""

    def __init__(
        self, context: Context, request: wire.Request, action: Action, is_keyed: bool
    ) -> None:
        """`is_keyed` says that the verb knows a repeat by itself, and takes up its wait again."""
        assert context.caller.incoming
        self._context, self._request, self._incoming = context, request, context.caller.incoming
        self._is_keyed, self._may_resume = is_keyed, is_keyed or action == Action.HANDOFF
        self._call = FarCall(
            context.settings, self._incoming.remote_caller["machine"], request["id"]
        )
        self._has_acted, self._next_check = False, polling.Deadline(CHECKS_EVERY)

    def once(
        self, run: Callable[[Context], Result], tell: Callable[[Mapping[str, Any]], None]
    ) -> Result:
        """Run the call unless that was done. `tell` gets its audit records, earlier ones too."""

        def on_record(record: Mapping[str, Any]) -> None:
            self._keep(record)
            tell(record)

        self._incoming.on_record = on_record
        self._call.note("request", self._request["number"])
        with polling.cancelled_by(self._check), self._call.held():
            # A request can be overtaken on its way, and its caller may have heard `none` by now.
            if self._is_superseded():
                raise Cancelled
            for record in (earlier := self._call.noted("record")):
                self._has_acted |= _is_acting(record)
                tell(record)
            if stored := self._call.noted("result"):
                return cast(Result, wire.decoded(stored[-1]))
            is_forgotten = self._request["age"] > idempotency.KEPT_FOR - HOUR
            if is_forgotten or (self._has_acted and not self._may_resume):
                return in_doubt(self._request)
            # The verb can miss its key, as when a cut hides that sshd started this. A new action,
            # or even a refusal under the same id, would then undo what the log says of the first.
            may_have_acted = delivery.may_have_acted(self._last_of(earlier))
            self._incoming.may_act = not (self._is_keyed and may_have_acted)
            caller = self._context.caller._replace(check_cancelled=self._check)
            had_acted, result = self._has_acted, run(self._context._replace(caller=caller))
            if had_acted and result.error and not getattr(result, "id", None):
                return in_doubt(self._request)  # It failed before it could see that it is a repeat.
            if had_acted and getattr(result, "delivery", None) == Delivery.CONFIRMED:
                self._log_outcome()
            was_cancelled = result.error and result.error.code == Cancelled.CODE
            if not (was_cancelled or (self._is_keyed and self._has_acted)):
                with suppress(OSError):
                    self._call.note("result", wire.encoded(_without_screen(result)))
            return result

    def _last_of(self, records: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
        """The latest decision about the call's own action. It is empty if there is none."""
        own = (each for each in reversed(records) if each["id"] == self._request["id"])
        return next((each for each in own if each["decision"] != audit.RESULT), {})

    def _log_outcome(self) -> None:
        """Log a delivery that the transcript confirms, if its request was killed first."""
        attempt = self._last_of(self._call.noted("record"))
        if attempt.get("decision") != audit.ATTEMPT:
            return
        from surrogate.audit import log, timeline

        settings = self._context.settings
        found = delivery.step(delivery.of_record(attempt), delivery.Step.FOUND)
        record = {**attempt, "decision": audit.ALLOW, "delivery": found}
        with suppress(Error):
            if all(r["decision"] != audit.ALLOW for r in timeline.find(settings, attempt["id"])):
                log.append(settings, record)
                self._incoming.on_record(record)

    def _check(self) -> None:
        """Raise Cancelled if the caller has left or has asked again, and it is safe to stop."""
        if self._has_acted and not self._may_resume:
            return  # What is left is short, and its result could not be had again.
        if check := self._context.caller.check_cancelled:
            check()
        # After a link has died silently, nothing else tells that the caller is on a new one.
        if not self._next_check.left():
            self._next_check = polling.Deadline(CHECKS_EVERY)
            if self._is_superseded():
                raise Cancelled

    def _is_superseded(self) -> bool:
        return bool(max(self._call.noted("request"), default=0) > self._request["number"])

    def _keep(self, record: Mapping[str, Any]) -> None:
        try:
            self._call.note("record", record)
        except OSError as error:
            if record["decision"] == audit.ATTEMPT:  # A second request would not know of this one.
                raise Failed("system", f"the call cannot be noted: {error}") from None
        self._has_acted |= _is_acting(record)


def in_doubt(request: wire.Request) -> Result:
    """The result for a call that may have been done, and so must not be repeated."""
    message = "an earlier request broke off, and may have done it; do not repeat the call"
    error = Unconfirmed("unconfirmed", message, [command("audit", "show", request["id"])])
    error._known = Attempt(id=request["id"], delivery=delivery.IN_DOUBT)
    return error.result


def _is_acting(record: Mapping[str, Any]) -> bool:
    return record.get("decision") not in (audit.DENY, audit.RESULT)


def _without_screen(value: Any) -> Any:
    """The result without screen text, which can show a secret and would lie on disk for a day."""
    if isinstance(value, tuple):
        return tuple(map(_without_screen, value))
    if not isinstance(value, Frozen):
        return value
    kept = {key: _without_screen(item) for key, item in vars(value).items()}
    kept |= {"snippet": ""} if "snippet" in kept else {}
    return type(value)(**{key: item for key, item in kept.items() if key not in _OF_SCREEN})
