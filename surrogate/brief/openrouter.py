"""One completion from OpenRouter, and what each of its errors means."""

import time
from typing import Any

import httpx

from surrogate.brief.config import DEFAULTS, KEY, MODEL, Config
from surrogate.brief.prompt import SCHEMA
from surrogate.model.errors import Error, Failed
from surrogate.system import polling
from surrogate.system.json_io import Record, parsed

TIMEOUT = httpx.Timeout(90.0, connect=10.0)
RETRY = polling.Retry((1.0, 3.0))  # A Retry-After from the server replaces these pauses.
LONGEST_RETRY_AFTER = 30  # A person is waiting for the briefs.
QUOTED_CHARS = 300

_TRANSIENT = (408, 429, 502, 503)
_MEANINGS = {
    401: ("api-key", f"OpenRouter does not accept {KEY}"),
    402: ("credit", "the OpenRouter account lacks credit"),
    429: ("rate-limit", "OpenRouter limits the rate; try again later, or with fewer sessions"),
    502: ("model", "the model failed; try again, or another --model"),
    503: ("model", "no provider can serve the model; try another --model or --provider"),
}


def complete(client: httpx.Client, config: Config, messages: list[dict[str, str]]) -> str:
    intervals = RETRY.intervals()
    while True:
        response = _post(client, config, messages)
        body = parsed(response.content) or {}
        error = _table(body.get("error") or _choice(body).get("error"))
        if response.is_success and not error:
            return _content(body)
        # An error can arrive inside HTTP 200.
        code = error.get("code") if response.is_success else response.status_code
        pause = _pause(code, response.headers.get("Retry-After", ""), next(intervals, None))
        if pause is None:
            raise _failure(code, error, config.key)
        time.sleep(pause)


def _post(client: httpx.Client, config: Config, messages: object) -> httpx.Response:
    request = {
        "model": config.model,
        "messages": messages,
        # The default model's endpoints do not list `max_completion_tokens`, so none would serve it.
        "max_tokens": config.max_completion_tokens,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "brief", "strict": True, "schema": SCHEMA},
        },
        "provider": {
            **({"order": [config.provider]} if config.provider else {}),
            "allow_fallbacks": config.allow_fallbacks,
            "require_parameters": True,
            "data_collection": "deny",
        },
        **({} if config.temperature is None else {"temperature": config.temperature}),
    }
    # The default model would spend the limit on reasoning. Other models may refuse this key.
    if config.model.partition(":")[0] == DEFAULTS[MODEL]:
        request["reasoning"] = {"enabled": False}
    headers = {"Authorization": f"Bearer {config.key}"}
    try:
        return client.post(config.api_url, json=request, headers=headers, timeout=TIMEOUT)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error) or type(error).__name__
        raise Failed("network", f"no answer from OpenRouter: {cause}") from None


def _pause(code: object, retry_after: str, usual: float | None) -> float | None:
    """How long to wait before another try, or None if there is to be none."""
    if usual is None or not (code in _TRANSIENT or (code == 402 and retry_after)):
        return None
    if not retry_after.isdecimal():
        return usual
    return float(retry_after) if float(retry_after) <= LONGEST_RETRY_AFTER else None


def _failure(code: object, error: Record, key: str) -> Error:
    known = _MEANINGS.get(code) if isinstance(code, int) else None
    name, meaning = known or ("api", "OpenRouter gave an error")
    said = " ".join(str(error.get("message", "no message")).replace(key, "[KEY]").split())
    return Failed(name, f"{meaning} ({code}: {said[:QUOTED_CHARS]})")


def _content(body: Record) -> str:
    choice = _choice(body)
    content, finish = _table(choice.get("message")).get("content"), choice.get("finish_reason")
    if finish == "length":
        raise Failed("length", "the answer was cut short; raise --max-completion-tokens")
    if not choice:
        raise Failed("api", "the reply is no chat completion; check OPENROUTER_API_URL")
    if finish == "error" or not isinstance(content, str):
        raise Failed("model", "the model gave no answer; try again, or another --model")
    return content


def _choice(body: Record) -> Record:
    choices = body.get("choices")
    return _table(choices[0]) if isinstance(choices, list) and choices else {}


def _table(value: Any) -> Record:
    return value if isinstance(value, dict) else {}
