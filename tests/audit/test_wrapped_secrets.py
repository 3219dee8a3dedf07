"""No 8 characters of a secret leave a screen however it is wrapped, and the command stays clear."""

import random
import string

import pytest
from fuzz.mutating import TIMES
from hypothesis import given
from hypothesis import strategies as st
from support import captures, wrapping
from support.leaks import LETTERS_AND_DIGITS, all_that_leaves, invented, leaked
from support.secret_samples import HOSTILE, NAMED, RANDOM_ONLY

from surrogate.audit import redact, wrapped_secrets
from surrogate.audit.redact import MASK
from surrogate.brief import prompt
from surrogate.fleet import needs
from surrogate.fleet.survey import Row
from surrogate.oversight import open_handoffs

WIDTHS = range(40, 201)
URL_SAFE = LETTERS_AND_DIGITS + "-_"


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def shapes(rng):
    """A command and its secret, for each shape that redaction knows."""
    for template in (*NAMED, *RANDOM_ONLY):
        secret = invented(rng, rng.choice((12, 20, 40, 150))) + "7a" + invented(rng, 2)
        yield template.format(secret := f"{secret[-4:]}{secret}"), secret
    for prefix in redact.TOKEN_PREFIXES:
        secret = invented(rng, 5) + "7" + invented(rng, rng.choice((30, 95)), URL_SAFE)
        yield f"deploy --quiet {prefix}{secret} now", secret
    secret = invented(rng, 16, string.ascii_uppercase + "234567")
    yield f"aws login AKIA{secret} now", secret
    secret = ".".join(invented(rng, length, URL_SAFE) for length in (30, 120, 43))
    yield f"use eyJ{secret} now", secret
    secret = invented(rng, 40, "0123456789abcdef")
    yield f"export GITHUB_TOKEN={secret}", secret
    secret = "&".join(f"7{invented(rng, 9)}7a" for _ in range(3))
    yield f"login --password '{secret}' now", secret
    lines = [invented(rng, length, LETTERS_AND_DIGITS + "+/") for length in (64, 64, 64, 28)]
    begin, end = (f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))
    yield "\n".join(["cat > key <<EOF", begin, *lines, end, "EOF"]), "".join(lines)


def outputs(program, screen):
    """All that results, records and requests take from this screen."""
    seen = captures.read(screen, None if program == "terminal" else program)
    assert program == "terminal" or seen.dialog.choices, screen.rows
    row = Row(seen._replace(program=seen.program._replace(pid=1)), "", "", {}, False, 0, 0, {})
    parts = [
        seen.fields().get("dialog"),
        row.snippet(),
        needs.asked_on_screen(row),
        open_handoffs.asked(seen),
    ]
    return "\n".join([*map(str, parts), prompt.excerpt(row, 500).content])


def cases(program, seed):
    """Every width and every shape, at a random place in its row.

    Each round gives a width its next shape, so as many rounds as there are shapes try every pair.
    """
    rng = random.Random(f"{seed} {program}")
    for first in range(start := rng.randrange(1000), start + TIMES):
        made = [*shapes(rng)]
        for place, width in enumerate(WIDTHS, first):
            command, secret = made[place % len(made)]
            yield rng, width, f"cd {'go/' * rng.randrange(width // 3)}; {command}", secret


@pytest.mark.slow
@pytest.mark.parametrize("program", wrapping.PROGRAMS)
def test_no_secret_leaves_at_any_width_and_the_next_line_stays(program):
    for _, width, command, secret in cases(program, "whole"):
        screen = wrapping.screen(program, f"{command}\nrm -rf build", width)
        said = outputs(program, screen)
        assert not leaked(secret, said), "\n".join([*screen.rows, said])
        # On a terminal, a line that just fills its row cannot be told from one that goes on.
        assert "rm -rf build" in said or len(screen.rows[-2]) == width, said


@pytest.mark.slow
@pytest.mark.parametrize("program", wrapping.PROGRAMS)
def test_no_secret_leaves_when_its_start_or_its_end_is_out_of_sight(program):
    side = "hidden_below" if program in ("codex", "opencode") else "hidden_above"
    for rng, width, command, secret in cases(program, "cut"):
        if (count := len(wrapping.command_rows(program, command, width))) > 1:
            screen = wrapping.screen(program, command, width, **{side: rng.randrange(1, count)})
            said = outputs(program, screen)
            assert not leaked(secret, said), "\n".join([*screen.rows, said])


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ('PASSWORD="x$(rm -rf ~)" make', f'PASSWORD="{MASK}$(rm -rf ~)" make'),
        ('echo "PASSWORD="x; rm -rf ~', f'echo "PASSWORD="{MASK}; rm -rf ~'),
        ("TOKEN=abcd>/etc/passwd", f"TOKEN={MASK}>/etc/passwd"),
        ("rm --token /home/ann", "rm --token /home/ann"),
        ("PASSWORD=terraform\nterraform destroy", f"PASSWORD={MASK}\nterraform destroy"),
        (": -----BEGIN PRIVATE KEY\nreboot now", f": {MASK}\nreboot now"),
        ('echo "; su <<X"\nrm -rf build', 'echo "; su <<X"\nrm -rf build'),
        ("git push origin 3f786850e387550fdab836ed", "git push origin 3f786850e387550fdab836ed"),
    ],
)
def test_a_mask_hides_no_part_of_the_command(command, shown):
    seen = captures.read(wrapping.screen("claude", command, 80), "claude")
    assert seen.masked_dialog().command(seen.profile) == shown


@pytest.mark.parametrize("secret", ["7RlMXvoRv47a&7FDxMfANGj7a&7lT9fyeSQ17a", "correcthorse" * 3])
def test_a_frame_as_wide_as_the_screen_hides_no_secret_from_a_brief(secret):
    screen = wrapping.screen("gemini", f"cd ; login --password '{secret}' now", 42)
    assert not leaked(secret, outputs("gemini", screen))


def test_the_start_of_a_token_at_a_cut_is_masked_though_it_looks_like_a_name():
    cut = wrapped_secrets.Layout(80, is_cut_below=True)
    assert (
        wrapped_secrets.masked("deploy hf_transfer hf_meTpy742_ymaB-", cut)
        == f"deploy hf_transfer {MASK}"
    )


def test_the_start_of_such_a_token_is_masked_beside_a_side_panel():
    secret = "meTpy742_ymaB-" + invented(random.Random(1), 87)
    command = f"cd {'go/' * 23}; deploy --quiet hf_{secret} now"
    screen = wrapping.screen("opencode", command, 185, hidden_below=1)
    assert "hf_meTpy742_ymaB- " in "".join(screen.rows)
    assert not leaked(secret, outputs("opencode", screen))


def test_a_group_that_feeds_a_password_is_known_without_its_opening():
    assert redact.redact("echo q7Zk2mXv9; } | passwd") == f"echo {MASK}; }} | passwd"


def test_a_messages_id_stays_in_a_line_that_is_cut():
    line = "[SURROGATE from=outside id=7ba2f22a6b4c] go"
    assert wrapped_secrets.masked(line, wrapped_secrets.Layout(80, is_cut_above=True)) == line


def test_a_secret_in_a_diff_goes_on_after_the_sign():
    secret = invented(random.Random(1), 60)
    rows = ["─" * 40, f"  2 +API_KEY={secret[:26]}", f"    +{secret[26:]}", "  3 +DEBUG=1"]
    masked = wrapped_secrets.masked("\n".join(rows)).split("\n")
    assert masked[1:] == [f"  2 +API_KEY={MASK}", f"    +{MASK}", "  3 +DEBUG=1"]


def test_a_handoff_stays_open_while_its_dialog_is_wrapped_anew():
    command = f"export API_KEY={invented(random.Random(1), 108)}\nrm -rf build"
    first, *others = (
        captures.read(wrapping.screen("claude", command, w), "claude") for w in WIDTHS
    )
    assert not [
        seen for seen in others if open_handoffs.is_answered(open_handoffs.asked(first), seen)
    ]
    other = captures.read(
        wrapping.screen("claude", command.replace("rm -rf build", "rm -rf other"), 80), "claude"
    )
    assert open_handoffs.is_answered(open_handoffs.asked(first), other)


def test_no_file_output_or_request_holds_a_wrapped_secret(host):
    rng = random.Random(1)
    key, token = invented(rng, 95, URL_SAFE), invented(rng, 36)
    url = f"https://ghp_{token}@example.test/{'o' * 40}.git"
    command = f"export ANTHROPIC_API_KEY=sk-ant-api03-{key}; cd {'go/' * 7}; git clone {url}"
    agent = host.agent("agent", "--steer", f"MOCK:ASK={command.encode().hex()}")
    host.ok("type", agent.name, "go")
    host.shows(agent.name, "Do you want to proceed?")
    for way, said in all_that_leaves(host, agent.name).items():
        assert not leaked(key, said) + leaked(token, said), (way, said)
        assert way == "brief" or way == "answer" or "ANTHROPIC_API_KEY=" in said, (way, said)


@pytest.mark.parametrize("start", ["true --password ", "true ghp_" + "q7Zk2mXv" * 2])
def test_a_secret_that_is_typed_in_two_calls_is_not_logged(host, start):
    rest = invented(random.Random(1), 20)
    host.ok("send", host.shell(), *start.replace(" ", " Space ").split())
    host.shows("shell", start.strip())
    host.ok("send", "shell", rest)
    host.shows("shell", start + rest)
    assert host.records()[-1]["detail"] == MASK and not leaked(rest, host.stored())


PIECES = [
    *HOSTILE,
    "\n",
    "\n",
    "│ ",
    "─" * 20,
    "…",
    "[… 3 lines]",
    "2 +",
    "q7Zk2mXv9",
    "日本",
    "\t",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(0, 30), st.booleans())
def test_any_text_keeps_its_rows(text, width, is_cut):
    masked = wrapped_secrets.masked(text, wrapped_secrets.Layout(width, is_cut, is_cut))
    assert masked.count("\n") == text.count("\n")
