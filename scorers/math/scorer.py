"""Scores mathematics: plain amounts are compared here, and anything else by math-verify."""

import re
import unicodedata

from fire_tui.core.plan import Plan
from fire_tui.core.protocols import Judge
from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Verdict
from fire_tui.scorers.math.pool import MathPool
from fire_tui.scorers.number.amounts import Match, as_rounded, compare, exactly
from fire_tui.scorers.number.quantities import Quantity, whole_quantity
from fire_tui.scorers.number.question import asked_by
from fire_tui.scorers.reading.declarations import Declaration, Firmness
from fire_tui.scorers.reading.normal import plain
from fire_tui.scorers.reading.reader import Reader, Reading
from fire_tui.scorers.reading.words import search
from fire_tui.scorers.verdicts import Span, compared, golds_of, no_answer

_DELIMITED = re.compile(r"(?<!\\)\$+([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]|\*\*(.+?)\*\*", re.DOTALL)
_PROSE = re.compile(r"(?<![\\A-Za-z{])[A-Za-z]{3,} |[\u4e00-\u9fff]{3}|\n")
_CLOSING = re.compile(
    r"(?:\b(?:is|are|equals)|[是为得]|等于)[\s:：]*+(?=[ -~]*[0-9])"
    r"((?:(?![A-Za-z]{3})[ -~]){1,80}?)[\s.。]*\Z"
)
# What names the result, as in Q^* = …, PV_0 = … and E(R) = ….
_NAMED = re.compile(r"\A(?:\\?[^\W\d_]|[{} ']|\^\{?(?:\*|\\ast)|_\{?\w+|\(\w+\))++= ?")
_UNSETTLED = re.compile(r"(?i)\b(?:or|not|maybe|cannot)\b|n't|或|可能|不[是确对]|无法")
_TYPED = (
    (r"\*\*", "^"),
    (r"(?:√|(?<!\\)sqrt)(\((?:[^()]|\([^()]*\))*\)|[0-9.]+|[A-Za-z])", r"\\sqrt{\1}"),
    (r"(?<!\\)exp(\((?:[^()]|\([^()]*\))*\))", r"e^{\1}"),
    (r"(?<![\\A-Za-z{])(ln|log|max|min(?=\()|alpha|beta|sigma|rho|mu|pi)(?![a-z])", r"\\\1 "),
    ("[×·]", r"\\cdot "),
    (r"\\(?:mathrm|text)\{e\}(?=\^)", " e"),
    (r"(\\m(?:ax|in)) ?(?:\\left)?\\\{(.*?)(?:\\right)?\\\}", r"\1(\2)"),
)
# As in S0 and σ2^2. In n2^{n-1} and P1.05^n the number is a factor.
_SUBSCRIPT = re.compile(r"(?<![\\\w])([A-Za-zα-ω])(?![0-9]+\.[0-9]|(?![01]\^)[0-9]+\^\W*[A-Za-z])([0-9]+)")
_LONGEST = 1500


class MathScorer:
    judged = False

    def __init__(self, plan: Plan) -> None:
        self._pool = MathPool()

    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        reader = _MathReader(item, answer)
        if reader.reply.ends_in_a_box:
            return no_answer("The reply's last box is never closed.")
        reading = reader.read()
        if reading is None or reading.value is None:
            return reader.unread(reading)
        span = reading.value[0][0], reading.value[-1][1]
        parts = [_narrow(answer[slice(*part)]) for part in reading.value]
        given, golds = ", ".join(dict.fromkeys(parts)), golds_of(item)
        if given.count("=") == 1 and not any("=" in gold for gold in golds):
            given = _NAMED.sub("", given)
        match = await self._match(given, golds, item.question)
        if len(set(parts)) > 1 and not match.same:  # they may be one value in two forms
            match = Match(all([(await self._match(part, golds, item.question)).same for part in parts[:4]]))
        if (
            not match.same
            and re.search("=|[^ -~]", _as_latex(given))
            and not ("=" in golds[0] or _amount(given))
        ):
            reading = reading.doubted("text is left over around the expression")
        verb = "equals" if match.same else "does not equal"
        reason = one_line(f"{given} is {reading.how}; it {verb} the gold {' or '.join(golds)}.", 2 * _LONGEST)
        return compared(match.same, given, span, reason, reading.doubt or match.doubt)

    async def _match(self, given: str, golds: list[str], question: str) -> Match:
        if given in golds:
            return Match(True)
        ours = _amount(given)
        amounts = {gold: theirs for gold in golds if ours and (theirs := _amount(gold))}
        matches = [
            compare(ours, each, asked_by(question), _equal, assume=False) for each in amounts.values() if ours
        ]
        others = [gold for gold in golds if gold not in amounts]
        if others and not any(match.same for match in matches):
            if not (others := [gold for gold in others if _units_agree(given, gold)]):
                return Match(False, "the units differ")
            return Match(await self._pool.equal(_as_latex(given), list(map(_as_latex, others))))
        return max(matches, key=lambda match: match.same)

    async def close(self) -> None:
        await self._pool.close()


def _narrow(text: str) -> str:
    return (
        re.sub("[！-～]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
        .replace("−", "-")
        .strip()
    )


def _as_latex(text: str) -> str:
    """A formula may be typed as plain text: σ√T, P*(1+r)**n, ln(2)/r."""
    text = re.sub("[⁰¹²³⁴-⁹⁻ⁿᵗ]+", lambda raised: f"^{{{unicodedata.normalize('NFKC', raised[0])}}}", text)
    text = _SUBSCRIPT.sub(r"\1_{\2}", text)
    text = re.sub("[α-ω]", lambda letter: f"\\{unicodedata.name(letter[0]).split()[-1].lower()} ", text)
    for typed, latex in _TYPED:
        text = re.sub(typed, latex, text)
    return text.replace("−", "-").replace("\\lamda", "\\lambda")


def _amount(latex: str) -> Quantity | None:
    """In mathematics `2,9` is a list, `(3)` is 3, and the letters of `5m` and `2x` are variables."""
    text = re.sub(r"^[a-zA-Z] ?= ?", "", plain(latex[:200]))
    found = whole_quantity(text)
    if found is None or found.notation not in ("", "words"):
        return None
    return (
        None
        if re.search(r"[0-9] ?[A-Za-z]{1,2}\Z", text)
        and not found.unit.currencies
        and not re.search(r"\\text\{ ?[KMB]\}\Z", latex)
        and text[-2:] != "bp"
        else found
    )


def _units_agree(given: str, gold: str) -> bool:
    """math-verify drops a closing unit. Where both have one, one must abbreviate the other."""
    found = [
        re.search(r"[0-9}] ?\\(?:text|mbox|mathrm)\{ ?([A-Za-z]+)[^{}]*\}\S{0,4}\Z", each)
        for each in (given, gold)
    ]
    units = sorted((each[1].lower().removesuffix("s") for each in found if each), key=len)
    return len(units) < 2 or bool(re.match(".*?".join(units[0]), units[1]))


def _equal(given: Quantity, gold: Quantity) -> bool:
    """A fraction may be written out to six decimals."""
    decimals = -max(int(each.value.as_tuple().exponent) for each in (given, gold))
    return exactly(given, gold) or (decimals >= 6 and as_rounded(given, gold, digits=5))


class _MathReader(Reader[tuple[Span, ...]]):
    """A value is where its expressions are in the source, since LaTeX is compared as it was written."""

    noun = "expression"

    def same(self, one: tuple[Span, ...], other: tuple[Span, ...]) -> bool:
        ours, theirs = (
            plain("".join(self.reply.source[slice(*span)] for span in each)) for each in (one, other)
        )
        return ours.replace(" ", "") == theirs.replace(" ", "")

    def declared(self, declaration: Declaration) -> Reading[tuple[Span, ...]] | None:
        start, end = declaration.span
        if search("@declines", self.text, start, end):
            return None
        boxes = [box for box in self.reply.boxes[-60:] if start < box[1] and box[0] < end]
        boxes = [
            box
            for box in boxes
            if not any(box != other and box[0] <= other[0] and other[1] <= box[1] for other in boxes)
        ]
        spans = [self.reply.with_markup(box) for box in boxes]
        if (boxes and self.reply.source.endswith("{", 0, spans[0][0])) or (
            boxes and "$" not in self.reply.source[slice(*spans[0])]
        ):
            return Reading(tuple(spans), declaration.span) if spans[-1][1] - spans[0][0] <= _LONGEST else None
        span = self._expression(spans[0] if spans else self.reply.with_markup(declaration.span))
        wordy = _PROSE.search(self.reply.source, *span)
        # "The answer is correct" after a box declares nothing.
        if span[0] >= span[1] or (
            self.reply.boxes
            and not boxes
            and (wordy or not re.fullmatch(r"[ -<>-~]*[0-9][ -<>-~]*", self.text[start:end]))
        ):
            return None
        return Reading(
            (span,), declaration.span, doubt="the answer is given in a sentence" if wordy else None
        )

    def undeclared(self, start: int) -> Reading[tuple[Span, ...]] | None:
        text = self.text
        last = next((each for each in self.declarations if each.span[0] >= start), None)
        if (
            last
            and not _UNSETTLED.search(text, *last.span)
            and not text[last.span[1] :].strip(" .。\n")
            and not _PROSE.search(text, *last.span)
        ):
            found = self.declared(last)
            return found and found._replace(how="the reply's conclusion").doubted("no answer is declared")
        source, at = self.reply.source, len(text.rstrip(" .。\n"))
        tail = max(0, len(source) - 400)
        closing = _CLOSING.search(source, tail) or next(
            reversed(list(_DELIMITED.finditer(source, tail))), None
        )
        if closing and at > start and _PROSE.search(text) and not _UNSETTLED.search(text, max(0, at - 120)):
            span = self._expression(closing.span(closing.lastindex or 0))
            return Reading((span,), (at - 1, at), "the reply's last expression", "no answer is declared")
        if (
            start
            or len(text) > _LONGEST
            or _UNSETTLED.search(text)
            or _PROSE.search(text.strip())
            or not text.strip()
        ):
            return None
        found = self.declared(Declaration((0, len(text)), Firmness.STATED, "answer", 0))
        return found and found._replace(how="the whole reply")

    def _expression(self, span: Span) -> Span:
        source, (start, end) = self.reply.source, span
        found = list(_DELIMITED.finditer(source, start, end))
        if len(found) == 1 and not (found[0].lastindex == 4 and found[0][4].startswith(" ")):
            return self._expression(found[0].span(found[0].lastindex or 0))
        words = source[start:end].removesuffix("\\]").rstrip(" .。*$\n")
        return start + len(words) - len(words.lstrip(" *=\n")), start + len(words)
