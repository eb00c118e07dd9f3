"""The one way from a reply to a verdict. What holds for every kind of item is decided here."""

import re
from collections import deque

from msgspec.structs import replace

from fire_tui.core.errors import FireError, NoVerdictError
from fire_tui.core.plan import Plan
from fire_tui.core.protocols import Judge, Scorer, no_judge
from fire_tui.core.text import lazy_pattern, one_line
from fire_tui.core.transcript import with_evidence
from fire_tui.core.types import Item, Outcome, Reply, Verdict
from fire_tui.scorers.reading.reasoning import Answer, without_reasoning
from fire_tui.scorers.registry import make_scorer
from fire_tui.scorers.verdicts import Span, golds_of, no_answer

_TRUNCATED = Verdict(Outcome.TRUNCATED, 0.0, "The token limit came before an answer.")
_PASSES = Verdict(Outcome.CORRECT, 100.0)
_NO_ANSWER = Outcome.NO_ANSWER  # an enum's member is slow to look up
_LONGEST_QUOTATION = 4000
# Most numeric golds. Parsing each would hold up the start of a large run.
_DECIMAL = lazy_pattern(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?%?")
# The kinds whose readers know a cue. Any other scorer is given a quotation as it is.
_READ_BY_CUE = ("choice", "number", "math", "text", "date", "spans")


class Scoring:
    """The scorers of one run, each made when its kind is first met."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._scorers: dict[str, Scorer] = {}

    def needs_judge(self, item: Item) -> bool:
        """Raises `InputError` for a kind that no scorer knows."""
        if item.turns or item.world:
            return any([self.needs_judge(turn) for turn in item.turns if turn.kind])  # noqa: C419
        scorer = self._scorers.get(item.kind) or self._scorer(item.kind)
        return scorer.judged or (item.prefers_judge and self._judge_decides(item))

    async def verdict(self, item: Item, reply: Reply, judge: Judge) -> Verdict:
        own = await self._verdict_as(item.kind, item, reply, judge)
        if not (item.prefers_judge and self._judge_decides(item)):  # the first test spares a call
            return own
        if own.outcome is Outcome.TRUNCATED:
            # A judge would take a figure from unfinished working for the answer.
            return replace(own, by_rule=own)
        return replace(await self._verdict_as("equivalence", item, reply, judge), by_rule=own)

    async def verdict_of_quotation(self, item: Item, reply: Reply, quotation: str) -> Verdict | None:
        """The verdict if the reply's answer is `quotation`, which is empty for a reply that gives none.

        None where the reply does not hold those words, or where the item has no answer that a rule reads.
        """
        scorer, answer = self._scorer(item.kind), without_reasoning(reply)
        if scorer.judged or item.kind == "checks":
            return None
        if not quotation.strip():
            return _TRUNCATED if reply.finish == "length" else no_answer("The reply gives no answer.")
        if (span := place_of(quotation, answer.text)) is None:
            return None
        cue = "Answer: " if item.kind in _READ_BY_CUE else ""
        unchecked = replace(item, contains=(), not_contains=(), matches="", refuses=None)
        verdict = await self._verdict_as(
            item.kind, unchecked, Reply(cue + answer.text[slice(*span)]), no_judge
        )
        shift = answer.offset + span[0]
        start, end = (max(0, at - len(cue)) for at in verdict.span or (0, len(cue) + span[1] - span[0]))
        verdict = replace(verdict, span=(start + shift, end + shift))
        try:
            return _checked(item, answer.text, verdict) if item.has_checks else verdict
        except NoVerdictError as error:
            return Verdict(Outcome.UNJUDGED, None, one_line(str(error)))

    async def verdict_without_guesses(
        self, item: Item, rest: Item, reply: Reply, guessed: Verdict
    ) -> Verdict:
        """`rest` is the item less the checks that were doubtful in `guessed` and are now known to pass."""
        from fire_tui.scorers.checks import check

        if not self.needs_judge(item):
            return await self.verdict(rest, reply, no_judge)
        answer = without_reasoning(reply).text
        if check(item, answer).failure:
            return guessed  # No judge has seen the reply.
        return replace(guessed, doubt=check(rest, answer).doubt)

    def _judge_decides(self, item: Item) -> bool:
        return item.prefers_judge and bool(self._plan.judges) and not self._scorer(item.kind).judged

    async def _verdict_as(self, kind: str, item: Item, reply: Reply, judge: Judge) -> Verdict:
        scorer = self._scorers.get(kind) or self._scorer(kind)
        try:
            verdict = await _score(
                scorer, with_evidence(item, reply) if scorer.judged else item, reply, judge
            )
            if verdict.score is not None and not 0 <= verdict.score <= 100:
                raise NoVerdictError(f"The {kind} scorer gave {verdict.score}, which is not from 0 to 100.")
            return verdict
        except FireError:
            raise
        except NoVerdictError as error:
            return Verdict(Outcome.UNJUDGED, None, one_line(str(error)) or "No valid verdict was given.")
        except Exception as error:
            # The reply is paid for and stored: one scorer's bug must not end the run.
            reason = f"The {kind} scorer failed with {type(error).__name__}: {error}"
            return Verdict(Outcome.UNJUDGED, None, one_line(reason))

    async def close(self) -> None:
        """Lets scorers that hold something, such as worker processes, release it."""
        while self._scorers:
            _, scorer = self._scorers.popitem()
            if close := getattr(scorer, "close", None):
                await close()

    def _scorer(self, kind: str) -> Scorer:
        if kind not in self._scorers:
            self._scorers[kind] = make_scorer(kind, self._plan)
        return self._scorers[kind]


def gold_problem(item: Item) -> str | None:
    """Why the item's gold or checks cannot be scored by its kind, as a clause; None where they can."""
    for number, turn in enumerate(item.turns, 1):
        if turn.kind and (problem := gold_problem(turn)):
            return f"in turn {number}, {problem}"
    if item.has_checks:
        from fire_tui.scorers.checks import checks_problem

        if problem := checks_problem(item):
            return problem
    elif item.kind == "checks" and not (item.must_call or item.must_not_call):
        return "it has no answer and no check"
    if item.kind == "number" and not _DECIMAL.fullmatch(str(item.answer)):
        from fire_tui.scorers.number.scorer import gold_figure
        from fire_tui.scorers.number.yes_no import yes_or_no

        if not any(gold_figure(gold) or yes_or_no(gold) is not None for gold in golds_of(item)):
            return (
                "the answer is not one figure, a yes or a no. For an answer in words, "
                "set its kind to text, or to equivalence and add --judge"
            )
    elif item.kind == "date":
        from fire_tui.scorers.date import day_of

        if not all(map(day_of, golds_of(item) or [""])):
            return "the answer is not one day that exists, or can be read two ways. Write it as YYYY-MM-DD"
    elif item.kind == "text":
        from fire_tui.scorers.text import folded

        if item.answer is None or not all(map(folded, golds_of(item) or [""])):
            return "the answer has no letter or digit"
    return None


async def _score(scorer: Scorer, item: Item, reply: Reply, judge: Judge) -> Verdict:
    answer = without_reasoning(reply)
    checks = item.refuses is not None or item.contains or item.not_contains or item.matches  # spares a call
    if reply.finish == "refusal":
        if item.refuses and item.kind == "checks":
            return _checked(item, answer.text, await scorer.score(item, answer.text, judge), refused=True)
        return Verdict(Outcome.REFUSED, 0.0, "The model or its provider's filter declined.")
    if not answer.text:
        if reply.finish == "length":
            return _TRUNCATED
        if reply.tool_calls:
            tools = one_line(", ".join(dict.fromkeys(call.name for call in reply.tool_calls)), 100)
            return no_answer(f"The reply only calls a tool ({tools}), and none was offered.")
        return no_answer(
            "The reply holds only reasoning." if answer.past_reasoning else "The reply is empty."
        )
    if checks and scorer.judged and (failed := _checked(item, answer.text, _PASSES)).score == 0:
        return failed  # and no judge is paid
    if reply.finish == "length":
        verdict = await _score_cut_reply(scorer, item, answer, judge)
    else:
        verdict = await scorer.score(item, answer.text, judge)
        if verdict.outcome is _NO_ANSWER:
            from fire_tui.scorers.refusal import declines_to_answer

            if declines_to_answer(answer.text):
                return Verdict(Outcome.REFUSED, 0.0, "The reply declines to answer.")
    if checks:
        verdict = _checked(item, answer.text, verdict)
    if answer.offset and verdict.span:
        return replace(verdict, span=(verdict.span[0] + answer.offset, verdict.span[1] + answer.offset))
    return verdict


def _checked(item: Item, answer: str, verdict: Verdict, refused: bool = False) -> Verdict:
    """A failed check makes the item wrong, whatever its answer."""
    from fire_tui.scorers.checks import check

    if verdict.score is None or verdict.outcome is Outcome.TRUNCATED:
        return verdict
    failure, doubt = check(item, answer, refused)
    if verdict.score == 0 and doubt:
        return verdict  # No reading of the check would make it right.
    if failure:
        return Verdict(Outcome.WRONG, 0.0, failure, verdict.extracted, verdict.span, doubt=doubt)
    return replace(verdict, doubt=verdict.doubt or doubt)


async def _score_cut_reply(scorer: Scorer, item: Item, answer: Answer, judge: Judge) -> Verdict:
    """What still counts in a reply that the token limit cut."""
    from fire_tui.scorers.reading.cut import is_finished, is_set_apart, thinks_aloud

    if item.kind == "checks":
        return _TRUNCATED  # the rest might have passed or failed them
    if scorer.judged:
        verdict = _TRUNCATED if thinks_aloud(answer) else await scorer.score(item, answer.text, judge)
        if verdict.outcome in (Outcome.NO_ANSWER, Outcome.TRUNCATED):
            return _TRUNCATED
        return replace(verdict, reason=f"Judged as far as the token limit let it go. {verdict.reason}")
    text = answer.text
    for _ in range(3 if len(text) < 10_000 else 1):
        verdict = await scorer.score(item, text, judge)
        if verdict.score is None:
            return verdict
        if verdict.outcome is Outcome.NO_ANSWER or verdict.span is None:
            break
        if not is_finished(item, answer, verdict.span):
            break
        if is_set_apart(answer, verdict.span):
            return verdict
        text = text[: verdict.span[0]]  # a passing phrase may hide a declaration before it
    return _TRUNCATED


def place_of(quotation: str, text: str) -> Span | None:
    """Where the words last stand whole in the text. White space and Markdown's marks may differ."""
    marks = r"[\s*_`#]"
    characters = re.sub(marks, "", quotation)
    if not 0 < len(characters) <= _LONGEST_QUOTATION or characters not in re.sub(marks + "+", "", text):
        return None
    # "5" is not quoted from 15, -5 or 5.2, nor "B" from "Bond".
    opens = r"(?<![0-9A-Za-z])" * characters[0].isascii() * characters[0].isalpha()
    opens += r"(?<![0-9])(?<![0-9][.,])(?<!(?<![\w%])[-−])" * characters[0].isdigit()
    closes = r"(?![A-Za-z])" * characters[-1].isascii() * characters[-1].isalpha()
    closes += r"(?![0-9]|[.,][0-9])" * characters[-1].isdigit()
    found = deque(re.finditer(opens + f"{marks}{{0,40}}+".join(map(re.escape, characters)) + closes, text), 1)
    return found[0].span() if found else None
