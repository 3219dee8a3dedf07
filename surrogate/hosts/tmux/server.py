"""Calls to one tmux server: one of the user's, or the private one that holds bridges."""

import os
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from surrogate.hosts.tmux import OLDEST, protocol
from surrogate.model.errors import Changed, Failed, NotSent
from surrogate.model.session import Session, Stroke
from surrogate.model.settings import Settings
from surrogate.model.struct import Struct
from surrogate.store import state_files
from surrogate.system import debug, processes, programs, sandbox

_ABSENT = r"no server running|No such file|Connection refused|server exited|no current target"

# `read` may use these sockets, for as long as each is the file that it was.
_known: dict[str, object] = {}
_ASKINGS = 3


class Gone(NotSent):
    """There is no such server, session or pane."""


def version_in(text: str) -> tuple[int, ...]:
    """A build from tmux's source has no number, and counts as new enough."""
    numbers = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, numbers.groups())) if numbers else OLDEST


def equal(left: str, right: str) -> str:
    """A condition. From 3.7 a format that has taken 100 ms, as on a busy machine, goes on with
    empty parts, and two of those are equal. The last part then makes this false."""
    return f"#{{&&:#{{==:{left},{right}}},1}}"


class Server(Struct):
    settings: Settings
    options: tuple[str, ...] = ()  # With none, tmux uses the server in TMUX, or its default.
    socket: str = ""  # Those options are expected to lead here.

    def call(
        self,
        *commands: Sequence[str],
        input: bytes | None = None,
        env: Mapping[str, str] | None = None,
        inherit: Sequence[int] = (),
        timeout: float = programs.TIMEOUT,
    ) -> str:
        """Run the commands in one tmux process, and return what they print."""
        argv, label = ["tmux", "-u", *self.options, *_joined(commands)], _label(commands)
        env = self.settings.environment if env is None else env
        return self._printed(
            programs.run(argv, input=input, env=env, inherit=inherit, label=label, timeout=timeout)
        )

    def read(
        self,
        *commands: Sequence[str],
        is_whole: Callable[[str], bool],
        timeout: float = programs.TIMEOUT,
    ) -> str:
        """Like `call`, for commands that change nothing. A late format can also be wholly empty."""
        for _ in range(_ASKINGS):
            if is_whole(printed := self._read(commands, timeout)):
                return printed
        raise Failed("unresponsive", "tmux did not answer in full")

    def _read(self, commands: Sequence[Sequence[str]], timeout: float) -> str:
        """A known server needs no process."""
        if self.socket in _known and _known[self.socket] == _identity(self.socket):
            began = time.monotonic()
            try:
                done = protocol.ask(self.socket, _joined(commands), timeout)
            except TimeoutError:
                raise programs.silent("tmux", timeout) from None
            spent = (time.monotonic() - began) * 1000
            debug.log("tmux %s: asked on its socket in %.1f ms", _label(commands), spent)
            if done:
                return self._printed(done)
        return self.call(*commands, timeout=timeout)

    def meet(self, socket: str, version: str, pid: str) -> None:
        """The server has said these of itself. If `read` can speak to it, it will from now on."""
        identity = _identity(self.socket)
        if self.socket in _known and _known[self.socket] == identity:
            return
        is_known = re.fullmatch(protocol.KNOWN_RELEASES, version) and sys.byteorder == "little"
        # While that process lives, the socket is not that of a later server.
        is_same = identity and identity == _identity(socket) and processes.exists(int(pid))
        if is_known and is_same and not _is_wrapped(self.settings):
            _known[self.socket] = identity

    def _printed(self, done: programs.Output) -> str:
        problem = done.err.strip()
        if done.status == 0 and not problem.startswith("error "):
            return done.out
        if re.search(r"not permitted|Permission denied|Read-only", problem):
            raise sandbox.blocked(self.settings, f"tmux: {problem}")
        kind = Gone if re.search(_ABSENT + "|can't find", problem) else Failed
        raise kind("host", f"tmux: {problem or f'exit status {done.status}'}")

    def paste(
        self,
        pane: str,
        pid: int,
        stroke: Stroke,
        inherit: Sequence[int] = (),
        facts: Mapping[str, str] | None = None,
    ) -> None:
        """Write exact bytes, even in copy mode. `send-keys` can do neither.

        Nothing is written unless each format in `facts` has its value.
        """
        buffer = f"surrogate-{os.urandom(6).hex()}"
        paste = f"paste-buffer -r -d -b {buffer} -t {pane}" + " -p" * stroke.paste
        # From 3.7 tmux escapes control bytes unless given -S, which older ones reject.
        is_older = equal("#{bracket_paste_flag}", "")
        choose = f"if-shell -F -t {pane} '{is_older}' '{paste}' '{paste} -S'"
        # tmux checks the pane in the same step as the paste. By now its id may be another pane's,
        # or its input may be off. Pasting into a dead pane would crash tmux 3.3.
        alive, as_alive = "#{pane_pid} #{pane_dead} #{pane_input_off}", f"{pid} 0 0"
        wanted = {alive: as_alive, **(facts or {})}
        holds = equal(" ".join(wanted), " ".join(wanted.values()))
        refuse = f"delete-buffer -b {buffer} ; display-message -p -t {pane} 'refused {alive}'"
        said = self.call(
            ["load-buffer", "-b", buffer, "-"],
            ["if-shell", "-F", "-t", pane, holds, choose, refuse],
            input=stroke.data,
            inherit=inherit,
        )
        if said in (f"refused {as_alive}\n", "\n"):
            raise Changed
        if said.startswith("refused"):
            raise Gone("host", f"tmux pane {pane} takes no input")


def _joined(commands: Sequence[Sequence[str]]) -> list[str]:
    argv = []
    for words in commands:
        # tmux takes a final semicolon in any argument for the end of the command.
        argv += [word[:-1] + "\\;" if word.endswith(";") else word for word in words] + [";"]
    return argv[:-1]


def _label(commands: Sequence[Sequence[str]]) -> str:
    return ", ".join(dict.fromkeys(words[0] for words in commands))


def _identity(socket: str) -> object:
    return state_files.version(Path(socket))


def _is_wrapped(settings: Settings) -> bool:
    """A script in tmux's place may choose another server for each call, so it is always run."""
    with suppress(OSError), open(settings.which("tmux") or "", "rb") as program:
        return program.read(2) == b"#!"
    return True


def at(settings: Settings, socket: str) -> Server:
    """Unlike -S, -L makes the socket's folder again after a reboot."""
    if socket in ("", settings.tmux_socket):
        return Server(settings, (), settings.tmux_socket)
    folder, name = os.path.split(socket)
    options = ("-L", name) if folder == settings.tmux_folder else ("-S", socket)
    return Server(settings, options, socket)


def of(session: Session) -> Server:
    return at(session.settings, session.socket)
