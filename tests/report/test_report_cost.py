"""The cost of many requests, priced together, against the library's price for each."""

import random
import socket
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from surrogate.agents.transcript_events import Usage
from surrogate.report import cost

NOW = datetime(2026, 6, 1, tzinfo=UTC).timestamp()


def billed(*requests):
    bill = cost.Bill()
    for request, at in requests:
        bill.add(request, at)
    return bill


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


def test_tiers_dates_and_hours_are_priced_as_the_library_prices_each_request(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)  # Nothing may be fetched.
    models = [("", "claude-sonnet-4-5"), ("openai", "gpt-5"), ("", "gemini-2.5-pro")]
    models += [changing("StartDateConstraint"), changing("TimeOfDateConstraint")]
    chance, requests = random.Random(1), []
    for provider, model in models * 60:
        written = chance.randrange(9000)
        counts = chance.randrange(900), chance.randrange(4000), chance.randrange(400_000), written
        at = NOW + chance.uniform(-2, 1) * 365 * 86400
        requests.append((Usage("", model, *counts, chance.randint(0, written), provider), at))
    for size in (200_000, 200_000, 200_001):
        requests.append((Usage("", "claude-sonnet-4-5", size, 5), NOW))
    assert billed(*requests).usd() == pytest.approx(one_by_one(requests), abs=1e-6)


def test_many_small_requests_do_not_reach_the_tier_of_a_large_one():
    bill = billed(*[(Usage("", "claude-sonnet-4-5", 100_000, 0), NOW)] * 10)
    assert (bill.tokens().input, bill.usd()) == (1_000_000, 3.0)


def test_a_model_that_its_provider_does_not_list_has_its_makers_price():
    request = Usage("", "anthropic/claude-sonnet-4-5", 100_000, 0, provider="my-proxy")
    assert billed((request, NOW)).usd() == 0.3


def test_one_unknown_model_leaves_the_cost_unknown():
    bill = billed((Usage("", "gpt-5", 5, 5), NOW), (Usage("", "home-made", 1, 2), NOW))
    assert (bill.usd(), bill.tokens().output, bill.models()) == (None, 7, ["gpt-5", "home-made"])
    assert bill.why_unpriced().endswith("no price for home-made")
