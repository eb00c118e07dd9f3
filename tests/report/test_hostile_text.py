"""Other people's text stays text in every output, and large results stay a size that can be read."""

import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import EpisodeFacts, Item, Message, Outcome, Place, Reply, ToolCall, Verdict
from fire_tui.report.document.redaction import redacted
from fire_tui.store.calls import Call, Saved
from fire_tui.store.create import create_run
from tests.report.test_document import command
from tests.scored import right, scored_run

BAD = "=[/b]\x1b[2J\x9b\x00\u202e\uffff\r\n# <img src=x>|![a](b) {0} www.a.test"
OBEYED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e]")


def episode(model, steps, verdict, text=BAD):
    calling = Reply(text, tool_calls=(ToolCall(text, json.dumps({text: text}), "1"),), served_model=text)
    calls = [
        each
        for turn in range(steps)
        for each in (Call("model", model, calling, turn), Call("tool", text, Reply(text), turn))
    ]
    return Saved(model, 0, (*calls, Call("model", model, Reply(text, sources=(text,)), steps)), verdict)


def hostile_run(folder, steps=1):
    """The second model is wrong on a whole category, so that its name is in findings too."""

    def item(number):
        tags = {f"t{BAD}": f"{BAD}{number % 2}", "other": f"{BAD}{number % 3}"}
        place = Place(exam=f"{BAD}{number % 2}")
        return Item(
            f"{number}.{BAD * (number > 1)}",
            "text",
            BAD,
            BAD,
            place=place,
            tags=tags,
            messages=(Message("user", BAD),),
        )

    def history(_, name):
        for at, spec in enumerate(specs):
            wrong = at and int(name.split(".")[0]) % 2
            outcome, facts = Outcome.WRONG if wrong else Outcome.CORRECT, EpisodeFacts(2, 1, wrong_step=BAD)
            verdict = Verdict(outcome, 100 - 100 * wrong, BAD, BAD, doubt=BAD, episode=facts)
            yield episode(spec.name, steps, verdict)

    specs = tuple(ModelSpec(f"{BAD}{at}", "vllm", BAD, system=f"{BAD}{at}") for at in range(2))
    plan = Plan(specs, (SuiteSpec(BAD, notes=(BAD,), has_episodes=True),), where=(BAD,))
    create_run(Path(folder), plan, {BAD: map(item, range(40))}, history).close()


def printed(*arguments):
    ended = command(*arguments)
    assert ended.exit_code in (0, 5), ended.output
    assert "[/b]" in ended.output.replace("\\", "")
    assert not OBEYED.search(ended.output)
    return ended.stdout


class Elements(HTMLParser):
    names = ()

    def handle_starttag(self, name, attributes):
        self.names += (name,)


def markup_in(markdown):
    tokens = MarkdownIt("gfm-like").parse(markdown)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    return kinds & {"html_inline", "html_block", "image", "link_open", "code_inline", "code_block", "fence"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "view a --details --by other --by exam",
        "view a --by exam",
        "rank a b --by exam",
        "compare a --details --by other",
        "trend a b --fail-under 90",
        "runs .",
    ],
)
def test_in_the_terminal(arguments):
    hostile_run("a")
    hostile_run("b")
    printed(*arguments.split())


@pytest.mark.parametrize("language", ["en", pytest.param("zh", marks=pytest.mark.slow)])
def test_in_a_reviewed_report(language):
    hostile_run("a")
    review = {"id": "1.", "action": "exclude", "reviewer": "[/b]<img src=x>", "reason": BAD}
    Path("review.jsonl").write_text(json.dumps(review))
    assert command("review", "a", "--apply", "review.jsonl").exit_code == 0
    arguments = "report", "a", "--language", language, "--by", "other", "--by", "exam", "--format"
    (page := Elements()).feed(printed(*arguments, "html"))
    assert ("img" in page.names, page.names.count("script")) == (False, 1)
    assert markup_in(printed(*arguments, "md")) == set()


def test_in_a_gates_files_and_a_spreadsheet():
    hostile_run("a")
    printed("compare", "a", "--by", "exam", "--margin", "1", "--junit", "g.xml", "--markdown", "g.md")
    failures = [each.get("message") for each in ElementTree.parse("g.xml").iter("failure")]
    assert ["<img src=x>" in each for each in failures] == [True, True]
    assert markup_in(Path("g.md").read_text(encoding="utf-8")) == set()
    _, *rows = csv.reader(io.StringIO(printed("export", "a", "--format", "csv")))
    assert len(rows) == 80
    assert [cell for row in rows for cell in row if cell.startswith("=")] == []


@pytest.mark.slow
def test_a_tools_long_error_is_redacted_in_linear_time():
    assert redacted("/ " * 100_000 + "\nin /home/me/x.py").endswith("\nin x.py")


@pytest.mark.slow
def test_a_very_long_transcript_keeps_its_two_ends():
    hostile_run("a", steps=300)
    misses = json.loads(command("report", "a", "--format", "json").stdout)["results"][1]["misses"]
    transcript = misses[0]["transcript"]
    assert (len(transcript), transcript[0]["role"], transcript[-1]["role"]) == (401, "system", "assistant")
    assert "203 messages are left out" in transcript[200]["text"]
    assert "203 messages are left out" in command("report", "a").stdout


@pytest.mark.slow
def test_of_many_values_a_report_shows_the_weak_and_the_largest():
    def fields(number):
        return {"tags": {"branch": "z weak" if number < 8 else f"b{number // 10}", "desk": f"d{number % 50}"}}

    scored_run("a", {"desk": {"m": right(1492, 1500, skip=8)}}, fields=fields)
    text = command("report", "a", "--by", "branch").stdout
    assert (len(re.findall(r"(?m)^\| b\d+ ", text)), "| z weak | 8 | ▼ 0.0" in text) == (99, True)
    assert "Of 151 values of branch" in text
    assert "Of 50 values of desk" in command("report", "a", "--by", "branch", "--by", "desk").stdout
    (result,) = json.loads(command("report", "a", "--by", "branch", "--format", "json").stdout)["results"]
    assert len(result["by"]) == 151
