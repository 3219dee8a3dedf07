"""Guards on a shell's command line, and on `interrupt`."""

from surrogate.guards.case import Case
from surrogate.observe import command_line, foreground, state
from surrogate.result import Refusal
from surrogate.system import processes


def why_not_at_prompt(case: Case) -> str | None:
    from surrogate.observe import jobs

    seen = case.seen
    if seen.kind == state.UNKNOWN and seen.program.is_remote:
        return f"{seen.kind_rule}, and its screen shows no empty prompt"
    if seen.kind != state.SHELL:
        return seen.kind_rule
    if seen.program.is_shell and seen.program.name not in jobs.SHELLS:
        return f"`run` speaks bash, zsh, fish and dash, not {seen.program.name}"
    return None if seen.at_prompt else seen.status_rule


def not_at_prompt(case: Case) -> None:
    if case.action == "run" and (cause := why_not_at_prompt(case)):
        message = f"{case.alias} is not a shell at its prompt: {cause}"
        seen, ways = case.seen, [case.command("read")]
        if seen.half_typed:
            ways += _ways_past_typing(case)
        elif seen.status == state.AWAITING_INPUT:
            ways += ["surrogate help type", case.command("handoff")]
        else:
            ways.append(case.command("wait"))
        raise Refusal("not-at-prompt", message, *ways)


def holds_anothers_typing(case: Case) -> bool:
    return case.seen.half_typed and not command_line.is_all_ours(case.seen.screen, case.memory)


def half_typed(case: Case) -> None:
    if case.action == "type" and holds_anothers_typing(case):
        message = f"the line in {case.alias} holds text that surrogate did not put there"
        raise Refusal("draft", message, case.command("read"), *_ways_past_typing(case))


def _ways_past_typing(case: Case) -> list[str]:
    """Surrogate's own text may be deleted. A person's is theirs to finish."""
    if not holds_anothers_typing(case):
        return [case.command("send", "C-u")]
    # What looks like typing may be stray output, which goes when the line is drawn anew.
    redraw = [] if case.seen.terminal.line_mode else [case.command("send", "C-l")]
    return [*redraw, case.command("handoff")]


def not_yours(case: Case) -> None:
    if case.action != "interrupt":
        return
    if case.seen.kind == state.AGENT:
        message = f"{case.alias} is an agent, and only a person may interrupt one"
    elif not _is_callers_job(case):
        message = f"{case.alias} runs no job that you started with `run` or `new`"
    elif cause := _why_no_signal_reaches(case):
        message = f"the job in {case.alias} {cause}, so only a person's Ctrl-C can stop it"
    else:
        return
    raise Refusal("not-yours", message, case.command("read"), case.command("handoff"))


def _is_callers_job(case: Case) -> bool:
    from surrogate.observe import jobs

    seen, job, launch = case.seen, case.memory.get("job"), case.memory.get("launch")
    if launch and launch["is_job"]:
        return launch["owner"] == case.caller.owner
    if not job or job.get("finished") or job.get("owner") != case.caller.owner:
        return False
    return jobs.is_running(seen, job)


def _why_no_signal_reaches(case: Case) -> str | None:
    program, launch = case.seen.program, case.memory.get("launch")
    if (group := foreground.group_of(program)) and not processes.may_signal(group):
        return "runs as another user"
    # A signal would end ssh itself. That is right only where ssh is the job that `new` started.
    if program.is_remote and not case.seen.terminal.line_mode and not (launch and launch["is_job"]):
        return "runs behind ssh, a container or the like"
    return None
