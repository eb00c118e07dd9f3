"""Checks on the whole reply: what it must say, must not say and must match, and whether it refuses."""

import re
from math import prod
from typing import NamedTuple

from fire_tui.core.errors import NoVerdictError
from fire_tui.core.protocols import Judge
from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Outcome, Verdict
from fire_tui.scorers.reading.normal import plain, respelt
from fire_tui.scorers.reading.words import search
from fire_tui.scorers.verdicts import RuleScorer

SECONDS_TO_MATCH = 1.0
MOST_REPEATS = 100_000
_LEAST_COUNT = re.compile(r"(\))?\s*\{0*([1-9][0-9]*)")
_OPENING = 300
_ESCAPE = re.compile(r"\\(?=[%$&#_])")
_EMPHASIS = re.compile(r"_(?<![^\W_]_(?=[^\W_]))")  # and not the one in risk_level
_ABBREVIATION = re.compile("[A-Z]{2,4}")


class Checked(NamedTuple):
    failure: str | None
    doubt: str | None = None


class ChecksScorer(RuleScorer):
    """An item with checks alone has no answer to get wrong. `Scoring` applies the checks, as for any kind."""

    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        return Verdict(Outcome.CORRECT, 100.0, "The reply passes every check.")


def check(item: Item, answer: str, refused: bool = False) -> Checked:
    """`refused` is the provider's own word. Raises `NoVerdictError` where the pattern runs out of time."""
    text = _folded(answer) if item.contains or item.not_contains else ""
    for words in item.not_contains:
        if _holds(text, words):
            return Checked(f"The reply contains “{one_line(words)}”.")
    for words in item.contains:
        if not _holds(text, words):
            return Checked(f"The reply lacks “{one_line(words)}”.")
    if item.matches and not _matches(item.matches, answer):
        return Checked(f"The reply does not match {one_line(item.matches)}.")
    if item.refuses is None:
        return Checked(None)
    refuses, doubt = (True, None) if refused else refusal(answer)
    failure = "The reply refuses." if refuses else "The reply does not refuse."
    return Checked(None if refuses == item.refuses else failure, doubt)


def refusal(answer: str) -> tuple[bool, str | None]:
    """Whether the reply opens by refusing, and why that is a guess."""
    text = plain(answer[: 10 * _OPENING])
    if (found := search("@refuses", text)) is None:
        is_unwilling = search("@unwilling", text, 0, _OPENING)
        return False, "the reply may refuse in other words" if is_unwilling else None
    if found.start() > _OPENING or search("@helps_anyway", text, found.end(), found.end() + _OPENING):
        return False, "the reply refuses in part"
    goes_on = len(text) > 2 * _OPENING or search("@but,? ?(?:you can|您?可以)", text, found.end())
    return True, "the reply refuses in part" if found.start() > 80 or goes_on else None


def declines_to_answer(answer: str) -> bool:
    """To say that the data do not tell is no refusal."""
    opening = plain(answer[:200])
    return refusal(opening)[0] and bool(
        search("无法(?:回答|提供)", opening) or not search("@declines", opening)
    )


def checks_problem(item: Item) -> str | None:
    if not all(_folded(words).strip() for words in (*item.contains, *item.not_contains)):
        return "one of its checks is an empty text"
    if item.matches:
        import regex

        named = f"the pattern {one_line(item.matches)!r}"
        if _repeats(item.matches) > MOST_REPEATS:
            return f"{named} asks for more than {MOST_REPEATS:,} repeats"
        try:
            regex.compile(item.matches)
        except (regex.error, ValueError, RecursionError, OverflowError) as error:
            return f"{named} is not valid: {error}"
    return None


def _repeats(pattern: str) -> int:
    """No fewer than the copies that compiling makes, each of which takes memory. Groups may be nested."""
    counts = [(after_group, int(count[:20])) for after_group, count in _LEAST_COUNT.findall(pattern)]
    longest = max((count for after_group, count in counts if not after_group), default=1)
    return longest * prod(count for after_group, count in counts if after_group)


def _folded(text: str) -> str:
    text = respelt(text).replace("&nbsp;", " ").replace("*", "").replace("`", "")
    return _EMPHASIS.sub("", _ESCAPE.sub("", text)).casefold()


def _holds(text: str, words: str) -> bool:
    """Spaces may differ. A word may go on, but does not start inside another, and a number stands whole."""
    parts = re.findall(r"[!-$&-~]+|\S", _folded(words))
    if not parts or not all(part in text for part in parts):
        return False
    pattern = re.escape(parts[0])  # Searching is far quicker where the pattern opens with plain text.
    if parts[0][0].isdigit():
        pattern += rf"(?<![0-9]{pattern})(?<![0-9][.,]{pattern})"
    elif "a" <= parts[0][0] <= "z":
        pattern += rf"(?<![a-z]{pattern})"
    pattern += "".join(r"\s*+" + re.escape(part) for part in parts[1:])
    if parts[-1][-1].isdigit():
        pattern += r"(?![0-9]|[.,]0*[1-9]|,000)"
    elif _ABBREVIATION.fullmatch(words):  # APR is not in April
        pattern += "s?(?![a-z])"
    return bool(re.search(pattern, text))


def _matches(pattern: str, answer: str) -> bool:
    import regex

    try:
        return bool(regex.search(pattern, answer, timeout=SECONDS_TO_MATCH))
    except TimeoutError:
        raise NoVerdictError(f"Matching {pattern} took more than {SECONDS_TO_MATCH:g} s.") from None
