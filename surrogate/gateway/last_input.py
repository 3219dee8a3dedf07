"""Notes each input in the session's state, for later waits and guards."""

import os
import time
from contextlib import suppress

from surrogate.audit.redact import MASK, after, redact
from surrogate.detect import prompts, watermarks
from surrogate.gateway import audit_records
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.call import Call
from surrogate.identity import rights
from surrogate.identity.caller import ITSELF
from surrogate.model import keys, text
from surrogate.model.actions import Action, Trait
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.store import session_state, watch_list
from surrogate.store.session_state import SessionState, TypedJob
from surrogate.system import processes

LINE_CHARS = 8192
WRITER_TIMEOUT = 1.0  # Typing waits this many seconds at most for a journal's writer.


def remember(channel: Channel, typed: str, also: SessionState | None = None) -> None:
    """Note the input, just before its first write. What may be a secret waits for `add_text`."""
    call = channel.call
    seen, before = call.seen, call.state
    unfinished = before.get("escape", "").encode() + call.data
    changes = SessionState(escape=keys.unfinished_escape(unfinished), unsubmitted=None)
    if audit_records.is_withheld(call):
        changes.update({"mark": watermarks.make(seen.screen, "", before.get("mark")), "line": ""})
        if call.action.has(Trait.TYPES_TEXT) and not call.data.endswith(keys.ENTER):
            changes["unseen_line"] = seen.program.pid
    else:
        changes.update(_of_text(channel, typed))
    if seen.profile:
        changes["agent"] = seen.program.pid
        if "launch" in before and before.get("agent") != seen.program.pid:
            changes["remains"] = seen.transcript_hints()
    else:
        changes["message"] = None
        changes["cursor"] = None if call.action.types_command else _cursor(seen.session)
    if seen.kind == Kind.SHELL and (seen.at_prompt or seen.half_typed):
        changes["typed_job"] = _typed_job(call)
    if _is_at_signless_prompt(call):
        changes["prompt"] = text.digest_of_words(seen.screen.line)
    if seen.at_prompt or call.data.endswith((keys.ENTER, keys.KILL_LINE)):
        changes.update({"edited": None, "unseen_line": None})
    if not seen.profile and (call.actor.agent or before.get("agent_commands")):
        commands = rights.commands_with_input(before, seen, call.actor.agent, call.data)
        changes["agent_commands"] = commands
    if job := before.get("job"):
        from surrogate.gateway import command_exit

        # Input after a job's end starts something new, so the old result is no longer news.
        ended = command_exit.concluded(call.context, seen, job, timed=False, has_lock=True)
        changes["job"] = None if ended else {**job, "typed_into": True}
    channel.remember({**changes, **_for_retries(call), **(also or {})})
    if seen.profile:  # A worker that began as a shell, or under an earlier release, is noted here.
        watch_list.note(seen.session, before)


def call_off_retry(channel: Channel) -> None:
    """Note an action that may press no key, as a cancel between turns does."""
    if changes := _for_retries(channel.call):
        channel.remember(changes)


def _for_retries(call: Call) -> SessionState:
    """The note that calls off a retry, also one that the watcher has yet to queue.

    An answer calls off none, since it may only close a menu that the retry waits behind.
    """
    counts = call.action != Action.ANSWER and call.actor.owner != ITSELF
    is_on = session_state.has_retry(call.state)
    return {"last_input": time.time()} if is_on and counts else {}


def add_text(channel: Channel, typed: str) -> None:
    """Store the text after all, and let it be logged, since the screen has echoed it."""
    channel.echoed = True
    channel.remember({**_of_text(channel, typed), "unseen_line": None})


def note_ends(channel: Channel) -> None:
    """Note that what an agent typed has ended, if the latest look shows the prompt again."""
    if channel.state.get("agent_commands") and watermarks.prompts_again(
        channel.seen, channel.state["mark"]
    ):
        ended = rights.commands_with_ends(channel.state, channel.seen, processes.now())
        channel.remember({"agent_commands": ended})


def _is_at_signless_prompt(call: Call) -> bool:
    seen, line = call.seen, call.seen.screen.line
    if seen.kind != Kind.SHELL or seen.half_typed or seen.has_answer or not line.strip():
        return False
    is_told_by_look = prompts.is_shell_prompt(line) or prompts.invites_an_answer(line)
    return seen.status != Status.RUNNING and not (is_told_by_look or call.state.get("line"))


def _cursor(session: Session) -> str | None:
    """The present end of the session's journal, if it has one that is up to date."""
    folder = session.journal_folder
    if not os.path.isdir(folder):  # This spares other sessions the imports.
        return None
    from surrogate.journal import reading, writer_control

    # A writer that is behind would show old output as new, so then the screen has to tell.
    with suppress(Error, OSError):
        if reading.head_of(folder) and writer_control.ask(folder, longest=WRITER_TIMEOUT):
            with reading.Journal(folder) as journal:
                if journal.is_whole_now:
                    return reading.make_cursor(journal, journal.kept.stop)
    return None


def _typed_job(call: Call) -> TypedJob | None:
    """What `interrupt` needs to know of a command line that this input enters."""
    seen = call.seen
    earlier = "" if seen.at_prompt else call.state.get("line", "")
    line, entered, _ = keys.line_after(earlier, call.data).partition("\n")
    if call.action.types_command or audit_records.is_withheld(call) or not entered:
        return None
    return TypedJob(
        owner=call.actor.owner,
        shell=seen.program.pid,
        since=processes.now() - processes.TICK,
        prompt=prompts.prompt_digests(seen.screen),
        mark=watermarks.make(seen.screen, line, None),
    )


def _of_text(channel: Channel, typed: str) -> SessionState:
    """The watermark and the line that this text leaves, without secrets."""
    call = channel.call
    seen, before = call.seen, call.state
    earlier = "" if seen.at_prompt else before.get("line", "")
    line = "" if seen.profile else keys.line_after(earlier, call.data).rpartition("\n")[2]
    watermark = watermarks.make(seen.screen, typed, before.get("mark"))
    if earlier:  # This input may be the rest of a secret that an earlier one began.
        harmless = text.squeezed(after(earlier, typed).partition(MASK)[0])
        watermark["echo"] = watermark["echo"][: len(harmless)]
        if line.startswith(earlier):
            line = earlier + after(earlier, line.removeprefix(earlier))
    return SessionState(mark=watermark, line=redact(line)[-LINE_CHARS:])
