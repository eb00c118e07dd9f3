from random import Random

import pytest
from scipy import stats
from sklearn import metrics

from fire_tui.stats import agreement


@pytest.mark.parametrize("used", [(1, 2, 3, 4, 5), (1, 2, 5), (4, 5)])
def test_figures_agree_with_scikit_learn_and_scipy(used):
    random = Random(1)
    people = random.choices(used, k=200)
    judge = [grade if random.random() < 0.5 else random.choice(used) for grade in people]
    labels = [1, 2, 3, 4, 5]
    counts = agreement.confusion(zip(people, judge, strict=True))
    assert counts == metrics.confusion_matrix(people, judge, labels=labels).tolist()
    kappa = metrics.cohen_kappa_score(people, judge, labels=labels, weights="quadratic")
    assert agreement.weighted_kappa(counts) == pytest.approx(kappa)
    assert agreement.pearson(people, judge) == pytest.approx(stats.pearsonr(people, judge).statistic)
    least = min(metrics.mean_absolute_error(people, [guess] * 200) for guess in labels)
    assert agreement.best_constant(people)[1] == pytest.approx(least)
    gaps = [abs(a - b) for a, b in zip(people, judge, strict=True)]
    expected = stats.bootstrap([gaps], stats.tmean, n_resamples=2000, method="percentile", random_state=0)
    ours = agreement.mean_interval(gaps, [str(number) for number in range(200)])
    assert ours == pytest.approx(tuple(expected.confidence_interval), abs=0.04)


def test_copies_of_a_question_do_not_narrow_the_interval():
    values, groups = [float(n % 4) for n in range(20)], [str(n) for n in range(20)]
    assert agreement.mean_interval(values * 9, groups * 9) == agreement.mean_interval(values, groups)


def test_many_groups_have_the_interval_that_the_bootstrap_tends_to():
    values = [float(n * n % 7 % 4) for n in range(501)]
    groups = list(map(str, range(501)))
    drawn = agreement.mean_interval(values[:500], groups[:500])
    assert agreement.mean_interval(values, groups) == pytest.approx(drawn, abs=0.01)


def test_halves_round_up():
    assert agreement.confusion([(2.5, 4.5), (3.49, 5)])[2] == [0, 0, 0, 0, 2]


def test_undefined_figures_are_none():
    assert agreement.weighted_kappa(agreement.confusion([(3, 3)] * 4)) is None
    assert agreement.pearson([0.1 + 0.2, 0.3], [1, 2]) is None
    assert agreement.self_agreement([[3], [4]]) is None
    assert agreement.mean_interval([1.0], ["q"]) is None
