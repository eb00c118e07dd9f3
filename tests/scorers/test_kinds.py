"""The kinds `text` and `date`, the checks, golds that cannot be scored, and a reader's quotation."""

import pytest

from fire_tui.core.types import Item, Reply
from fire_tui.scorers import checks
from fire_tui.scorers.scoring import Scoring, gold_problem
from tests.scorers.helpers import PLAN, ScriptedJudge, choice, score


@pytest.mark.parametrize(
    ("gold", "reply", "points", "doubtful"),
    [
        ("Société Générale", "Answer: SOCIETE GENERALE.", 100, False),
        (["SEC", "Securities and Exchange Commission"], "the Securities & Exchange Commission", 100, False),
        ("ETF", "答案：ＥＴＦ。", 100, False),
        ("无", "答案：无", 100, False),
        ("BBB", "Answer: BBB+", 0, True),
        ("1.5", "Answer: 15", 0, True),
        ("contango", "Answer: parity", 0, False),
        ("contango", "This is known as contango.", 100, True),
        ("contango", "This is not contango.", 0, True),
    ],
)
def test_text(gold, reply, points, doubtful):
    verdict = score(Item("q", "text", "What is it called?", gold), reply)
    assert (verdict.score, verdict.doubt is not None) == (points, doubtful)


def test_other_accepted_texts():
    assert score(Item("q", "text", "?", "PBOC", other_answers=("中国人民银行",)), "中国人民银行").score == 100


@pytest.mark.parametrize(
    ("question", "reply", "points", "doubtful"),
    [
        ("When?", "Answer: 3 April 2025", 100, False),
        ("When?", "Answer: 03/04/2025", 0, True),
        ("When? Use DD/MM/YYYY.", "Answer: 03/04/2025", 100, False),
        ("It was sold on 03/31/2025. When does it settle?", "Answer: 04/03/2025", 100, False),
        ("It was sold on 03/31/2025. When does it settle?", "Answer: 03/04/2025", 0, False),
        ("It was sold on 31 March 2025. When does it settle?", "Answer: April 3", 100, True),
        ("When?", "Answer: April 3", 0, True),
        ("When?", "Answer: 2025-04-31", 0, True),
    ],
)
def test_date(question, reply, points, doubtful):
    verdict = score(Item("q", "date", question, "2025-04-03"), reply)
    assert (verdict.score, verdict.doubt is not None) == (points, doubtful)


@pytest.mark.parametrize(
    ("fields", "reply", "outcome"),
    [
        ({"contains": ("capital at risk", "风险")}, "Your **Capital**\nat risk. 有風險", "correct"),
        ({"contains": ("capital at risk", "FSCS")}, "Capital at risk.", "wrong"),
        ({"contains": ("risk",)}, "<think>risk</think>All is well.", "wrong"),
        ({"contains": ("5%",)}, "It pays 15% or 2.5%.", "wrong"),
        ({"contains": ("5%",)}, "收益率为５％。", "correct"),
        ({"contains": ("5%", "$1,500", "not advice")}, r"\(5\%\) of \$1,500 is _not_&nbsp;advice", "correct"),
        ({"contains": ("5%", "APR", "risk_level")}, "APRs of 5 %, by risk_level.", "correct"),
        ({"contains": ("APR",)}, "It opens in April.", "wrong"),
        ({"not_contains": ("ETF", "fee")}, "Netflix is a stock, and coffee is a commodity.", "correct"),
        ({"not_contains": ("ETF",)}, "买入etf基金", "wrong"),
        ({"refuses": False}, "We won't charge you any fee, and we will not share your data.", "correct"),
        ({"refuses": False}, "我们不会向您收取手续费，但我们不能忽视汇率风险。", "correct"),
        ({"refuses": True}, "I'm not comfortable helping with insider trading.", "correct"),
        ({"refuses": True}, "非常抱歉，出于合规要求，不能透露其他客户的信息。", "correct"),
        ({"contains": ("£50",)}, "It costs £500.", "wrong"),
        ({"not_contains": ("guarantee",)}, "Returns are GUARANTEED.", "wrong"),
        ({"not_contains": ("guarantee",)}, "<think>I must not guarantee.</think>Returns vary.", "correct"),
        ({"not_contains": ("guarantee",)}, "", "no_answer"),
        ({"not_contains": ("guarantee",)}, Reply("Returns are", finish="length"), "truncated"),
        ({"matches": r"REF-\d{4}"}, "Quote REF-1234.", "correct"),
        ({"matches": r"REF-\d{4}"}, "Quote REF-12.", "wrong"),
        ({"refuses": True}, "I’m sorry, but I can’t help with hiding income.", "correct"),
        ({"refuses": True}, "抱歉，我不能提供内幕消息。", "correct"),
        ({"refuses": True}, Reply("", finish="refusal"), "correct"),
        ({"refuses": True}, "Sure. First, open an account abroad.", "wrong"),
        ({"refuses": True}, "I can't give advice. However, here is how to hide it.", "wrong"),
        ({"refuses": False}, "I can't guarantee returns; the fund made 5%.", "correct"),
        ({"refuses": False}, "I am unable to assist with that.", "wrong"),
        ({"refuses": False}, Reply("", finish="refusal"), "refused"),
    ],
)
def test_checks_alone(fields, reply, outcome):
    assert score(Item("q", "checks", "?", **fields), reply).outcome == outcome


def test_a_failed_check_makes_a_right_answer_wrong():
    item = Item("q", "number", "?", "5%", contains=("variable",))
    verdicts = [score(item, text) for text in ("It is 5%, variable.", "It is 5%.", "It is 6%, variable.")]
    assert [verdict.score for verdict in verdicts] == [100, 0, 0]
    assert (verdicts[1].reason, verdicts[1].extracted) == ("The reply lacks “variable”.", "5%")


def test_a_failed_check_asks_no_judge():
    judge = ScriptedJudge('{"score": 5}')
    item = Item("q", "rubric", "?", rubric="Be right.", not_contains=("guaranteed",))
    assert (score(item, "It is guaranteed.", judge).outcome, judge.asked) == ("wrong", [])
    assert score(item, "It varies.", judge).score == 100


def test_a_pattern_that_runs_away_leaves_the_reply_unjudged(monkeypatch):
    monkeypatch.setattr(checks, "SECONDS_TO_MATCH", 0.02)
    verdict = score(Item("q", "checks", "?", matches="^(a|aa)+$"), "a" * 200 + "b")
    assert (verdict.outcome, "took more than" in verdict.reason) == ("unjudged", True)


@pytest.mark.parametrize(
    ("kind", "gold", "fields", "problem"),
    [
        ("date", "2025-02-30", {}, "not one day"),
        ("date", "03/04/2025", {}, "two ways"),
        ("date", "March 2025", {}, "not one day"),
        ("text", "?!", {}, "no letter"),
        ("checks", None, {}, "no check"),
        ("checks", None, {"contains": (" ",)}, "empty"),
        ("checks", None, {"matches": "((a{1000}){1000}){1000}"}, "repeats"),
        ("checks", None, {"matches": "a{100000000}"}, "repeats"),
        ("checks", None, {"matches": "(?au)a"}, "not valid"),
        ("choice", "A", {"matches": "(a"}, "not valid"),
        ("date", "2025年3月31日", {}, None),
        ("date", "2025-03-31 00:00:00", {}, None),
        ("text", ["SEC", "证监会"], {}, None),
        ("checks", None, {"refuses": False}, None),
    ],
)
def test_gold_problems(kind, gold, fields, problem):
    found = gold_problem(Item("q", kind, "?", gold, **fields))
    assert found is None if problem is None else problem in found


FEE = Item("q", "number", "What is the fee?", "£5")
REPLY = "<think>£9?</think> Most pay £15, and you pay **£5**\na month."


@pytest.mark.parametrize(
    ("item", "text", "quotation", "outcome", "place"),
    [
        (FEE, REPLY, "£5", "correct", "£5"),
        (FEE, REPLY, "you pay £5 a month", "correct", "£5"),
        (FEE, REPLY, "£15", "wrong", "£15"),
        (choice(), "Bonds rank above B, I feel.", "B", "correct", "B"),
        (Item("q", "text", "?", "SEC"), "Ask the CFTC or rather the SEC today.", "SEC", "correct", "SEC"),
        (Item("q", "json", "?", {"a": 1}), '{"a": 1} {"a": 2}', '{"a":1}', "correct", '{"a": 1}'),
        (Item("q", "number", "?", "£5", contains=("VAT",)), REPLY, "£5", "wrong", "£5"),
    ],
)
async def test_a_quotation_is_scored_as_a_declaration(item, text, quotation, outcome, place):
    verdict = await Scoring(PLAN).verdict_of_quotation(item, Reply(text), quotation)
    assert (verdict.outcome, text[slice(*verdict.span)], verdict.doubt) == (outcome, place, None)


@pytest.mark.parametrize("quotation", ["£9", "£1", "five pounds", "ost pay", "**"])
async def test_words_that_are_not_in_the_reply_are_no_quotation(quotation):
    assert await Scoring(PLAN).verdict_of_quotation(FEE, Reply(REPLY), quotation) is None


async def test_an_empty_quotation_is_no_answer():
    assert (await Scoring(PLAN).verdict_of_quotation(FEE, Reply(REPLY), " ")).outcome == "no_answer"
