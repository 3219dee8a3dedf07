"""A shell's status. It is `idle` only at its empty prompt, which `run` and `sweep` rely on."""

import os
import re

from surrogate.detect import foreground, prompts
from surrogate.detect.observation import Observation
from surrogate.detect.prompts import Line
from surrogate.model.screen import Screen
from surrogate.model.states import Status
from surrogate.store import session_state
from surrogate.system import processes

_SHELL_FILES = {*foreground.SHELLS, "busybox"}


def with_status(seen: Observation) -> Observation:
    """Add a shell's status to a look."""
    device, screen = seen.terminal, seen.screen
    line = _line(seen)
    if not device.line_mode and not _prompts_last(screen, line) and (asking := _at_dialog(seen)):
        return asking
    if _runs_builtin(seen):
        return _in_builtin(seen, line)
    if not device.line_mode and _asks_for_secret(screen, line):
        return seen.because(Status.AWAITING_SECRET, "the cursor follows a request for a secret")
    # A builtin's question can look like a REPL's prompt, and may mask what is typed.
    may_be_asking = prompts.names_a_secret(screen.line) or prompts.is_repl(screen.line)
    is_plain = line not in (Line.QUESTION, Line.ANSWER, Line.UNCLEAR) and not may_be_asking
    seen = seen._replace(takes_commands=is_plain)
    if device.unread or (device.line_mode and device.reading is False):
        return seen.because(Status.RUNNING, "the shell is not reading its terminal")
    if prompts.is_continuation(screen):
        return seen.because(Status.AWAITING_INPUT, "the shell wants the rest of a command")
    if line == Line.PROMPT:
        return _at_prompt(seen)
    seen = seen._replace(half_typed=line == Line.TYPED, has_answer=line == Line.ANSWER)
    if seen.program.busy or (line == Line.BLANK and _is_about_to_prompt(seen)):
        return seen.because(Status.RUNNING, "the shell has drawn no prompt yet")
    if line == Line.BLANK and not device.line_mode:
        if not prompts.reads_above(screen):  # A background job has printed over the prompt.
            return _at_prompt(seen)
        seen = seen._replace(takes_commands=False)
    if device.line_mode and not device.reading and line in (Line.BLANK, Line.UNCLEAR):
        return seen.because(Status.RUNNING, "the shell shows no prompt")
    litter = ", or what a program that has ended left there" if _is_littered(seen) else ""
    rules = {
        Line.TYPED: f"a half-typed line stands at its prompt{litter}",
        Line.QUESTION: "the cursor follows a question",
        Line.ANSWER: "the cursor follows a question and a text",
    }
    return seen.because(
        Status.AWAITING_INPUT, rules.get(line, "the cursor follows no known prompt")
    )


def _line(seen: Observation) -> Line:
    """What the cursor's line holds, by more than its look."""
    screen = seen.screen
    line = prompts.read_line(screen)
    if line == Line.PROMPT and any(screen.below_cursor) and _is_littered(seen):
        return Line.TYPED  # A command's output would be mixed with the rows that it is drawn over.
    if line not in (Line.PROMPT, Line.UNCLEAR) or prompts.is_shell_prompt(screen.line):
        return line
    # Nothing shows where a prompt with no sign ends, unless surrogate has typed there before.
    is_longer = prompts.extends(screen.line, session_state.load(seen.session).get("prompt"))
    return Line.TYPED if is_longer else line


def _is_littered(seen: Observation) -> bool:
    """Whether a full-screen program was killed here, and left its frame or the cursor hidden."""
    modes, program = seen.screen.modes, seen.program
    may_be_multiplexed = program.relay or program.is_remote
    return not modes.cursor_visible or (modes.alternate and not may_be_multiplexed)


def _prompts_last(screen: Screen, line: Line) -> bool:
    """Whether the cursor is at a prompt below all else, so that a dialog above is old output."""
    is_last = screen.modes.cursor_visible and not any(screen.below_cursor)
    is_choice = re.match(r"\W*\d+[.)] ", screen.rows[screen.cursor_y])
    return is_last and not is_choice and line not in (Line.BLANK, Line.UNCLEAR)


def _at_dialog(seen: Observation) -> Observation | None:
    """The look with its dialog, if this "shell" may be a relay to an agent that cannot be seen."""
    from surrogate.detect import agent

    if (dialog := agent.dialog_of_any(seen.screen)) and not _gets_the_keys(seen):
        asking = seen._replace(dialog=dialog)
        return asking.because(Status.AWAITING_APPROVAL, "the screen shows a dialog")
    return None


def _gets_the_keys(seen: Observation) -> bool:
    """Whether a real shell is known to read its command line. A dialog is then an old frame."""
    if seen.program.is_remote:
        return prompts.starts_with_login(seen.screen.before_cursor)
    # A process chooses its own name, but not that of the file that it was started from.
    file = os.path.basename(processes.program_path(seen.program.pid))
    is_real = re.sub(r"(-?[\d.]+|-static)?( \(deleted\))?$", "", file) in _SHELL_FILES
    return is_real and not _runs_builtin(seen) and not _shares_keyboard(seen)


def _runs_builtin(seen: Observation) -> bool:
    """Whether the line editor, through which this shell always prompts, is switched off.

    A line editor changes how the terminal maps Enter, and a builtin that reads keys does not. That
    tells a prompt from `read -n1`.
    """
    device = seen.terminal
    return seen.program.edits_lines and (device.line_mode or device.maps_enter)


def _in_builtin(seen: Observation, line: Line) -> Observation:
    device, screen = seen.terminal, seen.screen
    reads = prompts.reads_above(screen)
    wants_a_key = prompts.is_yes_no(screen.line) or prompts.wants_a_key(screen)
    wants_a_key |= bool(reads) and all(re.search(r"\s-\w*[nNk] ?1\b", call) for call in reads)
    # A read with a time limit polls, so it is not seen to block.
    may_read = device.reading or (device.reading is None and line == Line.QUESTION)
    if not device.line_mode and not device.echo and not wants_a_key and not seen.program.busy:
        return seen.because(Status.AWAITING_SECRET, "a builtin reads keys with echo off")
    if device.unread or not (may_read or (not device.line_mode and not seen.program.busy)):
        return seen.because(Status.RUNNING, "the shell is not reading its terminal")
    return seen.because(
        Status.AWAITING_INPUT, "a builtin is reading, and not the shell's line editor"
    )


def _asks_for_secret(screen: Screen, line: Line) -> bool:
    reads = prompts.reads_above(screen) if line == Line.QUESTION else []
    silent = [re.search(r"\s(-\w*s\w*|--silent)\b", call) for call in reads]
    # Many ordinary prompts end in `›`.
    is_worded = prompts.is_secret(screen.line) and not screen.line.endswith("› ")
    return is_worded or (bool(silent) and all(silent))


def _at_prompt(seen: Observation) -> Observation:
    """The status at what looks like an empty prompt, given what surrogate last did there."""
    stored = session_state.load(seen.session)
    if prompts.own_text(seen.screen, stored):
        typed = seen._replace(half_typed=True)
        return typed.because(Status.AWAITING_INPUT, "surrogate's own text stands at its prompt")
    job = stored.get("job")
    if job and not job.get("finished") and job["shell"] == seen.program.pid:
        from surrogate.detect import shell_jobs

        if not shell_jobs.shows_prompt_again(seen, job):
            asked = seen._replace(takes_commands=False)
            return asked.because(Status.AWAITING_INPUT, "its last command has not ended")
    return seen.because(Status.IDLE, "the shell is at its empty prompt")


def _is_about_to_prompt(seen: Observation) -> bool:
    """Whether the shell has drawn nothing yet, or a child such as starship makes its prompt."""
    return not any(seen.screen.rows) or _shares_keyboard(seen)


def _shares_keyboard(seen: Observation) -> bool:
    """Whether a child is in the shell's own process group, and so may read its terminal too."""
    shell = processes.get(seen.program.pid)
    groups = [child.group for child in processes.children(seen.program.pid)]
    return shell is not None and shell.group in groups
