"""The options that `brief` and `brief --show-config` share."""

from os import PathLike
from typing import TypedDict


class BriefOptions(TypedDict, total=False):
    """Each outranks the environment and brief.conf."""

    lines: int | str | None
    model: str | None
    provider: str | None
    no_fallbacks: bool
    temperature: float | str | None
    max_completion_tokens: int | str | None
    api_url: str | None
    config: str | PathLike[str] | None
    no_config: bool
