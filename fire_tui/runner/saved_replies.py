"""Replies that exist already, in a run or in a file, as `score` and `merge` copy them into a new run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.rotation import rotated
from fire_tui.core.types import Item
from fire_tui.runner.batches import require_collected
from fire_tui.store.calls import Call, History, Saved
from fire_tui.store.database import FILE_NAME
from fire_tui.store.folders import as_folder
from fire_tui.store.reader import GRADING_SAMPLE, RunReader
from fire_tui.suites.formats.files import file_sha256
from fire_tui.suites.own.answered import Answered, read_answered


class SavedReplies(Struct, frozen=True):
    plan: Plan
    items: Callable[[str], Iterable[Item]]  # by suite
    history: History
    facts: dict[str, object] = {}  # what the run recorded of its servers, and of a sample to grade
    # Each suite and id's place in the order of asking. Only a race depends on that.
    position: Callable[[str, str], int] | None = None
    runs: tuple[RunReader, ...] = ()  # whose reviews go along


@contextmanager
def open_saved(source: Path, context: SuiteContext) -> Iterator[SavedReplies]:
    folder = as_folder(source)
    if (folder / FILE_NAME).exists():
        with RunReader(folder) as store:
            store.require_scores()
            yield from_run(store)
    elif source.is_file():
        yield _from_file(source, context)
    else:
        raise InputError(f"{source} is neither a run nor a file of replies.")


def from_run(store: RunReader) -> SavedReplies:
    store.freeze()
    require_collected(store)
    keys: dict[tuple[str, str], int] = {}

    def items(suite: str) -> Iterator[Item]:
        for stored in store.items(store.asked_keys, corrected=False):
            if store.strata[stored.stratum].suite == suite:
                keys[suite, stored.item.id] = stored.key
                yield stored.item

    def history(suite: str, item_id: str) -> list[Saved]:
        return store.history(keys[suite, item_id]) if (suite, item_id) in keys else []

    position = (
        (lambda suite, item_id: keys[suite, item_id])
        if store.plan.until_decided or store.plan.stops
        else None
    )
    facts = store.server_facts()
    if sizes := store.fact(GRADING_SAMPLE, list[int]):
        facts[GRADING_SAMPLE] = sizes
    return SavedReplies(store.plan, items, history, facts, position, (store,))


def _as_put(item: Item) -> object:
    return (
        item.question,
        item.options,
        item.answer,
        item.turns,
        item.must_call,
        item.must_not_call,
        item.world,
    )


def _from_file(path: Path, context: SuiteContext) -> SavedReplies:
    items: defaultdict[str, dict[str, Item]] = defaultdict(dict)
    saved: defaultdict[tuple[str, str], list[Saved]] = defaultdict(list)
    rows = list(read_answered(path, context))
    # People number repeats from 0 or from 1.
    repeats = {repeat: index for index, repeat in enumerate(sorted({row.repeat for row in rows}))}
    for row in sorted(rows, key=lambda row: row.repeat):
        items[row.suite].setdefault(row.item.id, row.item)
    # An export of a run with --shuffle-options gives each repeat in its own order.
    is_shuffled = any(_as_put(items[row.suite][row.item.id]) != _as_put(row.item) for row in rows)
    for row in rows:
        first = items[row.suite][row.item.id]
        expected = rotated(first, repeats[row.repeat]) if is_shuffled else first
        if _as_put(expected) != _as_put(row.item):
            raise InputError(
                f"{path}: rows with the id {first.id} differ in their question, options or answer."
            )
        is_judged = any(each.kind in ("rubric", "equivalence") for each in (first, *first.turns))
        if is_judged and first.messages != row.item.messages:
            raise InputError(
                f"{path}: rows with the id {first.id} have different prompts, which a judge must see. "
                "Put each model's rows in a file of their own."
            )
        saved[row.suite, first.id].append(_saved(row, repeats[row.repeat]))
    sha256 = file_sha256(path)
    plan = Plan(
        models=tuple(ModelSpec(name, "", name) for name in dict.fromkeys(row.model for row in rows)),
        suites=tuple(SuiteSpec(name, sha256, path.name) for name in items),
        repeats=len(repeats),
        shuffle_options=is_shuffled,
    )
    plan = _with_enough_turns(plan, rows)
    return SavedReplies(plan, lambda suite: items[suite].values(), lambda suite, key: saved[suite, key])


def _saved(row: Answered, repeat: int) -> Saved:
    if not row.exchange:
        calls = (Call("model", row.model, row.reply, cost=row.cost),) if row.reply else ()
        return Saved(row.model, repeat, calls, earlier=row.earlier)
    turns, said = Counter[str](), []
    for role, tool, reply in row.exchange.said:
        # The row has one cost for all of its replies, which goes to the first.
        cost = None if role == "tool" or row.cost is None else 0.0 if turns[role] else row.cost
        said.append(Call(role, tool or row.model, reply, turns[role], cost=cost))
        turns[role] += 1
    return Saved(row.model, repeat, tuple(said), row.exchange.verdict, row.earlier)


def _with_enough_turns(plan: Plan, rows: Iterable[Answered]) -> Plan:
    """The run that made them may have had a higher --max-turns, which the file does not record."""
    episodes = [
        (sum(role == "model" for role, _, _ in row.exchange.said), plan.most_replies(row.item))
        for row in rows
        if row.exchange
    ]
    if any(replies > most for replies, most in episodes):
        return replace(plan, max_turns=max(replies for replies, _ in episodes) + 1)
    return plan
