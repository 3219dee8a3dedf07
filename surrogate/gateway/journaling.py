"""Starts a session's journal, as part of an action that the guards have allowed."""

from surrogate import hosts
from surrogate.gateway.channel import Channel
from surrogate.journal import catalog, files, reading, redaction_backlog, writer_control
from surrogate.model.errors import Ended, Error, Failed
from surrogate.system import processes


def keep_all(channel: Channel, from_start: bool = False) -> None:
    """Keep all of the session's output. Raises `no-journal`, with the cause, if it cannot."""
    _start(channel, files.ALL, from_start)
    channel.remember({"journal": files.ALL})


def keep_command(channel: Channel) -> bool:
    """Keep the output of one `run`. If it cannot, it warns, and the scrollback has to do."""
    chosen = channel.state.get("journal", files.COMMAND)
    # A full-screen program, such as another tmux, redraws a shell's output in any order.
    is_plain = not channel.seen.screen.modes.alternate
    if not (channel.call.settings.keeps_journals and chosen != files.NOTHING and is_plain):
        return False
    try:
        _start(channel, chosen, from_start=False)
    except Error as failure:
        channel.warnings.append(failure.message)
        return False
    return True


def _start(channel: Channel, keeps: str, from_start: bool) -> None:
    session = channel.seen.session
    folder = session.journal_folder
    try:
        if files.has_writer(folder):
            # It may be about to end with an earlier command, so it is looked for again.
            writer_control.ask(folder, files.KEEP_ALL if keeps == files.ALL else files.CATCH_UP)
        is_alive = files.has_writer(folder) and reading.head_of(folder).keeps != files.NOTHING
        if not is_alive:
            hosts.of(session).check_pipe(session)
        is_asked_for = keeps == files.ALL and channel.state.get("journal") != files.ALL
        agent = channel.call.actor.agent
        starter = (agent["owner"] if agent else "") if is_asked_for else None
        redaction_backlog.add(session)
        catalog.describe(session, channel.state, from_start, starter)
        if is_alive:
            return
        if not (root := processes.get(session.pid)):
            raise Ended(session.title)
        line = channel.seen.screen.line
        with writer_control.prepared(folder, keeps, root.pid, root.terminal, line) as writer:
            hosts.of(session).pipe(session, writer)
    except (Error, OSError) as failure:
        cause = failure.message if isinstance(failure, Error) else failure.strerror
        message = f"{session.title} keeps no journal, and has only its scrollback: {cause}"
        raise Failed("no-journal", message) from None
