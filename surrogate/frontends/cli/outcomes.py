"""How the result of a verb that types or waits reads."""

from surrogate.frontends.cli.calling import Shown
from surrogate.model.errors import command
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome, Receipt, State
from surrogate.model.states import DialogKind

RUN_UNFINISHED, RUN_FAILED = 124, 125  # timeout(1) uses the same codes.


def of_receipt(receipt: Receipt) -> Shown:
    if receipt.dry_run:
        what = repr(receipt.bytes) if receipt.length is None else f"{receipt.length} characters"
        verb = "queue" if receipt.waits_for else "send"
        return Shown(receipt, f"would {verb} {what} to {receipt.alias}")
    notes = [f"it waits for: {receipt.waits_for}"] if receipt.waits_for else []
    text = f"{receipt.delivery} {receipt.alias} id={receipt.id}"
    return Shown(receipt, text, [*notes, *_of_repeat(receipt)])


def _of_repeat(receipt: Receipt) -> list[str]:
    return ["an earlier call had this key, so nothing was done again"] * receipt.repeated


def of_wait(result: Outcome) -> Shown:
    notes = dialog_notes(result) if result._exit == Exit.WAITING else []
    notes += _of_repeat(result)
    if result.start_lost:
        notes.append("the start of the output may be lost beyond the scrollback")
    if not result.error:  # An error shows its `next` anyway.
        notes += [f"for the rest: {next_command}" for next_command in result.next]
    if result.interrupted:
        notes.append("the turn was interrupted")
    if result.source and result.reply is None and not result.error:
        notes.append(f"{result.alias} is {result.status}, with no reply to show")
    otherwise = "" if result.error or result.source else result.status
    found = (text for text in (result.reply, result.line, result.output) if text is not None)
    return Shown(result, next(found, otherwise), notes)


def of_command(result: Outcome) -> Shown:
    """For `run` and `new --wait`, which exit with the code of the command itself."""
    if not result.error and result.exit_code is not None:
        return of_wait(result)._replace(exit=result.exit_code)
    is_unfinished = result._exit in (Exit.DONE, Exit.TIMEOUT, Exit.WAITING)
    return of_wait(result)._replace(exit=RUN_UNFINISHED if is_unfinished else RUN_FAILED)


def dialog_notes(result: State) -> list[str]:
    if not (dialog := result.dialog):
        return []
    answer = command("answer", result.alias, "NUMBER", "--dialog", dialog.id)
    how = [f"to answer it: {answer}"] if dialog.choices else []
    if dialog.kind == DialogKind.PANEL:
        how = [f"to close it: {command('answer', result.alias, 'cancel')}"]
    noun = "dialog" if dialog.kind == DialogKind.QUESTION else dialog.kind
    return [f"{noun} {dialog.id}:\n{dialog}", *how]
