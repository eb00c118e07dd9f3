"""What a report that may be shared withholds: addresses, folders and headers."""

import re
from typing import Any

_ADDRESS = re.compile(r"\b[a-z][a-z0-9+.-]{0,15}://[^\s\"']+|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b", re.I)
# Absolute, or relative to the home or the present folder; "vllm//data/x" holds one too.
# Their depth is bounded, or a long text of slashes and spaces would take hours.
_FOLDERS = re.compile(
    r"(?:(?<![^\s\"'(=:,/])(?:~|\.\.?)?/|\b[A-Za-z]:[\\/])(?:[^/\\\n\"',;()]*[/\\]){0,64}(?=\S)"
)


def redacted(value: Any) -> Any:
    """Addresses are withheld, and a path keeps only its last part."""
    if isinstance(value, str):
        return _FOLDERS.sub("", _ADDRESS.sub("[address]", value))
    if isinstance(value, dict):
        return {key: redacted(each) for key, each in value.items() if "header" not in key.lower()}
    return [redacted(each) for each in value] if isinstance(value, list | tuple) else value
