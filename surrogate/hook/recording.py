"""The hook's side of the interlock: it records what the agent says, and waits for senders."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from surrogate.hook import answers, notices, records
from surrogate.hook.judging import Judging
from surrogate.hook.notices import Notice
from surrogate.hook.records import Claim, Mark, Named, State
from surrogate.system import locks

# The hook holds its agent up for at most this many seconds. That outlasts a write which begins as
# late as its claim allows, and runs into its timeout.
LONGEST_WAIT = 20.0
WAIT_INTERVAL = 0.002
# A dialog is drawn within a second of the hook's return, so this is ample on a busy machine.
BARRED_FOR = 30
# A folder that names no process may be a live agent's, so it is kept for this many seconds.
UNNAMED_KEPT_FOR = 3600
MOST_NAMED = 50  # The history takes each in within moments, so only so many of the last are kept.


def record(
    folder: str, notice: Notice, files: Sequence[str] = (), judging: Judging | None = None
) -> bool:
    """Note one event, and tell whether it has news for the session's history.

    Before a call or a dialog, this waits until no key is on its way. `judging` begins on the
    mark of a call that asks.
    """
    if notice.event in (notices.CALL, notices.ASK):
        _hold_back(folder, lambda: _mark(folder, notice, judging))
    elif notice.event == notices.RESULT:
        marks = records.marks(folder)
        if path := _path_of_call(marks, notice):
            answers.end(path, marks[path], notice.pid, notice.answer)
    elif notice.event == notices.SUBAGENT_END or notice.subagent:
        # A subagent's prompts and turns say nothing of its agent's.
        if notice.subagent and notice.event in (notices.SUBAGENT_END, notices.END):
            _end_calls(folder, notice.pid, notice.subagent)
    elif notice.event == notices.ALIVE:
        return True
    elif notice.event == notices.QUIT:
        _quit(folder, notice)
    else:
        if notice.may_ask:  # This mark bars new senders until the state does.
            _hold_back(folder, lambda: _mark_unknown(folder))
        return _note_state(folder, notice, files)
    return False


def record_loss(folder: str, event: str) -> None:
    """Make up for a run of the hook that failed or was killed, and whose notice is lost."""
    if event in (notices.CALL, notices.ASK):
        _hold_back(folder, lambda: _mark_unknown(folder))
    elif event in (notices.START, notices.PROMPT, notices.END, notices.QUIT):
        records.remove(records.state_file(folder))  # It would name the wrong turn or conversation.
        if event == notices.START:
            records.remove(records.named_file(folder))
        if event == notices.END:
            with suppress(FileNotFoundError):
                _await_senders(folder)


def _hold_back(folder: str, mark: Callable[[], int]) -> None:
    """Leave a mark, and then wait. The mark's lock tells a sender that this hook still waits."""
    descriptor = None
    try:
        descriptor = mark()
    except OSError:
        _bar_senders(folder)
    finally:
        _await_senders(folder)
        if descriptor is not None:
            os.close(descriptor)


def _mark(folder: str, notice: Notice, judging: Judging | None) -> int:
    _make(folder)
    mark = Mark(
        id=notice.call_id,
        tool=notice.tool,
        input=notice.input,
        cwd=notice.cwd,
        conversation=notice.conversation,
        subagent=notice.subagent,
        at=time.time(),
        transcript=notice.transcript,
    )
    path = None
    if notice.event == notices.ASK:
        unasked = {path: each for path, each in records.marks(folder).items() if not each.asked}
        if path := _path_of_call(unasked, notice):
            # Another hook may have changed the input since the call, so the later one counts.
            mark = unasked[path]._replace(input=notice.input or unasked[path].input)
        mark = mark._replace(asked=True, details=notice.details)
    path = path or records.new_path(folder, records.MARK)
    if judging:
        judging.begin(path)
    descriptor = records.write_locked(path, mark)
    if mark.asked:
        answers.begin(path, notice.pid)
    return descriptor


def _mark_unknown(folder: str) -> int:
    _make(folder)
    return records.write_locked(records.new_path(folder, records.MARK), Mark(at=time.time()))


def _path_of_call(marks: dict[str, Mark], notice: Notice) -> str | None:
    """The mark that a later notice is about. Without an id, the tool and its input have to tell."""
    if notice.call_id:
        return next((path for path, mark in marks.items() if mark.id == notice.call_id), None)
    if notice.fits:
        fitting = [
            path
            for path, mark in marks.items()
            if mark.subagent == notice.subagent and notice.fits(mark.tool, mark.input)
        ]
        # If several calls of one tool fit, each of them asks, so their order does not matter.
        return fitting[0] if len({marks[path].tool for path in fitting}) == 1 else None
    same_tool = [
        path
        for path, mark in marks.items()
        if mark.tool and (mark.tool, mark.subagent) == (notice.tool, notice.subagent)
    ]
    same_input = [path for path in same_tool if marks[path].input == notice.input]
    if same_input:  # One that has asked may have been declined, of which some agents say nothing.
        return min(same_input, key=lambda path: marks[path].asked)
    return same_tool[0] if len(same_tool) == 1 else None


def _end_calls(folder: str, pid: int, subagent: str = "") -> None:
    for path, mark in records.marks(folder).items():
        if mark.subagent == subagent:
            answers.end(path, mark, pid)


def _await_senders(folder: str) -> None:
    """Wait out the claims that are there now. Whoever claims later will see the mark."""
    end = time.monotonic() + LONGEST_WAIT
    for path in records.claims(folder):
        while (claim := records.claims(folder).get(path)) and time.monotonic() < end:
            if time.monotonic() > claim.until and not _is_key_on_its_way(claim):
                break
            time.sleep(WAIT_INTERVAL)
        with suppress(OSError):  # No later call need wait for a sender that is stuck or gone.
            records.remove(path)


def _is_key_on_its_way(claim: Claim) -> bool:
    """Whether input is unread, or a write is under way. Each write holds its terminal's lock."""
    from surrogate.system import terminal

    with suppress(OSError), terminal.opened(claim.terminal) as descriptor:
        if not locks.acquire(descriptor):
            return True
    device = terminal.inspect(claim.terminal)
    return bool(device and device.unread)


def _bar_senders(folder: str) -> None:
    """Keep senders from pressing in this turn, with no disk space or no right to write."""
    import subprocess

    with suppress(OSError):
        records.remove(records.state_file(folder))
    # The folder may be writable again a moment later, so a lock must outlast this process.
    descriptor = os.open(folder, os.O_RDONLY)
    locks.acquire(descriptor, timeout=1.0, shared=True)
    nowhere = subprocess.DEVNULL
    subprocess.Popen(
        ["/bin/sleep", str(BARRED_FOR)],
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        cwd="/",
        pass_fds=[descriptor],
        start_new_session=True,
    )


def _note_state(folder: str, notice: Notice, files: Sequence[str]) -> bool:
    from surrogate.system import processes

    process, known = processes.identity(notice.pid), records.state(folder)
    if not known or known.process != process:
        sweep(os.path.dirname(folder))
        known = None
    _make(folder)
    if notice.ends_calls:
        _end_calls(folder, notice.pid)
    # An agent that compacts its conversation says in mid-turn that it has started.
    goes_on = known is not None and known.in_turn and known.conversation == notice.conversation
    in_turn = notice.event == notices.PROMPT or (notice.event == notices.START and goes_on)
    state = State(process, notice.pid, notice.conversation, notice.transcript, in_turn, time.time())
    # A message that joins a turn must not hide that the hook may have missed one of its calls.
    joins = goes_on and in_turn and not notice.ends_calls
    stamps = known.files if known and joins else {file: records.stamp(file) for file in files}
    try:
        records.write(records.state_file(folder), state._replace(files=stamps))
    except OSError:
        records.remove(records.state_file(folder))
    if notice.event == notices.END:
        _end_calls(folder, notice.pid)
    is_new = notice.transcript and not (known and known.transcript == notice.transcript)
    if not known or is_new or notice.begun_in or notice.event == notices.START:
        return _note_named(folder, notice, state)
    # Any session may take up a daemon's conversation, with no word until it begins a turn there.
    return notice.key != notice.pid and in_turn and not goes_on


def _note_named(folder: str, notice: Notice, state: State) -> bool:
    """Add the notice's conversation to those that its process has named. Tell whether it is new."""
    known = records.named(folder)
    before = known.conversations if known and known.process == state.process else ()
    this = notice.transcript, notice.begun_in
    if before and before[-1][1:] == this and notice.event != notices.START:
        return False
    named = [*before, (state.at, *this)][-MOST_NAMED:] if any(this) else before
    try:
        records.write(records.named_file(folder), Named(state.process, notice.pid, named))
    except OSError:
        records.remove(records.named_file(folder))  # It must not go on naming the one before.
    return True


def _quit(folder: str, notice: Notice) -> None:
    """Forget a conversation and its requests, unless the next one has already begun."""
    known = records.state(folder)
    if known and known.conversation == notice.conversation:
        records.remove(records.state_file(folder))
        _end_calls(folder, notice.pid)


def sweep(root: str) -> None:
    """Delete the folders of agents that have gone. A pending request can hold a secret."""
    import shutil

    for folder in records.folders(root):
        with suppress(OSError):
            if _has_gone(folder):
                shutil.rmtree(folder)


def forget(root: str, agent: str, launcher: str) -> None:
    """Delete the folders of this launcher's agents, each once no key is on its way."""
    import shutil

    for folder in records.folders(root, records.folder_name(agent, "")):
        known = records.state(folder)
        if not known or launcher in known.files:
            records.remove(records.state_file(folder))
            with suppress(FileNotFoundError):
                _await_senders(folder)
            shutil.rmtree(folder, ignore_errors=True)


def _has_gone(folder: str) -> bool:
    from surrogate.system import processes

    if known := records.state(folder):
        return not processes.still_runs(known.pid, known.at, known.process)
    pid = os.path.basename(folder).partition("-")[2].partition("-")[0]
    if pid.isdecimal() and not processes.get(int(pid)):
        return True
    return time.time() - os.stat(folder).st_mtime > UNNAMED_KEPT_FOR


def _make(folder: str) -> None:
    if not os.path.isdir(folder):
        from pathlib import Path

        from surrogate.system import paths

        paths.make_folder(Path(folder))
