"""What may have been meant by a command line that was refused, where its words were split otherwise."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import product

from fire_tui.runner.options import OPTIONS, OUTPUT

_MOST_WORDS = 12  # in one file's name
_NOT_FOUND = re.compile("Unknown suite|no such file|holds no run|extra argument")
_FILE_NAME = re.compile(r"\.(?!gguf$)[A-Za-z]+$")


def hint_for(words: Sequence[str], error: str) -> str:
    """One more line for the error, or nothing. It is only about words that the error names."""
    named = {word for word in words if re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", error)}
    return next(_unquoted(words, named), "") or next(_unrepeated(words, named, error), "")


def _unquoted(words: Sequence[str], named: set[str]) -> Iterator[str]:
    for first, count in product(range(len(words)), range(2, _MOST_WORDS + 1)):
        name = " ".join(parts := words[first : first + count])
        # Path.exists raises on an over-long name.
        if len(parts) == count and named.intersection(parts) and os.path.exists(name):  # noqa: PTH110
            yield f"A name with spaces goes in quotes: {shlex.quote(name)}"


def _unrepeated(words: Sequence[str], named: set[str], error: str) -> Iterator[str]:
    if "Did you mean" in error or not _NOT_FOUND.search(error):
        return
    several = [each for each in (OPTIONS | OUTPUT).values() if each.many or each.varies]
    repeatable = {each.flag for each in several} | {each.short for each in several if each.short}
    for flag, first, second in zip(words, words[1:], words[2:], strict=False):
        is_path = _FILE_NAME.search(second) or os.path.isdir(second.rpartition("/")[0])  # noqa: PTH112
        if flag in repeatable and second in named and not (second.startswith("-") or is_path):
            yield f"{flag} takes one value. For several, repeat it: {shlex.join([flag, first, flag, second])}"
