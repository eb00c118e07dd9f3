import asyncio
import gc
import os
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from inspect import signature
from pathlib import Path

import pytest

import fire_tui
from fire_tui.cli.main import fire_tui as commands
from tests.command import fire
from tests.items import choices, rubrics
from tests.server import by_number, error


def test_the_result_is_the_commands_and_the_process_is_left_alone(serve, capfd):
    def state():
        return signal.getsignal(signal.SIGINT), gc.get_threshold(), gc.get_freeze_count(), dict(os.environ)

    before, during = state(), []
    server = serve(lambda call: during.append(state()) or by_number(call))
    result = fire_tui.evaluate(Path(choices(8)), "vllm/m", url=server.url, out="out", stream=False)
    assert (result.score(), result.complete, result.cost, result.scores[0].n) == (75, True, None, 8)
    assert during == [before] * 8 and not server.calls[0].body.get("stream")
    assert capfd.readouterr() == ("", "")
    assert result.summary == fire("resume", result.folder, "--json").json
    assert list(result.rows()) == fire("export", "out").rows
    assert fire_tui.open_run("out") == result


def test_it_works_in_a_running_loop_and_in_threads(serve):
    url, suite = serve().url, rubrics(5)

    def score(_=None):
        return fire_tui.evaluate(suite, "vllm/m", url=url, judge="vllm/judge").score()

    async def notebook():
        return score()

    with ThreadPoolExecutor() as threads:
        assert [asyncio.run(notebook()), *threads.map(score, range(4))] == [50] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": 0}, "^limit must be a whole number of at least 1"),
        ({"limit": 1.5}, "^limit must"),
        ({"limit": True}, "^limit must"),
        ({"temperature": float("nan")}, "^temperature must be a number of at least 0"),
        ({"shard": (5, 4)}, "I/N"),
        ({"stream": "no"}, "true or false"),
        ({"judge": [7]}, "^judge must be text"),
        ({"out": 7}, "^out must be a path"),
        ({"shots": 2}, "^shots needs worked examples"),
        ({"shard": "1/2", "precision": 2}, "^precision needs .* with shard it"),
        ({"max_token": 5}, "Did you mean max_tokens"),
        ({"config": "missing.toml"}, "does not exist"),
    ],
)
def test_bad_options_are_refused(serve, options, message):
    with pytest.raises(fire_tui.FireError, match=message):
        fire_tui.evaluate(choices(4), "vllm/m", url=serve().url, **options)
    assert not Path("runs").exists()


@pytest.mark.parametrize(("function", "command"), [("evaluate", "run"), ("resume_async", "resume")])
def test_help_shows_a_keyword_for_each_flag(function, command):
    flags = {param.opts[-1] for param in commands.commands[command].params if param.opts[-1].startswith("--")}
    keywords = {f"--{name.replace('_', '-')}" for name in signature(getattr(fire_tui, function)).parameters}
    of_output = {"--json", "--no-tui", "--fail-under", "--junit", "--markdown", "--dry-run", "--by"}
    assert flags - keywords <= of_output
    assert "budget: Stop before" in getattr(fire_tui, function).__doc__


def test_errors_name_keywords_where_the_command_names_flags(serve):
    url, suite = serve().url, rubrics(2)
    with pytest.raises(fire_tui.FireError, match=r"Add judge=MODEL\.$"):
        fire_tui.evaluate(suite, "vllm/m", url=url)
    assert "Add --judge MODEL." in fire("run", suite, "-m", "vllm/m", "--url", url).err
    with pytest.raises(fire_tui.FireError, match=r'^retry="truncated" and max_tokens go together'):
        fire_tui.resume("out", max_tokens=5)
    with pytest.raises(fire_tui.FireError, match=r"^top_p is fixed when a run starts"):
        fire_tui.resume("out", top_p=1)


@pytest.mark.parametrize("how", ["cancel", "ctrl-c"])
def test_stopping_keeps_the_replies_in_flight(serve, how):
    stop = [lambda: os.kill(os.getpid(), signal.SIGINT)]

    async def answer(call):
        if stop:
            stop.pop()()
        await asyncio.sleep(0.3)
        return by_number(call)

    server = serve(answer)
    options = {"url": server.url, "out": "out", "concurrency": 4}

    async def cancelled():
        task = asyncio.create_task(fire_tui.evaluate_async(choices(40), "vllm/m", **options))
        stop[0] = lambda: task.get_loop().call_soon_threadsafe(task.cancel)
        await task

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(asyncio.CancelledError if how == "cancel" else KeyboardInterrupt):
            asyncio.run(cancelled()) if how == "cancel" else fire_tui.evaluate(
                choices(40), "vllm/m", **options
            )
    finally:
        signal.signal(signal.SIGINT, before)
    stopped = fire_tui.open_run("out")
    assert 0 < len(list(stopped.rows())) == len(server.calls) < 40
    with pytest.raises(fire_tui.FireError, match="incomplete"):
        stopped.score()
    server.answer = by_number
    assert asyncio.run(fire_tui.resume_async("out")).score() == 75
    assert len(server.calls) == 40


def test_errors_leave_the_run_free_to_resume(serve):
    server = serve(lambda _: error(401, "bad key"))
    with pytest.raises(fire_tui.FireError) as refused:
        fire_tui.evaluate(choices(4), "vllm/m", url=server.url, out="out")
    with pytest.raises(fire_tui.FireError, match="needs the price") as unpriced:
        fire_tui.resume("out", budget=1)
    assert (refused.value.exit_code, unpriced.value.exit_code) == (4, 2)
    server.answer = by_number
    assert fire_tui.resume("out").score() == 75


def test_importing_the_package_imports_nothing_else():
    code = "import sys; old = set(sys.modules); import fire_tui; print(*set(sys.modules) - old)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["fire_tui"]


@pytest.mark.parametrize("refused", [{"limit": -1}, {"judge": {"": "vllm/m"}}, {"data_dir": "none"}])
def test_a_function_is_let_go_when_the_options_are_refused(refused):
    def answer(messages): ...

    kept = weakref.ref(answer)
    with pytest.raises(fire_tui.FireError):
        fire_tui.evaluate(choices(1), answer, **refused)
    del answer
    gc.collect()
    assert kept() is None


def test_a_result_stands_for_its_folder(serve):
    server, suite = serve(), choices(4)
    first = fire_tui.evaluate(suite, "vllm/m", url=server.url)
    second = fire_tui.evaluate(suite, "vllm/m", url=server.url, reuse=first, baseline=first)
    assert fire_tui.resume(first) == fire_tui.open_run(first) == first
    assert second.decision and len(server.calls) == 4
    assert len(fire_tui.rank([first, second]).overall.rows) == 2
    for misuse in (lambda: fire_tui.rank(first, weights=[1]), lambda: first.by(["kind"])):
        with pytest.raises(fire_tui.FireError):
            misuse()
