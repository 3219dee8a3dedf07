"""The table of verbs, which the command line, its help, the Client, the far end and MCP all read.

A verb has a command, a method of the Client, or both. Their options and their help stay with them.
"""

from enum import Enum, auto
from typing import NamedTuple

from surrogate.model.actions import Action, Trait


class Route(Enum):
    """How a call of a verb finds another machine."""

    ONE = auto()  # It goes whole to the machine that `S@MACHINE` or `machine` names.
    MANY = auto()  # It goes to each of `machine`, and their listings are merged.
    OWN = auto()  # The method finds its machines by itself, or only the far end calls it.


class Verb(NamedTuple):
    name: str  # The command's name. The method's is the same, with `_` for `-`.
    module: str = ""  # The module of frontends/cli/ that has the command, if there is one.
    action: Action | None = None  # What it is logged as. Its traits say whether it presses keys.
    route: Route | None = None  # With none, the verb stays on this machine.
    wire: str = ""  # Its name in a request over ssh. Other releases send it, so it never changes.
    tool: str = ""  # Its name as an MCP tool, if it is one.
    read_only: bool = False  # An MCP client may call the tool without asking its user.

    @property
    def method(self) -> str:
        return self.name.replace("-", "_")

    @property
    def presses_keys(self) -> bool:
        return self.action is not None and self.action.has(Trait.PRESSES_KEYS)


ONE, MANY, OWN = Route

# The help shows these headings and their verbs in this order.
HELP_GROUPS = {
    "Type into a session": (
        Verb("type", "input", Action.TYPE, ONE, wire="type", tool="type"),
        Verb("submit", "input", Action.SUBMIT, ONE, wire="submit", tool="submit"),
        Verb("clear", "input", Action.CLEAR, ONE, wire="clear", tool="clear"),
        Verb("send", "input", Action.SEND, ONE, wire="send", tool="send"),
        Verb("answer", "input", Action.ANSWER, ONE, wire="answer", tool="answer"),
        Verb("cancel", "input", Action.CANCEL, ONE, wire="cancel", tool="cancel"),
        Verb("queue", "fleet", tool="queue"),
    ),
    "Start and run things": (
        Verb("new", "input", Action.NEW, ONE, wire="new", tool="new"),
        Verb("restart", "input", Action.RESTART, ONE, wire="restart", tool="restart"),
        Verb("set", "input", Action.SET, ONE, wire="set", tool="set"),
        Verb("run", "input", Action.RUN, ONE, wire="run", tool="run"),
        Verb("interrupt", "input", Action.INTERRUPT, ONE, wire="interrupt", tool="interrupt"),
    ),
    "Look at one session": (
        Verb("read", "reading", route=ONE, wire="read", tool="read", read_only=True),
        Verb("wait", "reading", route=OWN, wire="wait", tool="wait", read_only=True),
        Verb("log", "reading", route=ONE, wire="log", tool="log", read_only=True),
        Verb("explain", "reading", route=ONE, wire="explain"),
        Verb("alias", "reading", route=ONE, wire="alias"),
    ),
    "Find sessions": (
        Verb("prime", "fleet"),
        Verb("who", "fleet", route=MANY, wire="who", tool="who", read_only=True),
        Verb("whoami", "reading"),
        Verb("list", "reading", route=MANY, wire="list"),
        Verb("active", "fleet", route=MANY, wire="active"),
        Verb("live", "fleet", route=MANY, wire="live"),
        Verb("find", "fleet", route=MANY, wire="find", tool="find", read_only=True),
        Verb("peek", "fleet", route=MANY, wire="peek"),
        Verb("brief", "fleet"),
    ),
    "Oversee": (
        Verb("report", "report", route=OWN, wire="report", tool="report", read_only=True),
        Verb("serve", "servers", Action.SERVE),
        Verb("watch", "oversight"),
        Verb("events", "oversight", route=OWN, wire="events"),
        Verb("attach", "oversight", Action.ATTACH),
        Verb("handoff", "oversight", Action.HANDOFF, tool="handoff"),
        Verb("pause", "oversight", Action.PAUSE, ONE, wire="pause", tool="pause"),
        Verb("resume", "oversight", Action.RESUME, ONE, wire="resume"),
        Verb("grant", "oversight", Action.GRANT, OWN, wire="grant"),
        Verb("audit", "audit", route=MANY, wire="audit", tool="audit", read_only=True),
    ),
    "Tidy up": (
        Verb("rename", "tidying", Action.RENAME, ONE, wire="rename"),
        Verb("stale", "tidying", route=MANY, wire="stale"),
        Verb("sweep", "tidying", Action.PRUNE),
        Verb("prune-sessions", "tidying", Action.PRUNE, tool="prune"),
        Verb("auto-prune", "tidying"),
    ),
    "Set up": (
        Verb("setup", "setup"),
        Verb("shell-setup", "setup"),
        Verb("doctor", "setup"),
        Verb("mcp", "servers"),
        Verb("machines", "setup"),
        Verb("far-end", "servers"),
    ),
    "Bridges to old zmx": (
        Verb("bridge", "tidying", route=ONE, wire="bridge"),
        Verb("status", "tidying"),
        Verb("prune-bridges", "tidying"),
    ),
}
_OLD_NAMES = (Verb("cull", "tidying", Action.PRUNE), Verb("cleanup", "tidying"))
# These are methods with no command of their own. An option or a subcommand leads to each.
_METHODS = (
    Verb("_quick_list", route=MANY, wire="_quick_list"),
    Verb("_queues", route=MANY, wire="_queues"),
    Verb("_queue_of", route=ONE, wire="_queue_of"),
    Verb("_withdraw", action=Action.WITHDRAW, route=ONE, wire="_withdraw"),
    Verb("logs", route=MANY, wire="logs"),
    Verb("log_follow", route=OWN, wire="log_follow"),
    Verb("log_start", action=Action.LOG_START, route=ONE, wire="log_start"),
    Verb("log_stop", action=Action.LOG_STOP, route=ONE, wire="log_stop"),
    Verb("log_delete", action=Action.LOG_DELETE, route=ONE, wire="log_delete"),
    Verb("_handoff", action=Action.HANDOFF, route=ONE, wire="_handoff"),
    Verb("_withdraw_handoff", action=Action.WITHDRAW, route=ONE, wire="_withdraw_handoff"),
    Verb("grants", route=MANY, wire="grants", tool="grants", read_only=True),
    Verb("revoke_grant", "", Action.REVOKE_GRANT, OWN, wire="revoke_grant", tool="revoke_grant"),
    Verb("audit_follow", route=OWN, wire="audit_follow"),
    Verb("audit_show", route=ONE, wire="audit_show"),
    Verb("audit_verify"),
    Verb("audit_trim", action=Action.TRIM),
    Verb("_prune", action=Action.PRUNE, route=OWN, wire="_prune"),
    Verb("_restart_team", action=Action.RESTART, route=OWN, wire="_restart_team"),
    Verb("_members", route=OWN, wire="_members"),
    Verb("auto_prune_install"),
    Verb("auto_prune_status"),
    Verb("auto_prune_disable"),
    Verb("brief_config"),
    Verb("_excerpt", route=OWN, wire="_excerpt"),
    Verb("_fleet_updates", route=OWN, wire="_sights"),
    Verb("_frames", route=OWN, wire="_pictures"),
)
# Only the page's Client has these methods. They are for a person who has signed in.
_PAGE_METHODS = (
    Verb("say", action=Action.TYPE, route=ONE, wire="say"),
    Verb("take_default", action=Action.SUBMIT, route=ONE, wire="take_default"),
    Verb("press", action=Action.KEYS, route=ONE, wire="press"),
    Verb("give_secret", action=Action.SECRET, route=ONE, wire="give_secret"),
    Verb("finish_handoff", action=Action.FINISH, route=ONE, wire="finish_handoff"),
    Verb("give_grant", action=Action.GRANT, route=ONE, wire="give_grant"),
    Verb("preview_grant", route=ONE, wire="preview_grant"),
    Verb("passage", route=ONE, wire="passage"),
    Verb("marked_report", route=OWN, wire="marked_report"),
    Verb("expanded", route=ONE, wire="expanded"),
)

VERBS = (
    *(verb for group in HELP_GROUPS.values() for verb in group),
    *_OLD_NAMES,
    *_METHODS,
    *_PAGE_METHODS,
)
BY_COMMAND = {verb.name: verb for verb in VERBS if verb.module}
BY_METHOD = {verb.method: verb for verb in VERBS}
BY_WIRE = {verb.wire: verb for verb in VERBS if verb.wire}
BY_TOOL = {verb.tool: verb for verb in VERBS if verb.tool}


def action_name(word: str) -> str:
    """The action that a command is logged as, such as `prune` for `sweep`. Other words stay."""
    verb = BY_COMMAND.get(word)
    return verb.action if verb and verb.action else word
