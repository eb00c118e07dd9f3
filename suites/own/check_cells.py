"""Checks as people type them: several texts in one cell of a table, and a field's name spelt wrongly."""

import json
import re
from difflib import SequenceMatcher
from functools import lru_cache

from fire_tui.core.text import one_line
from fire_tui.suites.formats.headers import CALL_FIELDS, CHECK_FIELDS, FIELD_OF, field_of, plain_name
from fire_tui.suites.formats.rows import HeaderError, Row, RowError, flag_of, is_blank, literal_of, shown

_QUOTED = re.compile(r""""([^"]+)"|“([^”]+)”|「([^」]+)」|'([^']+)'|‘([^’]+)’""")
_ALL_QUOTED = re.compile(rf"(?:(?:{_QUOTED.pattern})[\s,;，；、|]*)+")
_SEMICOLON = re.compile("[;；]")
_EITHER = re.compile(r"[|｜]| / ")
# Not the comma of 1,000, of "March 31, 2025" or of "Apple, Inc."
_COMMA = re.compile(
    r"、|(?!(?<=[0-9])[,，][0-9]{1,3}(?![0-9]))(?!(?:(?<=[a-z.] [0-9])|(?<=[a-z.] [0-9]{2})), [12][0-9]{3}\b)"
    r"[,，](?!\s*(?:inc|ltd|llc|llp|plc|n\.a|l\.p|jr)\b)",
    re.IGNORECASE,
)
# A part that cannot be a text of its own, and so shows that the commas are a sentence's.
_OF_A_SENTENCE = re.compile(
    r"(?:however|therefore|of course|for example|in fact|please)\Z|(?:but|which|who|whose|although|because)\b"
    r"|但|而且|并且|否则",
    re.IGNORECASE,
)
# One that is as likely in a sentence as in a list.
_MAY_BE_PROSE = re.compile(
    r"(?:yes|no|ok|okay|sure|sorry|hello|hi|thanks|thank you|unfortunately|[您你]好|抱歉|是的|好的)\Z"
    r"|(?:and|or|so|then|if|when|not|dear|please|I|we|you|it)(?![\w-])|请",
    re.IGNORECASE,
)
_HAN = re.compile("[\u4e00-\u9fff]")
_STOPS = tuple(".!?。！？")


def with_cells_split(row: Row, columns: list[tuple[str, str]]) -> Row:
    """`columns` are the name and the field of each that may hold several texts."""
    cells = ((key, field, row[key].strip()) for key, field in columns if isinstance(row[key], str))
    return row | {key: texts for key, field, cell in cells if (texts := _texts(cell, field))}


def _texts(cell: str, field: str) -> list[str] | None:
    """None where the cell is empty, or is one text, a JSON list or one text a line."""
    if not cell or "\n" in cell or (cell.startswith("[") and isinstance(literal_of(cell), list)):
        return None
    if field == "other_answers":  # A comma is common inside an answer, and a formula may hold anything.
        return None if re.search(r"[\\({\[]", cell) else _parts(_SEMICOLON, cell)
    inner = cell[1:-1].strip() if cell[:1] + cell[-1:] == "[]" else cell
    if _ALL_QUOTED.fullmatch(inner):
        return ["".join(groups) for groups in _QUOTED.findall(inner)]
    if len(parts := _parts(_EITHER, inner)) > 1:
        if field == "contains":
            either = one_line("(?i)" + "|".join(map(re.escape, parts)).replace("\\ ", " "))
            raise _ambiguous(cell, parts, field, f" If any one will do, put {either} under `matches`.")
        return parts
    if len(parts := _parts(_SEMICOLON, inner)) > 1:
        if inner.endswith(_STOPS) and not parts[0].endswith(_STOPS):
            raise _ambiguous(cell, parts, field)
        return [text for part in parts for text in _texts(part, field) or [part]]
    if len(parts := _parts(_COMMA, inner)) < 2:
        return [cell.strip(" ,;，；、")]
    if any(map(_OF_A_SENTENCE.match, parts)):
        return None
    sizes = list(map(_words, parts))
    # "Buy now, pay later" has the shape of two terms.
    are_terms = max(sizes) <= 3 and (min(sizes) <= 1 or (len(parts) > 2 and not _HAN.search(inner)))
    if are_terms and not inner.endswith(_STOPS) and not any(map(_MAY_BE_PROSE.match, parts)):
        return parts
    raise _ambiguous(cell, parts, field)


def _parts(separator: re.Pattern[str], text: str) -> list[str]:
    return list(filter(None, map(str.strip, separator.split(text))))


def _words(text: str) -> float:
    """A Chinese term has up to four characters."""
    return len(_HAN.findall(text)) / 4 or len(text.split())


def _ambiguous(cell: str, parts: list[str], field: str, more: str = "") -> RowError:
    several, one = (
        json.dumps(texts, ensure_ascii=False) if len(cell) < 300 else example
        for texts, example in ((parts, '["…", "…"]'), ([cell], '["…"]'))
    )
    return RowError(
        f"`{field}` can be read as {len(parts)} texts or as one. "
        f"For {len(parts)} texts, write {several}. For one, write {one}.{more}"
    )


_RULES = (*CHECK_FIELDS, *CALL_FIELDS)
# Without one of these, a row is scored in another way or asked without what it needs.
_WATCHED = (*_RULES, "answer", "other_answers", "tolerance", "rubric", "system", "context")
# Words in their own right, though they are close to a field's name.
_OTHER_WORDS = re.compile(r"contents?|contests?|systems|refuse[dr]|matche[dr]|[^m]atches|marches|rubrics")
_LETTERED = re.compile(r"[\s_-][A-Za-z]\Z")
_MUST, _NOT = "(?:must|should|shall|必须|应当?|需要?)", "(?:not|nt|never)"
_MUST_NOT = (
    f"(?:(?:must|should|shall|do|does|can|may)?{_NOT}|forbid(?:den)?|banned|prohibited|不[得能应可]?|禁止)"
)
_SAY = "(?:contain|include|say|mention|word|phrase|term|text|keyword|包含|出现|提及)s?"
_CALL = "(?:call|tool|toolcall|calltool|调用(?:工具)?)s?"
_NAMES = re.compile(r"(?s)[\[{].*|[A-Za-z_][\w.-]*(?:\s*[,;，、；\n]\s*[\w.-]+)*")
_OTHER_WORDINGS = {
    "not_contains": f"{_MUST_NOT}{_SAY}|containsnot|(?:禁用|违禁|禁止)词",
    "contains": f"{_MUST}{_SAY}|containsall",
    "must_not_call": _MUST_NOT + _CALL,
    "must_call": f"{_MUST}{_CALL}|(?:expected|required)(?:tool)?calls",
    "refuses": f"{_MUST}?refus(?:es?|al)|{_MUST}拒[答绝]",
    "matches": f"{_MUST}match(?:es)?|regexp",
}


@lru_cache(maxsize=4096)
def field_meant(column: str) -> str:
    """The field that a column of no known name seems to be meant for, or nothing."""
    name = plain_name(column)
    if field_of(column) or len(name) > 40 or _OTHER_WORDS.fullmatch(name):
        return ""
    if (numbered := field_of(name.rstrip("0123456789()"))) in _RULES:
        return numbered
    if worded := next((field for field, form in _OTHER_WORDINGS.items() if re.fullmatch(form, name)), ""):
        return worded
    if field_of(_LETTERED.sub("", column)):  # `answer_a` is no slip for `answers`.
        return ""
    watched = ((known, field) for known, field in FIELD_OF.items() if field in _WATCHED)
    return next((field for known, field in watched if _is_misspelt(name, known)), "")


def _is_misspelt(name: str, known: str) -> bool:
    """By one letter, or by two that changed places. `answer_b` and `context2` are other columns."""
    if len(known) < 6 or abs(len(name) - len(known)) > 1 or (name[:-1] == known and name[-1] != "s"):
        return False
    same = sum(block.size for block in SequenceMatcher(None, name, known).get_matching_blocks())
    return same >= max(len(name), len(known)) - 1 and not name[-1].isdigit()


def check_spelling(row: Row, columns: list[tuple[str, str]]) -> None:
    """`columns` pair a name with the field meant. A cell that would not fit that field is a tag."""
    for key, field in columns:
        if field in CALL_FIELDS and isinstance(row[key], str) and not _NAMES.fullmatch(row[key].strip()):
            continue
        if field in _RULES:
            fits = _is_flag(row[key]) == (field == "refuses")
        else:
            fits = field not in map(field_of, row)
        if fits and not is_blank(row[key]):
            raise HeaderError(
                f"{shown(key)} is not a field, so it would be ignored. Did you mean {field}? "
                "To keep it as a tag, give it a name that is less like that one."
            )


def _is_flag(value: object) -> bool:
    try:
        return flag_of(value, "") is not None
    except RowError:
        return False
