"""The cast: which program runs in each session, on which host, and behind which relay."""

from dataclasses import dataclass

from support.world import LIKE_PI

from soak.dialogs import INTERLOCKED_PROGRAM, MODAL_FLAGS, MODAL_PROGRAM

AGENT_PROGRAMS = ("claude", "boxed", MODAL_PROGRAM, INTERLOCKED_PROGRAM)
HOOK = "--hook"  # As the last flag, it gets the path of a launcher.
KIRO = "zsh (kiro-cli-term)"  # a shell integration's relay, which takes a shell's name

# The relay, the program and its flags. A "shell" starts the program that exits early.
PROGRAMS = [
    ("", "claude"),
    ("", MODAL_PROGRAM, *MODAL_FLAGS),
    ("", "claude", "--suggestion", "run the tests", HOOK),
    ("", "claude", "--paste-delay", "0.3"),
    ("", "claude", "--eat-enters", "2"),
    ("", MODAL_PROGRAM, *MODAL_FLAGS, "--eat-enters", "2"),
    ("", INTERLOCKED_PROGRAM, *LIKE_PI, HOOK),
    ("", "boxed", "--style", "boxed"),
    ("script", "claude"),
    (KIRO, MODAL_PROGRAM, *MODAL_FLAGS),
    ("", "recorder"),
    ("", "recorder", "echo", "chatty"),
    ("", "recorder", "line"),
    ("", "recorder", "line", "chatty"),
    ("script", "recorder", "line"),
    ("", "shell"),
]


@dataclass(frozen=True)
class Role:
    name: str
    host: str
    relay: str
    program: str
    flags: tuple

    @property
    def is_agent(self):
        return self.program in AGENT_PROGRAMS

    @property
    def waits_for_turns(self):
        """Whether surrogate must keep its messages back until its turn has ended."""
        return self.is_agent and self.program != "claude" and not self.is_hooked

    @property
    def is_hooked(self):
        return HOOK in self.flags

    @property
    def needs_interlock(self):
        return self.program == INTERLOCKED_PROGRAM

    @property
    def is_shell(self):
        return self.program == "shell"


ROLES = [
    Role(f"{host}{number}-{program}", host, relay, program, tuple(flags))
    for host in ("tmux", "zmx")
    for number, (relay, program, *flags) in enumerate(PROGRAMS)
]
