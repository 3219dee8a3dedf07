"""Surrogate's own prompt hook rejects no message, so no sender waits for its verdict."""

import json

import pytest

from surrogate.agents import hook_settings
from surrogate.gateway import hook_verdict

OURS = {"type": "command", "command": hook_settings.command("/home/me/surrogate-hook", "prompt")}
THEIRS = {"type": "command", "command": "check-for-secrets"}


@pytest.mark.parametrize(
    ("groups", "is_only_ours"),
    [
        ([{"hooks": [OURS]}], True),
        ([{"hooks": [OURS, THEIRS]}], False),
        ([{"hooks": [THEIRS]}, {"hooks": [OURS]}], False),
        ([{"hooks": [OURS, {"type": "prompt", "prompt": "Is it safe?"}]}], False),
        ([{"hooks": [OURS]}, "damaged"], False),
        ([], False),
    ],
)
def test_a_users_hook_is_told_from_surrogates(tmp_path, groups, is_only_ours):
    settings = tmp_path / "settings.json"
    settings.write_text(
        json.dumps({"hooks": {"BeforeAgent": groups, "Stop": [{"hooks": [THEIRS]}]}})
    )
    assert hook_verdict._calls_only_surrogate(settings, "BeforeAgent") == is_only_ours
