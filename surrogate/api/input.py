"""The Client's verbs that change one session."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal

from surrogate.api import arguments
from surrogate.api.calling import Calling
from surrogate.api.transport import reaches
from surrogate.model.actions import Action
from surrogate.model.results.session import Answered, Outcome, Ran, Receipt, Renamed, Started

TYPE_TIMEOUT, RUN_TIMEOUT, NEW_TIMEOUT = 600.0, 60.0, 30.0


class InputVerbs(Calling):
    @reaches(Action.TYPE)
    def type(
        self,
        session: str,
        text: str | None = None,
        *,
        file: str | os.PathLike[str] | None = None,
        message: bool = False,
        command: bool = False,
        queue: bool = False,
        expires: float | str | None = None,
        key: str | None = None,
        wait: bool = False,
        or_message: bool = False,
        follow_up: bool = False,
        keep_newlines: bool = False,
        stage: bool = False,
        dry_run: bool = False,
        ahead: bool = False,
        timeout: float | str = TYPE_TIMEOUT,
    ) -> Outcome:
        """Type text and submit it once. An agent gets it between bookends that name you.

        If it cannot safely join the agent's turn, it is `queued` until that ends.

        Args:
            session: A session's exact name or its alias, from `who`.
            text: Up to 128 KiB.
            file: Type this file's text instead.
            message: Refuse unless the target is an agent.
            command: Run the text as an agent's slash command with a sentence after it.
            queue: If the agent cannot take it now, as at a dialog, have it delivered when it can.
            expires: Give a queued message up after this long. Default: 1h.
            key: A repeat with this key, within 24 h, does nothing and gives the first result.
            wait: Wait for the reply, or the output.
            or_message: Also stop waiting when a message comes for you.
            follow_up: Deliver it after the agent's present turn, not into it.
            keep_newlines: Keep line breaks and tabs. Otherwise they become spaces.
            stage: Type without submitting.
            dry_run: Give the verdict and the exact bytes; type nothing.
            ahead: Type at once, even if nothing reads the terminal yet.
            timeout: How long to wait, in seconds. At the default, text waits 30 for a reader.
        """
        from surrogate.verbs.type import Options, type_text

        options = Options(
            file=None if file is None else os.fspath(file),
            message=message,
            command=command,
            queue=queue,
            expires=expires,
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
        return self._press(type_text, session, text, options)

    @reaches(Action.SUBMIT)
    def submit(self, session: str) -> Receipt:
        """Press Enter. On an agent, only for a message that surrogate left in its box.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.submit import submit

        return self._press(submit, session)

    @reaches(Action.CLEAR)
    def clear(self, session: str) -> Receipt:
        """Take surrogate's own text back out of an agent's box.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.submit import clear

        return self._press(clear, session)

    @reaches(Action.SEND)
    def send(self, session: str, keys: str | Sequence[str], *, dry_run: bool = False) -> Receipt:
        """Send keys in tmux's spelling (Enter, Up, C-u), and short words as text. Never Ctrl-C.

        Args:
            session: A session's exact name or its alias, from `who`.
            keys: One key or word, or a list of up to 256.
            dry_run: Give the verdict and the exact bytes; type nothing.
        """
        from surrogate.verbs.send import send

        return self._press(send, session, arguments.words(keys), dry_run)

    @reaches(Action.ANSWER)
    def answer(self, session: str, choice: int | str, dialog: str = "") -> Answered:
        """Answer an agent's dialog: decline, or approve once in a session that you started.

        Args:
            session: A session's exact name or its alias, from `who`.
            choice: A choice's number or label, or `cancel`.
            dialog: The dialog's id, from `wait` or `read`. Closing a panel needs none.
        """
        from surrogate.verbs.answer import answer

        return self._press(answer, session, choice, dialog)

    @reaches(Action.CANCEL)
    def cancel(self, session: str) -> Outcome:
        """Stop an agent's turn by its own key. `interrupted` is false if it had none to stop.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.cancel import cancel

        return self._press(cancel, session)

    @reaches(Action.RUN)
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

        return self._press(run, session, command, key, timeout)

    @reaches(Action.INTERRUPT)
    def interrupt(self, session: str) -> Receipt:
        """Send SIGINT to a job that you started with `run`, `type` or `new`.

        Args:
            session: A session's exact name or its alias, from `who`.
        """
        from surrogate.verbs.run import interrupt

        return self._act(interrupt, session)

    @reaches(Action.NEW)
    def new(
        self,
        name: str | None = None,
        *,
        command: str | Sequence[str] | None = None,
        host: Literal["zmx", "tmux"] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        tags: Mapping[str, str] | None = None,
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
            tags: Labels that listings show and filter by.
            key: A repeat with this key, within 24 h, does nothing and gives the first result.
            wait: Wait for its output and exit code.
            journal: Keep its output for `log`, unless it is an agent.
            timeout: How long to wait, in seconds.
            machine: Start it on this machine. `cwd` then counts from the home folder there.
        """
        from surrogate.verbs.new import new

        return self._act(
            new,
            name,
            argv=arguments.words(command or []),
            host=host,
            cwd=os.fspath(cwd or "."),
            tags=tags or {},
            key=key,
            wait=wait,
            journal=journal,
            timeout=timeout,
        )

    @reaches(Action.RESTART)
    def restart(
        self,
        session: str,
        *,
        fresh: bool = False,
        force: bool = False,
        timeout: float | str = NEW_TIMEOUT,
    ) -> Started:
        """Start an ended session from `new` again, with its alias, conversation, queue and workers.

        Args:
            session: A session's exact name or its alias, from `who`.
            fresh: Give an agent a new conversation.
            force: End the session first, if it still runs.
            timeout: How long to wait until it takes input, in seconds.
        """
        from surrogate.verbs.restart import restart

        return self._act(restart, session, fresh, force, timeout)

    @reaches(Action.RENAME)
    def rename(self, session: str, name: str) -> Renamed:
        """Give a session a chosen alias, for as long as it lives.

        Args:
            session: A session's exact name or its alias, from `who`.
            name: The new alias, of A-Z, a-z, 0-9, _ and -.
        """
        from surrogate.verbs.names import rename

        return self._call(rename, session, name)
