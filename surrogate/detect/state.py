"""Looks at a session, and tells what kind of program it runs and what that is doing.

Evidence is taken in order of trust: the terminal and the process table, then what an agent says of
itself, and last the screen. The modules for agents and shells are imported only when one is met.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from surrogate import hosts
from surrogate.detect import foreground, prompts
from surrogate.detect.foreground import Program
from surrogate.detect.observation import Observation
from surrogate.hosts import holder
from surrogate.model.errors import Cancelled, Ended, Error
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.system import diagnostics, failures, processes, terminal
from surrogate.system.processes import Process
from surrogate.system.terminal import Terminal


def observe(session: Session) -> Observation:
    """Take one look at a session, to tell of it. A dialog that is with the grants is left out."""
    return look(session).veiled()


def look(session: Session) -> Observation:
    """Take one look at a session, to act on it. Any dialog counts, since it would take a key."""
    root = None if session.dead else processes.get(session.pid)
    if session.responsive and not session.dead and not (root and root.terminal):
        problem = f"the processes of {session.title} cannot be seen from here"
        failures.blame_sandbox(session.settings, problem)
    before, program = _keyboard(root)
    try:
        seen = with_screen(session, hosts.of(session).screen(session))
    except Ended:
        return Observation(session, Screen()).because(Status.ENDED, "its host no longer has it")
    changed = (seen.terminal, seen.program.pid) != (before, program.pid)
    if changed and seen.kind != Kind.AGENT and seen.status in (Status.IDLE, Status.AWAITING_INPUT):
        return seen.because(Status.RUNNING, "the terminal changed while its screen was read")
    return seen


def observe_all(
    sessions: Sequence[Session], scrollback: int = 0, wanted: Callable[[Screen], bool] | None = None
) -> list[Observation]:
    """Observe the sessions concurrently. One that does not answer is `unknown`.

    One whose screen is not `wanted` is left out, which spares the reading of its processes.
    """
    found = {}
    for name in {session.host for session in sessions}:
        on_host = [session for session in sessions if session.host == name]
        for session, screen in hosts.named(name).screens(on_host, scrollback):
            if isinstance(screen, Error):
                status = Status.ENDED if isinstance(screen, Ended) else Status.UNKNOWN
                found[session.key] = Observation(session, Screen()).because(status, screen.message)
            elif not wanted or wanted(screen):
                found[session.key] = with_screen_or_unknown(session, screen)
    return [found[session.key] for session in sessions if session.key in found]


def with_screen_or_unknown(session: Session, screen: Screen) -> Observation:
    try:
        return with_screen(session, screen).veiled()
    except Exception as error:
        return unreadable(session, error)._replace(screen=screen)


def unreadable(session: Session, error: Exception) -> Observation:
    """The look for a session whose reading has failed, so that a listing can show the others."""
    if isinstance(error, Cancelled):
        raise error
    if isinstance(error, Ended):
        return Observation(session, Screen()).because(Status.ENDED, error.message)
    cause = f"could not be read: {failures.of(session.settings, error).message}"
    diagnostics.warn(f"{session.title} {cause}")
    return Observation(session, Screen(), is_unreadable=True).because(Status.UNKNOWN, f"it {cause}")


def with_screen(session: Session, screen: Screen) -> Observation:
    """Complete a look whose screen has been read.

    The process is read after the screen, so that one that quit meanwhile is seen as ended.
    """
    root = None if session.dead else processes.get(session.pid)
    device, program = _keyboard(root)
    code = holder.exit_code(session.pid) if root else session.dead_status
    if root is None or device is None or code is not None:
        ended = Observation(session, screen, exit_code=code)
        return ended.because(Status.ENDED, "its program has exited")
    seen = interpret(Observation(session, screen, device, program))
    if seen.dialog and seen.profile:
        seen = seen._replace(is_with_grants=_is_with_grants(seen))
    return _as_agent_with_a_tool(seen) or seen


def _is_with_grants(seen: Observation) -> bool:
    """Whether a grant may answer the dialog. A pane that shows a zmx session goes by that."""
    from surrogate.detect import dialog_request
    from surrogate.hook import judging

    settings = seen.session.settings
    if (seen.session.host, seen.program.name) != ("tmux", "zmx"):
        return dialog_request.is_with_grants(seen)
    client = processes.get(seen.program.pid)
    if not (client and (settings.state_dir / judging.GRANTS).exists()):
        return False
    from surrogate.hosts.zmx import cli as zmx_cli

    with suppress(Error):
        listed = {each.handle: each for each in hosts.named("zmx").sessions(settings)}
        if session := listed.get(zmx_cli.attached_to(client) or ""):
            shown = look(session)
            is_old_frame = shown.hook and judging.has_just_approved(shown.hook.folder)
            return shown.is_with_grants if shown.dialog else bool(is_old_frame)
    return False


def _keyboard(root: Process | None) -> tuple[Terminal | None, Program]:
    """The program that gets the keys, and the terminal on which it reads them."""
    outer = terminal.inspect(root.terminal) if root else None
    if root is None or outer is None:
        return None, Program()
    program = foreground.of(root)
    if not program.relay:
        return outer, program
    if inner := terminal.inspect(program.terminal):
        return inner._replace(unread=inner.unread + outer.unread), program
    return outer, program._replace(hidden=True, is_shell=False, edits_lines=False)


def _as_agent_with_a_tool(seen: Observation) -> Observation | None:
    """The look at an agent of unknown name, if that is what was taken for a relay.

    Such an agent looks like one while it runs a tool on a terminal of its own.
    """
    program = seen.program
    if not program.relay or seen.kind == Kind.AGENT or program.name in foreground.VIEWERS:
        return None
    relay = processes.get(program.relay)
    device = terminal.inspect(relay.terminal) if relay else None
    if not (relay and device) or (seen.at_prompt and not any(seen.screen.below_cursor)):
        return None
    outer = Observation(seen.session, seen.screen, device, foreground.identify(relay))
    outer = interpret(outer._replace(program=outer.program._replace(is_shell=False)))
    return outer if outer.kind == Kind.AGENT else None


def quick_reading(session: Session) -> object:
    """A cheap reading that changes when a program ends, or starts to wait for input."""
    root = processes.get(session.pid)
    return root and (terminal.inspect(root.terminal), holder.exit_code(root.pid))


def interpret(seen: Observation) -> Observation:
    """Kind and status, from the screen, terminal and program in `seen`."""
    seen = _with_kind(seen)
    if seen.terminal.hides_input:
        return seen.because(Status.AWAITING_SECRET, "the terminal is in line mode with echo off")
    if seen.profile:
        from surrogate.detect import agent

        return agent.with_status(seen, seen.profile)
    if seen.kind == Kind.SHELL:
        from surrogate.detect import shell

        return shell.with_status(seen)
    if not seen.terminal.line_mode and _masks_a_secret(seen):
        return seen.because(Status.AWAITING_SECRET, "the cursor follows a request for a secret")
    if seen.terminal.unread and not seen.terminal.line_mode:
        return seen.because(Status.RUNNING, "it has not read its input yet")
    return _program_status(seen._replace(half_typed=_holds_typing(seen)))


def _with_kind(seen: Observation) -> Observation:
    program = seen.program
    rule = f"the foreground program is {program.name}"
    if program.profile:
        return seen._replace(kind=Kind.AGENT, kind_rule=rule, profile=program.profile)
    if program.is_shell:
        return seen._replace(kind=Kind.SHELL, kind_rule=rule)
    if seen.terminal.line_mode or program.name in foreground.VIEWERS:
        return seen._replace(kind_rule=rule)
    from surrogate.detect import agent

    line = seen.screen.before_cursor
    at_prompt = prompts.is_shell_prompt(line) and not seen.screen.modes.alternate
    if profile := agent.recognised(seen, at_prompt):
        rule += ", and it shows an agent's box or dialog"
        return seen._replace(kind=Kind.AGENT, kind_rule=rule, profile=profile)
    if program.is_remote and prompts.is_shell_prompt(line) and not prompts.is_repl(line):
        return seen._replace(kind=Kind.SHELL, kind_rule=f"{rule}, and it shows a shell's prompt")
    return seen._replace(kind_rule=rule)


def _masks_a_secret(seen: Observation) -> bool:
    """Whether a raw terminal asks for a secret, as behind ssh or where asterisks are drawn."""
    return seen.program.name not in foreground.VIEWERS and prompts.is_secret(seen.screen.line)


def _holds_typing(seen: Observation) -> bool:
    """Whether text follows the prompt of a REPL, or of a shell behind ssh."""
    screen, device = seen.screen, seen.terminal
    is_output = device.line_mode and not device.reading
    is_full_screen = screen.modes.alternate or seen.program.name in foreground.VIEWERS
    if is_output or is_full_screen or not screen.modes.cursor_visible:
        return False
    is_shell = seen.program.is_remote and prompts.has_typing(screen.line)
    return is_shell or prompts.is_repl_with_text(screen.line)


def _edits_an_answer(seen: Observation) -> bool:
    """Whether a line editor is open at a question. It polls, and so is not seen to read."""
    screen, program = seen.screen, seen.program
    if not seen.terminal.edits_line or program.is_remote or screen.modes.alternate:
        return False
    if program.name in foreground.SHELLS:  # In a script, only `read -e` opens the editor.
        return not program.busy
    is_progress = screen.line.endswith((" ", "..", "…")) or prompts.is_percent(screen.line)
    return prompts.has_answer(screen.line) and not (seen.half_typed or is_progress or program.busy)


def _program_status(seen: Observation) -> Observation:
    """The status of a program that is neither an agent nor a shell."""
    device, screen, program = seen.terminal, seen.screen, seen.program
    line = screen.before_cursor
    remote = program.is_remote and not device.line_mode
    reading = device.reading and not remote and not device.unread
    if program.busy and not reading:
        return seen.because(Status.RUNNING, f"{program.name} is computing")
    listening = reading or not device.line_mode or device.reading is None
    if listening and not screen.modes.alternate and prompts.is_repl(line):
        return seen.because(Status.IDLE, "the cursor follows a REPL's prompt")
    if _edits_an_answer(seen):
        asking = seen._replace(half_typed=False, has_answer=prompts.has_answer(screen.line))
        return asking.because(Status.AWAITING_INPUT, f"{program.name} is editing an answer")
    if reading:
        return seen.because(
            Status.AWAITING_INPUT, f"{program.name} is blocked reading the terminal"
        )
    # A program that polls its terminal is not seen to read it, so a yes/no question always counts.
    asks = prompts.is_question(line) or prompts.wants_a_key(screen)
    if prompts.is_yes_no(line) or prompts.wants_more(screen.line) or (listening and asks):
        return seen.because(Status.AWAITING_INPUT, "the screen ends in a question")
    if device.line_mode:
        return seen.because(Status.RUNNING, f"{program.name} is not reading the terminal")
    is_viewer = program.name in foreground.VIEWERS
    if is_viewer or prompts.is_pager(screen) or foreground.has_viewer(program):
        return seen.because(Status.AWAITING_INPUT, "a pager or an editor has the keyboard")
    if not screen.modes.alternate and line.rstrip().endswith((":", "：", "›", ">", "$")):
        return seen.because(
            Status.AWAITING_INPUT, "the terminal is raw and the cursor follows a prompt"
        )
    if not screen.modes.alternate and line.startswith("? "):
        return seen.because(Status.AWAITING_INPUT, "the terminal is raw and the line is a question")
    from surrogate.detect import agent

    if agent.shows_menu(screen):
        return seen.because(Status.AWAITING_INPUT, "the screen ends in a menu")
    return seen.because(Status.RUNNING, f"{program.name} shows no prompt")


class Activity:
    """Tells whether a session is worth another look, with no call to its host.

    A program shows a change by printing or by ending. Linux stamps a terminal's activity only once
    in 8 s, and within that time only the host can tell of new output.
    """

    def __init__(self, session: Session) -> None:
        root = None if session.dead else processes.get(session.pid)
        self._device, self._root = root.terminal if root else "", session.pid
        self._program = 0  # This one had the keyboard at the last look.
        self._signs: object = None
        self._looked = 0.0
        self.stamp = 0.0  # The terminal was last in use at this time.

    def is_due(self, files: object, busy_interval: float, quiet_interval: float) -> bool:
        """Whether to look now. `files` is a reading of whatever else matters to the caller."""
        has_left = self._program and not processes.exists(self._program)
        if self._read(files) != self._signs or has_left:
            return True
        # Until the stamp can move again, more output can hide behind it.
        may_hide_output = self._looked <= self.stamp + terminal.STAMP_STEP
        interval = busy_interval if may_hide_output else quiet_interval
        return abs(time.time() - self._looked) >= interval

    def before_look(self, files: object) -> None:
        self._looked, self._signs = time.time(), self._read(files)

    def after_look(self, seen: Observation) -> None:
        self._program = seen.program.pid

    def _read(self, files: object) -> object:
        self.stamp = (self._device and terminal.last_active(self._device)) or 0.0
        return self.stamp, processes.exists(self._root), files
