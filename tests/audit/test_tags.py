"""A secret in a tag is masked, and the tag still selects its own sessions."""

import pytest

from surrogate.audit import redact

TOKEN, OTHER = ("ghp_" + letters * 9 for letters in ("Zq7x", "Wm3k"))


def names(listing):
    return [row["session"] for row in listing["sessions"]]


def test_a_secret_in_a_tag_is_stored_nowhere_and_selects_only_its_own(host):
    for name, token in (("one", TOKEN), ("two", OTHER)):
        given = ("--tag", f"run={token}", "--tag", "password=hunter2!", "--tag", "team=a")
        started = host.ok("new", "--name", name, "--key", name, *given, "--", "cat")
    assert started["tags"]["team"] == "a" and "[REDACTED]" in started["tags"]["run"]
    everywhere = host.stored() + str(started) + str(host.ok("who"))
    assert not any(secret in everywhere for secret in (TOKEN[4:12], OTHER[4:12], "hunter2"))

    assert names(host.ok("who", "--tag", f"run={TOKEN}")) == ["one"]
    assert names(host.ok("who", "--tag", f"run={started['tags']['run']}")) == ["two"]
    assert names(host.ok("prune-sessions", "--tag", "password=another1!")) == []
    assert names(host.ok("prune-sessions", "--tag", f"run={OTHER}")) == ["two"]


@pytest.mark.parametrize(
    "tag", [("run", TOKEN), (TOKEN, "yes"), (TOKEN, TOKEN), ("url", f"https://x:{TOKEN}@host/a")]
)
def test_a_masked_tag_is_matched_as_given_and_so_is_one_from_an_earlier_release(tag):
    given = dict([tag])
    assert TOKEN[4:12] not in str(redact.masked_tags(given))
    assert redact.tags_match(given, redact.masked_tags(given)) and redact.tags_match(given, given)
    assert not redact.tags_match({tag[0]: OTHER}, redact.masked_tags(given))
