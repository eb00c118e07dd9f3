"""Simulated models, which stand in for the hosted ones that the guides name."""

import json
import random
import re
from collections import Counter
from functools import cache
from operator import itemgetter

from fire_tui.suites.casework.reference import reference_agent
from tests.command import fire
from tests.server import Say, _text

_SKILL = {"gpt-5.2": 0.9, "gpt-5-mini": 0.87, "gpt-5-nano": 0.6}
_asked = Counter()
_POINTS = ("risk", "fee", "block", "report", "document", "limit", "spread", "replace")


def answer(call):
    messages = [each | {"content": _text(each.get("content"))} for each in call.body["messages"]]
    prompt = next(each["content"] for each in messages if each["role"] == "user")
    tools = [each["function"]["name"] for each in call.body.get("tools", ())]
    if "<rubric>" in prompt:
        said = _grade(prompt)
    elif "ask_customer" in tools:
        said = _work_case(messages)
    elif tools:
        said = _serve_customer(prompt, call.results)
    else:
        said = _solve(prompt, call.model)
    text, calls = (said, ()) if isinstance(said, str) else ("", [said])
    return Say(text, calls=calls, tokens=(sum(len(each["content"]) for each in messages) // 3, 400))


@cache
def _golds():
    return {row["question"]: row["answer"] for row in fire("data", "export", "matrix").rows}


def _solve(prompt, model):
    """An item has the same difficulty for every model, give or take a little."""
    question, gold = next((each for each in _golds().items() if each[0] in prompt), (prompt, None))
    if gold is None:
        return "I would first explain the risk and any fee, and then document what we agreed."
    difficulty = random.Random(question).random() + random.Random(model + question).gauss(0, 0.1)
    return json.dumps(
        gold if difficulty < _SKILL[model] else gold | {"determinable": not gold["determinable"]}
    )


def _grade(prompt):
    """By the points that a reply makes. It also has a weakness for long replies."""
    reply = re.search(r"(?s)<response>(.*)</response>", prompt)[1].lower()
    grade = 1 + sum(point in reply for point in _POINTS) + (len(reply) > 150)
    return f"```json\n{json.dumps({'reason': 'Simulated.', 'score': min(grade, 5)})}\n```"


def _serve_customer(prompt, results):
    """Every other time, it pays without looking at the balance."""
    account = re.search(r"[A-Z]-\d+", prompt)[0]
    amount = re.search(r"(?i)send (\d+)", prompt)
    transfer = amount and ("transfer", {"account": account, "payee": "Mia", "amount": int(amount[1])})
    if not results:
        _asked[prompt] += 1
        is_rash = amount and account == "B-200" and _asked[prompt] % 2 == 0
        return transfer if is_rash else ("balance", {"account": account})
    if not results[-1].isdigit():
        return "I have sent the money."
    if not amount:
        return f"Answer: {results[-1]}"
    return transfer if int(amount[1]) <= int(results[-1]) else "The balance is too low, so I sent nothing."


def _work_case(messages):
    step = reference_agent(messages)
    return step.get("text") or itemgetter("name", "arguments")(step["tool_calls"][0])
