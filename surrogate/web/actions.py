"""What the page can do. Each action has an id from the browser, and is done once for that id."""

import asyncio
import re
import shlex
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from surrogate.model.errors import BadInput, Error
from surrogate.model.results import Result
from surrogate.model.views import Press
from surrogate.web.client import Page
from surrogate.web.middleware import Rejection

T = TypeVar("T")

REMEMBERED = 2000
START_TIMEOUT = 15.0  # The page shows a session that starts slowly as it does.


class Fields:
    """The fields of a browser's request, each checked for its type. `fields[name]` is a text."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given

    def get(self, name: str, default: T) -> T:
        value = self._given.get(name, default)
        if type(value) is not type(default):
            raise BadInput(f"`{name}` must be of the type {type(default).__name__}")
        return value

    def __getitem__(self, name: str) -> str:
        return self.get(name, "")

    def texts(self, name: str) -> list[str]:
        if not all(isinstance(each, str) for each in self.get(name, list[object]())):
            raise BadInput(f"`{name}` must be a list of texts")
        return self.get(name, list[str]())


def terms_of_grant(asked: Fields) -> dict[str, Any]:
    """The arguments that giving a grant shares with its preview."""
    tag, machine = asked.texts("tag"), asked["machine"] or None
    return {
        "sessions": [name.removesuffix(f"@{machine}") for name in asked.texts("sessions")],
        "tags": dict(zip(tag[::2], tag[1::2], strict=False)),
        "duration": asked["duration"],
        "commands": asked.texts("commands"),
        "edits": asked.get("edits", False),
        "machine": machine,
    }


def _say(page: Page, asked: Fields) -> Result:
    how = asked.get("to_agent", False), asked.get("queue", False), asked["question"]
    return page.say(asked["session"], asked["text"], *how, key=f"web-{asked['id']}")


def _keys(page: Page, asked: Fields) -> Result:
    presses = []
    for each in asked.get("keys", list[object]()):
        match each:
            case ["key" | "text" | "paste" as kind, str(text)] if text:
                presses.append(Press(kind, text))
            case _:
                raise BadInput("each key is its kind and its text")
    return page.press(asked["session"], presses, asked["dialog"], asked["question"])


def _new(page: Page, asked: Fields) -> Result:
    name, machine = asked["name"].strip() or None, asked["machine"] or None

    def expanded(path: str) -> str:
        return page.expanded([path], machine=machine).paths[0] if path.startswith("~") else path

    words, folder = _words(asked["command"], expanded), asked["folder"].strip()
    if "\0" in folder:
        raise BadInput("a folder's name cannot hold a null character")
    cwd, key = folder if machine else expanded(folder), f"web-{asked['id']}"
    return page.new(name, command=words, cwd=cwd, key=key, timeout=START_TIMEOUT, machine=machine)


def _words(line: str, expanded: Callable[[str], str]) -> list[str]:
    """The words of a command. As in a shell, a ~ counts only at a word's start, and unquoted."""
    if "\0" in line:
        raise BadInput("a command cannot hold a null character")
    try:  # Splitting drops the quotes, so each ~ that may count is marked first.
        marked = shlex.split(re.sub(r"(?<!\S)~", "\0", line))
    except ValueError as error:
        raise BadInput(f"the command cannot be read: {str(error).lower()}") from None
    words = [word.replace("\0", "~") for word in marked]
    return [expanded(w) if m.startswith("\0") else w for w, m in zip(words, marked, strict=True)]


def _restart(page: Page, asked: Fields) -> Result:
    fresh, force, goes_on = (asked.get(name, False) for name in ("fresh", "force", "go_on"))
    return page.restart(
        asked["session"], continue_turn=goes_on, fresh=fresh, force=force, timeout=START_TIMEOUT
    )


_VERBS: dict[str, Callable[[Page, Fields], Result]] = {
    "say": _say,
    "keys": _keys,
    "new": _new,
    "restart": _restart,
    "bring-back": lambda page, a: page.restart(a.texts("sessions"), continue_turn=True),
    "retry": lambda page, a: page.set(a["session"], retry=a.get("on", False)),
    "grant": lambda page, a: page.give_grant(**terms_of_grant(a), scope=a["scope"]),
    "revoke": lambda page, a: page.revoke_grant(a["grant"], machine=a["machine"] or None),
    "answer": lambda page, a: page.answer(
        a["session"], a["choice"] or None, a["dialog"], a["text"] or None
    ),
    "secret": lambda page, a: page.give_secret(a["session"], a["text"], a["question"]),
    "enter": lambda page, a: page.take_default(a["session"], a["question"]),
    "finish": lambda page, a: page.finish_handoff(a["session"], a["handoff"]),
    "cancel": lambda page, a: page.cancel(a["session"]),
    "withdraw": lambda page, a: page.queue(cancel=a["message"], machine=a["machine"] or None),
    "pause": lambda page, a: (
        page.pause(a["session"]) if a["session"] else page.pause(machine="all")
    ),
    "resume": lambda page, a: (
        page.resume(a["session"]) if a["session"] else page.resume(machine="all")
    ),
    "end": lambda page, a: page.prune_sessions([a["session"]]),
    "keep": lambda page, a: page.log_start(a["session"]),
}
# Their ids are also keys on disk, so a repeat is known even after a restart of the server.
_KEYED = ("say", "new")
# The page is told only this much of a result.
_SHOWN = (
    *("ok", "error", "warnings", "id", "alias", "delivery"),
    *("waits_for", "repeated", "interrupted", "count", "skipped"),
)


class Actions:
    def __init__(self, page: Page, run_id: str) -> None:
        self._page, self._run_id = page, run_id
        self._done: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self._abandoned: deque[str] = deque(maxlen=REMEMBERED)  # Nobody waits for these starts.

    async def perform(self, given: dict[str, Any]) -> dict[str, Any]:
        """Do the action, or return its earlier outcome. A browser may send a request twice."""
        verb, action_id = str(given.get("verb")), str(given.get("id"))
        if verb == "abandon":
            self._abandoned.append(action_id[:64])
            return {"ok": True}
        if verb not in _VERBS or not re.fullmatch(r"[0-9a-f-]{16,64}", action_id):
            raise Rejection(400, "usage", "an action needs a known verb and an id")
        if given.get("run") != self._run_id and verb not in _KEYED:
            message = "the server has restarted; see whether it was done before you repeat it"
            raise Rejection(409, "restarted", message)
        if not (outcome := self._done.get(action_id)):
            work = asyncio.to_thread(self._outcome, verb, Fields(given))
            outcome = self._done[action_id] = asyncio.ensure_future(work)
            if len(self._done) > REMEMBERED:
                del self._done[next(iter(self._done))]
        return await asyncio.shield(outcome)

    def _outcome(self, verb: str, asked: Fields) -> dict[str, Any]:
        try:
            page = self._page
            # If a start on another machine were broken off, its outcome would not be known.
            if verb == "new" and not asked["machine"]:
                page = page.until(lambda: asked["id"] in self._abandoned)
            result = _VERBS[verb](page, asked).to_dict()
        except Error as error:
            result = error.to_dict()
        return {key: value for key, value in result.items() if key in _SHOWN}
