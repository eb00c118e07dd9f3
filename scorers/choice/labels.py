"""Reads the labels at one place in a reply: `B`, `A、C和E`, `(A) bonds, (C) bills`."""

import re

from fire_tui.scorers.choice.options import ENDS_A_TEXT, ENDS_THE_LINE, Ending, Options, Pick
from fire_tui.scorers.choice.remarks import mentions_in, opens_line, remark_at
from fire_tui.scorers.reading.declarations import sentence_end
from fire_tui.scorers.reading.words import after, before, search

WRAPPING = "@before_a_label{0,40}+"
_LABELS = (
    rf"{WRAPPING}(?P<labels>[A-J]{{1,10}}+(?!@in_a_term)"
    # Lower case is a label only where it cannot be a word of a sentence.
    r"|(?=[a-e])a?b?c?d?e?(?=[)、]|[}\]]*[.。]?(?:\n|\Z)|, ?[a-e]\b| (?:and|or) [a-e]\b)|[f-j](?=\)|\Z))"
    r"""(?:[$"'】)\]}]| ?[两三四]?个?选?项)*+"""
)
_ASIDE = r"(?: ?\((?![A-J]\))(?:[^()\n]|\([^()\n]{1,60}+\)){1,200}+\))?"
_AND = (
    rf"{_ASIDE}(?: *+(?:[,;/&+]|@and|还有|另外|(?i:(?:\. )?also)\b))++ *+"
    rf"|{_ASIDE} ++(?=[A-J(])|(?=[(\[【])"
    r"|(?P<mark>\.| ?\| ?)(?=[A-J](?:(?P=mark)[A-J])*+[.。]?(?:\n|\Z))"
)
_OR = rf"{_ASIDE}[ ,(]*+(?:@or(?: ?@maybe)?|@maybe|(?:but |though )?(?:it )?@may also be\b|也可以?[是选])"
_STOP = (
    r" *+(?:[.。,;!:、(<|—【✓✔✅√了-]|@because|作为|(?i:only|given|for|which|due|here|over)\b)"
    r"| [^\x00-\x7f]|(?<![AI]) [A-Z][a-z]"
)
_SUBJECT = r"(?i: (?:is|are|was|would|does|has)\b)|(?<=项)(?!作为)[^\W_]| ?[不错是的]"
_RANGE = r"([A-J])(?:[-~至到]| through )([A-J])(?![A-Za-z0-9-])"
_GLOSS = r"(?:[.:、]|(?<=\))| [-—]|(?= \()) *+[^\s.。]"
# On the next line, or on this one before its sentence ends.
_NEXT_ENTRY = (
    r"(?:(?:(?!(?<![A-J)])\. )[^\n。]){0,400}?(?:(?<![Oo]ption)(?<! is)[ ,;、和]|(?P<hedge>或者?| or ))"
    r"|[^\n]{0,400}+(?P<line>\n\s{0,8}(?:• )?))\(?(?P<label>[A-J])(?:[.:、)]| [-—] )"
)
_NEXT_ALONE = r" *\n\n? *(?:• )?(?P<label>[A-J]) *(?=\n|\Z)"
_MOST_LABELS = 12


def labels_at(text: str, position: int, options: Options) -> Pick | None:
    found, end, quoted = _run_of_labels(text, position, options)
    if not found or after(" ?[?吗]", text, end):
        return None
    start = found[0].start("labels")
    if (between := after(_OR, text, end)) and (other := _label(text, between.end(), options)):
        return Pick("", (start, other.end("labels")))
    if (ends := after(_RANGE, text, start)) and ends[1] < ends[2]:
        labels = "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1)))
        return Pick(labels, ends.span(), _ending(text, ends.end()))
    ending = "stop" if quoted else _ending(text, end)
    breaks = [
        n for n in range(1, len(found)) if search(r"[,;]|\A *\Z", text[found[n - 1].end() : found[n].start()])
    ]
    if breaks and ending in ("subject", "other") and not _is_one_subject(text, found):
        # In "B, A and C are wrong", a new clause starts at the comma.
        found, ending = found[: breaks[-1]], "stop"
        end = found[-1].end()
    span = (start, found[-1].end("labels"))
    if options.multi is False and "/" in text[slice(*span)]:
        return Pick("", span)
    labels = "".join(sorted({letter for label in found for letter in label["labels"].upper()}))
    pick = Pick(labels, span, ending, quoted)
    return _with_entries(text, pick, end, options) if len(labels) == 1 or quoted else pick


def _run_of_labels(text: str, position: int, options: Options) -> tuple[list[re.Match[str]], int, bool]:
    """Labels that are joined, where they end, and whether the last has its option's text after it."""
    found: list[re.Match[str]] = []
    end, quoted = position, None
    while len(found) < _MOST_LABELS and (label := _label(text, position, options)):
        letters = label["labels"].upper()
        if found and ("\n" in label[0] or (letters == "I" and "I" not in options.labels)):
            break  # the I is a Roman numeral in the option's text
        if found and options.multi is False and before(r"\) ", text, label.start("labels")):
            break  # in "(C) A and B", the rest is C's own text
        found.append(label)
        # Letters in the option's own text are no further picks.
        bare = after(ENDS_THE_LINE, text, label.end()) or (
            options.multi and after("、[A-J](?![A-Z])", text, label.end())
        )
        quoted = None if bare else options.end_of_quotation(letters, text, label.end())
        end = quoted or label.end()
        if (between := after(_AND, text, end)) is None:
            break
        position = between.end()
    return found, end, bool(quoted)


def _label(text: str, position: int, options: Options) -> re.Match[str] | None:
    found = after(_LABELS, text, position)
    letters = found["labels"].upper() if found else ""
    # AAA and DCF are terms.
    is_a_term = len(set(letters)) < len(letters) or (
        list(letters) != sorted(letters) and max(letters) not in options.labels
    )
    return None if is_a_term else found


def _ending(text: str, end: int) -> Ending:
    if after(ENDS_THE_LINE, text, end):
        return "alone"
    if after(_SUBJECT, text, end):
        return "subject"
    return "stop" if after(f"{_STOP}|{_GLOSS}", text, end) else "other"


def _is_one_subject(text: str, found: list[re.Match[str]]) -> bool:
    """As in "A, C and D are correct"."""
    end, labels = found[-1].end(), [label["labels"] for label in found]
    if after(r" ?[都均也]?是?(?:正确|对|符合)| (?:are|is) (?:\w+ )?(?:correct|right|true)", text, end):
        return True
    plural = after(r" (?!is\b|\w+s\b)[a-z]|[都均]", text, end)
    return bool(plural) and labels == sorted(labels) and not remark_at(text[: sentence_end(text, end)], end)


def _with_entries(text: str, pick: Pick, end: int, options: Options) -> Pick | None:
    """Adds the rest of a list of options. A walk through the options, one by one, is no pick."""
    labels, (start, last) = pick.labels, pick.span
    glossed = pick.quoted or after(_GLOSS, text, end)
    while entry := after(_NEXT_ENTRY if glossed else _NEXT_ALONE, text, end):
        if not labels[-1] < entry["label"] <= options.labels[-1] or search(
            "@second_thoughts", text, end, entry.end()
        ):
            break
        if glossed and entry["hedge"]:
            return Pick("", (start, entry.end("label")))
        quoted = options.end_of_quotation(entry["label"], text, entry.end())
        if glossed and not _goes_on_the_list(text, entry, quoted, options):
            break
        labels, last, end = labels + entry["label"], entry.end("label"), quoted or entry.end()
    if glossed and labels == "A" and opens_line(text, start):
        rest = text[last : last + 1500]
        later = next((mention for mention in mentions_in(rest) if mention.opens_line), None)
        walks = (
            later and later.labels == "B" and not search(r"\n[\s【]*+@explanation", rest, 0, later.span[0])
        )
        if later and walks and (not pick.quoted or options.end_of_quotation("B", rest, later.span[1] + 1)):
            return None
    return pick._replace(labels=labels, span=(start, last))


def _goes_on_the_list(text: str, entry: re.Match[str], quoted: int | None, options: Options) -> bool:
    """Whether the entry is another pick, and not the start of a discussion."""
    if remark_at(text, entry.end("label")) and not (quoted and after(ENDS_THE_LINE, text, quoted)):
        return False
    adjoins = options.multi is not False and (entry["line"] or "").count("\n") < 2
    return adjoins or bool(quoted and after(ENDS_A_TEXT, text, quoted))
