"""The cast: which program runs in each session, on which host, and behind which relay."""

from dataclasses import dataclass

KIRO = "zsh (kiro-cli-term)"  # a shell integration's relay, which takes a shell's name

# The relay, the program and its flags. A "shell" starts the program that exits early.
PROGRAMS = [
    ("", "claude"),
    ("", "claude", "--modal"),
    ("", "claude", "--suggestion", "run the tests"),
    ("", "claude", "--paste-delay", "0.3"),
    ("", "claude", "--eat-enters", "2", "--modal"),
    ("", "boxed", "--style", "boxed"),
    ("script", "claude"),
    (KIRO, "claude", "--modal"),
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
        return self.program in ("claude", "boxed")

    @property
    def is_shell(self):
        return self.program == "shell"


ROLES = [
    Role(f"{host}{number}-{program}", host, relay, program, tuple(flags))
    for host in ("tmux", "zmx")
    for number, (relay, program, *flags) in enumerate(PROGRAMS)
]
