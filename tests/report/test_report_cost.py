"""The cost of many requests, priced together, against the library's price for each."""

import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from surrogate.agents.transcript_events import Usage
from surrogate.report import cost

pytestmark = pytest.mark.slow

NOW = datetime(2026, 6, 1, tzinfo=UTC).timestamp()


def billed(*requests):
    """The tokens, the models and the cost."""
    with cost.Pricing() as pricing:
        bill, other = cost.Bill(pricing, 0), cost.Bill(pricing, 1)
        for request, at in requests:
            bill.add(request, at)
        other.add(Usage("", "claude-sonnet-4-5", 1000, 0), NOW)
        found = bill.tokens(), bill.models(), other.tokens()
        assert other.usd() == 0.003 or "has failed" in other.usd()
        return *found[:2], bill.usd()


def one_by_one(requests):
    def price(request, at):
        usage = genai_prices.Usage(
            input_tokens=request.input + request.cache_read + request.cache_write,
            output_tokens=request.output,
            cache_read_tokens=request.cache_read,
            cache_write_tokens=request.cache_write,
            cache_write_1h_tokens=request.cache_write_1h,
        )
        when, seller = datetime.fromtimestamp(at, UTC), request.provider or None
        return genai_prices.calc_price(
            usage, request.model, provider_id=seller, genai_request_timestamp=when
        ).total_price

    return float(sum(price(*each) for each in requests))


def changing(constraint):
    """A provider and a model whose price depends on this kind of constraint."""
    return next(
        (provider.id, model.id)
        for provider in providers
        for model in provider.models
        if isinstance(model.prices, list) and model.is_match(model.id)
        if any(type(each.constraint).__name__ == constraint for each in model.prices)
    )


def test_tiers_dates_and_hours_are_priced_as_the_library_prices_each_request():
    models = [("", "claude-sonnet-4-5"), ("openai", "gpt-5"), ("", "gemini-2.5-pro")]
    models += [changing("StartDateConstraint"), changing("TimeOfDateConstraint")]
    chance, requests = random.Random(1), []
    for provider, model in models * 120:
        written = chance.randrange(9000)
        counts = chance.randrange(900), chance.randrange(4000), chance.randrange(400_000), written
        at = NOW + chance.uniform(-2, 1) * 365 * 86400
        requests.append((Usage("", model, *counts, chance.randint(0, written), provider), at))
    for size in (200_000, 200_000, 200_001):
        requests.append((Usage("", "claude-sonnet-4-5", size, 5), NOW))
    assert billed(*requests)[2] == pytest.approx(one_by_one(requests), abs=1e-6)


def test_many_small_requests_do_not_reach_the_tier_of_a_large_one():
    """A provider that the library does not know is taken to charge the maker's price."""
    request = Usage("", "anthropic/claude-sonnet-4-5", 100_000, 0, provider="my-proxy")
    tokens, _, usd = billed(*[(request, NOW)] * 10_000)
    assert (tokens.input, usd) == (10**9, 3000.0)


def test_one_unknown_model_leaves_the_cost_unknown():
    names = ["", "gpt-5", "home-made"]
    tokens, models, why = billed(*((Usage("", name, 5, 2), NOW) for name in names))
    assert (tokens.output, models) == (6, ["an unnamed model", *names[1:]])
    assert why == "genai-prices has no price for an unnamed model, home-made"


@pytest.mark.parametrize("program", ["exit 1", "exec sleep 60"])
def test_a_library_that_fails_or_hangs_costs_only_the_price(program, monkeypatch):
    monkeypatch.setattr(cost.programs, "own_module", lambda name: ["sh", "-c", program])
    monkeypatch.setattr(cost, "TIMEOUT", 0.2)
    tokens, _, why = billed(*[(Usage("", "gpt-5", 5, 2), NOW)] * 10_000)
    assert tokens.output == 20_000 and "has failed" in why


def test_a_record_that_cannot_be_right_costs_only_its_own_sessions_price():
    assert "cannot be right" in billed((Usage("", "gpt-5", -5, 2), float("inf")))[2]
