"""Checks on the whole reply: what it must say, must not say and must match, and whether it refuses."""

import re
from typing import NamedTuple

from fire_tui.core.errors import NoVerdictError
from fire_tui.core.protocols import Judge
from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Outcome, Verdict
from fire_tui.scorers.reading.normal import plain, respelt
from fire_tui.scorers.reading.words import search
from fire_tui.scorers.verdicts import RuleScorer

SECONDS_TO_MATCH = 1.0
_OPENING = 300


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
    return True, "the reply refuses in part" if found.start() > 80 or len(text) > 2 * _OPENING else None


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

        try:
            regex.compile(item.matches)
        except (regex.error, RecursionError, OverflowError) as error:
            return f"the pattern {item.matches!r} is not valid: {error}"
    return None


def _folded(text: str) -> str:
    return respelt(text).replace("*", "").replace("`", "").casefold()


def _holds(text: str, words: str) -> bool:
    """Spaces may differ, and a number is no part of a longer one: 15% does not contain 5%."""
    parts = re.findall(r"[!-~]+|\S", _folded(words))
    if not parts or not all(part in text for part in parts):
        return False
    pattern = re.escape(parts[0])
    if parts[0][0].isdigit():
        pattern += rf"(?<![0-9]{pattern})(?<![0-9][.,]{pattern})"
    pattern += "".join(r"\s*+" + re.escape(part) for part in parts[1:])
    return bool(re.search(pattern + (r"(?![0-9]|[.,]0*[1-9]|,000)" if parts[-1][-1].isdigit() else ""), text))


def _matches(pattern: str, answer: str) -> bool:
    import regex

    try:
        return bool(regex.search(pattern, answer, timeout=SECONDS_TO_MATCH))
    except TimeoutError:
        raise NoVerdictError(f"Matching {pattern} took more than {SECONDS_TO_MATCH:g} s.") from None
