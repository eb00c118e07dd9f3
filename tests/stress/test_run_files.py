"""Whatever fire.toml, a review, errata or a file of replies holds, it is used or refused in words."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

import fire_tui
from fire_tui.core.errors import FireError
from fire_tui.runner.config import load_config
from fire_tui.runner.options import RunOptions
from fire_tui.runner.start import errata_files, new_plan
from tests.cli.test_score_episodes import ITEMS, answer
from tests.formats.released import invoke, printed
from tests.items import write_items
from tests.stress.mutation import chances, mutated_bytes, mutated_json

pytestmark = pytest.mark.slow

CONFIG = {
    "run": {
        "model": ["big"],
        "judge": "grader",
        "limit": 5,
        "budget": 2.5,
        "errata": "e.jsonl",
        "prompts": ".",
    },
    "report": {"title": "Desk", "signer": ["Risk"]},
    "providers": {"vllm": {"url": ["gpu-1:8000"], "rpm": 500, "headers": {"X-Team": "risk"}}},
    "models": {
        "big": {"model": "vllm/m", "reasoning": ["on", "off"], "price": {"input": 1, "output": 2}},
        "grader": {"model": "big", "reasoning": "on", "extra_body": {"top_k": 20}, "key_env": "KEY"},
        "bot": {"model": "http", "url": "localhost:1/ask", "request": {"q": "{prompt}"}, "reply": "text"},
        "own": {"model": "local/weights.gguf"},
    },
}
ODD_TEXTS = [
    "~no-such-user/x",
    "a\0b",
    "local/~no-such-user/x",
    "python/~no-such-user/x.py:f",
    "x" * 5000,
    "http://[",
    "\x1b[2J",
]
REVIEWS = [
    {"id": "q0", "action": "gold", "value": "B", "reviewer": "Ann", "reason": "The key is wrong"},
    {"id": "q1", "action": "gold", "value": "101", "turn": 1, "suite": "items"},
    {"id": "q2", "action": "overrule", "value": "wrong", "model": "vllm/m", "repeat": 0},
    {"id": "q3", "action": "exclude"},
]


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def with_odd_text(value, chance):
    if not isinstance(value, dict):
        return chance.choice(ODD_TEXTS)
    key = chance.choice(list(value))
    return value | {key: with_odd_text(value[key], chance)}


def test_fire_toml():
    for chance in chances(400):
        config = chance.choice([mutated_json, with_odd_text])(CONFIG, chance)
        tables = config.items() if isinstance(config, dict) else ()
        text = "".join(f"{name} = {as_toml(table)}\n" for name, table in tables).encode()
        Path("fire.toml").write_bytes(mutated_bytes(text, chance) if chance.random() < 0.2 else text)
        with suppress(FireError, OSError):  # The command words both.
            config = load_config()
            config.folder("prompts")
            [path.is_file() for path in errata_files(RunOptions(), config)]
            new_plan(RunOptions(), config)


def damaged(rows, chance):
    rows = list(rows)
    at = chance.randrange(len(rows))
    rows[at] = chance.choice([mutated_json, mutated_json, with_odd_text])(rows[at], chance)
    text = Path(write_items(rows, "damaged.jsonl")).read_bytes()
    Path("damaged.jsonl").write_bytes(mutated_bytes(text, chance) if chance.random() < 0.2 else text)
    return "damaged.jsonl"


@pytest.fixture
def run(serve):
    fire_tui.evaluate(write_items(ITEMS[:4]), "vllm/m", url=serve(answer).url, out="out")


def test_reviews(run):
    for chance in chances(30):
        with suppress(FireError):
            invoke("review", "out", "--apply", damaged(REVIEWS, chance), "--log")
    assert fire_tui.open_run("out").complete


def test_errata(run):
    invoke("review", "out", "--apply", write_items(REVIEWS, "reviews.jsonl"), "--errata", "errata.jsonl")
    errata = list(map(json.loads, Path("errata.jsonl").read_text().splitlines()))
    fire_tui.evaluate("items.jsonl", lambda messages: "Answer: 1", out="plain")
    for number, chance in enumerate(chances(20)):
        name = damaged(errata, chance)
        with suppress(FireError):
            invoke("score", "plain", "--errata", name, "--out", f"new{number}")
            invoke("review", f"new{number}", "--log", "--errata", name)


def test_an_export(run):
    rows = list(map(json.loads, printed("export", "out").splitlines()))
    for number, chance in enumerate(chances(20)):
        row = chance.choice(rows)
        # Most of a row's many columns say nothing of an episode.
        part = chance.choice([row, {name: row[name] for name in ("episode", "transcript", "tools_offered")}])
        changed = mutated_json(part, chance)
        with suppress(FireError):
            name = write_items([row | changed if isinstance(changed, dict) else changed], "damaged.jsonl")
            invoke("score", name, "--out", f"new{number}")
            invoke("export", f"new{number}")
