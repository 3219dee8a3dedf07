"""Adds up each session's requests to its models, and has report/prices_call.py price them."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, Self

from surrogate.agents.transcript_events import Usage
from surrogate.audit.redact import redact
from surrogate.model.results.report import Tokens
from surrogate.system import json_io, programs

NO_LIBRARY = (
    "prices need the genai-prices package; in a checkout of surrogate, "
    "run ./install.sh or pip install '.[prices]'"
)
TIMEOUT = 30.0
BATCH = 500  # So many requests go to the program at once.
NAME_CHARS = 80


class Bill:
    """The requests of one session."""

    def __init__(self, pricing: "Pricing", number: int) -> None:
        self._pricing, self._number, self._sums = pricing, number, [0, 0, 0, 0]
        self._now = time.time()  # A record with no time counts as infinitely late.
        self._models: set[str] = set()
        self._unsent: list[tuple[Any, ...]] = []

    def add(self, request: Usage, at: float) -> None:
        counts = request.input, request.output, request.cache_read, request.cache_write
        about = request.provider, request.model, int(min(at, self._now) // 60)
        self._unsent.append((*about, *counts, request.cache_write_1h))
        if len(self._unsent) >= BATCH:
            self._flush()

    def tokens(self) -> Tokens:
        self._flush()
        return Tokens(**dict(zip(Tokens.__annotations__, self._sums, strict=True)))

    def models(self) -> list[str]:
        self._flush()
        return sorted(map(_shown, self._models))

    def usd(self) -> float | str:
        """The cost, or why it is not known. Ask only once every bill has given its `tokens`."""
        return self._pricing.cost_of(self._number) if self._models else 0.0

    def _flush(self) -> None:
        if requests := self._unsent:
            _, models, _, *counts, _ = zip(*requests, strict=True)
            self._models.update(models)
            self._sums = [sum(each, old) for each, old in zip(counts, self._sums, strict=True)]
            self._pricing.send(self._number, requests)
            self._unsent = []


class Pricing:
    """One run of the program that prices bills. It starts with the first request, if any."""

    def __init__(self) -> None:
        self._trouble = "" if find_spec("genai_prices") else NO_LIBRARY
        self._process: subprocess.Popen[bytes] | None = None
        self._feeder = ThreadPoolExecutor(1)  # It waits while the program imports the library.
        self._costs: dict[int, float | str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._feeder.submit(self._process.communicate)  # This closes its pipes.
        self._feeder.shutdown()

    def send(self, number: int, requests: list[tuple[Any, ...]]) -> None:
        if self._trouble:
            return
        if not self._process:
            argv, pipe = programs.own_module("surrogate.report.prices_call"), subprocess.PIPE
            self._process = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
            )
        assert self._process.stdin
        self._feeder.submit(self._process.stdin.write, json_io.dumps([number, requests]) + b"\n")

    def cost_of(self, number: int) -> float | str:
        if self._process and not (self._costs or self._trouble):
            try:
                printed, _ = self._feeder.submit(self._process.communicate).result(TIMEOUT)
                self._costs = {
                    n: _verdict(usd, models) for n, usd, models in json_io.loads(printed)
                }
            except (OSError, ValueError):
                self._trouble = "genai-prices has failed; reinstall it"
        return self._trouble or self._costs[number]


def _verdict(usd: float | None, unpriced: list[str]) -> float | str:
    if usd is None:
        return "its transcripts have a count of tokens that cannot be right"
    names = ", ".join(map(_shown, unpriced))
    return f"genai-prices has no price for {names}" if unpriced else usd


def _shown(model: str) -> str:
    return redact(model)[:NAME_CHARS] or "an unnamed model"
