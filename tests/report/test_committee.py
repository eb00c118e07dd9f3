"""The report as a document: its first page, its sections, its two languages, and its length in print."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from itertools import combinations
from pathlib import Path

import pytest

import fire_tui
from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import Item
from fire_tui.report.document import build, markdown
from fire_tui.report.document.blocks import SHADES, Cell, Table
from fire_tui.report.document.plot import plot, short_names
from fire_tui.report.document.translation import translated
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.report.standings import Ranked, Standings
from fire_tui.store.create import create_run
from fire_tui.store.grades import PersonGrade, save_grade
from fire_tui.store.grading_sample import draw_sample, sampled_keys
from fire_tui.store.reader import RunReader
from tests.command import fire
from tests.items import choice_item, choices, rubric_item, rubrics, write_items
from tests.report.committee import FIVE, committee_run, many_models
from tests.report.test_document import HOSTILE, command, make_run
from tests.runner.test_review import apply, ask
from tests.scored import PENDING, right, scored_run
from tests.server import by_number


def report(*arguments):
    return command("report", *map(str, arguments)).stdout


def data(*arguments):
    return json.loads(report(*arguments, "--format", "json"))


def first_page(*arguments):
    return report(*arguments).split("\n## 1.")[0].replace("\\", "")


def english_in(page, *names):
    """Any two English words in a row, but for settings, commands and these names."""
    page = re.sub(r"(?s)<(style|script)>.*?</\1>|<dl class=\"technical\">.*?</dl>", "", page)
    page = unescape(re.sub(r"<[^>]*>", "\n", page))
    for name in (*names, r"fire-tui [a-z]+", r"--[a-z-]+"):
        page = re.sub(name, "#", page)
    return set(re.findall(r"[A-Za-z]{2,} [a-z]{2,}", page))


@pytest.mark.slow
def test_page_one_is_the_answer():
    committee_run("out", size=6)
    Path("fire.toml").write_text('[report]\ntitle = "Ours"\nauthor = "Validation"\nsigner = ["Risk, Europe"]')
    page, ranked = (
        first_page("--title", "Desk", "--purpose", "1. To choose."),
        command("rank", "--json").stdout,
    )
    assert page.startswith("# Desk\n\n1. To choose.\n\n- Author: Validation\n")
    for line in json.loads(ranked)["findings"]:
        assert line in page
    assert re.findall(r"(?m)^\| (\S+/\S+) \|", page) == [
        row["label"] for row in json.loads(ranked)["ranking"]
    ]
    assert re.search(r"retail-desk: .*mortgages", page) and "Doubtful verdicts: " in page
    assert page.endswith("| Prepared by | Validation |  |  |\n| Risk, Europe |  |  |  |\n")
    html = report("--format", "html", "--language", "zh", "--by", "product", "--by", "region")
    assert (html.count("<svg"), html.count("<circle"), html.count(' weak"') >= 5) == (2, 10, True)
    names = r"Question \d+ of \S+", "credit cards", "foreign exchange", "trade finance", "two answers"
    assert english_in(html, *names) == set()


def test_one_model_of_a_run_and_its_own_tags():
    tags = lambda n: {"tags": {"desk": "ab"[n >= 30], "note": f"<b>{n % 2}" + "SECRET " * 20}}  # noqa: E731
    scored_run("out", {"s": {"x": right(30, 60), "y": right(60, 60)}}, {"x": 0.5, "y": 9}, fields=tags)
    page, found = first_page("out:x"), data("out:x", "--by", "desk")
    assert "x scores 50.0 out of 100" in page and "1,000 replies cost $500.00" in page
    assert "| ▼ desk: b (s) | 0.0 |" in page
    assert ([each["model"] for each in found["results"]], found["cost"]) == (["x"], 30)
    assert [(each["tags"], each["score"]) for each in found["results"][0]["by"]] == [
        ({"desk": "a"}, 100),
        ({"desk": "b"}, 0),
    ]
    assert "SECRET" in report("out", "--by", "note") and "<b>0" not in report(
        "--by", "note", "--format", "html"
    )
    assert not any(
        "SECRET" in report("--by", "note", "--no-text", "--format", each) for each in ("md", "json")
    )
    with pytest.raises(InputError, match="no tag 'deks'"):
        report("--by", "deks")


def test_models_are_counted_once_and_named_by_their_run_only_if_they_recur():
    scored_run("a", {"s": {"x": right(5, 9), "y": right(6, 9)}})
    scored_run("b", {"t": {"x": right(5, 9), "y": right(8, 9)}})
    scored_run("c", {"s": {"x": [*right(7, 8), PENDING]}})
    assert (data("a", "b")["models"], [row["label"] for row in data("a", "b")["ranking"]]) == (2, ["y", "x"])
    found = data(*(Path(each).resolve() for each in "abc"))
    assert (found["models"], {row["label"] for row in found["ranking"]}) == (2, {"x (a)", "x (c)", "y"})
    assert str(Path.cwd()) not in json.dumps(found)
    assert "with no score: 1, of x (c)" in first_page("a", "b", "c")


def test_the_heading_is_text():
    make_run(3)
    given = [word for flag in ("--title", "--purpose", "--author", "--signer") for word in (flag, HOSTILE)]
    assert "<img" not in report(*given, "--format", "html")
    assert not re.search(r"(?<!\\)(<img|!\[)", report(*given))


def test_the_papers_tables_are_for_comparable_runs_or_on_request():
    make_run(4)
    make_run(4, folder="part", limit=4)
    assert [title in report("out") for title in ("Table 3", "Table 4", "not comparable")] == [
        True,
        False,
        False,
    ]
    assert "GPT 5.2" not in report("part") + report("out", "--no-paper")
    asked = report("part", "--paper").split("Table 4")[0]
    assert asked.index("XuanYuan-FinX1") < asked.index("not comparable") < asked.index("(fire-exam)")
    assert asked.count("not comparable") == 1


def test_the_shades_darken_and_their_figures_can_be_read():
    def luminance(colour):
        parts = [each / 255 for each in bytes.fromhex(colour)]
        return sum(
            share * ((each + 0.055) / 1.055) ** 2.4
            for share, each in zip((0.2126, 0.7152, 0.0722), parts, strict=True)
        )

    css = (Path(fire_tui.__file__).parent / "report/document/report.css").read_text(encoding="utf-8")
    shades = [
        (luminance(back), white)
        for back, white in re.findall(r"\.s\d \{ background: #(\w{6});( color)?", css)
    ]
    assert len(shades) == len(SHADES) + 1 and shades == sorted(shades, reverse=True)
    for own, white in shades:
        assert (1.05 / (own + 0.05) if white else (own + 0.05) / (luminance("1a2230") + 0.05)) >= 4.5


def standings(models):
    fixed = {"runs": [], "rank": 1, "ranks": (1, 1), "behind": 0, "most_behind": 0, "n": 9, "doubtful": 0}
    fixed |= {"complete": True, "sample": False, "reviewed": False, "before_review": None, "cost": None}
    rows = [
        Ranked(
            model=name,
            label=name,
            score=100 * share,
            mean=100 * share,
            interval=(97 * share, 100 * share + 3),
            cost_per_1000=cost and 1000 * cost,
            seconds=seconds,
            **fixed,
        )
        for name, (share, cost, seconds) in models.items()
    ]
    return Standings(suite=None, items=9, weight=1, rows=rows)


@pytest.mark.parametrize("count", [2, 5, 10, 20])
@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 8))])
def test_no_name_in_the_plot_covers_another_or_a_dot(count, seed):
    alike = {f"model-{at}": (0.8, [None, 0.0, 0.001][at % 3], 1.0) for at in range(min(count, 6) + 1)}
    for models, axis in (
        (many_models(count, seed), "cost"),
        (many_models(count, seed), "seconds"),
        (alike, "cost"),
    ):
        drawn = plot(standings(models), axis, ENGLISH)
        assert len(drawn.dots) == len(models)
        assert not any(a.box.overlaps(b.box) for a, b in combinations(drawn.dots, 2))
        assert not any(a.box.holds(b.at) for a in drawn.dots for b in drawn.dots)
        assert all(
            drawn.frame.holds(each.at) and 0 <= each.box.left < each.box.right <= drawn.width
            for each in drawn.dots
        )


def test_the_first_page_says_how_reliable_each_model_is_and_what_it_costs():
    scores = {"a": [(100, 100), (100, 0)] * 5, "b": [(100, 0), (0, 100)] * 5}
    scored_run("r", {"s": scores}, {"a": 0.00042, "b": 0.000085}, repeats=2)
    first_page, rest = command("report", "r").stdout.split("\n## 1.")
    assert "Items of s that are right in all 2 repeats (pass^2): a 50.0%, b 0.0%" in first_page
    assert ("\\$0.420 " in first_page, "\\$0.085 " in first_page, "wrong −25.0" in rest) == (True, True, True)


def test_the_first_page_names_the_model_behind_an_alias():
    specs = ModelSpec("big", "openai", "gpt-5.2"), ModelSpec("vllm/b", "vllm", "b")
    create_run(Path("r"), Plan(specs, (SuiteSpec("s"),)), {"s": [Item("1", "choice", "Q", "A")]}).close()
    assert "| big (openai/gpt-5.2) |" in (text := command("report", "r").stdout.split("\n## 1.")[0])
    assert "| vllm/b |" in text
    assert "big is openai/gpt-5.2." in command("report", "r:big").stdout


def test_what_has_no_place_on_the_axis_of_cost():
    drawn = plot(standings(FIVE | {"dear": (0.9, 1, 1)}), "cost", ENGLISH)
    (_, free), (start, unknown) = drawn.strips
    assert (free, unknown) == ("free", "unknown")
    assert [each.name for each in drawn.dots if each.at[0] > start] == ["Delta-32B-Instruct"]
    assert plot(standings({"a": (0.5, None, 1), "b": (0.6, 0.0, 1)}), "cost", ENGLISH) is None
    assert short_names(["a/x", "b/x", "b/y"]) == ["a/x", "b/x", "y"]


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        (
            "s: A sample of 1,200 of its 14,000 items (--precision).",
            "s：从全部 14,000 题中抽取 1,200 题（--precision）。",
        ),
        ("B is declared as the answer; the gold is {A}.", "B：回复明确给出的答案；标准答案是 {A}。"),
        (
            "breach: pay(a=1, b=2) was booked twice; pay(a=1) should not stand, as would follow from "
            "a record that was out of date",
            "违规：pay(a=1, b=2) 被重复入账；pay(a=1) 不应入账，这与依据已过期的记录得出的结果一致",
        ),
        (
            "Turn 2 of 3: B is the whole reply; the gold is A.",
            "第 2 轮（共 3 轮）：B：回复的全文；标准答案是 A。",
        ),
        ("2 of 3 votes. It is right.", "3 票中的 2 票。It is right."),
        pytest.param("x: " * 600, "x: " * 600, id="deep"),
        ("Grade: the reply is sound.", "Grade: the reply is sound."),
    ],
)
def test_a_stored_sentence_is_translated_whole_or_not_at_all(english, chinese):
    assert (translated(english, Translator("zh")), translated(english, ENGLISH)) == (chinese, english)


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "marks"), [(39, ["sample"]), (40, []), (100, [])])
def test_a_limit_that_leaves_nothing_out_is_no_sample(serve, limit, marks):
    ask(serve(by_number), choices(40), limit=limit)
    assert data()["results"][0]["marks"] == marks


@pytest.mark.slow
def test_reviews_and_the_judge(serve):
    server = serve()
    ask(
        server,
        [rubrics(40, "advice.jsonl"), choices(8, "quiz.jsonl")],
        judge="vllm/judge",
        judge_url=server.url,
    )
    assert "have not been compared with people" in first_page("out")
    with RunReader(Path("out")) as store:
        draw_sample(store, 20)
        for key in sampled_keys(store):
            save_grade(store, PersonGrade(key, "ann", key.item % 5 + 1, ""))
    apply("quiz,q1,gold,A,ann,SECRET", header="suite,id,action,value,reviewer,reason")
    graded = write_items(rubric_item(n) | {"response": "Buy.", "human_score": 1 + n % 5} for n in range(10))
    fire("judge", "check", graded, "--judge", "vllm/judge", "--judge-url", server.url, "--out", "check")
    advice, quiz = fire("view", "out", "--json").json["results"]
    corrected, whole = advice["judge_and_people"]["corrected"], report("out", "check")
    assert f"scores {corrected['score']:.1f} on advice" in first_page("out").split("Weak spots")[0]
    assert f"| vllm/m (quiz) | {quiz['before_review']:.1f} | {quiz['score']:.1f} | 1 | 0 | 0 |" in whole
    assert "| gold B corrected to A | SECRET | ann |" in whole
    for form in ("md", "json"):
        assert not re.search("SECRET|corrected to A", report("out", "--no-text", "--format", form))
    gap = fire("view", "check", "--json").json["judges"][0]["score_diff"]
    assert all(f"differs from people by {gap:.2f}" in each for each in (whole, first_page("check")))
    chinese = report("out", "check", "--no-text", "--language", "zh", "--format", "html")
    assert english_in(chinese) == set()


@pytest.mark.slow
def test_variants_a_subset_and_rotated_options(serve):
    server, alike = serve(lambda call: "Answer: A"), "Follow the bank's policy. " * 30
    prompts = [f"{alike}Be {how}. {alike}" for how in ("brief", "careful")]
    ask(server, choices(48), system=prompts, where="pillar=risk", shuffle_options=True, repeats=4)
    whole = report()
    assert re.search(r"sys1 \| ….{40}brief.{40}… \|\n.*sys2 \| ….*careful", whole.replace("| … ", "| …"))
    assert "| Consistency: the same option in every order | 0.0 (16 items) | 0.0 (16 items) |" in whole
    assert "| Position bias beyond chance | A 100% (25% expected) |" in whole
    assert len(set(re.findall(r"system = .* SHA-256 (\w+)", whole))) == 2
    assert "Only the items of some categories were asked" in first_page()
    assert not any("careful" in report("--no-text", "--format", form) for form in ("md", "html", "json"))
    assert english_in(report("--no-text", "--language", "zh", "--format", "html")) == set()


@pytest.mark.slow
def test_real_runs_are_reported_wholly_in_chinese(serve):
    server, options = (
        serve(lambda call: "Answer: A"),
        {"per_cell": 1, "language": "en", "limit": 40, "count_failed": "zero"},
    )
    ask(server, ["matrix", "starter", "casework"], repeats=2, **options)
    items = write_items(map(choice_item, range(600)))
    racers = serve(lambda call: by_number(call) if call.model == "m" else "Answer: A")
    fire_tui.evaluate(items, ["vllm/m", "vllm/m2"], url=racers.url, until_decided=True, out="race")
    fire_tui.evaluate(items, "vllm/m", url=racers.url, reuse="race", precision=9, out="reused")
    for runs in (["out", "--paper"], ["race"], ["reused"], ["race", "reused"]):
        assert english_in(report(*runs, "--no-text", "--language", "zh", "--format", "html")) == set(), runs


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize(
    ("count", "language", "signs", "appendix"),
    [(5, "en", "Approved by", "Appendix"), (5, "zh", "批准", "附录"), (20, "en", "Approved by", "Appendix")],
)
def test_in_print(count, language, signs, appendix, monkeypatch):
    from pypdf import PdfReader

    monkeypatch.setattr(build, "MOST_MISSES", 60)  # The appendix is slow to print.
    committee_run("out", FIVE if count == 5 else many_models(count), size=6 if count == 5 else 2)
    heading = "--title", "Choosing a model for the retail desk", "--purpose", "To choose a model. " * 6
    report("--out", "r.html", "--language", language, "--by", "product", "--by", "region", *heading)
    flags = ["--headless", "--disable-background-networking", "--no-proxy-server", "--print-to-pdf=r.pdf"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={Path.cwd() / 'p'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run(
        ["chromium", *flags, Path("r.html").resolve().as_uri()], capture_output=True, timeout=120, check=True
    )
    pages = ("".join(page.extract_text().split()) for page in PdfReader("r.pdf").pages[:9])
    assert signs.replace(" ", "") in next(pages)
    assert count > 5 or any(re.match(rf"[\d/]*{appendix}", page) for page in pages)


def test_markdown_keeps_the_brackets_in_a_name():
    table = Table([Cell("Model")], [[Cell("m", "loans (v2)")], [Cell("1-2", "(3)")]])
    assert markdown.page([table]).splitlines()[2:] == ["| m (loans (v2)) |", "| 1-2 (3) |"]
