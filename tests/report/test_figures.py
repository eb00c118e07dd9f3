import pytest

from fire_tui.core.types import Outcome
from fire_tui.report.draw import palette
from fire_tui.report.draw.canvas import Canvas
from fire_tui.report.draw.heatmap import draw_tile
from fire_tui.report.draw.outcomes import losses
from fire_tui.report.draw.progress import Throughput, sparkline
from fire_tui.report.wording import ShownScore
from fire_tui.stats.status import Activity
from tests.report.runs import CFA, FakeRun


@pytest.mark.parametrize("count_failed_as_zero", [False, True])
def test_each_lost_point_has_one_cause(count_failed_as_zero):
    run = FakeRun({("s", CFA): 12}, count_failed_as_zero=count_failed_as_zero)
    unscored = Outcome.NO_ANSWER, Outcome.TRUNCATED, Outcome.REFUSED, Outcome.FAILED, Outcome.UNJUDGED
    run.add("s", CFA, 100, 0, 0, 75, 50, *unscored)

    assert {share.cause: share.points for share in losses(run.totals.overall())} == {
        "wrong": 20,
        "low grades": 7.5,
        **dict.fromkeys(["no answer", "truncated", "refused", "failed", "unjudged"], 10),
    }


@pytest.mark.parametrize("scale", [palette.SCORES, None])
@pytest.mark.parametrize(("width", "height"), [(10, 1), (12, 1), (12, 2), (20, 4)])
def test_empty_waiting_thin_and_zero_differ_in_their_text_alone(scale, width, height):
    states = (
        None,
        ShownScore("waiting", None, 0, 9, False),
        ShownScore("0.0", 0, 4, 4, True),
        ShownScore("0.0", 0, 90, 90, True),
    )
    tiles = [draw_tile(state, width, height, Canvas(scale, True, "utf-8")) for state in states]
    texts = ["".join(segment.text for line in tile for segment in line) for tile in tiles]
    assert len(set(texts)) == 4
    assert ["••••" in text for text in texts] == [False, False, True, False]


def test_rates_are_differences_of_the_counters_and_survive_a_new_sitting():
    rates = Throughput()
    for second, requests in [(10, 100), (12, 110), (14, 140), (1, 2), (2, 5)]:
        assert rates.is_due(second)
        rates.sample(second, Activity(requests=requests, output_tokens=requests * 10))
    assert (list(rates.requests), list(rates.tokens)) == ([5, 10, 3], [50, 100, 30])
    assert not rates.is_due(2.5)
    assert sparkline(rates.requests, 5) == ["▁▁▃▆▂"]
