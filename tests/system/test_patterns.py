"""A user's pattern means what it means to Python, and cannot hang a command."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.world import eventually

from surrogate.model.errors import BadInput
from surrogate.system import patterns

SLOW, BAIT = "(a|a)+$", "a" * 40 + "b"


def test_the_limit_holds_on_a_worker_thread():
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(patterns.compiled(SLOW).first, [BAIT])
        quick = pool.submit(patterns.compiled(SLOW).first, ["b", "ba", "a"])
    assert quick.result() == "ba"
    assert f"'{SLOW}'" in slow.exception().message


def test_the_limit_is_for_all_lines_and_groups_together():
    with pytest.raises(patterns.TooSlow):
        patterns.compiled(SLOW).found_in([["a" * 18 + "b"]] * 10_000)


@pytest.mark.parametrize("source", [r"error: \d+", ".*error.*", r"(\w+): (7|8)$"])
def test_a_long_scrollback_is_no_reason_to_give_up(source):
    lines = [f"compiling part {n} of the project, with its usual options" for n in range(50_000)]
    assert patterns.compiled(source).first([*lines, "error: 7"]) == "error: 7"


@pytest.mark.parametrize("source", ["x{d}", "${i}", r"^\w+$", "[:a:]", r"\[[:a:]\]", "^$", "a|"])
def test_a_pattern_means_what_it_means_to_python(source):
    lines = ["y", "x{d}", "$", "²", "e\u0301", ":", "[a]", ""]
    found = patterns.compiled(source).found_in([[line] for line in lines])
    assert found == [bool(re.search(source, line)) for line in lines]


PARTS = r"""
a b i I k ß İ ı ² . \w \W \d \D \s \S \b \B ^ $ \A \Z [ab] [^a] [^\W\d] [\Wa] [^\S\n] [^h-j] [A-Z\s]
( ( ) ) (?: (?i: (?-i: (?a: (?s: (?m: (?= (?! (?<= (?<! (?> | | * + ? *? *+ {2} {,2} {d} { \1 (?(1)
""".split()  # noqa: SIM905


@given(
    st.sampled_from(["", "(?i)", "(?a)", "(?ai)", "(?m)", "(?x)"]),
    st.lists(st.sampled_from(PARTS), max_size=6),
    st.lists(st.text("abiIkKsSßİıſ\u212a\u0345é\u0301²٣_1 \x1c\xa0\n{}d", max_size=4), max_size=20),
)
def test_any_pattern_finds_the_lines_that_python_finds(flags, parts, lines):
    source = flags + "".join(parts) + "x?"  # With a repeat, `regex` does the search.
    with suppress(re.error):
        expression = re.compile(source)
        expected = [bool(expression.search(line)) for line in lines]
        assert patterns.compiled(source).found_in([[line] for line in lines]) == expected


@pytest.mark.parametrize(
    "source", ["a{9999999}", "((a{999}){999}){999}", pytest.param(r"\b" * 9000 + "|a", id="long")]
)
def test_a_pattern_that_would_take_too_long_to_compile_is_refused(source):
    with pytest.raises(BadInput, match="too long"):
        patterns.compiled(source)


def test_a_rule_can_count_to_the_end_of_the_longest_message():
    found = patterns.compiled("^.{131072}").found_in([["a" * 131072], ["a" * 131071]])
    assert found == [True, False]


def test_posix_classes_work():
    assert patterns.compiled("[[:digit:]]").first(["d]", "7"]) == "7"
    assert patterns.compiled("^[^[:space:][:punct:]x]+$").first(["a b", "a]", "x", "ab"]) == "ab"
    with pytest.raises(BadInput, match=r"no class \[:number:\]"):
        patterns.compiled("[[:number:]]")


@pytest.mark.slow
def test_each_verb_names_a_slow_pattern_and_gives_no_python_warning(host):
    host.start(BAIT[10:], "sh", "-c", f"echo {BAIT}; echo 7; exec sleep 600")
    name = BAIT[10:]
    eventually(lambda: "7" in host.screen(name))
    filtered = [[verb, "--filter", SLOW] for verb in ("peek", "stale", "sweep")]
    for words in (["wait", name, SLOW], *filtered):
        done = host.surrogate(*words)
        assert (done.code, done.err.count("\n")) == (2, 1)
        assert f"'{SLOW}'" in done.err
    for source in ("[[:digit:]]", "[[7]", "[7&&8]"):
        done = host.surrogate("wait", name, source)
        assert (done.code, done.out, done.err) == (0, "7\n", "")


def test_a_policy_that_cannot_be_judged_refuses(host):
    source = r"^(\w|\w\w|\s)+\d"
    file = host.home / ".config/surrogate/policy.toml"
    file.parent.mkdir(parents=True)
    file.write_text(f"[[deny]]\ntext = '{source}'\naction = 'type'\n")
    target = host.recorder()
    sentence = "please have a look at the failing tests and tell me what you think about them"
    assert host.refused("type", target.name, sentence) == "policy"
    assert source in host.records()[-1]["message"]
    target.expect_nothing()


def test_a_slow_rule_leaves_alone_the_calls_that_it_is_not_about(world):
    file = world.home / ".config/surrogate/policy.toml"
    file.parent.mkdir(parents=True)
    file.write_text(f"[[deny]]\ntext = '{SLOW}'\ntarget = 'prod'\n")
    target = world.recorder()
    world.ok("type", target.name, BAIT)
    eventually(lambda: BAIT.encode() in target.received())
