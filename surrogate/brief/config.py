"""The settings of `brief`. A flag outranks the environment, which outranks brief.conf."""

import os
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypedDict

from surrogate.audit.redact import redact
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed
from surrogate.model.results.fleet import BriefConfig
from surrogate.model.settings import Settings
from surrogate.store import config_files
from surrogate.store.config_files import Setting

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
    PROVIDER: "",  # Providers retire models, and OpenRouter knows which still serve this one.
    FALLBACKS: "true",
    LINES: "500",
    TEMPERATURE: "",  # Empty leaves the model's own, since some models refuse any other.
    MAX_TOKENS: "1200",
}
_SWITCH = dict.fromkeys(("true", "yes", "on", "1"), True)
_SWITCH |= dict.fromkeys(("false", "no", "off", "0"), False)


class BriefOptions(TypedDict, total=False):
    """The flags that `brief` and `brief --show-config` share."""

    lines: int | str | None
    model: str | None
    provider: str | None
    no_fallbacks: bool
    temperature: float | str | None
    max_completion_tokens: int | str | None
    api_url: str | None
    config: str | PathLike[str] | None
    no_config: bool


class Config(NamedTuple):
    key: str
    api_url: str
    model: str
    provider: str  # If empty, the choice is left to OpenRouter.
    allow_fallbacks: bool
    lines: int
    temperature: float | None
    max_completion_tokens: int


class Flag(Setting):
    def bad(self, expected: str) -> Error:
        return BadInput(super().bad(expected).message)


def default_file(settings: Settings) -> Path:
    return settings.config_dir / "brief.conf"


def load(context: Context, options: BriefOptions) -> Config:
    return _checked(_gather(context.settings, options, _file(context, options)))


def shown(context: Context, options: BriefOptions) -> BriefConfig:
    """The settings for --show-config, each with its source. The key is never shown."""
    file = _file(context, options)
    found = _gather(context.settings, options, file)
    config = _checked(found)
    written = {key: setting.value for key, setting in found.items()}
    written |= {KEY: "(set)" if config.key else "(not set)", URL: redact(config.api_url)}
    return BriefConfig(
        api_url=written[URL],
        model=config.model,
        provider=config.provider,
        allow_fallbacks=config.allow_fallbacks,
        lines=config.lines,
        temperature=config.temperature,
        max_completion_tokens=config.max_completion_tokens,
        api_key_set=bool(config.key),
        config_file=str(file) if file else None,
        sources={key: setting.place.removesuffix(f", {key}") for key, setting in found.items()},
        _as_written=written,
        _file_exists=file is not None and file.exists(),
    )


def _file(context: Context, options: BriefOptions) -> Path | None:
    chosen, wants_none = options.get("config"), options.get("no_config")
    if chosen and wants_none:
        raise BadInput("--config and --no-config exclude each other")
    if not chosen:
        return None if wants_none else default_file(context.settings)
    file = Path(context.caller.absolute(os.fspath(chosen)))
    if not file.exists():
        raise BadInput(f"--config names {file}, which does not exist")
    return file


def _flags(options: BriefOptions) -> dict[str, Setting]:
    if unknown := options.keys() - BriefOptions.__optional_keys__:
        raise BadInput(f"`brief` has no option {min(unknown)!r}")
    given = {
        URL: (options.get("api_url"), "--api-url"),
        MODEL: (options.get("model"), "--model"),
        PROVIDER: (options.get("provider"), "--provider"),
        FALLBACKS: ("false" if options.get("no_fallbacks") else None, "--no-fallbacks"),
        LINES: (options.get("lines"), "-n"),
        TEMPERATURE: (options.get("temperature"), "--temperature"),
        MAX_TOKENS: (options.get("max_completion_tokens"), "--max-completion-tokens"),
    }
    return {
        key: Flag(str(value), flag) for key, (value, flag) in given.items() if value is not None
    }


def _gather(settings: Settings, options: BriefOptions, file: Path | None) -> dict[str, Setting]:
    """Every setting, with where it comes from."""
    defaults = {key: Setting(value, "default") for key, value in DEFAULTS.items()}
    filed = config_files.read_conf(file, DEFAULTS) if file else {}
    exported = {
        key: Setting(value, f"${key}")
        for key in DEFAULTS
        if (value := settings.environment.get(key))
    }
    found = {**defaults, **filed, **exported, **_flags(options)}
    return {key: setting._replace(value=setting.value.strip()) for key, setting in found.items()}


def _checked(found: Mapping[str, Setting]) -> Config:
    if not re.fullmatch(r"[!-~]*", found[KEY].value):  # The message must not quote a key.
        message = f"{found[KEY].place} holds a space or a character that no key has"
        raise Failed("bad-config", message)
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", found[URL].value):
        raise found[URL].bad("an address that starts with https:// or http://")
    if not found[MODEL].value:
        raise found[MODEL].bad(f"a model's name, such as {DEFAULTS[MODEL]}")
    if (fallbacks := _SWITCH.get(found[FALLBACKS].value.lower())) is None:
        raise found[FALLBACKS].bad("true or false")
    return Config(
        key=found[KEY].value,
        api_url=found[URL].value,
        model=found[MODEL].value,
        provider=found[PROVIDER].value,
        allow_fallbacks=fallbacks,
        lines=_count(found[LINES]),
        temperature=_temperature(found[TEMPERATURE]),
        max_completion_tokens=_count(found[MAX_TOKENS]),
    )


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
