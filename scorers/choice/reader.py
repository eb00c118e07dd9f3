"""Finds the options that a reply picks, trusting the plainest evidence first."""

import re
from collections.abc import Iterator

from fire_tui.core.types import Item
from fire_tui.scorers.choice.labels import WRAPPING, labels_at
from fire_tui.scorers.choice.options import Options, Pick
from fire_tui.scorers.choice.remarks import GUESS, Mention, all_but, endorsed, mentions_in
from fire_tui.scorers.reading.declarations import LINK, Declaration, Firmness, denied, sentence_end
from fire_tui.scorers.reading.reader import Reader, Reading
from fire_tui.scorers.reading.words import after, before, pattern, search, skip
from fire_tui.scorers.verdicts import Span

# "The false statement is C" answers only a question that asks for the false one.
_WHICH = (
    r"(?i:(?:(?P<false>不正确|错误|不属于|不符合|incorrect|false)|正确|符合(?:题意|要求|条件)?|correct|true)"
    rf"(?:的(?:说法|表述|选项|一项)?|选项| (?:statement|one)s?)){LINK}{{1,4}}+"
)
_IS = (
    r"(?:(?<!答案)(?<!可能)[是为即]|\b(?:is|be|but|leav(?:es|ing))\b|剩下?)"
    r"(?=[\s:(\"]{0,4}(?:[Oo]ption |选项)?\(?[A-J](?![a-z]))"
)
_BY_PLACE = (
    r"(?i:the (first|second|third|fourth|fifth|last) (?:option|choice|one))|(最后)一[个项]"
    r"|(?:第|(?i:option) |选项)([一二三四五1-5])(?:个选项|项|个|\b)"
)
_PLACES = ("first 一 1", "second 二 2", "third 三 3", "fourth 四 4", "fifth 五 5")
_NO_LABEL = "no label is given"
_CONDITION = " (?:only )?(?:if|when) "
_CLAUSE_END = re.compile(r"[,;。\n(]|\. | but |而是")
# Reading a figure is slow, so a reply stuck in a loop gets few tries.
_MOST_VALUES = 3
_LONGEST_WORKING = 3000


class ChoiceReader(Reader[str]):
    noun = "option"

    def __init__(self, item: Item, answer: str) -> None:
        super().__init__(item, answer)
        self._item, self.options = item, Options(item)
        self._values_read = 0

    def declared(self, declaration: Declaration) -> Reading[str] | None:
        start, end = declaration.span
        text = self.text[:end] if declaration.cue == "box" else self.text
        # An option's text may begin like a link, as 应当… does.
        colon = text.rfind(":", declaration.cue_start, start) + 1
        named = self.options.named_at(text, colon) if colon and text[colon:start].strip() else None
        if (pick := named or self._at(text, start)) is None:
            return self._described(start, end)
        if pick.ending == "subject" or after(_CONDITION, text, pick.span[1]):
            return None
        reading = self._reading(pick)
        if pick.ending == "other":
            return reading.doubted("text is left over after the option")
        if pick.quoted:
            return reading
        if self._standing(mentions_in(text[:end], pick.span[1])):
            return reading.doubted("the declaration names another option too")
        other = self.options.named_at(text, skip("[.:、) ]*+", text, pick.span[1]))
        differ = other and other.labels != pick.labels
        return reading.doubted("the label and the text name different options" if differ else None)

    def undeclared(self, start: int) -> Reading[str] | None:
        text, options = self.text, self.options
        mentions = mentions_in(text, start)
        first = self._opening(start, mentions)
        opening = first and self._reading(first, "what the reply opens with")
        concluded = [self._reading(pick, "the reply's conclusion") for pick in self._concluded(start)]
        # Going over one option of several again does not drop the others.
        remarked = None if start and options.multi else all_but(text, options) or endorsed(mentions, options)
        if first and opening and first.ending == "alone":
            found = [opening._replace(declared=True), *concluded[:1]]
        else:
            last = self._last_line(start, mentions)
            closing = last and self._reading(last, "what the reply ends with")
            found = [*concluded[:3], *filter(None, (opening, closing, remarked))]
        if not found:
            return self._guess(start, mentions)
        best, picked = found[0], set(found[0].value or "")
        agree = all(each.value == best.value for each in found)
        if not (first and (first.ending == "alone" or (first.quoted and options.multi is False))):
            later = [each for each in mentions if not concluded or each.span > best.span]
            agree &= all(set(each.labels) <= picked for each in self._standing(later))
        if concluded and options.multi and remarked and picked < set(remarked.value or ""):
            best = remarked  # 故选A … 故选C: each conclusion is about one option
        return best.doubted(None if agree else "the reply puts forward different options")

    def firm_readings(self) -> list[Reading[str]]:
        """A later sentence that only has an option's words does not replace a declared label."""
        return sorted(super().firm_readings(), key=lambda reading: reading.doubt == _NO_LABEL)

    def _at(self, text: str, position: int) -> Pick | None:
        """`B` and `A, C` are labels even where an option reads the same; `CD` may be an option's text."""
        pick = labels_at(text, position, self.options)
        if pick and pick.labels[-1:] in self.options.labels:
            apart = len(pick.labels) == 1 or len(pick.labels) < pick.span[1] - pick.span[0]
            if pick.quoted or (apart and pick.ending == "alone"):
                return pick
        named_at = self.options.named_at
        named = named_at(text, position) or named_at(text, skip(WRAPPING, text, position))
        return named if named and not (pick and named.span[1] - named.span[0] == 1) else pick

    def _reading(self, pick: Pick, how: str = "") -> Reading[str]:
        if not pick.labels:
            return Reading(None, pick.span, "hedges between options")
        several = self.options.multi is False and len(pick.labels) > 1 and pick.ending != "alone"
        return Reading(pick.labels, pick.span, how, "the reply names several options" if several else None)

    def _guess(self, start: int, mentions: list[Mention]) -> Reading[str] | None:
        only = [
            each for each in self._standing(mentions) if before(r"(?i:only )|只有", self.text, each.span[0])
        ]
        if pick := self._passing(start) or self._only_mention(only or mentions):
            return self._reading(pick, "the only option put forward").doubted(GUESS)
        return self._described(start, sentence_end(self.text, start)) or self._described(
            start, len(self.text)
        )

    def _described(self, start: int, end: int) -> Reading[str] | None:
        """Options that are named with no label: all of them, or by place, value or words."""
        text, options = self.text, self.options
        if options.multi is not False and (every := search("@all_options", text, start, end)):
            found = [("".join(options.texts), every.span())]
        elif place := search(_BY_PLACE, text, start, end):
            word = place[place.lastindex or 0].lower()
            counted = (label for label, words in zip("ABCDE", _PLACES, strict=True) if word in words.split())
            found = [(next(counted, max(options.texts, default="")), place.span())]
        elif by_value := self._by_value(start, end):
            return by_value
        else:
            found = options.named_in(text, start, end)
        found = [each for each in found if not self._rejected(each[1])]
        labels = "".join(sorted({label for each, _ in found for label in each}))
        if not labels or (len(labels) > 1 and options.multi is False):
            return None
        return Reading(labels, (found[0][1][0], found[-1][1][1]), "named with no label", _NO_LABEL)

    def _by_value(self, start: int, end: int) -> Reading[str] | None:
        if sum(bool(re.search("[0-9]", each)) for each in self.options.texts.values()) < 2:
            return None
        self._values_read += 1
        if self._values_read > _MOST_VALUES or end - start > _LONGEST_WORKING:
            return None
        from fire_tui.scorers.number.amounts import compare, exactly
        from fire_tui.scorers.number.quantities import whole_quantity
        from fire_tui.scorers.number.reader import FigureReader

        reader = FigureReader(self._item, self.text[start:end])
        reading = reader.read()
        if reading is None or (given := reading.value) is None:
            return None
        values = ((label, whole_quantity(words)) for label, words in self.options.texts.items())
        same = [
            label for label, value in values if value and compare(given, value, reader.asked, exactly).same
        ]
        first, last = (start + at for at in reader.reply.span_in_source(reading.span))
        doubt = None if (first, last) == (start, end) else _NO_LABEL
        return Reading(same[0], (first, last), "named by its value", doubt) if len(same) == 1 else None

    def _concluded(self, start: int) -> Iterator[Pick]:
        """The latest first."""
        text = self.text
        places = [
            (each.span[0], each.cue)
            for each in self.declarations
            if each.firmness is Firmness.CONCLUDED and each.cue_start >= start - 1
        ]
        for cue in list(pattern(_WHICH).finditer(text, start))[-10:]:
            if bool(cue["false"]) == self.options.asks_for_false and not denied(text, cue.start()):
                places.append((cue.end(), "which"))
        for position, kind in sorted(places, reverse=True):
            pick = labels_at(text, position, self.options) if kind == "thus" else self._at(text, position)
            if (
                pick
                and pick.stands
                and not after(_CONDITION, text, pick.span[1])
                and (kind != "thus" or pick.plain)
            ):
                yield pick

    def _opening(self, start: int, mentions: list[Mention]) -> Pick | None:
        pick = self._at(self.text, skip(r"(?:[ ,:.。!]|no\b)*+", self.text, start))
        if pick is None or not pick.stands:
            return None
        remarked = mentions and mentions[0].remark
        if remarked and sum(each.opens_line and bool(each.remark) for each in mentions) > 2:
            return None  # a remark on each option in turn
        # "(a)" numbers a part of the working, and "A: wrong. B: …" starts a discussion.
        unlikely = self.text[pick.span[0]].islower() or (remarked and len(mentions) > 1)
        return pick if pick.plain or not (unlikely or search("@declines", self.text)) else None

    def _last_line(self, earliest: int, mentions: list[Mention]) -> Pick | None:
        text = self.text
        start = text.rfind("\n") + 1
        list_start = text.rfind("\n\n") + 2 if "\n\n" in text else text.find(":\n") + 2
        if self.options.multi is not False and max(1, earliest) < list_start < start:
            entries = labels_at(text, list_start, self.options)
            if entries and entries.span[1] > start and not any(mention.remark for mention in mentions):
                return entries
        pick = self._at(text, start) if start > earliest else None
        if pick is None or not pick.stands:
            return None
        listed = [mention for mention in mentions if mention.opens_line and mention.span[0] < pick.span[0]]
        ends_a_walk = listed and listed[-1].labels < pick.labels
        rejected = mentions and mentions[-1].remark in ("false", "dropped")
        unlikely = ends_a_walk or rejected or (text[pick.span[0]].islower() and not pick.quoted)
        return pick if pick.ending == "alone" or not unlikely else None

    def _passing(self, start: int) -> Pick | None:
        """As in "the riskiest is B", or "if so, the answer is B"."""
        text = self.text
        supposed = [each.span[0] for each in self.declarations if not each.firmness and each.span[0] >= start]
        linked = [
            cue.end()
            for cue in list(pattern(_IS).finditer(text, start))[-20:]
            if not denied(text, cue.start())
        ]
        picks = (labels_at(text, at, self.options) for at in linked[::-1] or supposed)
        return next((pick for pick in picks if pick and pick.stands), None)

    def _only_mention(self, mentions: list[Mention]) -> Pick | None:
        """As in "It comes to 12% (option C)" and "C and D qualify, but A does not"."""
        text, standing = self.text, self._standing(mentions)
        # After a list, or labels in brackets, the reply turns to the other options.
        if standing and len(standing[0].labels) > 1:
            standing = standing[:1]
        elif standing and before(r"\(", text, standing[0].span[0]):
            standing = [each for each in standing if before(r"\(", text, each.span[0])]
        may_add_up = self.options.multi and not any(each.opens_line for each in standing[1:])
        if not standing or (len({each.labels for each in standing}) > 1 and not may_add_up):
            return None
        start, end = standing[-1].span
        set_off = (
            before(r"(?i:options?|choices?|only|both) \(?|只有|选项 ?|\(", text, start)
            or after(r" ?@qualifies|选?项?[。.]?\Z", text, end)
            or (start == 0 and len(standing[0].labels) > 1 and not search("@maybe|@declines", text))
            or any(low <= start < high for low, high in self.reply.bold)
        )
        labels = "".join(sorted({label for each in standing for label in each.labels}))
        return Pick(labels, (start, end)) if set_off and not standing[-1].remark else None

    def _standing(self, mentions: list[Mention]) -> list[Mention]:
        """Those that the reply does not turn down."""
        wrong = ("dropped", "true" if self.options.asks_for_false else "false")
        return [
            each
            for each in mentions
            if sorted(each.labels) == sorted(set(each.labels) & set(self.options.labels))
            and each.remark not in wrong
            and not self._rejected(each.span)
        ]

    def _rejected(self, span: Span) -> bool:
        """Whether the clause around the span denies it, doubts it or only sets it against something."""
        lead = _CLAUSE_END.split(self.text[max(0, span[0] - 80) : span[0]])[-1]
        rest = _CLAUSE_END.split(self.text[span[1] : span[1] + 40])[0]
        if self.options.asks_for_false and search(r"(?:@asks_false|@not).*(?:的[是为]| is) ?\Z", lead):
            lead = ""  # It only repeats the question.
        denied_after = search("@turned_down", rest[:16]) and not self.options.asks_for_false
        return bool(denied_after or search("@turned_down|@contrast", lead) or search("@or", f"{lead} {rest}"))
