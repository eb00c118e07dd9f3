"""Which of a reply's declarations stands, and whether that is a guess. A kind says only what a value is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Verdict
from fire_tui.scorers.reading.declarations import LEADING, Declaration, Firmness, declarations, sentence_end
from fire_tui.scorers.reading.normal import Normal
from fire_tui.scorers.reading.words import after, before, pattern, search, skip
from fire_tui.scorers.verdicts import Span, compared, no_answer

Value = TypeVar("Value")

HAS_NONE = "says that it has no answer"
PUT_FORWARD = "what the reply puts forward"
_HEDGE = "[A-J] or (?:choose|pick) |[A-J](?:@or|, ?也可以?)选|, ?否则[选是为]"
_IS_WRONG = (
    r"(?:[^.\n]{0,40}\bbut|\W{1,4}(?i:no|wait|sorry),) (?:that|this|it)(?: is|'s) @wrong"
    r"|[^。\n]{0,12}但这是@wrong"
)
_MOST_READ = 6


class Reading(NamedTuple, Generic[Value]):
    value: Value | None  # None where the reply hedges or declines
    span: Span
    how: str = ""
    doubt: str | None = None
    declared: bool = False

    def doubted(self, why: str | None) -> "Reading[Value]":
        return self._replace(doubt=why or self.doubt)

    def voided(self, how: str) -> "Reading[Value]":
        """No answer after all, by a guess at what the reply means."""
        return Reading(None, self.span, how, f"the reply {how}")


class Reader(ABC, Generic[Value]):
    """Reads one reply. It is given the question, never the gold."""

    noun: str  # what a value is called

    def __init__(self, item: Item, answer: str) -> None:
        self.question = item.question
        self.reply = Normal(answer)
        self.text = self.reply.text

    @abstractmethod
    def declared(self, declaration: Declaration) -> Reading[Value] | None:
        """The value that a declaration holds."""

    @abstractmethod
    def undeclared(self, start: int) -> Reading[Value] | None:
        """The value that the text from `start` on puts forward, with no firm cue."""

    def same(self, one: Value, other: Value) -> bool:
        return one == other

    def comparable(self, one: Value, other: Value) -> bool:
        """Whether the two could be answers to one question."""
        return True

    def rivals(self, one: Reading[Value], other: Reading[Value]) -> bool:
        return one.value is not None and other.value is not None and self.comparable(one.value, other.value)

    def differ(self, one: Reading[Value], other: Reading[Value]) -> bool:
        return one.value is None or other.value is None or not self.same(one.value, other.value)

    def conflict(self, one: Reading[Value], other: Reading[Value]) -> bool:
        return self.rivals(one, other) and self.differ(one, other)

    @cached_property
    def declarations(self) -> list[Declaration]:
        return declarations(self.reply)

    def read(self) -> Reading[Value] | None:
        reading = self._read()
        asks = reading and search(r"\n[\W_]{0,6}@new_question", self.text, 0, reading.span[0])
        if not (reading and asks) or search("@final", self.text, asks.end(), reading.span[0]):
            return reading
        # The model went on to a question of its own.
        whole, self.text = self.text, self.text[: asks.start()]
        self.declarations = [each for each in self.declarations if each.span[1] <= asks.start()]
        own, self.text = self._read(), whole
        if own is None or not own.declared:
            return reading
        return own.doubted("the reply goes on to another question" if self.differ(own, reading) else None)

    def _read(self) -> Reading[Value] | None:
        firm = self.firm_readings()
        reading = self._reconsidered(firm[0] if firm else None) or self.undeclared(0)
        if reading is None or reading.value is None:
            return reading
        rival = next(
            (each for each in firm[1:] if each.value is not None and self.differ(reading, each)), None
        )
        if rival and not search("@second_thoughts", self.text, rival.span[1], reading.span[0]):
            reading = reading.doubted("two declarations differ")
        return self._unless_withdrawn(self._with_later_conclusion(reading))

    def firm_readings(self) -> list[Reading[Value]]:
        """What the marked and stated declarations hold, the latest first."""
        return list(islice(self._firm(), _MOST_READ))

    def _firm(self) -> Iterator[Reading[Value]]:
        for declaration in [each for each in self.declarations if each.firmness >= Firmness.STATED][:20]:
            reading = self.declared(declaration)
            none = after("@none", self.text, declaration.span[0]) or search(
                "@declines", self.text, *declaration.span
            )
            if none and (reading is None or none.start() < reading.span[0]):
                reading = Reading(None, none.span(), HAS_NONE)
            if reading:
                how = "boxed" if declaration.cue == "box" else "declared as the answer"
                yield reading._replace(how=reading.how or how, declared=True)

    def _reconsidered(self, reading: Reading[Value] | None) -> Reading[Value] | None:
        """What follows the reply's last second thoughts replaces the reading, unless it confirms it."""
        turns = list(pattern("@second_thoughts").finditer(self.text, reading.span[1] if reading else 0))
        if not turns:
            return reading
        later = self.undeclared(skip(LEADING, self.text, turns[-1].end()))
        if reading and later and not self.differ(reading, later):
            return reading
        if later and not (reading and search("@confirms", self.text, turns[-1].end())):
            reading = later
        return reading and reading.doubted("the reply has second thoughts")

    def _with_later_conclusion(self, reading: Reading[Value]) -> Reading[Value]:
        """A conclusion after a declared answer casts doubt on it, and replaces it after a "but"."""
        end = reading.span[1]
        later = [
            each for each in self.declarations if each.span[0] > end and each.firmness and reading.declared
        ]
        for other in filter(None, map(self.declared, later[:3])):
            if self.conflict(reading, other) and not other.doubt:
                if after(r"\W*@but", self.text, sentence_end(self.text, end)):
                    reading = other._replace(how="the reply's conclusion")
                return reading.doubted("the reply goes on to another conclusion")
        return reading

    def _unless_withdrawn(self, reading: Reading[Value]) -> Reading[Value]:
        text, (start, end) = self.text, reading.span
        if before(_HEDGE, text, start):
            return reading.voided("hedges")
        if before("@is_not", text, start):
            return reading.voided("only rejects an answer")
        if after(_IS_WRONG, text, end) or search("@retraction", text, end, end + 2000):
            return reading.voided("takes its answer back")
        offers = r"[\s.。;,(]*+@alternative[ ,]*+"
        if joint := after(offers, text, end) or after(offers, text, sentence_end(text, end)):
            span = joint.end(), sentence_end(text, joint.end())
            other = self.declared(Declaration(span, Firmness.SUPPOSED, "choose", joint.start()))
            if other and self.conflict(reading, other):
                if search("@on_other_terms", text, end, span[1]):
                    return reading.doubted("the reply offers an alternative")
                return Reading(None, (start, other.span[1]), "hedges", "the reply offers an alternative")
        qualified = after("[^(]*?@qualifies_it", text[: sentence_end(text, end)], end)
        return reading.doubted("the reply goes on to qualify its answer" if qualified else None)

    def unread(self, reading: Reading[Value] | None) -> Verdict:
        """The verdict where no value was read."""
        if reading:
            return no_answer(
                f"The reply {reading.how}.", self.reply.span_in_source(reading.span), reading.doubt
            )
        doubt = None if search("@declines", self.text) else "no answer was found in the reply"
        return no_answer(f"The reply gives no {self.noun} as its answer.", None, doubt)

    def shown(self, reading: Reading[Value]) -> str:
        return one_line(self.text[slice(*reading.span)])

    def verdict(self, reading: Reading[Value], right: bool, shown: str, comparison: str) -> Verdict:
        reason = f"{shown} is {reading.how}; {comparison}."
        return compared(right, shown, self.reply.span_in_source(reading.span), reason, reading.doubt)
