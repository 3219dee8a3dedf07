"""The verb `prime`, which tells an agent what it needs first in under 60 lines."""

from surrogate.frontends.cli import listings
from surrogate.frontends.cli.calling import Shown, client
from surrogate.frontends.cli.declaring import Verbs
from surrogate.model.results.session import Identity
from surrogate.model.text import legible, on_host

app = Verbs()

COMMANDS = {
    "who": "sessions, their state and their last words",
    "find QUERY": "which session shows this text",
    "read S": "its last lines; --conversation for an agent's messages",
    "type --wait S 'TEXT'": "message an agent and print its reply",
    "type --queue S 'TEXT'": "deliver a message now, or as soon as S can take it",
    "run S 'CMD'": "run a command in a shell: its output and exit code",
    "wait S [PATTERN]": "until the turn ends, or the pattern appears",
    "new -- CMD": "start a detached session",
    "cancel S, restart S": "stop a turn; bring back a session that has ended",
    "answer S N --dialog ID": "decline a dialog, or approve once in a session that you started",
    "handoff S": "ask a person to take over",
    "audit show ID": "check who sent a message",
    "help VERB": "all options; any verb takes --json",
}


@app.command("prime")
def prime() -> Shown:
    """What an agent needs first: who it is, who is live, the rules and the commands."""
    primer = client().prime()
    more, widest = primer.total_count - primer.count, max(map(len, COMMANDS))
    lines = [
        legible(_who_you_are(primer._identity)),
        "",
        f"Other live sessions: {primer.total_count}. S below is an alias or a session's name.",
        *listings.as_table(primer.sessions).splitlines(),
        *([f"and {more} more: surrogate who --recent {primer._listed_count}"] if more else []),
        *listings.pauses(primer, primer._paused_aliases),
        "",
        "Rules:",
        *(f"- {rule}" for rule in primer.rules),
        "",
        "Commands:",
        *(f"  surrogate {usage:{widest}}  {purpose}" for usage, purpose in COMMANDS.items()),
    ]
    return Shown(primer, "\n".join(lines))


def _who_you_are(me: Identity) -> str:
    if me.alias:
        return f"You are {me.alias} ({on_host(me.host, me.session)})."
    if me.session:
        return f"You are under zmx session {me.session}, which is not listed (ancestry-only)."
    if me.candidates:
        return f"You are one of {', '.join(me.candidates)}."
    return "You are in no tmux or zmx session; your messages come from `outside`."
