"""Seeded property tests: no input gets a reserved key through, and no parser falls over."""

import contextlib
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.core import NOWHERE

from surrogate.agents.profiles import all_profiles
from surrogate.detect import state, transcript
from surrogate.detect.foreground import Program
from surrogate.detect.observation import Observation
from surrogate.gateway import guards, text_input
from surrogate.gateway.guards.call import Call, Request
from surrogate.hosts.zmx import cli
from surrogate.identity.caller import Place
from surrogate.identity.rights import Actor
from surrogate.model import durations, keys, text
from surrogate.model.actions import Action
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.errors import BadInput, Error
from surrogate.model.screen import Modes, Screen
from surrogate.model.session import Session
from surrogate.system import json_io
from surrogate.system.terminal import Terminal
from surrogate.verbs import send

SESSION = Session(NOWHERE, "tmux", "s", "%0", "key", alias="s")
RULE = "─" * 40


@pytest.fixture(autouse=True, scope="module")
def empty_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "PATH"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        yield


def holds_reserved_key(data):
    """Written apart from the product's decoder, from the protocols' own descriptions."""
    letters = {*b"cdzCDZ\\|4"}
    encoded = [
        (re.split(":", codes), modifiers)
        for codes, modifiers in re.findall(r"\x1b\[([\d:]+)(?:;(\d*)[\d:;]*)?u", data)
    ]
    encoded += [([code], held) for held, code in re.findall(r"\x1b\[27;(\d+);(\d+)~", data)]
    for codes, modifiers in encoded:
        numbers, held = {int(code) for code in codes if code}, max(0, int(modifiers or 1) - 1)
        if numbers & {3, 4, 26, 28} or (held & 4 and numbers & letters):
            return True
    return bool(set(data) & set("\x03\x04\x1a\x1c\x9b"))


def let_through(request, plan, agent):
    program = Program(name="x", profile=all_profiles()["generic"] if agent else None)
    screen = Screen([RULE, "> ", RULE] if agent else [], (2, 1), 40, Modes(bracketed_paste=True))
    seen = state.interpret(Observation(SESSION, screen, Terminal(), program))
    call = Call(
        "0" * 12,
        Context(Caller(Via.CLI, 0), NOWHERE),
        request,
        Actor(Place(), "script", "cli", "outside", ()),
        seen,
        {},
    )
    call = call._replace(strokes=tuple(plan(call)))
    try:
        guards.judge(call)
    except Error:
        return ""
    return b"".join(stroke.bracketed() for stroke in call.strokes).decode()


modifiers = st.lists(st.sampled_from(["C-", "c-", "M-", "S-", "^", "Ctrl+", "alt-"]), max_size=3)
named = st.builds(
    lambda held, key: "".join(held) + key,
    modifiers,
    st.sampled_from([*"cdzCDZ\\|4[a1;é", "Escape", "Enter"]),
)
numbers = st.sampled_from(
    ["99", "100", "122", "92", "67", "3", "03", "0099", "5", "7", "69", "27", "1089::99"]
)
fragments = st.one_of(
    numbers, st.sampled_from(["Escape", "M-[", "C-[", "[", ";", ":", "u", "~", ";5u"])
)
hexes = st.integers(0, 0x9F).map(hex)
encoded = st.builds(
    lambda start, form, a, b: [*start, *form.format(a, b).split(" ")],
    st.sampled_from([["Escape", "["], ["M-["], ["0x1b", "0x5b"], ["^[", "["]]),
    st.sampled_from(["{};{}u", "{} ; {} u", "27;{1};{0}~", "{};{}:1u", "{}u"]),
    numbers,
    numbers,
)
words = st.one_of(
    encoded,
    st.lists(
        st.one_of(named, fragments, hexes, st.text(min_size=1, max_size=4)), min_size=1, max_size=8
    ),
)


@settings(max_examples=1000)
@given(words, st.booleans())
@example(["C-S-c"], False)
@example(["M-[", "1089::99;5u"], False)
def test_no_list_of_keys_gets_a_reserved_key_through(words, agent):
    request = Request(Action.SEND, "s", " ".join(words), words=tuple(words))
    assert not holds_reserved_key(let_through(request, send._strokes, agent))


@settings(max_examples=500)
@given(
    st.lists(
        st.one_of(
            st.text(max_size=5),
            st.sampled_from(["\x03", "\x1b[99;5u", "\x1b[201~", "\x9b", "\r", "[/SURROGATE]"]),
        )
    ),
    st.booleans(),
    st.booleans(),
)
def test_no_text_gets_a_reserved_key_through_or_leaves_its_paste(parts, agent, keep):
    request = Request(Action.TYPE, "s", text.with_breaks("".join(parts), keep), keep_newlines=keep)
    sent = let_through(request, text_input.strokes, agent)
    assert not holds_reserved_key(sent)
    if sent:
        assert sent.count("\r") == 1 and sent.count("\x1b") == 2 * (agent or keep)
        assert not agent or sent.upper().count("[/SURROGATE]") == 1


def test_ordinary_input_does_get_through():
    request = Request(Action.SEND, "s", "", words=("C-a", "Escape", "[", "97;5u"))
    assert let_through(request, send._strokes, False) == "\x01\x1b[97;5u"


@given(st.text(min_size=1), st.booleans())
def test_any_word_is_a_key_or_itself(word, application):
    key = keys.parse(word, application)
    assert key.data and "".join(keys.presses(key.data))
    assert not key.is_text or key.data == word.encode() or word.startswith("0x")


@pytest.mark.parametrize(
    ("line", "name", "pid"),
    [
        ("session_name=a b\tpid=7\tclients=1\tcreated_at=5\tstarted_in=/x\tcmd=bash", "a b", 7),
        ("→ name=api\tpid=8\tclients=1\tcreated=5\tstart_dir=/x\tpid=99\tname=label", "api", 8),
        ("  name=x=y\tpid=9\tclients=1\tcreated=5\tcwd=file://vm/x\tcmd=sh -c 'a\nb'", "x=y", 9),
        ("session_name=api\tstatus=Timeout\t(cleaning up)", "api", 0),
        ("  name=api\terr=Timeout\tstatus=unreachable", "api", 0),
    ],
)
def test_each_dialect_of_zmx_list(line, name, pid):
    (session,) = cli.parse_list(NOWHERE, f"no sessions found in /x\n{line}\n")
    assert (session.name, session.pid, session.responsive) == (name, pid, bool(pid))


fields = [
    "name=",
    "session_name=",
    "\tpid=",
    "\tclients=",
    "\tcreated=",
    "\terr=",
    "1",
    "²",
    "\n",
    "→ ",
]


@given(st.lists(st.one_of(st.sampled_from(fields), st.text(max_size=3))).map("".join))
def test_any_zmx_list_gives_named_sessions(listing):
    sessions = cli.parse_list(NOWHERE, listing)
    assert all(session.name and "/" not in session.key for session in sessions)


pieces = [
    RULE,
    "\r\n",
    "\r\n",
    "❯ ",
    "> ",
    "│",
    "┃ ",
    "1. Yes",
    "2. No",
    "→ ",
    "  ",
    "日本",
    "\u0301",
    "!",
]
pieces += [
    "\x1b[7m",
    "\x1b[2m",
    "\x1b[0m",
    "\x1b[38;5m",
    "\x1b[?25l",
    "\x1b[?1049h",
    "\x1b",
    "\x1b]7;",
]
pieces += ["enter to confirm", "[y/N]", "$ ", "[Pasted text #1]", "  You can answer in a moment"]


@settings(max_examples=500)
@given(
    st.lists(st.one_of(st.sampled_from(pieces), st.text(max_size=2)), max_size=30).map("".join),
    st.tuples(st.integers(1, 9), st.integers(1, 45)),
    st.sampled_from([None, *all_profiles()]),
)
def test_any_screen_gets_a_state_and_shows_no_control_sequence(drawn, cursor, profile):
    screen = cli.parse_screen(f"{drawn}\x1b[{cursor[0]};{cursor[1]}H", 40, 8)
    program = Program(name="ssh", profile=profile and all_profiles()[profile])
    seen = state.interpret(Observation(SESSION, screen, Terminal(), program))
    assert seen.status_rule and "\x1b" not in "".join(screen.rows)


vocabulary = st.sampled_from(
    [
        "type",
        "message",
        "content",
        "text",
        "role",
        "user",
        "assistant",
        "payload",
        "item",
        "event_msg",
        "item_completed",
        "UserMessage",
        "tool_use",
        "toolCall",
        "name",
        "input",
        "arguments",
        "stopReason",
        "attachment",
        "prompt",
    ]
)
values = st.recursive(
    st.one_of(st.none(), st.integers(0, 9), vocabulary),
    lambda inner: st.one_of(st.lists(inner, max_size=2), st.dictionaries(vocabulary, inner)),
)
message = st.fixed_dictionaries({"role": vocabulary, "content": values, "stopReason": values})


@settings(max_examples=300)
@given(st.fixed_dictionaries({"type": vocabulary, "message": message, "payload": values}))
def test_any_transcript_record_gives_text_or_nothing(record):
    for format in ("claude", "codex", "pi"):
        assert all(isinstance(event.text, str) for event in transcript.events(format, record))


@given(st.lists(st.one_of(st.integers(0, 40_000), st.binary(max_size=9)), max_size=6))
def test_reading_backward_finds_every_whole_record(tmp_path_factory, items):
    rows = [{"x": "y" * item} for item in items if isinstance(item, int)]
    lines = [json.dumps({"x": "y" * i}).encode() if isinstance(i, int) else b"?" + i for i in items]
    path = tmp_path_factory.getbasetemp() / "lines"
    path.write_bytes(b"\n".join(lines))
    with path.open("rb") as file:
        assert [row for row in json_io.records_backward(file) if row] == rows[::-1]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("90", 90), ("500ms", 0.5), ("30s", 30), ("30min", 1800), ("1.5H", 5400), ("7d", 604800)],
)
def test_durations(written, seconds):
    assert durations.parse(written) == seconds


@given(st.text(alphabet="0123456789.-e msinfh²"))
def test_any_duration_is_finite_or_refused(written):
    with contextlib.suppress(BadInput):
        assert 0 <= durations.parse(written) < float("inf")
