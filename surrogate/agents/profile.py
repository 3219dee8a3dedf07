"""Profiles: what differs between agents, as data. Each agent's folder has a profile.toml."""

from collections.abc import Sequence
from functools import cache, lru_cache

from surrogate.agents import folders
from surrogate.model.struct import Struct

NEVER = "(?!)"  # This pattern matches nothing.
GENERIC = "generic"


class Profile(Struct):
    name: str
    programs: Sequence[str]
    prompt: str
    paste_chip: str
    transcript: str = ""
    tested: str = ""
    image_chip: str = NEVER
    placeholder: str = NEVER
    starting_footer: str = NEVER
    restarting: str = NEVER
    resuming: str = NEVER
    no_history: str = NEVER
    working: str = NEVER
    working_title: str = NEVER
    dialog_title: str = NEVER
    hidden_dialog: str = NEVER
    other_view: str = NEVER
    panel: str = NEVER
    overlay: str = NEVER
    new_conversation: str = NEVER
    rejected: str = NEVER
    command_refused: str = NEVER
    signature: str = NEVER
    enter_after: float = 0.0
    follow_up: str = ""
    approve_once: str = NEVER
    once_in: str = NEVER
    trust: str = NEVER
    decline: str = NEVER
    command: str = NEVER
    forbidden_keys: Sequence[str] = ()
    forbidden_at_empty_box: Sequence[str] = ()
    forbidden_commands: Sequence[str] = ()
    commands_with_text: Sequence[str] = ()
    cancel: str = "Escape"
    cancel_again: str = NEVER
    home_variables: Sequence[str] = ()

    @property
    def is_generic(self) -> bool:
        return self.name == GENERIC


def profiles() -> dict[str, Profile]:
    return {name: named(name) for name in _names()}


@cache
def named(name: str) -> Profile:
    if name != GENERIC:
        return _parsed(name)
    return _inheriting(_parsed(GENERIC), [_parsed(each) for each in _names()])


@lru_cache(maxsize=256)
def for_program(*names: str) -> Profile | None:
    """The profile that lists one of these names among its programs."""
    # Every call asks this about its ancestors, and most of them are no agents. Importing tomllib
    # takes milliseconds, so a file is parsed only if its text has one of the names in quotes.
    quoted = [f"{quote}{name}{quote}" for name in names if name for quote in "\"'"]
    for agent in _names():
        is_mentioned = any(name in _source(agent) for name in quoted)
        if is_mentioned and any(name in _parsed(agent).programs for name in names):
            return named(agent)
    return None


def _names() -> list[str]:
    """The generic profile comes last, so that it never hides an agent's own."""
    return sorted(folders.having(folders.PROFILE), key=lambda name: name == GENERIC)


@cache
def _source(name: str) -> str:
    with open(folders.path(name, folders.PROFILE), "rb") as file:
        return file.read().decode()


@cache
def _parsed(name: str) -> Profile:
    import tomllib

    return Profile(name, **tomllib.loads(_source(name)))


def _inheriting(generic: Profile, everyone: list[Profile]) -> Profile:
    """Behind ssh, an agent of unknown name may be any of the others, so their rules apply too."""

    def either(field: str) -> str:
        patterns = (getattr(profile, field) for profile in everyone)
        return "|".join(f"(?:{pattern})" for pattern in patterns if pattern != NEVER)

    def union(field: str) -> list[str]:
        return sorted({item for profile in everyone for item in getattr(profile, field)})

    return generic._replace(
        placeholder=either("placeholder"),
        hidden_dialog=either("hidden_dialog"),
        other_view=either("other_view"),
        panel=either("panel"),
        image_chip=either("image_chip"),
        signature=either("signature"),
        dialog_title=either("dialog_title"),
        forbidden_keys=union("forbidden_keys"),
        forbidden_at_empty_box=union("forbidden_at_empty_box"),
        forbidden_commands=union("forbidden_commands"),
    )
