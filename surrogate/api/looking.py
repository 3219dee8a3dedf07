"""The Client's verbs that look at one session, or wait for it."""

from collections.abc import Sequence
from typing import Any, cast

from surrogate.api import arguments, transport
from surrogate.api.calling import Calling
from surrogate.api.transport import reaches, served
from surrogate.model.caller import Context
from surrogate.model.results.session import Explanation, Identity, Named, Outcome, Reading

WAIT_TIMEOUT = 30.0


class LookingVerbs(Calling):
    @reaches()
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

        return self._call(read, session, arguments.count(lines, "-n"), conversation)

    @served()
    def wait(
        self,
        session: str | Sequence[str],
        pattern: str | None = None,
        *,
        literal: bool = False,
        scrollback: bool = False,
        since: str | None = None,
        idle: float | str | None = None,
        or_message: bool = False,
        timeout: float | str = WAIT_TIMEOUT,
    ) -> Outcome:
        """Wait until a turn or command ends or needs an answer, or until a pattern appears.

        Gives an agent's `reply`, or a command's `output` and `exit_code`.

        Args:
            session: A session's name or alias. Of several, the first to finish is given.
            pattern: A regular expression, sought in what came after surrogate's last input.
            literal: The pattern is plain text.
            scrollback: Also search before the last input.
            since: Search after this `cursor` of an earlier result instead, or from `now`.
            idle: Wait for so many seconds of silence.
            or_message: Also stop waiting when a message comes for you.
            timeout: How long to wait, in seconds.
        """
        from surrogate.waiting.wait import wait

        def here(context: Context, names: list[str], **more: Any) -> Outcome:
            return self._for(context)._call(wait, names, **options | more)

        options: dict[str, Any] = {"pattern": pattern, "literal": literal, "scrollback": scrollback}
        options |= {"since": since, "idle": idle, "or_message": or_message, "timeout": timeout}
        if not transport.may_be_far(self, names := arguments.words(session)):
            return here(self._context(), names)
        from surrogate.remote import verbs

        given = transport.not_default(LookingVerbs.wait, options)
        return cast(Outcome, self._call(verbs.wait, names, given, here))

    @reaches()
    def explain(self, session: str) -> Explanation:
        """Give a session's kind and state, with the evidence and the rule behind each."""
        from surrogate.verbs.read import explain

        return self._call(explain, session)

    @reaches()
    def alias(self, session: str) -> Named:
        """Give a session's name, alias and host."""
        from surrogate.verbs import names

        return self._call(names.alias, session)

    def whoami(self) -> Identity:
        """Give the caller's own session, and how that is known."""
        from surrogate.verbs import names

        return self._call(names.whoami)
