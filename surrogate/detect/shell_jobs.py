"""Follows a command in a shell: whether it still runs, what it printed, and how it ended.

`run` makes the shell print a marker before and after its command. A command from `type` has no
markers, so the command lines on the screen have to tell.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from surrogate import hosts
from surrogate.detect import foreground, prompts, watermarks
from surrogate.detect.observation import Observation
from surrogate.detect.prompts import follows_prompt, has_typing
from surrogate.journal import markers
from surrogate.model import text
from surrogate.model.screen import unwrapped
from surrogate.model.states import Status
from surrogate.store.session_state import Job, TypedJob
from surrogate.system import processes

SHELLS = ("bash", "zsh", "fish", "dash", "sh", "ash", "ksh", "mksh")
INTERRUPTED = 130  # The exit code after Ctrl-C.
STARTS_WITHIN = 1.0  # A typed command's process is born within so many seconds of its Enter.

_CODE = r"(\d+)\]"
_FISH_PROMPT = r"(\[[INRV]\] )?\S+@\S+ [~/]\S*( \(.*\))?( ?\[[\w|]+\])?[>#] "
_FISH_TITLE = r"\[\S+\] [~/]\S*"  # fish names its machine only behind ssh.
_FISH_COMPLAINS = "fish: "
_OTHER_COMPLAINS = r"-?\w*sh: (\d+: )?(?i:syntax|parse) error"


class Output(NamedTuple):
    lines: list[str]
    start_lost: bool  # The host's scrollback no longer has the start.
    has_end_marker: bool


def shell_of(seen: Observation) -> str:
    """The shell's name. Behind ssh it is a guess, and the line for another shell runs nothing."""
    if not seen.program.is_remote:
        return seen.program.name
    lines, prompt = shown(seen), seen.screen.before_cursor
    if complaint := last_complaint(lines):
        is_fish = complaint.startswith(_FISH_COMPLAINS)
    elif any(line.startswith(f"{prompt} begin; sh -c ") for line in lines):
        is_fish = True  # This shell has taken fish's line at this prompt.
    elif prompt.endswith(("$ ", "% ")) or re.match(r"\S+@\S+:", prompt):
        is_fish = False
    else:
        has_greeted = any(line.startswith("Welcome to fish") for line in lines)
        has_title = re.fullmatch(_FISH_TITLE, seen.screen.title)
        is_fish = bool(has_greeted or has_title or re.fullmatch(_FISH_PROMPT, prompt))
    return "fish" if is_fish else seen.program.name


def last_complaint(lines: list[str]) -> str:
    """The last line in which a shell has named itself, as it rejected a command line."""
    complaints = (line for line in lines if re.match(f"{_FISH_COMPLAINS}|{_OTHER_COMPLAINS}", line))
    return ["", *complaints][-1]


def command_line(command: str, job_id: str, shell: str) -> str:
    """One line that runs `command` in the shell itself, and leaves `$?` as the command would.

    After a half-typed command that the guard did not see, it is a syntax error and runs neither.
    """
    if shell == "fish":
        # Any other shell finds `;;` outside the quotes, and rejects the line before it runs a part.
        start = _fish_quoted(f"printf '{markers.START}' $0 >/dev/tty; : ';;'; exit $1")
        end = _fish_quoted(f"printf '{markers.END}' $0 $1 >/dev/tty; exit $1")
        steps = [f"sh -c {script} {job_id} $status" for script in (start, end)]
        return f" begin; {steps[0]}; eval {_fish_quoted(command)}; {steps[1]}; end"
    start = f"(_s=$?;printf '{markers.START}' {job_id} >/dev/tty;exit $_s)&&:"
    end = f"(_s=$?;printf '{markers.END}' {job_id} $_s >/dev/tty;exit $_s)&&:"
    # Without `command`, a syntax error makes a POSIX shell skip the end marker.
    evaluate = "command eval" if shell in ("dash", "sh", "ash", "ksh", "mksh") else "eval"
    return f" {start};{evaluate} {_posix_quoted(command)};{end}"


def _posix_quoted(command: str) -> str:
    if "\n" not in command and "\t" not in command:
        return "'" + command.replace("'", r"'\''") + "'"
    # Typed as they are, these would end the line, complete a word or recall history.
    escapes = {"\\": r"\\", "\n": r"\n", "\t": r"\t", "!": r"\0041", "'": r"\0047", '"': r"\0042"}
    return f"\"$(printf %b '{command.translate(str.maketrans(escapes))}')\""


def _fish_quoted(command: str) -> str:
    escapes = {"\\": r"\\", "'": r"\'", "\n": r"'\n'", "\t": r"'\t'"}
    return f"'{command.translate(str.maketrans(escapes))}'"


def shown(seen: Observation) -> list[str]:
    """The lines of the screen, with the little scrollback that came with it."""
    return unwrapped([*seen.screen.scrollback, *seen.screen.rows], seen.screen.width)


def has_marker(lines: list[str], job_id: str) -> bool:
    return any(f"[run {job_id}" in line for line in lines)


def exit_code(lines: list[str], job_id: str) -> int | None:
    rests = (line.partition(f"[run {job_id}: exit ")[2] for line in reversed(lines))
    return next((int(code[1]) for rest in rests if rest and (code := re.match(_CODE, rest))), None)


def has_ended(lines: list[str], job_id: str) -> bool:
    """Whether the end marker shows, or a person's Ctrl-C shows after the start marker."""
    after = takewhile(lambda line: f"[run {job_id}]" not in line, reversed(lines))
    was_interrupted = any(re.search(r"\^C[%#⏎]?$", line) for line in after)
    return was_interrupted or exit_code(lines, job_id) is not None


def sign(seen: Observation) -> str:
    """The shell's name and the last character of its prompt, such as `bash $`."""
    return f"{seen.program.name} {seen.screen.before_cursor.rstrip()[-1:]}"


def back_at_prompt(seen: Observation, job: Job) -> bool:
    """Whether the job's shell prompts again. After Ctrl-C or `exec` it does with no end marker."""
    return seen.at_prompt and seen.program.pid == job["shell"] and shows_prompt_again(seen, job)


def shows_prompt_again(seen: Observation, job: Job) -> bool:
    """Whether what looks like a prompt is the shell's own, and not that of a `read` in the job."""
    line = seen.screen.before_cursor
    if job.get("interrupted") or text.digest(line) == job["prompt"]:
        return True
    name, _, last = job.get("sign", sign(seen)).partition(" ")
    is_familiar = name != seen.program.name or line.rstrip().endswith((last or "$", "$", "#", "%"))
    return (is_familiar and prompts.is_shell_prompt(line)) or has_ended(shown(seen), job["id"])


def awaits_prompt(seen: Observation, job: Job) -> bool:
    """Whether the job has ended, and what runs now can only be making the next prompt."""
    lines = shown(seen)
    after = takewhile(lambda line: f"[run {job['id']}: exit" not in line, reversed(lines))
    has_ended = seen.status == Status.RUNNING and exit_code(lines, job["id"]) is not None
    return has_ended and not any(map(has_typing, after))


def is_running(seen: Observation, job: Job) -> bool:
    """Whether a job from `run` still runs.

    This reads the scrollback, since a later command may have pushed its end off the screen.
    """
    lines = hosts.of(seen.session).lines(seen.session)
    return not has_ended(lines, job["id"]) and not back_at_prompt(seen, job)


def output(seen: Observation, job_id: str) -> Output:
    """What the job has printed."""
    lines = hosts.of(seen.session).lines(seen.session, last=0)
    if not any(line.endswith(f"[run {job_id}]") for line in lines):
        lines = hosts.of(seen.session).lines(seen.session)
    places = [n for n, line in enumerate(lines) if f"[run {job_id}" in line]
    starts = [n + 1 for n in places if lines[n].endswith(f"[run {job_id}]")]
    ends = [n for n in places if f"[run {job_id}: exit" in lines[n]]
    if not ends:
        return Output(lines[starts[-1] if starts else 0 :], not starts, False)
    # Where the host cannot tell wrapped rows, a last line that fills the width joins the marker.
    last = lines[ends[-1]].partition(f"[run {job_id}")[0]
    return Output([*lines[starts[-1] if starts else 0 : ends[-1]], last], not starts, True)


def is_typed_job_running(seen: Observation, job: TypedJob) -> bool:
    """Whether the job that runs in a shell is still the one that `type` started."""
    if seen.at_prompt or seen.half_typed or not processes.get(job["shell"]):
        return False
    watermark = job["mark"]
    lines = watermarks.new_lines(seen, {**watermark, "echo": ""})
    entered = [line for line in lines if follows_prompt(line, job["prompt"])]
    if entered:
        is_first = entered == lines[:1] and watermark["echo"] in text.squeezed(entered[0])
        return is_first and bool(watermark["echo"])
    # Its line has scrolled away or been cleared, and so might a later one have.
    born = processes.birth(foreground.group_of(seen.program))
    return 0 <= born - job["since"] <= STARTS_WITHIN
