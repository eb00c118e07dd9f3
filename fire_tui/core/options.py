"""How an option is declared: once, on the field that holds it.

    top_p: Annotated[float | None, Option("Nucleus sampling.", above=0, most=1, asks=True)] = None

Its flag, its key in fire.toml, its Python keyword, and the checks of `resume`, `merge` and `compare` follow.
`runner/options.py` gathers the declarations.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from math import isfinite
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from msgspec import Struct, convert
from msgspec.structs import fields, replace

from fire_tui.core.errors import InputError, did_you_mean

# The tables of fire.toml in which an option may stand: [run], [providers.NAME] and [models.NAME].
RUN = ("run",)
SERVER = ("providers", "models")
RUN_OR_MODEL = ("run", "models")
ANY_TABLE = ("run", "providers", "models")

_SWITCH = {"true": True, "false": False, "1": True, "0": False}
_SYNONYMS = {"true": "on", "false": "off", "none": "off"}
_LARGEST = 2**63 - 1  # that can be stored


class Group(Enum):
    """The headings of a long --help, in their order."""

    MAIN = "Main options"
    ITEMS = "Which items are asked"
    ASKING = "How they are asked"
    SCORING = "Judges and scoring"
    TOOLS = "Tools and agents"
    COST = "Spending less"
    SERVERS = "Servers and limits"
    GATES = "Gates for CI"
    OUTPUT = "Output"


class PossibleShare(float):
    """A score that was typed as 0.9, by someone who may have meant 90."""


class Option(Struct, frozen=True):
    help: str
    metavar: str = ""  # DIRECTORY and FILE must exist, unless `written`. SCORE and POINTS may end in %
    group: Group = Group.MAIN
    # The range of a number.
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    # Whether it changes what is asked or how it is scored. `merge`, `compare` and `report` look at these.
    asks: bool = False
    tables: tuple[str, ...] = RUN
    # Which of run, resume and score take it. By default all do, but only `run` if it `asks`.
    commands: tuple[str, ...] | None = None
    for_judges: bool = True  # whether a judge takes it from its own table in fire.toml
    key: str = ""  # in fire.toml and as a keyword, where that is not the field's name
    short: str = ""
    usual: str = ""  # the default as --help gives it, where the field's own says too little
    expects: str = ""  # completes "must be", where the type says too little
    parse: Callable[[Any], object] | None = None  # for a form of its own; raises ValueError
    written: bool = False
    has_opposite: bool = False  # a switch that is off by default, and that --no-NAME turns off again
    varies: bool = False  # given several values, it makes a variant of each model for each, and is a tuple
    # `declared` fills these in.
    field: str = ""
    kind: Any = str
    many: bool = False
    default: object = None

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def is_for(self, command: str) -> bool:
        return command in self.commands if self.commands is not None else command == "run" or not self.asks

    def expected(self) -> str:
        """The type and the range, in words."""
        if self.expects:
            return self.expects
        if self.choices:
            return f"{', '.join(self.choices[:-1])} or {self.choices[-1]}".removeprefix(" or ")
        if self.kind in (int, float):
            return f"a {'whole ' * (self.kind is int)}number {self.range()}".strip()
        if self.kind is bool:
            return "true or false"
        return "a path" if self.kind is Path else "text, or a list of texts" if self.many else "text"

    def range(self) -> str:
        if self.least is not None and self.most is not None:
            return f"from {self.least:,} to {self.most:,}"
        bounds = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
        text = " and ".join(f"{words} {bound:,}" for words, bound in bounds.items() if bound is not None)
        return f"of {text}" if text.startswith("at") else text

    def read(self, typed: object, where: str) -> Any:
        """The value, from the command line, fire.toml or Python. Errors omit it, since it may be a secret."""
        try:
            if self.varies:
                first, *others = (self._one(each, where) for each in as_list(typed))
                return (first, *others) if others else first
            if not self.many:
                return self._one(typed, where)
            return tuple(self._one(each, where) for each in as_list(typed))
        except (ValueError, TypeError, KeyError):
            hint = did_you_mean(str(typed), self.choices)
            raise InputError(f"{where} must be {self.expected()}.{hint}") from None

    def _one(self, typed: Any, where: str) -> object:
        word = str(typed).strip().lower()
        if self.parse:
            return self.parse(typed)
        if self.metavar in ("SCORE", "POINTS"):
            number = self._number(word.removesuffix("%"))
            is_unclear = self.metavar == "SCORE" and 0 < number <= 1 and word != "1" and "%" not in word
            return PossibleShare(number) if is_unclear else number
        if self.kind in (int, float):
            return self._number(word)
        if self.kind is bool:
            return _SWITCH[word]
        if self.choices:
            return convert(word if word in self.choices else _SYNONYMS[word], self.kind)
        if self.kind is Path:
            return self._path(Path(os.fsdecode(typed)), where)
        return typed.strip() if self.kind is str and isinstance(typed, str) else convert(typed, self.kind)

    def _number(self, word: str) -> float:
        whole = self.kind is int
        number = int(word) if whole and re.fullmatch(r"[-+]?\d+", word) else float(word)
        if (
            (abs(number) > _LARGEST or number % 1 if whole else not isfinite(number))
            or (self.least is not None and number < self.least)
            or (self.above is not None and number <= self.above)
            or (self.most is not None and number > self.most)
            or (self.below is not None and number >= self.below)
        ):
            raise ValueError
        return int(number) if whole else number

    def _path(self, path: Path, where: str) -> Path:
        if not (path.exists() or self.written):
            raise InputError(f"{where} names {path}, which does not exist.")
        wanted = self.metavar == "DIRECTORY"
        if self.metavar in ("DIRECTORY", "FILE") and path.exists() and path.is_dir() != wanted:
            raise InputError(f"{where} names {path}, which is {'not ' * wanted}a folder.")
        return path

    def keywords(self) -> Iterator[tuple[str, str]]:
        """Each way in which a message may write it for the command line, with the same for Python."""
        yield self.flag, f"{self.key}=True" if self.kind is bool else self.key
        if self.kind is bool:
            yield f"--no-{self.flag[2:]}", f"{self.key}=False"
        if self.short:
            yield self.short, self.key
        if self.metavar:
            yield f"{self.flag} {self.metavar}", f"{self.key}={self.metavar}"
        for choice in self.choices:
            yield f"{self.flag} {choice}", f'{self.key}="{choice}"'


def declared(shape: type[Struct]) -> dict[str, Option]:
    """The options that a struct declares, by field."""
    found = {}
    for each in fields(shape):
        for option in getattr(each.type, "__metadata__", ()):
            kind = get_args(each.type)[0]
            if get_origin(kind) in (Union, UnionType):
                (kind,) = set(get_args(kind)) - {NoneType}
            many = kind == tuple[str, ...]
            found[each.name] = replace(
                option,
                field=each.name,
                key=option.key or each.name,
                kind=str if many else kind,
                many=many,
                default=each.default,
            )
    return found


def as_list(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | dict | os.PathLike)
    return list(value) if several else [value]
