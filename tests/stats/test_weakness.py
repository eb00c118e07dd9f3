import random
from math import comb

import pytest

from fire_tui.stats.weakness import lower_tail, weak_categories


@pytest.mark.parametrize(
    ("count", "right", "drawn", "got"),
    [(200, 190, 5, 1), (200, 160, 40, 22), (60, 45, 4, 0), (5000, 4000, 300, 200)],
)
def test_the_tail_is_fishers_exact_one(count, right, drawn, got):
    exact = sum(comb(right, k) * comb(count - right, drawn - k) for k in range(got + 1)) / comb(count, drawn)
    assert lower_tail({0: count - right, 100: right}, drawn, 100 * got) == pytest.approx(exact, rel=0.12)


@pytest.mark.parametrize(
    ("count", "wrong", "drawn", "missed"),
    [(200, 5, 5, 5), (1500, 8, 8, 8), (1500, 8, 30, 8), (14_000, 3, 5, 2), (200, 197, 195, 195)],
)
def test_the_tail_holds_where_one_category_has_nearly_all_the_misses(count, wrong, drawn, missed):
    ways = sum(comb(wrong, k) * comb(count - wrong, drawn - k) for k in range(missed, min(wrong, drawn) + 1))
    found = lower_tail({0: wrong, 100: count - wrong}, drawn, 100 * (drawn - missed))
    assert 0.5 < found / (ways / comb(count, drawn)) < 3


def simulated(
    rng, items=240, models=1, repeats=1, cluster=1, level=0.8, values=(6, 4, 30), drop=None, graded=False
):
    """Clusters have unequal sizes and share their tags. `drop` lowers category (0, 0) for these models."""
    clusters, tags, chances = [], [], []
    while len(clusters) < items:
        size = rng.choice([1, cluster, cluster, 3 * cluster]) if cluster > 1 else 1
        clusters += [len(clusters)] * size
        tags += [[rng.randrange(count) for count in values]] * size
        chances += [rng.betavariate(2 * level, 2 * (1 - level))] * size

    def score(model, chance, own):
        chance *= 0.45 if drop and model in drop and own[0] == 0 else 1
        if graded and own[1]:
            return 25.0 * sum(rng.random() < chance for _ in range(4))
        return 100 * sum(rng.random() < chance for _ in range(repeats)) / repeats

    columns = [[score(model, *each) for each in zip(chances, tags, strict=True)] for model in range(models)]
    families = [{} for _ in values]
    for place, own in enumerate(tags):
        for tag, value in enumerate(own):
            families[tag].setdefault((tag, value), []).append(place)
    return weak_categories(columns, clusters if cluster > 1 else (), families)


def test_a_category_that_is_hard_for_all_is_told_from_one_models_weakness():
    def causes(drop):
        found = simulated(random.Random(1), items=600, models=4, drop=drop)
        return [(each.category, each.cause, each.models) for each in found]

    assert causes({2}) == [((0, 0), "own", (2,))]
    assert causes({0, 1, 2, 3}) == [((0, 0), "shared", (0, 1, 2, 3))]
    assert causes(None) == []


def test_a_category_that_only_overlaps_a_weak_one_is_not_named():
    scores = [0] * 40 + [100] * 150 + [0] * 10
    families = [{"weak": range(40), "rest": range(40, 200)}, {"wider": range(60), "other": range(60, 200)}]
    assert [each.category for each in weak_categories([scores], (), families)] == ["weak"]
    assert len(weak_categories([scores], (), families, drop_overlaps=False)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"level": 0.97},
        {"items": 40, "level": 0.6},
        {"items": 2000, "level": 0.5, "values": (8,)},
        {"repeats": 4},
        {"graded": True},
        {"models": 5},
        {"cluster": 4},
        {"cluster": 12, "values": (3, 2)},
        {"cluster": 4, "items": 1000, "values": (6,)},
        {"cluster": 4, "models": 3, "repeats": 2},
    ],
    ids=str,
)
def test_equal_categories_are_called_weak_at_most_one_time_in_twenty(case):
    rng = random.Random(7)
    false = sum(bool(simulated(rng, **case)) for _ in range(600))
    print(case, false / 600)
    assert false <= 0.05 * 600


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"drop": {0}}, "model"),
        ({"drop": {1}, "models": 5}, "own"),
        ({"drop": {0, 1, 2}, "models": 3}, "shared"),
        ({"drop": {0}, "cluster": 3, "items": 800}, "model"),
    ],
    ids=str,
)
def test_a_planted_weakness_is_found(case, cause):
    rng = random.Random(8)
    runs = [simulated(rng, **{"items": 300} | case) for _ in range(100)]
    found = sum(any((each.category, each.cause) == ((0, 0), cause) for each in run) for run in runs)
    print(case, found)
    assert found >= 90
