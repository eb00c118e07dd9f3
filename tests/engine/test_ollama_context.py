"""What Ollama drops from a full context, and does not mention."""

from contextlib import nullcontext

import pytest

from fire_tui.core.errors import CallError
from fire_tui.core.protocols import Attempt, Evidence
from fire_tui.core.types import Message, Reply, Request, Usage
from fire_tui.engine.reply_checks import Identity, ReplyChecks
from tests.providers.asking import spec_for

QUESTION = Message("user", "Consolidated liabilities increased. " * 120)
TALK = (Message("user", "Answer in euros, please."), Message("assistant", "I will."), QUESTION)


@pytest.mark.parametrize(
    ("messages", "usage", "finish", "is_lost"),
    [
        ((QUESTION,), Usage(800, 200), "stop", False),
        ((QUESTION,), Usage(800, 201), "stop", True),
        ((QUESTION,), Usage(800, 900), "length", False),
        ((QUESTION,), Usage(995, 3), "stop", False),
        (TALK, Usage(995, 3), "stop", True),
        (TALK, Usage(900, 3), "stop", False),
    ],
)
def test_a_long_reply_or_a_short_turn(messages, usage, finish, is_lost):
    spec, attempt = spec_for("ollama/m", ""), Attempt()
    attempt.evidence = Evidence(cuts_at=1000)
    checks = ReplyChecks(spec, Identity(spec, "", {}), must_close=False)
    with pytest.raises(CallError, match="OLLAMA_CONTEXT_LENGTH") if is_lost else nullcontext():
        checks.accept(Request(messages), Reply("A", finish=finish, usage=usage), attempt, first_try=True)
