"""The Client: one typed method for each verb. Every front end calls it, and nothing below it.

Every command imports this, so a method imports its verb and its result only when it is called.
"""

from surrogate.api.fleet import FleetVerbs
from surrogate.api.oversight import OversightVerbs
from surrogate.api.sessions import SessionVerbs


class Client(SessionVerbs, FleetVerbs, OversightVerbs):
    """Types into terminals, through the same guards and audit log as the command line.

    It reads the environment once, when it is made. Threads may share it. A duration is a number
    of seconds, or a text such as "30min". A call that fails raises a `surrogate.Error`.
    """
