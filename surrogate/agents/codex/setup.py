"""Codex reads the shared folder of skills. Its sandbox is for the user to lift."""

from surrogate.agents import homes
from surrogate.agents.parts import Setup

_ADVICE = (
    "Codex's sandbox hides terminals and the log, so each call will need your approval.\n"
    "Optional: this line in ~/.codex/rules/surrogate.rules lets surrogate, and so any command\n"
    "that it types or starts, run outside the sandbox without asking:\n"
    '  prefix_rule(pattern=["surrogate"], decision="allow")'
)

SETUP = Setup(skills=homes.shared_skills, advice=_ADVICE)
