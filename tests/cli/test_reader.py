from pathlib import Path

import pytest

import fire_tui
from tests.command import evaluate, fire
from tests.items import write_items
from tests.runner.helpers import refusal, write
from tests.server import Say, error

GOLD = "1234.5"
# The gold is in no reply as it is written, so a request that holds it has had it from us.
DOUBTFUL = "Costs were 880 and revenue was 1,234.50, against 1,100 a year before."
PRICES = '[models."vllm/m"]\nprice = {input = 0, output = 0}\n[models."vllm/m2"]\nmax_tokens = 101\n'


def items(count=6):
    return write_items(
        {"id": n, "question": f"Question {n}. How much?", "answer": GOLD} for n in range(count)
    )


def answer(call):
    """Odd items get a doubtful reply. m2 is the reader."""
    if call.model == "m2":
        return Say('{"quotation": "1,234.50"}', tokens=(20, 100))
    return DOUBTFUL if call.number % 2 else "Answer: 1,234.50"


def test_it_is_checked_like_a_judge_before_anything_is_asked(serve):
    server = serve(answer)

    def refused(model="vllm/m", **options):
        return refusal(fire_tui.evaluate, items(), model, url=server.url, **options)

    assert "no model to ask there" in refused(reader_url=server.url)
    assert "none.gguf" in refused(reader="local/none.gguf")
    write(PRICES)
    assert "needs the price of vllm/m2" in refused(reader="vllm/m2", budget=1)
    assert not server.requests and not Path("runs").exists()
    shown = fire("run", items(), "-m", "vllm/m", "--reader", "local", "--dry-run").out
    assert "reader local: doubtful replies only, so up to 6 calls" in shown


def test_it_rereads_only_doubtful_replies_and_never_sees_the_gold(serve):
    server = serve(answer)
    options = {"url": server.url, "out": "out"}
    (before,) = fire_tui.evaluate(items(), "vllm/m", **options).summary["results"]
    assert (before["score"], before["doubtful"]) == (50, 3)
    for _ in range(2):
        result = fire_tui.resume("out", reader="vllm/m2", reader_url=server.url)
        assert (result.score(), result.summary["results"][0]["doubtful"]) == (100, 0)
    assert sorted(call.number for call in server.calls_to("m2")) == [1, 3, 5]
    assert not any(GOLD in call.prompt for call in server.calls)
    reread = [row for row in result.rows() if "reader" in row["reason"]]
    assert [row["extracted"] for row in reread] == ["1,234.50"] * 3
    assert fire("score", "out", "--json").result["score"] == 100
    assert len(server.calls) == 9


@pytest.mark.parametrize(
    ("said", "outcome", "is_doubtful"),
    [
        ('{"quotation": "1234.5"}', "no_answer", True),  # the right figure, but not the reply's words
        ('{"quotation": "234.50"}', "no_answer", True),
        (error(400, "No"), "no_answer", True),
        ('{"quotation": ""}', "no_answer", False),
        ('"880"', "wrong", False),
        ('It is this.\n```json\n{"quote": "1,234.50"}\n```', "correct", False),
    ],
)
def test_only_a_true_quotation_settles_a_doubt(serve, said, outcome, is_doubtful):
    server = serve(lambda call: said if call.model == "m2" else DOUBTFUL)
    (plain,) = fire_tui.evaluate(items(1), "vllm/m", url=server.url).rows()
    (row,) = fire_tui.evaluate(items(1), "vllm/m", url=server.url, reader="vllm/m2").rows()
    assert (row["outcome"], bool(row["doubt"])) == (plain["outcome"] if is_doubtful else outcome, is_doubtful)


def test_it_keeps_to_the_budget_and_resumes_without_buying_again(serve):
    server = serve(answer)
    write(PRICES + "price = {input = 0, output = 10000}\n")
    stopped = fire_tui.evaluate(items(), "vllm/m", url=server.url, reader="vllm/m2", budget=2.5, out="out")
    assert (stopped.complete, stopped.cost) == (False, 2)
    assert fire_tui.resume("out", budget=3.5).score() == 100
    assert (len(server.calls_to("m")), len(server.calls_to("m2"))) == (6, 3)


def figures(ended):
    return ended.code, ended.result["score"], ended.result["doubtful"]


def reread(server):
    return sorted(call.number for call in server.calls_to("m2"))


@pytest.mark.slow
def test_once_it_has_answered_only_score_can_change_it(serve):
    server = serve(answer)
    write('[run]\nreader = "vllm/m2"')
    assert figures(evaluate(server, items(), "--temperature", 1)) == (0, 100, 0)
    assert [call.body["temperature"] for call in server.calls_to("m2")] == [0] * 3
    assert "stays the reader" in fire("resume", "out", "--reader", "vllm/judge").err
    assert fire("score", "out", "--reader", "", "--out", "new", "--json").result["doubtful"] == 3
    assert "Different --reader: vllm/m2 in A, not set in B." in fire("compare", "out", "new").out


@pytest.mark.parametrize("command", ["resume", "score"])
@pytest.mark.slow
def test_a_finished_run_takes_one(serve, command):
    server, elsewhere = serve(answer), serve(answer)
    assert evaluate(server, items()).result["doubtful"] == 3
    write('[models.careful]\nmodel = "vllm/m2"')
    ended = fire(command, "out", "--reader", "careful", "--reader-url", elsewhere.url, "--json")
    assert (figures(ended), reread(elsewhere), len(server.calls)) == ((0, 100, 0), [1, 3, 5], 6)
    assert ("reader", "careful", 3) in [
        (each["role"], each["model"], each["replies"]) for each in ended.json["usage"]
    ]
    assert "careful (reader)" in fire("report", ended.json["run"]).out


@pytest.mark.slow
def test_one_that_never_answered_can_be_dropped(serve):
    server = serve(lambda call: error(401) if call.model == "m2" else answer(call))
    before = evaluate(server, items()).result["score"]
    assert fire("resume", "out", "--reader", "vllm/m2", "--reader-url", server.url).code == 4
    assert figures(fire("resume", "out", "--reader", "", "--json")) == (0, before, 3)


def test_a_reader_that_misquoted_is_not_paid_again(serve):
    server = serve(lambda call: '{"quotation": "7"}' if call.model == "m2" else DOUBTFUL)
    fire_tui.evaluate(items(1), "vllm/m", url=server.url, reader="vllm/m2", out="out")
    fire_tui.resume("out", reader="vllm/m2")
    assert (fire("score", "out", "--json").result["doubtful"], len(server.calls_to("m2"))) == (1, 3)
