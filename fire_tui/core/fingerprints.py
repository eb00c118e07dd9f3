"""Whether two runs' suites, or their items with one id, are the same, and if not, how they differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations

import msgspec

from fire_tui.core.plan import SuiteSpec
from fire_tui.core.types import Item

Fingerprint = tuple[int, ...]
_ASPECTS = ("question", "gold", "scoring_rule", "place", "prompt")
HOW_SUITES_PAIR = (
    "Suites pair if they have one name, or if most of their items have the same id, question and gold. "
    'To give your file a lasting name, run a suite file (.toml) that holds name = "NAME" and data = "FILE".'
)
_encode = msgspec.json.Encoder(order="deterministic").encode


def fingerprint(item: Item) -> Fingerprint:
    """A hash for each aspect, good within this process."""
    gold = _encode((item.answer, item.other_answers, item.rubric, item.reference))
    own = (
        hash((item.question, item.options)),
        hash((gold, item.contains, item.not_contains, item.matches, item.refuses)),
        hash(_encode((item.kind, item.multi, item.tolerance, item.prefers_judge, item.field_rules))),
        hash(item.place),
        hash(item.messages),
    )
    if not item.is_episode:
        return own
    calls, tools = _encode((item.must_call, item.must_not_call)), _encode((item.tools, item.world))
    parts = (own, ("", calls, "", "", tools), *map(fingerprint, item.turns))
    return tuple(map(hash, zip(*parts, strict=True)))


def item_differences(a: Mapping[str, Fingerprint], b: Mapping[str, Fingerprint]) -> dict[str, list[str]]:
    ids = defaultdict(list, only_in_a=list(a.keys() - b.keys()), only_in_b=list(b.keys() - a.keys()))
    for name, ours in b.items():
        if (theirs := a.get(name, ours)) != ours:
            aspects = [aspect for aspect, x, y in zip(_ASPECTS, ours, theirs, strict=True) if x != y]
            for aspect in aspects:
                # Another question makes another prompt, which goes without saying.
                if aspect != "prompt" or "question" not in aspects:
                    ids[f"with_another_{aspect}"].append(name)
    return {how: sorted(names, key=lambda name: (len(name), name)) for how, names in ids.items() if names}


def question_and_gold(item: Item) -> Fingerprint:
    return fingerprint(item)[:2]


def same_question_and_gold(a: Fingerprint, b: Fingerprint) -> bool:
    return a[:2] == b[:2]


def renamed_suites(
    runs: Sequence[Sequence[SuiteSpec]], items_of: Callable[[int, str], Iterable[Hashable]]
) -> dict[str, str]:
    """For each suite that some run has under another name, the name in the last such run.

    Two names are one suite if no run has both, one is the user's own data, and most items of the smaller are
    in the other. `items_of` gives a run's items in a suite, each as its id, question and gold.
    """
    held_by: dict[str, set[int]] = {}
    for at, suites in enumerate(runs):
        for suite in suites:
            held_by.setdefault(suite.name, set()).add(at)
    own = {suite.name for suites in runs for suite in suites if suite.argument}

    @cache
    def items(name: str) -> set[Hashable]:
        return {item for at in held_by[name] for item in items_of(at, name)}

    alike = [
        (shared, a, b)
        for a, b in combinations(held_by, 2)
        if (a in own or b in own) and held_by[a].isdisjoint(held_by[b])
        if (shared := len(items(a) & items(b))) * 2 > min(len(items(a)), len(items(b)))
    ]
    groups = {name: [name] for name in held_by}
    for _, a, b in sorted(alike, key=lambda each: -each[0]):
        if all(held_by[x].isdisjoint(held_by[y]) for x in groups[a] for y in groups[b]):
            groups |= dict.fromkeys(joined := groups[a] + groups[b], joined)
    latest = {name: max(group, key=lambda each: max(held_by[each])) for name, group in groups.items()}
    return {name: new for name, new in latest.items() if name != new}
