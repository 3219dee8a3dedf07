"""Which command lines a grant's prefixes cover, and which prefixes a person may give."""

import subprocess
import sys

import pytest

from surrogate.grants import commands
from surrogate.model.errors import BadInput

PREFIXES = ("pytest", "git commit", "tail", "./check")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("lines").resolve()
    for name in ("shop/sub/deep", "shop/two words", "shop/-", "shop/+1", "shop-other"):
        (top / name).mkdir(parents=True)
    (top / "shop/out").symlink_to(top / "shop-other")
    (top / "shop/in").symlink_to("sub/deep")
    (top / "shop/file").touch()
    return str(top / "shop")


def is_covered(line, folder, start="", **options):
    line, start = line.replace("FOLDER", folder), f"{folder}/{start}"
    return commands.objection(line, PREFIXES, start, folder, **options) is None


def test_what_agents_write_all_day_is_covered(folder):
    lines = [
        *("pytest", "  pytest -q tests/a.py::b[1] \n", "pytest;", "'pytest' -k 'a and not b'"),
        *("pytest -q 2>&1 | tail -20", "pytest |& tail", "pytest >&2", "pytest tests/*.py"),
        *('git commit -m "two\nlines"', 'git commit -m "Say \\"héllo\\" for \\$5!" --author=a@b'),
        *("git commit -m '$(id) `id` > x; #'", "git commit --fixup HEAD~1", "git  commit -m ''"),
        *("pytest && git commit -a || tail x; pytest\n\npytest", "pytest \\\n  -q", "pytest a\\ b"),
        *("cd sub && pytest -q", "cd sub; pytest", "cd sub && cd deep && pytest 2>&1 | tail"),
        *("cd 'two words' && pytest", "cd in && pytest", "cd FOLDER/sub && pytest", "cd sub"),
        *("./check", "cd FOLDER && ./check", "pytest &&\n  tail x"),
    ]
    assert [line for line in lines if not is_covered(line, folder)] == []


NOT_COVERED = {
    "another command": [
        *("", " ", "rm x", "pytest2", "git", "git push", "git commit-tree", "git -c a=b commit"),
        *("'git commit'", "pytest; rm x", "pytest && rm x", "pytest | sh", "pytest\nrm x"),
        *("/bin/pytest", "./pytest", "pytes?", "git comm*", "PYTEST", "time pytest", "! pytest"),
    ],
    "a substitution": [
        *("pytest $(id)", 'pytest "$(id)"', "pytest `id`", 'pytest "`id`"', "pytest <(id)"),
        *("pytest $A", 'pytest "$A"', "pytest ${A:=b}", "pytest $((1))", "pytest $[1]"),
        *("pytest $'\\x41'", 'pytest $"a"', "pytest ~", "pytest a=~", "pytest {a,b}"),
        "git commit -m \"$(cat <<'E'\nwords\nE\n)\"",
    ],
    "an assignment": ["A=b pytest", "PATH=.; pytest", "A=b", "export A=b && pytest"],
    "a redirection": [
        *("pytest > x", "pytest >>x", "pytest 2>x", "pytest &>x", "pytest >&x", "pytest <x"),
        *("pytest >&1x", "pytest 2>&1 >x", "pytest <<<a", "pytest <<E\na\nE", "pytest >|x"),
        *("pytest >/dev/null", "pytest 2>&-", "pytest {a}>&1", ">x pytest", "git 2>&1 commit"),
    ],
    "other syntax": [
        *("pytest &", "(pytest)", "{ pytest; }", "pytest() { rm x; }", "pytest &&", "pytest 'a"),
        *("if pytest; then pytest; fi", "pytest;; pytest", "pytest # a", "; pytest"),
    ],
    "what the parser and a shell read differently": [
        *("pytest\\\nx", "pytest\n\\rm x", "pytest\rx", "pytest\r\n", "pytest\vx", "pytest\fx"),
        *("pytest\xa0x", "pytest a\0b", "pytest \ud800", "pytest 'a\x1b[2K'", "\ufeffpytest"),
        *("pytest\\ x", "\\ pytest", 'pytest "é\\"; rm x; \\""', "pytest\\", "pytest 'a\u202eb'"),
    ],
    "what can crash the parser": ["pytest {\U000e0100", "pytest {1..\U000e0100}"],
    "what zsh reads differently": [
        *("pytest =rm", 'pytest ""=rm', "pytest *(e:rm:)", "pytest =(rm)", "pytest ~[a]"),
        *("pytest <1-2>", "pytest &!", "pytest &|", "cd sub deep", "cd +1"),
    ],
    "a cd that may leave": [
        *("cd", "cd -", "cd ''", "cd ..", "cd /", "cd ~", "cd out", "cd out/..", "cd in/../.."),
        *("cd FOLDER-other", "cd missing; pytest", "cd file", "cd -P sub", "cd su*", "pushd sub"),
        *("cd sub; cd deep", "cd sub || cd deep", "cd sub | pytest", "pytest | cd sub"),
        *("pytest && cd sub && pytest", "cd sub && rm x", "cd sub && cd sub", "\\cd /"),
    ],
    "a program of the same name": ["cd sub && ./check", "cd sub; ./check"],
}


@pytest.mark.parametrize("kind", NOT_COVERED)
def test_a_line_is_not_covered_with(kind, folder):
    assert [line for line in NOT_COVERED[kind] if is_covered(line, folder)] == []


def test_a_line_must_start_in_the_folder(folder):
    starts = ("sub", "in", "sub/..", "..", "out", "../shop-other", "missing", "in/../..")
    assert [start for start in starts if is_covered("pytest", folder, start)] == [*starts[:3]]
    assert not is_covered("cd FOLDER && pytest", folder, "..")
    assert is_covered("cd FOLDER && ./check", folder, "sub")
    assert not is_covered("cd FOLDER && pytest; ./check", folder, "sub")


def test_with_cdpath_a_cd_must_say_where_it_starts(folder):
    lines = ("cd ./sub", "cd FOLDER/sub", "cd sub")
    assert [is_covered(line, folder, has_cdpath=True) for line in lines] == [True, True, False]


def test_a_long_line_is_refused_unread(folder):
    longest = "pytest" + " && pytest" * (commands.LONGEST // 10 - 1)
    assert is_covered(longest, folder)
    assert "10,000 characters" in commands.objection(longest * 2, PREFIXES, folder, folder)


def test_a_prefix_is_plain_words():
    given = [" git  commit ", "./test.sh", "python -m pytest", "make V=1", "bash test.sh"]
    given += ["timeout 60 pytest", "env CI=1 npm test", "sudo -u web make", "echo"]
    assert [*map(commands.checked_prefix, given)] == ["git commit", *given[1:]]


@pytest.mark.parametrize(
    ("why", "given"),
    [
        ("plain words", ["", " ", "pytest *", "a; b", "a\nb", "'a'", "A=b c", "$A", "~/a", "%1"]),
        ("any command", ["bash", "sh -c", "/bin/zsh -lc", "env", "env A=b", "eval", "eval pytest"]),
        ("any command", ["xargs -n 1", "sudo", "SUDO", "sudo -u web", "sudo env", "timeout 5m"]),
        ("any command", ["ssh box", "nohup nice bash", "source a", "printf", "test", "export"]),
        ("leave out", ["cd", "cd sub"]),
    ],
)
def test_an_unfit_prefix_is_bad_input(why, given):
    for prefix in given:
        with pytest.raises(BadInput, match=why):
            commands.checked_prefix(prefix)


def test_the_parser_is_loaded_only_to_judge_a_line():
    code = "import sys, surrogate.grants.coverage; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "surrogate.grants.commands" in loaded and "tree_sitter" not in loaded
