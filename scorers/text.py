"""Scores an answer that is a short text. Case, width and punctuation do not count."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher

from fire_tui.core.protocols import Judge
from fire_tui.core.types import Item, Verdict
from fire_tui.scorers.reading.declarations import Declaration, Firmness, sentence_end
from fire_tui.scorers.reading.normal import plain
from fire_tui.scorers.reading.prose import key_words
from fire_tui.scorers.reading.reader import HAS_NONE, PUT_FORWARD, Reader, Reading
from fire_tui.scorers.reading.words import after, before, search, skip
from fire_tui.scorers.verdicts import RuleScorer, Span, golds_of

# A sign, a mark between digits and a rating's notch are no mere punctuation: 3-5 is not 35, nor BBB- BBB.
_RANGE = "[-~—至到]|to"
_WORD = re.compile(
    rf"(?:(?<![\w)])-)?[0-9]+(?:(?:[.,]|%? ?(?:{_RANGE}|[/:+、]) ?)[0-9]+)*%?(?:,(?= [0-9]))?"
    r"|[\u4e00-\u9fff]|&"
    r"|[^\W\d_\u4e00-\u9fff]+(?:\++|-(?![\w-]))?"
)
_NOTCH = re.compile(r"(?<=[A-C])[ -](?i:(?P<up>plus)|minus)\b(?! ?\w)")
_ANOTHER = r",? (?:and|or)\b|, (?:but (?:\w+ ){1,3}is|但实际)|, [^\W\d]+\Z"


class TextScorer(RuleScorer):
    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        reader = _TextReader(item, answer)
        reading, golds, text = reader.read(), golds_of(item), reader.text
        wanted = [folded(plain(gold)) for gold in golds]
        if reading and reading.how == HAS_NONE:  # "None" and 无 may be the very answer
            said = text[reading.span[0] : sentence_end(text, reading.span[0])]
            if folded(said) in wanted:
                reading = reading._replace(value=said, how="declared as the answer")
        if reading is None or (given := reading.value) is None:
            return reader.unread(reading)
        if not (right := folded(given) in wanted):
            right = any(
                _puts_forward(given, span, item.question) for gold in wanted for span in _places(given, gold)
            )
            near = (gold in folded(text) or _resemble(gold, folded(given)) for gold in wanted)
            if right:
                reading = reading.doubted("the gold is only a part of the answer")
            elif not reading.declared or any(near):
                reading = reading.doubted("the wording may only differ")
        return reader.verdict(reading, right, reader.shown(reading), f"the gold is {' or '.join(golds)}")


def folded(text: str) -> str:
    text = _NOTCH.sub(lambda notch: "+" if notch["up"] else "-", text)
    return "".join(map(_folded_word, _WORD.findall(re.sub(r"(?i)\A(?:the|an?) (?=.*\w)", "", text))))


def _folded_word(word: str) -> str:
    if word[-1].isalpha():
        return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word).casefold())
    return (
        re.sub(f"%? ?(?:{_RANGE}) ?(?=[0-9])", "-", re.sub(",(?=[0-9]{3})| ", "", word))
        .replace("&", "and")
        .lower()
    )


def _resemble(one: str, other: str) -> bool:
    """Whether they are nearly the same, or one may abbreviate the other."""
    short, long = sorted((one, other), key=len)
    letters = iter(long)
    return all(letter in letters for letter in short) or SequenceMatcher(None, one, other).ratio() > 0.6


def _places(sentence: str, gold: str) -> Iterator[Span]:
    """Where whole words spell the gold."""
    words = [(_folded_word(word[0]), word.span()) for word in _WORD.finditer(sentence)]
    for first, (_, (start, _)) in enumerate(words):
        spelt = ""
        for word, (_, end) in words[first:]:
            if not gold.startswith(spelt := spelt + word):
                break
            if spelt == gold:
                yield start, end


def _puts_forward(sentence: str, span: Span, question: str) -> bool:
    """Whether the words are the sentence's answer: not denied, hedged or part of a longer name."""
    lead, rest = sentence[: span[0]], sentence[span[1] :]
    clause, unbracketed = re.split(r"[,;.] |[。;]|\bbut\b|而是", lead)[-1], re.sub(r"\([^)]*\)", "", rest)
    if (
        search("@against|@unsure", clause)
        or after(r"(?: ?(?:is|are|was) ?)?@against| ?\(@or", rest, 0)
        or search("@unsure", re.split(", (?!or|或)", unbracketed)[0])
        or after(_ANOTHER, unbracketed, 0)
        or (sentence[slice(*span)].lower() == "a" and after(" (?!@follows_a_label)[a-z]", rest, 0))
        # In "it is X, and Y is something else", Y is no answer.
        or (
            before(r"(?:是|\b(?:is|are) )[^,;]+[,;] ?(?:and |而)?", lead, len(lead))
            and after(r"是| (?:is|are) ", rest, 0)
        )
        # "Return on equity" is one name.
        or (len(_WORD.findall(sentence)) <= 4 and after(" (?:on|in|for|to|at) ", rest, 0))
    ):
        return False

    def is_asked(word: re.Match[str] | None) -> bool:
        return bool(word and key_words(word[0]) & key_words(question))

    acts = not folded(lead).removeprefix("the") and after(r"\)? [a-z]+(?:s|ed) \w", rest, 0)
    opens = before(
        r'@leads_to_a_name[ "《]*(?:(?i:the|an?|its|your) |一[种个项])?["《]?', lead, len(lead), 400
    )
    opened = opens or is_asked(before(r"[A-Za-z]+ |[^\x00-\x7f]{2}", lead, len(lead)))
    closed = after("[\"》)' ]*+@follows_a_name", rest, 0) or is_asked(
        after(r'[)"]?( [A-Za-z]+|\w\w)', rest, 0)
    )
    return bool(acts or (opened and closed))


class _TextReader(Reader[str]):
    noun = "text"

    def same(self, one: str, other: str) -> bool:
        return folded(one) in folded(other) or folded(other) in folded(one)

    def declared(self, declaration: Declaration) -> Reading[str] | None:
        text, (start, end) = self.text, declaration.span
        # An initial or "St." ends no sentence.
        while (
            declaration.cue != "box"
            and 1 < end - start <= 40
            and before(r"\b(?:[A-Z]|St|Co|Mr|Ms|Dr)", text, end)
            and after(r"\. [A-Z,]", text, end)
        ):
            end = sentence_end(text, end + 1)
        words = text[start : min(end, start + 400)].rstrip()
        if not folded(words) or search("@declines", words):
            return None
        return Reading(words, (start, start + len(words)))

    def undeclared(self, start: int) -> Reading[str] | None:
        """The last conclusion, else the sentence with the first words in bold, else the first sentence."""
        text = self.text
        start, last = skip(r"(?:[\s,:.。!]|@greeting)*+", text, start), len(text.rstrip(" .。\n"))
        concluded = (each.span for each in self.declarations if each.firmness is Firmness.CONCLUDED)
        span = next(
            (each for each in concluded if start <= each[0] and last <= each[1]),
            (start, sentence_end(text, start)),
        )
        bold = [
            each
            for each in self.reply.bold
            if each[0] >= start and ":" not in text[each[1] - 1 : each[1] + 1]
        ]
        if bold and not any(span[0] <= low < span[1] for low, _ in bold):
            span = skip(r"(?s:.*)(?:[\n。]|\. )", text[: bold[0][0]], 0), sentence_end(text, bold[0][1])
        elif text.endswith(":", *span) or search("@against", text, *span):
            span = span[0], sentence_end(text, skip(r"[\s.;。]*+", text, span[1]))
        found = self.declared(Declaration(span, Firmness.CONCLUDED, "thus", span[0]))
        return found and found._replace(
            how=PUT_FORWARD, declared=not start and last <= found.span[1] and last < 30
        )
