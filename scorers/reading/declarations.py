"""Where a reply declares an answer, and how firmly. The same for every kind."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from fire_tui.scorers.reading.normal import Normal
from fire_tui.scorers.reading.words import after, before, pattern, search, skip
from fire_tui.scorers.verdicts import Span

CUES = ("answer", "result", "choose", "thus")
LINK = '(?:[ ,"]*+@link)'
LEADING = r"[\s:•✅👉,]*+"
_ANY_CUE = "|".join(f"(?P<{cue}>@{cue})" for cue in CUES)
# No cue begins inside an English word, or at a space or a digit. Skipping those halves the time.
_CUE = rf"(?<![A-Za-z](?=[ -~]))(?![ \d])(?:(?:{_ANY_CUE})(?P<link>{LINK}{{0,6}}+)|(?P<heading>^#### ))"
_BETWEEN_BOXES = r"(?:[ ,;]|@and|@or|\b\w(?:_\w)? ?=)*+"
_MOST_CUES = 60
_LONGEST_SENTENCE = 400


class Firmness(IntEnum):
    SUPPOSED = 0  # "if it were a call, the answer would be B"
    CONCLUDED = 1  # "so B"
    STATED = 2  # "the answer is B"
    MARKED = 3  # "Answer: B", a box


class Declaration(NamedTuple):
    span: Span  # a box, or the rest of the cue's sentence
    firmness: Firmness
    cue: str  # "box", or one of CUES
    cue_start: int


def declarations(reply: Normal) -> list[Declaration]:
    """The latest first."""
    cues = list(pattern(_CUE).finditer(reply.text))
    firm = [cue for cue in cues if cue["answer"] or cue["heading"]][-_MOST_CUES:]
    weak = [cue for cue in cues if not (cue["answer"] or cue["heading"])][-_MOST_CUES:]
    found = [*filter(None, (_declared_by(cue, reply.text) for cue in firm + weak)), *_boxes(reply)]
    return sorted(found, key=lambda each: (each.span[0], each.cue == "box", each.firmness), reverse=True)


def _declared_by(cue: re.Match[str], text: str) -> Declaration | None:
    kind, link = next((kind for kind in CUES if cue[kind]), "answer"), cue["link"] or ""
    start, lead = skip(LEADING, text, cue.end()), clause_before(text, cue.start())
    if start == len(text) or denied(text, cue.start()):
        return None
    heads_a_line = text.startswith("\n", cue.end()) and len(lead) < 12
    marked = cue["heading"] or heads_a_line or re.search(r"[:】\]→⇒➡👉>|]", link)
    runs_on = kind == "result" or (kind == "answer" and after(" [a-z]", text, cue.end()))
    if (runs_on and not (link or marked)) or (marked and after("@first_step", text, start)):
        return None
    firmness = Firmness.CONCLUDED
    if kind != "thus" and (search("@aside", lead + link) or (not marked and search("@supposing", lead))):
        firmness = Firmness.SUPPOSED
    elif kind == "answer" and (marked or link):
        firmness = Firmness.MARKED if marked else Firmness.STATED
    return Declaration((start, sentence_end(text, start)), firmness, kind, cue.start())


def _boxes(reply: Normal) -> Iterator[Declaration]:
    """Boxes side by side are one answer."""
    joined: list[Span] = []
    for start, end in reply.boxes[-_MOST_CUES:]:
        if joined and start <= joined[-1][0]:
            continue  # tags around a box
        if joined and pattern(_BETWEEN_BOXES).fullmatch(reply.text, joined[-1][1], start):
            start = joined.pop()[0]
        joined.append((start, end))
    for start, end in joined:
        aside = start > joined[0][0] and search("@aside", clause_before(reply.text, start))
        if (start := skip(LEADING, reply.text, start)) < end:
            yield Declaration((start, end), Firmness.SUPPOSED if aside else Firmness.MARKED, "box", start)


def sentence_end(text: str, start: int) -> int:
    stop = search("@sentence_end", text, start, start + _LONGEST_SENTENCE)
    return stop.start() if stop else min(len(text), start + _LONGEST_SENTENCE)


def clause_before(text: str, position: int) -> str:
    lead = text[max(0, position - 160) : position]
    return lead[skip(r"(?s:.*)(?:[\n。!?;]|\. |@thus|@but)", lead, 0) :]


def denied(text: str, position: int) -> bool:
    """As in "do not choose" and 错误答案."""
    return bool(
        before(r"@denial(?: (?i:the|an?|to|be|think|that|\w+ly))*[ -]+|@denial_zh", text, position, 24)
    )
