"""Masking secrets in a session's tags, so that they can still be selected."""

from collections.abc import Mapping
from functools import lru_cache

from surrogate.audit.redact import redact


def masked(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags as they are stored and shown."""
    return dict(_masked(key, value) for key, value in tags.items())


def match(wanted: Mapping[str, str], stored: Mapping[str, str]) -> bool:
    """Whether each wanted tag is among the stored ones, as it was given or as it is shown."""
    return all(tag in stored.items() or _masked(*tag) in stored.items() for tag in wanted.items())


@lru_cache
def _masked(key: str, value: str) -> tuple[str, str]:
    # The key can be what marks the value as a secret, as in `password=hunter2`.
    shown = redact(f"{key}={value}")
    in_context = shown.removeprefix(f"{key}=") if shown.startswith(f"{key}=") else value
    return _told_apart(key, redact(key)), _told_apart(value, redact(in_context))


def _told_apart(text: str, shown: str) -> str:
    """Add a fingerprint to a masked text. Otherwise one secret would select, and prune, another's.

    The hash is slow and cut short, so that it is of little use for guessing a password.
    """
    if shown == text:
        return text
    import hashlib

    secret = text.encode(errors="surrogatepass")
    return f"{shown}#{hashlib.pbkdf2_hmac('sha256', secret, b'surrogate tag', 100_000, 4).hex()}"
