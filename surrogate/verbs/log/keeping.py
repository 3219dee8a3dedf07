"""`log --start`, `--stop` and `--delete`."""

from surrogate import hosts
from surrogate.detect.observation import Observation
from surrogate.gateway import journaling
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.journal import catalog, files, limits, writer_control
from surrogate.model.actions import Action, Trait
from surrogate.model.caller import Context
from surrogate.model.errors import Ended, Failed, TimedOut, command
from surrogate.model.results.session import Receipt
from surrogate.model.screen import Screen
from surrogate.model.states import Status
from surrogate.verbs.log import finding


def start(context: Context, name: str) -> Receipt:
    if not context.settings.keeps_journals:
        raise Failed("no-journal", "SURROGATE_JOURNAL is off")
    with Gate(context, Request(Action.LOG_START, name)) as gate:
        if gate.call.seen.status == Status.ENDED:
            raise Ended(gate.call.alias)
        channel = gate.authorize()
        channel.permit().use(Trait.KEEPS_OUTPUT)
        journaling.keep_all(channel)
        folder = channel.seen.session.journal_folder
        if not (writer_control.ask(folder) and writer_control.is_alive(folder)):
            raise Failed("no-journal", f"the writer for {channel.call.alias} did not start")
    return channel.receipt()._replace(next=[channel.call.command("log")])


def stop(context: Context, name: str) -> Receipt:
    """After it, not even `run` keeps anything there."""
    with Gate(context, Request(Action.LOG_STOP, name)) as gate:
        channel = gate.authorize()
        channel.permit().use(Trait.DROPS_OUTPUT)
        channel.remember({"journal": files.NOTHING})
        _end_writer(channel)
    return channel.receipt()


def delete(context: Context, name: str) -> Receipt:
    listed = hosts.sessions(context.settings)
    target = finding.target(context, name, listed)
    if not catalog.about(target.folder):
        raise Failed("no-journal", f"{target.session.alias} has no journal", [command("log")])
    gone = None if target.is_listed else Observation(target.session, Screen(), status=Status.ENDED)
    with Gate(context, Request(Action.LOG_DELETE, target.session.alias), listed, gone) as gate:
        channel = gate.authorize()
        channel.permit().use(Trait.DROPS_OUTPUT)
        if channel.memory.get("journal") == files.ALL:
            channel.remember({"journal": files.COMMAND})
        _end_writer(channel)
        limits.remove(target.folder)
    return channel.receipt()


def _end_writer(channel: Channel) -> None:
    if not writer_control.ask(channel.seen.session.journal_folder, files.STOP):
        message = f"the writer for {channel.call.alias} has not ended yet; is it stopped?"
        raise TimedOut("busy", message, [command("log")])
