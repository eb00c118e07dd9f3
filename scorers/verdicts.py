"""The verdicts that rule-based scorers give."""

import json

from fire_tui.core.plan import Plan
from fire_tui.core.types import Item, Outcome, Verdict

Span = tuple[int, int]
_CORRECT, _WRONG = Outcome.CORRECT, Outcome.WRONG  # an enum's member is slow to look up


class RuleScorer:
    """The base of a scorer that needs neither a judge nor the run's plan."""

    judged = False

    def __init__(self, plan: Plan) -> None:
        pass


def compared(equal: bool, extracted: str, span: Span, reason: str, doubt: str | None = None) -> Verdict:
    """`doubt` says why the reading is a guess, where it is one."""
    if equal:
        return Verdict(_CORRECT, 100.0, reason, extracted, span, doubt=doubt)
    return Verdict(_WRONG, 0.0, reason, extracted, span, doubt=doubt)


def no_answer(reason: str, span: Span | None = None, doubt: str | None = None) -> Verdict:
    """`Scoring` turns this into `truncated` or `refused` where that is the cause."""
    return Verdict(Outcome.NO_ANSWER, 0.0, reason, None, span, doubt=doubt)


def has_gold(item: Item) -> bool:
    """Of its own: a conversation's are in its turns."""
    return item.kind not in ("", "rubric", "checks", "casework", "conversation")


def golds_of(item: Item) -> list[str]:
    """Every answer that counts, as text, each once."""
    given = item.answer if item.kind == "text" and isinstance(item.answer, list | tuple) else [item.answer]
    texts = [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in given]
    return list(dict.fromkeys(filter(None, map(str.strip, (*texts, *item.other_answers)))))
