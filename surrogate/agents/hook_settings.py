"""Surrogate's entries among the hooks in an agent's JSON settings. All else there is the user's.

    {"hooks": {EVENT: [GROUP, …]}}, where a group is {"matcher": …, "hooks": [ENTRY, …]}

The text is edited in place. Codex trusts an entry by its position and its command, so a new one
goes last, and one that is there stays where it is.
"""

import re
import shlex
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from surrogate.model.errors import Error, Failed
from surrogate.model.settings import Settings
from surrogate.store import footprint
from surrogate.store.footprint import Before
from surrogate.system import paths
from surrogate.system.json_text import Document, Place

LAUNCHER = "surrogate-hook"
EARLIER_SCRIPT = "hooks/surrogate-pre-tool-use.py"  # Releases up to 250e42e installed this.

# By the agent's name for an event, this gives surrogate's name and more keys for the entry.
Events = Mapping[str, tuple[str, Mapping[str, object]]]


class Entry(NamedTuple):
    """One of surrogate's entries, as it was found."""

    event: str
    group: int
    position: int
    value: Mapping[str, Any]
    hears_all: bool  # Its group has no matcher that narrows it.

    @property
    def place(self) -> Place:
        return "hooks", self.event, self.group, "hooks", self.position


def command(launcher: str, event: str) -> str:
    """An entry's command. It must succeed with no launcher too.

    An agent that runs can keep its entries after `setup --remove`, and Gemini CLI blocks a tool
    whose hook is not found. `cat` spares the agent a broken pipe.
    """
    quoted = _quoted(launcher)
    return f"test -x {quoted} && exec {quoted} {event}; exec cat >/dev/null"


def _quoted(path: str) -> str:
    """One word for sh and for fish, which reads a backslash inside quotes.

    No name follows a `$`, since some agents expand variables in their settings, quoted or not.
    """
    if shlex.quote(path) == path:
        return path
    pieces = re.findall(r"['\\$]|[^'\\$]+", path)
    return "".join(f"\\{piece}" if piece in ("'", "\\", "$") else f"'{piece}'" for piece in pieces)


def is_ours(line: object) -> bool:
    """Whether this is, to the letter, a command that `setup` writes, for any home folder."""
    with suppress(ValueError):
        match shlex.split(line) if isinstance(line, str) else []:
            case ["test", "-x", path, "&&", "exec", _, event, *_]:
                return path.endswith(f"/{LAUNCHER}") and line == command(path, event[:-1])
            case [path]:
                return path.endswith(f"/{EARLIER_SCRIPT}") and line == shlex.quote(path)
    return False


def may_hold_ours(path: Path) -> bool:
    """False if the file, valid or not, surely has none of surrogate's entries."""
    return path.exists() and b"surrogate-" in path.read_bytes()


class SettingsFile:
    """A settings file. Reading checks it, so a bad one stops `setup` before any change."""

    def __init__(self, settings: Settings, path: Path, events: Events, is_strict: bool) -> None:
        self.path, self._real, self._settings = path, path.resolve(), settings
        launcher = str(path.with_name(LAUNCHER))
        self._wanted = {
            name: {"type": "command", "command": command(launcher, event), **more}
            for name, (event, more) in events.items()
        }
        try:
            self._document = Document(
                path.read_bytes().decode() if path.exists() else "", is_strict
            )
        except ValueError as error:
            raise self._bad(f"is not valid JSON ({error})") from None
        hooks = self.values.get("hooks", {}) if isinstance(self.values, dict) else None
        if not (
            isinstance(hooks, dict) and all(isinstance(hooks.get(e, []), list) for e in events)
        ):
            raise self._bad("does not hold hooks in the form that its agent reads")
        is_blank = self._document.is_blank
        self._before = Before(existed=path.exists(), was_blank=is_blank, bare={})
        if self.has_ours():
            self._before = footprint.before(settings, self._real) or self._before

    @property
    def values(self) -> Any:
        return self._document.value

    def has_ours(self) -> bool:
        return any(self._ours())

    def calls_hook(self) -> bool:
        found = {entry.event: entry.value for entry in self._kept()}
        return found == self._wanted and not self._surplus()

    def add_hook(self, by_position: bool) -> None:
        if self.calls_hook():
            return
        if self._document.is_blank:
            self._document.begin()
        kept = {entry.event: entry for entry in self._kept()}
        for event, wanted in self._wanted.items():
            if event not in kept:
                self._add(event, {"hooks": [wanted]})
            elif kept[event].value != wanted:
                self._document.replace(kept[event].place, wanted)
        for entry in reversed(self._surplus()):
            self._drop(entry, by_position)
        footprint.note(self._settings, self._real, self._before)
        self._save()

    def remove_hook(self, by_position: bool) -> bool:
        if not (entries := [*self._ours()]):
            return False
        for entry in reversed(entries):
            self._drop(entry, by_position)
        if self._before["was_blank"] and self._document.is_bare(()):
            self._document.clear()
        if self._document.text or self._before["existed"]:
            self._save()
        else:
            self._real.unlink()
        footprint.forget(self._settings, self._real)
        return True

    def _ours(self) -> Iterator[Entry]:
        for event, groups in self.values.get("hooks", {}).items():
            for number, group in _tables_in(groups):
                hears_all = group.get("matcher") in (None, "", "*")
                for position, entry in _tables_in(group.get("hooks")):
                    if is_ours(entry.get("command")):
                        yield Entry(event, number, position, entry, hears_all)

    def _kept(self) -> list[Entry]:
        """For each event, the first entry that can serve."""
        fit = [entry for entry in self._ours() if entry.hears_all and entry.event in self._wanted]
        return [*{entry.event: entry for entry in reversed(fit)}.values()]

    def _surplus(self) -> list[Entry]:
        kept = self._kept()
        return [entry for entry in self._ours() if entry not in kept]

    def _add(self, event: str, group: object) -> None:
        if "hooks" not in self.values:
            self._append((), {event: [group]}, "hooks")
        elif event not in self.values["hooks"]:
            self._append(("hooks",), [group], event)
        else:
            self._append(("hooks", event), group)

    def _append(self, place: Place, value: object, key: str | None = None) -> None:
        if self._document.is_bare(place):
            self._before["bare"][_name_of(place)] = self._document.source(place)
        self._document.append(place, value, key)

    def _drop(self, entry: Entry, by_position: bool) -> None:
        """Remove an entry, and each list or table that has held nothing else."""
        document, place, bare = self._document, entry.place, self._before["bare"]
        document.remove(place)
        if not document.is_bare(place[:-1]):
            return
        if by_position and entry.group + 1 < len(self.values["hooks"][entry.event]):
            return document.rewrite(place[:-1], "[]")  # The groups after it keep their positions.
        for place in (entry.place[:3], entry.place[:2], entry.place[:1]):
            document.remove(place)
            if not document.is_bare(holder := place[:-1]):
                return
            if _name_of(holder) in bare or not holder:
                return document.rewrite(holder, bare.get(_name_of(holder), "{}"))

    def _save(self) -> None:
        """Keep the file's mode. If it is a link, write to its target."""
        mode = stat.S_IMODE(self._real.stat().st_mode) if self._real.exists() else 0o600
        footprint.make_folder(self._settings, self._real.parent)
        content = self._document.text.encode(errors="backslashreplace")
        paths.replace_file(self._real, content, synced=True)
        self._real.chmod(mode)

    def _bad(self, cause: str) -> Error:
        return Failed("bad-settings", f"{self.path} {cause}; nothing was changed")


def _tables_in(items: object) -> Iterator[tuple[int, dict[str, Any]]]:
    numbered = enumerate(items if isinstance(items, list) else [])
    return ((number, item) for number, item in numbered if isinstance(item, dict))


def _name_of(place: Place) -> str:
    return "/".join(map(str, place))
