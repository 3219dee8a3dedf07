"""Typing to an agent, and answering its dialogs."""


def messages(stage):
    world, step = stage.world, stage.json
    world.agent()
    step("type --dry-run", "type --dry-run agent hello")
    step("type", "type --message --steering agent 'hello MOCK:SAY=one'")
    step("wait for a reply", "wait agent")
    step("type --wait", "type --wait --follow-up -t 30s agent -", input="MOCK:SAY=two\n")
    stage.text("type --wait as text", "type --wait --keep-newlines agent -- '-\nMOCK:SAY=three'")
    step("read an agent", "read agent -n 5")
    step("read --conversation", "read agent --conversation")
    step("explain an agent", "explain agent")
    step("type --stage", "type --stage agent MOCK:SAY=four")
    step("draft", "type agent more")
    step("clear", "clear agent")
    step("clear an empty box", "clear agent")
    step("send a slash command", "send agent /model Enter")
    step("agent-command", "send agent /exit Enter")
    step("prose", "send agent hello Enter")
    world.ok("type", "--stage", "agent", "MOCK:SLOW=600")
    step("submit to an agent", "submit agent")
    step("wait for a turn in vain", "wait agent -t 0")
    step("follow up in vain", "type --follow-up -t 0 agent later")


def dialogs(stage):
    world, step = stage.world, stage.json
    world.agent()
    asked = step("type --wait meets a dialog", "type --wait agent 'MOCK:TOOL=a MOCK:THEN=b'")
    first = asked["dialog"]["id"]
    step("read a dialog", "read agent")
    step("explain a dialog", "explain agent")
    step("dialog", "type agent hello")
    step("type --dry-run is refused", "type --dry-run agent hello")
    step("dialog-changed", "answer agent 1 --dialog 000000")
    step("bad-choice", f"answer agent 9 --dialog {first}")
    step("reserved-choice", f"answer agent 2 --dialog {first}")
    step("answer by number", f"answer agent 1 --dialog {first}")
    second = step("wait meets a dialog", "wait --any agent")["dialog"]["id"]
    step("answer with cancel", f"answer agent cancel --dialog {second}")
    world.agent("surprised", "--dialog-on-paste", program="aider")
    step("a dialog opens in mid-call", "type surprised hello")
    world.agent("deaf", "--eat-enters", "99")
    step("unconfirmed", "type deaf hello")
    world.agent("plain", "--style", "boxed", program="gemini")
    step("read --conversation from the screen", "read plain --conversation")
