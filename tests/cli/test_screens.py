import signal
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal
from tests.command import evaluate
from tests.items import rubrics, write_items


@pytest.mark.slow
@pytest.mark.parametrize("command", ["rubric review drafts.jsonl", "grade out", "review out", "rank out"])
def test_a_signal_closes_a_screen_and_restores_the_terminal(serve, command):
    evaluate(serve(), rubrics(2), "--judge", "vllm/judge", "-m", "vllm/m2")
    write_items([{"question": "Why?", "rubric": dict(zip("12345", "abcde", strict=True))}], "drafts.jsonl")
    with Terminal(Path.cwd(), *command.split()) as terminal:
        terminal.wait_for("Help")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.finish() in (0, 130) and terminal.is_restored
