import shlex
import sys
import threading
from pathlib import Path

import pytest
from aiohttp import web

import fire_tui
from fire_tui.cli import main
from fire_tui.cli.terminal import command_line
from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.runner.preflight import Choices, ChosenModel, Finding, Preflight, find_offers
from fire_tui.store.create import create_run
from fire_tui.store.database import FILE_NAME
from fire_tui.ui.launcher.app import Launcher
from fire_tui.ui.launcher.past_runs import PastRuns
from fire_tui.ui.launcher.price import PricePane
from tests.command import fire
from tests.items import choices, rubrics, write_items
from tests.server import error
from tests.store.saved_runs import item
from tests.ui.screen import sees, type_ahead, until

VLLM = (ChosenModel("vllm/m", "http://127.0.0.1:1/v1"),)


async def choose(pilot, pane, label):
    rows = pilot.app.screen.query_one(pane)
    rows.focus()
    rows.highlighted = next(at for at, row in enumerate(rows.rows) if label in row.text.plain)
    await pilot.pause()
    await pilot.press("enter")


async def enter(pilot, selector, text):
    await until(lambda: pilot.app.screen.query(selector))
    field = pilot.app.screen.query_one(selector)
    field.focus()
    field.value = text
    await pilot.pause()
    await pilot.press("enter")


def blockers(*arguments, **options):
    return [each for each in Preflight().check(Choices(*arguments, **options)) if each.blocks]


async def test_a_newcomer_starts_with_one_key(monkeypatch):
    monkeypatch.setattr("fire_tui.providers.local.server._EXTRA", ())
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await sees(pilot, "Ready")
        await sees(pilot, "fire-tui run starter -m local")
        await pilot.press("enter")
        await until(lambda: app.return_value)
    assert app.return_value == ["run", "starter", "-m", "local"]


@pytest.mark.slow
async def test_a_server_is_listed_only_when_asked_and_gets_only_its_own_key(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    monkeypatch.setenv("VLLM_API_KEY", "for-this-server")
    server, keys = serve(), []

    async def listing(request):
        keys.append(request.headers["Authorization"])
        if len(keys) == 1:
            return error(401, "bad [/key]")
        return web.json_response({"data": [{"id": "[/b]\x1b[2J 模型"}, {"id": "m"}, {"id": "judge"}]})

    server.routes["/v1/models"] = listing
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await choose(pilot, "#models", "Your server")
        await sees(pilot, "Enter lists")
        assert not server.requests
        await enter(pilot, "#url", server.url)
        await sees(pilot, "[/key]")
        await pilot.press("enter")
        await sees(pilot, "[/b]\ufffd[2J 模型")
        await pilot.press("down", "enter")
        await sees(pilot, f"vllm/m will be asked at {server.url}")
        await pilot.press("f")
        await enter(pilot, "FileDialog Input", rubrics(2, "-open ones.jsonl"))
        await sees(pilot, "needs a judge")
        await pilot.press("s")
        await app.workers.wait_for_complete()
        assert app.return_value is None
        await pilot.press("J")
        await sees(pilot, "grades open")
        await choose(pilot, "RowList", "Your server")
        await enter(pilot, "#name", "judge")
        await sees(pilot, "Ready")
        await pilot.press("n", "x", "5", "enter", "c", "s")
        await until(lambda: app.return_value)
    assert keys == ["Bearer for-this-server"] * 2
    assert app.return_value == [
        *("run", "./-open ones.jsonl", "-m", "vllm/m", "--url", server.url),
        *("--judge", "vllm/judge", "--judge-url", server.url, "--limit", "5"),
    ]
    assert shlex.split(app.clipboard) == ["fire-tui", *app.return_value]


async def test_past_runs_show_their_score_and_can_be_resumed(serve):
    server = serve()
    run = ["run", choices(8), "-m", "vllm/m", "--url", server.url, "--out"]
    assert fire(*run, "runs/whole").code == 0
    server.answer = lambda call: error(401)
    assert fire(*run, "runs/stopped").code == 4
    Path("runs/broken").mkdir()
    Path("runs/broken", FILE_NAME).write_text("not a database")
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("r")
        await until(lambda: app.form.query_one(PastRuns).loaded)
        await sees(pilot, "8/8 75.0 vllm/m · items")
        await sees(pilot, "unreadable broken")
        await pilot.press("s", "enter", "j", "u")
    assert app.return_value == ["resume", str(Path("runs/stopped"))]


def test_a_refused_command_comes_back_with_its_choices(serve, monkeypatch, capsys):
    server, seen = serve(), []
    Path("fire.toml").write_text(f'[models.ours]\nmodel="vllm/m"\nurl="{server.url}"\n[run]\nmodel="ours"')
    Path("runs").write_text("a file where the folder should go")
    run_async = Launcher.run_async

    async def user(pilot):
        if pilot.app.state.error:
            await sees(pilot, "The command was refused")
            seen.append(pilot.app.form.command)
            await pilot.press("q")
        else:
            await pilot.press("n", "3", "enter", "s")

    monkeypatch.setattr(Launcher, "run_async", lambda app: run_async(app, headless=True, auto_pilot=user))
    # First, or that module would be imported with the stand-in below, and keep it for later tests.
    monkeypatch.setattr("fire_tui.cli.work.is_interactive", lambda: False)
    monkeypatch.setattr("fire_tui.cli.terminal.is_interactive", lambda: True)
    monkeypatch.setattr(sys, "argv", ["fire-tui"])
    with pytest.raises(SystemExit) as ended:
        main.main()
    assert (ended.value.code, seen) == (2, ["fire-tui run starter -m ours --limit 3"])
    assert "$ fire-tui run starter -m ours --limit 3\n" in capsys.readouterr().err
    assert not server.requests


def test_what_stands_in_the_way_is_named():
    assert blockers() == [Finding("no model"), Finding("no suite")]
    assert blockers(("fire",), VLLM) == [Finding("no judge", "fire-scene")]
    assert blockers(("ccc",), VLLM) == [Finding("private", "ccc"), Finding("no judge", "ccc")]
    assert blockers(("dianjin",), VLLM) == []
    assert blockers(("starter",), (ChosenModel("openai/x"),)) == [
        Finding("error", "openai/x needs a key. Set OPENAI_API_KEY.")
    ]
    (bad_row,) = blockers((write_items([{"question": "Q", "options": ["a", "b"], "answer": "F"}]),), VLLM)
    assert "items.jsonl" in bad_row.subject
    assert not Path("cache").exists()


@pytest.mark.parametrize("other", [ChosenModel("vllm/n", "http://127.0.0.1:2/v1"), ChosenModel("vllm/n")])
def test_one_models_address_never_becomes_anothers(other):
    assert blockers(("starter",), (*VLLM, other)) == [Finding("one url")]


def test_the_files_judge_is_checked_only_where_it_is_asked():
    Path("fire.toml").write_text('[run]\njudge = "openai/x"')
    assert blockers(("starter",), VLLM) == []
    assert blockers(("fire",), VLLM) == [Finding("error", "openai/x needs a key. Set OPENAI_API_KEY.")]


async def test_a_broken_config_and_a_tiny_terminal_crash_nothing():
    Path("fire.toml").write_text("[models")
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await sees(pilot, "not valid TOML")
        await pilot.resize_terminal(1, 1)
        await pilot.resize_terminal(80, 24)
        await pilot.press("L")
        await sees(pilot, "尚未就绪")


@pytest.mark.slow
async def test_the_estimate_follows_batch_reuse_and_until_decided(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-mock")
    server = serve()
    table = f'api = "chat"\nurl = "{server.url}"\nprice = {{ input = 0, output = 20000 }}\n'
    aliases = "".join(f'[models.{name}]\nmodel = "openai/{name}"\n{table}' for name in ("m", "m2"))
    Path("fire.toml").write_text(f'[run]\nmodel = ["m", "m2"]\n{aliases}')
    await fire_tui.evaluate_async(choices(8), out="runs/last-week")
    server.requests.clear()
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("f")
        await enter(pilot, "FileDialog Input", choices(10))
        await sees(pilot, "about $2.00 · 10 items · 20 calls")
        await sees(pilot, "live $2.00 · in a batch $1.00 · with reuse $0.40 · both $0.20")
        await sees(pilot, "reply lengths from last-week")
        await pilot.press("R")
        await sees(pilot, "A run's replies are taken")
        await pilot.press(*"last", "enter")
        await sees(pilot, "about $0.40 · 10 items · 4 calls · 16 reused")
        await pilot.press("B", "D")
        await sees(pilot, "up to about $0.20")
        await pilot.press("s")
        await until(lambda: app.return_value)
    assert not server.requests
    assert sorted(app.return_value[6:]) == [
        "--batch",
        "--reuse",
        "--until-decided",
        str(Path("runs/last-week")),
    ]


@pytest.mark.slow
async def test_a_slow_estimate_holds_up_nothing_and_none_downloads(monkeypatch):
    began, ended = threading.Event(), threading.Event()

    def endless(options, progress, pulse):
        began.set()
        try:
            while not ended.wait(0.01):
                pulse()
        finally:
            ended.set()

    monkeypatch.setattr("fire_tui.runner.dry_run.estimate_run", endless)
    Path("fire.toml").write_text('[run]\nmodel = "vllm/m"\nbatch = true')
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await sees(pilot, "no batch API")
        await until(began.is_set)
        await pilot.press("B")
        await until(ended.is_set)
        await choose(pilot, "#suites", "fire-exam")
        await sees(pilot, "Known after the download")
        assert app.form.query_one(PricePane).estimate is None
        await pilot.press("s")
        await until(lambda: app.return_value)
    assert app.return_value == ["run", "fire-exam", "-m", "vllm/m", "--no-batch"]


@pytest.mark.slow
async def test_it_remembers_a_server_finds_a_model_by_typing_and_offers_a_report(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-mock")
    server = serve()
    await fire_tui.evaluate_async(choices(2), "openai/m", url=server.url, out="runs/hosted")
    await fire_tui.evaluate_async(choices(2), "vllm/m", url=server.url, out="runs/own")
    assert find_offers().remembered == [ChosenModel("vllm/m", server.url)]
    app = Launcher(command_line)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("m", "slash", *"your", "enter")
        await sees(pilot, "Enter lists")
        await pilot.press("enter")
        await sees(pilot, "Models on this server: 3")
        await pilot.press("j", "u", "enter")
        await sees(pilot, f"vllm/judge will be asked at {server.url}")
        await pilot.press("m", *"vllm/m", "enter")
        await sees(pilot, "-m vllm/judge -m vllm/m ")
        await until(lambda: app.form.query_one(PastRuns).loaded)
        await pilot.press("r", "p")
    assert app.return_value == ["report", str(Path("runs/own")), "--out", "own.html"]


async def test_a_model_that_fire_toml_names_is_not_listed_again(serve):
    server = serve()
    Path("fire.toml").write_text(f'[models.ours]\nmodel = "vllm/m"\nurl = "{server.url}"\n')
    await fire_tui.evaluate_async(choices(1), ["ours", "vllm/m", "vllm/judge"], url=server.url, out="runs/a")
    assert find_offers().remembered == [ChosenModel("vllm/judge", server.url)]


async def test_a_name_that_is_typed_ahead_finds_its_model_and_starts_nothing():
    async with Launcher(command_line).run_test() as pilot:
        await pilot.press("m")
        type_ahead(pilot.app, "/sglang")
        await sees(pilot, "/sglang▏")


def test_a_model_that_never_answered_is_not_listed_again(serve):
    plan = Plan((ModelSpec("vllm/typo", "vllm", "typo", urls=(serve().url,)),), (SuiteSpec("s"),))
    create_run(Path("runs/a"), plan, {"s": [item("q")]}).close()
    assert find_offers().remembered == []
