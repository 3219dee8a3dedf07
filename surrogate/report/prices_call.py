"""Prices requests with genai-prices, in a program of its own that report/cost.py feeds.

Importing the library takes as long as reading many transcripts, and here the two overlap. It
fetches prices only if `UpdatePrices` is started, which nothing in this program does.
One call of it takes far longer than reading a request, so those at equal rates are priced together.

Each line of stdin is a bill's number and some of its requests. The one line of stdout gives each
bill's number, its cost, and its models that have no price.
"""

import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import ROUND_DOWN, Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

import genai_prices
from genai_prices.types import ModelInfo, ModelPrice

from surrogate.system import json_io

_PRECISION = Decimal("1e-9")


class _Rates(NamedTuple):
    """A model's prices at one time."""

    price: ModelPrice
    tiers: list[int]  # A request with more input than one of these has higher rates for all of it.


class _Sums:
    """One bill's requests, added up for each set of prices and each of its tiers."""

    def __init__(self) -> None:
        self.unpriced: set[str] = set()
        self._groups: dict[tuple[int, int], tuple[ModelPrice, list[int]]] = {}

    def add(self, requests: Iterable[Any]) -> None:
        for provider, model, minute, fresh, output, read, written, for_an_hour in requests:
            if not (rates := _rates(provider, model, minute)):
                self.unpriced.add(model)
                continue
            key = id(rates.price), bisect_left(rates.tiers, fresh + read + written)
            _, sums = self._groups.setdefault(key, (rates.price, [0] * 6))
            counts = 1, fresh, output, read, written, min(for_an_hour, written)
            sums[:] = map(int.__add__, sums, counts)

    def usd(self) -> float | None:
        with suppress(ValueError, ArithmeticError):  # A count is negative, or absurdly large.
            return float(sum(_cost(price, *sums) for price, sums in self._groups.values()))
        return None


def main() -> None:
    bills = defaultdict[int, _Sums](_Sums)
    for line in sys.stdin.buffer:
        number, requests = json_io.loads(line)
        bills[number].add(requests)
    priced = [[number, each.usd(), sorted(each.unpriced)] for number, each in bills.items()]
    sys.stdout.buffer.write(json_io.dumps(priced))


def _cost(price: ModelPrice, requests: int, *sums: int) -> Decimal:
    """The cost of requests in one tier. Their mean is in that tier too, unlike their sum."""
    means = ((Decimal(each) / requests).quantize(_PRECISION, ROUND_DOWN) for each in sums)
    fresh, output, read, written, for_an_hour = means
    mean = genai_prices.Usage(
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=for_an_hour,
    )
    return price.calc_price(mean)["total_price"] * requests


@lru_cache(maxsize=4096)
def _rates(provider: str, model: str, minute: int) -> _Rates | None:
    """The prices in this minute. Some change on a date, and some with the time of day."""
    if not (found := _listed(provider, model)):
        return None
    price = found.get_prices(datetime.fromtimestamp(minute * 60, UTC))
    tiers = {tier.start for each in vars(price).values() for tier in getattr(each, "tiers", ())}
    return _Rates(price, sorted(tiers))


@cache
def _listed(provider: str, model: str) -> ModelInfo | None:
    """The model as its provider lists it, or else as its maker does."""
    for seller, name in ((provider or None, model), (None, model.rpartition("/")[2])):
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=seller).model
    return None
