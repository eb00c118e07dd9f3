"""A script that compares expressions: a line of JSON in, a line out, until its input closes."""

import ctypes
import faulthandler
import json
import re
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

_MOST_BYTES = 1 << 30
_PR_SET_PDEATHSIG = 1
# Commands and words in \text{…} come first, so that only variables reach the group.
_LETTER = re.compile(r"\\(?:text|mbox|begin|end|math)[a-z]*\{[^{}]*\}|\\[A-Za-z]+|([A-Za-z])")
_CLOSING_UNIT = re.compile(
    r"(?:\\(?:text|mbox|mathrm)\{[^{}]*\}|(?<![\\A-Za-z])[a-z]{2,}|\A[0-9.]+ [a-z])(?:\^\S+)?\Z"
)
_CLOSING_TEXT = re.compile(r"(?<=\S)\s*\\(?:text|mbox)\{[^{}]*\}\Z")


def main() -> None:
    if sys.platform == "linux":
        import resource

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        if allowed == resource.RLIM_INFINITY or allowed > _MOST_BYTES:
            resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    for line in sys.stdin:
        given, golds, seconds = json.loads(line)
        # Ends an orphaned worker even inside one long multiplication, which no Python thread could.
        faulthandler.dump_traceback_later(seconds + 1, exit=True)
        print(json.dumps(any(_equal(given, gold) for gold in golds)), flush=True)
        faulthandler.cancel_dump_traceback_later()


def _equal(given: str, gold: str) -> bool:
    from math_verify import verify  # type: ignore[import-untyped]

    # math-verify takes the last letter of 2t or r - g for a unit, and drops it.
    is_formula = bool(_variables(gold)) and not _CLOSING_UNIT.search(gold)
    if is_formula:
        given, gold = _with_cases_apart(_CLOSING_TEXT.sub("", given), gold)
    theirs, ours = _parsed(gold, has_units=not is_formula), _parsed(given, has_units=not is_formula)
    if not verify(theirs, ours, timeout_seconds=None):
        return bool(theirs and ours) and _reduces_to_the_variable(theirs[0], ours[0])
    # math-verify rounds to six decimals, to which all small values are equal.
    sizes = [sorted(_small_values(each[0])) if each else [] for each in (theirs, ours)]
    pairs = zip(*sizes, strict=True) if len(sizes[0]) == len(sizes[1]) else ()
    return all(abs(one - other) <= abs(one) * 1e-4 for one, other in pairs)


def _variables(latex: str) -> set[str]:
    return set(_LETTER.findall(latex)) - {""}


def _with_cases_apart(*formulas: str) -> list[str]:
    """math-verify ignores case. Where a formula has both T and t, the capital gets a letter of its own."""
    both = {name for each in map(_variables, formulas) for name in each if name.swapcase() in each}
    unused = (name for name in "qzwyvujkbamnp" if name not in map(str.lower, _variables(" ".join(formulas))))
    renamed = dict(zip(sorted(filter(str.isupper, both)), unused, strict=False))
    return [_LETTER.sub(lambda found: renamed.get(found[0], found[0]), each) for each in formulas]


def _reduces_to_the_variable(one: Any, other: Any) -> bool:
    """math-verify compares a lone variable by name, and so does not find x in 2x/2."""
    with suppress(Exception):  # A set or a matrix cannot be subtracted, and SymPy raises many kinds.
        return bool((one.is_Symbol or other.is_Symbol) and (one - other).simplify() == 0)
    return False


def _small_values(expression: Any) -> list[Any]:
    """The real numbers below 0.01 in an expression, or in the members of a set, a tuple or an equation."""
    if getattr(expression, "is_number", False):
        value = expression.doit().evalf(30)
        return [value] if value.is_Number and abs(value) < 0.01 else []
    return [value for part in getattr(expression, "args", ()) for value in _small_values(part)]


def _parsed(latex: str, has_units: bool) -> Any:
    from math_verify import ExprExtractionConfig, LatexExtractionConfig, parse

    rules = replace(LatexExtractionConfig().normalization_config, units=has_units)
    ways = [LatexExtractionConfig(normalization_config=rules), ExprExtractionConfig()]
    return parse("\\boxed{" + latex.replace("\\$", "").replace("$", "") + "}", ways, parsing_timeout=None)


if __name__ == "__main__":
    main()
