"""A provider's own blocks, stored without a second copy of the reply's text and reasoning."""

from collections.abc import Callable
from typing import Any

from fire_tui.core.types import Message

# A shorter text takes less room than its offsets.
_SHORTEST = 24


def packed(value: Any, text: str, reasoning: str, redact: Callable[[str], str]) -> Any:
    """Each string that is part of `text` or `reasoning` becomes its offsets there."""
    if isinstance(value, list):
        return [packed(each, text, reasoning, redact) for each in value]
    if isinstance(value, dict):
        return {name: packed(each, text, reasoning, redact) for name, each in value.items()}
    if not isinstance(value, str):
        return value
    value = redact(value)
    if len(value) >= _SHORTEST:
        for name, whole in (("$text", text), ("$reasoning", reasoning)):
            if (start := whole.find(value)) >= 0:
                return {name: [start, start + len(value)]}
    return value


def unpacked(message: Message) -> Any:
    """A copy, which the caller may change."""

    def restore(value: Any) -> Any:
        match value:
            case {"$text": [int(start), int(end)]}:
                return message.content[start:end]
            case {"$reasoning": [int(start), int(end)]}:
                return message.reasoning[start:end]
            case dict():
                return {name: restore(each) for name, each in value.items()}
            case list():
                return [restore(each) for each in value]
        return value

    return restore(message.native)
