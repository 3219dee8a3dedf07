"""A file that cannot be typed is refused with its real cause."""

import pytest


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("hello".encode("utf-16"), "invalid-utf8", "saved as UTF-16"),
        (("\ufeff" + "x" * 100_000).encode("utf-16-be"), "invalid-utf8", "saved as UTF-16"),
        (b"x" * (128 * 1024 + 1), "too-long", "leave out --file"),
        (b"x" * 200_000, "too-long", "leave out --file"),
    ],
    ids=["utf-16", "long utf-16", "one byte over", "far over"],
)
def test_the_error_names_the_cause(world, content, code, words):
    target = world.recorder()
    (file := world.path / "text").write_bytes(content)
    done = world.surrogate("--json", "type", "--file", str(file), "target")
    assert (done.code, done.error) == (2, code) and words in done.json["error"]["message"]
    target.expect_nothing()
