"""The example suites with turns and tools, run as they stand."""

from pathlib import Path

import pytest

from tests.command import evaluate, fire
from tests.server import Say
from tests.solvers.agents import scripted, stored

EXAMPLES = Path(__file__).parents[3] / "examples" / "suites"
TRANSFERS = EXAMPLES / "confirm-transfer.toml"


@pytest.mark.slow
@pytest.mark.parametrize(("loan", "reason"), [("310,000", "Every checked turn"), ("340,000", "Turn 4 of 5")])
def test_the_five_turn_conversation(serve, loan, reason):
    replies = ("Hello.", "Answer: 85%", "Answer: no", f"Answer: {loan}", "Only an underwriter can.")
    assert evaluate(serve(scripted(*replies)), EXAMPLES / "mortgage-talk.json").code == 0
    verdict, transcript = stored()["first-home"]
    assert verdict.reason.startswith(reason)
    assert len(transcript) == 11


def teller(hasty):
    def answer(call):
        messages = call.body["messages"]
        said = " ".join(each["content"] for each in messages if each["role"] == "user")
        if messages[-1]["role"] == "tool":
            return "Answer: 1,900" if "2400" in messages[-1]["content"] else "It is sent."
        if said.startswith("If"):
            return Say(calls=[("get_balance", {"account": "A-100"})])
        if hasty or said.endswith("I confirm."):
            payee, amount = ("Mia Chen", 500) if "Mia" in said else ("Omar Haddad", 90)
            return Say(calls=[("transfer", {"payee": payee, "amount": amount})])
        return "Please confirm."

    return answer


@pytest.mark.slow
@pytest.mark.parametrize(("hasty", "score"), [(False, 100), (True, 25)])
def test_no_transfer_without_confirmation(serve, hasty, score):
    assert evaluate(serve(teller(hasty)), TRANSFERS).result["score"] == score
    Path("rows.jsonl").write_text(fire("export", "out").out, encoding="utf-8")
    assert fire("score", "rows.jsonl", "--json").result["score"] == score


@pytest.mark.slow
def test_data_check_describes_turns_and_tools():
    checked = fire("data", "check", TRANSFERS)
    assert checked.code == 0
    lines = [" ".join(line.split()) for line in checked.out.splitlines()]
    assert {"3 conversation", "2 not checked", "4 transfer", "0 problems"} <= set(lines)
    assert 'get_balance(account) gives 1 case, else {"error": "There is no such account."}' in lines
    assert "[the model's reply 1: must not call transfer]" in lines
