"""Scores an answer that is a figure, or a yes or no."""

from decimal import Context
from functools import lru_cache, partial

from fire_tui.core.errors import NoVerdictError
from fire_tui.core.protocols import Judge
from fire_tui.core.types import Item, Verdict
from fire_tui.scorers.number.amounts import Match, as_rounded, compare, same_size, within
from fire_tui.scorers.number.quantities import Quantity, quantities
from fire_tui.scorers.number.question import Asked
from fire_tui.scorers.number.reader import FigureReader, is_a_fall, is_a_year
from fire_tui.scorers.number.yes_no import YesOrNoReader, yes_or_no
from fire_tui.scorers.reading.normal import plain
from fire_tui.scorers.verdicts import RuleScorer, golds_of

_NEAR, _FAR, _PLAINLY_WRONG = 0.003, 0.02, 0.3


class NumberScorer(RuleScorer):
    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        golds = golds_of(item)
        if words := {word for gold in golds if (word := yes_or_no(gold)) is not None}:
            return _score_yes_or_no(item, answer, words)
        amounts = {gold: figure for gold in golds if (figure := gold_figure(gold))}
        if not amounts:
            raise NoVerdictError(f"The gold {item.answer!r} is not one number.")
        reader = FigureReader(item, answer)
        reading = reader.read()

        def best(figure: Quantity) -> tuple[str, Match]:
            matches = ((text, _match(figure, gold, reader.asked, item)) for text, gold in amounts.items())
            return max(matches, key=lambda pair: (pair[1].same, pair[1].same != bool(pair[1].doubt)))

        if reading and (reading.value is None or not best(reading.value)[1].same):
            reading = reader.rechecked(reading, lambda other: best(other)[1] != Match(False))
        if reading is None or (given := reading.value) is None:
            return reader.unread(reading)
        gold, match = best(given)
        if not (match.same or given.signed or reading.declared) and best(given._replace(falls=True))[1].same:
            match = Match(False, "the sign may be given in words")
        rule = _rule(item.tolerance)
        result = (
            f"matches the gold {gold}" if match.same else f"does not match the gold {' or '.join(amounts)}"
        )
        comparison = f"{'as a fall, ' if given.falls else ''}it {result}, {rule}"
        return reader.verdict(reading.doubted(match.doubt), match.same, reader.shown(reading), comparison)


def _rule(tolerance: float | None) -> str:
    if tolerance is None:
        return "as rounded"
    return f"within {100 * tolerance:g}%" if tolerance else "exactly"


def _score_yes_or_no(item: Item, answer: str, golds: set[bool]) -> Verdict:
    reader = YesOrNoReader(item, answer)
    reading = reader.read()
    if reading is None or reading.value is None:
        return reader.unread(reading)
    shown = "yes" if reading.value else "no"
    return reader.verdict(
        reading, reading.value in golds, shown, f"the gold is {' or '.join(golds_of(item))}"
    )


def _match(given: Quantity, gold: Quantity, asked: Asked, item: Item) -> Match:
    if item.tolerance is not None:
        return compare(given, gold, asked, within(item.tolerance))
    # A publisher's gold, which a judge would decide, is a rounded figure however short it is.
    digits = asked.significant or (1 if item.prefers_judge and len(given.value.as_tuple().digits) > 1 else 2)
    match = compare(given, gold, asked, partial(as_rounded, places=asked.places, digits=digits))
    if (
        match.same
        and digits > 1
        and asked.places is None
        and not compare(given, gold, asked, within(_FAR)).same
    ):
        return Match(True, "the figures match only when rounded")
    if match.same or match.doubt or asked.about == "year":
        return match
    return Match(False, "a near miss" if compare(given, gold, asked, _is_near).same else None)


def _is_near(a: Quantity, b: Quantity) -> bool:
    # 0.56 rounds to 1 as well, but no reader would hesitate over it.
    return within(_NEAR)(a, b) or (as_rounded(a, b, digits=1) and within(_PLAINLY_WRONG)(a, b))


@lru_cache(maxsize=1024)
def gold_figure(gold: str) -> Quantity | None:
    """None unless the gold is one figure, however often it is restated."""
    text = plain(gold) if len(gold) <= 100 else ""
    found = quantities(text)
    found = [each for each in found if not is_a_year(text, each.span)] or found
    if not found or not all(same_size(found[0], each) for each in found[1:]):
        return None
    figure = found[0]._replace(falls=is_a_fall(text, found[0]))
    if "." in text and "/" not in text and len(figure.value.as_tuple().digits) > 15:
        # A float as a program printed it: 0.30000000000000004 is 0.3.
        return figure._replace(value=figure.value.normalize(Context(prec=13)) + 0)
    return figure
