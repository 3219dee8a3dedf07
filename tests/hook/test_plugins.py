"""What the plugins of pi and opencode need beside them, and what they assume of the hook."""

from support.world import ROOT

from surrogate.hook import recording


def test_npm_gives_up_at_once_only_where_opencode_would_wait_for_it(world):
    settings, other = world.home / ".config/opencode", world.home / ".opencode"
    (other / "node_modules").mkdir(parents=True)
    assert str(settings / ".npmrc") in world.ok("setup", "opencode")["files"]
    assert "fetch-retries=0" in (settings / ".npmrc").read_text()
    assert not (other / ".npmrc").exists()
    world.ok("setup", "opencode", "--remove")
    assert not settings.exists()


def test_a_users_own_settings_for_npm_stay(world):
    own = world.home / ".config/opencode/.npmrc"
    own.parent.mkdir(parents=True)
    own.write_text("fund=false\n")
    assert "fetch-retries=0" in world.ok("setup", "opencode")["warnings"][0]
    world.ok("setup", "opencode", "--remove")
    assert [*own.parent.iterdir()] == [own] and own.read_text() == "fund=false\n"


def test_a_plugin_waits_for_senders_as_long_as_the_hook_does():
    source = (ROOT / "surrogate/agents/launcher.js").read_text()
    assert f"const LONGEST_WAIT = {recording.LONGEST_WAIT * 1000:_.0f};" in source
