"""The `math` scorer, with real workers."""

import asyncio

import pytest

from fire_tui.core.types import Item, Outcome, Reply
from fire_tui.scorers.math import pool
from fire_tui.scorers.scoring import Scoring
from tests.scorers.helpers import PLAN, ScriptedJudge, score

COMPARED = [
    ("所以结果为 $\\boxed{0.375}$。", "\\frac{3}{8}", 100),
    ("$\\boxed{\\frac{\\sqrt{3}}{3}}$", "\\frac{1}{\\sqrt{3}}", 100),
    ("共有 $\\boxed{\\text{48}}$ 种排法。", "48", 100),
    ("The answer is $1 + x^2$.", "x^2+1", 100),
    ("\\boxed{90}", "90^\\circ", 100),
    ("\\boxed{18.90}", "\\$18.90", 100),
    ("\\boxed{\\text{east}}", "\\text{East}", 100),
    ("$\\boxed{\\frac{4}{9}}$", "\\frac{4}{7}", 0),
    ("解集为 $\\boxed{(1, 6)}$", "[1, 6)", 0),
    ("\\boxed{(2, 1)}", "(1, 2)", 0),
    ("\\boxed{12}", "12 m", 100),
    ("\\boxed{\\begin{pmatrix} 1 \\\\ 2 \\end{pmatrix}}", "x", 0),
    ("$\\boxed{7}$", "\\pm 7", 0),
    ("\\boxed{n2^{n-1}}", "n \\cdot 2^{n-1}", 100),
    ("\\boxed{2^k k}", "k2^k", 100),
    ("\\boxed{P1.05^n}", "P \\cdot 1.05^n", 100),
    ("\\boxed{σ2^2 + r1^t}", "\\sigma_2^2 + r_1^t", 100),
]


def math(gold):
    return Item("q", "math", "?", gold)


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("First \\boxed{1}, then \\boxed{\\frac{1}{2}}.", "\\frac{1}{2}"),
        ("\\boxed{\\{1, 2\\}} goes in \\boxed{}", "\\{1, 2\\}"),
        ("So $\\boxed 7$.", "7"),
        ("The final answer is $x^2$. I hope it is right.", "x^2"),
        ("The answer is $5!$.", "5!"),
        ("答案：42。", "42"),
        ("3\\pi", "3\\pi"),
    ],
)
def test_identical_strings_need_no_worker(reply, gold):
    verdict = score(math(gold), reply)
    assert (verdict.score, reply[slice(*verdict.span)]) == (100, gold)


@pytest.mark.parametrize("reply", ["Try 7 and see.", "\\boxed{7} or rather \\boxed{\\frac{1}{", "\\boxed{}"])
def test_no_answer(reply):
    assert score(math("7"), reply).outcome is Outcome.NO_ANSWER


@pytest.mark.slow
async def test_workers_compare_and_a_tower_of_exponents_stops_only_its_own(monkeypatch):
    monkeypatch.setattr(pool, "SECONDS_TO_COMPARE", 2.0)
    scoring = Scoring(PLAN)

    async def verdict(reply, gold):
        return await scoring.verdict(math(gold), Reply(reply), ScriptedJudge())

    try:
        tower = asyncio.create_task(verdict("\\boxed{9^{9^{9^{9}}}}", "2"))
        assert [(reply, gold, (await verdict(reply, gold)).score) for reply, gold, _ in COMPARED] == COMPARED
        assert (await tower).outcome is Outcome.UNJUDGED
        assert (await verdict("\\boxed{1+1}", "2")).score == 100
    finally:
        await scoring.close()
