"""A well-formed call is read without typer. It must be read as typer would read it."""

import inspect
import random

import pytest

from surrogate.frontends.cli import calling, declaring, parser, plain_call

PLAIN = [name for name in declaring.NAMES if not declaring.named(name).below]
WORDS = ["a", "b c", "", "-", "--", "7", "0", "007", "-1", "1_0", "٣", "9" * 30, "é", "--json"]
ODD = ["-x", "--nope", "--help", "-h", "--key=k", "-t5", "--time"]


def flags_of(verb):
    for name, parameter in inspect.signature(verb.function).parameters.items():
        if isinstance(declared := parameter.annotation.__metadata__[0], declaring.Option):
            yield from declared.names or ["--" + name.replace("_", "-")]


def in_full(verb, values):
    """With the defaults. typer gives an empty list where a list has none."""
    bound = inspect.signature(verb.function).bind(**values)
    bound.apply_defaults()
    return {name: None if value == [] else value for name, value in bound.arguments.items()}


@pytest.mark.parametrize("name", PLAIN)
def test_what_is_read_without_typer_is_what_typer_reads(name, monkeypatch):
    verb, chance, by_typer, compared = declaring.named(name), random.Random(name), [], set()
    monkeypatch.setattr(parser, "outcome_of", lambda _, values: by_typer.append(values) or 0)
    monkeypatch.setattr(calling, "_json", False)
    pools = [WORDS, WORDS, WORDS, [*flags_of(verb)] or WORDS, [*flags_of(verb), *ODD]]
    for _ in range(400):
        words = tuple(chance.choice(chance.choice(pools)) for _ in range(chance.randrange(6)))
        values = plain_call.values(verb, words)
        if values is None or words in compared or len(compared) == 60:
            continue
        compared.add(words)
        calling.choose_json(False)
        parser.run([name, *words], name)
        assert values.pop(plain_call.JSON, False) == calling.wants_json(), words
        assert in_full(verb, values) == in_full(verb, by_typer.pop()), words
    assert compared


@pytest.mark.parametrize(
    "call", [("read", "s"), ("list",), ("type", "s", "hi"), ("--json", "run", "s", "true")]
)
def test_a_usual_call_does_not_import_typer(world, call):
    world.shell("s")
    done = world.call("python3", "-X", "importtime", "-m", "surrogate", *call)
    assert done.code == 0 and "surrogate.api" in done.err and "typer" not in done.err


def test_the_help_shows_each_verb_under_one_job(world):
    shown = [name for name in declaring.NAMES if not declaring.named(name).is_hidden]
    assert sorted(name for names in parser.JOBS.values() for name in names) == sorted(shown)
    text = world.surrogate("--help").out
    for job, names in parser.JOBS.items():
        section = text.split(f"\n{job}:\n")[1].split("\n\n")[0]
        rows = [line.split()[0] for line in section.splitlines() if line[2] != " "]
        assert rows == list(names)


def test_a_stream_whose_reader_has_gone_exits_with_1(world):
    world.ok("pause")
    with world.spawn("surrogate", "audit", "--follow") as stream:
        stream.stdout.close()
        world.ok("pause")
        assert stream.wait(30) == 1
