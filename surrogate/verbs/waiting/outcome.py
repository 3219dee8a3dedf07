"""The results that any wait can end with, each with its way forward."""

from surrogate.model.errors import command
from surrogate.model.result import Exit, Problem, Result
from surrogate.model.states import Status
from surrogate.observe import prompts
from surrogate.observe.observation import Observation

TAIL_ROWS = 5


def asking(seen: Observation) -> Result:
    alias = seen.session.alias
    read, handoff = command("read", alias), command("handoff", alias)
    fields, question = seen.fields(), " ".join(seen.screen.last_rows(1)).strip()
    if seen.dialog:
        message, ways = f"{alias} is asking for a permission or a choice", [read, handoff]
        return Result(
            "", fields, Exit.WAITING, Problem(seen.status, message), ways, notes=notes(seen)
        )
    if seen.status == Status.AWAITING_SECRET:
        message, ways = f"{alias} is asking for a secret, which only a person may type", [handoff]
    elif prompts.is_pager(seen.screen):
        message, ways = f"{alias} shows a pager", [command("send", alias, "q")]
    else:
        message, ways = f"{alias} is waiting for input: {question}", ["surrogate help type"]
    problem = Problem(seen.status, message)
    return Result("", {**fields, "prompt": question}, Exit.WAITING, problem, [read, *ways])


def notes(seen: Observation) -> list[str]:
    if not seen.dialog:
        return []
    answer = command("answer", seen.session.alias, "NUMBER", "--dialog", seen.dialog.id)
    how = [f"to answer it: {answer}"] if seen.dialog.choices else []
    return [f"dialog {seen.dialog.id}:\n{seen.dialog.shown()}", *how]


def ended(seen: Observation, what: str = "") -> Result:
    alias = seen.session.alias
    status = "" if seen.exit_code is None else f" with status {seen.exit_code}"
    fields = {**seen.fields(), "status": Status.ENDED, "exit_code": seen.exit_code}
    way = command("read", alias) if any(seen.screen.rows) else command("list")
    return Result(
        "", fields, Exit.ENDED, Problem("ended", f"{what}{alias} has ended{status}"), [way]
    )


def timed_out(seen: Observation, timeout: float, awaited: str) -> Result:
    alias = seen.session.alias
    why = (
        f", since {seen.status_rule}" if seen.status == Status.UNKNOWN and seen.status_rule else ""
    )
    message = f"{alias} did not {awaited} in {timeout:g} s; it is {seen.status}{why}"
    problem = Problem("timeout", message)
    fields = {**seen.fields(), "tail": seen.screen.last_rows(TAIL_ROWS)}
    return Result(
        "", fields, Exit.TIMEOUT, problem, [command("wait", alias), command("read", alias)]
    )
