"""How each provider caches the beginnings of prompts, and how a request marks one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from fire_tui.core.plan import ModelSpec
from fire_tui.core.types import Request
from fire_tui.providers.hosts import hosts

# An `automatic` cache is written for nothing. The other two are named after their marks, and charge for it.
Caching = Literal["", "automatic", "cache_control", "prompt_cache_breakpoint"]

# No provider caches under 512 tokens, and most none under 1,024.
LEAST_CACHED_BYTES = 2000
MARKS: dict[Caching, dict[str, Any]] = {
    "cache_control": {"cache_control": {"type": "ephemeral"}},
    "prompt_cache_breakpoint": {"prompt_cache_breakpoint": {"mode": "explicit"}},
}
_CHARGES_FOR_WRITING = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")


def caching_of(spec: ModelSpec) -> Caching:
    """Empty where no money is at stake, or nothing is known."""
    host = hosts().get(spec.provider)
    if not host or host.self_hosted or spec.provider in ("http", "python"):
        return ""
    if spec.api == "completions" or spec.sampling.extra.keys() & {"cache_control", "prompt_cache_options"}:
        return "automatic"
    model, price = spec.model.lower(), spec.price
    if spec.provider == "anthropic" or "claude" in model:
        return "automatic" if host.api_of(spec) == "responses" else "cache_control"
    # An Azure deployment has any name, but its price tells.
    by_price = spec.provider == "azure" and price and (price.cache_write or 0) > price.input
    return "prompt_cache_breakpoint" if by_price or _CHARGES_FOR_WRITING.search(model) else "automatic"


def may_be_cached(request: Request) -> bool:
    room = LEAST_CACHED_BYTES
    for message in request.messages:
        room -= len(message.content[:room].encode(errors="replace"))
        if room <= 0:
            return True
    return bool(request.tools)


def marked_blocks(text: str, offsets: Sequence[int], kind: str, caching: Caching) -> list[dict[str, Any]]:
    """The text as blocks of this `kind`, with a mark on each one that ends at one of the offsets."""
    return [
        {"type": kind, "text": text[start:end], **(MARKS[caching] if end in offsets else {})}
        for start, end in pairwise(sorted({0, *offsets, len(text)}))
    ]
