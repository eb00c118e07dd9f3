"""Checks a tool's arguments against the part of JSON Schema that models' APIs take.

Schemas come from data files. The one validator that fits our limit on packages runs code that it makes from
the schema, and fetches what `$ref` names, so it is not used. The tests compare this with `jsonschema`.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from operator import ge, gt, le, lt
from typing import Any

from fire_tui.core.text import one_line

Schema = Mapping[str, Any]

MOST_DEPTH = 40
# Alternatives within alternatives multiply, so the work on one call is bounded.
_MOST_STEPS = 200_000
_SECONDS_TO_MATCH = 0.2
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
}


def _is_multiple(value: float, step: float) -> bool:
    """As they are written: 0.3 is a multiple of 0.1."""
    try:
        return not step or Fraction(str(value)) % Fraction(str(step)) == 0
    except ValueError:  # not finite
        return False


# By keyword: the types that it is about, its test, and its words.
_BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], bool], str]] = {
    "minimum": ((int, float), ge, "be at least {}"),
    "maximum": ((int, float), le, "be at most {}"),
    "exclusiveMinimum": ((int, float), gt, "be above {}"),
    "exclusiveMaximum": ((int, float), lt, "be below {}"),
    "multipleOf": ((int, float), _is_multiple, "be a multiple of {}"),
    "minLength": ((str,), lambda value, least: len(value) >= least, "have at least {} characters"),
    "maxLength": ((str,), lambda value, most: len(value) <= most, "have at most {} characters"),
    "minItems": ((list,), lambda value, least: len(value) >= least, "have at least {} entries"),
    "maxItems": ((list,), lambda value, most: len(value) <= most, "have at most {} entries"),
}
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
# Keywords that hold schemas: by name, or one or a list of them.
_BY_NAME = ("properties", "$defs", "definitions")
_IN_PLACE = ("items", "prefixItems", "additionalProperties", *_ALTERNATIVES)
_SHAPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(_BOUNDS, (int, float)),
    **dict.fromkeys(("enum", "required", "prefixItems", *_ALTERNATIVES), list),
    **dict.fromkeys(_BY_NAME, dict),
    **dict.fromkeys(("pattern", "$ref"), str),
}


def schema_problem(schema: object) -> str | None:
    """Why this cannot describe a tool's arguments, as a clause."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return 'it must be a JSON Schema with the type "object"'
    return next(_problems(schema, schema, 0), None)


def _problems(schema: object, root: Schema, depth: int) -> Iterator[str]:
    if isinstance(schema, bool):
        return
    if not isinstance(schema, dict):
        yield f'{_shown(schema)} stands where a schema such as {{"type": "string"}} should'
        return
    if depth > MOST_DEPTH:
        yield f"it is nested more than {MOST_DEPTH} deep"
        return
    for keyword, shape in _SHAPES.items():
        if keyword in schema and not isinstance(schema[keyword], shape):
            yield f"{keyword} cannot be {_shown(schema[keyword])}"
            return
    for name in _listed(schema.get("type", [])):
        if not isinstance(name, str) or name not in _TYPES:
            yield f"{_shown(name)} is not one of the types {', '.join(_TYPES)}"
    if not all(isinstance(name, str) for name in schema.get("required", ())):
        yield "required must list names"
    if "$ref" in schema and _referred(root, schema["$ref"]) is None:
        yield f"$ref names {_shown(schema['$ref'])}, which is not in this schema"
    if "pattern" in schema:
        import regex

        try:
            regex.compile(schema["pattern"])
        except (regex.error, RecursionError, OverflowError) as error:
            yield f"the pattern {_shown(schema['pattern'])} is not valid: {error}"
    inner = [each for name in _BY_NAME for each in schema.get(name, {}).values()]
    for name in _IN_PLACE:
        inner += _listed(schema.get(name, []))
    for each in inner:
        yield from _problems(each, root, depth + 1)


def arguments_problem(schema: Schema, arguments: object) -> str | None:
    """What the model is told of the first fault, as a clause. The schema has passed `schema_problem`."""
    try:
        return _Check(schema).fault(schema, arguments, "", 0)
    except (TimeoutError, RecursionError):
        return "the arguments are too large or too deeply nested to check"


class _Check:
    __slots__ = ("_root", "_steps")

    def __init__(self, root: Schema) -> None:
        self._root, self._steps = root, 0

    def fault(self, schema: Any, value: Any, path: str, depth: int) -> str | None:
        self._steps += 1
        if self._steps > _MOST_STEPS or depth > 4 * MOST_DEPTH:
            raise TimeoutError
        if not isinstance(schema, dict):
            return None if schema else f"{path} is not allowed"
        if value is None and schema.get("nullable"):  # OpenAPI's, which Gemini's users write
            return None
        if must := _unmet(schema, value):
            return f"{path or 'the arguments'} must {must}, not {_shown(value)}"
        if type(value) is dict:
            for name in schema.get("required", ()):
                if name not in value:
                    return f"{path}{'.' * bool(path)}{name} is missing"
        for inner, part, where in self._parts(schema, value, path):
            if fault := self.fault(inner, part, where, depth + 1):
                return fault
        for keyword in ("anyOf", "oneOf"):
            faults = [self.fault(each, value, path, depth + 1) for each in schema.get(keyword, ())]
            if faults and all(faults):
                return one_line("; or ".join(filter(None, faults)), 400)
            if keyword == "oneOf" and faults.count(None) > 1:
                return f"{path or 'the arguments'} must fit only one of its forms"
        return None

    def _parts(self, schema: Schema, value: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
        """Each further schema that must hold, with the value that it is about."""
        if "$ref" in schema:
            yield _referred(self._root, schema["$ref"]), value, path
        for each in schema.get("allOf", ()):
            yield each, value, path
        if type(value) is dict:
            known = schema.get("properties", {})
            others = "patternProperties" in schema or schema.get("additionalProperties", True)
            for name, part in value.items():
                yield known.get(name, others), part, f"{path}.{name}" if path else name
        elif type(value) is list:
            first, rest = schema.get("prefixItems", ()), schema.get("items", True)
            if isinstance(rest, list):  # before 2020, this was `prefixItems`
                first, rest = rest, True
            for index, part in enumerate(value):
                yield first[index] if index < len(first) else rest, part, f"{path}[{index}]"


def _unmet(schema: Schema, value: Any) -> str | None:
    kind = int if type(value) is float and value.is_integer() else type(value)
    if (types := _listed(schema.get("type", []))) and not any(kind in _TYPES[name] for name in types):
        return f"be of the type {' or '.join(types)}"
    for keyword, wanted in schema.items():
        if bound := _BOUNDS.get(keyword):
            if kind in bound[0] and not isinstance(wanted, bool) and not bound[1](value, wanted):
                return bound[2].format(wanted)
        elif keyword in ("enum", "const"):
            allowed = wanted if keyword == "enum" else [wanted]
            if not any(each == value and (type(each) is bool) == (kind is bool) for each in allowed):
                return f"be one of {_shown(allowed, 400)}"
        elif keyword == "pattern" and kind is str:
            import regex

            if not regex.search(wanted, value, timeout=_SECONDS_TO_MATCH):
                return f"match {wanted}"
    return None


def _referred(root: Schema, reference: str) -> object:
    """Only what stands where a schema does, since nothing else has been checked."""
    start, *rest = reference.split("/")
    found: Any = root if start == "#" else None
    steps = (step.replace("~1", "/").replace("~0", "~") for step in rest)
    for keyword in steps:
        found = found.get(keyword) if isinstance(found, dict) and keyword in (*_BY_NAME, *_IN_PLACE) else None
        if isinstance(found, list):
            found = {str(index): each for index, each in enumerate(found)}.get(next(steps, ""))
        elif keyword in _BY_NAME:
            found = found.get(next(steps, None)) if isinstance(found, dict) else None
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _shown(value: object, limit: int = 80) -> str:
    return one_line(json.dumps(value, ensure_ascii=False, default=str), limit)
