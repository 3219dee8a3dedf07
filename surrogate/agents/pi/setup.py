"""pi reads the shared folder of skills, and needs nothing else."""

from surrogate.agents import homes
from surrogate.agents.parts import Setup

SETUP = Setup(skills=homes.shared_skills)
