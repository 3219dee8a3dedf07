"""Adds up requests to models, and estimates their cost with the prices that genai-prices ships.

The library fetches prices only if `UpdatePrices` is started, which nothing here does. One call of
it takes far longer than reading a request, so requests at the same rates are priced together.
"""

from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime
from decimal import ROUND_DOWN, Decimal
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from surrogate.agents.transcript_events import Usage
from surrogate.audit.redact import redact
from surrogate.model.results.report import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

NO_LIBRARY = (
    "prices need the genai-prices package; in a checkout of surrogate, "
    "run ./install.sh or pip install '.[prices]'"
)
NAME_CHARS = 80
_PRECISION = Decimal("1e-9")


class _Rates(NamedTuple):
    """A model's prices at one time."""

    price: "ModelPrice"
    tiers: list[int]  # A request with more input than one of these has higher rates for all of it.


class Bill:
    """The requests of one session."""

    def __init__(self) -> None:
        # By model, prices and tier: the prices, the number of requests and each kind of token.
        self._groups: dict[tuple[str, int, int], tuple[_Rates | None, list[int]]] = {}

    def add(self, request: Usage, at: float) -> None:
        size = request.input + request.cache_read + request.cache_write
        if not (size or request.output):
            return
        rates = _rates(request.provider, request.model, int(at // 60))
        key = (
            request.model,
            *((id(rates.price), bisect_left(rates.tiers, size)) if rates else (0, 0)),
        )
        _, sums = self._groups.get(key) or self._groups.setdefault(key, (rates, [0] * 6))
        sums[0] += 1
        sums[1] += request.input
        sums[2] += request.output
        sums[3] += request.cache_read
        sums[4] += request.cache_write
        sums[5] += min(request.cache_write_1h, request.cache_write)

    def tokens(self) -> Tokens:
        totals = (sum(sums[n] for _, sums in self._groups.values()) for n in range(1, 5))
        return Tokens(**dict(zip(Tokens.__annotations__, totals, strict=True)))

    def models(self) -> list[str]:
        return sorted({_shown(model) for model, _, _ in self._groups})

    def why_unpriced(self) -> str | None:
        models = {_shown(model) for (model, _, _), (rates, _) in self._groups.items() if not rates}
        if not models:
            return None
        known = f"genai-prices has no price for {', '.join(sorted(models))}"
        return known if _has_library() else NO_LIBRARY

    def usd(self) -> float | None:
        """The cost, or None unless every model has a price."""
        costs = [rates and _cost(rates.price, *sums) for rates, sums in self._groups.values()]
        return None if None in costs else float(sum(filter(None, costs)))


def _cost(price: "ModelPrice", requests: int, *sums: int) -> Decimal:
    """The cost of requests in one tier. Their mean is in that tier too, unlike their sum."""
    import genai_prices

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


@lru_cache(maxsize=256)
def _listed(provider: str, model: str) -> "ModelInfo | None":
    """The model as its provider lists it, or else as its maker does."""
    if not (model and _has_library()):
        return None
    import genai_prices

    for seller, name in ((provider or None, model), (None, model.rpartition("/")[2])):
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=seller).model
    return None


def _has_library() -> bool:
    return find_spec("genai_prices") is not None


def _shown(model: str) -> str:
    return redact(model)[:NAME_CHARS] or "an unnamed model"
