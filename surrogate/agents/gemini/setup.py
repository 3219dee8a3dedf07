"""Gemini CLI reads the shared folder of skills."""

from surrogate.agents import homes
from surrogate.agents.parts import Setup

SETUP = Setup(skills=homes.shared_skills)
