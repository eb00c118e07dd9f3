"""A model's list price, copied out of genai-prices so that a run keeps it and never needs that package."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fire_tui.core.plan import BATCH_TIER, ModelSpec, Price, SpecialPrice
from fire_tui.core.text import lazy_pattern
from fire_tui.providers.hosts import find_host, hosts

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# In the order of `Price`'s fields.
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
# The fields with which a request asks for a tier of service: Anthropic's, OpenAI's and Gemini's.
_TIER_FIELDS = ("speed", "service_tier", "serviceTier")
_MINUTES_A_DAY = 24 * 60
# At Vertex. The list has the prices of the global location.
_DEARER_IN_A_REGION = lazy_pattern(r"claude-[a-z]+-(4-[5-9]|[5-9])|gemini-[4-9]")


def list_price(spec: ModelSpec) -> Price | None:
    if spec.embedded:
        return Price(0, 0)
    host = find_host(spec.provider)
    if host is None or not host.price_list:
        return None
    from genai_prices import Usage, calc_price

    try:
        model = calc_price(Usage(), spec.model, provider_id=host.price_list).model
    except LookupError:
        return None
    day = {minutes: _at_minute(model, minutes[0]) for minutes in _parts_of_day(model)}
    cheapest = min(day, key=lambda minutes: _rates(day[minutes]).output)
    usual = day[cheapest]
    base, *special = _by_length(usual)
    for minutes, prices in day.items():
        if prices != usual:
            hours = {"minutes": minutes, "weekdays_only": host.dear_on_weekdays}
            special += [replace(each, **hours) for each in _by_length(prices)]
    for tier, context in _service_tiers(model).items():
        if (prices := _at_minute(model, cheapest[0], context)) != usual or tier == BATCH_TIER:
            special += [replace(each, service_tier=tier) for each in _by_length(prices)]
    # Some entries name a model and no price.
    if not (base.price.input or base.price.output):
        return None
    extra = spec.sampling.extra
    asked = next((str(extra[name]).lower() for name in _TIER_FIELDS if name in extra), "")
    price = replace(base.price, listed=True, service_tier=asked, special=tuple(special))
    is_regional = spec.provider == "vertex" and not any(url.endswith("/global") for url in spec.urls)
    return _raised(price, 1.1) if is_regional and _DEARER_IN_A_REGION.search(model.id) else price


def provider_of(model: str) -> str:
    """The provider that the price list takes a bare name for, or nothing."""
    from genai_prices import Usage, calc_price

    try:
        listed = calc_price(Usage(), model).provider.id
    except LookupError:
        return ""
    return next((name for name, host in hosts().items() if host.price_list == listed), "")


def _raised(price: Price, factor: float) -> Price:
    special = tuple(replace(each, price=_raised(each.price, factor)) for each in price.special)
    names = Price.__struct_fields__[: len(_RATES)]
    rates = {name: round(rate * factor, 6) for name in names if (rate := getattr(price, name))}
    return replace(price, **rates, special=special)


def _parts_of_day(model: "ModelInfo") -> Iterator[tuple[int, int]]:
    from genai_prices.types import TimeOfDateConstraint

    edges = {0, _MINUTES_A_DAY}
    for each in model.prices if isinstance(model.prices, list) else ():
        if isinstance(hours := each.constraint, TimeOfDateConstraint):
            edges |= {edge.hour * 60 + edge.minute for edge in (hours.start_time, hours.end_time)}
    return pairwise(sorted(edges))


def _service_tiers(model: "ModelInfo") -> dict[str, dict[str, str]]:
    variants = model.price_variants or ()
    tiers = {each.when[name]: each.when for each in variants for name in _TIER_FIELDS if name in each.when}
    batch = {"processing": "batch"}
    return tiers | ({BATCH_TIER: batch} if any(each.when == batch for each in variants) else {})


def _at_minute(model: "ModelInfo", minute: int, context: dict[str, str] | None = None) -> "ModelPrice":
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return model.get_prices(midnight + timedelta(minutes=minute), context)


def _by_length(prices: "ModelPrice") -> list[SpecialPrice]:
    starts = {tier.start for name in _RATES for tier in getattr(getattr(prices, name), "tiers", ())}
    return [SpecialPrice(_rates(prices, above), above) for above in sorted({0, *starts})]


def _rates(prices: "ModelPrice", above: int = 0) -> Price:
    from genai_prices.types import TieredPrices

    def rate(name: str) -> float | None:
        value = getattr(prices, name)
        if isinstance(value, TieredPrices):
            value = next((tier.price for tier in reversed(value.tiers) if tier.start <= above), value.base)
        return None if value is None else float(value)

    prompt, reply, cached, write, write_hour = map(rate, _RATES)
    return Price(prompt or 0.0, reply or 0.0, cached, write, write_hour)
