"""The tags of a stored run's items."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.tags import Tags, check_by, tags_of
from fire_tui.core.types import Item
from fire_tui.store.reader import RunReader

TAG_INDEX = "tag index"  # the fact
_MOST_SETS = 2000
_NO_TAGS = b"{}"

# An item's tags as JSON, its language and its kind.
_TagSet = tuple[bytes, str, str]
_TAGS = msgspec.json.Decoder(dict[str, Any])


class _Tagged(Struct, gc=False):
    kind: str
    language: str = "en"
    tags: msgspec.Raw = msgspec.Raw(_NO_TAGS)


_TAGGED = msgspec.json.Decoder(_Tagged)


class _Index(Struct):
    sets: list[tuple[bytes, str, str]]
    # By key: each item's stratum, and the number of its set.
    strata: list[int]
    numbers: list[int]


class TagIndexer:
    """Notes the items' tags as a run is made, so that its result need not read every item again."""

    def __init__(self) -> None:
        self._sets: dict[_TagSet, int] = {}
        self._numbers: list[int] = []

    def add(self, item: Item) -> None:
        if (count := len(self._sets)) <= _MOST_SETS:
            tags = jsonio.encode(item.tags) if item.tags else _NO_TAGS
            self._numbers.append(self._sets.setdefault((tags, item.language, item.kind), count))

    def index(self, order: Sequence[int], stratum_of: Mapping[int, int]) -> _Index | None:
        """Items are numbered as they were added. None where the tags differ too much to be worth a copy."""
        if len(self._sets) > _MOST_SETS or sum(len(tags) for tags, _, _ in self._sets) > 200 * _MOST_SETS:
            return None
        return _Index([*self._sets], [stratum_of[at] for at in order], [self._numbers[at] for at in order])


def _read_index(store: RunReader) -> _Index:
    sets: dict[_TagSet, int] = {}
    strata, numbers = [], []
    for stratum, body in store.db.stream("stratum, CAST(body AS BLOB) FROM items ORDER BY key"):
        item = store.db.decode(_TAGGED, body)
        strata.append(stratum)
        numbers.append(sets.setdefault((bytes(item.tags), item.language, item.kind), len(sets)))
    return _Index([*sets], strata, numbers)


def stored_tags(store: RunReader) -> dict[str, Tags]:
    """By suite, of the items that count, which are known by their keys."""
    index = store.fact(TAG_INDEX, _Index) or _read_index(store)
    alike, by_suite = defaultdict(list), defaultdict(list)
    try:
        for key in store.keys:
            alike[index.strata[key], index.numbers[key]].append(key)
        for (stratum, number), keys in alike.items():
            (own, language, kind), (suite, place, _) = index.sets[number], store.strata[stratum]
            by_suite[suite].append((tags_of(store.db.decode(_TAGS, own), place, language, kind), keys))
    except LookupError:
        raise store.db.damaged("its items are not those that it counts") from None
    return {suite.name: Tags(by_suite[suite.name]) for suite in store.plan.suites}


def require_stored_tags(stores: Iterable[RunReader], names: Sequence[str]) -> None:
    """Each run must have them."""
    for store in stores:
        store.require_scores()
        check_by(names, list(stored_tags(store).values()))
