"""`submit`: press Enter, or an agent's own key for that, on text that is already there."""

from surrogate.gateway import agent_input, last_input
from surrogate.gateway.gate import Gate, for_typing
from surrogate.gateway.guards.call import Request
from surrogate.identity.rights import Actor
from surrogate.model import keys
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.results.session import Receipt
from surrogate.model.session import Stroke

ENTER = Stroke(keys.ENTER)


def submit(
    context: Context,
    session: str,
    sender: Actor | None = None,
    message_id: str = "",
    question: str = "",
) -> Receipt:
    """A courier names its `sender` and its message, and the page the `question` that it shows."""
    with Gate(context, Request(Action.SUBMIT, session, question=question), actor=sender) as gate:
        gate.wait_for_moment(for_typing())
        gate.expect_staged(message_id)
        seen = gate.call.seen
        has_empty_box = seen.box is not None and not seen.box.text
        channel = gate.authorize([] if has_empty_box else [ENTER])
        if not seen.profile:
            last_input.remember(channel, "")
            channel.write(ENTER)
        elif has_empty_box:
            agent_input.rule_out_draft(channel)
        else:
            agent_input.submit(channel, ENTER)
    return channel.receipt()
