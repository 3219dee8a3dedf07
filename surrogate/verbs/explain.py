"""`explain`: a session's kind and state, with the evidence and the rule behind each."""

from surrogate import hosts
from surrogate.model.caller import Context
from surrogate.model.results.session import Evidence, Explanation
from surrogate.observe import drift, state


def explain(context: Context, name: str) -> Explanation:
    seen = state.observe(hosts.find(context.settings, name))
    records, disagreements = drift.of(seen) if seen.profile else (None, [])
    device, screen = seen.terminal, seen.screen
    evidence = Evidence(
        foreground=seen.program.name,
        foreground_pid=seen.program.pid,
        line_mode=device.line_mode,
        echo=device.echo,
        blocked_reading=device.reading,
        unread_input=device.unread,
        alternate_screen=screen.modes.alternate,
        bracketed_paste=screen.modes.bracketed_paste,
        title=screen.title,
        before_cursor=screen.before_cursor,
        profile=seen.profile.name if seen.profile else None,
        box=seen.box.text if seen.box else None,
        records=records,
    )
    found = Explanation(
        **seen.fields(), kind_rule=seen.kind_rule, status_rule=seen.status_rule, evidence=evidence
    )
    return found._warned(disagreements)
