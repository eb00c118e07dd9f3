"""Scores single and multi-select questions: the set of labels must equal the gold's."""

import re

from fire_tui.core.protocols import Judge
from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import Item, Verdict
from fire_tui.scorers.verdicts import RuleScorer, Span, compared, no_answer

# Nearly every reply ends with the line that the prompt asked for, and needs no closer reading.
_AS_ASKED = re.compile(
    r"(?:(?:|.{0,2000}(?:[a-z]{2}\. |。))\**+(?:(答)案?|A(nswer|NSWER))[:：][ *]*+|\A)"
    r"(?=[A-J])(A?+B?+C?+D?+E?+F?+G?+H?+I?+J?+)[*.。]*+"
)
_DECLARED = {
    stem: lazy_pattern(stem + r"案?(?:\W{0,4}(?:is|是|为))?\W{0,6}+([A-J]+)(?![a-z])")
    for stem in ("答", "nswer", "NSWER")
}


class ChoiceScorer(RuleScorer):
    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        if plain := _AS_ASKED.fullmatch(answer, answer.rfind("\n") + 1):
            stem, labels = plain[1] or plain[2], plain[3]
            # Any earlier declaration shares a stem with this one.
            earlier = _DECLARED[stem].findall(answer[-8000:]) if stem and answer.count(stem) > 1 else ()
            if (len(labels) == 1 or labels not in item.options) and earlier.count(labels) == len(earlier):
                return _compare(item, labels, plain.span(3), "declared as the answer", None)
        # Its patterns take a while to compile, and a run of plain replies never needs them.
        from fire_tui.scorers.choice.reader import ChoiceReader

        reader = ChoiceReader(item, answer)
        pick = reader.read()
        if pick is None or pick.value is None:
            return reader.unread(pick)
        return _compare(item, pick.value, reader.reply.span_in_source(pick.span), pick.how, pick.doubt)


def _compare(item: Item, labels: str, span: Span, how: str, doubt: str | None) -> Verdict:
    # FIRE's exams write their options, at most five, inside the question.
    if ord(labels[-1]) - 65 >= (len(item.options) or 5):
        return no_answer(f"The reply gives {labels[-1]}, which is not an option.", span, doubt)
    right, options = labels == item.answer, item.options
    if not right and (len(labels) > 1 or (options and options.count(options[ord(labels) - 65]) > 1)):
        # Where two options have the same text, either letter counts.
        right = _texts(options, labels) == _texts(options, item.answer)
    return compared(right, labels, span, f"{labels} is {how}; the gold is {item.answer}.", doubt)


def _texts(options: tuple[str, ...], labels: str) -> set[object]:
    return {options[ord(label) - 65 : ord(label) - 64] or label for label in labels}
