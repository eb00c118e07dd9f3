"""Reads an answer that is a yes or a no."""

import re

from fire_tui.scorers.reading.declarations import Declaration, clause_before, sentence_end
from fire_tui.scorers.reading.normal import plain
from fire_tui.scorers.reading.prose import what_is_asked
from fire_tui.scorers.reading.reader import PUT_FORWARD, Reader, Reading
from fire_tui.scorers.reading.words import after, pattern, search

# A tick or a cross before the word is only a bullet.
_WORD = r'["(\[{ ]*+(?:[✓✔✅✗✘❌] ?(?=@no|@yes))?(?:(?P<no>@no)|(?P<yes>@yes))'
_ALONE = _WORD + r"""(?= *+(?:[-—.,。!;:)}("'\n]|\Z|@because|(?:it|the|they|you)\b))"""
_LETTER = r"\(?(?:(?P<no>[FNX]|0(?:\.0+)?)|(?P<yes>[TY]|1(?:\.0+)?))\)?(?= \(|[.,。]?(?:\n|\Z))"
_IN_PROSE = rf"(?:^|[.。,:?]|@thus|@the_claim_is){_ALONE}(?!\. ?[0-9])"
_CONDITIONAL = r"\W{1,3}(?:(?:but |only )*(?:if|unless|when|provided)\b|但|如果|前提)"
_PREDICATE = (
    r"((?<=是否|能否)\w\w|\w\w(?=了?吗))"
    r"|\A(?:Is|Are|Was|Were|Does|Do|Did|Can|Should|Has|Will) .*\b([a-z]{4,})\?"
)


def yes_or_no(text: str) -> bool | None:
    word = pattern(_WORD).fullmatch({"Y": "yes", "N": "no"}.get(text) or plain(text[:40]).rstrip(".。!"))
    return bool(word["yes"]) if word else None


class YesOrNoReader(Reader[bool]):
    noun = "yes or no"

    def declared(self, declaration: Declaration) -> Reading[bool] | None:
        start, end = declaration.span
        text = self.text[:end]
        if word := after(_ALONE, text, start) or after(_LETTER, text, start):
            return self._reading(word)
        if word := after(f"(?!不?能确定|没有足够|No (?:way|one|info|data)){_WORD}", text, start):
            return self._reading(word).doubted("text is left over after the word")
        return self._in_prose(start, end)

    def undeclared(self, start: int) -> Reading[bool] | None:
        alone = pattern(_LETTER).fullmatch(self.text)
        found = self._reading(alone) if alone else self._in_prose(start, len(self.text))
        return found and found._replace(how=found.how or PUT_FORWARD)

    def _in_prose(self, start: int, end: int) -> Reading[bool] | None:
        text = self.text[:end]
        opening = after(_ALONE, text, start)
        found = [self._reading(word) for word in (opening, *pattern(_IN_PROSE).finditer(text, start)) if word]
        if not found:
            guess = (
                None
                if search("@declines", text, start)
                else self._leading(text, start) or self._echo(text, start)
            )
            return guess and guess.doubted("no word stands alone as the answer")
        echo = self._echo(text[: sentence_end(text, start)], start) if opening else None
        denies = echo and echo.value is False and found[0].value  # 是的，不需要缴税
        mixed = (
            denies
            or len({each.value for each in found}) > 1
            or after(_CONDITIONAL, self.text, found[0].span[1])
        )
        best = found[0 if opening else -1]._replace(declared=bool(opening))
        return best.doubted("the reply says both yes and no" if mixed else None)

    def _leading(self, text: str, start: int) -> Reading[bool] | None:
        """A word that opens the reply or its conclusion. In Chinese it may run on, as in 可以提前支取."""
        places = [each.span[0] for each in self.declarations if start < each.span[0] < len(text)]
        for word in filter(None, (after(_WORD, text, at) for at in [*places, start])):
            if after(_ALONE, text, word.start()) or (len(word[0]) > 1 and not word[0].isascii()):
                return self._reading(word)
        return None

    def _echo(self, text: str, start: int) -> Reading[bool] | None:
        """The question's own last word, affirmed or denied."""
        asked = search(_PREDICATE, what_is_asked(self.question))
        word = asked[1] or asked[2] if asked else ""
        if not word or (at := text.rfind(word, start)) < 0:
            return None
        lead = clause_before(text, at).rpartition(", ")[2]
        if search(r"@if|@whether|@may|\b(?:below|less|fail)", lead):
            return None
        return Reading(not search("@not", lead), (at - len(lead), at + len(word)))

    def _reading(self, word: re.Match[str]) -> Reading[bool]:
        span = word.span("yes" if word["yes"] else "no")
        if both := after(f" ?(?:@or|and|/){_ALONE}", self.text, span[1]):
            return Reading(None, (span[0], both.end()), "hedges between yes and no")
        return Reading(bool(word["yes"]), span)
