"""Chinese for sentences that reach the report in English: those that a run stores, or that scripts read.

Each is recognised by the entry in zh/ that it was made from. One that no entry fits stays as it is.
"""

import re
from functools import cache
from pathlib import Path
from string import Formatter

import tomli

from fire_tui.report.language import Translator, chinese

# These slots hold more of our own words. Any other holds a figure, a name or a user's text.
_WORDED = {"note", "reasons", "finding", "progress", "margin", "ends", "counted", "how", "comparison"}
_FIGURE = r"[-+\d.,%]+"
_SHAPES = {"low": _FIGURE, "high": _FIGURE, "entry": r"\w+\(.*?\)", "right_entry": r"\w+\(.*?\)"}
_LONGEST = 2000  # characters. A longer one is mostly someone else's, and slow to match.
_SLOT = re.compile(r"\{(\w+)[^}]*\}")


def translated(sentence: str, tr: Translator) -> str:
    try:
        return sentence if tr.language == "en" else _in_chinese(sentence) or sentence
    except RecursionError:  # A judge's words may look like hundreds of our sentences, one inside another.
        return sentence


@cache
def _in_chinese(sentence: str) -> str | None:
    """None unless all of it is ours."""
    if sentence in chinese() or not re.search("[a-z]", sentence):
        return chinese().get(sentence, sentence)
    if len(sentence) > _LONGEST:
        return None
    if "; " in sentence and (parts := _slot("reasons", sentence)):
        return parts
    for words, english in _entries():
        if words in sentence and (found := _pattern(english).fullmatch(sentence)):
            values = {name: _slot(name, value) for name, value in found.groupdict().items()}
            if None not in values.values():
                return _SLOT.sub(r"{\1}", chinese()[english]).format(**values)
    return None


def _slot(name: str, value: str) -> str | None:
    if name == "reasons":
        parts = list(map(_in_chinese, value.split("; ")))
        return None if None in parts else "；".join(map(str, parts))
    if name == "why":  # a detail, without which the sentence is still worth having
        return _in_chinese(value) or value
    if name == "models":
        return value.replace(", ", "、").replace(" and ", " 和 ")
    return _in_chinese(value) if name in _WORDED else value


@cache
def _entries() -> list[tuple[str, str]]:
    """Each with its longest fixed words. Those with the most fixed words are tried first.

    One that begins with a slot comes later, or the slot would take in a lead such as "Turn 2 of 3:".
    """
    known = ["{low} to {high}", "{count:,} items"]
    for name in ("stored.toml", "verdicts.toml", "race.toml"):
        known += tomli.loads((Path(__file__).parents[1] / "zh" / name).read_text(encoding="utf-8"))
    fixed = {english: _SLOT.split(english)[::2] for english in known if english != "{others} and {last}"}
    order = sorted(fixed, key=lambda english: (english.startswith("{"), -len("".join(fixed[english]))))
    return [(max(fixed[english], key=len), english) for english in order if fixed[english][1:]]


@cache
def _pattern(english: str) -> re.Pattern[str]:
    pattern = ""
    for words, name, form, _ in Formatter().parse(english):
        pattern += re.escape(words)
        if name:
            value = _FIGURE if form else _SHAPES.get(name, ".+?")
            pattern += f"(?P={name})" if f"<{name}>" in pattern else f"(?P<{name}>{value})"
    return re.compile(pattern)
