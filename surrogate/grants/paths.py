"""Tells whether `--edits` covers a file: one in the session's folder that is not protected.

Git's files, the agents' settings and surrogate's own are protected. So is whatever a link among
them leads to.
"""

import os
import re
import stat
import sys
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import surrogate
from surrogate.agents import protected
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.store import xdg_folders
from surrogate.system import paths, programs

# Nothing lists the links that lead to a file. So they are looked for among so many entries of the
# session's folder, and of each folder of settings, from the top down.
MOST_IN_FOLDER, MOST_IN_SETTINGS = 10_000, 1_000

_OF_GIT = (".git", "git~1", ".gitconfig")
_HEAD = "head"  # With a `HEAD`, git takes a folder for a repository, and obeys its `config`.
_COMMANDS = ("surrogate", "surrogate-brief", "surrogate-doctor", "surrogate-shell-setup")


def objection(
    files: Sequence[str], folder: str, agent: Settings, argv: Sequence[str], settings: Settings
) -> str | None:
    """Why `--edits` does not cover all of these files, or None if it does.

    `agent` has the agent's variables and working folder, and `argv` is its command line.
    """
    try:
        return _objection(files, folder, agent, argv, settings)
    except (Error, OSError):
        return "what an edit would change cannot be told"


def _objection(
    files: Sequence[str], folder: str, agent: Settings, argv: Sequence[str], settings: Settings
) -> str | None:
    touched: set[str] = set()
    for file in files:
        if not (ends := _ends(file)):
            return "a path is not that of a plain file with one name"
        if not all(Path(end).is_relative_to(folder) for end in ends):
            return "a file is outside the session's folder"
        touched |= ends
    names = {_folded(name) for name in (*_OF_GIT, *protected.names())}
    around = {str(parent) for file in touched for parent in Path(file).parents}
    if any(_has_name(file, names) for file in (*touched, *map(os.path.normpath, files))):
        return "a file belongs to git or to an agent's settings"
    places = [
        *_of_git(around, agent, settings),
        *_of_agents(around | {folder}, agent, argv, settings),
        *(link for link in _links(folder, MOST_IN_FOLDER) if _has_name(link, names)),
    ]
    own = map(os.path.realpath, {*_of_surrogate(settings), *_of_surrogate(agent)})
    folded = {*map(_folded, (*_behind(places), *own))}
    # A part of the log that has been rotated has the log's name, and then a number.
    unnumbered = {re.sub(r"\.\d+$", "", file) for file in touched}
    if not folded.isdisjoint(map(_folded, touched | unnumbered | around)):
        return "a file belongs to git, to an agent's settings or to surrogate"
    return None


def _ends(file: str) -> set[str]:
    """The real paths that an edit may change: a tool may write through a link, or replace it."""
    if not os.path.isabs(file) or os.path.basename(file) in ("", ".", ".."):
        return set()
    plain, real = os.path.normpath(file), os.path.realpath(file)
    # Some tools take `..` away with the name before it, and some leave it to the system.
    before, dots, _ = file.rpartition("/../")
    parent = os.path.realpath(os.path.dirname(file))
    if dots and not (os.path.isdir(before) and parent == os.path.realpath(os.path.dirname(plain))):
        return set()
    with suppress(FileNotFoundError):
        facts = os.stat(file)
        if not stat.S_ISREG(facts.st_mode) or facts.st_nlink > 1:
            return set()
    return {real, os.path.join(parent, os.path.basename(file))}


def _folded(path: str) -> str:
    """One form for all the spellings that some file system takes for the same path."""
    if not path.isascii():
        decomposed = unicodedata.normalize("NFKD", path)
        path = "".join(each for each in decomposed if unicodedata.category(each) != "Cf")
    folded = unicodedata.normalize("NFKD", path.upper().casefold())
    return "/".join(name.rstrip(". ") or name for name in folded.split("/"))


def _has_name(path: str, names: set[str]) -> bool:
    parts = _folded(path).split("/")
    return parts[-1] == _HEAD or not names.isdisjoint(parts)


def _of_agents(
    around: set[str], agent: Settings, argv: Sequence[str], settings: Settings
) -> Iterator[str]:
    """The places of settings, by the variables of the agent and of the caller."""
    start = Path(agent.folder or "/")
    folders = {*around, *map(str, (start, *start.parents, agent.home, settings.home))}
    names = protected.names()
    yield from filter(os.path.lexists, (f"{folder}/{name}" for folder in folders for name in names))
    for each in (agent, settings):
        for place in (*protected.places(each.environment), *protected.named_in(argv)):
            yield os.path.join(start, each.expanded(place))


def _of_git(around: set[str], agent: Settings, settings: Settings) -> Iterator[str]:
    """The folders, hooks and config files of each repository that holds one of these folders."""
    for folder in around:
        if os.path.lexists(f"{folder}/HEAD") and os.path.lexists(f"{folder}/refs"):
            yield folder
        if os.path.lexists(f"{folder}/.git"):
            yield f"{folder}/.git"
            yield from (os.path.join(folder, each) for each in _ask_git(folder, agent, settings))


def _ask_git(checkout: str, agent: Settings, settings: Settings) -> Iterator[str]:
    def git(*words: str) -> programs.Output:
        program = settings.which("git") or "git"
        return programs.run([program, "-C", checkout, *words], env=agent.environment)

    found = git("rev-parse", "--git-dir", "--git-common-dir", "--git-path", "hooks")
    if found.status and os.path.isdir(f"{checkout}/.git") and not os.listdir(f"{checkout}/.git"):
        return  # Codex's sandbox makes such empty folders, to mount over them.
    listed = git("config", "--list", "--show-origin", "-z")
    if found.status or listed.status:
        raise OSError("git cannot tell where its files are")
    yield from found.out.splitlines()
    # Git lists none of these until it exists.
    yield from (str(agent.config_home / "git"), str(agent.home / ".gitconfig"))
    yield from filter(None, map(agent.environment.get, ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")))
    fields = listed.out.split("\0")
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = entry.partition("\n")
        if (file := origin.removeprefix("file:")) != origin:
            yield file
        if key.startswith("include") and key.endswith(".path"):  # It may not exist yet.
            yield os.path.join(os.path.dirname(file), agent.expanded(value))


def _of_surrogate(settings: Settings) -> Iterator[str]:
    """Its state, log and config, the code that runs here, and the commands that start that."""
    for each in (settings, *xdg_folders.others(settings)):
        yield from map(str, (each.state_dir, each.data_dir))
    yield from (str(settings.audit_file), os.path.dirname(surrogate.__file__))
    if sys.prefix != sys.base_prefix:  # The system's own prefix may hold projects too.
        yield sys.prefix
    yield from (str(paths.shipped(name)) for name in ("SKILL.md", "shell-setup"))
    yield from (str(settings.home / ".local/bin" / name) for name in _COMMANDS)
    yield from _behind(map(str, xdg_folders.config_folders(settings)))


def _behind(places: Iterable[str]) -> set[str]:
    """The real paths of these places, and of all that the links in them lead to."""
    found: set[str] = set()
    pending = [*{*places}]
    while pending:
        if (place := os.path.realpath(pending.pop())) not in found:
            found.add(place)
            pending += _links(place, MOST_IN_SETTINGS)
    return found


def _links(top: str, most: int) -> Iterator[str]:
    return (entry.path for entry in islice(_entries(top), most) if entry.is_symlink())


def _entries(top: str) -> Iterator[os.DirEntry[str]]:
    """All that lies under a folder, the nearest first."""
    pending = deque([top])
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                yield entry
