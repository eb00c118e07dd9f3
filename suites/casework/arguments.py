"""Tools' parameters: their schema, and the reading of any plain spelling of a value."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

from fire_tui.core.errors import ToolError
from fire_tui.core.taxonomy import fold
from fire_tui.suites.casework.workflow import PLACES

_ZEROS = {
    "k": 3,
    "thousand": 3,
    "千": 3,
    "万": 4,
    "m": 6,
    "mn": 6,
    "million": 6,
    "百万": 6,
    "亿": 8,
    "billion": 9,
}
_CURRENCY = "(?:cny|rmb|yuan|¥|人民币|元)?"
_THOUSANDS = re.compile(r"(?<=\d)[\s,_](?=\d{3}(?!\d))")
# Any other gap between digits is left, and refused: "3,14" must not be read as 314.
_SPACE = re.compile(r"(?<![\d.]) | (?![\d.])")
_FIGURE = re.compile(
    rf"([+-]?){_CURRENCY}([+-]?(?:\d{{1,18}}(?:\.\d*)?|\.\d+)(?:e[+-]?\d\d?)?)({'|'.join(_ZEROS)})?{_CURRENCY}(%?)"
)
_SWITCH = dict.fromkeys(("true", "yes", "是", "1"), True) | dict.fromkeys(("false", "no", "否", "0"), False)
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*", re.ASCII)
_TYPES = {"money": "number", "number": "number", "percent": "number", "page": "integer", "switch": "boolean"}


class Parameter(NamedTuple):
    kind: str  # as in `Action.takes`; or text, addresses, page, switch or choice
    about: str = ""
    choices: tuple[str, ...] = ()
    optional: bool = False


def schema(parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    properties = {}
    for name, each in parameters.items():
        declared: dict[str, Any] = {"type": _TYPES.get(each.kind, "string")}
        if each.kind in ("ids", "ranking"):
            declared = {"type": "array", "items": declared}
        if each.choices:
            declared["enum"] = list(each.choices)
        properties[name] = declared | ({"description": each.about} if each.about else {})
    required = [name for name, each in parameters.items() if not each.optional]
    return {"type": "object", "properties": properties, "required": required}


def read_arguments(
    parameters: Mapping[str, Parameter], given: Mapping[str, Any], ids: Collection[str]
) -> dict[str, Any]:
    """Each value in its one form, rounded as it is booked. An empty optional one is left out."""
    if unknown := [name for name in given if name not in parameters]:
        known = ", ".join(parameters) or "none"
        raise ToolError(f"Unknown parameter {unknown[0]!r}. The parameters are: {known}.", bad_arguments=True)
    values = {}
    for name, parameter in parameters.items():
        if parameter.optional and _is_empty(given.get(name)):
            continue
        try:
            values[name] = _read(parameter, given.get(name), ids)
        except ValueError as error:
            raise ToolError(f"{name} {error}.", bad_arguments=True) from None
    return values


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _read(parameter: Parameter, value: Any, ids: Collection[str]) -> Any:
    kind = parameter.kind
    if value is None:
        raise ValueError("is required")
    if kind in ("ids", "ranking"):
        members = value if isinstance(value, list) else re.findall(r"[^\s,;，；、\[\]\"']+", str(value))
        listed = tuple(dict.fromkeys(_known(member, ids) for member in members))
        return tuple(sorted(listed)) if kind == "ids" else listed
    if isinstance(value, list | dict):
        raise ValueError("must be a single value")
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if kind == "id":
        return _known(text, ids)
    if kind == "choice":
        if chosen := [choice for choice in parameter.choices if _folded(choice) == _folded(text)]:
            return chosen[0]
        raise ValueError(f"must be one of: {', '.join(parameter.choices)}")
    if kind == "switch":
        if text.lower() not in _SWITCH:
            raise ValueError("must be true or false")
        return _SWITCH[text.lower()]
    if kind == "text":
        return text
    if kind == "addresses":
        if "@" not in text:
            raise ValueError("must be an email address")
        # An address that is too odd for the pattern is still not the customer's.
        found = _ADDRESS.findall(text.lower())
        return tuple(found) if len(found) == text.count("@") else (text,)
    number = figure(text, percent=kind == "percent")
    if kind in PLACES:
        return number.scaleb(PLACES[kind]).to_integral_value(ROUND_HALF_UP).scaleb(-PLACES[kind])
    if number < 1 or number != int(number):
        raise ValueError("must be a whole number from 1")
    return int(number)


def _folded(text: object) -> str:
    return fold(unicodedata.normalize("NFKC", str(text)))


def _known(text: object, ids: Collection[str]) -> str:
    if found := [name for name in ids if _folded(name) == _folded(text)]:
        return found[0]
    raise ValueError(f"names {str(text)[:40]!r}, which is no id in the records or the manual")


def figure(text: str, percent: bool = False) -> Decimal:
    """Such as 1200000, "1,200,000.00", "CNY 1.2 million" or "120万元"."""
    words = " ".join(text.lower().replace("−", "-").split())
    found = _FIGURE.fullmatch(_SPACE.sub("", _THOUSANDS.sub("", words)))
    if not found or (found[4] and not percent) or (found[1] and found[2][0] in "+-"):
        raise ValueError("must be a number in digits, such as 1200000 or 3.14")
    return Decimal(found[1] + found[2]).scaleb(_ZEROS.get(found[3] or "", 0))


def plain(value: Any) -> Any:
    """As a JSON value."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return list(value) if isinstance(value, tuple) else value
