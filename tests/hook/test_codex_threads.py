"""A Codex counts as hooked only for the thread that it shows, and with its person's trust."""

import json
import os

import pytest

from surrogate.agents import hook_settings
from surrogate.agents.codex import config, trust
from surrogate.agents.codex.daemon import DAEMON

LONG = 'Mend the "parser" | and its tests, in a naïve way'
NAMES = {"a": "hello", "b": "hello there", "c": LONG, "d": "demo", "closed": "hello"}


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setattr(config, "home_of_process", lambda pid: tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("title", "footer", "threads"),
    [
        ("hello | demo", "", {"a"}),
        ("⠋ hello there | demo", "  model · ~/demo · hello", {"b"}),
        (f"[ ! ] Action Required | {LONG[:45]}... | demo", "", {"c"}),
        ("", "  model · ~/demo · hello there    Plan mode\n  ? for shortcuts", {"b"}),
        ("", f"  model · ~/demo ·\n  {LONG[:30]}…\n  ? for shortcuts", {"c"}),
        ("", "  model · ~/demo · hello there · Main\n  [default]", {"b"}),
        ("", "  model · ~/demo · hello\n  there", {"a", "b"}),
        ("", "  model · ~/demo · hel…", {"a", "b"}),
        ("unheard of | demo", "", set()),
        ("demo", "  model · ~/demo\n  ← for agents · ? for shortcuts", None),
        ("[ . ] Action Required | demo", "", None),
        ("", "  model · ~/demo · hello   │  model · ~/demo · hello there", None),
    ],
)
def test_the_name_on_show_tells_the_thread(home, title, footer, threads):
    rows = ({"id": thread, "thread_name": name} for thread, name in NAMES.items())
    lines = (json.dumps(row, separators=(",", ":"), ensure_ascii=False) for row in rows)
    (home / "session_index.jsonl").write_text("\n".join(lines))
    (locks := home / "thread-writer-locks").mkdir()
    for thread in "abcd":
        (locks / f"{thread}.lock").touch()
    assert DAEMON.threads_shown(os.getpid(), title, footer) == threads


@pytest.mark.parametrize(("used", "is_near"), [(None, False), (89.0, False), (90.0, True)])
def test_the_latest_figures_tell_whether_a_limit_is_near(home, used, is_near):
    def row(limits):
        return json.dumps({"payload": {"type": "token_count", "rate_limits": limits}})

    limits = {"limit_id": "codex", "primary": None, "secondary": {"used_percent": used}}
    rows = row({"primary": {"used_percent": 99}}), row(limits), row(None)
    (rollout := home / "rollout.jsonl").write_text("\n".join(rows))
    assert DAEMON.nears_limit(rollout) == is_near


@pytest.mark.parametrize("fault", [None, "untrusted", "off", "changed", "moved", "narrowed"])
def test_each_entry_that_the_interlock_needs_must_be_trusted_as_it_stands(home, fault):
    """tests/agents/test_real_hooks_codex.py shows that these digests are the real Codex's."""
    entry = {"type": "command", "command": hook_settings.command("/surrogate-hook", "call")}
    hooks, file = {event: [{"hooks": [entry]}] for event in trust._NEEDED}, home / "hooks.json"
    stored = {}
    for event, spelled in trust._NEEDED.items():
        key, digest = next(trust._own_entries(file, spelled, hooks[event]))
        stored[event] = f'[hooks.state."{key}"]\ntrusted_hash = "{digest}"\n'
    match fault:
        case "untrusted":
            del stored["PreToolUse"]
        case "off":
            stored["PreToolUse"] += "enabled = false\n"
        case "changed":
            hooks["PreToolUse"] = [{"hooks": [{**entry, "timeout": 1}]}]
        case "moved":
            hooks["PreToolUse"].insert(0, {"hooks": []})
        case "narrowed":
            hooks["PreToolUse"][0]["matcher"] = "Bash"
    file.write_text(json.dumps({"hooks": hooks}))
    (home / "config.toml").write_text("".join(stored.values()))
    assert DAEMON.runs_hook(os.getpid()) == (fault is None)
