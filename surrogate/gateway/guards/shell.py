"""Guards for shells and other plain programs: the line, who reads it, and whose job runs."""

from surrogate.detect import foreground, prompts, shell_jobs
from surrogate.detect.observation import Observation
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Refused, TimedOut
from surrogate.model.states import Kind, Status
from surrogate.system import processes

_REDRAW = b"\x0c"  # This is Ctrl-L.


def why_not_at_prompt(call: Call) -> str | None:
    seen = call.seen
    if seen.kind == Kind.UNKNOWN and seen.program.is_remote:
        return f"{seen.kind_rule}, and its screen shows no empty prompt"
    if seen.kind != Kind.SHELL:
        return seen.kind_rule
    if seen.program.is_shell and seen.program.name not in shell_jobs.SHELLS:
        return f"`run` speaks bash, zsh, fish and dash, not {seen.program.name}"
    return None if seen.at_prompt else seen.status_rule


def not_at_prompt(call: Call) -> None:
    if cause := why_not_at_prompt(call):
        message = f"{call.title} is not a shell at its prompt: {cause}"
        seen, next_commands = call.seen, [call.command("read")]
        if seen.half_typed:
            next_commands += _commands_past_typing(call)
        elif seen.status == Status.AWAITING_INPUT:
            next_commands += ["surrogate help type", call.command("handoff")]
        else:
            next_commands.append(call.command("wait"))
        raise Refused("not-at-prompt", message, *next_commands)


def half_typed(call: Call) -> None:
    """Refuse input that would join text on the line which surrogate did not put there."""
    if not holds_anothers_typing(call) or call.data == _REDRAW:
        return
    # The last call may have left text that surrogate cannot recognise, since it was not stored or
    # a program has read a part of it.
    staged_in = call.state.get("unseen_line")
    if call.data == keys.KILL_LINE and (staged_in or call.state.get("unsubmitted")):
        return
    if call.data == keys.ENTER and staged_in == call.seen.program.pid:
        return
    message = f"the line in {call.title} holds text that surrogate did not put there"
    if _is_covered(call):
        message = f"output covers the prompt in {call.title}, so its line may not be empty"
    elif call.seen.has_answer:
        message = f"the question in {call.title} has an answer filled in, which the text would join"
        next_commands = call.command("submit"), call.command("send", "C-u"), call.command("handoff")
        raise Refused("draft", message, call.command("read"), *next_commands)
    raise Refused("draft", message, call.command("read"), *_commands_past_typing(call))


def holds_anothers_typing(call: Call) -> bool:
    seen = call.seen
    if _is_covered(call):
        return True
    # Keys may accept or edit a question's default, but a text would be joined to it.
    has_text = seen.half_typed or (seen.has_answer and call.action.has(Trait.TYPES_TEXT))
    return has_text and not prompts.is_all_ours(seen.screen, call.state)


def _is_covered(call: Call) -> bool:
    """Whether output hides the line. `run` may go on: after other text, its line cannot parse."""
    is_unseen = call.seen.at_prompt and prompts.is_covered(call.seen.screen)
    return is_unseen and not call.action.types_command


def _commands_past_typing(call: Call) -> list[str]:
    """What to do about a half-typed line. Only surrogate's own text may be deleted."""
    if not holds_anothers_typing(call):
        return [call.command("send", "C-u")]
    # What looks like typing may be stray output, which goes when the line is drawn anew.
    has_no_editor = call.seen.terminal.line_mode or call.seen.program.name == "dash"
    redraw = [] if has_no_editor else [call.command("send", "C-l")]
    return [*redraw, call.command("handoff")]


def would_type_ahead(call: Call) -> bool:
    """Whether the call has text or an Enter for a terminal that nothing reads."""
    request = call.request
    # A message is refused there at once, and so is an answer whose question has gone.
    if not call.enters_text or request.ahead or request.agents_only or request.question:
        return False
    presses = keys.presses(b"".join(keys.parse(word).data for word in request.words))
    only_edits = presses and not any(keys.is_text(key) or key in "\r\n" for key in presses)
    return not only_edits and nobody_reads(call.seen)


def nobody_reads(seen: Observation) -> bool:
    """Whether it is known that nothing reads the terminal. A raw one is meant to be read."""
    device, program = seen.terminal, seen.program
    if seen.profile or seen.status != Status.RUNNING or device.reading is not False:
        return False
    if program.hidden or not (device.line_mode or program.is_shell):
        return False
    root = processes.get(seen.session.pid)
    everyone = [root, *processes.descendants(root.pid)] if root else []
    job = (p for p in everyone if p.terminal == program.terminal and p.group == p.foreground)
    return not any(processes.may_poll(process.pid, program.terminal) for process in job)


def not_reading(call: Call) -> None:
    """Refuse text that nothing reads. The next reader may be a password prompt, or the shell."""
    if call.nobody_reads:
        message = (
            f"{call.seen.program.name} in {call.title} is not reading its terminal, so nothing was "
            "typed; `type --ahead` leaves text for whatever reads next"
        )
        raise TimedOut("timeout", message, [call.command("wait"), "surrogate help type"])


def not_yours(call: Call) -> None:
    """Refuse a signal for anything but a job that the caller has started."""
    if call.seen.kind == Kind.AGENT:
        message = f"{call.title} is an agent, which a signal could end; `cancel` stops its turn"
        raise Refused("not-yours", message, call.command("cancel"), call.command("read"))
    if not _is_callers_job(call):
        message = f"{call.title} runs no job that you started with `run`, `type` or `new`"
    elif cause := _why_no_signal_reaches(call):
        message = f"the job in {call.title} {cause}, so only a person's Ctrl-C can stop it"
    else:
        return
    raise Refused("not-yours", message, call.command("read"), call.command("handoff"))


def _is_callers_job(call: Call) -> bool:
    seen, job, launch = call.seen, call.state.get("job"), call.state.get("launch")
    if launch and launch["is_job"]:
        return launch["owner"] in call.actor.owners
    if job and not job.get("finished") and job.get("owner") in call.actor.owners:
        return shell_jobs.is_running(seen, job)
    typed = call.state.get("typed_job")
    is_callers = typed and typed["owner"] in call.actor.owners
    return bool(typed and is_callers and shell_jobs.is_typed_job_running(seen, typed))


def _why_no_signal_reaches(call: Call) -> str | None:
    program, launch = call.seen.program, call.state.get("launch")
    if (group := foreground.group_of(program)) and not processes.may_signal(group):
        return "runs as another user"
    # A signal would end ssh itself. That is right only where ssh is the job that `new` started.
    if program.is_remote and not call.seen.terminal.line_mode and not (launch and launch["is_job"]):
        return "runs behind ssh, a container or the like"
    return None
