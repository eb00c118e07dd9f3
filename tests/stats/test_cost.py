"""List prices and what each call is charged. Rates are read from the list, which changes with the date."""

import random
from datetime import UTC, datetime
from types import SimpleNamespace

import genai_prices
import msgspec
import pytest
from genai_prices.data import providers

from fire_tui.core.plan import ModelSpec, Price, Sampling
from fire_tui.core.types import Message, Reply, Request, Usage
from fire_tui.engine.budget import Pricing
from fire_tui.providers.hosts import hosts
from fire_tui.providers.prices import list_price
from fire_tui.stats.cost import cost_of, dearest, rates_for

REQUEST = Request((Message("user", "x" * 1000),))
LIMITED = SimpleNamespace(most_output_tokens=lambda request: 1000)


def priced(name, **extra):
    spec = ModelSpec(name, *name.split("/", 1), sampling=Sampling(extra=extra))
    return msgspec.structs.replace(spec, price=list_price(spec))


def test_list_prices_are_known_only_for_their_provider():
    assert priced("openai/gpt-4o-2024-08-06").price == Price(
        2.5, 10, 1.25, listed=True, special=priced("openai/gpt-4o-2024-08-06").price.special
    )
    assert priced("vllm/gpt-4o-2024-08-06").price is priced("openai/no-such-model").price is None


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "deepseek", "moonshot", "zhipu"])
def test_a_stored_price_charges_what_the_list_does_and_never_more_than_its_ceiling(provider):
    draw, name, compared = random.Random(0), hosts()[provider].price_list, 0
    for model in next(each for each in providers if each.id == name).models:
        if not (price := priced(f"{provider}/{model.id}").price):
            continue
        price = msgspec.json.decode(msgspec.json.encode(price), type=Price)
        every_day = tuple(msgspec.structs.replace(each, weekdays_only=False) for each in price.special)
        price = msgspec.structs.replace(price, special=every_day)
        for _ in range(4):
            prompt = draw.choice([900, 128_000, 200_000, 200_001, 272_000, 272_001])
            cached, written, output = (draw.randrange(400) for _ in range(3))
            tier = draw.choice(["", "flex", "priority"])
            at = datetime.now(UTC).replace(hour=draw.randrange(24))
            theirs = genai_prices.Usage(
                input_tokens=prompt,
                output_tokens=output,
                cache_read_tokens=cached,
                cache_write_tokens=written,
            )
            listed = genai_prices.calc_price(
                theirs,
                model.id,
                provider_id=name,
                genai_request_timestamp=at,
                price_context={"service_tier": tier},
            )
            usage = Usage(prompt, output, cached, cache_written=written)
            ours = cost_of(usage, rates_for(price, prompt, tier, at.timestamp()))
            assert ours == pytest.approx(float(listed.total_price)), model.id
            assert ours <= cost_of(Usage(prompt, output), dearest(price, prompt, [tier])) + 1e-12
            compared += 1
    assert compared >= 20


@pytest.mark.parametrize(
    ("when", "times"),
    [("04 00:59", 1), ("04 01:00", 2), ("04 04:00", 1), ("08 09:59", 2), ("09 09:59", 1), ("10 02:00", 1)],
)
def test_deepseek_is_dearer_in_its_hours_on_weekdays(when, times):
    price, at = priced("deepseek/deepseek-flash").price, datetime.fromisoformat(f"2027-01-{when}Z")
    assert rates_for(price, 10, "", at.timestamp()).output == times * price.output
    assert dearest(price, 10).output == 2 * price.output


def test_an_hour_in_the_cache_has_its_own_rate():
    price = priced("anthropic/claude-sonnet-4-6").price
    usage = Usage(1000, cache_written=600, cache_written_hour=200)
    assert cost_of(usage, price) == pytest.approx((400 + 400 * 1.25 + 200 * 2) * price.input / 1e6)


def test_the_ceiling_follows_the_length_of_the_prompt_and_the_tier_of_service():
    spec = priced("openai/gpt-5.6-sol")
    pricing, price = Pricing(spec), spec.price
    usual = pricing.most_cost(REQUEST, LIMITED)
    assert usual == pytest.approx((1032 * 1.25 * price.input + 1000 * price.output) / 1e6)
    long = pricing.most_cost(Request((Message("user", "x" * 299_968),)), LIMITED)
    assert long == pytest.approx((300_000 * 2.5 * price.input + 1500 * price.output) / 1e6)
    asked = Pricing(priced("openai/gpt-5.6-sol", service_tier="priority"))
    assert asked.most_cost(REQUEST, LIMITED) == pytest.approx(2 * usual)
    said = [Reply("A", usage=Usage(1, 100, service_tier=tier)) for tier in ("", "default", "priority")]
    each = (price.input + 100 * price.output) / 1e6
    assert [asked.cost(REQUEST, reply) for reply in said] == pytest.approx([2 * each, each, 2 * each])
    # The account may choose the tier.
    pricing.cost(REQUEST, said[2])
    hidden = 1.25 * price.input / 1e6  # The one token that it counted may be a prompt of the server's own.
    assert pricing.most_cost(REQUEST, LIMITED) == pytest.approx(2 * (usual + hidden))


@pytest.mark.parametrize("bill", [lambda cost: 4 * cost, lambda cost: cost + 0.5])
def test_a_bill_above_the_list_raises_the_ceiling(bill):
    pricing = Pricing(ModelSpec("m", "openrouter", "m", price=Price(1, 2, listed=True)))
    most = pricing.most_cost(REQUEST, LIMITED)
    assert pricing.cost(REQUEST, Reply("A", usage=Usage(100, 50, stated_cost=bill(2e-4)))) == bill(2e-4)
    assert bill(most) - 1e-12 <= pricing.most_cost(REQUEST, LIMITED) < 1.2 * bill(most)


def test_a_price_of_the_released_format_is_flat():
    price = msgspec.json.decode(b'{"input":1.0,"output":2.0,"cached":null}', type=Price)
    usage = Usage(300_000, 10, cache_written=5, stated_cost=9)
    cost = Pricing(ModelSpec("m", "openai", "m", price=price)).cost(REQUEST, Reply("A", usage=usage))
    assert cost == pytest.approx(0.30002)
