"""The settings of `brief`. A flag outranks the environment, which outranks brief.conf."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from surrogate.api import this_process
from surrogate.audit.redact import redact
from surrogate.model.errors import BadInput, Error, Failed
from surrogate.model.result import Result
from surrogate.store import conf
from surrogate.store.conf import Setting

KEY = "OPENROUTER_API_KEY"
URL = "OPENROUTER_API_URL"
MODEL = "OPENROUTER_MODEL"
PROVIDER = "OPENROUTER_PROVIDER"
FALLBACKS = "OPENROUTER_ALLOW_FALLBACKS"
LINES = "SURROGATE_BRIEF_LINES"
TEMPERATURE = "SURROGATE_BRIEF_TEMPERATURE"
MAX_TOKENS = "SURROGATE_BRIEF_MAX_COMPLETION_TOKENS"

DEFAULTS = {
    KEY: "",
    URL: "https://openrouter.ai/api/v1/chat/completions",
    MODEL: "z-ai/glm-4.7",
    PROVIDER: "cerebras",
    FALLBACKS: "true",
    LINES: "500",
    TEMPERATURE: "",  # the model's own: some models refuse any other
    MAX_TOKENS: "1200",
}
_SWITCH = dict.fromkeys(("true", "yes", "on", "1"), True)
_SWITCH |= dict.fromkeys(("false", "no", "off", "0"), False)


class Settings(NamedTuple):
    key: str
    api_url: str
    model: str
    provider: str  # "" leaves the choice to OpenRouter
    allow_fallbacks: bool
    lines: int
    temperature: float | None
    max_completion_tokens: int


class Flag(Setting):
    def bad(self, expected: str) -> Error:
        return BadInput(super().bad(expected).message)


def default_file() -> Path:
    return this_process.settings().config_dir / "brief.conf"


def gather(flags: Mapping[str, Setting], file: Path | None) -> dict[str, Setting]:
    """Every setting, with where it comes from."""
    defaults = {key: Setting(value, "default") for key, value in DEFAULTS.items()}
    filed = conf.read(file, DEFAULTS) if file else {}
    exported = {
        key: Setting(value, f"${key}") for key in DEFAULTS if (value := os.environ.get(key))
    }
    found = {**defaults, **filed, **exported, **flags}
    return {key: setting._replace(value=setting.value.strip()) for key, setting in found.items()}


def checked(found: Mapping[str, Setting]) -> Settings:
    if not re.fullmatch(r"[!-~]*", found[KEY].value):  # not quoted back
        message = f"{found[KEY].place} holds a space or a character that no key has"
        raise Failed("bad-config", message)
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", found[URL].value):
        raise found[URL].bad("an address that starts with https:// or http://")
    if not found[MODEL].value:
        raise found[MODEL].bad(f"a model's name, such as {DEFAULTS[MODEL]}")
    if (fallbacks := _SWITCH.get(found[FALLBACKS].value.lower())) is None:
        raise found[FALLBACKS].bad("true or false")
    return Settings(
        key=found[KEY].value,
        api_url=found[URL].value,
        model=found[MODEL].value,
        provider=found[PROVIDER].value,
        allow_fallbacks=fallbacks,
        lines=_count(found[LINES]),
        temperature=_temperature(found[TEMPERATURE]),
        max_completion_tokens=_count(found[MAX_TOKENS]),
    )


def shown(found: Mapping[str, Setting], file: Path | None) -> Result:
    """For --show-config. It never shows the key."""
    settings = checked(found)
    fields = {**settings._asdict(), "api_url": redact(settings.api_url)}
    fields["api_key_set"] = bool(fields.pop("key"))
    values = {key: setting.value for key, setting in found.items()}
    values |= {KEY: "(set)" if settings.key else "(not set)", URL: fields["api_url"]}
    sources = {key: setting.place.removesuffix(f", {key}") for key, setting in found.items()}
    lines = [f"{key}={value}  # {sources[key]}" for key, value in values.items()]
    absent = "" if file is None or file.exists() else " (absent)"
    text = "\n".join([f"# file: {file or 'none'}{absent}", *lines])
    return Result(text, {**fields, "config_file": file and str(file), "sources": sources})


def _count(setting: Setting) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,6}", setting.value):
        raise setting.bad("a whole number from 1 to 9999999")
    return int(setting.value)


def _temperature(setting: Setting) -> float | None:
    if not setting.value:
        return None
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", setting.value) or float(setting.value) > 2:
        raise setting.bad("a number from 0 to 2, such as 0.2")
    return float(setting.value)
