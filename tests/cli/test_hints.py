"""A mistake is answered with what to type instead, and advice that is offered works."""

import re
import shlex
from pathlib import Path

import pytest
from aiohttp import web

import fire_tui
from tests.command import evaluate, fire
from tests.items import choices
from tests.server import Say


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("run starter -m app.py:answer", "Did you mean python/app.py:answer?"),
        ("run starter -m bots/app.py", "Did you mean python/bots/app.py:FUNCTION?"),
        ("run starter -m gpt-5.2", "Did you mean openai/gpt-5.2?"),
        ("run starter -m claude-sonnet-4-5", "Did you mean anthropic/claude-sonnet-4-5?"),
        ("run starter -m OpenAI:gpt-5.2", "Did you mean openai/gpt-5.2?"),
        ("run starter -m tiny.gguf", "Did you mean local/tiny.gguf?"),
        ("run starter -m large,small", "as in -m A -m B"),
        ("run starter -m http://gpu-1:8000", "goes in --url"),
        ("run starter -m large small", "repeat it: -m large -m small"),
        ("run starter -m large vllm/b", "repeat it: -m large -m vllm/b"),
        ("view --by desk product", "repeat it: --by desk --by product"),
        ("run MRM bank 2.jsonl -m large", "goes in quotes: 'MRM bank 2.jsonl'"),
        ("data check MRM bank 2.jsonl", "goes in quotes: 'MRM bank 2.jsonl'"),
        ("judge check MRM bank 2.jsonl", "goes in quotes: 'MRM bank 2.jsonl'"),
        ("run -m large startr", None),
        ("run -m large missing.csv", None),
        ("rank --by desk ./missing", None),
    ],
)
def test_a_mistyped_command(command, line, hint):
    choices(1, "MRM bank 2.jsonl")
    Path("fire.toml").write_text('[models.large]\nmodel = "vllm/a"\n', "utf-8")
    ended = command(f"{line} --dry-run" if line.startswith("run") else line)
    assert ended.code == 2
    assert hint in ended.err if hint else "repeat it" not in ended.err


def test_a_function_that_expects_text_is_told_what_it_gets():
    def annotated(prompt: str):
        return f"Answer: {prompt}"

    for function in (annotated, lambda question: f"Answer: {question}"):
        with pytest.raises(fire_tui.FireError, match="is given a list of messages"):
            fire_tui.evaluate(choices(1), function)
    for function in (lambda q: q.lower(), lambda q: "Q: " + q, lambda q: re.search("x", q)):
        (row,) = fire_tui.evaluate(choices(1), function).rows()
        assert 'the question is messages[-1]["content"]' in row["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0.05, 0.000001])
def test_the_command_offered_after_a_budget_goes_on(serve, budget):
    server = serve(lambda _: Say("A", tokens=(50, 50)))
    Path("fire.toml").write_text('[models."vllm/m"]\nprice = { input = 50, output = 50 }\n', "utf-8")
    ended = evaluate(server, choices(30), "--budget", budget, "--max-tokens", 60)
    for _ in range(1 if server.calls else 2):
        assert ended.code == 3
        ended = fire(*shlex.split(ended.err.splitlines()[-1].partition(": fire-tui ")[2]))
    assert (ended.code, len(server.calls)) == (0, 30)


@pytest.mark.slow
def test_a_wrong_path_shows_the_keys_there_and_asks_for_a_new_run(serve):
    server = serve(lambda _: web.json_response({"result": {"answer": "A", "docs": [{"id": 1}]}}))
    for number, (path, said) in enumerate(
        {
            "result.text": "where result has the keys answer, docs",
            "result.docs.text": "where result.docs is a list, whose first entry has the keys id",
            "result.answer.text": "where result.answer is text",
        }.items()
    ):
        table = f'model = "http"\nurl = "{server.url}/chat/completions"\nreply = "{path}"\n'
        Path("fire.toml").write_text(
            f'[models.svc]\n{table}request = {{ messages = "{{messages}}" }}\n', "utf-8"
        )
        ended = fire("run", choices(2), "-m", "svc", "--out", f"out{number}")
        assert (ended.code, said in ended.err, "start a new run" in ended.err) == (3, True, True), ended.err
