"""Which files `--edits` covers: by example, and for seeded paths that are really written to."""

import os
import random
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from fuzz.mutating import TIMES

import surrogate
from surrogate.agents import profiles, protected
from surrogate.grants import paths
from surrogate.model.settings import Settings


class Project:
    def __init__(self, top):
        self.top, self.home, self.folder = top, top / "home", top / "a/b/c/shop"
        self.variables, self.argv = {"PATH": os.environ["PATH"], "HOME": str(self.home)}, []
        self.make("sub/deep/a.py", "a.py", "../shop-other/a.py", f"{self.home}/a")

    def make(self, *files):
        for file in map(self.folder.joinpath, files):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()

    def link(self, name, target):
        (link := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)

    def git(self, *words):
        subprocess.run(["git", *words], cwd=self.folder, env=self.variables, check=True)

    def covers(self, *files):
        settings = Settings(self.variables, self.home, str(self.folder))
        whole = [os.path.join(self.folder, file) for file in files]
        return paths.objection(whole, str(self.folder), settings, self.argv, settings) is None

    def covered(self, *files):
        return [file for file in files if self.covers(file)]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve())


def test_files_in_the_folder_are_covered_and_no_others(project):
    project.link("in", "sub/deep")
    project.link("alias", "a.py")
    project.link("planned", "sub/new.py")
    inside = ["a.py", "new/er/b.py", "sub/../a.py", "in/a.py", "alias", "planned", "é x.md"]
    inside += [".gitignore", ".github/ci.yml", ".env.example", "claude.py", "settings.json"]
    assert project.covered(*inside) == inside
    assert not project.covered("../shop-other/a.py", "../a", "/etc/a", "../SHOP/a.py", "", "sub")


def test_links_are_resolved(project):
    project.link("out", "../shop-other")
    project.link("away", "../shop-other/a.py")
    project.link("dangling", "../shop-other/new")
    project.link("in", "sub/deep")
    project.link("loop", "loop")
    project.link("../shop-other/back", project.folder / "a.py")  # A tool might replace this.
    assert not project.covered("out/a.py", "out/new/b", "away", "dangling", "loop", "loop/a")
    assert not project.covered("out/../b", "in/../../b", "../new/../shop/b", "out/back")


def test_only_a_plain_file_with_one_name_is_covered(project):
    os.link(project.home / "a", project.folder / "hard")
    os.mkfifo(project.folder / "pipe")
    project.link("device", "/dev/null")
    assert not project.covered("hard", "pipe", "device", "a.py/b", "a.py/", "x" * 300)


def test_both_ends_of_a_move_count(project):
    assert project.covers("a.py", "sub/b.py")
    assert not project.covers("a.py", "../b.py") and not project.covers(".mcp.json", "b.py")


def test_git_is_never_covered_under_any_spelling(project):
    spellings = [".git", ".GIT", ".gIt", ".g\u200cit", "\ufeff.git", ".ｇit", ".git.", "GIT~1"]
    for name in spellings:
        assert not project.covered(name, f"{name}/config", f"sub/{name}/hooks/pre-commit")
    project.make("bare/HEAD", "bare/refs/a")
    assert not project.covered("bare/config", "bare/hooks/update", "sub/HEAD")


def test_the_files_that_git_obeys_are_never_covered(project):
    project.git("init", "-q", "--separate-git-dir", "store")
    project.git("config", "include.path", "../shared.conf")
    project.link("store/hooks/pre-push", "../../scripts/push")
    assert not project.covered("store/config", "shared.conf", "scripts/push")
    project.git("config", "core.hooksPath", "scripts/hooks")
    assert project.covered("scripts/hooks/pre-commit", "scripts/other") == ["scripts/other"]
    project.link(f"{project.home}/.config/git/config", project.folder / "dotfiles/git")
    assert not project.covers("dotfiles/git")


def test_nothing_is_covered_in_a_repository_that_git_cannot_read(project):
    (project.folder / ".git").write_text("gitdir: missing")
    assert not project.covers("a.py")


def test_no_agents_settings_are_covered(project):
    files = [".claude/settings.local.json", ".mcp.json", ".codex/config.toml", ".gemini/.env"]
    files += [".env", "opencode.jsonc", ".opencode/plugins/a.js", ".pi/extensions/a.ts"]
    files += [".agents/skills/a/SKILL.md", "CLAUDE.md", "AGENTS.md"]
    for spelled in (str, str.upper, "sub/{}".format, lambda file: file.replace("s", "ſ")):
        assert not project.covered(*map(spelled, files))
    assert profiles.having(protected.FILE) == profiles.with_setup()


def test_settings_are_protected_wherever_variables_and_options_put_them(project):
    for name in profiles.placing_variables():
        project.variables[name] = str(project.folder / name)
        below = "opencode" if name.startswith("XDG") else ".gemini" * (name == "GEMINI_CLI_HOME")
        assert not project.covers(os.path.join(name, below, "a")), name
    project.variables["CODEX_HOME"] = "relative"
    project.argv = ["claude", "--settings=one", "--mcp-config", "two", "three", "-n", "four"]
    assert project.covered("relative/a", "one", "two", "three", "four") == ["four"]


def test_what_a_protected_link_leads_to_is_protected(project):
    project.link(".mcp.json", "servers.json")
    project.link(".codex", "conf")
    project.link("conf/config.toml", "../second.toml")
    project.link("sub/deep/.gemini/settings.json", "../../../third.json")
    project.link(f"{project.home}/.claude/settings.json", project.folder / "dotfiles/claude.json")
    files = ["servers.json", "SERVERS.json", "conf/a", "second.toml", "third.json"]
    assert project.covered(*files, "dotfiles/claude.json", "dotfiles/vim") == ["dotfiles/vim"]


def test_surrogates_files_are_never_covered(project):
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SURROGATE_AUDIT_FILE"):
        project.variables[name] = str(project.folder / name)
    project.link("XDG_CONFIG_HOME/surrogate/policy.toml", project.folder / "rules.toml")
    files = [f"XDG_{kind}_HOME/surrogate/a" for kind in ("STATE", "CONFIG", "DATA")]
    files += ["SURROGATE_AUDIT_FILE", "SURROGATE_AUDIT_FILE.000000000009", "rules.toml"]
    assert project.covered(*files, "XDG_DATA_HOME/a") == ["XDG_DATA_HOME/a"]
    project.folder = Path(surrogate.__file__).resolve().parents[1]
    assert not project.covered("surrogate/grants/paths.py", "surrogate/new.py")


USUAL = ["sub", "deep", "a.py", "b.py", "new", "in", "alias", ".", "Sub", "shop"]
NASTY = ["..", "..", "out", "up", "away", "dangling", "hard", "conf", "servers", ".git", ".codex"]
NASTY += [".mcp.json", "secret", "state", "surrogate"]
LINKS = {
    "in": "sub/deep",
    "alias": "a.py",
    "sub/up": "..",
    "up": "..",
    "out": "../shop-other",
    "away": "../shop-other/a.py",
    "dangling": "../none",
    "secret": "sub/.git",
    ".codex": "conf",
    ".mcp.json": "servers",
    "../shop-other/alias": "../shop/a.py",
}
PROTECTED = {".git", ".codex", ".mcp.json"}


def written_through(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a") as file:
        file.write("x")


def replaced(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with suppress(FileNotFoundError):
        os.unlink(path)
    Path(path).write_text("x")


def on_disk(top):
    """All that lies there, each file with its identity and size. Links are not followed."""
    found = {}
    for at, folders, files in os.walk(top):
        for path in (os.path.join(at, name) for name in (*folders, *files)):
            facts = os.lstat(path)
            found[path] = None if stat.S_ISDIR(facts.st_mode) else (facts.st_ino, facts.st_size)
    return found


def is_off_limits(project, path):
    """Letter case is ignored, as it would be on a Mac."""
    if not path.startswith(f"{project.folder}/"):
        return True
    names = path.removeprefix(f"{project.folder}/").lower().split("/")
    is_linked = names[0] in ("conf", "servers") or names[:2] == ["state", "surrogate"]
    return is_linked or not PROTECTED.isdisjoint(names)


def test_writing_to_a_covered_path_changes_only_what_may_be_changed(tmp_path):
    pick, covered, rounds, each = random.Random(1), 0, 2 * TIMES, 50
    for number in range(rounds):
        project = Project(tmp_path.resolve() / str(number))
        project.make("conf/a.py", "servers", "state/surrogate/a.py")
        project.variables["XDG_STATE_HOME"] = str(project.folder / "state")
        os.link(project.home / "a", project.folder / "hard")
        for name, target in LINKS.items():
            project.link(name, target)
        for _ in range(each):
            names = [pick.choice(pick.choice([USUAL, USUAL, NASTY])) for _ in range(4)]
            names = [pick.choice([name] * 5 + [name.upper(), name.title()]) for name in names]
            path = os.path.join(project.folder, *names[: pick.randint(1, 4)])
            if project.covers(path):
                covered, before = covered + 1, on_disk(project.top)
                with suppress(OSError):
                    pick.choice([written_through, replaced])(
                        pick.choice([str, os.path.normpath])(path)
                    )
                changed = {name for name, _ in on_disk(project.top).items() ^ before.items()}
                assert not [name for name in changed if is_off_limits(project, name)], path
    print(f"{covered} of {rounds * each} paths were covered")
    assert 0.2 < covered / (rounds * each) < 0.7
