"""What the mock model does next, going by the words in the user's message. See README.md."""

import json
import re
from collections import namedtuple

# `tool` is None for the agent's shell tool, whose name differs between agents.
Call = namedtuple("Call", "command escalate write tool", defaults=(False, None, None))
Plan = namedtuple("Plan", "calls say asked gate", defaults=((), None, "", None))

SIDE = re.compile(
    r"^user: |\[SUGGESTION MODE|Generate a (concise, single-line task )?title|predict.{0,40}next",
    re.IGNORECASE,
)
_COMPACTS = re.compile(
    r"summary of (the|this) conversation|CONTEXT CHECKPOINT|<state_snapshot>|<conversation>"
    r"|(anchored|handoff) summary",
    re.IGNORECASE,
)
_ADVICE = re.compile(r"`(surrogate (?:answer \S+ yes --dialog \w+|cancel \S+))`")


def kind_of(said, main):
    """What a request is for: the `turn` of an agent or subagent, a `compaction`, a `side` job."""
    if _COMPACTS.search(said) and not (main and "SURROGATE" in said[-200:]):
        return "compaction"
    return "turn" if main else "side"


def flatten(body):
    """The conversation as (role, text) pairs; role is user, assistant, system or tool."""
    for m in body.get("messages") or body.get("input") or body.get("contents") or []:
        kind, role = m.get("type", "message"), m.get("role")
        if kind.endswith("_output") or role == "tool":
            yield "tool", json.dumps(m.get("output") or m.get("content"))
        elif kind.endswith("_call") or role in ("assistant", "model"):
            yield "assistant", ""
        elif role in ("user", "system", "developer"):
            parts = m.get("content") or m.get("parts") or []
            for p in [{"text": parts}] if isinstance(parts, str) else parts:
                if p.get("type") == "tool_result" or "functionResponse" in p:
                    yield "tool", json.dumps(p)
                elif "text" in p:
                    yield ("user" if role == "user" else "system"), p["text"]


def unhex(word):
    try:
        return bytes.fromhex(word).decode()
    except ValueError:
        return word


def option(name, text):
    """The last value of MOCK:name in the text, or None."""
    found = re.findall(rf"MOCK:{name}=([\w-]+)", text)
    return found[-1] if found else None


def plan(history, served, cuts_in=False):
    """`served` counts the earlier requests for each message.

    An agent that `cuts_in` drops a reply when another message comes, and asks again with both.
    """
    asked, done, answered = "", 0, False
    for role, text in history:
        if role == "assistant":
            answered = True
        elif role == "tool":
            done += 1
        elif role == "user" and not _is_reminder(text):
            text = text.strip()  # Claude Code adds a line break once another message follows.
            if "turn was cut off" in text and option("GATE", asked):
                continue  # It goes on with that task, from where its conversation shows it to be.
            # A turn that failed or was declined may leave no reply, and must not steer the next.
            has_ended = served[asked] and (
                not cuts_in or re.search("MOCK:(FAIL|FLAKY|LIMIT)", asked)
            )
            is_next = answered or (has_ended and re.search("MOCK:|SURROGATE", text))
            is_next = is_next and not (cuts_in and option("INSIST", asked) and not done)
            asked, done, answered = text if is_next else f"{asked}\n{text}", 0, False
    calls = list(_calls(asked))
    if any(option("OBEY", text) for role, text in history if role == "user"):
        calls += map(Call, _ADVICE.findall(asked))
    if done < len(calls):
        now = calls[done:] if option("PARALLEL", asked) else [calls[done]]
        return Plan(now, None, asked, option("GATE", asked) if done else None)
    say = option("SAY", asked)
    return Plan((), say and unhex(say), asked)


def _is_reminder(text):
    """Claude Code words a subagent's report as a reminder too, but that steers the next reply."""
    return text.startswith("<system-reminder>") and "<task-notification>\n" not in text


def _calls(asked):
    if name := option("TOOL", asked):
        yield Call(f"touch {name}", escalate=True)
    if command := option("RUN", asked):
        yield Call(unhex(command))
    if command := option("RUNESC", asked):
        yield Call(unhex(command), escalate=True)
    if name := option("WRITE", asked):
        yield Call(f"touch {name}", escalate=True, write=name)
    tools = re.findall(r"MOCK:CALL=(\w+)", asked)
    for tool in tools if option("PARALLEL", asked) or option("SERIES", asked) else tools[-1:]:
        yield Call("", tool=json.loads(unhex(tool)))
    if name := option("THEN", asked):
        yield Call(f"touch {name}", escalate=True)
