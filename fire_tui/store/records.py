"""Items with their replies and verdicts, as exports and reports read them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from fire_tui.core.types import Item, Reply, Verdict
from fire_tui.store.calls import Call, ReplyKey, Saved
from fire_tui.store.reader import EXCHANGES, RunReader

_REPLY, _VERDICT = msgspec.json.Decoder(Reply), msgspec.json.Decoder(Verdict)
_PAGE = 256  # items at a time


class Record(NamedTuple):
    """One repeat of one item for one model, as far as it has come."""

    key: ReplyKey
    suite: str
    item: Item
    reply: Reply | None
    verdict: Verdict | None
    earlier: Verdict | None = None
    # Its tools' results, and then the model's replies, of which `reply` is the last.
    calls: tuple[Call, ...] = ()

    @property
    def saved(self) -> Saved:
        return Saved(self.key.model, self.key.repeat, self.calls, self.verdict, self.earlier)


def all_records(store: RunReader) -> Iterator[Record]:
    """Everything that has a reply or a verdict, by model and then in asking order."""
    for model in store.plan.subjects:
        for start in range(0, len(store.keys), _PAGE):
            yield from _records(store, model, store.keys[start : start + _PAGE])


# The item key and the repeat of some replies, in asking order, by model and suite.
Places = dict[tuple[str, str], list[tuple[int, int]]]


def misses(store: RunReader) -> Places:
    """The replies that fell short of full marks."""
    return _places(store, "score IS NULL OR score < 100")


def successes(store: RunReader) -> Places:
    return _places(store, "score = 100")


def _places(store: RunReader, which: str) -> Places:
    found = defaultdict(list)
    source = f"verdicts JOIN strata ON stratum = strata.key WHERE {which}"
    for model, suite, item, repeat in zip(
        *store.db.columns(("model", "suite", "item", "repeat"), source), strict=True
    ):
        found[model, suite].append((item, repeat))
    return {pair: sorted(places) for pair, places in found.items()}


def records_at(store: RunReader, model: str, places: Iterable[tuple[int, int]]) -> Iterator[Record]:
    for item, repeat in places:
        yield from (record for record in _records(store, model, [item]) if record.key.repeat == repeat)


def _records(store: RunReader, model: str, keys: Sequence[int]) -> Iterator[Record]:
    def bodies(source: str) -> dict[tuple[int, int], Any]:
        query = f"item, repeat, CAST(body AS BLOB) FROM {source} item BETWEEN ? AND ? AND model = ?"
        rows = store.db.select(query, keys[0], keys[-1], model)
        return {(item, repeat): body for item, repeat, body in rows}

    # Verdicts first: one that is written meanwhile then cannot appear without its reply.
    verdicts, earlier_verdicts = bodies("verdicts WHERE"), bodies("earlier_verdicts WHERE")
    query = f"item, repeat, turn, role, callee, at, cost, origin, CAST(body AS BLOB) FROM {EXCHANGES}"
    query += " AND item BETWEEN ? AND ? AND model = ?"
    exchanges, decode = defaultdict(list), store.db.decode
    for number, repeat, turn, role, callee, at, cost, origin, body in store.db.stream(
        query, keys[0], keys[-1], model
    ):
        call = Call(role, callee, decode(_REPLY, body), turn, at=at, cost=cost, origin=origin)
        exchanges[number, repeat].append(call)
    for key, stratum, item in store.items(keys):
        for repeat in range(store.plan.repeats):
            calls, verdict = exchanges.get((key, repeat), []), verdicts.get((key, repeat))
            if len(calls) > 1:
                calls.sort(key=lambda call: (call.role == "model", call.turn))
            if calls or verdict:
                earlier = earlier_verdicts.get((key, repeat))
                yield Record(
                    ReplyKey(key, model, repeat),
                    store.strata[stratum].suite,
                    store.plan.as_asked(item, model, repeat),
                    calls[-1].reply if calls and calls[-1].role == "model" else None,
                    decode(_VERDICT, verdict) if verdict else None,
                    decode(_VERDICT, earlier) if earlier else None,
                    tuple(calls),
                )
