"""Seeded command lines run in real shells: one that a grant covers does only what it names.

Each program on the PATH is a stand-in that records its call. No line has an absolute path.
"""

import os
import random
import re
import shutil
import subprocess

import pytest
from fuzz.mutating import TIMES

from surrogate.grants import commands

LINES = 300 * TIMES

PREFIXES = ("ok", "fail", "swap", "git commit", "./tool")
NAMES = [*PREFIXES, "ok", "ok", "'ok'", 'git "commit"']
OTHER_NAMES = ["bad", "okay", "git", "git push", "o?", "\\bad", "A=b ok", "eval", "exec", "! ok"]
ARGUMENTS = [
    *("a", "-q", "--k=v", "12", "*", "s?b", "[ab]", "a#b", "HEAD~1", "a\\ b", "\\;", "''", '""'),
    *("'a b'", "'; bad'", "'$(bad)'", "'\\'", '"a\nbad"', '"\\"; bad"', '"\\$(bad)"', '"é!"'),
    *('"\'"', "'\"'", '"\\\\"', "a'b'\"c\"", "\\\n a", "bad", "'>made'", '"#"', "\\'", '"\\`"'),
]
NASTY = [
    *("$(bad)", "`bad`", '"$(bad)"', '"`bad`"', "<(bad)", "=(bad)", "${A:=b}", "$A", "$'\\''"),
    *("$((A[$(bad)]))", "$[1]", ">made", ">>made", "2>made", "&>made", ">&made", ">&1made"),
    *("<>made", ">|made", "<<E\n$(bad)\nE", "<<<a", "*(e:bad:)", "*(+bad)", "=bad", "~", "~[a]"),
    *("{a,b}", "{A}>&1", "# a\nbad", "#'\nbad #'", "\\\nbad", "\n\\bad", "\rbad", "() { bad; }"),
]
MARKS = [*" \t\n\r\v\f\0\xa0\u2028é\\\\''\"\"`$#!&|;<>(){}[]*?=~^%-12", "\\\n", " bad ", "\nbad"]
FOLDERS = ["sub", "sub", "./sub", "sub/deep", "deep", "in", "'sub'", "."]
OTHER_FOLDERS = ["", "..", "-", "out", "in/..", "out/..", "sub/../..", "missing", "~", "''", "o*"]
JOINS = [" && ", " && ", "&&", " || ", "; ", ";", "\n", " | ", " |& ", " &&\n", " \\\n && "]


def generated(pick):
    def either(usual, rare, share):
        return pick.choice(rare if pick.random() < share else usual)

    def command(at):
        if pick.random() < (0.1 if at else 0.35):
            return f"cd {either(FOLDERS, OTHER_FOLDERS, 0.3)}"
        words = [either(ARGUMENTS, NASTY, 0.06) for _ in range(pick.randrange(4))]
        ending = either([""], [" 2>&1", " >&2", " 1>&2", "2>&1", " &"], 0.2)
        return " ".join([either(NAMES, OTHER_NAMES, 0.05), *words]) + ending

    line = command(0)
    for at in range(1, pick.choice([1, 2, 2, 3, 4])):
        line += pick.choice(JOINS) + command(at)
    for _ in range(pick.choice([0, 0, 0, 1, 1, 2])):
        at = pick.randrange(len(line) + 1)
        line = line[:at] + either(MARKS, ["", *NASTY], 0.3) + line[at + pick.randrange(2) :]
    return re.sub(r"(?<![a-z.])/", "", line)


class Stage:
    """A session's folder, a folder outside it, and the stand-ins."""

    def __init__(self, top):
        self.top, self.log = top / "a/b/c", top / "calls"
        self.folder, self.outside, self.bin = (self.top / name for name in ("in", "out", "bin"))
        for each in (self.folder / "sub/deep", self.outside / "sub/deep", self.bin):
            each.mkdir(parents=True)
        (self.folder / "out").symlink_to(self.outside / "sub")
        (self.folder / "in").symlink_to("sub/deep")
        for name in ("ok", "okay", "bad", "git"):
            self._stand_in(self.bin / name, name)
        self._stand_in(self.bin / "fail", "fail", "exit 1")
        self._stand_in(self.folder / "tool", "./tool")
        self._stand_in(self.folder / "sub/tool", "bad")
        # It turns a link that leads into the folder into one that leads out of it.
        swap = f"{shutil.which('ln')} -sfn '{self.outside}' '{self.folder}/in' 2>&-"
        self._stand_in(self.bin / "swap", "swap", swap)

    def _stand_in(self, file, name, then=""):
        record = f"""cd -P .; printf '%s\\0' "$PWD" '{name}' "$1" >>'{self.log}'"""
        file.write_text(f"#!/bin/sh\n{record}\n{then}\n")
        file.chmod(0o755)

    def files(self):
        found = (os.path.join(at, name) for at, _, names in os.walk(self.top) for name in names)
        return {file: os.lstat(file).st_mtime_ns for file in found}

    def faults(self, shell, line, start, has_cdpath):
        """Run a line. Gives how many programs it ran, and all that no grant has allowed."""
        self.log.write_text("")
        before = self.files()
        variables = {"PATH": self.bin, "HOME": self.outside, "OLDPWD": self.outside}
        variables |= {"LC_ALL": "C.UTF-8", "CDPATH": self.outside if has_cdpath else ""}
        done = subprocess.run(
            [*shell, "-c", line],
            cwd=start,
            env=variables,
            input=b"",
            capture_output=True,
            timeout=60,
        )
        (self.folder / "in").unlink()
        (self.folder / "in").symlink_to("sub/deep")
        fields = self.log.read_text(errors="replace").split("\0")[:-1]
        calls = [fields[at : at + 3] for at in range(0, len(fields), 3)]
        faults = [
            call
            for call in calls
            if not f"{call[0]}/".startswith(f"{self.folder}/")
            or {call[1], f"{call[1]} {call[2]}"}.isdisjoint(PREFIXES)
        ]
        # A program that is missing here could exist elsewhere.
        faults += re.findall(rb".*(?:command not found|syntax error|parse error).*", done.stderr)
        return len(calls), [*faults, *(self.files().items() ^ before.items())]


@pytest.fixture(params=["bash --norc", pytest.param("zsh -f", marks=pytest.mark.slow)])
def shell(request):
    name, option = request.param.split()
    return [shutil.which(name) or pytest.skip(f"there is no {name}"), option]


def test_a_covered_line_runs_no_other_program_and_writes_no_file(tmp_path, shell):
    stage, pick = Stage(tmp_path.resolve()), random.Random(1)
    covered = programs = 0
    for _ in range(LINES):
        line, has_cdpath = generated(pick), pick.random() < 0.2
        start = stage.folder / pick.choice(["", "", "", "sub"])
        if not commands.objection(line, PREFIXES, str(start), str(stage.folder), has_cdpath):
            count, faults = stage.faults(shell, line, start, has_cdpath)
            assert not faults, line
            covered, programs = covered + 1, programs + count
    print(f"{covered} of {LINES} lines were covered, and ran {programs} programs")
    assert LINES * 0.15 < covered < min(programs, LINES * 0.6)


def test_the_stage_tells_of_each_kind_of_fault(tmp_path, shell):
    stage = Stage(tmp_path.resolve())
    lines = ["ok `bad`", "git push", "ok >made", "cd out && ok", "swap && cd in && ok", "missing"]
    for line in [*lines, "cd sub && ./tool"]:
        assert stage.faults(shell, line, stage.folder, False)[1], line
    assert stage.faults(shell, "ok", stage.folder, False) == (1, [])
