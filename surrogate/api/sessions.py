"""The Client's verbs for one session: typing, starting, reading, waiting, and its journal."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from surrogate.api import arguments
from surrogate.api.arguments import Machines
from surrogate.api.invoke import (
    BaseClient,
    each_of,
    failing_as_error,
    invoke,
    invoked,
    may_be_remote,
    without_defaults,
)
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.session import (
    Answered,
    Configured,
    Explanation,
    Identity,
    Journals,
    Log,
    Members,
    Named,
    Outcome,
    Outcomes,
    Ran,
    Reading,
    Receipt,
    Renamed,
    Restarted,
    Started,
)

if TYPE_CHECKING:
    from surrogate.api.broadcasts import Broadcast

TYPE_TIMEOUT, RUN_TIMEOUT, NEW_TIMEOUT = 600.0, 60.0, 30.0
WAIT_TIMEOUT = 30.0


def by_tags(client: BaseClient, tags: Mapping[str, str] | None, machine: Machines) -> "Broadcast":
    from surrogate.api.broadcasts import Broadcast

    return Broadcast(client, tags or {}, machine)


class SessionVerbs(BaseClient):
    @overload
    def type(
        self,
        session: str,
        text: str | None = ...,
        *,
        file: str | os.PathLike[str] | None = ...,
        message: bool = ...,
        command: bool = ...,
        queue: bool = ...,
        expires: float | str | None = ...,
        after: float | str | None = ...,
        key: str | None = ...,
        wait: bool = ...,
        or_message: bool = ...,
        follow_up: bool = ...,
        keep_newlines: bool = ...,
        stage: bool = ...,
        dry_run: bool = ...,
        ahead: bool = ...,
        timeout: float | str = ...,
    ) -> Outcome: ...

    @overload
    def type(
        self,
        *,
        tags: Mapping[str, str],
        text: str | None = ...,
        file: str | os.PathLike[str] | None = ...,
        expires: float | str | None = ...,
        after: float | str | None = ...,
        key: str | None = ...,
        follow_up: bool = ...,
        keep_newlines: bool = ...,
        dry_run: bool = ...,
        timeout: float | str = ...,
        machine: Machines = ...,
    ) -> Outcomes: ...

    @invoked
    def type(
        self,
        session: str | None = None,
        text: str | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        file: str | os.PathLike[str] | None = None,
        message: bool = False,
        command: bool = False,
        queue: bool = False,
        expires: float | str | None = None,
        after: float | str | None = None,
        key: str | None = None,
        wait: bool = False,
        or_message: bool = False,
        follow_up: bool = False,
        keep_newlines: bool = False,
        stage: bool = False,
        dry_run: bool = False,
        ahead: bool = False,
        timeout: float | str = TYPE_TIMEOUT,
        machine: Machines = None,
    ) -> Outcome | Outcomes:
        """Type text and submit it once. An agent gets it between bookends that name you.

        If it cannot safely join the agent's turn, it is `queued` until that ends.

        Args:
            session: A session's exact name or its alias, from `who`.
            text: Up to 128 KiB.
            tags: Instead of a session, queue it for each other agent with these tags. Give a `key`.
            file: Type this file's text instead.
            message: Refuse unless the target is an agent.
            command: Run the text as an agent's slash command with a sentence after it.
            queue: If the agent cannot take it now, as at a dialog, have it delivered when it can.
            expires: Give a queued message up after this long. Default: 1h.
            after: Hold a queued message for this long first, such as "30min".
            key: A repeat with this key, within 24 h, does nothing and gives the first result.
            wait: Wait for the reply, or the output.
            or_message: Also stop waiting when a message comes for you.
            follow_up: Deliver it after the agent's present turn, not into it.
            keep_newlines: Keep line breaks and tabs. Otherwise they become spaces.
            stage: Type without submitting.
            dry_run: Give the verdict and the exact bytes; type nothing.
            ahead: Type at once, even if nothing reads the terminal yet.
            timeout: How long to wait, in seconds. By default a program gets 30 s to start reading.
            machine: With `tags`, reach the agents on these machines, or on `all`.
        """
        from surrogate.verbs.type import Options, type_text

        options = Options(
            file=None if file is None else os.fspath(file),
            message=message,
            command=command,
            queue=queue,
            expires=expires,
            after=after,
            key=key,
            wait=wait,
            or_message=or_message,
            follow_up=follow_up,
            keep_newlines=keep_newlines,
            stage=stage,
            dry_run=dry_run,
            ahead=ahead,
            timeout=timeout,
            reader_timeout=None if timeout == TYPE_TIMEOUT else timeout,
        )
        if arguments.is_by_tags(session, tags):
            return by_tags(self, tags, machine).type(text, options)
        return type_text(self._context(), arguments.named(session, machine), text, options)

    @invoked
    def submit(self, session: str) -> Receipt:
        """Press Enter. On an agent, only for a message that surrogate left in its box.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.submit import submit

        return submit(self._context(), session)

    @invoked
    def clear(self, session: str) -> Receipt:
        """Take surrogate's own text back out of an agent's box.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.submit import clear

        return clear(self._context(), session)

    @invoked
    def send(self, session: str, keys: str | Sequence[str], *, dry_run: bool = False) -> Receipt:
        """Send keys in tmux's spelling (Enter, Up, C-u), and short words as text. Never Ctrl-C.

        Args:
            session: A session's exact name or its alias, from `who`.
            keys: One key or word, or a list of up to 256.
            dry_run: Give the verdict and the exact bytes; type nothing.
        """
        from surrogate.verbs.send import send

        return send(self._context(), session, arguments.words(keys), dry_run)

    @invoked
    def answer(
        self,
        session: str,
        choice: int | str | Sequence[int] | None = None,
        dialog: str = "",
        text: str | None = None,
    ) -> Answered:
        """Answer an agent's dialog. Anyone may decline.

        In a session that you started you may also approve once, answer a question or accept a
        plan. If the question has another part, that is the result's `dialog`.

        Args:
            session: A session's exact name or its alias, from `who`.
            choice: `yes`, `no`, `cancel`, a number or a label; with `multiple`, a list of numbers.
            dialog: The dialog's id, from `wait` or `read`. Closing a panel needs none.
            text: A free answer, if the dialog has `takes_text`.
        """
        from surrogate.verbs.answer import answer

        return answer(self._context(), session, arguments.choice(choice), dialog, text)

    @overload
    def cancel(self, session: str) -> Outcome: ...

    @overload
    def cancel(self, *, tags: Mapping[str, str], machine: Machines = ...) -> Outcomes: ...

    @invoked
    def cancel(
        self,
        session: str | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        machine: Machines = None,
    ) -> Outcome | Outcomes:
        """Stop an agent's turn by its own key. `interrupted` is false if it had none to stop.

        Args:
            session: A session's exact name or its alias, from `who`.
            tags: Instead of a session, stop each other agent with these tags.
            machine: With `tags`, stop the agents on these machines, or on `all`.
        """
        from surrogate.verbs.cancel import cancel

        if arguments.is_by_tags(session, tags):
            return by_tags(self, tags, machine).cancel()
        return cancel(self._context(), arguments.named(session, machine))

    @invoked
    def run(
        self,
        session: str,
        command: str,
        *,
        key: str | None = None,
        timeout: float | str = RUN_TIMEOUT,
    ) -> Ran:
        """Run a command in a shell at its prompt, and give its `output` and `exit_code`.

        After the timeout it goes on running: `wait` for it, or `interrupt` it.

        Args:
            session: A session's exact name or its alias, from `who`.
            command: A command line for bash, zsh, fish or dash.
            key: A repeat with this key, within 24 h, does nothing and gives the first result.
            timeout: How long to wait, in seconds.
        """
        from surrogate.verbs.run import run

        return run(self._context(), session, command, key, timeout)

    @invoked
    def interrupt(self, session: str) -> Receipt:
        """Send SIGINT to a job that you started with `run`, `type` or `new`.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.run import interrupt

        return interrupt(self._context(), session)

    @invoked
    def new(
        self,
        name: str | None = None,
        *,
        command: str | Sequence[str] | None = None,
        host: Literal["zmx", "tmux"] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        worktree: str | None = None,
        tags: Mapping[str, str] | None = None,
        untag: str | Sequence[str] | None = None,
        owner: str | None = None,
        retry: bool = False,
        stall: float | str | None = None,
        reports: bool = True,
        key: str | None = None,
        wait: bool = False,
        journal: bool = True,
        timeout: float | str = NEW_TIMEOUT,
        machine: str | None = None,
    ) -> Started:
        """Start a detached session, and give its alias once it takes input.

        Args:
            name: Of A-Z, a-z, 0-9, _ and -. Default: one made from the program's name.
            command: A program and its arguments, as a list. Default: a shell.
            host: Default: zmx, if it is installed.
            cwd: The folder to start in. Default: the caller's.
            worktree: Start in a git worktree of `cwd`, on this new or existing branch.
            tags: Labels that listings show and filter by.
            untag: Leave out the tags with these keys.
            owner: Give it to the agent in this session. An agent may not.
            retry: Tell its agent to go on after a usage limit or an outage.
            stall: After so many seconds with no progress a turn has stalled; 0 is never.
            reports: Tell its owner of its dialogs, failures, stalls and end.
            key: A repeat with this key, within 24 h, does nothing and gives the first result.
            wait: Wait for its output and exit code.
            journal: Keep its output for `log`, unless it is an agent.
            timeout: How long to wait, in seconds.
            machine: Start it on this machine. `cwd` then counts from the home folder there.
        """
        from surrogate.verbs.new import new
        from surrogate.verbs.set import checked

        return new(
            self._context(),
            name,
            argv=arguments.words(command or []),
            host=host,
            cwd=os.fspath(cwd or "."),
            branch=worktree,
            changes=checked(tags, arguments.words(untag or []), owner, retry, stall, reports),
            key=key,
            wait=wait,
            journal=journal,
            timeout=timeout,
        )

    @invoked
    def set(
        self,
        session: str,
        *,
        tags: Mapping[str, str] | None = None,
        untag: str | Sequence[str] | None = None,
        owner: str | None = None,
        retry: bool | None = None,
        stall: float | str | None = None,
        reports: bool | None = None,
    ) -> Configured:
        """Change the options that you name, of a session that you own, and give all its options.

        Args:
            session: A session's exact name or its alias, from `who`.
            tags: Add these labels, or replace their values.
            untag: Remove the tags with these keys.
            owner: Give it to the agent in this session. An agent may not.
            retry: Tell its agent to go on after a usage limit or an outage.
            stall: After so many seconds with no progress a turn has stalled; 0 is never.
            reports: Tell its owner of its dialogs, failures, stalls and end.
        """
        from surrogate.verbs.set import checked, set_options

        keys = [] if untag is None else arguments.words(untag)
        changes = checked(tags, keys, owner, retry, stall, reports)
        return set_options(self._context(), session, changes)

    @overload
    def restart(  # type: ignore[overload-overlap]  # A str is a sequence of str too.
        self,
        session: str,
        *,
        continue_turn: bool = ...,
        fresh: bool = ...,
        force: bool = ...,
        timeout: float | str = ...,
    ) -> Started: ...

    @overload
    def restart(
        self,
        session: Sequence[str] | None = ...,
        *,
        tags: Mapping[str, str] | None = ...,
        lost: bool = ...,
        continue_turn: bool = ...,
        fresh: bool = ...,
        force: bool = ...,
        timeout: float | str = ...,
        machine: Machines = ...,
    ) -> Restarted: ...

    @invoked
    def restart(
        self,
        session: str | Sequence[str] | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        lost: bool = False,
        continue_turn: bool = False,
        fresh: bool = False,
        force: bool = False,
        timeout: float | str = NEW_TIMEOUT,
        machine: Machines = None,
    ) -> Started | Restarted:
        """Start ended or lost sessions again, each with its alias, conversation and queue.

        Args:
            session: A session's exact name or its alias, from `who`, or a list of them.
            tags: Take the agents and shells that have these tags instead.
            lost: Take the agents and shells that went with their host instead.
            continue_turn: Tell each agent whose turn was cut off, once, to finish it.
            fresh: Give an agent a new conversation.
            force: End the session first, if it still runs.
            timeout: How long to wait until it takes input, in seconds.
            machine: With `tags` or `lost`, do it on these machines, or on `all`.
        """
        from surrogate.verbs import restart

        names = [] if session is None else arguments.words(session)
        if bool(names) == bool(tags or lost):
            raise BadInput("name the sessions to restart, or give --tag or --lost, but not both")
        arguments.check_one_place(next(iter(names), None), machine)
        context, seconds = self._context(), durations.seconds_of(timeout)
        if isinstance(session, str):
            options = restart.Options(fresh, force, continue_turn, seconds, continue_turn)
            return restart.restart(context, session, options)
        asked: dict[str, Any] = {"tags": {**(tags or {})}, "lost": lost, "timeout": seconds}
        asked |= {"continue_turn": continue_turn, "fresh": fresh, "force": force}
        if not ((machines := arguments.machines(machine)) or may_be_remote(self, names)):
            return self._restart_team(names, **asked)
        from surrogate.remote import verbs

        here = partial(self._restart_team, **asked)
        return cast(Restarted, verbs.restart(context, names, machines, asked, here))

    @invoked
    def _restart_team(
        self,
        sessions: Sequence[str],
        *,
        tags: Mapping[str, str],
        lost: bool,
        continue_turn: bool,
        fresh: bool,
        force: bool,
        timeout: float,
        dry_run: bool = False,
    ) -> Restarted:
        """Restart several sessions of this machine. A `dry_run` only tries their names."""
        from surrogate.verbs import team_restart
        from surrogate.verbs.restart import Options

        options = Options(fresh, force, continue_turn, timeout, keeps_pause=True)
        if dry_run:
            return team_restart.check_names(self._context(), sessions)
        if sessions:
            return team_restart.restart_named(self._context(), sessions, options)
        if not (tags or lost):
            raise BadInput("name the sessions to restart, or give --tag or --lost")
        return team_restart.restart_chosen(self._context(), tags, lost, options)

    @invoked
    def rename(self, session: str, name: str) -> Renamed:
        """Give a session a chosen alias, for as long as it lives.

        Args:
            session: A session's exact name or its alias, from `who`.
            name: The new alias, of A-Z, a-z, 0-9, _ and -.
        """
        from surrogate.verbs.names import rename

        return rename(self._context(), session, name)

    @invoked
    def read(
        self, session: str, lines: int | None = None, *, conversation: bool = False
    ) -> Reading:
        """Read a session's last lines, its state, and any dialog that it shows.

        Args:
            session: A session's exact name or its alias, from `who`.
            lines: Default: 20 lines, or 10 messages.
            conversation: Give an agent's last messages instead.
        """
        from surrogate.verbs.read import read

        return read(self._context(), session, arguments.count(lines, "-n"), conversation)

    @overload
    def wait(
        self,
        session: str | Sequence[str] | None = ...,
        pattern: str | None = ...,
        *,
        tags: Mapping[str, str] | None = ...,
        every: Literal[False] = ...,
        literal: bool = ...,
        scrollback: bool = ...,
        since: str | None = ...,
        idle: float | str | None = ...,
        or_message: bool = ...,
        timeout: float | str = ...,
        machine: Machines = ...,
    ) -> Outcome: ...

    @overload
    def wait(
        self,
        session: str | Sequence[str] | None = ...,
        *,
        tags: Mapping[str, str] | None = ...,
        every: Literal[True],
        or_message: bool = ...,
        timeout: float | str = ...,
        machine: Machines = ...,
    ) -> Outcomes: ...

    @invoked
    def wait(
        self,
        session: str | Sequence[str] | None = None,
        pattern: str | None = None,
        *,
        tags: Mapping[str, str] | None = None,
        every: bool = False,
        literal: bool = False,
        scrollback: bool = False,
        since: str | None = None,
        idle: float | str | None = None,
        or_message: bool = False,
        timeout: float | str = WAIT_TIMEOUT,
        machine: Machines = None,
    ) -> Outcome | Outcomes:
        """Wait until a turn or command ends or needs an answer, or until a pattern appears.

        Gives an agent's `reply`, or a command's `output` and `exit_code`.

        Args:
            session: A session's name or alias. Of several, the first to finish is given.
            pattern: A regular expression, sought in what came after surrogate's last input.
            tags: Instead of names, wait for the other sessions with these tags.
            every: Wait for all of the sessions, and give a result for each in `sessions`.
            literal: The pattern is plain text.
            scrollback: Also search before the last input.
            since: Search after this `cursor` of an earlier result instead, or from `now`.
            idle: Wait for so many seconds of silence.
            or_message: Also stop waiting when a message comes for you.
            timeout: How long to wait, in seconds.
            machine: With `tags`, wait for the sessions on these machines, or on `all`.
        """
        from surrogate.waiting.wait import wait

        options: dict[str, Any] = {"pattern": pattern, "literal": literal, "scrollback": scrollback}
        options |= {"since": since, "idle": idle, "or_message": or_message, "timeout": timeout}
        options["every"] = every
        if arguments.is_by_tags(session, tags):
            return by_tags(self, tags, machine).wait(options)
        context, names = self._context(), arguments.words(arguments.named(session, machine))
        if not may_be_remote(self, names):
            return wait(context, names, **options)
        from surrogate.remote import verbs

        def here(context: Context, names: list[str], **more: Any) -> Outcome | Outcomes:
            return invoke(context, partial(wait, context, names, **options | more))

        sent = without_defaults(SessionVerbs.wait, options) | (
            {"timeout": timeout} if every else {}
        )
        return cast(Outcome | Outcomes, verbs.wait(context, names, sent, here))

    @invoked
    def _members(self, tags: Mapping[str, str], look: bool) -> Members:
        """This machine's sessions with these tags, for another's broadcast."""
        from surrogate.verbs.broadcast import members

        return members(self._context(), tags, look)

    @invoked
    def explain(self, session: str) -> Explanation:
        """Give a session's kind and state, with the evidence and the rule behind each."""
        from surrogate.verbs.read import explain

        return explain(self._context(), session)

    @invoked
    def alias(self, session: str) -> Named:
        """Give a session's name, alias and host."""
        from surrogate.verbs import names

        return names.alias(self._context(), session)

    @invoked
    def whoami(self) -> Identity:
        """Give the caller's own session, and how that is known."""
        from surrogate.verbs import names

        return names.whoami(self._context())

    @invoked
    def log(
        self,
        session: str,
        *,
        last: int | None = None,
        cmd: str | None = None,
        grep: str | None = None,
        context: int = 0,
        lines: str | None = None,
        since: str | None = None,
        follow: bool = False,
        all: bool = False,
        timeout: float | str = WAIT_TIMEOUT,
    ) -> Log:
        """Read or search all that a session has printed, also after its end.

        Use it instead of running a command again.

        Args:
            session: A session's exact name or its alias.
            last: Only so many last lines or matches. Default: 100 lines, with no range or search.
            cmd: The output of the `run` with this `id`, or `last`.
            grep: Only lines that match this regular expression, each with its number.
            context: So many lines around each match.
            lines: A range of line numbers, as `A:B`.
            since: What came after this `cursor` of an earlier result.
            follow: If there is nothing to give, wait for a new line or for the session's end.
            all: Leave nothing out. Otherwise long output keeps 200 lines at each end.
            timeout: How long `follow` waits, in seconds.
        """
        from surrogate.verbs import log

        last, context = arguments.count(last, "-n"), arguments.count(context, "-C", least=0)
        asked = log.parsed(last, cmd, lines, since, grep, context, all)
        seconds = durations.seconds_of(timeout)
        if follow:
            return next(log.follow(self._context(), session, asked, seconds))
        return log.read(self._context(), session, asked)

    def log_follow(
        self,
        session: str,
        *,
        last: int | None = None,
        grep: str | None = None,
        context: int = 0,
        since: str | None = None,
    ) -> Iterator[Log]:
        """Like `log`, but it goes on to give new lines, with none left out, until the end."""
        from surrogate.verbs import log

        last, context = arguments.count(last, "-n"), arguments.count(context, "-C", least=0)
        if may_be_remote(self, [session]):
            from surrogate.remote import addressing, streams

            with failing_as_error(call := self._context()):
                here = addressing.sessions_here(call.settings)
                machine, session = addressing.locate(call.settings, session, here)
            if machine:
                given = {"last": last, "grep": grep, "context": context, "since": since}
                yield from each_of(
                    call, streams.journal(call, machine, {"session": session, **given})
                )
                return
        last = last or (None if since or grep else log.LAST)
        asked, call = log.parsed(last, None, None, since, grep, context, True), self._context()
        batches = log.follow(call, session, asked)
        told: list[str] = []
        while True:
            with failing_as_error(call) as warnings:
                batch = next(batches, None)
            if batch is None:
                return
            yield batch._warned([warning for warning in warnings if warning not in told])
            told = warnings

    @invoked
    def logs(self, *, machine: Machines = None) -> Journals:
        """List the journals with their sizes, newest first."""
        from surrogate.verbs.log import listing

        return listing(self._context())

    @invoked
    def log_start(self, session: str) -> Receipt:
        """Keep all of a session's output from now on."""
        from surrogate.verbs.log import start

        return start(self._context(), session)

    @invoked
    def log_stop(self, session: str) -> Receipt:
        """Keep no more of a session's output. What its journal has stays."""
        from surrogate.verbs.log import stop

        return stop(self._context(), session)

    @invoked
    def log_delete(self, session: str) -> Receipt:
        """Remove a session's journal. An agent may only where it started the session."""
        from surrogate.verbs.log import delete

        return delete(self._context(), session)
