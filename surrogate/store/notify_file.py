"""Reading notify.toml. An address can hold a password, so no error quotes one."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from surrogate.model import durations
from surrogate.model.errors import BadInput
from surrogate.model.settings import Settings
from surrogate.model.states import EventKind
from surrogate.store import config_files

MOST_URLS = 20
_KEYS = ("urls", "on", "after", "text")


class Wishes(NamedTuple):
    urls: tuple[str, ...] = ()
    on: tuple[str, ...] = (EventKind.NEEDS_PERSON, EventKind.TURN_FAILED, EventKind.ENDED)
    after: float = 30.0
    text: bool = False


def path(settings: Settings) -> Path:
    return settings.config_dir / "notify.toml"


def load(settings: Settings) -> Wishes:
    """A missing file gives the defaults, with no address."""
    return config_files.of_person(path(settings), _wishes)


def _wishes(document: dict[str, Any]) -> Wishes:
    if unknown := [key for key in document if key not in _KEYS]:
        raise ValueError(f"unknown key {unknown[0][:20]!r}; the keys are {', '.join(_KEYS)}")
    default = Wishes()
    urls, on = _texts(document, "urls", ()), _texts(document, "on", default.on)
    if len(urls) > MOST_URLS:
        raise ValueError(f"urls has more than {MOST_URLS} addresses")
    for number, url in enumerate(urls, 1):
        if not re.match(r"[A-Za-z0-9]+://", url):
            raise ValueError(f"address {number} does not start with a scheme, such as ntfys://")
    if unknown := [event for event in on if event not in tuple(EventKind)]:
        raise ValueError(f"{unknown[0][:20]!r} in `on` is none of {', '.join(EventKind)}")
    if not isinstance(text := document.get("text", default.text), bool):
        raise ValueError("text must be true or false, with no quotes")
    after = document.get("after", default.after)
    try:
        return Wishes(urls, on, durations.seconds_of(str(after)), text)
    except BadInput as error:
        raise ValueError(f"after: {error.message}") from None


def _texts(document: dict[str, Any], key: str, default: tuple[str, ...]) -> tuple[str, ...]:
    given = document.get(key, [*default])
    values = given if isinstance(given, list) else [given]
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"{key} must be a list of texts in quotes")
    return tuple(dict.fromkeys(value.strip() for value in values))
