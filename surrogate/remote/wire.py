"""What two surrogates say over ssh: a greeting, one request, and its answers.

Each is one line of JSON. A login can print anything, so the far end's lines start with a marker.
The caller answers each of the far end's beats with an empty line.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypedDict

from surrogate.model import results, views
from surrogate.model.caller import RemoteCaller, RemotePolicy, Wait
from surrogate.model.results import Frozen, audit_log, fleet, grants, machine, report, session
from surrogate.model.states import Delivery, Kind, NeedKind, Status
from surrogate.system import json_io

PROTOCOL = 1
MARKER = b"surrogate-far-end "
LONGEST_REQUEST = 2 * 2**20  # JSON can spell a text in six times its bytes.
BEAT_INTERVAL = 1.0  # The far end says this often, in seconds, that it still lives.
TIMEOUT = 20.0  # Either end takes so many seconds of silence for a lost link.

# Other releases send these names, and stored calls hold them. A class may move or be renamed, but
# its name here must stay.
CLASSES: dict[str, type[Frozen]] = {
    "results.base.Problem": results.Problem,
    "results.base.Result": results.Result,
    "results.session.Choice": session.Choice,
    "results.session.Dialog": session.Dialog,
    "results.session.Names": session.Names,
    "results.session.State": session.State,
    "results.session.Named": session.Named,
    "results.session.Receipt": session.Receipt,
    "results.session.Answered": session.Answered,
    "results.session.Renamed": session.Renamed,
    "results.session.Configured": session.Configured,
    "results.session.Outcome": session.Outcome,
    "results.session.Ran": session.Ran,
    "results.session.Started": session.Started,
    "results.session.NotRestarted": session.NotRestarted,
    "results.session.Restarted": session.Restarted,
    "results.session.HandedOff": session.HandedOff,
    "results.session.NoneFinished": session.NoneFinished,
    "results.session.Outcomes": session.Outcomes,
    "results.session.Member": session.Member,
    "results.session.Members": session.Members,
    "results.session.Attempt": session.Attempt,
    "results.session.Message": session.Message,
    "results.session.Reading": session.Reading,
    "results.session.Evidence": session.Evidence,
    "results.session.Explanation": session.Explanation,
    "results.session.Identity": session.Identity,
    "results.session.Paused": session.Paused,
    "results.session.BridgeState": session.BridgeState,
    "results.session.Bridges": session.Bridges,
    "results.fleet.Match": fleet.Match,
    "results.fleet.Need": fleet.Need,
    "results.fleet.Event": fleet.Event,
    "results.fleet.SessionRow": fleet.SessionRow,
    "results.fleet.Listing": fleet.Listing,
    "results.fleet.Summary": fleet.Summary,
    "results.fleet.Who": fleet.Who,
    "results.fleet.CurrentShell": fleet.CurrentShell,
    "results.fleet.LeftOut": fleet.LeftOut,
    "results.fleet.Live": fleet.Live,
    "results.fleet.Myself": fleet.Myself,
    "results.fleet.Teammate": fleet.Teammate,
    "results.fleet.Primer": fleet.Primer,
    "results.fleet.QuickRow": fleet.QuickRow,
    "results.fleet.QuickListing": fleet.QuickListing,
    "results.fleet.Skipped": fleet.Skipped,
    "results.fleet.Pruned": fleet.Pruned,
    "results.fleet.Excerpt": fleet.Excerpt,
    "results.fleet.Brief": fleet.Brief,
    "results.fleet.Briefed": fleet.Briefed,
    "results.fleet.NotBriefed": fleet.NotBriefed,
    "results.fleet.Briefs": fleet.Briefs,
    "results.fleet.BriefConfig": fleet.BriefConfig,
    "results.queue.QueuedMessage": fleet.QueuedMessage,
    "results.queue.UndeliveredMessage": fleet.UndeliveredMessage,
    "results.queue.Queue": fleet.Queue,
    "results.journal.Log": session.Log,
    "results.journal.JournalRow": session.JournalRow,
    "results.journal.Journals": session.Journals,
    "results.log.LoggedAction": audit_log.LoggedAction,
    "results.log.Timeline": audit_log.Timeline,
    "results.log.ShownAction": audit_log.ShownAction,
    "results.log.MessageTurn": audit_log.MessageTurn,
    "results.log.Trimmed": audit_log.Trimmed,
    "results.log.Finding": audit_log.Finding,
    "results.log.Verified": audit_log.Verified,
    "results.grants.CoveredSession": grants.CoveredSession,
    "results.grants.Grant": grants.Grant,
    "results.grants.Granted": grants.Granted,
    "results.grants.Grants": grants.Grants,
    "results.grants.GrantRevoked": grants.GrantRevoked,
    "results.machine.Checked": machine.Checked,
    "results.machine.Diagnosis": machine.Diagnosis,
    "results.machine.MachineRow": machine.MachineRow,
    "results.machine.MachineList": machine.MachineList,
    "results.machine.AgentSetup": machine.AgentSetup,
    "results.machine.RcFileState": machine.RcFileState,
    "results.machine.ShellSetup": machine.ShellSetup,
    "results.machine.LastSweep": machine.LastSweep,
    "results.machine.Scheduled": machine.Scheduled,
    "results.machine.Schedule": machine.Schedule,
    "results.machine.Unscheduled": machine.Unscheduled,
    "results.machine.Version": machine.Version,
    "results.machine.Link": machine.Link,
    "results.machine.Revoked": machine.Revoked,
    "results.machine.Address": machine.Address,
    "results.machine.TestedNotices": machine.TestedNotices,
    "results.report.Failure": report.Failure,
    "results.report.TurnCounts": report.TurnCounts,
    "results.report.Turns": report.Turns,
    "results.report.Command": report.Command,
    "results.report.Commit": report.Commit,
    "results.report.Checkout": report.Checkout,
    "results.report.SessionEnd": report.SessionEnd,
    "results.report.Totals": report.Totals,
    "results.report.Approval": report.Approval,
    "results.report.Tokens": report.Tokens,
    "results.report.SessionReport": report.SessionReport,
    "results.report.Report": report.Report,
    "page.Button": views.Button,
    "page.Card": views.Card,
    "page.Notice": views.Notice,
    "page.Fleet": views.Fleet,
    "page.Said": views.Said,
    "page.Passage": views.Passage,
    "page.Paths": views.Paths,
    "results.report.Mark": report.Mark,
    "page.Sight": views.FleetUpdate,
    "page.Picture": views.RemoteFrame,
}
_NAMES = {kind: name for name, kind in CLASSES.items()}
_ENUMS = {"ui_hint": Kind, "status": Status, "delivery": Delivery}
# Release 1.0 crashes on a kind of need that it does not know, so it is sent the nearest one that it
# does. The real kind travels under the key `newer`, which 1.0 ignores.
_NEEDS_FOR_1_0: dict[str, NeedKind] = {
    NeedKind.DRAFT: NeedKind.QUESTION,
    NeedKind.LOST: NeedKind.TURN_FAILED,
    NeedKind.CUT_OFF: NeedKind.TURN_FAILED,
    NeedKind.STALLED: NeedKind.TURN_FAILED,
}


class Hello(TypedDict):
    """The far end's first line."""

    protocols: list[int]
    version: str
    program: str  # What a person would run there.
    restricted: bool  # The key gives only an agent's rights.


class Request(TypedDict):
    protocol: int
    verb: str  # A method of the Client.
    arguments: dict[str, object]
    id: str
    number: int  # The first request under an id has 1.
    age: float  # How many seconds ago the first one left.
    visitor: RemoteCaller | None  # The remote caller. A call that only reads needs none.
    policy: RemotePolicy | None
    waits: list[Wait]
    file: str
    work_id: str
    reason: str


def line(content: Mapping[str, object]) -> bytes:
    return json_io.dumps(content) + b"\n"


def parsed(data: bytes) -> dict[str, Any]:
    """The object on a line. Raises ValueError for anything else."""
    if not isinstance(content := json_io.loads(data), dict):
        raise ValueError("it is no JSON object")
    return content


def encoded(value: object) -> object:
    """A result as it is sent. Unlike its public JSON, this has class and private attributes."""
    if isinstance(value, Frozen):
        values = {key: encoded(item) for key, item in vars(value).items()}
        sent = {"class": _NAMES[type(value)], "of": values}
        if isinstance(value, fleet.Need) and value.kind in _NEEDS_FOR_1_0:
            stand_in = {**values, "kind": _NEEDS_FOR_1_0[value.kind]}
            return {**sent, "of": stand_in, "newer": {"kind": value.kind}}
        return sent
    if isinstance(value, Mapping):
        return {"of": {key: encoded(item) for key, item in value.items()}}
    return [*map(encoded, value)] if isinstance(value, list | tuple) else value


def decoded(value: Any) -> Any:
    """Undo `encoded`. Attributes that only a later release knows are left out."""
    if isinstance(value, list):
        return [*map(decoded, value)]
    if not isinstance(value, dict):
        return value
    if "class" not in value:
        return {key: decoded(item) for key, item in value["of"].items()}
    if not (kind := CLASSES.get(value["class"])):
        raise ValueError(f"{value['class'][:40]!r} is no kind of result")
    sent = {**value["of"], **value.get("newer", {})}
    values = {key: decoded(item) for key, item in sent.items() if key in kind._attributes}
    for key in values.keys() & _ENUMS.keys():
        with suppress(ValueError):
            values[key] = _ENUMS[key](values[key])
    return kind(**values)
