"""The Client: one typed method for each verb. Every front end calls it, and nothing below it.

Every command imports this, so a method imports its verb and its result only when it is called.
"""

from surrogate.api.fleet import FleetVerbs
from surrogate.api.input import InputVerbs
from surrogate.api.journal import JournalVerbs
from surrogate.api.looking import LookingVerbs
from surrogate.api.machine import MachineVerbs
from surrogate.api.oversight import OversightVerbs
from surrogate.api.teams import TeamVerbs


class Client(
    InputVerbs, LookingVerbs, JournalVerbs, FleetVerbs, TeamVerbs, OversightVerbs, MachineVerbs
):
    """Types into terminals, through the same guards and audit log as the command line.

    It reads the environment once, when it is made. Threads may share it. A duration is a number
    of seconds, or a text such as "30min". A call that fails raises a `surrogate.Error`.
    """
