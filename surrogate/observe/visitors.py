"""What the far end accepts of a caller's account of itself."""

import re

from surrogate.model.caller import MACHINE, Visitor
from surrogate.model.errors import BadInput
from surrogate.model.text import SENDER

AGENT, SCRIPT, PERSON = "agent", "script", "person"
UNKNOWN_AGENT = "unknown"  # An agent that cannot be identified gets an id that starts with this.
LONGEST_ALIAS = 100

_NOBODY = Visitor(
    machine="unknown",
    kind=AGENT,
    alias=UNKNOWN_AGENT,
    session="",
    key="",
    own=[],
    names=[],
    owners=[UNKNOWN_AGENT],
    agent=UNKNOWN_AGENT,
    leads=[],
    in_agents_shell=False,
    at_page=False,
    repo="",
)


def admitted(claim: Visitor | None, agent_of: str | None) -> Visitor:
    """With `agent_of` it is an agent on that machine, whatever it says."""
    visitor = claim or _NOBODY
    if agent_of is not None:
        visitor = {**visitor, "machine": agent_of}
    if agent_of is not None or visitor["agent"] or visitor["kind"] not in (SCRIPT, PERSON):
        visitor = {**visitor, "kind": AGENT, "agent": visitor["agent"] or visitor["alias"]}
    alias = visitor["alias"]
    is_plain = re.fullmatch(SENDER, alias, re.ASCII) and "@" not in alias
    if not (is_plain and len(alias) <= LONGEST_ALIAS and re.fullmatch(MACHINE, visitor["machine"])):
        raise BadInput("the caller's alias or its machine's name is not plain")
    at_page = visitor["at_page"] and visitor["kind"] == PERSON
    return {**visitor, "at_page": at_page, "owners": visitor["owners"] or [UNKNOWN_AGENT]}
