"""Finds the JSON objects that stand in a reply's prose, in time linear in its length."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fire_tui.core.text import lazy_pattern
from fire_tui.scorers.verdicts import Span

_COMMENT = r"(?://|#)[^\n]{0,2000}+|/\*[^*]{0,2000}+\*/"
_OPENS = rf"""\{{\s{{0,200}}+(?:(?:{_COMMENT})\s{{0,200}}+)?["'“]"""
_OPENING = lazy_pattern(_OPENS)
_OPENS_A_LINE = lazy_pattern(rf"\n(?={_OPENS})")
_FENCED = lazy_pattern(rf"```\w{{0,12}}+\s{{0,200}}+(?:\[\s{{0,200}}+)?(?={_OPENS})")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TO_NEXT_BRACE = lazy_pattern(rf'(?:[^{{}}"]++|{_STRING})*+[{{}}]', re.DOTALL)
_SLIP = lazy_pattern(
    rf"""{_STRING}|“[^“”]*+”|'[^'\n]*+'|[,，](?=\s*+[}}\]])|[，：]|{_COMMENT}"""
    r"|\\(?=[{}])|\b(?:True|False|None)\b",
    re.DOTALL,
)
_ESCAPE = lazy_pattern(r'(\\(?:["\\/bfnrt]|u[0-9A-Fa-f]{4}))|\\')  # the second is stray, as in \$5
_MENDED = {"，": ",", "：": ":", "True": "true", "False": "false", "None": "null"}

# Far beyond any real answer; they bound the work on a model stuck in a loop.
_MOST_BRACES = 4000
_MOST_FENCES = 200
_MOST_UNCLOSED = 2
_TAIL = 4000
_LONGEST_MENDED = 30_000


class _LoopingError(Exception):
    """Too many braces for an answer: only the end of the text is read."""


class Found(NamedTuple):
    span: Span
    closed: bool


def last_object(text: str) -> Found | None:
    """The last fenced object, else the last object."""
    if fence := _last_fence(text):
        found = objects(text, fence.end())
        closing = text.find("```", found[0].span[1]) if found else -1
        found = [each for each in found if closing < 0 or each.span[0] < closing] or found
    else:
        found = objects(text)
    return found[-1] if found else None


def objects(text: str, start: int = 0) -> list[Found]:
    """Outermost objects in order, whether or not they are valid."""
    try:
        return list(_scan(text, start))
    except _LoopingError:
        return list(_scan(text, max(start, len(text) - _TAIL)))


def parse(source: str) -> dict[str, Any] | None:
    """Forgives trailing commas, comments, full-width marks, LaTeX's braces and Python's spelling."""
    value = _load(source)
    if value is None and len(source) <= _LONGEST_MENDED:
        # Twice, since a comment may hide that a comma is the last.
        value = _load(_SLIP.sub(_mend, _SLIP.sub(_mend, source)))
    return value


def _last_fence(text: str) -> re.Match[str] | None:
    position = len(text)
    for _ in range(_MOST_FENCES):
        if (position := text.rfind("```", 0, position)) < 0:
            break
        if fence := _FENCED.match(text, position):
            return fence
    return None


def _scan(text: str, position: int) -> Iterator[Found]:
    braces = unclosed = 0
    while opening := _OPENING.search(text, position):
        position, depth = opening.start() + 1, 1
        while depth and (step := _TO_NEXT_BRACE.match(text, position)):
            position = step.end()
            depth += 1 if text[position - 1] == "{" else -1
            if (braces := braces + 1) > _MOST_BRACES:
                raise _LoopingError
        if not depth:
            yield Found((opening.start(), position), closed=True)
            continue
        # An object that was given up may be followed by a fresh one, on a line of its own.
        fresh = _OPENS_A_LINE.search(text, opening.end()) if unclosed < _MOST_UNCLOSED else None
        position = fresh.start() if fresh else len(text)
        unclosed += 1
        yield Found((opening.start(), position), closed=False)


def _load(source: str) -> dict[str, Any] | None:
    try:
        value: dict[str, Any] = json.loads(source, strict=False)
    except (ValueError, RecursionError):
        return None
    return value


def _mend(slip: re.Match[str]) -> str:
    text = slip[0]
    if text[0] == '"':
        return _ESCAPE.sub(lambda found: found[1] or "", text)
    if text[0] in "“'":
        return json.dumps(text[1:-1])
    trailing = text in ",，" and slip.string[slip.end() : slip.end() + 200].lstrip().startswith(("}", "]"))
    return "" if trailing else _MENDED.get(text, "")
