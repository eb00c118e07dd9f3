"""From the names on a command line to open suites."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import plugins
from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.plan import SuiteSpec
from fire_tui.core.protocols import Suite, SuiteContext
from fire_tui.core.text import as_text, printable
from fire_tui.core.types import Item
from fire_tui.suites.builtin import (
    BUILT_IN,
    GENERATED,
    GROUPS,
    STANDS_FOR,
    FileSuite,
    Seeded,
    Starter,
    members_at_hand,
)
from fire_tui.suites.formats.files import check_file, data_files, file_sha256, unreadable
from fire_tui.suites.reading import ItemReader, Problem, count_demos


class Selected(Struct, frozen=True):
    name: str
    suite: Suite
    path: Path | None = None  # the file that the user gave, if any
    own_file: bool = False  # given with no suite's name
    definition: Path | None = None  # the TOML file that defines it, if any


def select(arguments: Sequence[str], data_dir: Path | None = None) -> list[Selected]:
    """In the order given, each once, under unique names."""
    arguments = [name for argument in arguments for name in STANDS_FOR.get(argument, [argument])]
    named = {argument: _select_one(argument) for argument in arguments if argument not in GROUPS}
    # `fire fire-exam=my.json` is the group with one member read from that file.
    by_name = {each.name: each for each in named.values() if not each.own_file}
    chosen: dict[str | Path, Selected] = {}
    for argument in arguments:
        at_hand = members_at_hand(argument, by_name, data_dir)
        members = [by_name.get(name) or _select_one(name) for name in at_hand]
        for each in members or [named[argument]]:
            key = (each.definition or each.path).resolve() if each.own_file and each.path else each.name
            if chosen.setdefault(key, each).path != each.path and not each.own_file:
                raise InputError(f"{each.name} is given twice, with different files.")
    return _with_unique_names([replace(each, name=as_text(each.name)) for each in chosen.values()])


def _select_one(argument: str) -> Selected:
    if argument in BUILT_IN:
        return Selected(argument, GENERATED.get(argument) or BUILT_IN[argument])
    name, equals, given = argument.partition("=")
    path = _as_path(argument)
    if argument and os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an over-long name)
        return _own(path)
    if name in GROUPS:
        raise InputError(f"{name} is a group. Give a file for one of its suites: {', '.join(GROUPS[name])}.")
    suite: Suite | None = BUILT_IN.get(name)
    if suite is None:
        installed = plugins.installed("suite")
        if name not in installed:
            if argument and os.path.isdir(path):  # noqa: PTH112
                return _own(path)
            raise _unknown(name, path, [*dict.fromkeys([*BUILT_IN, *STANDS_FOR, *GROUPS, *installed])])
        # The entry names a `Suite`, or a class that makes one with no arguments.
        suite = plugins.load("suite", name, lambda loaded: loaded() if isinstance(loaded, type) else loaded)
    if not equals:
        return Selected(name, suite)
    if not given:
        raise InputError(f"{argument} needs a file after the equals sign.")
    if not (os.path.isfile(_as_path(given)) or os.path.isdir(_as_path(given))):  # noqa: PTH112, PTH113
        raise _not_a_file(_as_path(given))
    path = _as_path(given)
    return Selected(name, suite, suite.items_in(path) if isinstance(suite, FileSuite) else path)


def _own(path: Path) -> Selected:
    if path.suffix.lower() == ".toml":
        from fire_tui.suites.own.suite_file import read_suite_file

        suite, data = read_suite_file(path)
        return Selected(suite.name, suite, data, own_file=True, definition=path)
    name = path.resolve().name if path.is_dir() else path.stem
    return Selected(name, FileSuite(name), path, own_file=True)


def _as_path(text: str) -> Path:
    # Shells leave the ~ in name=~/file alone.
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def _unknown(name: str, path: Path, known: list[str]) -> InputError:
    written = Path(name)
    if name and (written.suffix or len(written.parts) > 1 or os.path.exists(path)):  # noqa: PTH110
        return _not_a_file(path)
    return InputError(
        f"Unknown suite {name!r}.{did_you_mean(name, known)} Give a file, or one of {', '.join(known)}."
    )


def _not_a_file(path: Path) -> InputError:
    try:
        if path.exists():
            return InputError(f"{path} is not a file. Give a file or a folder of items.")
        neighbours = [each.name for each in path.parent.iterdir()]
    except OSError:
        neighbours = []
    return InputError(f"{path}: no such file.{did_you_mean(path.name, neighbours)}")


def _with_unique_names(selected: list[Selected]) -> list[Selected]:
    """Files whose stems clash take their folder's name, and then a number."""
    uses = Counter(each.name for each in selected)
    taken = {each.name for each in selected if not each.own_file or uses[each.name] == 1}
    for index, each in enumerate(selected):
        if each.own_file and each.path and uses[each.name] > 1:
            name = base = f"{as_text(each.path.resolve().parent.name)}-{each.name}"
            number = 1
            while name in taken:
                number += 1
                name = f"{base}-{number}"
            taken.add(name)
            selected[index] = replace(each, name=name)
    return selected


class OpenSuite(Struct):
    """A suite whose data is on this machine."""

    spec: SuiteSpec
    suite: Suite
    path: Path
    context: SuiteContext
    has_given_notices: bool = False

    def items(self) -> Iterator[Item]:
        """Reads the data anew. A bad row raises `InputError` when it is reached."""
        if not isinstance(self.suite, FileSuite):
            yield from _checked(self.spec.name, self.suite.items(self.path, self.context))
            return
        reader = ItemReader(self.path, self.context, self.suite.layout)
        yield from reader.items()
        for notice in () if self.has_given_notices else reader.notices():
            # With no handler set up, Python prints this on stderr.
            logging.getLogger("fire_tui").warning(printable(notice))
        self.has_given_notices = True

    def whole_spec(self) -> SuiteSpec:
        """With a SHA-256 that covers the documents too, as a run's does. It reads every item."""
        items = replace(self, has_given_notices=True).items()
        return self.spec.with_documents(
            {each.sha256 for item in items for each in item.documents if each.name}
        )


def open_suites(names: Sequence[str], context: SuiteContext) -> list[OpenSuite]:
    """Each name is a suite, a group, a file or `suite=file`. All are checked before any download."""
    suites = [_open(each, context) for each in select(names, context.data_dir)]
    return _with_shots_checked(suites, context.shots) if context.shots else suites


def _open(selected: Selected, context: SuiteContext) -> OpenSuite:
    suite = selected.suite
    path = selected.path or suite.locate(context)
    if isinstance(suite, Seeded | Starter):
        return OpenSuite(suite.spec(context), suite, path, context)
    try:
        digests = _digests(suite, path)
        sha256, custom = _fingerprint(selected, path, digests), _is_custom(selected, path, digests)
    except OSError as error:
        raise unreadable(path, error) from None
    notes = () if custom else tuple(getattr(suite, "notes", ()))
    notes += _skipped_note(selected, path, context)
    spec = SuiteSpec(selected.name, sha256, as_text(path.name), custom, notes)
    opened = OpenSuite(spec, suite, path, context)
    if isinstance(suite, FileSuite) and not selected.own_file:
        part = () if custom else suite.part_note(digests)
        opened.spec = replace(spec, notes=(*notes, *part), by_subject=suite.by_subject)
        return _as_published(opened, suite) if context.as_published else opened
    return opened


def _digests(suite: Suite, path: Path) -> dict[Path, str]:
    """Each file's SHA-256. Only another package knows which files of a folder its suite reads."""
    if not isinstance(suite, FileSuite):
        return {} if path.is_dir() else {path: file_sha256(path)}
    files = data_files(path)
    for file in files:
        check_file(file)  # Before it is hashed, which takes as long as it is large.
    return {file: file_sha256(file) for file in files}


def _as_published(opened: OpenSuite, suite: FileSuite) -> OpenSuite:
    from fire_tui.suites.published.prompts import PUBLISHED

    if not (suite.layout and (published := PUBLISHED.get(suite.name))):
        return opened
    note = f"Asked with {published.whose} (--as-published)."
    spec = replace(opened.spec, as_published=True, notes=(*opened.spec.notes, note))
    return replace(
        opened, spec=spec, suite=replace(suite, layout=published.layout(suite.layout, opened.context))
    )


def _is_custom(selected: Selected, path: Path, digests: dict[Path, str]) -> bool:
    """Whether the name promises a publisher's items that the file may not hold."""
    # A user's cflue.json is named cflue by its stem, and must not pass for the real one.
    if (named := BUILT_IN.get(selected.name)) is None:
        return not selected.own_file and selected.path is not None
    if selected.definition or (selected.own_file and path.is_dir()):
        return True
    return not named.is_true_copy(path, digests)


def _fingerprint(selected: Selected, path: Path, digests: dict[Path, str]) -> str:
    """The file's SHA-256. For a folder or a suite file, that of each file's name and SHA-256."""
    if selected.definition:
        digests = {selected.definition: file_sha256(selected.definition)} | digests
    elif path in digests or not digests:
        return digests.get(path, "")
    lines = (os.fsencode(f"{digest} {file.name}\n") for file, digest in digests.items())
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _skipped_note(selected: Selected, path: Path, context: SuiteContext) -> tuple[str, ...]:
    if not (context.skip_unanswered and isinstance(selected.suite, FileSuite)):
        return ()
    found = ItemReader(path, context, selected.suite.layout)
    count = sum(isinstance(each, Problem) and each.unanswered is not None for each in found)
    rows = "1 row with no answer was" if count == 1 else f"{count:,} rows with no answer were"
    return (f"In {selected.name}, {rows} skipped.",) if count else ()


def _with_shots_checked(suites: list[OpenSuite], shots: int) -> list[OpenSuite]:
    counts = [_count_demos(each, shots) for each in suites]
    most = max(counts, default=0)
    if not most:
        names = ", ".join(each.spec.name for each in suites)
        raise InputError(
            f"--shots needs worked examples (demos), as fire-exam has. There are none in {names}."
        )
    if most < shots:
        raise InputError(f"--shots is {shots}, but no question has more than {most} worked examples.")
    return [
        each if count == shots else _noted(each, count) for each, count in zip(suites, counts, strict=True)
    ]


def _count_demos(opened: OpenSuite, shots: int) -> int:
    if isinstance(opened.suite, FileSuite):
        return count_demos(opened.path, shots, opened.suite.layout)
    return min(shots, int(getattr(opened.suite, "demos", 0)))


def _noted(opened: OpenSuite, count: int) -> OpenSuite:
    note = f"{opened.spec.name} was asked with {f'at most {count}' if count else 'no'} worked examples."
    return replace(opened, spec=replace(opened.spec, notes=(*opened.spec.notes, note)))


def _checked(name: str, items: Iterator[Item]) -> Iterator[Item]:
    """Hold another package to the protocol, since replies are stored by id."""
    seen: set[str] = set()
    for item in items:
        if item.id in seen:
            raise InputError(f"The suite {name} has a duplicate id: {item.id!r}.")
        if not item.messages:
            raise InputError(f"The suite {name} gives no prompt for the item {item.id!r}.")
        seen.add(item.id)
        yield item
    if not seen:
        raise InputError(f"The suite {name} holds no items.")
